//! One device's simulated time: a host that issues work, and a GPU that does one thing at a time.

use std::ops::Range;

use warplift_gpu::{Attribute, Gpu};

use crate::{Id, MemoryKind};

/// The largest fill that goes to the GPU as a command, and not as a kernel.
const SMALL_FILL_BYTES: u64 = 4096;

/// How work was submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Issuer {
    /// By a call of its own.
    Host,
    /// By a graph, or by a kernel. Either way it costs the host nothing.
    Device,
}

/// Where a launch or a library's call comes from.
#[derive(Clone, Copy)]
pub(crate) struct Submission {
    pub issuer: Issuer,
    /// `None` for a legacy default stream.
    pub stream: Option<Id>,
}

/// A copy or a fill.
#[derive(Clone, Debug)]
pub(crate) struct Movement {
    pub route: Route,
    pub bytes: u64,
    /// From the first byte that it writes to the last.
    pub written: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    PinnedUpload,
    PinnedDownload,
    PageableUpload,
    PageableDownload,
    DeviceCopy,
    DeviceFill,
}

impl Route {
    /// `None` is pageable memory. Managed memory is taken to be on the device already.
    pub fn of_copy(to: Option<MemoryKind>, from: Option<MemoryKind>) -> Route {
        let is_on_device = |kind| matches!(kind, Some(MemoryKind::Device | MemoryKind::Managed));
        match (is_on_device(to), is_on_device(from)) {
            (true, true) => Route::DeviceCopy,
            (true, false) if from.is_some() => Route::PinnedUpload,
            (true, false) => Route::PageableUpload,
            (false, true) if to.is_some() => Route::PinnedDownload,
            (false, _) => Route::PageableDownload,
        }
    }

    pub fn ends_on_device(self) -> bool {
        !matches!(self, Route::PinnedDownload | Route::PageableDownload)
    }
}

/// All times are in microseconds.
#[derive(Default)]
pub(super) struct Clock {
    /// When the host makes its next call. The program's own work takes no time.
    host: f64,
    /// When the GPU will have done all that it has been given.
    device: f64,
    last: Engine,
}

/// What the GPU was last busy with.
#[derive(Clone, Copy, Default)]
enum Engine {
    #[default]
    Idle,
    Multiprocessors,
    /// With the time that handing over to them would take.
    Copy(f64),
}

impl Clock {
    /// A kernel that itself runs for `body`. Gives the time in which it has the device.
    pub fn run_kernel(&mut self, gpu: &Gpu, issuer: Issuer, body: f64) -> Range<f64> {
        let costs = &gpu.costs;
        if let Engine::Copy(handover) = self.last {
            self.device += handover;
        }
        self.last = Engine::Multiprocessors;
        let (start, gap) = match issuer {
            Issuer::Host => {
                let start = self.device.max(self.host + costs.launch_delay_us);
                self.host += costs.launch_call_us;
                (start, costs.stream_gap_us)
            }
            Issuer::Device => (self.device, costs.graph_gap_us),
        };
        self.device = start + gap + body;
        start..self.device
    }

    pub fn move_bytes(&mut self, gpu: &Gpu, issuer: Issuer, route: Route, bytes: u64) {
        let costs = &gpu.costs;
        let link = match route {
            Route::PinnedUpload => costs.pinned_upload,
            Route::PinnedDownload => costs.pinned_download,
            Route::PageableUpload => costs.pageable_upload,
            Route::PageableDownload => costs.pageable_download,
            Route::DeviceFill if bytes <= SMALL_FILL_BYTES => {
                return self.run_command(issuer, costs.small_fill_us);
            }
            // The driver does these with kernels of its own.
            Route::DeviceCopy | Route::DeviceFill => {
                let traffic = if route == Route::DeviceCopy { 2 * bytes } else { bytes };
                self.run_kernel(gpu, issuer, memory_time(gpu, traffic));
                return;
            }
        };
        let flow = bytes as f64 / (link.gb_per_s * 1e3);
        let handover = costs.handover_us.min(flow);
        if let Engine::Multiprocessors = self.last {
            self.device += handover;
        }
        self.last = Engine::Copy(handover);
        self.run_command(issuer, link.latency_us);
        self.device += flow;
    }

