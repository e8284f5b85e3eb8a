//! The folder that holds a sweep's plan and results.
//!
//! A point runs in a folder of its own under `running`, which is renamed into `points` once it is
//! complete. Whatever outlives an interruption can therefore write only where nothing is read.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use warplift_options::BadOption;
use warplift_output::write_whole;

use super::figures::Outcome;
use super::plan::Plan;

pub const TABLE: &str = "results.csv";
pub const PLOT: &str = "plot.svg";
pub const POINTS: &str = "points";
const PLAN: &str = "sweep.json";
const RUNNING: &str = "running";
const LOCK: &str = ".lock";
const OUTCOME: &str = "outcome.json";

pub struct Folder {
    /// Absolute.
    pub path: PathBuf,
    _lock: Option<File>,
}

impl Folder {
    /// Takes a folder that is new, empty, or holds this same sweep.
    pub fn claim(given: &Path, plan: &Plan) -> Result<Folder> {
        let unusable = || format!("cannot keep a sweep in {given:?}");
        let refuse = |reason: String| BadOption(format!("{reason}; choose another --output"));
        fs::create_dir_all(given).with_context(unusable)?;
        let mut folder = Folder::of_worker(&given.canonicalize().with_context(unusable)?)?;
        let is_new = |folder: &Folder| !folder.path.join(PLAN).exists();
        // Hidden files may be left from a sweep that was interrupted before it had a plan.
        if is_new(&folder) && names_in(given).with_context(unusable)?.any(|it| !it.starts_with('.'))
        {
            bail!(refuse(format!("{given:?} has files that are not a sweep's")));
        }

        let lock = File::create(folder.path.join(LOCK)).with_context(unusable)?;
        // Some clusters' file systems have no locks, which is no reason to stop.
        let is_taken = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        ensure!(!is_taken, "another sweep is running in {given:?}");
        folder._lock = Some(lock);

        if is_new(&folder) {
            folder.write_json(Path::new(PLAN), plan)?;
        } else if let Err(difference) = folder.plan()?.check_same(plan) {
            bail!(refuse(format!("{given:?} holds a different sweep: {difference}")));
        }
        Ok(folder)
    }

    /// A folder that another process has claimed.
    pub fn of_worker(path: &Path) -> io::Result<Folder> {
        Ok(Folder { path: path::absolute(path)?, _lock: None })
    }

    pub fn plan(&self) -> Result<Plan> {
        let path = self.path.join(PLAN);
        let plan = fs::read(&path).map_err(Into::into).and_then(|json| Plan::parse(&json));
        plan.with_context(|| format!("cannot read {path:?}"))
    }

    /// Writes a file whole, or not at all.
    pub fn write(
        &self,
        name: impl AsRef<Path>,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let path = self.path.join(name);
        write_whole(&path, write).with_context(|| format!("cannot write {path:?}"))
    }

    fn write_json(&self, name: &Path, value: &impl serde::Serialize) -> Result<()> {
        let text = serde_json::to_string_pretty(value)?;
        self.write(name, |out| writeln!(out, "{text}"))
    }

    /// Removes what earlier attempts left of some points, and the table that told of them.
    pub fn clear(&self, points: &[usize]) -> Result<()> {
        for number in points {
            let path = self.point(*number);
            if_present(fs::remove_dir_all(&path))
                .with_context(|| format!("cannot clear {path:?}"))?;
        }
        // A process that outlived its sweep may still be writing there, and does no harm.
        let _ = fs::remove_dir_all(self.path.join(RUNNING));
        let prepare = || {
            if_present(fs::remove_file(self.path.join(TABLE)))?;
            if_present(fs::remove_file(self.path.join(PLOT)))?;
            fs::create_dir_all(self.path.join(POINTS))?;
            fs::create_dir_all(self.path.join(RUNNING))
        };
        prepare().with_context(|| format!("cannot write in {:?}", self.path))
    }

    /// A place for the files of a point that is about to run.
    pub fn begin(&self, number: usize) -> Result<TempDir> {
        let running = self.path.join(RUNNING);
        let attempt = tempfile::Builder::new().prefix(&format!("{number}-")).tempdir_in(&running);
        attempt.with_context(|| format!("cannot write in {running:?}"))
    }

    pub fn complete(&self, number: usize, mut attempt: TempDir, outcome: &Outcome) -> Result<()> {
        self.write_json(&attempt.path().join(OUTCOME), outcome)?;
        let path = self.point(number);
        // Slurm starts a task again from its first point if it loses a node.
        if_present(fs::remove_dir_all(&path))
            .and_then(|()| fs::rename(attempt.path(), &path))
            .with_context(|| format!("cannot write {path:?}"))?;
        attempt.disable_cleanup(true);
        Ok(())
    }

    /// The points that are complete. Listing them also makes NFS forget that they were absent.
    pub fn complete_points(&self) -> Vec<usize> {
        let names = names_in(&self.path.join(POINTS)).into_iter().flatten();
        names.filter_map(|name| name.parse().ok()).collect()
    }

    /// `None` if the point has not run, or its record is damaged.
    pub fn outcome(&self, number: usize) -> Option<Outcome> {
        serde_json::from_slice(&fs::read(self.point(number).join(OUTCOME)).ok()?).ok()
    }

    fn point(&self, number: usize) -> PathBuf {
        self.path.join(POINTS).join(number.to_string())
    }
}

pub fn names_in(folder: &Path) -> io::Result<impl Iterator<Item = String> + use<>> {
    let entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    Ok(entries.into_iter().map(|entry| entry.file_name().display().to_string()))
}

fn if_present(removal: io::Result<()>) -> io::Result<()> {
    removal
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
