//! A run under the timing model: which launches are timed, their order, and simulated time.
//!
//! Timed launches run one at a time in the order of their submission, whatever their streams and
//! devices. So the caches that each one finds, and with them its cycles, are the same on every run.

mod clock;
mod ledger;
mod report;
mod ticket;

use std::fmt::Display;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;
use warplift_gpu::Gpu;
use warplift_options::TimingOptions;
use warplift_stats::demangle;

pub(crate) use self::clock::{Issuer, Movement, Route, Submission};
use self::ledger::{Entry, Ledger, Reading};
use self::report::Report;
pub(crate) use self::ticket::{Parentage, Ticket};
use crate::exec::Simulator;
use crate::selection::Selection;
use crate::{DeviceId, Work};

/// How long the launch whose turn it is may show no progress before it seems to be stuck.
const PATIENCE: Duration = Duration::from_secs(5);

/// The time that a GPU would take for a library's call, which runs on the host here.
#[derive(Clone, Debug)]
pub(crate) struct Estimate {
    /// What the statistics call it.
    pub name: String,
    /// Its time on the GPU, without the cost of a launch.
    pub time: Duration,
}

/// Where a timeline's messages go.
#[derive(Clone, Copy)]
pub struct Voice {
    /// Says something, unless it has been said before.
    pub warn: fn(&dyn Display),
    /// Says why a result is missing, and fails the run.
    pub fail: fn(&dyn Display),
    /// Writes on the program's stdout.
    pub print: fn(&[u8]),
}

/// What all the devices of a timed process share.
pub struct Timeline {
    plan: Arc<Plan>,
    /// Held while a launch is queued, so that no stream has two in another order than the ledger.
    selection: Mutex<Selection>,
    state: Mutex<State>,
    launch_ended: Condvar,
}

struct Plan {
    gpu: Gpu,
    options: TimingOptions,
    voice: Voice,
}

struct State {
    ledger: Ledger,
    report: Report,
    simulators: FxHashMap<DeviceId, Arc<Simulator>>,
    /// How much of the current grid is done, and since when that has been so.
    headway: (f64, Instant),
    /// Whether the results have been written.
    is_finished: bool,
}

/// The simulated time of an event's recording, known once the timed launches before it have ended.
#[derive(Clone, Default)]
pub(crate) struct Stamp(Arc<OnceLock<Reading>>);

impl Timeline {
    /// A timeline at time zero. It writes no file before it has timed a launch.
    pub fn new(gpu: Gpu, options: TimingOptions, voice: Voice) -> Arc<Timeline> {
        let plan = Arc::new(Plan { gpu, options, voice });
        let state = Mutex::new(State {
            ledger: Ledger::default(),
            report: Report::new(plan.clone()),
            simulators: FxHashMap::default(),
            headway: (0.0, Instant::now()),
            is_finished: false,
        });
        Arc::new(Timeline {
            plan,
            selection: Mutex::default(),
            state,
            launch_ended: Condvar::new(),
        })
    }

    /// Notes whether the program wants the launches from now on to be profiled.
    pub fn set_profiling(&self, is_on: bool) {
        self.selection.lock().is_profiling = is_on;
    }

    /// Makes the results those of the capture called `name`, of whose launches so many are `omitted`.
    pub fn replay(&self, name: &str, omitted: u64) {
        let report = &mut self.state.lock().report;
        report.program = name.into();
        report.skip(omitted);
    }

    /// Gives the next launch the number that it had when it was captured.
    pub(crate) fn renumber(&self, number: u64) {
        self.selection.lock().launches = number;
    }

    /// Closes the files and says the summary.
    pub fn finish(&self) {
        let mut state = self.state.lock();
        state.is_finished = true;
        state.simulators.clear();
        state.report.finish();
    }

    /// Whether there are timed launches left, and they are getting somewhere.
    pub(crate) fn is_advancing(&self) -> bool {
        let state = self.state.lock();
        state.ledger.current_launch().is_some() && state.headway.1.elapsed() < PATIENCE
    }

    /// Lets `queue` put a launch of `kernel` in its stream, with a ticket if it is to be timed.
    pub(crate) fn add_launch<R>(
        self: &Arc<Self>,
        device: DeviceId,
        kernel: &str,
        submission: Submission,
        queue: impl FnOnce(Option<Arc<Ticket>>) -> R,
    ) -> R {
        let mut selection = self.selection.lock();
        let number = self.choose(&mut selection, kernel);
        self.add(device, number.map_or(Entry::Untimed, Entry::Launch));
        queue(
            number.map(|number| {
                Arc::new(Ticket { timeline: self.clone(), device, number, submission })
            }),
        )
    }

