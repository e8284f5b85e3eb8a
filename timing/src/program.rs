//! A kernel as machine-like operations, in the order in which a warp issues them.

use std::ops::Range;

use warplift_ir::{BarrierKind, BlockId, GroupOp, Location, Scope};

use crate::counters::Flops;

/// What a sub-core issues to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Unit {
    Fp32,
    Integer,
    Multiply,
    Fp16,
    Fp64,
    Special,
    Tensor,
    Memory,
    Constant,
    Texture,
    /// Branches and the uniform datapath, which are limited only by the rate of issue.
    #[default]
    Control,
}

pub(crate) const UNITS: usize = Unit::Control as usize + 1;

/// An entry of a warp's scoreboard, which holds the time at which some result arrives.
pub(crate) type Slot = u8;

/// The most entries that an operation waits for.
pub(crate) const MAX_WAITS: usize = 4;

#[derive(Clone, Debug)]
pub(crate) struct Op {
    pub unit: Unit,
    /// How long it keeps the unit from the next operation.
    pub interval: u16,
    /// How soon after it the warp's next operation may issue. This covers every fixed latency.
    pub stall: u16,
    pub effect: Effect,
    /// Unused places hold zero, an entry that nothing sets.
    pub waits: [Slot; MAX_WAITS],
    pub sets: Slot,
    pub origin: Origin,
    /// The line of code, counted from 1, that the warp fetches to come to it. Zero if it needs none.
    pub fetch: u32,
}

/// The operations in a line of the instruction cache.
pub(crate) const LINE_INSTRUCTIONS: u32 = 8;

/// Where an operation's events are to be found.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    pub block: u32,
    /// Its number among the region's instructions that have events.
    pub record: u16,
    /// Which trip of an unrolled loop it belongs to.
    pub trip: u8,
}

/// What happens when an operation issues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Its latency is fixed.
    None,
    /// It sets a scoreboard entry.
    Result {
        latency: u16,
    },
    Load,
    Store,
    /// An atomic. One with no result is a reduction.
    Update {
        has_result: bool,
    },
    /// `cp.async`.
    SmallCopy,
    BulkCopy,
    /// Any operation on an `mbarrier`.
    Mbarrier {
        waits: bool,
    },
    /// An exchange among lanes, which passes through the memory pipeline.
    Exchange {
        passes: u16,
        latency: u16,
    },
    /// A warp's part of a `wgmma`.
    Product {
        cycles: u16,
        passes: u16,
    },
    Group(GroupOp),
    Barrier(BarrierKind),
    Fence(Scope),
    /// It only needs its block to run at the moment of its issue.
    Gate,
    Sleep,
}

impl Effect {
    pub fn has_events(self) -> bool {
        use Effect::*;
        matches!(
            self,
            Load | Store | Update { .. } | SmallCopy | BulkCopy | Mbarrier { .. } | Sleep
        )
    }

    /// Whether the warp must have run the operation's block by the time that it issues.
    pub fn needs_execution(self) -> bool {
        self.has_events() || matches!(self, Effect::Barrier(_) | Effect::Fence(_) | Effect::Gate)
    }

    pub fn uses_scoreboard(self) -> bool {
        use Effect::*;
        matches!(self, Result { .. } | Load | Update { .. } | Mbarrier { .. } | Exchange { .. })
    }
}

/// How to read the addresses of an instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub record: u16,
    /// What each lane touches.
    pub bytes: u8,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    Read,
    /// A read that L1 may not serve.
    ReadPastL1,
    /// L1 sends a warp's neighbouring stores on as one. The first has the bytes of all, and the
    /// others none.
    Write {
        bytes: u8,
    },
    /// Eight lanes at a time, each with a row of a matrix.
    Rows {
        writes: bool,
    },
    /// Reads global memory and writes shared memory.
    Copy,
    Atomic(Atomic),
    Mbarrier,
    /// It has no addresses of its own.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Atomic {
    Integer,
    /// Lanes with one address are added up first.
    Combined,
    /// The same in shared memory alone.
    Increment,
    /// In shared memory, a compare-and-swap loop.
    Float,
}

/// Blocks that a warp runs as one piece of straight-line code, with their branches as predicates.
#[derive(Debug)]
pub(crate) struct Region {
    /// Positions in [`Program::ops`].
    pub ops: Range<u32>,
    /// Several trips as one, if it is a loop that the assembler would unroll.
    pub unrolled: Range<u32>,
    pub records: u16,
    pub first_block: BlockId,
    /// Whether its last operation is a branch.
    pub branches: bool,
}

pub(crate) const UNROLLED_TRIPS: u8 = 4;

/// A block's place in the outermost loop around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Outside,
    /// It starts a trip. A sample of the loop has runs of `1 << run_bits` of them.
    Head {
        run_bits: u8,
    },
    Inside,
}

/// What can run in no time, without hanging or changing a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Skippable {
    Nothing,
    Blocks,
    BlocksOrTrips,
}

#[derive(Debug)]
pub(crate) struct BlockInfo {
    pub region: u32,
    /// The number of instructions before it in the listing.
    pub first_instruction: u32,
    /// What each active lane does in a visit, and the warp as a whole in its tensor core.
    pub flops: Flops,
    pub role: Role,
    /// For each instruction. One whose access was merged into another's has none.
    pub sites: Vec<Option<Site>>,
}

#[derive(Debug)]
pub(crate) struct Program {
    pub ops: Vec<Op>,
    /// The PTX that each of them comes from.
    pub locations: Vec<Location>,
    pub regions: Vec<Region>,
    pub blocks: Vec<BlockInfo>,
    /// The room that its code takes, in operations.
    pub length: u32,
    pub slots: usize,
    /// An estimate, for each thread.
    pub registers: u32,
    /// Whether it has a loop in which one block can wait for another.
    pub may_wait_for_blocks: bool,
    pub skippable: Skippable,
}

impl Program {
    pub fn block(&self, id: BlockId) -> &BlockInfo {
        &self.blocks[id.index()]
    }
}
