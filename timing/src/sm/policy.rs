//! How a sub-core chooses the warp to issue from.

use warplift_gpu::timing::Scheduler;

use super::sub_core::Candidates;

pub(super) trait IssuePolicy: Send {
    /// The position of a warp that is ready, if there is one.
    ///
    /// The choice may depend only on this call and earlier ones, so that cycles repeat.
    fn pick(&mut self, warps: &Candidates<'_>) -> Option<usize>;
}

pub(super) fn named(scheduler: Scheduler) -> Box<dyn IssuePolicy> {
    match scheduler {
        Scheduler::GreedyThenOldest => Box::new(GreedyThenOldest),
        Scheduler::GreedyThenYoungest => Box::new(GreedyThenYoungest),
        Scheduler::RoundRobin => Box::new(RoundRobin),
    }
}

/// Stays on one warp until it stalls, and then takes the one that has been resident longest.
struct GreedyThenOldest;

impl IssuePolicy for GreedyThenOldest {
    fn pick(&mut self, warps: &Candidates<'_>) -> Option<usize> {
        warps.last.into_iter().chain(warps.by_age()).find(|&warp| warps.is_ready(warp))
    }
}

/// The same with the newest, as Huerta et al. measured on Ampere (MICRO 2025, section 5.1.2).
struct GreedyThenYoungest;

impl IssuePolicy for GreedyThenYoungest {
    fn pick(&mut self, warps: &Candidates<'_>) -> Option<usize> {
        warps.last.into_iter().chain(warps.by_age().rev()).find(|&warp| warps.is_ready(warp))
    }
}

/// Takes the next warp after the last that is ready.
struct RoundRobin;

impl IssuePolicy for RoundRobin {
    fn pick(&mut self, warps: &Candidates<'_>) -> Option<usize> {
        let next = warps.last.map_or(0, |last| last + 1);
        (next..warps.by_age().end).chain(0..next).find(|&warp| warps.is_ready(warp))
    }
}
