//! Runs one launch under the timing model, which decides when each warp runs.

mod residents;
mod trace;

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use warplift_events::Halted;
use warplift_gpu::Gpu;
use warplift_lower::{FaultKind, Watch};
use warplift_options::TimingOptions;
use warplift_stats::Attribution;
use warplift_timing::{Counters, Detail, Model, Simulation};

use super::machine::Services;
use super::{KernelFault, Launch, Machine, Progress, Worker, report};
use crate::Voice;
use residents::{Residents, Shift};
use trace::Trace;

/// The machine instructions that are simulated before other streams get a turn.
const SLICE: u64 = 200_000;

/// A device's timing model. Only one launch may be in progress on it.
pub struct Simulator {
    model: Mutex<(Model, Option<Trace>)>,
    voice: Voice,
    has_cold_caches: bool,
    is_sampled: bool,
    wants_lines: bool,
    clock_rate: f64,
    launch_overhead: u32,
}

impl Simulator {
    /// The events of its launches are written to `trace`.
    pub fn new(gpu: &Gpu, options: &TimingOptions, trace: Option<File>, voice: Voice) -> Simulator {
        Simulator {
            model: Mutex::new((Model::new(gpu), trace.map(Trace::new))),
            voice,
            has_cold_caches: options.has_cold_caches,
            is_sampled: options.is_sampled,
            wants_lines: options.stats.is_some() || options.report.is_some(),
            clock_rate: gpu.clock_rate(),
            launch_overhead: gpu.timing.launch.overhead,
        }
    }

    /// Notes that a copy or a fill has gone through L2.
    pub fn note_written(&self, addresses: Range<u64>) {
        if !self.has_cold_caches {
            self.model.lock().0.note_written(addresses);
        }
    }

    /// The part of a launch's cycles that is none of its blocks'.
    pub fn launch_overhead_cycles(&self) -> u64 {
        self.launch_overhead.into()
    }
}

/// A launch that is timed. One thread at a time works on it.
pub struct TimedGrid {
    machine: Arc<Machine>,
    simulator: Arc<Simulator>,
    state: Mutex<State>,
}

/// The measurements of a launch that has ended well.
pub struct Results {
    pub counters: Counters,
    pub simulated_share: f64,
    /// Whether it reused the result of a launch that did very different work.
    pub is_far_from_its_precedent: bool,
    /// Only if statistics are written.
    pub lines: Option<Attribution>,
}

struct State {
    launch: Launch,
    running: Option<(Simulation, Residents)>,
    results: Option<Results>,
}

impl TimedGrid {
    /// Nothing is done until the first call of [`work`](Self::work).
    pub fn new(launch: Launch, machine: Arc<Machine>, simulator: Arc<Simulator>) -> TimedGrid {
        let state = Mutex::new(State { launch, running: None, results: None });
        TimedGrid { machine, simulator, state }
    }

    /// Simulates for a few tens of milliseconds. It never says that it is drained.
    pub fn work(&self, worker: &mut Worker) -> Progress {
        let state = &mut *self.state.lock();
        let outcome = self.advance(state, worker).transpose();
        outcome.map_or(Progress::Polling, |outcome| {
            let running = state.running.take();
            Progress::Finished(outcome.map(|counters| {
                let (simulation, _) = running.expect("it has just run");
                let program = state.launch.kernel.image().program.clone();
                let lines = self
                    .simulator
                    .wants_lines
                    .then(|| Attribution { program, lines: simulation.lines() });
                state.results = Some(Results {
                    counters,
                    simulated_share: simulation.simulated_share(),
                    is_far_from_its_precedent: simulation.is_far_from_its_precedent(),
                    lines,
                });
            }))
        })
    }

    /// Gives up the blocks in progress, and says so as a fault.
    pub fn abandon(&self) -> KernelFault {
        let state = &mut *self.state.lock();
        state.running = None;
        report::of_launch(&state.launch, FaultKind::Cancelled)
    }

    /// The share of its blocks that have ended.
    pub fn finished_share(&self) -> f64 {
        self.state.lock().running.as_ref().map_or(0.0, |(it, _)| it.finished_share())
    }

    /// Its measurements, once it has ended well.
    pub fn take_results(&self) -> Option<Results> {
        self.state.lock().results.take()
    }

    fn advance(
        &self,
        state: &mut State,
        worker: &mut Worker,
    ) -> Result<Option<Counters>, KernelFault> {
        let State { launch, running, .. } = state;
        let (model, trace) = &mut *self.simulator.model.lock();
        let (simulation, residents) = match running {
            Some(running) => running,
            None => running.insert(self.begin(launch, model, trace.as_mut())?),
        };
        let mut shift = Shift {
            residents,
            launch,
            machine: &self.machine,
            services: Services::new(&self.machine, launch),
            scratch: &mut worker.scratch,
            trace: trace.as_mut(),
            clock_rate: self.simulator.clock_rate,
            fault: None,
        };
        let outcome = simulation.advance(model, &mut shift, SLICE).map_err(|Halted| {
            shift.fault.take().unwrap_or_else(|| report::of_launch(launch, FaultKind::Internal))
        });
        if let Some(trace) = trace.as_mut().filter(|_| !matches!(outcome, Ok(None))) {
            trace.end(outcome.is_err());
        }
        if let Some(Err(error)) = trace.as_mut().map(Trace::flush) {
            *trace = None;
            (self.simulator.voice.fail)(&format_args!("cannot write the trace: {error}"));
        }
        outcome
    }

    fn begin(
        &self,
        launch: &mut Launch,
        model: &mut Model,
        trace: Option<&mut Trace>,
    ) -> Result<(Simulation, Residents), KernelFault> {
        launch.kernel = launch.kernel.watched(Watch::Timing).map_err(|diagnostic| KernelFault {
            kind: FaultKind::Unsupported,
            message: diagnostic.to_string(),
        })?;
        let (kernel, residents) = (&launch.kernel, Residents::new(launch, &self.machine)?);
        if self.simulator.has_cold_caches {
            model.flush_caches();
        }
        if let Some(trace) = trace {
            trace.launch(launch);
        }
        let simulation = model.begin(warplift_timing::Launch {
            listing: kernel.event_listing().clone(),
            clusters: launch.clusters(),
            cluster_blocks: launch.cluster_blocks() as u32,
            threads: launch.block.iter().product(),
            shared_bytes: u64::from(kernel.static_shared_bytes() + launch.dynamic_shared_bytes),
            local_bytes: residents.code.local_bytes() / 32,
            max_registers: kernel.function().bounds.max_registers,
            promised_blocks: launch.resident_blocks,
            detail: match self.simulator.is_sampled {
                true => Detail::Sampled { likeness: likeness(launch, &self.machine) },
                false => Detail::Full,
            },
        });
        Ok((simulation, residents))
    }
}

/// A hash of a launch's shape and parameters. Programs swap their buffers between launches, so a
/// pointer counts only by its alignment.
fn likeness(launch: &Launch, machine: &Machine) -> u64 {
    let mut hasher = DefaultHasher::new();
    let (words, rest) = launch.params.as_chunks();
    (launch.grid, launch.block, launch.cluster, launch.dynamic_shared_bytes, rest)
        .hash(&mut hasher);
    for word in words.iter().copied().map(u64::from_le_bytes) {
        let is_pointer = machine.memory().find(word).is_some();
        (is_pointer, if is_pointer { word % 128 } else { word }).hash(&mut hasher);
    }
    hasher.finish()
}
