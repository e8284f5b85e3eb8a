//! What a timed run reports: the statistics file, the summary at exit, and progress.

mod document;
mod file;
mod lines;
mod progress;
mod record;
mod recording;
mod summary;

pub use document::{GpuFacts, Omissions, ReadError, Statistics};
pub use file::StatsFile;
pub use lines::{Attribution, KernelLines, PtxLine, SourceLine};
pub use progress::Progress;
pub use record::{Record, Simulated, Source, demangle, name_matches, short_name};
pub use recording::Recording;
pub use summary::Summary;
pub use warplift_timing::{
    Counters, DramCounters, Flops, L1Counters, L2Counters, Limiter, SharedCounters, Stalls,
    Utilisation,
};
