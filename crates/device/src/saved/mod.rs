//! Saving launches for `warplift replay`, and running them again.
//!
//! The [`Recorder`] chooses launches and keeps other work away from them, a `Take` saves one as it
//! runs, and a [`Stage`] is where one is replayed.

mod recorder;
mod stage;
mod take;

pub use recorder::{Recorder, recorder};
pub use stage::Stage;
