//! Where the results of timing go: the summary, the statistics and the traces.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use warplift_options::Output;
use warplift_stats::{Record, Source, StatsFile, Summary};

use super::{Estimate, Plan};
use crate::DeviceId;

pub(super) struct Report {
    plan: Arc<Plan>,
    summary: Summary,
    stats: Stats,
    /// Files that got another name than the one asked for.
    renamings: Vec<String>,
}

enum Stats {
    /// The name is claimed only by a process that has something to write.
    Unclaimed,
    Open(StatsFile),
    Closed,
}

impl Report {
    pub fn new(plan: Arc<Plan>) -> Report {
        Report { plan, summary: Summary::default(), stats: Stats::Unclaimed, renamings: Vec::new() }
    }

    pub fn add(&mut self, record: &Record) {
        self.summary.add(record);
        let plan = self.plan.clone();
        if let Some(output) = &plan.options.stats
            && let Err(error) = self.write(output, record)
        {
            self.stats = Stats::Closed;
            self.give_up("statistics", output, &error);
        }
    }

    pub fn add_estimate(&mut self, estimate: &Estimate, launch: u64, device: DeviceId) {
        let seconds = estimate.time.as_secs_f64();
        let source = Source::Estimate { cycles: (seconds * self.plan.gpu.clock_rate()) as u64 };
        self.add(&Record {
            kernel: &estimate.name,
            launch,
            device: device.index(),
            seconds,
            source,
        });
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

    /// Closes the statistics, and says the summary.
    pub fn finish(&mut self) {
        if let Stats::Open(file) = std::mem::replace(&mut self.stats, Stats::Closed)
            && let (Err(error), Some(output)) = (file.close(), &self.plan.options.stats)
        {
            self.give_up("statistics", output, &error);
        }
        if let Some(mut table) = self.summary.table(&self.plan.gpu) {
            table.extend(self.renamings.iter().flat_map(|line| ["\n  ", line]));
            (self.plan.voice.warn)(&table);
        }
    }

    fn write(&mut self, output: &Output, record: &Record) -> io::Result<()> {
        if let Stats::Unclaimed = self.stats {
            let file = StatsFile::create(output, &self.plan.gpu, &self.plan.options)?;
            self.note_name(output, file.path());
            self.stats = Stats::Open(file);
        }
        match &mut self.stats {
            Stats::Open(file) => file.add(record),
            Stats::Unclaimed | Stats::Closed => Ok(()),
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
