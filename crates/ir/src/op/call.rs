//! Calls, and the stack.

use crate::{FunctionId, Reg, VariableId};

/// A call, and where its arguments and results are.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// What is called.
    pub callee: Callee,
    /// The arguments. A constant is first moved to a register. For a last parameter with no
    /// length, which is variadic, the argument is the 64-bit address of a `.param` variable.
    pub args: Vec<Slot>,
    /// The results.
    pub results: Vec<Slot>,
}

/// The target of a [`Call`].
#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    /// A function named in the instruction.
    Direct(FunctionId),
    /// A pointer to any function whose signature fits.
    Indirect,
}

/// What holds an argument or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// A register.
    Reg(Reg),
    /// A `.param` variable.
    Variable(VariableId),
}

/// A use of the thread's stack, which lies in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackOp {
    /// `alloca`: `address = bytes`. The memory lasts until the function returns.
    Allocate {
        /// A power of two.
        align: u32,
    },
    /// `stacksave`: `pointer =`.
    Save,
    /// `stackrestore`: `= pointer`.
    Restore,
}
