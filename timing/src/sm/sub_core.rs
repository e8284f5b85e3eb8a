//! A scheduler with its own pipelines. It issues at most one instruction in a cycle.

use std::collections::VecDeque;

use safe_arch::prefetch_t0;

use super::policy::{IssuePolicy, Ready};
use super::rack::{RACK_WARPS, Rack, Soon};
use crate::pace::{Interval, Pace};
use crate::program::{UNITS, Unit};

/// The time of a warp that waits for something with no time yet.
pub(super) const NEVER: u64 = u64::MAX;

/// A warp that has been ready for so long goes next whatever the policy, because the others may be
/// polling for something that it is to do.
const STARVATION: u64 = 2048;

/// A description that allows more is refused.
const MAX_WARPS: usize = u64::BITS as usize;

/// What a scheduler knows of a warp.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate {
    /// When its next instruction's operands are there.
    pub ready: u64,
    pub unit: Unit,
    pub warp: u32,
}

/// What every issue needs comes first.
#[repr(C, align(64))]
pub(super) struct SubCore {
    /// No warp can issue before this cycle.
    pub next: u64,
    /// The cycle of the last search for a starved warp, from which the racks count.
    census: u64,
    count: usize,
    /// Masks with the bit of one position, or none.
    last: u64,
    starved: u64,
    last_unit: Unit,
    issues: Pace,
    switch_interval: Interval,
    policy: Box<dyn IssuePolicy>,
    /// When each unit can take another instruction.
    free: [u64; UNITS],
    /// The same as `warps` and `free`, for choosing among them.
    racks: [Rack; MAX_WARPS / RACK_WARPS],
    /// Oldest first.
    warps: [Candidate; MAX_WARPS],
    /// When each of its latest memory instructions leaves its queue.
    pub memory_queue: VecDeque<u64>,
    /// The queue of `wgmma`s in its tensor core.
    pub products: Pace,
}

impl SubCore {
    pub fn new(policy: Box<dyn IssuePolicy>, switch_interval: Interval) -> SubCore {
        SubCore {
            next: NEVER,
            census: STARVATION.wrapping_neg(),
            count: 0,
            last: 0,
            starved: 0,
            last_unit: Unit::Control,
            issues: Pace::default(),
            switch_interval,
            policy,
            free: [0; UNITS],
            racks: [Rack::EMPTY; _],
            warps: [Candidate::default(); _],
            memory_queue: VecDeque::new(),
            products: Pace::default(),
        }
    }

    /// Asks the host to bring in what its next turn will need.
    #[inline]
    pub fn prefetch(&self) {
        prefetch_t0(&self.next);
        self.free.iter().step_by(8).for_each(prefetch_t0);
        self.racks[0].prefetch();
        self.warps[..RACK_WARPS].iter().step_by(4).for_each(prefetch_t0);
        prefetch_t0(&self.memory_queue);
    }

    pub fn warps(&self) -> &[Candidate] {
        &self.warps[..self.count]
    }

    #[inline(always)]
    pub fn warp_at(&self, position: usize) -> usize {
        self.warps[position % MAX_WARPS].warp as usize
    }

    pub fn position_of(&self, warp: usize) -> usize {
        self.warps().iter().position(|it| it.warp as usize == warp).expect("the warp is resident")
    }

    /// The position of the warp to issue from. If there is none, it sleeps until there can be.
    #[inline(always)]
    pub fn pick(&mut self, now: u64) -> Option<usize> {
        if now.wrapping_sub(self.census) >= STARVATION {
            self.take_census(now);
        }
        let soon = (now - self.census) as Soon;
        let mut warps = u64::from(self.racks[0].due(soon));
        for rack in self.further_racks() {
            warps |= u64::from(self.racks[rack].due(soon)) << (RACK_WARPS * rack);
        }
        if warps == 0 {
            self.next = self.earliest().max(now + 1);
            return None;
        }
        let position = match warps & self.starved {
            0 => self.policy.pick(Ready { warps, last: self.last }),
            _ => std::mem::take(&mut self.starved).trailing_zeros(),
        } as usize
            % MAX_WARPS;
        let (choice, unit) = (1 << position, self.warps[position].unit);
        let switches = (self.last != choice) & (self.last_unit != unit);
        (self.last, self.last_unit) = (choice, unit);
        self.issues.take(now, Interval::CYCLE.plus(self.switch_interval.times(switches.into())));
        self.next = self.issues.free_at();
        Some(position)
    }

    /// Few GPUs have the warps for any.
    #[inline(always)]
    fn further_racks(&self) -> impl Iterator<Item = usize> + use<> {
        let count = self.count;
        (1..MAX_WARPS / RACK_WARPS).take_while(move |rack| RACK_WARPS * rack < count)
    }

    #[inline(always)]
    fn earliest(&self) -> u64 {
        let further = self.further_racks().map(|rack| self.racks[rack].earliest());
        match further.fold(self.racks[0].earliest(), Soon::min) {
            Soon::MAX => {
                let times = self.warps().iter().map(|it| it.ready.max(self.free_at(it.unit)));
                times.min().unwrap_or(NEVER)
            }
            soon => self.census + soon as u64,
        }
    }

    #[cold]
    fn take_census(&mut self, now: u64) {
        let longest = (0..self.count).min_by_key(|&it| self.warps[it].ready);
        let starved = longest.filter(|&it| self.warps[it].ready < now.saturating_sub(STARVATION));
        (self.starved, self.census) = (starved.map_or(0, |position| 1 << position), now);
        self.refill_racks(0);
    }

    fn refill_racks(&mut self, first: usize) {
        for position in first..self.count {
            let Candidate { ready, unit, .. } = self.warps[position];
            self.expect(position, ready, unit);
        }
    }

    #[inline(always)]
    fn soon(&self, cycle: u64) -> Soon {
        cycle.saturating_sub(self.census).min(Soon::MAX as u64) as Soon
    }

    /// Notes when a warp will have the operands of its next instruction, and which unit that needs.
    #[inline(always)]
    pub fn expect(&mut self, position: usize, ready: u64, unit: Unit) {
        let (position, soon, free) =
            (position % MAX_WARPS, self.soon(ready), self.soon(self.free_at(unit)));
        (self.warps[position].ready, self.warps[position].unit) = (ready, unit);
        self.racks[position / RACK_WARPS].set(position % RACK_WARPS, soon, unit, free);
    }

    #[inline(always)]
    pub fn free_at(&self, unit: Unit) -> u64 {
        self.free[unit as usize]
    }

    #[inline(always)]
    pub fn set_free(&mut self, unit: Unit, cycle: u64) {
        self.free[unit as usize] = cycle;
        let soon = self.soon(cycle);
        self.racks[0].set_free(unit, soon);
        self.further_racks().for_each(|rack| self.racks[rack].set_free(unit, soon));
    }

    /// The warp has no instruction yet.
    pub fn add(&mut self, warp: usize) {
        self.warps[self.count] = Candidate { ready: NEVER, unit: Unit::Control, warp: warp as u32 };
        self.count += 1;
    }

    pub fn remove(&mut self, position: usize) {
        self.warps.copy_within(position + 1..self.count, position);
        self.count -= 1;
        self.refill_racks(position);
        self.racks[self.count / RACK_WARPS].set(
            self.count % RACK_WARPS,
            Soon::MAX,
            Unit::Control,
            0,
        );
        let older = (1 << position) - 1;
        (self.starved, self.last) = (0, self.last & older | self.last >> 1 & !older);
    }
}
