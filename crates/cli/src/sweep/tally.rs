//! Collects the points' outcomes, and tells the user of them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use warplift_output::printable;

use super::figures::Outcome;
use super::folder::{Folder, PLOT, POINTS, TABLE};
use super::grid::Grid;

const TEMPLATE: &str = "warplift: sweep {wide_bar} {pos} of {len} points, {elapsed}, {eta} left";

pub struct Tally<'a> {
    grid: &'a Grid,
    pub folder: &'a Folder,
    outcomes: Vec<OnceLock<Outcome>>,
    bar: ProgressBar,
}

impl<'a> Tally<'a> {
    /// Starts with the points that have succeeded before.
    pub fn new(grid: &'a Grid, folder: &'a Folder) -> Tally<'a> {
        let earlier = (0..grid.len()).map(|number| folder.outcome(number).filter(Result::is_ok));
        let outcomes: Vec<_> =
            earlier.map(|it| it.map(OnceLock::from).unwrap_or_default()).collect();
        let done = outcomes.iter().filter_map(OnceLock::get).count();
        if done > 0 {
            say(&format!("resuming, with {done} of {} points done", grid.len()));
        }
        Tally { grid, folder, outcomes, bar: progress_bar(done, grid.len()) }
    }

    /// The points that have no outcome yet.
    pub fn pending(&self) -> Vec<usize> {
        (0..self.outcomes.len()).filter(|&number| self.is_pending(number)).collect()
    }

    pub fn is_pending(&self, number: usize) -> bool {
        self.outcomes.get(number).is_some_and(|outcome| outcome.get().is_none())
    }

    /// Takes a point's outcome from the folder. If none is there, `excuse` says why.
    pub fn collect(&self, number: usize, excuse: impl FnOnce() -> String) {
        let read = || self.folder.outcome(number).unwrap_or_else(|| Err(excuse()));
        if let Err(reason) = self.outcomes[number].get_or_init(read) {
            self.say(&format!("point {number} ({}) failed: {reason}", self.grid.point(number)));
        }
        self.bar.inc(1);
    }

    pub fn say(&self, message: &str) {
        self.bar.suspend(|| say(message));
    }

    pub fn close(self) -> Vec<Outcome> {
        let taken = self.outcomes.into_iter().map(OnceLock::into_inner);
        taken.map(|outcome| outcome.expect("each point is collected")).collect()
    }
}

/// It shows only on a terminal, and is cleared when it is dropped.
pub fn progress_bar(done: usize, points: usize) -> ProgressBar {
    let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
    let bar = ProgressBar::new(points as u64).with_style(style).with_position(done as u64);
    bar.reset_eta();
    bar.enable_steady_tick(Duration::from_secs(1));
    bar.with_finish(ProgressFinish::AndClear)
}

/// Keeps a message to one line, whatever its names and a program's words hold.
pub fn say(message: &str) {
    warplift_output::say(&printable(message));
}

/// The closing lines.
pub fn conclude(grid: &Grid, outcomes: &[Outcome], folder: &Path) {
    // A program may ignore the error of a launch that does not fit some of the GPUs.
    for (subject, own) in
        grid.subjects.iter().zip(outcomes.chunks(grid.len() / grid.subjects.len()))
    {
        let launches: BTreeSet<u64> = own.iter().flatten().map(|it| it.launches).collect();
        if let Some((least, most)) = launches.first().zip(launches.last()).filter(|(a, b)| a != b) {
            say(&format!(
                "{subject} made {least} to {most} launches: its points did different work"
            ));
        }
    }
    let [table, plot, points] = [TABLE, PLOT, POINTS].map(|name| folder.join(name));
    let (all, failed) = (outcomes.len(), outcomes.iter().filter(|it| it.is_err()).count());
    say(&format!("{} of {all} points done: {}, {}", all - failed, table.display(), plot.display()));
    if failed > 0 {
        let points = points.display();
        say(&format!(
            "{failed} failed, with output in {points}; the same command tries them again"
        ));
    }
}
