//! The files of a timed run, before its program starts and once it has ended.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use warplift_options::{Options, Output};
use warplift_output::say;
use warplift_report::Pending;
use warplift_stats::{Omissions, StatsFile};

pub struct Results<'a> {
    options: &'a Options,
    /// The files that this run has emptied, and must see to.
    cleared: Vec<PathBuf>,
    /// The reports of an earlier run's further processes.
    earlier_reports: Vec<PathBuf>,
}

impl Results<'_> {
    /// Empties the `outputs`.
    pub fn begin(options: &Options, outputs: Vec<(PathBuf, File)>) -> Result<Results<'_>> {
        let clear = |(path, file): (PathBuf, File)| {
            file.set_len(0).with_context(|| format!("cannot write {}", path.display()))?;
            Ok(path)
        };
        let cleared = outputs.into_iter().map(clear).collect::<Result<_>>()?;
        let report = options.timing.as_ref().and_then(|timing| timing.report.as_ref());
        let earlier_reports = report.map(Output::siblings).unwrap_or_default();
        Ok(Results { options, cleared, earlier_reports })
    }

    /// Sees to the files that no process has completed. `has_ended_well` is whether the program
    /// exited, with all its kernels run. Returns whether a report was lost.
    pub fn conclude(self, program: &Path, has_ended_well: bool) -> Result<bool> {
        let Options { gpu, timing: Some(timing), .. } = self.options else { return Ok(false) };
        let is_ours = |output: &&Output| self.cleared.contains(&output.path);
        if let Some(output) = timing.stats.as_ref().filter(is_ours).filter(|it| is_empty(it)) {
            StatsFile::create(output, gpu, timing).context("cannot write the statistics")?;
        }
        let Some(output) = timing.report.as_ref().filter(is_ours) else { return Ok(false) };
        let first = match (is_empty(output), has_ended_well) {
            (true, true) => Pending::claim(output, gpu, timing)
                .and_then(|it| it.complete(program, Omissions::default()))
                .map(|()| false),
            (true, false) => fs::remove_file(&output.path).map(|()| true),
            (false, _) => Pending::remove_if_abandoned(&output.path),
        };
        let mut is_any_lost = tell_if_lost(&output.path, first)?;
        for path in output.siblings().iter().filter(|it| !self.earlier_reports.contains(it)) {
            is_any_lost |= tell_if_lost(path, Pending::remove_if_abandoned(path))?;
        }
        Ok(is_any_lost)
    }
}

fn tell_if_lost(report: &Path, is_lost: io::Result<bool>) -> Result<bool> {
    let path = report.display();
    let is_lost = is_lost.with_context(|| format!("cannot write the report to {path}"))?;
    if is_lost {
        say(&format!(
            "{path} was not written, because its process did not come to a normal end. \
             --stats survives that, and `warplift report` makes a report of it."
        ));
    }
    Ok(is_lost)
}

fn is_empty(output: &Output) -> bool {
    fs::metadata(&output.path).is_ok_and(|file| file.len() == 0)
}
