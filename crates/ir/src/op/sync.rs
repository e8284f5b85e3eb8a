//! Instructions in which threads meet.

use crate::{Space, Type};

/// A block-wide barrier. The sources are its number, the thread count if it
/// [`has_count`](Self::has_count), and the predicate of a reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    /// Whether it waits, and what it returns.
    pub kind: BarrierKind,
    /// Whether it names how many threads take part. Otherwise all do.
    pub has_count: bool,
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

/// A `wmma` instruction on `.f16` matrices with `.f16` or `.f32` accumulators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixOp {
    /// `wmma.load`: `fragment... = address, stride`. The parser supplies a missing stride.
    Load(MatrixAccess),
    /// `wmma.store`: `= address, stride, fragment...`.
    Store(MatrixAccess),
    /// `wmma.mma`: `d... = a..., b..., c...`.
    Multiply {
        /// The sizes of the matrices.
        shape: MatrixShape,
        /// The element type of D.
        d: Type,
        /// The element type of C.
        c: Type,
    },
}

/// A matrix in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixAccess {
    /// Its part in the product.
    pub role: MatrixRole,
    /// The sizes of the product's matrices.
    pub shape: MatrixShape,
    /// Whether it is `.row`, not `.col`.
    pub is_row_major: bool,
    /// The type of an element.
    pub ty: Type,
    /// The state space of the address.
    pub space: Space,
    /// Bytes added to the base address.
    pub offset: i64,
}

/// A matrix's part in `D = A B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixRole {
    /// The left factor, `m` by `k`.
    A,
    /// The right factor, `k` by `n`.
    B,
    /// C or D, `m` by `n`.
    Accumulator,
}

/// The `.m16n16k16` of a matrix instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are PTX's own names")]
pub struct MatrixShape {
    pub m: u8,
    pub n: u8,
    pub k: u8,
}
