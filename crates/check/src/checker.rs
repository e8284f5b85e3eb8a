//! The checker of a process, as its devices and host threads use it.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, ReentrantMutex};
use rustc_hash::FxHashMap;
use warplift_events::check::Outline;

use crate::memory::Allocations;
use crate::order::{Flags, Outlook, Streams, Tasks, Work};
use crate::report::Log;
use crate::stall::Stall;
use crate::turn::Resident;
use crate::{ClusterId, Finding, Moment, Stream, TaskId, Turn};

/// Judges all the work of a process. One cluster runs at a time, and holds it for its [`Turn`].
pub struct Checker {
    /// Apart from the rest, so that work can be queued while a cluster runs.
    streams: Mutex<Streams>,
    /// A thread's call of the system comes back here within a turn.
    pub(crate) state: ReentrantMutex<RefCell<State>>,
}

pub(crate) struct State {
    pub world: World,
    pub running: Option<Box<Resident>>,
    pub resting: FxHashMap<ClusterId, Box<Resident>>,
    kernels: FxHashMap<TaskId, Outlook>,
}

/// All that outlasts a cluster.
pub(crate) struct World {
    pub allocations: Allocations,
    pub flags: Flags,
    pub tasks: Tasks,
    pub stall: Stall,
    pub log: Log,
    /// After a fault CUDA refuses to free anything, so leaks say nothing.
    pub has_faulted: bool,
}

/// A kernel that is about to run.
pub struct Launch {
    /// Its code.
    pub outline: Arc<Outline>,
    /// The size of its grid.
    pub grid: [u32; 3],
    /// The size of its blocks.
    pub block: [u32; 3],
    /// The shared memory that it asks for.
    pub dynamic_shared_bytes: u32,
}

/// One row of a copy or a fill. An end that is in no allocation is the host's own memory.
#[derive(Clone, Copy)]
pub struct Transfer {
    /// Where it writes.
    pub to: u64,
    /// Where it reads, if it is a copy.
    pub from: Option<u64>,
    /// Its length.
    pub bytes: u64,
}

impl Checker {
    /// A checker that gives `sink` each finding at once, and again at the [`end`](Self::end) with
    /// the count of its repeats.
    pub fn new(sink: impl Fn(&Finding) + Send + 'static) -> Checker {
        let (allocations, flags, tasks, stall, resting, kernels) = Default::default();
        let log = Log::new(Box::new(sink));
        let world = World { allocations, flags, tasks, stall, log, has_faulted: false };
        let state = State { world, running: None, resting, kernels };
        Checker { streams: Mutex::default(), state: ReentrantMutex::new(RefCell::new(state)) }
    }

    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        work(&mut self.state.lock().borrow_mut())
    }

    /// Notes that the calling thread queues a task, behind the stream's work and some more.
    pub fn submit<'a>(&self, stream: Stream, after: impl Iterator<Item = &'a Moment>) -> Moment {
        self.streams.lock().submit(stream, after)
    }

    /// Notes that the host has seen a task end.
    pub fn reach(&self, moment: &Moment) {
        self.streams.lock().reach(moment);
    }

    /// Notes that the host has seen all of a stream's work end.
    pub fn reach_end_of_stream(&self, stream: Stream) {
        self.streams.lock().reach_end_of_stream(stream);
    }

    /// Notes that the host has seen all of a context's work end.
    pub fn reach_end_of_context(&self, context: u64) {
        self.streams.lock().reach_end_of_context(context);
    }

    /// Notes that a stream has had a signal from a task that cannot be named.
    pub fn note_signal(&self) {
        self.with(|state| state.world.tasks.settle());
    }

    /// Runs a wait of the host for the device.
    pub fn while_host_waits<R>(&self, wait: impl FnOnce() -> R) -> R {
        self.with(|state| state.world.stall.count_waiting_host_threads(1));
        let result = wait();
        self.with(|state| state.world.stall.count_waiting_host_threads(-1));
        result
    }

    /// Runs a function of the program's that a stream calls, and that may tell any host thread.
    pub fn run_host_function(&self, moment: &Moment, function: impl FnOnce()) {
        self.reach(moment);
        self.with(|state| state.world.stall.count_running_host_functions(1));
        function();
        self.with(|state| state.world.stall.count_running_host_functions(-1));
    }

    /// Judges a copy or a fill, whose turn has come.
    pub fn transfer(&self, moment: &Moment, mut rows: impl Iterator<Item = Transfer>) {
        self.with(|state| state.world.transfer(moment, &mut rows));
    }

    /// Notes that a kernel's turn has come.
    pub fn begin_kernel(&self, moment: &Moment, launch: Launch) -> TaskId {
        let blocks = launch.grid.into_iter().map(u64::from).product();
        self.with(|state| {
            let outlook = state.world.tasks.begin(moment, blocks, Work::Kernel(launch));
            let task = outlook.task;
            state.kernels.insert(task, outlook);
            task
        })
    }

    /// Makes a cluster resident. Its blocks are given in order of rank.
    pub fn start_cluster(&self, task: TaskId, blocks: impl Iterator<Item = [u32; 3]>) -> ClusterId {
        self.with(|state| {
            let grid = state.world.tasks.grid(task);
            let resident = Resident::new(state.kernels[&task].clone(), grid, blocks);
            let id = resident.id();
            state.resting.insert(id, Box::new(resident));
            state.world.stall.note_progress();
            id
        })
    }

    /// Lets a resident cluster run.
    pub fn resume(&self, cluster: ClusterId) -> Turn<'_> {
        let turn = Turn(self.state.lock());
        self.with(|state| state.running = state.resting.remove(&cluster));
        turn
    }

    /// Notes that a kernel has ended, or has been stopped.
    pub fn end_kernel(&self, task: TaskId) {
        self.with(|state| {
            state.kernels.remove(&task);
            state.resting.retain(|_, resident| resident.order.outlook.task != task);
        });
    }

    /// Leaves unjudged some addresses at which a device keeps memory of its own.
    pub fn exempt(&self, range: Range<u64>) {
        self.with(|state| state.world.allocations.exempt(range));
    }

    /// Reports leaks, and the counts of all findings, as the process ends.
    pub fn end(&self) {
        self.with(|state| {
            state.world.report_leaks();
            state.world.log.flush();
        });
    }
}
