//! The files of a timed run, once its program has ended.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use warplift_options::{Options, Output};
use warplift_output::is_stream;
use warplift_report::Pending;
use warplift_stats::StatsFile;

/// Sees to the `cleared` files that no process has completed. `has_ended_well` is whether the program
/// exited, with all its kernels run. Returns whether its report was lost.
pub fn conclude(
    options: &Options,
    cleared: &[PathBuf],
    program: &Path,
    has_ended_well: bool,
) -> Result<bool> {
    let Options { gpu, timing: Some(timing), .. } = options else { return Ok(false) };
    let is_ours = |output: &&Output| cleared.contains(&output.path);
    if let Some(output) = timing.stats.as_ref().filter(is_ours).filter(|it| is_empty(it)) {
        StatsFile::create(output, gpu, timing).context("cannot write the statistics")?;
    }
    let Some(output) = timing.report.as_ref().filter(is_ours).filter(|it| !is_stream(&it.path))
    else {
        return Ok(false);
    };
    let outcome: io::Result<_> = match (is_empty(output), has_ended_well) {
        (true, true) => Pending::claim(output, gpu, timing)
            .and_then(|it| it.complete(program, 0))
            .map(|()| false),
        (true, false) => fs::remove_file(&output.path).map(|()| true),
        (false, _) => Pending::remove_if_abandoned(&output.path),
    };
    let path = output.path.display();
    let is_lost = outcome.with_context(|| format!("cannot write the report to {path}"))?;
    if is_lost {
        eprintln!(
            "warplift: {path} was not written, because the program did not come to a normal end. \
             --stats survives that, and `warplift report` makes a report of it."
        );
    }
    Ok(is_lost)
}

fn is_empty(output: &Output) -> bool {
    fs::metadata(&output.path).is_ok_and(|file| file.len() == 0)
}
