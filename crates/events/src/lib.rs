//! What a warp did, for those who watch kernels run. It knows neither who writes nor who reads.
//!
//! A timed kernel's [`Event`]s refer to its [`Listing`], and are pulled from an [`Execution`].
//! A checked kernel's are richer, and are in [`check`].

pub mod check;

mod event;
mod execution;

pub use event::{Cue, Event, Listing, Sink};
pub use execution::{Execution, Halted, Pause, WarpId};

/// The lanes in a warp.
pub const WARP_SIZE: usize = 32;
