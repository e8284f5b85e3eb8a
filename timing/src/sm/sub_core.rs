//! A scheduler with its own pipelines. It issues at most one instruction in a cycle.

use std::collections::VecDeque;
use std::ops::Range;

use super::policy::IssuePolicy;
use crate::pace::{Interval, Pace};
use crate::program::{UNITS, Unit};

/// The time of a warp that waits for something with no time yet.
pub(super) const NEVER: u64 = u64::MAX;

/// A warp that has been ready for so long goes next whatever the policy, because the others may be
/// polling for something that it is to do.
const STARVATION: u64 = 2048;

/// What a scheduler knows of a warp.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    /// When its next instruction's operands are there.
    pub ready: u64,
    pub unit: Unit,
    pub warp: u32,
}

/// A sub-core's warps in one cycle.
pub(super) struct Candidates<'a> {
    /// The one that issued last, if it is still resident.
    pub last: Option<usize>,
    warps: &'a [Candidate],
    free: &'a [u64; UNITS],
    now: u64,
}

impl Candidates<'_> {
    /// Their positions, oldest first.
    pub fn by_age(&self) -> Range<usize> {
        0..self.warps.len()
    }

    #[inline]
    pub fn is_ready(&self, position: usize) -> bool {
        let Candidate { ready, unit, .. } = self.warps[position];
        ready.max(self.free[unit as usize]) <= self.now
    }
}

pub(super) struct SubCore {
    /// Oldest first.
    pub warps: Vec<Candidate>,
    /// When each unit can take another instruction.
    pub free: [u64; UNITS],
    /// No warp can issue before this cycle.
    pub next: u64,
    /// When each of its latest memory instructions leaves its queue.
    pub memory_queue: VecDeque<u64>,
    /// The queue of `wgmma`s in its tensor core.
    pub products: Pace,
    issues: Pace,
    switch_interval: Interval,
    last: Option<usize>,
    last_unit: Unit,
    starved: Option<usize>,
    next_census: u64,
    policy: Box<dyn IssuePolicy>,
}

impl SubCore {
    pub fn new(policy: Box<dyn IssuePolicy>, switch_interval: Interval) -> SubCore {
        let (warps, memory_queue, products) = Default::default();
        SubCore {
            warps,
            free: [0; UNITS],
            next: NEVER,
            memory_queue,
            products,
            issues: Pace::default(),
            switch_interval,
            last: None,
            last_unit: Unit::Control,
            starved: None,
            next_census: 0,
            policy,
        }
    }

    /// The position of the warp to issue from. If there is none, it sleeps until there can be.
    #[inline]
    pub fn pick(&mut self, now: u64) -> Option<usize> {
        if now >= self.next_census {
            let longest = (0..self.warps.len()).min_by_key(|&it| self.warps[it].ready);
            self.starved =
                longest.filter(|&it| self.warps[it].ready < now.saturating_sub(STARVATION));
            self.next_census = now + STARVATION;
        }
        let candidates = Candidates { last: self.last, warps: &self.warps, free: &self.free, now };
        let relieved = self.starved.take_if(|&mut position| candidates.is_ready(position));
        let choice = relieved.or_else(|| self.policy.pick(&candidates));
        let Some(position) = choice else {
            let times = self.warps.iter().map(|it| it.ready.max(self.free[it.unit as usize]));
            self.next = times.min().unwrap_or(NEVER).max(now + 1);
            return None;
        };
        let unit = self.warps[position].unit;
        let switches = self.last != choice && self.last_unit != unit;
        (self.last, self.last_unit) = (choice, unit);
        self.issues.take(now, Interval::CYCLE.plus(self.switch_interval.times(switches.into())));
        self.next = self.issues.free_at();
        choice
    }

    pub fn position_of(&self, warp: usize) -> usize {
        self.warps.iter().position(|it| it.warp as usize == warp).expect("the warp is resident")
    }

    pub fn remove(&mut self, position: usize) {
        self.warps.remove(position);
        self.starved = None;
        let others = self.last.filter(|&last| last != position);
        self.last = others.map(|last| last - usize::from(last > position));
    }
}
