//! Runs points on this machine.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::Result;
use rayon::ThreadPoolBuilder;
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::tally::Tally;
use super::worker;

pub fn run(worker: &worker::Options, tally: &Tally, jobs: usize) -> Result<()> {
    let (words, pending) = (worker.command_line()?, tally.pending());
    let pool = ThreadPoolBuilder::new().num_threads(jobs.min(pending.len())).build()?;
    let run_point = |number: usize| {
        let mut command = Command::new(&words[0]);
        let complaint = finish(command.args(&words[1..]).arg(number.to_string()));
        tally.collect(number, || complaint.unwrap_or_else(|it| format!("cannot start it: {it}")));
    };
    pool.install(|| pending.into_iter().par_bridge().for_each(run_point));
    Ok(())
}

/// Runs a worker, and returns what would explain a missing outcome.
fn finish(worker: &mut Command) -> io::Result<String> {
    // Whatever ends this process, even a SIGKILL to its group, leaves the worker to end its point.
    worker.process_group(0).stdin(Stdio::null());
    // SAFETY: this is a plain system call, which a forked child may make.
    unsafe {
        worker.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        })
    };
    let output = worker.output()?;
    Ok(match String::from_utf8_lossy(&output.stderr).trim().strip_prefix("warplift: ") {
        Some(message) => message.to_owned(),
        None => format!("it was interrupted ({})", output.status),
    })
}
