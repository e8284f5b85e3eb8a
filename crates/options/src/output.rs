//! A file that any process of a run may want to write.
//!
//! The first process that has something to write gets the name. Later ones put their process id
//! before the extension. What an earlier run left under the name is replaced.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{process, thread};

use warplift_output::is_stream;

/// The kernel stamps files with a clock that lags by up to this much.
const STAMP_LAG: Duration = Duration::from_millis(10);

/// Where statistics or a trace should go.
#[derive(Clone, Debug)]
pub struct Output {
    /// The name that was asked for.
    pub path: PathBuf,
    /// A file that was written since then belongs to this run.
    pub(crate) run_start: SystemTime,
}

impl Output {
    /// Whether it can only be appended to.
    pub fn is_stream(&self) -> bool {
        is_stream(&self.path)
    }

    /// Opens an empty file that no other process of the run writes, and says where it is.
    pub fn claim(&self) -> io::Result<(File, PathBuf)> {
        if self.is_stream() {
            return Ok((File::options().append(true).open(&self.path)?, self.path.clone()));
        }
        let file = self.open()?;
        if !self.is_free(&file)? {
            return self.claim_sibling();
        }
        let age = self.run_start.elapsed().unwrap_or(STAMP_LAG);
        thread::sleep(STAMP_LAG.saturating_sub(age));
        file.set_len(0).map(|()| (file, self.path.clone()))
    }

    /// The files that later processes have claimed beside it, in this run or an earlier one.
    pub fn siblings(&self) -> Vec<PathBuf> {
        let is_sibling = |path: &PathBuf| {
            let parts = path.file_name().unwrap_or_default().to_string_lossy();
            let is_tag = |tag: &&str| tag.trim_end_matches('+').parse::<u32>().is_ok();
            parts.split('.').filter(is_tag).any(|tag| tagged(&self.path, tag) == *path)
        };
        let entries = self.path.parent().into_iter().flat_map(Path::read_dir).flatten().flatten();
        entries.map(|entry| entry.path()).filter(is_sibling).collect()
    }

    /// Creates it if it is absent, and leaves what it holds.
    pub(crate) fn open(&self) -> io::Result<File> {
        File::options().write(true).create(true).truncate(false).open(&self.path)
    }

    /// The lock lasts as long as `file`, and covers the time until its first byte.
    fn is_free(&self, file: &File) -> io::Result<bool> {
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Ok(false);
        }
        let metadata = file.metadata()?;
        Ok(metadata.len() == 0 || metadata.modified()? < self.run_start)
    }

    fn claim_sibling(&self) -> io::Result<(File, PathBuf)> {
        // Ids are reused, and processes in different containers have the same ones.
        let mut tag = process::id().to_string();
        loop {
            let path = tagged(&self.path, &tag);
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => tag.push('+'),
                file => return Ok((file?, path)),
            }
        }
    }
}

fn tagged(path: &Path, tag: &str) -> PathBuf {
    path.with_extension(tag).with_added_extension(path.extension().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_goes_before_the_extension() {
        let names = ["a/s.json", "s", "s.x.json"].map(|name| tagged(Path::new(name), "7"));
        assert_eq!(names, ["a/s.7.json", "s.7", "s.x.7.json"].map(PathBuf::from));
    }
}
