//! What the model knows of a resident warp.

use std::collections::VecDeque;
use std::hint::select_unpredictable;

use safe_arch::prefetch_t0;
use warplift_events::WarpId;
use warplift_gpu::timing::CoreTiming;
use warplift_ir::GroupKind;

use super::fetch::InstructionCache;
use crate::counters::Stall;
use crate::program::{Op, Program, Slot, Unit};
use crate::tape::Tape;

/// A wait for more pending groups than this waits for none.
const MAX_GROUPS: usize = 64;

/// When something that a warp needs is there, and what it waits for until then.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Wait {
    pub until: u64,
    pub stall: Stall,
}

impl Wait {
    #[inline]
    pub fn at_least(&mut self, until: u64, stall: Stall) {
        if until > self.until {
            *self = Wait { until, stall };
        }
    }
}

/// What every issue needs comes first, in one line of the host's cache.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Warp {
    /// What holds up its next operation.
    pub wait: Wait,
    /// The cycle after its last issue.
    pub idle_since: u64,
    /// The position of that operation, and of the end of its region.
    pub next: u32,
    pub end: u32,
    pub region: u32,
    /// How many of the tape's visits it is issuing as one. Zero before its first.
    pub trips: u8,
    /// Whether it has issued all that it can until a barrier completes.
    pub is_parked: bool,
    pub sub_core: u8,
    /// Each entry's time, doubled, plus one if the result comes through L1.
    scoreboard: Box<[u64]>,
    pub lanes: u32,
    pub local_line: u32,
    /// When its latest access has left the memory pipeline.
    pub accesses_done: u64,
    /// When its latest load through L1 is back. They come back in order.
    pub loads_done: u64,
    pub writes_done: u64,
    pub tape: Tape,
    pub id: WarpId,
    pub started: u64,
    /// When the copies are done that its next operation on an `mbarrier` must follow.
    pub attached: u64,
    groups: Box<[Groups; 3]>,
}

impl Warp {
    pub fn new(program: &Program, sub_core: u8, local_line: u32) -> Warp {
        Warp { scoreboard: vec![0; program.slots].into(), sub_core, local_line, ..Warp::default() }
    }

    pub fn start(&mut self, id: WarpId, at: u64) {
        self.tape.restart();
        (self.id, self.trips, self.lanes, self.started, self.idle_since) = (id, 0, 0, at, at);
        self.wait = Wait { until: at, stall: Stall::Fetch };
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, ready: u64, is_long: bool) {
        let entry = &mut self.scoreboard[usize::from(slot)];
        *entry = (*entry).max(2 * ready + u64::from(is_long));
    }

    /// Waits for its next operation and that one's operands, and gives the unit that it needs.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        ops: &[Op],
        code: &mut InstructionCache,
        timing: &CoreTiming,
        now: u64,
    ) -> Unit {
        let op = &ops[self.next as usize];
        if !code.has(op.fetch, self.wait.until) {
            self.wait.at_least(code.fetch(timing, op.fetch, now), Stall::Fetch);
        }
        // Most operations wait for one entry or for none, and the host cannot predict which.
        self.wait_for(op.waits[0]);
        if op.waits[1] != 0 {
            op.waits[1..].iter().for_each(|&slot| self.wait_for(slot));
        }
        op.unit
    }

    #[inline(always)]
    fn wait_for(&mut self, slot: Slot) {
        let entry = self.scoreboard[usize::from(slot)];
        let stall = if entry % 2 == 1 { Stall::LongScoreboard } else { Stall::ShortScoreboard };
        let Wait { until, stall: earlier } = self.wait;
        self.wait.stall = select_unpredictable(entry / 2 > until, stall, earlier);
        self.wait.until = until.max(entry / 2);
    }

    /// Asks the host to bring in its fields.
    #[inline]
    pub fn prefetch(&self) {
        prefetch_t0(&self.wait);
        prefetch_t0(&self.accesses_done);
        prefetch_t0(&self.tape.pause);
        prefetch_t0(&self.id);
    }

    /// The same for what those point to.
    #[inline]
    pub fn prefetch_further(&self) {
        self.scoreboard.iter().step_by(8).take(4).for_each(prefetch_t0);
        self.tape.prefetch();
    }

    pub fn groups(&mut self, kind: GroupKind) -> &mut Groups {
        &mut self.groups[kind as usize]
    }
}

/// A warp's asynchronous operations of one kind. Those of its seat's earlier warps are long done.
#[derive(Default)]
pub(super) struct Groups {
    /// When all so far are done.
    pub done: u64,
    committed: VecDeque<u64>,
}

impl Groups {
    pub fn add(&mut self, done: u64) {
        self.done = self.done.max(done);
    }

    pub fn commit(&mut self) {
        self.committed.truncate(MAX_GROUPS);
        self.committed.push_front(self.done);
    }

    /// When at most so many groups are pending.
    pub fn all_but(&self, pending: u32) -> u64 {
        self.committed.get(pending as usize).copied().unwrap_or(0)
    }
}
