//! A launch's place in the timeline, and the job that runs its grids under the model.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use warplift_stats::{Simulated, demangle};

use super::report::Slot;
use super::{Issuer, Movement, Submission, Timeline};
use crate::DeviceId;
use crate::exec::{Launch, Machine, Progress, Results, Simulator, TimedGrid, Worker};
use crate::scheduler::Job;

/// Held by a timed launch and all that it launches. The next one starts when it is dropped.
pub(crate) struct Ticket {
    pub(super) timeline: Arc<Timeline>,
    pub(super) device: DeviceId,
    pub(super) number: u64,
    pub(super) submission: Submission,
}

/// Who made a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Parentage {
    Program,
    Kernel,
}

impl Ticket {
    /// The job that runs one grid of this launch.
    pub fn job(
        self: &Arc<Self>,
        launch: Launch,
        machine: Arc<Machine>,
        parentage: Parentage,
    ) -> Arc<dyn Job> {
        if parentage == Parentage::Kernel {
            self.timeline.state.lock().report.expect_launch();
        }
        Arc::new(TimedJob {
            kernel: launch.kernel.function().name.to_string(),
            shape: [launch.grid, launch.block],
            parentage,
            unstarted: Mutex::new(Some((launch, machine))),
            waiting_since: OnceLock::new(),
            is_cancelled: AtomicBool::new(false),
            run: OnceLock::new(),
            ticket: self.clone(),
        })
    }

    /// Accounts for a copy or a fill that one of its kernels asked for.
    pub fn add_movement(&self, movement: Movement) {
        let mut state = self.timeline.state.lock();
        let account = state.ledger.account(self.device);
        account.add_movement(&self.timeline.plan.gpu, movement, Issuer::Device);
    }

    /// Warns if its current grid seems to be waiting for its children, which start after it.
    pub fn watch_over_children(&self) {
        self.timeline.warn_if_stuck(|| "work that a kernel launched".to_owned());
    }

    /// The device's simulator, told of all that was written since it last ran.
    fn simulator(&self) -> Arc<Simulator> {
        let plan = &self.timeline.plan;
        let (simulator, writes) = {
            let state = &mut *self.timeline.state.lock();
            let create = || {
                let trace = state.report.open_trace();
                Arc::new(Simulator::new(&plan.gpu, &plan.options, trace, plan.voice))
            };
            let simulator = state.simulators.entry(self.device).or_insert_with(create);
            (simulator.clone(), mem::take(&mut state.ledger.account(self.device).writes))
        };
        if !plan.options.has_cold_caches {
            writes.into_iter().for_each(|addresses| simulator.note_written(addresses));
        }
        simulator
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.timeline.end_launch(self.number);
    }
}

struct TimedJob {
    kernel: String,
    shape: [[u32; 3]; 2],
    parentage: Parentage,
    unstarted: Mutex<Option<(Launch, Arc<Machine>)>>,
    waiting_since: OnceLock<Instant>,
    /// A worker may be about to start the grid, so a cancellation must outlast the lack of one.
    is_cancelled: AtomicBool,
    run: OnceLock<Run>,
    /// Last, so that the grid is gone before the next one is made.
    ticket: Arc<Ticket>,
}

struct Run {
    grid: TimedGrid,
    overhead_cycles: u64,
    /// `None` once it has ended, which clears the terminal's line.
    progress: Mutex<Option<warplift_stats::Progress>>,
}

impl TimedJob {
    fn start(&self) -> Run {
        let (launch, machine) = self.unstarted.lock().take().expect("a grid starts once");
        let simulator = self.ticket.simulator();
        self.ticket.timeline.note_share(0.0);
        Run {
            overhead_cycles: simulator.launch_overhead_cycles(),
            progress: Mutex::new(Some(warplift_stats::Progress::start())),
            grid: TimedGrid::new(launch, machine, simulator),
        }
    }

    fn report(&self, run: &Run) {
        let Ticket { timeline, device, number, submission } = &*self.ticket;
        let gpu = &timeline.plan.gpu;
        let Results { counters, simulated_share, is_far_from_its_precedent, lines } =
            run.grid.take_results().expect("a grid that finished has results");
        if is_far_from_its_precedent {
            (timeline.plan.voice.warn)(&format_args!(
                "the time of {} may be far off: --fast-timing scaled an earlier launch's, whose \
                 work turned out to be very different. Time this kernel without --fast-timing.",
                demangle(&self.kernel),
            ));
        }
        let body = counters.cycles.saturating_sub(run.overhead_cycles) as f64 / gpu.clock_rate();
        let ([grid, block], is_child) = (self.shape, self.parentage == Parentage::Kernel);
        let launch = Simulated { grid, block, is_child, simulated_share, counters };

        let mut state = timeline.state.lock();
        let issuer = if is_child { Issuer::Device } else { submission.issuer };
        let microseconds = state.ledger.account(*device).clock.run_kernel(gpu, issuer, body * 1e6);
        let slot =
            Slot { launch: *number, device: *device, stream: submission.stream, microseconds };
        state.report.add_launch(&self.kernel, slot, launch, lines.as_ref());
    }
}

impl Job for TimedJob {
    fn work(&self, worker: &mut Worker) -> Progress {
        let Ticket { timeline, number, .. } = &*self.ticket;
        if timeline.state.lock().ledger.current_launch() != Some(*number) {
            if self.waiting_since.get_or_init(Instant::now).elapsed() > super::PATIENCE {
                timeline.warn_if_stuck(|| format!("launch {number}"));
            }
            return Progress::Polling;
        }
        let run = self.run.get_or_init(|| self.start());
        if self.is_cancelled.load(Relaxed) {
            return Progress::Finished(Err(run.grid.abandon()));
        }
        let progress = run.grid.work(worker);
        let share = run.grid.finished_share();
        timeline.note_share(share);
        match (&progress, &mut *run.progress.lock()) {
            (Progress::Polling, Some(bar)) => bar.show(&self.kernel, share),
            (_, bar) => *bar = None,
        }
        if let Progress::Finished(Ok(())) = progress {
            self.report(run);
        }
        progress
    }

    fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }
}
