//! `warplift run`: starts a program with the shim preloaded, and ends as it ends.
//!
//! We stay as its parent, rather than `exec` it, for one reason: a script may ignore the status
//! of a child whose kernel could not run, and the run as a whole must not.

mod results;
pub mod signals;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, process};

use anyhow::{Context, Result};
use warplift_capture::Claim;
use warplift_gpu::Gpu;
use warplift_options::{CAPTURE, FAILED_STATUS, FAILURE_FILE, Given, Options};
use warplift_output::say;

use self::results::Results;
use self::signals::Relay;
use crate::environment::{self, Variable};
use crate::program;

/// As in shells.
const CANNOT_EXECUTE_STATUS: u8 = 126;
const NOT_FOUND_STATUS: u8 = 127;

/// How a run has ended.
pub enum Ending {
    NotStarted(u8),
    Exited(u8),
    Killed(i32),
}

impl Ending {
    /// The status to end with, unless the program's signal ends this process too.
    pub fn pass_on(self) -> u8 {
        match self {
            Ending::NotStarted(status) | Ending::Exited(status) => status,
            Ending::Killed(signal) => signals::die_of(signal),
        }
    }
}

pub fn run(words: &[OsString], given: Given) -> Result<ExitCode> {
    Ok(execute(words, given, None)?.pass_on().into())
}

/// Runs a program, with one more variable if there is one.
pub fn execute(words: &[OsString], mut given: Given, more: Option<Variable>) -> Result<Ending> {
    // The shim would refuse a bad value too, but only at the program's first CUDA call.
    let options = Options::read(&given)?;
    let (name, arguments) = words.split_first().context("no program was given")?;
    if let Err(error) = program::find(name) {
        return Ok(not_started(name, &error));
    }
    let mut command = Command::new(name);
    command.args(arguments).envs(environment::variables()?).envs(more);

    let failure_file = tempfile::Builder::new().prefix("warplift-run-").tempfile();
    let failure_file = failure_file.context("cannot create a temporary file; TMPDIR moves it")?;
    // With no name, it cannot be left behind even if we are killed.
    let failure_file = failure_file.into_file();
    command.env(FAILURE_FILE, format!("/proc/{}/fd/{}", process::id(), failure_file.as_raw_fd()));

    // What an earlier run left goes only when nothing more can be refused.
    let outputs = given.open_outputs(&inputs(name, &options))?;
    let claim = options.capture.as_ref().map(|it| {
        let refuse = |error| format!("cannot write to {}: {error}", it.folder.display());
        Claim::afresh(&it.folder).map_err(|error| given.refuse(CAPTURE, refuse(error)))
    });
    let _claim = claim.transpose()?;
    let results = Results::begin(&options, outputs)?;

    let relay = Relay::start();
    let status = match relay.spawn(command.envs(given.variables())) {
        Ok(child) => relay.wait(child)?,
        Err(error) => {
            let ending = not_started(name, &error);
            return results.conclude(Path::new(name), false).map(|_| ending);
        }
    };
    let failures = io::read_to_string(failure_file)?;
    tell_outer_run(&failures);
    let has_ended_well = status.code().is_some() && failures.is_empty();
    let is_report_lost = results.conclude(Path::new(name), has_ended_well)?;

    if let Some(signal) = status.signal() {
        return Ok(Ending::Killed(signal));
    }
    Ok(Ending::Exited(match status.code().context("the program has no exit status")? {
        0 if !failures.is_empty() => {
            eprintln!("warplift: the run failed, because not all of its kernels could run");
            FAILED_STATUS
        }
        0 if is_report_lost => FAILED_STATUS,
        code => code as u8,
    }))
}

/// The files that a run of the program called `name` is known to read.
pub fn inputs(name: &OsStr, options: &Options) -> Vec<PathBuf> {
    let gpu = Some(&options.gpu.provenance.source).filter(|it| !Gpu::is_built_in(it));
    program::find(name).into_iter().chain(gpu.map(PathBuf::from)).collect()
}

/// A test script may call `warplift run` while under `warplift run` itself.
fn tell_outer_run(failures: &str) {
    let outer = env::var_os(FAILURE_FILE).map(|path| File::options().append(true).open(path));
    if let Some(Ok(mut file)) = outer {
        // Our own status tells of the failure in any case.
        let _ = file.write_all(failures.as_bytes());
    }
}

fn not_started(name: &OsStr, error: &io::Error) -> Ending {
    say(&program::explain(name, error));
    let is_absent = error.kind() == io::ErrorKind::NotFound;
    Ending::NotStarted(if is_absent { NOT_FOUND_STATUS } else { CANNOT_EXECUTE_STATUS })
}
