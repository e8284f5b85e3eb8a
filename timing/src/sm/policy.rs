//! How a sub-core chooses the warp to issue from.

use std::hint::select_unpredictable;

use warplift_gpu::timing::Scheduler;

/// The warps of a sub-core that can issue, of which there is at least one. The oldest of all its
/// warps has position 0.
#[derive(Clone, Copy)]
pub(super) struct Ready {
    /// A bit for each position.
    pub warps: u64,
    /// The bit of the one that issued last, if it is still resident, whether or not it is ready.
    pub last: u64,
}

pub(super) trait IssuePolicy: Send {
    /// The position of one of them.
    ///
    /// The choice may depend only on this call and earlier ones, so that cycles repeat.
    fn pick(&mut self, ready: Ready) -> u32;
}

pub(super) fn named(scheduler: Scheduler) -> Box<dyn IssuePolicy> {
    match scheduler {
        Scheduler::GreedyThenOldest => Box::new(GreedyThenOldest),
        Scheduler::GreedyThenYoungest => Box::new(GreedyThenYoungest),
        Scheduler::RoundRobin => Box::new(RoundRobin),
    }
}

impl Ready {
    /// Those among `preferred`, or else all. The host could not predict a branch on that.
    fn preferring(self, preferred: u64) -> u64 {
        select_unpredictable(self.warps & preferred == 0, self.warps, self.warps & preferred)
    }
}

/// Stays on one warp until it stalls, and then takes the one that has been resident longest.
struct GreedyThenOldest;

impl IssuePolicy for GreedyThenOldest {
    fn pick(&mut self, ready: Ready) -> u32 {
        ready.preferring(ready.last).trailing_zeros()
    }
}

/// The same with the newest, as Huerta et al. measured on Ampere (MICRO 2025, section 5.1.2).
struct GreedyThenYoungest;

impl IssuePolicy for GreedyThenYoungest {
    fn pick(&mut self, ready: Ready) -> u32 {
        ready.preferring(ready.last).ilog2()
    }
}

/// Takes the next warp after the last that is ready.
struct RoundRobin;

impl IssuePolicy for RoundRobin {
    fn pick(&mut self, ready: Ready) -> u32 {
        let younger = (ready.last << 1).wrapping_neg();
        ready.preferring(younger).trailing_zeros()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_policy_picks_as_its_name_says() {
        let policies =
            [Scheduler::GreedyThenOldest, Scheduler::GreedyThenYoungest, Scheduler::RoundRobin];
        for (last, picks) in
            [(0, [1, 6, 1]), (1 << 3, [3, 3, 6]), (1 << 2, [1, 6, 3]), (1 << 63, [1, 6, 1])]
        {
            let ready = Ready { warps: 0b100_1010, last };
            assert_eq!(policies.map(|it| named(it).pick(ready)), picks, "after {last:#b}");
        }
    }
}
