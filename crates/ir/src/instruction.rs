//! Instructions and their operands.

use smallvec::SmallVec;

use crate::{FunctionId, GlobalId, Op, Reg, Special, VariableId};

/// One PTX instruction. [`Op`] says what its destinations and sources mean.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// The `@p` in front of it.
    pub guard: Option<Guard>,
    /// The opcode with its modifiers.
    pub op: Op,
    /// The registers written. A sink (`_`) is a register that nothing reads.
    pub dests: SmallVec<[Reg; 4]>,
    /// The values read, with vectors flattened.
    pub sources: SmallVec<[Operand; 3]>,
    /// Where it was written.
    pub location: Location,
}

/// A predicate register, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    /// The register tested.
    pub predicate: Reg,
    /// Whether the guard holds when the register is false.
    pub negated: bool,
}

/// A value that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register. Only `ld`, `st` and `cvt` take one that is wider than the operand's type.
    Reg(Reg),
    /// The negation of a predicate register.
    Not(Reg),
    /// The bits of a constant in the operand's type, zero-extended. A true predicate is 1.
    Immediate(u64),
    /// A special register.
    Special(Special),
    /// The address of a symbol in its own state space, plus a byte offset.
    Address(Symbol, i64),
}

impl Operand {
    /// The register that this operand reads, if any.
    pub fn reg(self) -> Option<Reg> {
        match self {
            Operand::Reg(reg) | Operand::Not(reg) => Some(reg),
            Operand::Immediate(_) | Operand::Special(_) | Operand::Address(..) => None,
        }
    }
}

/// Something with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// A variable declared at module scope, in any state space.
    Global(GlobalId),
    /// A parameter or variable of the function itself.
    Variable(VariableId),
    /// A function.
    Function(FunctionId),
}

/// A place in the PTX, and in the source that it was compiled from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// Which unit of a [`Linked`](crate::Linked) program the PTX is in. Otherwise zero.
    pub unit: u32,
    /// The PTX line, from 1.
    pub line: u32,
    /// The PTX column, from 1.
    pub column: u32,
    /// The `.loc` in force or, in code inlined from a system header, that of the call.
    pub source: Option<SourceLine>,
}

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// A key of [`Module::source_files`](crate::Module::source_files).
    pub file: u32,
    /// The line, from 1.
    pub line: u32,
}
