//! `warplift replay`: chooses captured launches, verifies their files, and has them run.
//!
//! They run in a second process that is started as `run` or `check` would start a program, so that
//! every option of those means the same here.

mod hardware;
mod listing;

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use libloading::Library;
use warplift_capture::{BadCapture, Capture, Listed, Origin, Process, Request};
use warplift_gpu::Gpu;
use warplift_options::{
    BadOption, CAPTURE, Choice, DEVICES, FAILED_STATUS, FINDINGS_FILE, GPU, Given, PROFILER_API,
    SET, THREADS, VISIBLE_DEVICES,
};
use warplift_output::{is_same_file, printable, say};
use warplift_stats::{name_matches, short_name};

use crate::shim::Shim;
use crate::{USAGE_STATUS, check, run};

pub const WORKER_COMMAND: &str = "replay-worker";

/// The shim's way in. NVIDIA's driver has no such symbol.
const SHIM_ENTRY: &str = "warplift_replay";

/// The relative error that an `f32` may have, where rounding or order may differ.
const DEFAULT_TOLERANCE: f64 = 1e-4;

/// The most characters of a kernel's name that a message has.
const NAME_WIDTH: usize = 120;

#[derive(clap::Args)]
#[group(id = "replay")]
pub struct Options {
    /// A capture's folder, a process's folder in it, or one .launch file
    #[arg(value_name = "CAPTURE", value_hint = clap::ValueHint::AnyPath)]
    path: PathBuf,
    /// Run on this machine's real GPU
    #[arg(long, conflicts_with_all = ["check", "list"])]
    hardware: bool,
    /// Run under the checker
    #[arg(long, conflicts_with = "list")]
    check: bool,
    /// Only print each launch's shape and parameters
    #[arg(long)]
    list: bool,
    /// The relative error that an f32 may have: 1e-4 by default, or 0 from one thread to one thread
    #[arg(long, value_name = "ERROR", value_parser = tolerance)]
    tolerance: Option<f64>,
    /// Do not compare memory with the saved result
    #[arg(long, conflicts_with = "tolerance")]
    no_compare: bool,
}

/// A request that no capture could meet.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadRequest(String);

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let error = text.parse().ok().filter(|it| (0.0..1.0).contains(it));
    error.ok_or("expected a number from 0 to below 1, such as 1e-3")
}

pub fn run(options: &Options, given: Given) -> ExitCode {
    try_to_run(options, given).unwrap_or_else(give_up)
}

/// Status 1 means that memory differs, so no error may end with it.
fn give_up(error: anyhow::Error) -> ExitCode {
    crate::say(&error);
    let is_bad_input =
        error.is::<BadCapture>() || error.is::<BadOption>() || error.is::<BadRequest>();
    if is_bad_input { USAGE_STATUS } else { FAILED_STATUS }.into()
}

fn try_to_run(options: &Options, mut given: Given) -> Result<ExitCode> {
    let choice = Choice::take(&mut given)?;
    if choice.follows_profiler_api {
        bail!(BadRequest(format!("--{} chooses only while a program runs", PROFILER_API.name)));
    }
    if options.list || options.hardware {
        refuse_options_of_run(&given, if options.list { "--list" } else { "--hardware" })?;
    }
    let (mut capture, mut processes) = Capture::open(&options.path)?;
    let listed: usize = processes.iter().map(|process| process.entries.len()).sum();
    for process in &mut processes {
        match process.doubt.take() {
            Some(doubt) if choice.launches.is_none() => bail!(doubt),
            Some(doubt) => say(&doubt.to_string()),
            None => {}
        }
        choose(process, &choice);
    }
    processes.retain(|process| !process.entries.is_empty());
    let entries = processes.iter().flat_map(|process| {
        process.entries.iter().map(|entry| Listed { process: process.number, entry: entry.clone() })
    });
    let (saved, left_out): (Vec<_>, Vec<_>) = entries.partition(|it| it.entry.left_out.is_none());
    say_what_is_left_out(&left_out);
    if saved.is_empty() {
        let which = if choice.is_made() { "none of the launches chosen" } else { "no launches" };
        bail!(BadRequest(format!("{} has {which}", options.path.display())));
    }
    saved.iter().try_for_each(|listed| capture.verify(listed))?;
    if options.list {
        return listing::print(&capture, &saved).map(|()| ExitCode::SUCCESS);
    }

    let origins: Vec<_> = processes.iter().map(|process| &process.origin).collect();
    imitate(&origins, &mut given)?;
    let run = warplift_options::Options::read(&given)?;
    if run.capture.as_ref().is_some_and(|it| is_same_file(&it.folder, capture.root())) {
        bail!(given.refuse(CAPTURE, "it would replace the capture that is being replayed"));
    }
    let is_checked = options.check || env::var_os(FINDINGS_FILE).is_some();
    let repeats_exactly = origins.iter().all(|origin| origin.is_sequential)
        && run.is_sequential()
        && !(options.hardware || is_checked);
    let usual = if repeats_exactly { 0.0 } else { DEFAULT_TOLERANCE };
    let named = |listed: Listed| {
        let name = short_name(&listed.entry.kernel, NAME_WIDTH);
        (listed, name)
    };
    let request = Request {
        root: capture.root().to_owned(),
        name: capture.root().canonicalize()?.file_name().unwrap_or_default().display().to_string(),
        omitted: (listed - saved.len()) as u64,
        launches: saved.into_iter().map(named).collect(),
        tolerance: (!options.no_compare).then(|| options.tolerance.unwrap_or(usual)),
    };
    match options.hardware {
        true => hardware::replay(&request, run.gpu),
        false => start_worker(&request, given, options.check),
    }
}

