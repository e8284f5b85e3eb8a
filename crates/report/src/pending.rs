//! The report of a process that is still running.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use warplift_gpu::Gpu;
use warplift_options::{Output, TimingOptions};
use warplift_output::{is_stream, write_whole};
use warplift_stats::{Attribution, Omissions, Record, Recording};

use crate::{Format, Run};

/// Holds the file's name against the run's other processes, and cannot be taken for a report.
const PLACEHOLDER: &[u8] =
    b"warplift has not written this report: its run has not ended, or was cut short.\n";

/// A file that is claimed now, and gets its report at the end.
pub struct Pending {
    path: PathBuf,
    format: Format,
    recording: Recording,
}

impl Pending {
    /// Takes `output`, or a name beside it if another process of the run has done so.
    pub fn claim(output: &Output, gpu: &Gpu, options: &TimingOptions) -> io::Result<Pending> {
        let mut path = output.path.clone();
        if !is_stream(&path) {
            let (mut file, claimed) = output.claim()?;
            file.write_all(PLACEHOLDER).inspect_err(|_| _ = fs::remove_file(&claimed))?;
            path = claimed;
        }
        let (format, recording) = (Format::of_file(&output.path), Recording::new(gpu, options));
        Ok(Pending { path, format, recording })
    }

    /// Where the report will be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds a launch.
    pub fn add(&mut self, record: &Record, lines: Option<&Attribution>) {
        self.recording.add(record, lines);
    }

    /// Writes the report, under the program's name. If that fails, no file is left.
    pub fn complete(self, program: &Path, omissions: Omissions) -> io::Result<()> {
        let name = program.file_name().unwrap_or_default().display().to_string();
        let runs = [Run { name, statistics: self.recording.finish(omissions) }];
        write_whole(&self.path, |out| self.format.write(&runs, out))
            .inspect_err(|_| _ = Pending::remove_if_abandoned(&self.path))
    }

    /// Removes the file at `path` if it was claimed and never completed, and says whether it was.
    pub fn remove_if_abandoned(path: &Path) -> io::Result<bool> {
        let has_its_size = fs::metadata(path).is_ok_and(|it| it.len() == PLACEHOLDER.len() as u64);
        if is_stream(path) || !has_its_size || fs::read(path)? != PLACEHOLDER {
            return Ok(false);
        }
        fs::remove_file(path).map(|()| true)
    }
}
