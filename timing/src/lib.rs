//! Turns instruction events and a GPU description into cycles and counters.
//!
//! A kernel's listing is first made into machine-like operations (`map`, `program`). A
//! [`Simulation`] then places blocks on multiprocessors (`sm`), which pull each warp's events onto
//! a `tape` and issue its operations cycle by cycle, against one `memory` system. Nothing here
//! sees a value that a kernel computes.

mod access;
mod counters;
mod footprint;
mod map;
mod memory;
mod model;
mod pace;
mod program;
mod sample;
mod simulation;
mod sm;
mod tally;
mod tape;

pub use counters::{
    Counters, DramCounters, Flops, L1Counters, L2Counters, Limiter, SharedCounters, Stalls,
    Utilisation,
};
pub use model::{Detail, Launch, Model};
pub use simulation::Simulation;
pub use tally::{AccessCounters, LineCounters};