/// As in a run, but `--launches` alone takes the numbers that the launches had there.
fn choose(process: &mut Process, choice: &Choice) {
    let mut matches = 0..;
    process.entries.retain(|entry| {
        let position = match &choice.kernel {
            None => Some(entry.number),
            Some(pattern) if name_matches(&entry.kernel, pattern) => matches.next(),
            Some(_) => None,
        };
        position.is_some_and(|at| choice.launches.as_ref().is_none_or(|it| it.contains(at)))
    });
}

fn say_what_is_left_out(left_out: &[Listed]) {
    let mut counts = BTreeMap::<_, u64>::new();
    for Listed { entry, .. } in left_out {
        *counts.entry((&entry.kernel, entry.left_out.as_deref())).or_default() += 1;
    }
    for ((kernel, reason), count) in counts {
        let (name, reason) = (short_name(kernel, NAME_WIDTH), reason.unwrap_or_default());
        say(&printable(&format!("not in the capture: {count} of {name}, since {reason}")));
    }
}

fn refuse_options_of_run(given: &Given, mode: &str) -> Result<(), BadOption> {
    let setting = warplift_options::ALL.iter().find(|&&setting| given.has(setting));
    setting.map_or(Ok(()), |&it| Err(given.refuse(it, format!("it does not apply with {mode}"))))
}

/// Makes the GPUs and the threads those of the capture, where the user has chosen none.
fn imitate(origins: &[&Origin], given: &mut Given) -> Result<(), BadRequest> {
    let Origin { gpu, settings, .. } = origins[0];
    if !given.has(GPU) {
        if origins.iter().any(|origin| (&origin.gpu, &origin.settings) != (gpu, settings)) {
            let remedy = "give --gpu, or replay one process's folder";
            return Err(BadRequest(format!(
                "the capture's processes had different GPUs; {remedy}"
            )));
        }
        // Any other name would be opened as a file.
        if !Gpu::is_built_in(gpu) {
            return Err(BadRequest(format!("the capture's GPU, {gpu:?}, is unknown; give --gpu")));
        }
        given.set(GPU, gpu.into());
        settings.iter().rev().for_each(|setting| given.set_default(SET, setting.into()));
    }
    let devices = origins.iter().map(|origin| origin.devices).max().unwrap_or(1);
    given.set_default(DEVICES, devices.to_string().into());
    if origins.iter().all(|origin| origin.is_sequential) {
        given.set_default(THREADS, "1".into());
    }
    Ok(())
}

fn start_worker(request: &Request, given: Given, is_checked: bool) -> Result<ExitCode> {
    let file = tempfile::Builder::new().prefix("warplift-replay-").tempfile();
    let file = file.context("cannot create a temporary file; TMPDIR moves it")?;
    fs::write(&file, serde_json::to_vec(request)?).context("cannot write a temporary file")?;
    let words = [env::current_exe()?.into(), WORKER_COMMAND.into(), file.path().into()];
    match is_checked {
        true => check::run(&check::Options::default(), &words, given),
        false => run::run(&words, given),
    }
}

/// Hands a request to the shim.
pub fn work(request_file: &Path) -> ExitCode {
    try_to_work(request_file).unwrap_or_else(give_up)
}

fn try_to_work(request_file: &Path) -> Result<ExitCode> {
    let request = fs::read(request_file).context("cannot read what is to be replayed")?;
    // A launch keeps the ordinal that its device had, whatever this shell would hide.
    // SAFETY: no other thread has started.
    unsafe { env::remove_var(VISIBLE_DEVICES) };
    // SAFETY: the library is our shim, in which the symbol has this type. It is never unloaded.
    let status = unsafe {
        let shim = Library::new(Shim::unpack()?.driver())?;
        let replay = shim.get::<unsafe extern "C" fn(*const u8, usize) -> c_int>(SHIM_ENTRY)?;
        replay(request.as_ptr(), request.len())
    };
    Ok((status as u8).into())
}
