//! Runs one launch: its clusters on any number of host threads, and each cluster's warps on one.

mod audit;
mod block;
mod cluster;
mod grid;
mod heap;
mod machine;
mod output;
mod printf;
mod report;
mod shuffle;
mod timed;

pub use grid::{Grid, Launch, Progress, Worker};
pub use machine::Machine;
pub(crate) use output::Output;
pub use report::KernelFault;
pub use timed::{Results, Simulator, TimedGrid};
pub use warplift_lower::FaultKind;
