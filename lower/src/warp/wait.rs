//! What a warp has learnt from testing `mbarrier`s, so that a deadlock can be told from a delay.

use warplift_ir::Location;

use super::Stop;

/// A test of an `mbarrier` that failed.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// The instruction.
    pub location: Location,
    /// The object's offset in the block's shared memory.
    pub mbarrier: u32,
    /// The arrivals that its phase still lacks.
    pub arrivals: u32,
    /// The bytes that its phase still expects.
    pub bytes: i32,
    /// Whether no test succeeded in this run, and no thread of the warp can go on until one does.
    pub is_stuck: bool,
}

/// The tests and atomics of one run of a warp.
#[derive(Default)]
pub(crate) struct Waits {
    pub last_failure: Option<Wait>,
    /// The lanes that have failed a test which they cannot get past.
    pub stuck: u32,
    pub has_succeeded: bool,
    /// Whether an atomic has changed memory, and its result is used.
    pub has_updated: bool,
}

impl Waits {
    pub(super) fn pause(&self) -> Stop {
        Stop::Paused { has_passed_wait: self.has_succeeded }
    }

    /// Why the warp yields, given the lanes that are not waiting for the others.
    pub(super) fn stop(&self, running: u32) -> Stop {
        let is_stuck = !self.has_succeeded && running & !self.stuck == 0;
        let unhindered =
            if self.has_succeeded || self.has_updated { Stop::Busy } else { Stop::Yielded };
        self.last_failure.map_or(unhindered, |wait| Stop::Waiting(Wait { is_stuck, ..wait }))
    }
}
