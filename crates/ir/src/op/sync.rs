//! Instructions in which threads meet.

use crate::Type;

/// A barrier of a block or cluster. The sources are its number, the thread count if it
/// [`has_count`](Self::has_count), and the predicate of a reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    /// Whether it waits, and what it returns.
    pub kind: BarrierKind,
    /// Whether it names how many threads take part. Otherwise all do.
    pub has_count: bool,
    /// Whether all those threads must reach it at this one instruction, as at `__syncthreads()`.
    pub is_aligned: bool,
}

impl Barrier {
    /// The number of a cluster's barrier, which none of a block's has.
    pub const OF_CLUSTER: u32 = u32::MAX;
}

/// What a thread does at a [`Barrier`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierKind {
    /// `.sync`.
    Sync,
    /// `.arrive`, which does not wait.
    Arrive,
    /// `.red.popc`: the destination counts the true predicates.
    Count,
    /// `.red.and`.
    All,
    /// `.red.or`.
    Any,
    /// `wgmma.wait_group`: waits for the four warps of a warpgroup. Its number means nothing.
    Warpgroup,
    /// `barrier.cluster.arrive`, whose number is [`Barrier::OF_CLUSTER`].
    ClusterArrive,
    /// `barrier.cluster.wait`, likewise.
    ClusterWait,
}

/// An exchange among the lanes named by a member mask, which is always the last source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    /// `bar.warp.sync`: `= members`.
    Sync,
    /// `shfl.sync`: `d, [p] = a, b, c, members`.
    Shuffle(ShuffleMode),
    /// `vote.sync`: `d = p, members`.
    Vote(VoteMode),
    /// `match.any.sync`: `d = a, members`.
    MatchAny(Type),
    /// `match.all.sync`: `d, [p] = a, members`.
    MatchAll(Type),
    /// `redux.sync`: `d = a, members`.
    Reduce(ReduceOp, Type),
    /// `elect.sync`: `d, p = members`.
    Elect,
}

/// How `shfl` picks the lane to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum ShuffleMode {
    Up,
    Down,
    Bfly,
    Idx,
}

/// What `vote` returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum VoteMode {
    All,
    Any,
    Uni,
    Ballot,
}

/// The operation of `redux`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum ReduceOp {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}
