//! The statistics as a whole, and the reading of a saved file.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use warplift_gpu::timing::{Pipeline, SECTOR_BYTES};
use warplift_gpu::{Attribute, Gpu};
use warplift_options::TimingOptions;
use warplift_timing::Flops;

use crate::{KernelLines, Record};

const FORMAT_VERSION: u32 = 1;

const WARP_SIZE: f64 = 32.0;

/// All that one process's file holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    /// The version of the format.
    pub version: u32,
    /// What was simulated.
    pub gpu: GpuFacts,
    /// Whether each launch started with empty caches.
    pub has_cold_caches: bool,
    /// Whether the model was allowed to extrapolate from a part of the work.
    pub is_sampled: bool,
    /// In the order of their submission.
    pub launches: Vec<Record>,
    /// How many are missing from those. `None` if the process was cut short, or never timed one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untimed_launches: Option<u64>,
    /// Those of the missing that were chosen, and faulted or were cancelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_launches: Option<u64>,
    /// One for each name that was simulated.
    pub kernels: Vec<KernelLines>,
}

/// The launches of a process that have no record.
#[derive(Clone, Copy, Default)]
pub struct Omissions {
    /// Those that the options or a capture left out.
    pub unchosen: u64,
    /// Those that were chosen, and faulted or were cancelled.
    pub failed: u64,
}

impl Omissions {
    /// Both kinds together.
    pub fn untimed(self) -> u64 {
        self.unchosen + self.failed
    }
}

/// What a reader needs to know of a GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuFacts {
    /// What programs are told that it is called.
    pub name: String,
    /// The built-in name or the file that it comes from.
    pub description: String,
    /// Each `KEY=VALUE` that changed it.
    pub settings: Vec<String>,
    /// Whether it has been compared with hardware.
    pub is_validated: bool,
    /// The rate of its multiprocessors' clock.
    pub clock_khz: u32,
    /// How many of those it has.
    pub multiprocessors: u32,
    /// The most operations in a second. The tensor cores' are on dense FP16.
    pub peak_flops: Flops<f64>,
    /// The most bytes that DRAM moves in a second.
    pub peak_dram_bytes: f64,
    /// The most bytes that are read from L2 in a second.
    pub peak_l2_bytes: f64,
    /// The most machine instructions that warps issue in a second.
    pub peak_instructions: f64,
}

/// Why a file of statistics cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot read statistics from {}: {cause}", path.display())]
pub struct ReadError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it has version {0} of the format, and this warplift reads version {FORMAT_VERSION}")]
    Version(u64),
    #[error("it is damaged, or not from `--stats`: {0}")]
    Json(#[from] serde_json::Error),
    #[error("it is damaged: a line of {0} has a source that is not listed")]
    Source(String),
}

impl Statistics {
    pub(crate) fn empty(gpu: &Gpu, options: &TimingOptions) -> Statistics {
        Statistics {
            version: FORMAT_VERSION,
            gpu: GpuFacts::of(gpu),
            has_cold_caches: options.has_cold_caches,
            is_sampled: options.is_sampled,
            launches: Vec::new(),
            untimed_launches: None,
            failed_launches: None,
            kernels: Vec::new(),
        }
    }

    /// Reads what `--stats` wrote.
    pub fn read(path: &Path) -> Result<Statistics, ReadError> {
        let statistics = fs::read(path).map_err(Cause::from).and_then(|text| parse(&text));
        statistics.map_err(|cause| ReadError { path: path.to_owned(), cause })
    }
}

fn parse(text: &[u8]) -> Result<Statistics, Cause> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let Versioned { version } = serde_json::from_slice(text)?;
    if version != u64::from(FORMAT_VERSION) {
        return Err(Cause::Version(version));
    }
    let statistics: Statistics = serde_json::from_slice(text)?;
    let lacks_source = |kernel: &&KernelLines| {
        kernel.lines.iter().filter_map(|line| line.source).any(|it| it >= kernel.sources.len())
    };
    match statistics.kernels.iter().find(lacks_source) {
        Some(kernel) => Err(Cause::Source(kernel.kernel.clone())),
        None => Ok(statistics),
    }
}

impl GpuFacts {
    /// Those of a description.
    pub fn of(gpu: &Gpu) -> GpuFacts {
        let multiprocessors = gpu.limit(Attribute::MultiprocessorCount);
        let peak_instructions = f64::from(multiprocessors * gpu.sub_cores()) * gpu.clock_rate();
        // A multiply-add is two operations.
        let rate = 2.0 * peak_instructions;
        let peak = |unit: Pipeline| rate * WARP_SIZE / f64::from(unit.interval);
        let (units, l2) = (&gpu.timing.units, &gpu.timing.l2);
        // JSON has no infinity, which an interval of 0 would give.
        let sectors_per_cycle = f64::from(l2.slices) / l2.read_interval.max(1e-3);
        GpuFacts {
            name: gpu.name.clone(),
            description: gpu.provenance.source.clone(),
            settings: gpu.provenance.settings.clone(),
            is_validated: gpu.provenance.is_validated,
            clock_khz: gpu.limit(Attribute::ClockRate),
            multiprocessors,
            peak_flops: Flops {
                fp16: 2.0 * peak(units.fp16),
                fp32: peak(units.fp32),
                fp64: peak(units.fp64),
                tensor: rate * f64::from(gpu.timing.tensor.fp16_products),
            },
            peak_dram_bytes: gpu.peak_memory_rate(),
            peak_l2_bytes: SECTOR_BYTES as f64 * sectors_per_cycle * gpu.clock_rate(),
            peak_instructions,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_h100_has_the_peaks_of_its_data_sheet() {
        let GpuFacts { peak_flops, peak_dram_bytes, .. } = GpuFacts::of(&Gpu::h100());
        let peaks = [peak_flops.fp16, peak_flops.fp32, peak_flops.fp64, peak_dram_bytes];
        for (peak, published) in peaks.into_iter().zip([133.8e12, 66.9e12, 33.5e12, 3.352e12]) {
            assert!((peak / published - 1.0).abs() < 0.005, "{peak} against {published}");
        }
    }

    #[test]
    fn a_file_that_cannot_be_used_is_refused_with_its_name_and_the_cause() {
        let empty = Statistics::empty(&Gpu::h100(), &TimingOptions::default());
        let whole = serde_json::to_string(&empty).unwrap();
        let stray = r#""kernels":[{"kernel":"k","launches":1,"sources":[],"lines":[{"line":1,
            "text":"","source":0,"executions":1,"cycles":1,"bank_conflicts":0,"sectors":0,
            "needed_sectors":0}]}]"#;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("saved.json");
        for (text, cause) in [
            (r#"{"version":2,"other":[]}"#, "it has version 2"),
            (r#"{"version":1}"#, "missing field `gpu`"),
            (&whole[..whole.len() - 1], "damaged"),
            ("", "damaged"),
            (&whole.replace(r#""kernels":[]"#, stray), "a line of k has a source"),
        ] {
            fs::write(&path, text).unwrap();
            let error = Statistics::read(&path).unwrap_err().to_string();
            assert!(error.contains("saved.json") && error.contains(cause), "{error}");
        }
        fs::write(&path, whole).unwrap();
        assert_eq!(Statistics::read(&path).unwrap().gpu.name, empty.gpu.name);
    }
}
