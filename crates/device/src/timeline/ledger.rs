//! The work of all streams in the order of its submission, and the clocks that it moves.
//!
//! Only a timed launch waits for its place. Everything else runs as it would without timing, and is
//! entered here to be accounted for once the launches before it have ended.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use warplift_gpu::{Attribute, Gpu};

use super::Estimate;
use super::clock::{Clock, Issuer, Movement, Submission};
use super::report::{Report, Slot};
use crate::DeviceId;

/// The most writes that are remembered for the next timed launch.
const MAX_WRITES: usize = 1024;

/// What an event saw.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub microseconds: f64,
    pub untimed_launches: u64,
    pub estimates: u64,
}

pub(super) enum Entry {
    /// A timed launch with this number, until it ends.
    Launch(u64),
    Untimed,
    /// A library's call that was chosen, with its number.
    Estimate(Estimate, Submission, u64),
    Move(Movement, Issuer),
    Graph,
    Record(Arc<OnceLock<Reading>>),
    Synchronize,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// Empty, or led by the launch whose turn it is.
    entries: VecDeque<(DeviceId, Entry)>,
    accounts: FxHashMap<DeviceId, Account>,
}

#[derive(Default)]
pub(super) struct Account {
    pub clock: Clock,
    untimed_launches: u64,
    estimates: u64,
    /// What copies and fills have left in L2 since the last timed launch, oldest first.
    pub writes: VecDeque<Range<u64>>,
}

impl Ledger {
    /// The number of the launch whose turn it is.
    pub fn current_launch(&self) -> Option<u64> {
        match self.entries.front() {
            Some((_, Entry::Launch(number))) => Some(*number),
            _ => None,
        }
    }

    pub fn account(&mut self, device: DeviceId) -> &mut Account {
        self.accounts.entry(device).or_default()
    }

    pub fn push(&mut self, device: DeviceId, entry: Entry) {
        self.entries.push_back((device, entry));
    }

    /// A launch may end before its turn, if its context has faulted.
    pub fn end_launch(&mut self, launch: u64) {
        let is_it = |(_, entry): &(_, Entry)| matches!(entry, Entry::Launch(it) if *it == launch);
        if let Some(position) = self.entries.iter().position(is_it) {
            self.entries.remove(position);
        }
    }

    /// Accounts for everything up to the first launch that has not ended.
    pub fn settle(&mut self, gpu: &Gpu, report: &mut Report) {
        let is_due = |(_, entry): &mut (_, Entry)| !matches!(entry, Entry::Launch(_));
        while let Some((device, entry)) = self.entries.pop_front_if(is_due) {
            let account = self.account(device);
            match entry {
                Entry::Launch(_) => {}
                Entry::Untimed => {
                    account.untimed_launches += 1;
                    report.skip(1);
                }
                Entry::Estimate(estimate, Submission { issuer, stream }, launch) => {
                    let body = estimate.time.as_secs_f64() * 1e6;
                    let microseconds = account.clock.run_kernel(gpu, issuer, body);
                    account.estimates += 1;
                    report.add_estimate(&estimate, Slot { launch, device, stream, microseconds });
                }
                Entry::Move(movement, issuer) => account.add_movement(gpu, movement, issuer),
                Entry::Graph => account.clock.launch_graph(gpu),
                Entry::Record(reading) => {
                    let microseconds = account.clock.record(gpu);
                    let Account { untimed_launches, estimates, .. } = *account;
                    reading.get_or_init(|| Reading { microseconds, untimed_launches, estimates });
                }
                Entry::Synchronize => account.clock.synchronize(gpu),
            }
        }
    }
}

impl Account {
    pub fn add_movement(&mut self, gpu: &Gpu, movement: Movement, issuer: Issuer) {
        let Movement { route, bytes, written } = movement;
        self.clock.move_bytes(gpu, issuer, route, bytes);
        if !route.ends_on_device() || written.is_empty() {
            return;
        }
        // Whatever replaces lines, twice the cache's size leaves next to nothing older in it.
        let reach = 2 * u64::from(gpu.limit(Attribute::L2CacheSize));
        let written = written.start.max(written.end.saturating_sub(reach))..written.end;
        self.writes.retain(|earlier| *earlier != written);
        self.writes.push_back(written);
        let mut later_bytes = 0;
        let is_within_reach = |write: &&Range<u64>| {
            let is_within = later_bytes < reach;
            later_bytes += write.end - write.start;
            is_within
        };
        let kept = self.writes.iter().rev().take(MAX_WRITES).take_while(is_within_reach).count();
        self.writes.drain(..self.writes.len() - kept);
    }
}
