//! Generates native code.
//!
//! `control` lays out a function and schedules divergent lanes. Each block is then `plan`ned as
//! scalar work, which runs once (`block`, `scalar`, `guards`), followed by steps over `slices` of
//! eight lanes. Cranelift compiles all but those steps, which become `vector` routines. An
//! instruction has one lowering (`integer`, `float`), written against an `emit`ter that serves both.

mod arena;
mod assumptions;
mod block;
mod comparison;
mod compute;
mod control;
mod draft;
mod emit;
mod float;
mod flush;
mod function;
mod guards;
mod half;
mod indexed;
mod integer;
mod native;
mod plan;
mod scalar;
mod slices;
mod solo;
mod vector;

pub(crate) use compute::is_inline;
pub(crate) use control::{LOOP_BUDGET, loop_cost, step, whole};
pub(crate) use draft::Draft;
pub(crate) use native::{CompileError, Entry, Exit, Native, Resume};
pub(crate) use solo::{Solo, SoloStop, solo};
