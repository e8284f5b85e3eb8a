//! Runs a launch and all that descends from it, on any number of workers.
//!
//! A timed family has one worker, which runs each grid to its end in the order that they were made.

use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use warplift_check::Moment;

use super::boxes::BoxWork;
use super::caller::Caller;
use super::tasks::{TaskId, Tasks};
use super::{Reply, Status, require};
use crate::exec::{Grid, Launch, Progress, Worker};
use crate::scheduler::Job;
use crate::timeline::{Parentage, Ticket};
use crate::{Context, Error, FaultKind, Function, KernelFault, Limit, Module, Result};

/// How much work a family may have waiting, unless the program's limit is higher.
pub(crate) const MAX_WAITING: u64 = 1 << 20;

pub(crate) struct Family {
    pub(super) context: Arc<Context>,
    pub(super) module: Arc<Module>,
    pending_limit: u64,
    /// To the checker, all its members have the one place among the streams.
    moment: OnceLock<Moment>,
    state: Mutex<State>,
    ticket: Option<Arc<Ticket>>,
}

#[derive(Default)]
struct State {
    tasks: Tasks<Step>,
    /// A grid for each worker that is in one.
    running: Vec<Arc<dyn Job>>,
    fault: Option<KernelFault>,
    has_finished: bool,
}

/// What a kernel can put in a stream.
pub(super) enum Request {
    Launch(Launch),
    Box(BoxWork),
    /// Nothing: it only waits.
    Join,
}

/// When a request may start.
pub(super) enum Turn {
    After([Option<TaskId>; 2]),
    Tail,
}

/// A grid's place in its family.
#[derive(Clone, Copy)]
pub(super) struct Place {
    task: TaskId,
    /// Its ancestors that wait for it.
    depth: u64,
}

enum Step {
    /// A grid that no worker has seen.
    Start(Arc<dyn Job>),
    /// One more call of a grid's `work`.
    Join(Arc<dyn Job>),
    Box(BoxWork),
}

impl Family {
    pub fn new(
        context: &Arc<Context>,
        kernel: &Function,
        launch: Launch,
        ticket: Option<Arc<Ticket>>,
    ) -> Result<Arc<Family>> {
        let module = context.loaded(kernel.library().id()).filter(|it| it.id() == kernel.module());
        let family = Arc::new(Family {
            context: context.clone(),
            module: module.ok_or(Error::InvalidHandle("the kernel's module is unloaded"))?,
            pending_limit: context.limit(Limit::PendingLaunches),
            moment: OnceLock::new(),
            state: Mutex::default(),
            ticket,
        });
        let step = |task| Some(family.start(launch, Place { task, depth: 0 }, Parentage::Program));
        family.state.lock().tasks.add(None, [], step);
        Ok(family)
    }

    /// Queues a request of the grid at `parent`, and returns the task that it belongs to.
    ///
    /// On a GPU, whether launches pass the pending limit depends on how fast earlier ones end.
    /// Only those count here that could not have ended: ancestors, and the caller's tail launches.
    pub(super) fn submit(
        self: &Arc<Self>,
        parent: Place,
        turn: Turn,
        request: Request,
    ) -> Reply<TaskId> {
        let tasks = &mut self.state.lock().tasks;
        let has_room = parent.depth + (tasks.tails_of(parent.task) as u64) < self.pending_limit
            && (tasks.size() as u64) < MAX_WAITING.max(self.pending_limit.saturating_mul(2));
        require(has_room, Status::TooManyPendingLaunches)?;
        Ok(match turn {
            Turn::After(earlier) => {
                let step = |task| self.step(request, Place { task, depth: parent.depth + 1 });
                tasks.add(Some(parent.task), earlier.into_iter().flatten(), step)
            }
            Turn::Tail => {
                if let Some(step) = self.step(request, parent) {
                    tasks.add_tail(parent.task, step);
                }
                parent.task
            }
        })
    }

    fn step(self: &Arc<Self>, request: Request, place: Place) -> Option<Step> {
        match request {
            Request::Launch(launch) => Some(self.start(launch, place, Parentage::Kernel)),
            Request::Box(work) => Some(Step::Box(work)),
            Request::Join => None,
        }
    }

