//! The tasks of every busy stream, and the rules for which may run. Nothing here blocks.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Action, Fence, Fences, Job, Lane};
use crate::KernelFault;
use crate::exec::Progress;

/// How long a job that waits on memory rests, so that it neither starves others nor burns a core.
const POLLING_PAUSE: Duration = Duration::from_micros(100);

/// A host function whose turn has come.
pub(super) type HostCall = (Lane, Box<dyn FnOnce() + Send>);

#[derive(Default)]
pub(super) struct Queues {
    /// Only streams that have tasks. The one that a worker joined last is at the back.
    busy: VecDeque<Queue>,
    /// How many tasks have started, of those that do anything.
    starts: u64,
}

struct Queue {
    lane: Lane,
    tasks: VecDeque<Task>,
    /// The state of the first task.
    head: Head,
}

struct Task {
    action: Action,
    after: Fences,
    done: Arc<Fence>,
}

enum Head {
    Waiting,
    Running(Run),
    /// A thread other than the workers has it.
    Outside,
    Ended,
}

/// A job that workers may join.
struct Run {
    job: Arc<dyn Job>,
    workers: u64,
    /// Whether a worker has found nothing left to take.
    is_drained: bool,
    /// How many calls ended in `Polling` and have not been repeated.
    owed_calls: u64,
    resting_until: Option<Instant>,
    has_polled: bool,
    is_over: bool,
}

impl Run {
    fn new(job: Arc<dyn Job>) -> Run {
        Run {
            job,
            workers: 0,
            is_drained: false,
            owed_calls: 0,
            resting_until: None,
            has_polled: false,
            is_over: false,
        }
    }

    /// How many more workers it could use, once it has rested.
    fn vacancies(&self) -> u64 {
        match (self.is_over, self.is_drained) {
            (true, _) => 0,
            (false, true) => self.owed_calls,
            (false, false) => self.job.width().saturating_sub(self.workers),
        }
    }

    fn is_resting(&self) -> bool {
        self.resting_until.is_some_and(|until| Instant::now() < until)
    }

    fn stop(&mut self) {
        if !mem::replace(&mut self.is_over, true) {
            self.job.cancel();
        }
    }
}

impl Queues {
    pub fn push(&mut self, lane: &Lane, action: Action, mut after: Fences) -> Arc<Fence> {
        after.extend(self.tails(|other| other.is_ordered_with(lane)));
        let done = Arc::new(Fence::default());
        let task = Task { action, after, done: done.clone() };
        match self.queue(lane) {
            Some(queue) => queue.tasks.push_back(task),
            None => {
                let queue = Queue { lane: lane.clone(), tasks: [task].into(), head: Head::Waiting };
                self.busy.push_back(queue);
            }
        }
        done
    }

    /// The end of the last task of each chosen stream.
    pub fn tails(&self, chosen: impl Fn(&Lane) -> bool) -> Fences {
        let queues = self.busy.iter().filter(|queue| chosen(&queue.lane));
        queues.filter_map(|queue| Some(queue.tasks.back()?.done.clone())).collect()
    }

    /// The end of the middle task of a stream that has more than `limit`.
    pub fn middle_if_longer(&mut self, lane: &Lane, limit: usize) -> Option<Arc<Fence>> {
        let tasks = &self.queue(lane)?.tasks;
        (tasks.len() > limit).then(|| tasks[limit / 2].done.clone())
    }

    /// Ends and starts tasks until nothing more can happen without a thread's help.
    pub fn advance(&mut self, host_calls: &mut VecDeque<HostCall>, mut signal: impl FnMut(&Fence)) {
        let mut may_move = true;
        while mem::take(&mut may_move) {
            for queue in &mut self.busy {
                while queue.step(host_calls, &mut signal) {
                    self.starts += u64::from(queue.is_running());
                    may_move = true;
                }
            }
            self.busy.retain(|queue| !queue.tasks.is_empty());
        }
    }

    pub fn starts_if_alone(&self) -> Option<u64> {
        (self.busy.iter().filter(|queue| queue.is_running()).count() == 1).then_some(self.starts)
    }

    /// Whether any task has been seen to wait on memory, or runs the program's own code.
    pub fn may_wait_for_host(&self) -> bool {
        self.runs().any(|(_, run)| run.has_polled)
            || self.busy.iter().any(|queue| matches!(queue.head, Head::Outside))
    }

    /// How many more workers could be put to work now.
    pub fn vacancies(&self) -> u64 {
        let open = self.runs().filter(|(_, run)| !run.is_resting());
        open.fold(0, |sum, (_, run)| sum.saturating_add(run.vacancies()))
    }

    /// When the first job that wants a worker will have rested.
    pub fn next_rested(&self) -> Option<Instant> {
        let wanting = self.runs().filter(|(_, run)| run.vacancies() > 0);
        wanting.filter_map(|(_, run)| run.resting_until).min()
    }

