//! `warplift gpus`: lists the built-in descriptions, or prints one.

use std::io::{self, Write};

use anyhow::Result;
use warplift_gpu::{Attribute, Gpu};
use warplift_options::{Given, read_draft, read_gpu};

pub fn list() -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "name     GPU                        target  SMs   MHz  GiB  GB/s  on hardware")?;
    for gpu in Gpu::built_in() {
        writeln!(
            out,
            "{:<8} {:<26} sm_{:<3} {:>4} {:>5} {:>4.0} {:>5.0}  {}",
            gpu.provenance.source,
            gpu.name,
            gpu.architecture(),
            gpu.limit(Attribute::MultiprocessorCount),
            gpu.limit(Attribute::ClockRate) / 1000,
            (gpu.memory_bytes as f64 / f64::from(1 << 30)).ceil(),
            gpu.peak_memory_rate() / 1e9,
            if gpu.provenance.is_validated { "validated" } else { "unvalidated" },
        )?;
    }
    Ok(())
}

pub fn show(given: &Given) -> Result<()> {
    read_gpu(given)?;
    Ok(io::stdout().write_all(read_draft(given)?.listing().as_bytes())?)
}