    fn start(self: &Arc<Self>, mut launch: Launch, place: Place, parentage: Parentage) -> Step {
        if launch.kernel.calls_runtime() {
            launch.runtime = Some(Arc::new(Caller::new(Arc::downgrade(self), place)));
        }
        let machine = self.context.machine.clone();
        Step::Start(match &self.ticket {
            Some(ticket) => ticket.job(launch, machine, parentage),
            None => Arc::new(Grid::new(launch, machine)),
        })
    }

    /// Ends the family with `fault`, unless it has one.
    pub(super) fn fail(&self, fault: KernelFault) {
        self.state.lock().fail(fault);
    }

    /// Takes one turn at a grid. Returns whether it is waiting on memory.
    fn work_on(
        &self,
        state: &mut MutexGuard<State>,
        task: TaskId,
        grid: Arc<dyn Job>,
        worker: &mut Worker,
    ) -> bool {
        state.running.push(grid.clone());
        let progress = MutexGuard::unlocked(state, || grid.work(worker));
        if let Some(position) = state.running.iter().position(|it| Arc::ptr_eq(it, &grid)) {
            state.running.swap_remove(position);
        }
        let is_polling = matches!(progress, Progress::Polling);
        match progress {
            Progress::Finished(outcome) => state.conclude(task, outcome),
            Progress::Polling => match &self.ticket {
                Some(ticket) => {
                    if !state.tasks.ready.is_empty() {
                        ticket.watch_over_children();
                    }
                    state.tasks.ready.push_front((task, Step::Join(grid)));
                }
                None => state.tasks.ready.push_back((task, Step::Join(grid))),
            },
            Progress::Drained => {}
        }
        is_polling
    }
}

impl State {
    fn conclude(&mut self, task: TaskId, outcome: Result<(), KernelFault>) {
        match outcome {
            Ok(()) => self.tasks.release(task),
            Err(fault) => self.fail(fault),
        }
    }

    fn fail(&mut self, fault: KernelFault) {
        self.fault.get_or_insert(fault);
        self.running.iter().for_each(|grid| grid.cancel());
    }
}

impl Job for Family {
    fn width(&self) -> u64 {
        if self.ticket.is_some() { 1 } else { self.context.device().threads.get() as u64 }
    }

    fn work(&self, worker: &mut Worker) -> Progress {
        let mut state = self.state.lock();
        // The turns in a row that ended in waiting. Once all have, other streams should run.
        let mut idle_turns = 0;
        while state.fault.is_none() && !state.tasks.is_empty() {
            let has_hope =
                idle_turns < if self.ticket.is_some() { 1 } else { state.tasks.ready.len() };
            let Some((task, step)) = state.tasks.ready.pop_front_if(|_| has_hope) else {
                return Progress::Polling;
            };
            let is_polling = match step {
                Step::Start(grid) => {
                    self.moment.get().inspect(|moment| grid.follow(moment));
                    for _ in 1..grid.width().min(self.width()) {
                        state.tasks.ready.push_front((task, Step::Join(grid.clone())));
                    }
                    self.work_on(&mut state, task, grid, worker)
                }
                Step::Join(grid) => self.work_on(&mut state, task, grid, worker),
                Step::Box(work) => {
                    let map = self.context.device().memory().map();
                    let outcome =
                        MutexGuard::unlocked(&mut state, || work.run(map, self.moment.get()));
                    if let (Some(ticket), Ok(())) = (&self.ticket, &outcome) {
                        ticket.add_movement(work.movement());
                    }
                    state.conclude(task, outcome);
                    false
                }
            };
            idle_turns = if is_polling { idle_turns + 1 } else { 0 };
        }
        if std::mem::replace(&mut state.has_finished, true) {
            return Progress::Drained;
        }
        Progress::Finished(state.fault.clone().map_or(Ok(()), Err))
    }

    fn follow(&self, moment: &Moment) {
        self.moment.get_or_init(|| moment.clone());
    }

    fn cancel(&self) {
        let message = "a launch was cancelled, with those that it made".to_owned();
        self.fail(KernelFault { kind: FaultKind::Cancelled, message });
    }
}
