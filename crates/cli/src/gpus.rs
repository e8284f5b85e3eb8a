//! `warplift gpus`: lists the built-in descriptions, prints one, or imports one.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use warplift_gpgpu_sim::Import;
use warplift_gpu::{Attribute, Gpu};
use warplift_options::{Given, read_draft, read_gpu};

use crate::files;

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

pub fn import(file: &Path, output: Option<&Path>) -> Result<()> {
    let Import { description, remarks } = Import::read(file)?;
    files::write_result(output, &[file], |out| out.write_all(description.as_bytes()))?;
    Ok(write!(io::stderr(), "warplift: {remarks}")?)
}
