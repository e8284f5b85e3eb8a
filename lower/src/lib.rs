//! Compiles a kernel to native functions that each run one warp.
//!
//! A [`Kernel`] is flattened with its callees into one graph (`flat`). For each block size it
//! becomes a [`Code`], whose values are classed by how they differ between lanes (`analysis`) and
//! compiled to native code (`codegen`), with `helpers` for what is rare or heavy. A [`Warp`] runs
//! that code until it exits or must wait, and keeps all its state in a `frame`.

mod analysis;
mod code;
mod codegen;
mod fault;
mod flat;
mod frame;
mod helpers;
mod host;
mod kernel;
mod lanes;
mod listing;
mod memory_map;
mod runtime_call;
mod warp;
mod watch;
mod words;

pub use code::{Code, Tier};
pub use fault::{BadAccess, Fault, FaultKind};
pub use frame::Scratch;
pub use host::{Host, SystemCall, Thread};
pub use kernel::{Image, Kernel, function_address, function_at};
pub use listing::Stage;
pub use memory_map::{MemoryMap, PAGE_BYTES};
pub use runtime_call::RuntimeCall;
pub use warp::{Arrival, Bindings, Stop, Wait, Warp, Warps};
pub use watch::Watch;
