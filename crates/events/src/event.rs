//! Instruction events. They tell where a warp went and what it touched, and carry no values.

use warplift_ir::{Block, BlockId, Location, Reg, Space, Type};

use crate::WARP_SIZE;

/// A kernel and its callees as one graph, with no calls, guards or symbols.
///
/// Every branch has two ways. The blocks of a loop follow its head, and all other edges lead to
/// later blocks.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// The first is the entry.
    pub blocks: Vec<Block>,
    /// For each block, the instructions of the PTX that a visit to it executes.
    pub ptx_instructions: Vec<Vec<Location>>,
    /// For each block, the registers that may be read after it.
    pub live_at_end: Vec<Vec<Reg>>,
    /// The width of each register, as `.pred`, `.b32` or `.b64`.
    pub registers: Vec<Type>,
}

/// One thing that a warp did. An `instruction` is a position in the block that it last entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// An instruction touches memory. `cp.async` does so twice, and a `wmma` tile once or twice,
    /// with 16 bytes to each lane.
    Access {
        /// The instruction.
        instruction: u32,
        /// Never generic. An `mbarrier`, or another block's shared memory, is in the cluster's.
        space: Space,
        /// The lanes that have an address.
        lanes: u32,
        /// Offsets from the start of the space, or for local memory from that of each lane's own.
        addresses: &'a [u64; WARP_SIZE],
    },
    /// A bulk copy or a texture look-up starts. Its [`Span`](Self::Span)s and [`Signal`](Self::Signal)s follow.
    Copy {
        /// The instruction.
        instruction: u32,
    },
    /// It touches a run of global memory.
    Span {
        /// Its start.
        address: u64,
        /// Its length.
        bytes: u64,
        /// Whether it is the destination.
        writes: bool,
    },
    /// The copy completes on an `mbarrier`.
    Signal {
        /// Its offset in the cluster's shared memory.
        mbarrier: u64,
        /// The bytes delivered to its block.
        bytes: u32,
    },
    /// `nanosleep`.
    Sleep {
        /// The instruction.
        instruction: u32,
        /// The time asked for.
        nanoseconds: u32,
    },
    /// Its arrival or its exit completes a barrier.
    Release {
        /// A block of the same cluster.
        rank: u32,
        /// The warps of that block that may go on.
        warps: u32,
    },
}

/// What a warp is to do at a block that it has come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cue {
    /// Run it, and tell of its accesses.
    Tell,
    /// Run it. It need not tell of them.
    Hush,
    /// Pause first, for want of room.
    Pause,
}

/// Where one warp's events go.
pub trait Sink {
    /// These lanes have come to a block, all of whose instructions they execute before the warp
    /// comes to another.
    fn enter(&mut self, block: BlockId, lanes: u32) -> Cue;

    /// Takes the next event in that block.
    fn record(&mut self, event: Event<'_>);
}
