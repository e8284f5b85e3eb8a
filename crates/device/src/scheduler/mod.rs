//! Runs the tasks of all streams on a pool of threads.
//!
//! One lock guards the queues. Whoever ends a task also starts what was waiting for it, so a chain
//! of launches stays on the workers that are awake, and the host is woken only for the task that it
//! waits for.

mod queues;
#[cfg(test)]
mod tests;
mod threads;

use std::mem;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use smallvec::SmallVec;
use warplift_check::{Checker, Moment};

use self::queues::Queues;
pub use self::threads::leave_signals_to_the_program;
use self::threads::{Crew, spin_until};
use crate::checking::checker;
use crate::exec::{Progress, Worker};
use crate::saved::{Recorder, recorder};
use crate::{Error, FaultKind, Id, KernelFault, Ordering, Result};

/// A stream with this many tasks makes the host wait, as a GPU's does, so memory stays bounded.
const MAX_QUEUED_TASKS: usize = 4096;

/// Work that any number of workers can join, under the contract of `Grid::work`.
pub(crate) trait Job: Send + Sync {
    /// How many workers it could keep busy.
    fn width(&self) -> u64 {
        1
    }

    fn work(&self, worker: &mut Worker) -> Progress;

    /// Takes its place among the streams, as it is queued in a checked process.
    fn follow(&self, _moment: &Moment) {}

    /// Makes the calls of `work` end soon.
    fn cancel(&self) {}
}

/// What a task does when its turn comes.
pub(crate) enum Action {
    /// Nothing: it only marks a place in its stream.
    Mark,
    /// Runs on the workers.
    Job(Arc<dyn Job>),
    /// Runs the program's own code, which may block, on a thread apart from the workers.
    Host(Box<dyn FnOnce() + Send>),
    /// Signals the thread that submitted it, and holds the stream until that thread is done.
    Turn(Arc<Fence>),
    /// Gives tasks to run in its place, and is asked again after them, until it gives none. It is
    /// called under the lock of the queues.
    Unfold(Box<dyn FnMut() -> Vec<Action> + Send>),
}

impl Action {
    fn follow(&mut self, checker: &'static Checker, moment: &Moment) {
        match self {
            Action::Mark | Action::Unfold(_) => {}
            Action::Job(job) => job.follow(moment),
            Action::Host(call) => {
                let (inner, moment) = (mem::replace(call, Box::new(|| ())), moment.clone());
                *call = Box::new(move || checker.run_host_function(&moment, inner));
            }
            Action::Turn(turn) => _ = turn.moment.get_or_init(|| moment.clone()),
        }
    }
}

/// Runs a wait of the program's. Only during one can the checker tell that kernels wait in vain.
fn as_host<R>(wait: impl FnOnce() -> R) -> R {
    match checker() {
        Some(checker) => checker.while_host_waits(wait),
        None => wait(),
    }
}

/// The end of a task.
#[derive(Debug, Default)]
pub(crate) struct Fence {
    time: OnceLock<Instant>,
    is_awaited: AtomicBool,
    /// The task's place among the streams, in a checked process.
    moment: OnceLock<Moment>,
}

pub(crate) type Fences = SmallVec<[Arc<Fence>; 2]>;

impl Fence {
    pub fn is_done(&self) -> bool {
        self.time().is_some()
    }

    /// The same, for the program to be told. What it queues from then on is after the task.
    pub fn is_seen_done(&self) -> bool {
        let is_done = self.is_done();
        if let Some((moment, checker)) = self.moment.get().zip(checker()).filter(|_| is_done) {
            checker.reach(moment);
        }
        is_done
    }

    pub fn time(&self) -> Option<Instant> {
        self.time.get().copied()
    }
}

/// The first fault of a context. Once there is one, the context's jobs are skipped.
#[derive(Default)]
pub(crate) struct Health(OnceLock<KernelFault>);

impl Health {
    pub fn check(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |fault| Err(Error::Fault(fault.clone())))
    }
}

/// What the scheduler knows of a stream.
#[derive(Clone)]
pub(crate) struct Lane {
    pub id: Id,
    pub context: Id,
    /// The node of a graph that is being queued, which the checker takes to run beside the others.
    pub branch: Option<u32>,
    pub health: Arc<Health>,
    pub ordering: Ordering,
    /// Lower goes first.
    pub priority: i32,
}

impl Lane {
    pub fn is_in(&self, context: &Arc<Health>) -> bool {
        Arc::ptr_eq(&self.health, context)
    }

    pub fn is(&self, other: &Lane) -> bool {
        self.id == other.id && self.is_in(&other.health)
    }

    /// Whether work on either stream waits for the earlier work of the other.
    pub fn is_ordered_with(&self, other: &Lane) -> bool {
        use Ordering::{Blocking, Exclusive, Legacy};
        match (self.ordering, other.ordering) {
            (Legacy, Blocking) | (Blocking, Legacy) => self.is_in(&other.health),
            (Exclusive, _) | (_, Exclusive) => true,
            _ => false,
        }
    }
}

pub(crate) struct Scheduler(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// Changes whenever there may be a job to take, so that a worker can watch without the lock.
    epoch: AtomicU64,
    job_ready: Condvar,
    host_call_ready: Condvar,
    fence_done: Condvar,
    max_workers: usize,
    report: fn(&KernelFault),
}

#[derive(Default)]
struct State {
    queues: Queues,
    crew: Crew,
}

