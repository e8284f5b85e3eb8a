//! Asynchronous copies, and the `mbarrier`s on which they complete.
//!
//! Addresses are generic unless stated otherwise: the parser converts them.

use crate::{AtomicOp, Type};

/// An operation on an `mbarrier`, whose address is the first source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MbarrierOp {
    /// `.init`: `= address, count`.
    Init,
    /// `.expect_tx`: `= address, bytes`.
    ExpectBytes,
    /// `.complete_tx`: `= address, bytes`.
    CompleteBytes,
    /// `.arrive`: `[state] = address, count`.
    Arrive,
    /// `.arrive_drop`, with the same operands.
    ArriveAndDrop,
    /// `.test_wait` and `.try_wait`: `p = address, phase`.
    Test(PhaseName),
    /// `.pending_count`, which has no address: `count = state`.
    PendingCount,
}

/// How a wait names the phase that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhaseName {
    /// By the state that an arrival gave.
    State,
    /// `.parity`.
    Parity,
}

/// A copy that a GPU makes in the background.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyOp {
    /// `cp.async`: `= shared address, global address, bytes read`. The rest is filled with zeros.
    Small {
        /// The bytes written: 4, 8 or 16.
        bytes: u8,
        /// Added to the two addresses, which are in their own state spaces.
        offsets: [i64; 2],
    },
    /// `cp.async.bulk` and `cp.reduce.async.bulk`: `= destination, source, bytes, route...`.
    Bulk {
        /// Where it goes.
        route: Route,
        /// What combines the old and the new elements, if they are not just replaced.
        reduction: Option<(AtomicOp, Type)>,
    },
    /// `cp.async.bulk` with `.cp_mask`, to global memory: `= destination, source, bytes, mask`.
    Masked,
    /// Their `.tensor` forms: `= shared address, map, coordinates..., offsets..., route...`.
    Tensor(TensorCopy),
}

/// Where a bulk copy goes, which decides its last sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// From global memory to one block's shared memory: `mbarrier`.
    ToBlock,
    /// From one block's shared memory to another's: `mbarrier`.
    BetweenBlocks,
    /// From global memory to the same place in several blocks: `mbarrier, mask of blocks`.
    Multicast,
    /// From shared to global memory, with no more sources.
    ToGlobal,
}

/// A copy of a box of the tensor that a [`TensorMap`](crate::TensorMap) describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorCopy {
    /// Where it goes.
    pub route: Route,
    /// The number of coordinates.
    pub rank: u8,
    /// What the box is.
    pub mode: TensorMode,
    /// What combines the old and the new elements, if they are not just replaced.
    pub reduction: Option<AtomicOp>,
}

/// The kind of box that a [`TensorCopy`] moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorMode {
    /// A part of the tensor.
    Tile,
    /// A column of pixels. A load of one has `rank - 2` offsets.
    Im2col,
    /// Parts of four rows of a matrix. The coordinates are one column and the four rows.
    Gather,
}

/// What a thread does about the asynchronous operations that it has started.
///
/// None changes a result, since here those operations are complete as soon as they start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupOp {
    /// `.commit_group`.
    Commit(GroupKind),
    /// `.wait_group`: waits until at most so many groups are pending.
    Wait(GroupKind, u32),
    /// `cp.async.bulk.wait_group.read`: the same, for the reading of the sources alone.
    WaitForReads(u32),
    /// `cp.async.mbarrier.arrive`: the next operation on an `mbarrier` follows all earlier copies.
    Attach,
}

/// The operations that are grouped together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupKind {
    /// `cp.async`.
    Small,
    /// `cp.async.bulk` and `cp.reduce.async.bulk`, to global memory.
    Bulk,
    /// `wgmma.mma_async`.
    Product,
}
