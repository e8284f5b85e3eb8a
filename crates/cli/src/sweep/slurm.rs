//! Runs points as a Slurm job array.
//!
//! The job is named for the sweep's folder, so it is found again however its submitter ended.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use twox_hash::XxHash64;

use super::folder::Folder;
use super::grid::Grid;
use super::tally::{self, Tally};
use super::worker;

/// Holds the job's script and its tasks' logs.
const FOLDER: &str = "slurm";
const SCRIPT: &str = "slurm/job.sh";

/// Exists from before a job is submitted until it is seen to have ended.
const MARK: &str = "slurm/submitted";

/// How often the folder is read. The controller, which a whole cluster shares, is asked less often.
const GLANCE: Duration = Duration::from_secs(1);
const MAX_QUERY_INTERVAL: Duration = Duration::from_secs(30);

pub fn run(
    worker: &worker::Options,
    tally: &Tally,
    jobs: Option<NonZeroUsize>,
    sbatch_options: &[String],
) -> Result<()> {
    let (folder, pending) = (tally.folder, tally.pending());
    let logs = log_pattern(folder)?;
    let tasks = pending.len().min(max_array_size()?);
    let command = worker.command_line()?;
    fs::create_dir_all(folder.path.join(FOLDER))
        .with_context(|| format!("cannot write in {:?}", folder.path))?;
    folder.write(SCRIPT, |out| write_script(out, &command, &pending, tasks))?;
    folder.write(MARK, |_| Ok(()))?;

    let throttle = jobs.map(|jobs| format!("%{jobs}")).unwrap_or_default();
    let mut sbatch = Command::new("sbatch");
    // Of two values sbatch takes the later, so the user's replace the first of ours only.
    sbatch.arg(format!("--cpus-per-task={}", worker.threads)).args(sbatch_options);
    sbatch.args(["--parsable", "--job-name", &job_name(folder), "--output", &logs]);
    sbatch.arg(format!("--array=0-{}{throttle}", tasks - 1)).arg(folder.path.join(SCRIPT));
    let answer = ask(&mut sbatch)?;
    let job = answer.split(';').next().unwrap_or_default().trim();
    tally.say(&format!(
        "submitted job {job}. If you stop this command the job goes on, and the same command \
         collects it; `scancel {job}` ends it"
    ));

    wait(folder, || {
        for number in folder.complete_points().into_iter().filter(|&it| tally.is_pending(it)) {
            tally.collect(number, || "its record is damaged".to_owned());
        }
    })?;
    for (place, &number) in pending.iter().enumerate().filter(|(_, it)| tally.is_pending(**it)) {
        let log = format!("{FOLDER}/{job}_{}.log", place % tasks);
        let text = fs::read_to_string(folder.path.join(&log)).unwrap_or_default();
        let last_words = text.lines().last().map(|line| format!(": {line}")).unwrap_or_default();
        tally.collect(number, || format!("its Slurm task ended early ({log}){last_words}"));
    }
    Ok(())
}

/// Waits for a job that an interrupted command has left running.
pub fn await_earlier_job(folder: &Folder, grid: &Grid) -> Result<()> {
    if !folder.path.join(MARK).exists() {
        return Ok(());
    }
    let doubt = || format!("a job may still be running; if none is, remove {MARK} from the sweep");
    if let Some(job) = queued_job(folder).with_context(doubt)? {
        tally::say(&format!("waiting for job {job}, which is still in the queue"));
    }
    let bar = tally::progress_bar(folder.complete_points().len(), grid.len());
    wait(folder, || bar.set_position(folder.complete_points().len() as u64))
}

/// Calls `glance` again and again until the job has ended, and once after that.
fn wait(folder: &Folder, glance: impl Fn()) -> Result<()> {
    let start = Instant::now();
    let lost = "lost sight of the job, which goes on; the same command collects it";
    while queued_job(folder).context(lost)?.is_some() {
        let next_query = Instant::now() + (start.elapsed() / 10).clamp(GLANCE, MAX_QUERY_INTERVAL);
        while Instant::now() < next_query {
            thread::sleep(GLANCE);
            glance();
        }
    }
    glance();
    Ok(fs::remove_file(folder.path.join(MARK))?)
}

/// If the cluster allows fewer tasks than there are points, each task takes several.
fn write_script(
    out: &mut dyn Write,
    command: &[OsString],
    points: &[usize],
    tasks: usize,
) -> io::Result<()> {
    writeln!(out, "#!/bin/sh\ncase $SLURM_ARRAY_TASK_ID in")?;
    for task in 0..tasks {
        let own: Vec<_> = points[task..].iter().step_by(tasks).map(usize::to_string).collect();
        writeln!(out, "  {task}) points='{}' ;;", own.join(" "))?;
    }
    let command = shlex::bytes::try_join(command.iter().map(|word| word.as_bytes()));
    out.write_all(&[b"esac\nexec ", &*command.map_err(io::Error::other)?, b" $points\n"].concat())
}

/// Slurm expands every `%` in the path of a log, or none if the path has a backslash.
fn log_pattern(folder: &Folder) -> Result<String> {
    let path = folder.path.to_str().filter(|path| !path.contains('\\'));
    let path = path.context("Slurm needs an --output whose path is UTF-8, with no backslash")?;
    Ok(format!("{}/{FOLDER}/%A_%a.log", path.replace('%', "%%")))
}

fn job_name(folder: &Folder) -> String {
    format!("warplift-{:016x}", XxHash64::oneshot(0, folder.path.as_os_str().as_bytes()))
}

fn queued_job(folder: &Folder) -> Result<Option<String>> {
    let mut squeue = Command::new("squeue");
    squeue.args(["--me", "--all", "--noheader", "--format=%F", "--name", &job_name(folder)]);
    // The user's own filters could hide the job.
    let variables = std::env::vars_os().map(|(name, _)| name);
    variables
        .filter(|it| it.as_bytes().starts_with(b"SQUEUE_"))
        .for_each(|it| _ = squeue.env_remove(it));
    Ok(ask(&mut squeue)?.lines().next().map(str::to_owned))
}

fn max_array_size() -> Result<usize> {
    let config = ask(Command::new("scontrol").args(["show", "config"]))?;
    let value = config.lines().find_map(|line| line.strip_prefix("MaxArraySize")?.split_once('='));
    let size = value.and_then(|(_, size)| size.trim().parse().ok()).filter(|&size| size > 0);
    size.context("this cluster allows no job arrays")
}

/// What one of Slurm's commands prints.
fn ask(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run Slurm's {name}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed: {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
