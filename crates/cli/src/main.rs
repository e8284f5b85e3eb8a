//! The `warplift` command.

mod check;
mod clients;
mod completions;
mod demo;
mod driver;
mod environment;
mod files;
mod flags;
mod gpus;
mod inspect;
mod program;
mod replay;
mod report;
mod run;
mod shim;
mod sweep;
mod toolkit;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use warplift_options::{BadOption, GPU, Given, Options, THREADS, read_gpu};

use crate::flags::{CheckFlags, GpuFlags, RunFlags, SweepFlags};

/// The status of a bad option, as clap has it.
const USAGE_STATUS: u8 = 2;

/// Runs unmodified CUDA programs on a machine with no GPU.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a few built-in kernels and check them against the CPU; needs no CUDA toolkit
    Demo,
    /// Run a CUDA program, passing on its streams, signals and exit status
    Run {
        #[command(flatten)]
        flags: RunFlags,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        command: Vec<OsString>,
    },
    /// Run a CUDA program and report its races, bad accesses, misused barriers, deadlocks and leaks
    Check {
        #[command(flatten)]
        options: check::Options,
        #[command(flatten)]
        flags: CheckFlags,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        command: Vec<OsString>,
    },
    /// Run captured launches without their program, and compare each result with the saved one
    Replay {
        #[command(flatten)]
        options: replay::Options,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// The process in which `replay` runs its launches
    #[command(name = replay::WORKER_COMMAND, hide = true)]
    ReplayWorker { request: PathBuf },
    /// Time a program or captures on a grid of GPUs and settings, and write a table and a plot
    #[command(mut_arg(THREADS.name, |it| it.help("Host threads for each point; 1 by default")))]
    Sweep {
        #[command(flatten)]
        options: sweep::Options,
        #[command(flatten, next_help_heading = "Options of every point")]
        flags: SweepFlags,
    },
    #[command(name = sweep::worker::NAME, hide = true)]
    SweepWorker(sweep::worker::Options),
    /// List the kernels in a program, library or .ptx file, and whether each can run
    Inspect {
        #[command(flatten)]
        options: inspect::Options,
        #[command(flatten)]
        gpu: GpuFlags,
    },
    /// Turn saved statistics into an HTML page, a Perfetto trace or CSV
    Report(report::Options),
    /// List the built-in GPUs
    Gpus {
        #[command(subcommand)]
        command: Option<GpusCommand>,
    },
    /// Print shell lines that preload warplift: eval "$(warplift env)"
    Env,
    /// Manage a copy of NVIDIA's compiler
    #[command(subcommand)]
    Toolkit(ToolkitCommand),
    /// Print a script that makes a shell complete this command's words
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum GpusCommand {
    /// Print every value of a GPU, with its unit and source, as a file that --gpu takes
    Show {
        /// A built-in GPU, or a description
        #[arg(value_name = "NAME|FILE", conflicts_with = GPU.name)]
        name: Option<OsString>,
        #[command(flatten)]
        flags: GpuFlags,
    },
    /// Turn a gpgpusim.config into a file that --gpu takes, and list the options that it lacks
    Import {
        /// GPGPU-Sim's configuration
        file: PathBuf,
        /// Write the description to this file, and not to stdout
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(Subcommand)]
enum ToolkitCommand {
    /// Fetch nvcc 13.0 from NVIDIA's Python packages into your data folder
    Install,
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Demo => {
            Options::read(&Given::from_environment())?;
            demo::run()
        }
        Command::Run { flags, command } => run::run(&command, flags.0),
        Command::Check { options, flags, command } => check::run(&options, &command, flags.0),
        Command::Replay { options, flags } => Ok(replay::run(&options, flags.0)),
        Command::ReplayWorker { request } => Ok(replay::work(&request)),
        Command::Sweep { options, flags } => sweep::run(options, &flags.0),
        Command::SweepWorker(options) => sweep::worker::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Inspect { options, gpu } => inspect::run(&options, &read_gpu(&gpu.0)?),
        Command::Report(options) => report::run(options).map(|()| ExitCode::SUCCESS),
        Command::Gpus { command: None } => gpus::list().map(|()| ExitCode::SUCCESS),
        Command::Gpus { command: Some(GpusCommand::Show { name, mut flags }) } => {
            name.into_iter().for_each(|name| flags.0.set(GPU, name));
            gpus::show(&flags.0).map(|()| ExitCode::SUCCESS)
        }
        Command::Gpus { command: Some(GpusCommand::Import { file, output }) } => {
            gpus::import(&file, output.as_deref()).map(|()| ExitCode::SUCCESS)
        }
        Command::Env => environment::print().map(|()| ExitCode::SUCCESS),
        Command::Toolkit(ToolkitCommand::Install) => toolkit::install().map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            completions::print(shell, &Cli::command()).map(|()| ExitCode::SUCCESS)
        }
    }
}

fn say(error: &anyhow::Error) {
    // A reader such as `head` may leave early, which is no news to the user.
    if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
        warplift_output::say(&format!("{error:#}"));
    }
}

fn main() -> ExitCode {
    execute(Cli::parse().command).unwrap_or_else(|error| {
        say(&error);
        if error.is::<BadOption>() { USAGE_STATUS.into() } else { ExitCode::FAILURE }
    })
}