impl Scheduler {
    pub fn new(workers: NonZeroUsize, report: fn(&KernelFault)) -> Result<Scheduler> {
        let scheduler = Scheduler(Arc::new(Shared {
            state: Mutex::default(),
            epoch: AtomicU64::new(0),
            job_ready: Condvar::new(),
            host_call_ready: Condvar::new(),
            fence_done: Condvar::new(),
            max_workers: workers.get(),
            report,
        }));
        let refused = |error| Error::HostRefused(format!("cannot start a thread: {error}"));
        scheduler.0.start_crew().map_err(refused).map(|()| scheduler)
    }

    /// Queues a task behind the stream's earlier ones and behind `after`, and returns its end.
    pub fn submit(&self, lane: &Lane, mut action: Action, after: Fences) -> Arc<Fence> {
        let _gate = recorder().map(Recorder::gate);
        let mut state = self.0.state.lock();
        if let Some(halfway) = state.queues.middle_if_longer(lane, MAX_QUEUED_TASKS) {
            as_host(|| self.0.sleep_until_done(&mut state, &halfway, None));
        }
        let moment = checker().map(|checker| {
            let moment =
                checker.submit(lane.checked(), after.iter().filter_map(|it| it.moment.get()));
            action.follow(checker, &moment);
            moment
        });
        let done = state.queues.push(lane, action, after);
        if let Some(moment) = moment {
            done.moment.get_or_init(|| moment);
        }
        self.0.advance(&mut state);
        done
    }

    /// Waits for the stream, and runs `work` on this thread as its next task.
    pub fn run_in_turn(&self, lane: &Lane, work: impl FnOnce(Option<&Moment>)) {
        let turn = Arc::new(Fence::default());
        self.submit(lane, Action::Turn(turn.clone()), Fences::new());
        self.wait(std::slice::from_ref(&turn));
        if lane.health.check().is_ok() {
            work(turn.moment.get());
        }
        let mut state = self.0.state.lock();
        state.queues.end_outside_task(lane);
        self.0.advance(&mut state);
    }

    /// The ends of all that a new task of this stream would wait for.
    pub fn tails_of_stream(&self, lane: &Lane) -> Fences {
        self.0.state.lock().queues.tails(|other| other.is(lane) || other.is_ordered_with(lane))
    }

    pub fn tails_of_context(&self, context: &Arc<Health>) -> Fences {
        self.0.state.lock().queues.tails(|lane| lane.is_in(context))
    }

    pub fn wait(&self, fences: &[Arc<Fence>]) {
        if !spin_until(|| fences.iter().all(|fence| fence.is_done())) {
            as_host(|| {
                let mut state = self.0.state.lock();
                for fence in fences {
                    self.0.sleep_until_done(&mut state, fence, None);
                }
            });
        }
        fences.iter().for_each(|fence| _ = fence.is_seen_done());
    }

    /// Waits until no stream has work, unless some has taken `patience` and may be waiting for the
    /// host. Returns whether none has. To the checker, this orders nothing.
    pub fn wait_for_quiet(&self, patience: Duration) -> bool {
        let mut state = self.0.state.lock();
        while !self.0.drain(&mut state, patience) {
            if state.queues.may_wait_for_host() {
                return false;
            }
        }
        true
    }

    /// How many tasks have started so far, if only one is running.
    pub fn starts_if_alone(&self) -> Option<u64> {
        self.0.state.lock().queues.starts_if_alone()
    }

    /// Lets the tasks run for `grace`, again and again while `is_worth_waiting`, and then cancels
    /// them. Returns whether none was left.
    pub fn wind_down(&self, grace: Duration, is_worth_waiting: impl Fn() -> bool) -> bool {
        self.0.state.lock().crew.is_exiting = true;
        self.cancel_after(grace, is_worth_waiting, "the program exited before the work ended")
    }

    /// The same for a program that goes on. The contexts that are still busy fail with `why`.
    pub fn cancel_after(
        &self,
        grace: Duration,
        is_worth_waiting: impl Fn() -> bool,
        why: &str,
    ) -> bool {
        let mut state = self.0.state.lock();
        loop {
            if self.0.drain(&mut state, grace) {
                return true;
            }
            if !is_worth_waiting() {
                break;
            }
        }
        let message = why.to_owned();
        state.queues.spoil_all(&KernelFault { kind: FaultKind::Cancelled, message });
        self.0.advance(&mut state);
        self.0.drain(&mut state, grace);
        false
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.0.state.lock().crew.is_dismissed = true;
        self.0.job_ready.notify_all();
        self.0.host_call_ready.notify_all();
    }
}

impl Shared {
    /// Ends and starts every task that can, and wakes the threads that this concerns.
    fn advance(self: &Arc<Self>, state: &mut State) {
        let mut is_host_waiting = false;
        state.queues.advance(&mut state.crew.host_calls, |fence| {
            fence.time.get_or_init(Instant::now);
            is_host_waiting |= fence.is_awaited.load(Relaxed);
        });
        if is_host_waiting {
            self.fence_done.notify_all();
        }
        self.call_crew(state);
    }

    fn sleep_until_done(
        &self,
        state: &mut MutexGuard<State>,
        fence: &Fence,
        limit: Option<Instant>,
    ) -> bool {
        fence.is_awaited.store(true, Relaxed);
        let is_pending = |_: &mut State| !fence.is_done();
        match limit {
            Some(limit) => _ = self.fence_done.wait_while_until(state, is_pending, limit),
            None => self.fence_done.wait_while(state, is_pending),
        }
        fence.is_done()
    }

    fn drain(&self, state: &mut MutexGuard<State>, within: Duration) -> bool {
        let limit = Some(Instant::now() + within);
        let tails = state.queues.tails(|_| true);
        tails.iter().all(|tail| self.sleep_until_done(state, tail, limit))
    }
}
