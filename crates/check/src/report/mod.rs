//! Findings: their form, their wording, and the folding of repeats.

mod act;
mod finding;
mod log;
mod stack;
pub(crate) mod wording;

pub(crate) use act::Act;
pub use finding::{Finding, Frame, Kind, Memory, Place, Severity};
pub(crate) use log::{Log, Story, Tally};
pub(crate) use stack::Stack;
