//! The `warplift` command.

mod demo;
mod environment;
mod inspect;
mod run;
mod shim;
mod toolkit;

use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand};
use warplift_gpu::{GPU_VARIABLE, Gpu};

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
        options: RunOptions,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        command: Vec<OsString>,
    },
    /// List the kernels in a program, library or .ptx file, and whether each can run
    Inspect {
        #[command(flatten)]
        options: inspect::Options,
        #[command(flatten)]
        gpu: GpuOption,
    },
    /// Print shell lines that preload warplift: eval "$(warplift env)"
    Env,
    /// Manage a copy of NVIDIA's compiler
    #[command(subcommand)]
    Toolkit(ToolkitCommand),
}

#[derive(Args)]
struct RunOptions {
    /// Host threads that run blocks [default: WARPLIFT_THREADS, or one per core]
    #[arg(long, value_name = "N", value_parser = parse_threads)]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    gpu: GpuOption,
}

#[derive(Args)]
struct GpuOption {
    /// The GPU to imitate: h100, or rtx5090 (unvalidated) [default: WARPLIFT_GPU, or h100]
    #[arg(long = "gpu", value_name = "NAME")]
    name: Option<String>,
}

#[derive(Subcommand)]
enum ToolkitCommand {
    /// Fetch nvcc 13.0 from NVIDIA's Python packages into your data folder
    Install,
}

const THREADS_VARIABLE: &str = "WARPLIFT_THREADS";

impl RunOptions {
    /// The variables that carry the options to the shim.
    fn variables(&self) -> Vec<environment::Variable> {
        if self.threads.is_none() {
            check_threads_variable();
        }
        self.gpu.choose();
        let threads = self.threads.map(|threads| (THREADS_VARIABLE, threads.to_string().into()));
        let gpu = self.gpu.name.as_ref().map(|name| (GPU_VARIABLE, name.into()));
        threads.into_iter().chain(gpu).collect()
    }
}

impl GpuOption {
    /// Exits, as for any bad option, if the name is unknown.
    fn choose(&self) -> Gpu {
        let (origin, gpu) = match &self.name {
            Some(name) => ("--gpu", Gpu::named(name)),
            None => (GPU_VARIABLE, Gpu::from_environment()),
        };
        gpu.unwrap_or_else(|error| {
            Cli::command().error(ErrorKind::InvalidValue, format!("{origin}: {error}")).exit()
        })
    }
}

fn parse_threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a whole number from 1 up")
}

/// The shim would refuse a bad value too, but only at the program's first CUDA call.
fn check_threads_variable() {
    let value = std::env::var_os(THREADS_VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy();
    if !value.is_empty()
        && let Err(reason) = parse_threads(&value)
    {
        let message = format!("invalid value '{value}' for {THREADS_VARIABLE}: {reason}");
        Cli::command().error(ErrorKind::InvalidValue, message).exit();
    }
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Demo => {
            check_threads_variable();
            demo::run()
        }
        Command::Run { options, command } => run::run(&command, options.variables()),
        Command::Inspect { options, gpu } => inspect::run(&options, &gpu.choose()),
        Command::Env => environment::print().map(|()| ExitCode::SUCCESS),
        Command::Toolkit(ToolkitCommand::Install) => toolkit::install().map(|()| ExitCode::SUCCESS),
    }
}

fn main() -> ExitCode {
    execute(Cli::parse().command).unwrap_or_else(|error| {
        // A reader such as `head` may leave early, which is no news to the user.
        if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
            eprintln!("warplift: {error:#}");
        }
        ExitCode::FAILURE
    })
}
