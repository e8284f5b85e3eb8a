//! What work costs around and between kernels, as CUDA events see it.

use serde::Deserialize;

use crate::limits::{Impossible, within};

/// The costs of launches, copies and waits. Times are in microseconds, and rates in GB/s.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    /// The host's time to make one launch.
    pub launch_call_us: f64,
    /// From that call to the earliest start on the GPU.
    pub launch_delay_us: f64,
    /// What a kernel in a stream takes beyond its own run.
    pub stream_gap_us: f64,
    /// The same in a graph.
    pub graph_gap_us: f64,
    /// What a graph takes beyond its nodes.
    pub graph_launch_us: f64,
    /// Recording an event.
    pub event_us: f64,
    /// From the end of the GPU's work to the return of a call that waits for it.
    pub synchronize_us: f64,
    /// The most that passing between a copy engine and the multiprocessors takes.
    pub handover_us: f64,
    /// A fill of up to 4 KiB, which needs no launch.
    pub small_fill_us: f64,
    /// The share of the memory's peak rate that copies and fills on the device reach.
    pub memory_efficiency: f64,
    /// Their rate, reads and writes together, when they fit in two thirds of L2.
    pub cached_gb_per_s: f64,
    /// Copies from pinned host memory.
    pub pinned_upload: Link,
    /// Copies to it.
    pub pinned_download: Link,
    /// Copies from the program's own memory.
    pub pageable_upload: Link,
    /// Copies to it.
    pub pageable_download: Link,
}

/// One direction between the host and the device.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    /// The time of the smallest copy.
    pub latency_us: f64,
    /// The rate of the largest.
    pub gb_per_s: f64,
}

impl Costs {
    pub(crate) fn check(&self) -> Result<(), Impossible> {
        let time = |key: &str, value| within(&format!("costs.{key}"), value, 0.0..=1e6);
        let rate = |key: &str, value| within(&format!("costs.{key}"), value, 0.01..=1e6);
        time("launch_call_us", self.launch_call_us)?;
        time("launch_delay_us", self.launch_delay_us)?;
        time("stream_gap_us", self.stream_gap_us)?;
        time("graph_gap_us", self.graph_gap_us)?;
        time("graph_launch_us", self.graph_launch_us)?;
        time("event_us", self.event_us)?;
        time("synchronize_us", self.synchronize_us)?;
        time("handover_us", self.handover_us)?;
        time("small_fill_us", self.small_fill_us)?;
        rate("cached_gb_per_s", self.cached_gb_per_s)?;
        for (name, link) in [
            ("pinned_upload", self.pinned_upload),
            ("pinned_download", self.pinned_download),
            ("pageable_upload", self.pageable_upload),
            ("pageable_download", self.pageable_download),
        ] {
            time(&format!("{name}.latency_us"), link.latency_us)?;
            rate(&format!("{name}.gb_per_s"), link.gb_per_s)?;
        }
        within("costs.memory_efficiency", self.memory_efficiency, 0.01..=1.0)
    }
}
