//! One entry of the statistics.

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use warplift_timing::Counters;

/// A launch that was timed, or a library's call whose time was estimated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The kernel's name in the PTX, or the call's.
    pub kernel: String,
    /// That name as it was written.
    pub demangled: String,
    /// Its place among all the launches of its process, from 0. A child has its ancestor's.
    pub launch: u64,
    /// The device's ordinal.
    pub device: usize,
    /// Zero for a legacy default stream. Others are numbered in the order of their first record.
    pub stream: u32,
    /// When its device began it, on the clock that CUDA events read.
    pub start_seconds: f64,
    /// When the device was free again.
    pub end_seconds: f64,
    /// Its cycles at the GPU's clock rate.
    pub seconds: f64,
    /// Where that figure comes from.
    #[serde(flatten)]
    pub source: Source,
}

impl Record {
    /// Its cycles, whether simulated or estimated.
    pub fn cycles(&self) -> u64 {
        match &self.source {
            Source::Simulation(launch) => launch.counters.cycles,
            Source::Estimate { cycles } => *cycles,
        }
    }

    /// Whether its figures are extrapolated from a part of its work.
    pub fn is_sampled(&self) -> bool {
        matches!(&self.source, Source::Simulation(launch) if launch.simulated_share < 1.0)
    }
}

/// How a time was arrived at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "source", rename_all = "snake_case")]
pub enum Source {
    /// By the timing model.
    Simulation(Box<Simulated>),
    /// By a formula, for work that ran on the host.
    Estimate {
        /// The time, in cycles.
        cycles: u64,
    },
}

/// A launch under the timing model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Simulated {
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Whether a kernel launched it.
    pub is_child: bool,
    /// The share of its instructions that the model issued. Below 1, the rest is extrapolated.
    pub simulated_share: f64,
    /// What the model counted.
    #[serde(flatten)]
    pub counters: Counters,
}

/// A kernel's name as its author wrote it.
pub fn demangle(name: &str) -> String {
    // Without this test, a kernel called `f` would be the type `float`.
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}

/// Whether a kernel's name, mangled or not, has a match.
pub fn name_matches(name: &str, pattern: &Regex) -> bool {
    pattern.is_match(name) || pattern.is_match(&demangle(name))
}

/// As much of a kernel's name as a line of a terminal should hold.
pub fn short_name(name: &str, most: usize) -> String {
    let name = demangle(name);
    match name.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name,
    }
}
