//! GPGPU-Sim's formats: its configuration files, and the names of its statistics.

mod import;
mod listing;

pub use import::{Import, ImportError};
pub use listing::Listing;
