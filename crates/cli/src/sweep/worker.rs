//! The hidden command that runs some points of a sweep, and records how each ended.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::num::{NonZeroU32, NonZeroUsize};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use warplift_fatbin::MappedFile;
use warplift_options::{ALL, FAILURE_FILE, FAULTS_FAIL, FINDINGS_FILE, THREADS, VISIBLE_DEVICES};
use warplift_stats::Statistics;

use super::figures::{Figures, Outcome};
use super::folder::{Folder, names_in};
use super::grid::{Point, Subject};
use super::plan::Plan;
use crate::run::signals::{self, Relay, Stop};

pub const NAME: &str = "sweep-worker";

/// The first process of a point writes this, and the others `stats.PID.json`.
const STATS: &str = "stats.json";
const STDERR: &str = "stderr";
const FAILURES: &str = "failures";

const MAX_REASON_CHARS: usize = 300;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    pub(super) threads: NonZeroUsize,
    #[arg(long)]
    timeout: Option<NonZeroU32>,
    folder: PathBuf,
    points: Vec<usize>,
}

impl Options {
    pub(super) fn new(folder: &Folder, threads: NonZeroUsize, timeout: Option<NonZeroU32>) -> Self {
        Options { threads, timeout, folder: folder.path.clone(), points: Vec::new() }
    }

    /// The words that start a worker, once the numbers of its points are added.
    pub(super) fn command_line(&self) -> Result<Vec<OsString>> {
        let mut words = vec![env::current_exe()?.into(), NAME.into()];
        words.push(format!("--threads={}", self.threads).into());
        words.extend(self.timeout.map(|seconds| format!("--timeout={seconds}").into()));
        words.push(self.folder.clone().into());
        Ok(words)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let folder = Folder::of_worker(&options.folder)?;
    let plan = folder.plan()?;
    let directory = &plan.directory;
    env::set_current_dir(directory).with_context(|| format!("cannot work in {directory:?}"))?;
    let relay = Relay::start();
    for &number in &options.points {
        ensure!(number < plan.grid.len(), "the sweep has no point {number}");
        let attempt = folder.begin(number)?;
        let point = plan.grid.point(number);
        let run = Run { options, plan: &plan, point, files: attempt.path() };
        let figures = match run.execute(&relay) {
            Ok(Ok(status)) => run.judge(status),
            Ok(Err(Stop::Deadline(limit))) => Err(anyhow::anyhow!("it took over {limit:?}")),
            Ok(Err(Stop::Signal(signal))) => {
                drop(attempt);
                signals::die_of(signal)
            }
            Err(error) => Err(error),
        };
        let outcome: Outcome = figures.map_err(|error| format!("{error:#}"));
        folder.complete(number, attempt, &outcome)?;
    }
    Ok(())
}

/// One attempt at a point.
struct Run<'a> {
    options: &'a Options,
    plan: &'a Plan,
    point: Point<'a>,
    files: &'a Path,
}

impl Run<'_> {
    fn execute(&self, relay: &Relay) -> Result<Result<ExitStatus, Stop>> {
        self.plan.check_inputs(&self.point)?;
        let create = |name| {
            let path = self.files.join(name);
            File::create(&path).with_context(|| format!("cannot write {path:?}"))
        };
        create(FAILURES)?;
        let mut command = self.command()?;
        command.stdin(Stdio::null()).stdout(create("stdout")?).stderr(create(STDERR)?);
        let child = relay.spawn(command.process_group(0)).context("cannot start warplift")?;
        let limit = self.options.timeout.map(|seconds| Duration::from_secs(seconds.get().into()));
        Ok(relay.supervise(child, limit)?)
    }

    fn command(&self) -> Result<Command> {
        let (verb, subject) = match self.point.subject {
            Subject::Command(words) => (&["run"][..], &words[..]),
            // Another GPU may add floats in another order, and that is no failure.
            Subject::Capture(path) => (&["replay", "--no-compare"][..], std::slice::from_ref(path)),
        };
        let mut command = Command::new(env::current_exe()?);
        command.args(verb).arg("--stats").arg(self.files.join(STATS));
        command.args(self.point.gpu.map(|gpu| format!("--gpu={gpu}")));
        command.args(self.point.settings().iter().map(|setting| format!("--set={setting}")));
        command.arg("--").args(subject);

        // The plan alone decides the options, whichever shell resumes the sweep.
        ALL.iter().for_each(|setting| _ = command.env_remove(setting.variable()));
        command.env_remove(FINDINGS_FILE).env_remove(VISIBLE_DEVICES).envs(&self.plan.variables);
        command.env(THREADS.variable(), self.options.threads.to_string());
        command.env(FAILURE_FILE, self.files.join(FAILURES)).env(FAULTS_FAIL, "1");
        Ok(command)
    }

    fn judge(&self, status: ExitStatus) -> Result<Figures> {
        if !status.success() {
            let cause = self.cause().map(|cause| format!(": {cause}")).unwrap_or_default();
            match status.code() {
                Some(code) => bail!("it ended with status {code}{cause}"),
                None => bail!("it ended with {status}{cause}"),
            }
        }
        let mut figures = Figures::default();
        for name in names_in(self.files)?.filter(|name| name.starts_with("stats.")) {
            let statistics = Statistics::read(&self.files.join(name))?;
            let gpu = &statistics.gpu;
            let is_chosen =
                |name| Path::new(&gpu.description).file_name() == Path::new(name).file_name();
            let is_ours = self.point.gpu.is_none_or(is_chosen)
                && gpu.settings.ends_with(&self.point.settings());
            ensure!(is_ours, "the program chose a GPU or settings of its own");
            figures.add(&statistics);
        }
        ensure!(figures.launches > 0, "no launch was timed");
        Ok(figures)
    }

    /// Warplift's first complaint, or else the program's last.
    fn cause(&self) -> Option<String> {
        let [failures, stderr] =
            [FAILURES, STDERR].map(|it| MappedFile::open(&self.files.join(it)));
        let (failures, stderr) = (failures.ok()?, stderr.ok()?);
        let is_break = |&byte: &u8| byte == b'\n';
        let is_of_summary =
            |line: &[u8]| line.starts_with(b" ") || line.starts_with(b"warplift: predicted for");
        let mut lines = failures.split(is_break).chain(stderr.rsplit(is_break));
        let line = lines.find(|line| !line.is_empty() && !is_of_summary(line))?;
        let line = String::from_utf8_lossy(line.strip_prefix(b"warplift: ").unwrap_or(line));
        Some(line.chars().take(MAX_REASON_CHARS).collect())
    }
}