    pub fn launch_graph(&mut self, gpu: &Gpu) {
        self.run_command(Issuer::Host, gpu.costs.graph_launch_us);
    }

    /// The time of an event that is recorded now.
    pub fn record(&mut self, gpu: &Gpu) -> f64 {
        self.run_command(Issuer::Host, gpu.costs.event_us);
        self.device
    }

    /// Something that takes its issuer as long as it takes the GPU.
    fn run_command(&mut self, issuer: Issuer, time: f64) {
        self.device = self.device.max(self.host) + time;
        if issuer == Issuer::Host {
            self.host += time;
        }
    }

    pub fn synchronize(&mut self, gpu: &Gpu) {
        if self.device > self.host || !matches!(self.last, Engine::Idle) {
            self.host = self.host.max(self.device + gpu.costs.synchronize_us);
        }
        self.last = Engine::Idle;
    }
}

/// The time to read and write `traffic` bytes in all, on the device.
fn memory_time(gpu: &Gpu, traffic: u64) -> f64 {
    let is_cached = traffic <= u64::from(gpu.limit(Attribute::L2CacheSize) / 3 * 2);
    let bytes_per_us = match is_cached {
        true => gpu.costs.cached_gb_per_s * 1e3,
        false => gpu.costs.memory_efficiency * gpu.peak_memory_rate() / 1e6,
    };
    traffic as f64 / bytes_per_us
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORDED: &str = include_str!("../../../../tests/timing/costs/h100.csv");

    #[test]
    fn events_read_within_a_fifth_of_what_an_h100_showed() {
        type Step = fn(&mut Clock, &Gpu);
        let empty: Step = |clock, gpu| _ = clock.run_kernel(gpu, Issuer::Host, 0.0);
        let cases: [(&str, u32, Step); 8] = [
            ("empty 0 x1 stream", 1, empty),
            ("empty 0 x500 stream", 500, empty),
            ("empty 0 x500 graph", 500, |clock, gpu| {
                _ = clock.run_kernel(gpu, Issuer::Device, 0.0)
            }),
            ("empty_then_synchronize 0 x100 stream", 100, |clock, gpu| {
                clock.run_kernel(gpu, Issuer::Host, 0.0);
                clock.synchronize(gpu);
            }),
            ("memset 64 x10 stream", 10, |clock, gpu| {
                clock.move_bytes(gpu, Issuer::Host, Route::DeviceFill, 64);
            }),
            ("device_to_device 268435456 x1 stream", 1, |clock, gpu| {
                clock.move_bytes(gpu, Issuer::Host, Route::DeviceCopy, 256 << 20);
            }),
            ("pageable_to_device 16777216 x1 stream", 1, |clock, gpu| {
                clock.move_bytes(gpu, Issuer::Host, Route::PageableUpload, 16 << 20);
            }),
            ("upload_empty_download 1048576 x10 stream", 10, |clock, gpu| {
                clock.move_bytes(gpu, Issuer::Host, Route::PinnedUpload, 1 << 20);
                clock.run_kernel(gpu, Issuer::Host, 0.0);
                clock.move_bytes(gpu, Issuer::Host, Route::PinnedDownload, 1 << 20);
            }),
        ];
        let gpu = Gpu::h100();
        for (label, count, step) in cases {
            let mut rows = RECORDED.lines().map(|line| line.split(',').collect::<Vec<_>>());
            let measured: f64 = rows.find(|row| row[1] == label).unwrap()[2].parse().unwrap();
            let mut clock = Clock::default();
            let start = clock.record(&gpu);
            (0..count).for_each(|_| step(&mut clock, &gpu));
            let read = clock.record(&gpu) - start;
            assert!((read / measured - 1.0).abs() < 0.2, "{label}: {read}, not {measured}");
        }
    }
}
