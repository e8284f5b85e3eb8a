//! Statistics as a page to look at, a trace for Perfetto, or CSV.
//!
//! A report reads nothing but the statistics, so one made later is the same as one made in the run.

mod csv;
mod fields;
mod marks;
mod page;
mod pending;
mod perfetto;

use std::io::{self, Write};
use std::path::Path;

use warplift_stats::Statistics;

pub use pending::Pending;

/// The statistics of one process, and what a reader knows them by.
pub struct Run {
    /// Its file or its program.
    pub name: String,
    /// What it recorded.
    pub statistics: Statistics,
}

/// What a report can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One page that needs no other file. It takes one run, or two to compare.
    Html,
    /// A row for each launch.
    Csv,
    /// A row for each line of PTX.
    LinesCsv,
    /// The JSON of trace events.
    Perfetto,
}

impl Format {
    /// What a file's extension asks for. Anything unknown gets the page.
    pub fn of_file(path: &Path) -> Format {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") => Format::Csv,
            Some("json") => Format::Perfetto,
            _ => Format::Html,
        }
    }

    /// Writes a report of `runs`.
    pub fn write(self, runs: &[Run], out: &mut dyn Write) -> io::Result<()> {
        match self {
            Format::Html => page::write(runs, out),
            Format::Csv => csv::write_launches(runs, out),
            Format::LinesCsv => csv::write_lines(runs, out),
            Format::Perfetto => perfetto::write(runs, out),
        }
    }
}
