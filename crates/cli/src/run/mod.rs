//! `warplift run`: starts a program with the shim preloaded, and ends as it ends.
//!
//! We stay as its parent, rather than `exec` it, for one reason: a script may ignore the status
//! of a child whose kernel could not run, and the run as a whole must not.

mod results;
pub mod signals;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, process};

use anyhow::{Context, Result};
use warplift_capture::Claim;
use warplift_options::{CAPTURE, FAILED_STATUS, FAILURE_FILE, Given, Options};

use self::signals::Relay;
use crate::environment::{self, Variable};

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
    let claim = options.capture.as_ref().map(|it| {
        let refuse = |error| format!("cannot write to {}: {error}", it.folder.display());
        Claim::afresh(&it.folder).map_err(|error| given.refuse(CAPTURE, refuse(error)))
    });
    let _claim = claim.transpose()?;
    let cleared = given.clear_outputs()?;
    let (program, arguments) = words.split_first().context("no program was given")?;
    let mut command = Command::new(program);
    command.args(arguments).envs(environment::variables()?).envs(given.variables()).envs(more);

    let relay = Relay::start();
    let failure_file = tempfile::Builder::new().prefix("warplift-run-").tempfile();
    let failure_file = failure_file.context("cannot create a temporary file; TMPDIR moves it")?;
    // With no name, it cannot be left behind even if we are killed.
    let failure_file = failure_file.into_file();
    command.env(FAILURE_FILE, format!("/proc/{}/fd/{}", process::id(), failure_file.as_raw_fd()));

    let status = match relay.spawn(&mut command) {
        Ok(child) => relay.wait(child)?,
        Err(error) => return Ok(Ending::NotStarted(explain_failed_start(program, &error))),
    };
    let failures = io::read_to_string(failure_file)?;
    tell_outer_run(&failures);
    let has_ended_well = status.code().is_some() && failures.is_empty();
    let is_report_lost = results::conclude(&options, &cleared, Path::new(program), has_ended_well)?;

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

/// A test script may call `warplift run` while under `warplift run` itself.
fn tell_outer_run(failures: &str) {
    let outer = env::var_os(FAILURE_FILE).map(|path| File::options().append(true).open(path));
    if let Some(Ok(mut file)) = outer {
        // Our own status tells of the failure in any case.
        let _ = file.write_all(failures.as_bytes());
    }
}

fn explain_failed_start(program: &OsStr, error: &io::Error) -> u8 {
    let name = program.display();
    if error.kind() != io::ErrorKind::NotFound {
        eprintln!("warplift: cannot run {name}: {error}");
        return CANNOT_EXECUTE_STATUS;
    }
    let is_bare_name = Path::new(program).file_name() == Some(program);
    let hint = match fs::exists(program) {
        Ok(true) if is_bare_name => format!("it is not on PATH; did you mean ./{name}?"),
        Ok(true) => "its interpreter is missing".to_owned(),
        _ if program == "nvcc" => {
            "no such program; `warplift toolkit install` fetches it".to_owned()
        }
        _ => "no such program".to_owned(),
    };
    eprintln!("warplift: cannot run {name}: {hint}");
    NOT_FOUND_STATUS
}
