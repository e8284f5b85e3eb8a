//! Opcodes with their modifiers.
//!
//! Each variant's comment lists `destinations = sources`, in the order of the PTX manual. Hints
//! that cannot change a result, such as cache operators, are checked by the parser and not kept.

mod arithmetic;
mod asynchronous;
mod call;
mod matrix;
mod memory;
mod sync;
mod texture;

pub use arithmetic::*;
pub use asynchronous::*;
pub use call::*;
pub use matrix::*;
pub use memory::*;
pub use sync::*;
pub use texture::*;

use crate::{Space, Type};

/// What an instruction does.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// A function of one thread's operands alone.
    Compute(Compute),
    /// `ld`, `ldu`: `elements... = address`.
    Load(Access),
    /// `st`: `= address, elements...`.
    Store(Access),
    /// `st.bulk`: `= address, bytes`. It stores zeros, with one such access after another.
    Clear(Access),
    /// `atom`: `old elements... = address, operands...`. `red` has no destinations.
    Atomic(AtomicOp, Access),
    /// `cvta.space`: `generic = address`. The type is `.u32` or `.u64`.
    ToGeneric(Space, Type),
    /// `cvta.to.space`: `address = generic`.
    FromGeneric(Space, Type),
    /// `isspacep`: `p = generic`.
    IsSpace(Space),
    /// `mapa`, on 32-bit addresses in [`Space::Cluster`]: `d = address, rank`.
    MapToBlock,
    /// `getctarank`, on such an address: `rank = address`.
    BlockOfAddress,
    /// `cp`.
    Copy(CopyOp),
    /// Commits asynchronous operations as a group, or waits for them.
    Group(GroupOp),
    /// `mbarrier`.
    Mbarrier(MbarrierOp),
    /// `fence` and `membar`.
    Fence(Scope),
    /// `bar` and `barrier`.
    Barrier(Barrier),
    /// An exchange among the lanes of a warp. The last source is the member mask.
    Collective(Collective),
    /// A matrix instruction, which a whole warp executes together.
    Matrix(MatrixOp),
    /// An instruction on a texture or a surface.
    Texture(TextureOp),
    /// `activemask`: `d =`.
    ActiveMask,
    /// `call`. An indirect one has the function pointer as its source.
    Call(Box<Call>),
    /// `alloca`, `stacksave` and `stackrestore`. The type is `.u32` or `.u64`.
    Stack(StackOp, Type),
    /// `nanosleep`: `= nanoseconds`.
    Sleep,
    /// `trap` and `brkpt`.
    Trap,
    /// `prefetch`, `pmevent` and other instructions with no effect on any result.
    Hint,
    /// An instruction that warplift cannot run, with the message for a kernel that reaches it.
    /// Its sources are all the registers that it names.
    Refused(Box<str>),
}
