//! `warplift inspect`: the kernels in a file, and whether each can run.
//!
//! A library may hold gigabytes of PTX, so a module is unpacked once to list its kernels, again to
//! check the chosen ones, and never kept.

mod check;
mod contents;
mod report;
mod selection;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use warplift_fatbin::MappedFile;
use warplift_gpu::Gpu;

use self::check::{Depth, Dump, Verdict};
use self::contents::{Contents, Listed, Origin};
use self::report::Report;
use self::selection::Selection;

const PROGRESS: &str = "{wide_bar} {human_pos}/{human_len} kernels, {eta} left";

#[derive(Args)]
pub struct Options {
    /// A program, library, object, .fatbin or .ptx file
    file: PathBuf,
    /// Also compile each kernel to native code
    #[arg(long)]
    compile: bool,
    /// Print each kernel at a stage of its compilation
    #[arg(long, value_name = "STAGE", conflicts_with = "compile")]
    dump: Option<Dump>,
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options, gpu: &Gpu) -> Result<ExitCode> {
    let name = options.file.display().to_string();
    let file = MappedFile::open(&options.file).with_context(|| format!("cannot read {name}"))?;
    let mut contents = if options.file.extension().is_some_and(|extension| extension == "ptx") {
        Contents::of_text(gpu, &name, &file)
    } else {
        Contents::of_binary(gpu, &name, &file)
    };
    let found = contents.kernels.len();
    options.selection.narrow(&mut contents.kernels);

    let depth = match options.dump {
        Some(dump) => Depth::List(dump.into()),
        None if options.compile => Depth::Compile,
        None => Depth::Parse,
    };
    let verdicts = check_all(&contents, depth)?;
    let report =
        Report::new(&name, found, contents.kernels.iter().zip(verdicts), contents.problems);
    if options.json {
        report.write_json(&mut io::stdout().lock())?;
    } else {
        report.write_text(&mut io::stdout().lock())?;
    }
    Ok(if report.is_clean() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// One verdict for each kernel, in order. The bar is drawn only if stderr is a terminal.
fn check_all(contents: &Contents, depth: Depth) -> Result<Vec<Verdict>> {
    let style = ProgressStyle::with_template(PROGRESS)?;
    let progress = ProgressBar::new(contents.kernels.len() as u64).with_style(style);
    progress.tick();
    let mut verdicts = Vec::new();
    for kernels in contents.kernels.chunk_by(|a, b| a.module() == b.module()) {
        let image = kernels[0].module().map(|module| contents.image(module)).transpose()?;
        let judge = |kernel: &Listed| match (&kernel.origin, &image) {
            (&Origin::Ptx { id, .. }, Some(image)) => check::kernel(image, id, depth),
            (Origin::MachineCode { reason }, _) => Err(check::Failure::plain(reason)),
            (Origin::Ptx { .. }, None) => unreachable!("the kernels share their module"),
        };
        verdicts.par_extend(kernels.par_iter().map(judge).inspect(|_| progress.inc(1)));
    }
    progress.finish_and_clear();
    Ok(verdicts)
}