    /// Enters work that takes time and is not a launch.
    pub(crate) fn add_work(&self, device: DeviceId, work: &Work, submission: Submission) {
        let issuer = submission.issuer;
        match work {
            Work::Copy(copy) => self.add_movement(device, copy.movement(), issuer),
            Work::Fill(fill) => self.add_movement(device, fill.movement(), issuer),
            Work::Library(call) => {
                let (name, time) = (call.name().to_owned(), call.estimate(&self.plan.gpu));
                let mut selection = self.selection.lock();
                let number = self.choose(&mut selection, &name);
                let entry = |number| Entry::Estimate(Estimate { name, time }, submission, number);
                self.add(device, number.map_or(Entry::Untimed, entry));
            }
            _ => {}
        }
    }

    pub(crate) fn add_movement(&self, device: DeviceId, movement: Movement, issuer: Issuer) {
        if movement.bytes > 0 {
            self.add(device, Entry::Move(movement, issuer));
        }
    }

    pub(crate) fn add_graph_launch(&self, device: DeviceId) {
        self.add(device, Entry::Graph);
    }

    pub(crate) fn add_synchronization(&self, device: DeviceId) {
        self.add(device, Entry::Synchronize);
    }

    pub(crate) fn add_event(&self, device: DeviceId) -> Stamp {
        let stamp = Stamp::default();
        self.add(device, Entry::Record(stamp.0.clone()));
        stamp
    }

    /// The simulated time between two events, in milliseconds.
    pub(crate) fn milliseconds_between(&self, start: &Stamp, end: &Stamp) -> f32 {
        let [start, end] = [start, end].map(|stamp| self.read(stamp));
        let Plan { gpu, options, voice } = &*self.plan;
        let qualify =
            |how: &str| (voice.warn)(&format_args!("the time between two CUDA events {how}"));
        if start.untimed_launches != end.untimed_launches {
            qualify("leaves out launches that were not timed");
        }
        if start.estimates != end.estimates {
            qualify("includes estimates for a library's calls");
        }
        if options.is_sampled {
            qualify("is sampled");
        }
        if !gpu.provenance.is_validated {
            qualify(&format!("is predicted for {}", gpu.label()));
        }
        ((end.microseconds - start.microseconds) / 1e3) as f32
    }

    /// Counts a launch, and gives its number if it is to be timed.
    fn choose(&self, selection: &mut Selection, kernel: &str) -> Option<u64> {
        let number = selection.choose(&self.plan.options.choice, kernel)?;
        // A destructor of the program's may launch after our own handler has run.
        if self.state.lock().is_finished {
            (self.plan.voice.warn)(&format_args!(
                "{} is not timed: it was launched during the program's exit, after the results \
                 were written. Launch it before main returns to have it timed.",
                demangle(kernel),
            ));
            return None;
        }
        Some(number)
    }

    fn read(&self, stamp: &Stamp) -> Reading {
        loop {
            let mut state = self.state.lock();
            if let Some(&reading) = stamp.0.get() {
                return reading;
            }
            if self.launch_ended.wait_for(&mut state, PATIENCE).timed_out() {
                drop(state);
                self.warn_if_stuck(|| "the time of a later event".to_owned());
            }
        }
    }

    fn add(&self, device: DeviceId, entry: Entry) {
        let State { ledger, report, headway, .. } = &mut *self.state.lock();
        if matches!(entry, Entry::Launch(_)) {
            report.expect_launch();
            if ledger.current_launch().is_none() {
                *headway = (0.0, Instant::now());
            }
        }
        ledger.push(device, entry);
        ledger.settle(&self.plan.gpu, report);
    }

    fn end_launch(&self, number: u64) {
        let State { ledger, report, headway, .. } = &mut *self.state.lock();
        *headway = (0.0, Instant::now());
        ledger.end_launch(number);
        ledger.settle(&self.plan.gpu, report);
        self.launch_ended.notify_all();
    }

    fn note_share(&self, share: f64) {
        let headway = &mut self.state.lock().headway;
        if share != headway.0 {
            *headway = (share, Instant::now());
        }
    }

    /// A kernel that spins cannot be told from one that is slow, so this can only warn.
    fn warn_if_stuck(&self, waiter: impl FnOnce() -> String) {
        let state = self.state.lock();
        if let Some(current) = state.ledger.current_launch()
            && state.headway.1.elapsed() > PATIENCE
        {
            (self.plan.voice.warn)(&format_args!(
                "{} is waiting for launch {current}, which has finished no block for {} seconds. \
                 Timed kernels run one at a time, in the order of submission, so one that waits \
                 for a later one never ends. If that is the cause, leave it out with --kernel or \
                 --launches.",
                waiter(),
                PATIENCE.as_secs(),
            ));
        }
    }
}
