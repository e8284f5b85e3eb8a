//! What a timed run reports: the statistics file, the summary at exit, and progress.

mod file;
mod progress;
mod record;
mod summary;

pub use file::StatsFile;
pub use progress::Progress;
pub use record::{Record, Simulated, Source, demangle};
pub use summary::Summary;
