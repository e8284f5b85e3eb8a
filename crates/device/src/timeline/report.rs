//! Where the results of timing go: the summary, the statistics, the report and the traces.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use std::{env, io, mem};

use rustc_hash::FxHashMap;
use warplift_gpgpu_sim::Listing;
use warplift_options::Output;
use warplift_report::Pending;
use warplift_stats::{
    Attribution, GpuFacts, Omissions, Record, Simulated, Source, StatsFile, Summary, demangle,
};

use super::{Estimate, Plan};
use crate::{DeviceId, Id};

/// Where and when a launch or a library's call ran.
pub(super) struct Slot {
    pub launch: u64,
    pub device: DeviceId,
    pub stream: Option<Id>,
    pub microseconds: Range<f64>,
}

pub(super) struct Report {
    plan: Arc<Plan>,
    /// What the report calls the run.
    pub program: PathBuf,
    summary: Summary,
    /// A chosen launch counts as failed until it has a record.
    omissions: Omissions,
    stats: Sink<StatsFile>,
    page: Sink<Pending>,
    /// GPGPU-Sim's totals, and when the host began to work on them.
    listing: Option<(Listing, Instant)>,
    /// Ids differ from run to run, and these numbers do not.
    streams: FxHashMap<Id, u32>,
    /// Files that got another name than the one asked for.
    renamings: Vec<String>,
}

/// A file that the records go to.
#[derive(Default)]
enum Sink<T> {
    /// The name is claimed only by a process that has something to write.
    #[default]
    Unclaimed,
    Open(T),
    Closed,
}

impl<T> Sink<T> {
    fn close(&mut self) -> Option<T> {
        match mem::replace(self, Sink::Closed) {
            Sink::Open(file) => Some(file),
            Sink::Unclaimed | Sink::Closed => None,
        }
    }
}

impl Report {
    pub fn new(plan: Arc<Plan>) -> Report {
        let program = env::args_os().next().unwrap_or_default().into();
        let (summary, omissions, stats, page, streams, renamings) = Default::default();
        let start_listing = || (Listing::new(GpuFacts::of(&plan.gpu)), Instant::now());
        let listing = plan.options.prints_gpgpusim_stats.then(start_listing);
        Report { plan, program, summary, omissions, stats, page, listing, streams, renamings }
    }

    /// Notes a launch that was chosen. If it ends well, [`add_launch`](Self::add_launch) follows.
    pub fn expect_launch(&mut self) {
        self.omissions.failed += 1;
    }

    pub fn add_launch(
        &mut self,
        kernel: &str,
        slot: Slot,
        launch: Simulated,
        lines: Option<&Attribution>,
    ) {
        self.omissions.failed -= 1;
        let seconds = launch.counters.cycles as f64 / self.plan.gpu.clock_rate();
        let record = self.record(kernel, slot, seconds, Source::Simulation(Box::new(launch)));
        self.add(&record, lines);
    }

    pub fn add_estimate(&mut self, estimate: &Estimate, slot: Slot) {
        let seconds = estimate.time.as_secs_f64();
        let source = Source::Estimate { cycles: (seconds * self.plan.gpu.clock_rate()) as u64 };
        let record = self.record(&estimate.name, slot, seconds, source);
        self.add(&record, None);
    }

    pub fn skip(&mut self, launches: u64) {
        self.omissions.unchosen += launches;
    }

    /// The file for one device's events, if they are wanted.
    pub fn open_trace(&mut self) -> Option<File> {
        let output = self.plan.options.trace.clone()?;
        let claimed = output.claim().inspect_err(|error| self.give_up("the trace", &output, error));
        let (file, path) = claimed.ok()?;
        self.note_name(&output, &path);
        Some(file)
    }

    /// Completes the files, and says the summary.
    pub fn finish(&mut self) {
        // Even if no launch has ended well, the files must tell of those that failed.
        if self.omissions.failed > 0 {
            self.claim_files();
        }
        let (options, omissions) = (&self.plan.options, self.omissions);
        if let Some((file, output)) = self.stats.close().zip(options.stats.as_ref())
            && let Err(error) = file.close(omissions)
        {
            self.give_up("statistics", output, &error);
        }
        if let Some((page, output)) = self.page.close().zip(options.report.as_ref())
            && let Err(error) = page.complete(&self.program, omissions)
        {
            self.give_up("the report", output, &error);
        }
        if self.listing.take().is_some() {
            (self.plan.voice.print)(Listing::end(omissions.untimed()).as_bytes());
        }
        if let Some(mut table) = self.summary.table(&self.plan.gpu, omissions) {
            table.extend(self.renamings.iter().flat_map(|line| ["\n  ", line]));
            (self.plan.voice.warn)(&table);
        }
    }

    fn record(&mut self, kernel: &str, slot: Slot, seconds: f64, source: Source) -> Record {
        let next = self.streams.len() as u32 + 1;
        Record {
            kernel: kernel.to_owned(),
            demangled: demangle(kernel),
            launch: slot.launch,
            device: slot.device.index(),
            stream: slot.stream.map_or(0, |id| *self.streams.entry(id).or_insert(next)),
            start_seconds: slot.microseconds.start / 1e6,
            end_seconds: slot.microseconds.end / 1e6,
            seconds,
            source,
        }
    }

    fn add(&mut self, record: &Record, lines: Option<&Attribution>) {
        self.summary.add(record);
        self.claim_files();
        if let (Sink::Open(file), Some(output)) = (&mut self.stats, &self.plan.options.stats)
            && let Err(error) = file.add(record, lines)
        {
            self.stats = Sink::Closed;
            self.give_up("statistics", output, &error);
        }
        if let Sink::Open(page) = &mut self.page {
            page.add(record, lines);
        }
        if let Some((listing, start)) = &mut self.listing {
            (self.plan.voice.print)(listing.add(record, Some(start.elapsed())).as_bytes());
        }
    }

    fn claim_files(&mut self) {
        let Plan { gpu, options, .. } = &*self.plan.clone();
        if let (Sink::Unclaimed, Some(output)) = (&self.stats, &options.stats) {
            let file = StatsFile::create(output, gpu, options);
            self.stats = self.sink("statistics", output, file, StatsFile::path);
        }
        if let (Sink::Unclaimed, Some(output)) = (&self.page, &options.report) {
            let page = Pending::claim(output, gpu, options);
            self.page = self.sink("the report", output, page, Pending::path);
        }
    }

    fn sink<T>(
        &mut self,
        what: &str,
        output: &Output,
        claimed: io::Result<T>,
        path: fn(&T) -> &Path,
    ) -> Sink<T> {
        let claimed = claimed.inspect(|file| self.note_name(output, path(file)));
        claimed
            .inspect_err(|error| self.give_up(what, output, error))
            .map_or(Sink::Closed, Sink::Open)
    }

    fn note_name(&mut self, output: &Output, path: &Path) {
        if path != output.path {
            let (wanted, used) = (output.path.display(), path.display());
            self.renamings.push(format!("{wanted} was taken, so this went to {used}."));
        }
    }

    fn give_up(&self, what: &str, output: &Output, error: &io::Error) {
        let path = output.path.display();
        (self.plan.voice.fail)(&format_args!("cannot write {what} to {path}: {error}"));
    }
}
