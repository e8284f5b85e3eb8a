//! `warplift report`: turns saved statistics into a page, a trace or a table.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use warplift_gpgpu_sim::Listing;
use warplift_report::{Format, Run};
use warplift_stats::Statistics;

use crate::files;

#[derive(Args)]
pub struct Options {
    /// What --stats wrote
    stats: PathBuf,
    /// The statistics of a second run, to set beside the first
    other: Option<PathBuf>,
    /// Write to this file, and not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write; by default csv for a .csv file, perfetto for .json, and otherwise html
    #[arg(long)]
    format: Option<Choice>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// One page that needs no other file
    Html,
    /// A row for each launch, with every counter
    Csv,
    /// A row for each line of PTX, with its source line
    LinesCsv,
    /// A trace that Perfetto opens
    Perfetto,
    /// The counters under GPGPU-Sim's names
    Gpgpusim,
}

pub fn run(Options { stats, other, output, format }: Options) -> Result<()> {
    let paths: Vec<_> = [stats].into_iter().chain(other).collect();
    let format = match format {
        None => output.as_deref().map_or(Format::Html, Format::of_file),
        Some(Choice::Html) => Format::Html,
        Some(Choice::Csv) => Format::Csv,
        Some(Choice::LinesCsv) => Format::LinesCsv,
        Some(Choice::Perfetto) => Format::Perfetto,
        Some(Choice::Gpgpusim) => {
            let [path] = &paths[..] else { bail!("GPGPU-Sim's format holds only one run") };
            let statistics = Statistics::read(path)?;
            return files::write_result(output.as_deref(), &paths, |out| list(statistics, out));
        }
    };
    if format == Format::Html && output.is_none() && io::stdout().is_terminal() {
        bail!("a page is of no use on a terminal; name a file for it with -o");
    }
    let read = |path: &PathBuf| {
        Statistics::read(path)
            .map(|statistics| Run { name: path.display().to_string(), statistics })
    };
    let runs = paths.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    files::write_result(output.as_deref(), &paths, |out| format.write(&runs, out))
}

fn list(statistics: Statistics, out: &mut dyn Write) -> io::Result<()> {
    let mut listing = Listing::new(statistics.gpu);
    for record in &statistics.launches {
        out.write_all(listing.add(record, None).as_bytes())?;
    }
    out.write_all(statistics.untimed_launches.map(Listing::end).unwrap_or_default().as_bytes())
}
