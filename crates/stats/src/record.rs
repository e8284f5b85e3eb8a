//! One entry of the statistics.

use serde::Serialize;
use warplift_timing::Counters;

/// A launch that was timed, or a library's call whose time was estimated.
#[derive(Serialize)]
pub struct Record<'a> {
    /// The kernel's name in the PTX, or the call's.
    pub kernel: &'a str,
    /// Its place among all the launches of its process, from 0. A child has its ancestor's.
    pub launch: u64,
    /// The device's ordinal.
    pub device: usize,
    /// Its cycles at the GPU's clock rate.
    pub seconds: f64,
    /// Where that figure comes from.
    #[serde(flatten)]
    pub source: Source,
}

/// How a time was arrived at.
#[derive(Serialize)]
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
#[derive(Serialize)]
pub struct Simulated {
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Whether a kernel launched it.
    pub is_child: bool,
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

/// As much of a kernel's name as a line of a terminal should hold.
pub(crate) fn short_name(name: &str, most: usize) -> String {
    let name = demangle(name);
    match name.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name,
    }
}
