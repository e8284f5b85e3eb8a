//! The typed IR of PTX programs.
//!
//! A [`Module`] holds declarations only. Function bodies come one at a time from a [`Program`],
//! because a framework registers far more code than it ever launches.
//!
//! Registers are scalar, at most 64 bits wide, and may be assigned many times. Every instruction
//! has the same shape (an [`Op`], destinations and sources), so an analysis need not know each one.

mod body;
mod diagnostic;
mod headers;
mod ids;
mod instruction;
mod link;
mod module;
mod op;
mod special;
mod tensor_map;
mod types;

pub use body::{Block, Body, Register, Terminator};
pub use diagnostic::{Diagnostic, DiagnosticKind};
pub use headers::is_system_header;
pub use ids::{BlockId, FunctionId, GlobalId, Reg, VariableId};
pub use instruction::{Guard, Instruction, Location, Operand, SourceLine, Symbol};
pub use link::{LinkError, Linked, undefined_names};
pub use module::{
    Function, FunctionKind, Global, Initializer, LaunchBounds, Linkage, Module, Program,
    Relocation, Target, Variable,
};
pub use op::*;
pub use special::{Axis, Special};
pub use tensor_map::{MAX_TENSOR_RANK, TensorElement, TensorMap};
pub use types::{Space, Type};
