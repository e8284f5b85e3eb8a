//! Where the results of timing go: the summary, the statistics, the report and the traces.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;
use std::{env, io, mem};

use rustc_hash::FxHashMap;
use warplift_gpgpu_sim::Listing;
use warplift_options::Output;
use warplift_report::Pending;
use warplift_stats::{
    Attribution, GpuFacts, Record, Simulated, Source, StatsFile, Summary, demangle,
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
    summary: Summary,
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
        let (summary, stats, page, streams, renamings) = Default::default();
        let start_listing = || (Listing::new(GpuFacts::of(&plan.gpu)), Instant::now());
        let listing = plan.options.prints_gpgpusim_stats.then(start_listing);
        Report { plan, summary, stats, page, listing, streams, renamings }
    }

    pub fn add_launch(
        &mut self,
        kernel: &str,
        slot: Slot,
        launch: Simulated,
        lines: Option<&Attribution>,
    ) {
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

    pub fn skip(&mut self) {
        self.summary.skip();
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
        let (options, untimed) = (&self.plan.options, self.summary.untimed_launches());
        if let Some((file, output)) = self.stats.close().zip(options.stats.as_ref())
            && let Err(error) = file.close(untimed)
        {
            self.give_up("statistics", output, &error);
        }
        let program = env::args_os().next().unwrap_or_default();
        if let Some((page, output)) = self.page.close().zip(options.report.as_ref())
            && let Err(error) = page.complete(Path::new(&program), untimed)
        {
            self.give_up("the report", output, &error);
        }
        if self.listing.take().is_some() {
            (self.plan.voice.print)(Listing::end(untimed).as_bytes());
        }
        if let Some(mut table) = self.summary.table(&self.plan.gpu) {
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
        let plan = self.plan.clone();
        if let Some(output) = &plan.options.stats
            && let Err(error) = self.write(output, record, lines)
        {
            self.stats = Sink::Closed;
            self.give_up("statistics", output, &error);
        }
        if let Some(output) = &plan.options.report
            && let Err(error) = self.keep(output, record, lines)
        {
            self.page = Sink::Closed;
            self.give_up("the report", output, &error);
        }
        if let Some((listing, start)) = &mut self.listing {
            (plan.voice.print)(listing.add(record, Some(start.elapsed())).as_bytes());
        }
    }

    fn keep(
        &mut self,
        output: &Output,
        record: &Record,
        lines: Option<&Attribution>,
    ) -> io::Result<()> {
        if let Sink::Unclaimed = self.page {
            let page = Pending::claim(output, &self.plan.gpu, &self.plan.options)?;
            self.note_name(output, page.path());
            self.page = Sink::Open(page);
        }
        if let Sink::Open(page) = &mut self.page {
            page.add(record, lines);
        }
        Ok(())
    }

    fn write(
        &mut self,
        output: &Output,
        record: &Record,
        lines: Option<&Attribution>,
    ) -> io::Result<()> {
        if let Sink::Unclaimed = self.stats {
            let file = StatsFile::create(output, &self.plan.gpu, &self.plan.options)?;
            self.note_name(output, file.path());
            self.stats = Sink::Open(file);
        }
        match &mut self.stats {
            Sink::Open(file) => file.add(record, lines),
            Sink::Unclaimed | Sink::Closed => Ok(()),
        }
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
