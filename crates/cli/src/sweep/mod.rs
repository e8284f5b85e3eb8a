//! `warplift sweep`: times a program or captures at each point of a grid of GPUs and settings.
//!
//! This process only hands out points and collects them. Each is run by a `worker`, here or on a
//! cluster, which knows nothing but the sweep's `folder`. So the table cannot depend on where or
//! when a point ran.

mod figures;
mod folder;
mod grid;
mod local;
mod plan;
mod plot;
mod slurm;
mod table;
mod tally;
pub mod worker;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use anyhow::Result;
use clap::ValueHint;
use warplift_options::{Given, OF_SWEEP, THREADS};

use self::folder::Folder;
use self::grid::Grid;
use self::plan::Plan;
use self::tally::Tally;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    grid: grid::Options,
    /// The folder for the results. A sweep that it already holds is resumed
    #[arg(short, long, value_name = "DIR", default_value = "sweep", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// The most points that run at once; by default as many as the cores or the cluster allow
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// End a point that takes longer, and count it as failed
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<NonZeroU32>,
    /// Run the points as a Slurm job array
    #[arg(long)]
    slurm: bool,
    /// Pass an option to sbatch, as in --sbatch=--partition=cpu; may be repeated
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
}

pub fn run(options: Options, given: &Given) -> Result<ExitCode> {
    let cores = thread::available_parallelism()?;
    // The GPUs and the settings are the grid's to check, and other variables reach no point.
    let threads = warplift_options::Options::read(&given.only(OF_SWEEP))?.threads;
    let threads = if given.has(THREADS) { threads } else { NonZeroUsize::MIN };
    let plan = Plan::new(Grid::new(options.grid, given)?, given)?;
    let folder = Folder::claim(&options.output, &plan)?;
    let worker = worker::Options::new(&folder, threads, options.timeout);

    slurm::await_earlier_job(&folder, &plan.grid)?;
    let tally = Tally::new(&plan.grid, &folder);
    let pending = tally.pending();
    folder.clear(&pending)?;
    match options.slurm {
        _ if pending.is_empty() => {}
        true => slurm::run(&worker, &tally, options.jobs, &options.sbatch)?,
        false => {
            let jobs = options.jobs.map_or((cores.get() / threads).max(1), NonZeroUsize::get);
            local::run(&worker, &tally, jobs)?;
        }
    }

    let outcomes = tally.close();
    folder.write(folder::TABLE, |out| table::write(out, &plan.grid, &outcomes))?;
    folder.write(folder::PLOT, |out| plot::write(out, &plan.grid, &outcomes))?;
    tally::conclude(&plan.grid, &outcomes, &options.output);
    Ok(if outcomes.iter().all(Result::is_ok) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
