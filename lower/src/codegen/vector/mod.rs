//! Straight-line AVX2 code, which Cranelift cannot make: its vectors have 128 bits.
//!
//! Vector work is built as a `graph` of machine instructions (`arithmetic`, `convert`, `mask`,
//! `load`, `store`). It is given registers in one pass (`allocate`), and becomes a leaf `routine`
//! that Cranelift's code calls.

mod allocate;
mod arithmetic;
mod convert;
mod graph;
mod load;
mod mask;
mod routine;
mod store;

pub(super) use self::allocate::Section;
pub(super) use self::graph::{Address, Base, Constants, Graph, Node, When};
pub(super) use self::load::Addresses;
pub(super) use self::routine::{Layout, POINTER_ARGUMENTS, Routine};
