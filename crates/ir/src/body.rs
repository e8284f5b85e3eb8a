//! The code of one function.

use crate::{BlockId, Guard, Instruction, Location, Operand, Slot, Type, Variable};

/// A function's registers, variables and control-flow graph.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    /// The registers that the code mentions. A vector or `.b128` register is several of these.
    pub registers: Vec<Register>,
    /// Its parameters, and the `.param`, `.local` and `.shared` variables of all its scopes.
    pub variables: Vec<Variable>,
    /// Where each parameter arrives.
    pub params: Vec<Slot>,
    /// Where each result is left.
    pub results: Vec<Slot>,
    /// The basic blocks in source order. The first is the entry.
    pub blocks: Vec<Block>,
}

/// A virtual register.
#[derive(Clone, Debug, PartialEq)]
pub struct Register {
    /// Its name in the PTX.
    pub name: String,
    /// Its declared type.
    pub ty: Type,
}

/// Instructions that run one after another, and where control goes next.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// The instructions, none of which branches. Calls are among them.
    pub instructions: Vec<Instruction>,
    /// How the block ends.
    pub terminator: Terminator,
    /// Where the terminator was written.
    pub location: Location,
    /// Whether it has `.pragma "nounroll"`, which is about the loop that it heads.
    pub forbids_unrolling: bool,
}

/// The end of a [`Block`]. A guarded `ret`, `exit` or `brx.idx` is a branch to a block of its own.
#[derive(Clone, Debug, PartialEq)]
pub enum Terminator {
    /// An unguarded `bra`, or a fall into the next label.
    Jump(BlockId),
    /// A guarded `bra`.
    Branch {
        /// Which threads branch.
        guard: Guard,
        /// Where those go.
        taken: BlockId,
        /// Where the others go.
        otherwise: BlockId,
    },
    /// `brx.idx`.
    Switch {
        /// A `.u32` position in `targets`.
        index: Operand,
        /// The `.branchtargets` list.
        targets: Vec<BlockId>,
    },
    /// `ret`, or the end of the text. In a kernel it ends the thread.
    Return,
    /// `exit`.
    Exit,
}