    /// Gives a worker the most urgent job, and among equals the one with the fewest workers.
    pub fn join(&mut self) -> Option<(Lane, Arc<dyn Job>)> {
        let open = self.runs().filter(|(_, run)| run.vacancies() > 0 && !run.is_resting());
        let (index, _) =
            open.min_by_key(|&(index, run)| (self.busy[index].lane.priority, run.workers))?;
        let mut queue = self.busy.remove(index)?;
        let run = queue.run()?;
        run.workers += 1;
        run.owed_calls = run.owed_calls.saturating_sub(1);
        run.resting_until = None;
        let (job, lane) = (run.job.clone(), queue.lane.clone());
        self.busy.push_back(queue);
        Some((lane, job))
    }

    /// Records how a worker's call ended. Returns a fault that is the first of its context.
    pub fn leave(&mut self, lane: &Lane, progress: Progress) -> Option<KernelFault> {
        let run = self.queue(lane).and_then(Queue::run).expect("a job outlasts its workers");
        run.workers -= 1;
        match progress {
            Progress::Drained => run.is_drained = true,
            Progress::Polling => {
                // Blocks that were held are suspended now, and any worker can resume them.
                run.is_drained = false;
                run.owed_calls += 1;
                run.has_polled = true;
                run.resting_until = Some(Instant::now() + POLLING_PAUSE);
            }
            Progress::Finished(Ok(())) => run.is_over = true,
            Progress::Finished(Err(fault)) => {
                let is_first = lane.health.0.set(fault.clone()).is_ok();
                self.stop_spoilt_jobs();
                return is_first.then_some(fault);
            }
        }
        None
    }

    pub fn end_outside_task(&mut self, lane: &Lane) {
        self.queue(lane).expect("the stream still has the task").head = Head::Ended;
    }

    pub fn spoil_all(&mut self, fault: &KernelFault) {
        for queue in &self.busy {
            queue.lane.health.0.get_or_init(|| fault.clone());
        }
        self.stop_spoilt_jobs();
    }

    /// All are stopped before any ends, since the end of one may be what another is polling for.
    fn stop_spoilt_jobs(&mut self) {
        let spoilt = self.busy.iter_mut().filter(|queue| queue.lane.health.0.get().is_some());
        spoilt.filter_map(Queue::run).for_each(Run::stop);
    }

    fn queue(&mut self, lane: &Lane) -> Option<&mut Queue> {
        self.busy.iter_mut().rfind(|queue| queue.lane.is(lane))
    }

    fn runs(&self) -> impl Iterator<Item = (usize, &Run)> {
        self.busy.iter().enumerate().filter_map(|(index, queue)| match &queue.head {
            Head::Running(run) => Some((index, run)),
            _ => None,
        })
    }
}

impl Queue {
    fn is_running(&self) -> bool {
        matches!(self.head, Head::Running(_) | Head::Outside)
    }

    fn run(&mut self) -> Option<&mut Run> {
        match &mut self.head {
            Head::Running(run) => Some(run),
            _ => None,
        }
    }

    /// Moves the first task to its next state, if it can move.
    fn step(
        &mut self,
        host_calls: &mut VecDeque<HostCall>,
        signal: &mut impl FnMut(&Fence),
    ) -> bool {
        let Some(task) = self.tasks.front_mut() else { return false };
        self.head = match &mut self.head {
            Head::Waiting if task.after.iter().all(|fence| fence.is_done()) => {
                match mem::replace(&mut task.action, Action::Mark) {
                    Action::Mark => Head::Ended,
                    Action::Job(job) => Head::Running(Run::new(job)),
                    Action::Host(call) => {
                        host_calls.push_back((self.lane.clone(), call));
                        Head::Outside
                    }
                    Action::Turn(turn) => {
                        signal(&turn);
                        Head::Outside
                    }
                    Action::Unfold(_) if self.lane.health.0.get().is_some() => Head::Ended,
                    Action::Unfold(mut next) => {
                        let actions = next();
                        if !actions.is_empty() {
                            task.action = Action::Unfold(next);
                        }
                        for action in actions.into_iter().rev() {
                            let (after, done) = Default::default();
                            self.tasks.push_front(Task { action, after, done });
                        }
                        Head::Waiting
                    }
                }
            }
            Head::Waiting | Head::Outside => return false,
            Head::Running(run) => {
                if self.lane.health.0.get().is_some() {
                    run.stop();
                }
                if !run.is_over || run.workers > 0 {
                    return false;
                }
                Head::Ended
            }
            Head::Ended => {
                signal(&task.done);
                self.tasks.pop_front();
                Head::Waiting
            }
        };
        true
    }
}
