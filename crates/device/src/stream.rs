//! Ordered queues of work.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use warplift_check::{Checker, Moment};

use crate::checking::{checker, judged_job, tell};
use crate::error::ensure;
use crate::event::Recording;
use crate::graph::Captures;
use crate::library_call::LibraryJob;
use crate::saved::recorder;
use crate::scheduler::{Action, Fence, Fences, Lane, Scheduler};
use crate::timeline::{Issuer, Movement, Submission};
use crate::work::job;
use crate::{
    Context, Error, Event, Holder, Id, KernelLaunch, MemoryKind, Node, Pool, Result, Transfer, Work,
};

/// A pageable source up to this size is set aside, so that its copy need not wait for the stream.
const MAX_STAGED_BYTES: u64 = 1 << 20;

/// How a stream relates to the legacy default stream of its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    /// It is that stream.
    Legacy,
    /// Each waits for the other's earlier work.
    Blocking,
    /// Neither waits.
    NonBlocking,
    /// It and every other stream of every device wait for each other's earlier work.
    Exclusive,
}

/// The name of a queue. The scheduler keeps a queue only while it has work, so dropping every
/// copy of this loses nothing.
#[derive(Clone)]
pub struct Stream {
    context: Arc<Context>,
    pub(crate) lane: Lane,
}

impl Stream {
    /// The stream of `context` that `id` names, at the least urgent priority.
    pub fn new(context: Arc<Context>, id: Id, ordering: Ordering) -> Stream {
        let lane = Lane {
            id,
            context: context.id(),
            branch: None,
            health: context.health.clone(),
            ordering,
            priority: 0,
        };
        Stream { context, lane }
    }

    /// The legacy default stream of `context`.
    pub fn legacy(context: Arc<Context>) -> Stream {
        let id = context.id();
        Stream::new(context, id, Ordering::Legacy)
    }

    pub(crate) fn exclusive(context: Arc<Context>) -> Stream {
        Stream::new(context, Id::fresh(), Ordering::Exclusive)
    }

    /// The same stream at another priority, clamped to the device's range. Lower goes first.
    pub fn with_priority(mut self, priority: i32) -> Stream {
        let greatest = self.context.device().gpu().greatest_stream_priority;
        self.lane.priority = priority.max(greatest).min(0);
        self
    }

    /// Its id.
    pub fn id(&self) -> Id {
        self.lane.id
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// How it relates to the legacy default stream.
    pub fn ordering(&self) -> Ordering {
        self.lane.ordering
    }

    /// Its priority.
    pub fn priority(&self) -> i32 {
        self.lane.priority
    }

    /// Queues or captures `work`. A copy to or from pageable memory may wait, as on hardware.
    pub fn submit(&self, work: Work) -> Result<()> {
        self.context.check()?;
        if self.captures().intercept(&self.lane, &work)? {
            return Ok(());
        }
        self.captures().check_stream_use(&self.lane)?;
        match work {
            Work::Copy(copy) => match copy.kinds() {
                (Some(_), Some(_)) => self.enqueue(Work::Copy(copy), Issuer::Host),
                (Some(_), None) if copy.bytes() <= MAX_STAGED_BYTES => {
                    self.enqueue(Work::Copy(copy.staged()), Issuer::Host)
                }
                _ => self.move_in_turn(copy.movement(), |moment| copy.run(moment)),
            },
            _ => self.enqueue(work, Issuer::Host),
        }
    }

    /// Does `work` as CUDA's calls without "Async" do: whatever the host could see of it is done
    /// on return, and a transfer within device memory is only queued.
    pub fn perform(&self, work: Work) -> Result<()> {
        const DEVICE: Option<MemoryKind> = Some(MemoryKind::Device);
        self.captures().check_stream_use(&self.lane)?;
        match &work {
            Work::Copy(copy) if copy.kinds() != (DEVICE, DEVICE) => {
                self.move_in_turn(copy.movement(), |moment| copy.run(moment))
            }
            Work::Copy(copy) if self.leaves_context(copy) => {
                Stream::exclusive(self.context.clone())
                    .move_in_turn(copy.movement(), |moment| copy.run(moment))
            }
            Work::Fill(fill) if fill.kind() != DEVICE => {
                self.move_in_turn(fill.movement(), |moment| fill.run(moment))
            }
            _ => self.enqueue(work, Issuer::Host),
        }
    }

    /// CUDA orders a copy between contexts, and so between devices, with all the work of both.
    fn leaves_context(&self, copy: &Transfer) -> bool {
        let (device, (to, from, _)) = (self.context.device(), copy.geometry());
        let mut ends = [to, from].into_iter().filter_map(|end| device.memory().find(end.address));
        ends.any(|end| {
            let is_anothers = end.holder == Holder::Program && end.context != self.context.id();
            is_anothers || end.device != device.id()
        })
    }

    /// Succeeds if all its work has ended.
    pub fn query(&self) -> Result<()> {
        self.captures().check_stream_use(&self.lane)?;
        let is_idle = self.scheduler().tails_of_stream(&self.lane).is_empty();
        self.context.check()?;
        is_idle.then(|| self.note_end_seen()).ok_or(Error::NotReady)
    }

    /// Waits for the work that it has now.
    pub fn synchronize(&self) -> Result<()> {
        self.captures().check_stream_use(&self.lane)?;
        self.scheduler().wait(&self.scheduler().tails_of_stream(&self.lane));
        self.note_end_seen();
        self.context.after_waiting()
    }

    fn note_end_seen(&self) {
        tell(|checker| checker.reach_end_of_stream(self.lane.checked()));
    }

    /// Tells the checker something when its turn comes, if there is a checker.
    fn tell_in_turn(&self, news: impl Fn(&Checker, &Moment) + Send + Sync + 'static) {
        let Some(checker) = checker() else { return };
        let job = judged_job(move |moment| moment.into_iter().for_each(|it| news(checker, it)));
        self.scheduler().submit(&self.lane, Action::Job(job), Fences::new());
    }

    pub(crate) fn note_allocation(&self, range: Range<u64>) {
        self.tell_in_turn(move |checker, moment| checker.allocate_in_stream(moment, range.clone()));
    }

    /// Allocates device memory for the work that is queued from now on.
    pub fn allocate(&self, pool: &Pool, bytes: u64) -> Result<u64> {
        let (memory, context) = (self.context.device().memory(), self.context.id());
        if self.capture().is_none() {
            let address = memory.allocate_from(pool, context, self.id(), bytes)?;
            self.note_allocation(address..address + bytes);
            return Ok(address);
        }
        let allocated = memory.allocate_for_graph(context, bytes, &pool.peers())?;
        self.captures().add(&self.lane, || Ok(Node::Allocate(allocated.clone())))?;
        Ok(allocated.range().start)
    }

    /// Frees device memory once the work that is queued so far has ended.
    pub fn free(&self, address: u64) -> Result<()> {
        let device = self.context.device();
        let memory = device.memory();
        let kind = memory.freeable(address)?.kind;
        ensure(kind == MemoryKind::Device, "only device memory is freed in stream order")?;
        if self.captures().add(&self.lane, || Node::freeing(memory, address))? {
            return Ok(());
        }
        let of_graph = memory.free_if_of_graph(address)?;
        self.tell_in_turn(move |checker, moment| checker.free_in_stream(moment, address));
        if let Some(of_graph) = of_graph {
            self.keep(of_graph);
            return Ok(());
        }
        memory.free_after(address, device.default_pool(), self.id(), self.mark(None))
    }

    /// Drops `value` once the work that is queued so far has ended, outside the scheduler's lock.
    pub(crate) fn keep(&self, value: impl Send + 'static) {
        let value = Mutex::new(Some(value));
        let release = job(move || drop(value.lock().take()));
        self.scheduler().submit(&self.lane, Action::Job(release), Fences::new());
    }

    pub(crate) fn enqueue(&self, work: Work, issuer: Issuer) -> Result<()> {
        self.context.device().on_timeline(|timeline, device| {
            timeline.add_work(device, &work, self.submission(issuer))
        });
        let action = match work {
            Work::Kernel(launch) => return self.launch(launch, &self.context, issuer),
            Work::Library(call) => {
                recorder().inspect(|it| it.pass_over(call.name(), "a library's call has no PTX"));
                let memory = self.context.device().memory().map().clone();
                Action::Job(Arc::new(LibraryJob::new(call, memory)))
            }
            Work::Copy(copy) => Action::Job(copy.into_job()),
            Work::Fill(fill) => Action::Job(fill.into_job()),
            Work::Write(word, value) => Action::Job(word.write_job(value)),
            Work::WaitUntil(word, how, value) => Action::Job(word.wait_job(how, value)),
            Work::Host(function) => {
                let health = self.lane.health.clone();
                Action::Host(Box::new(move || function.call(health.check())))
            }
            Work::Record(event) if event.context().id() != self.context.id() => {
                return Err(Error::InvalidHandle("the event belongs to another context"));
            }
            Work::Record(event) => {
                self.record(&event);
                return Ok(());
            }
            Work::Wait(event) => return event.fence().map(|fence| _ = self.mark(fence)),
        };
        self.scheduler().submit(&self.lane, action, Fences::new());
        Ok(())
    }

    pub(crate) fn launch(
        &self,
        launch: KernelLaunch,
        context: &Arc<Context>,
        issuer: Issuer,
    ) -> Result<()> {
        let function = launch.function().clone();
        let admission = recorder().map(|recorder| recorder.admit(&launch, context));
        let queue = |ticket| {
            let mut job = launch.into_job(context, ticket)?;
            if let Some(admission) = &admission {
                job = admission.record(job);
            }
            self.scheduler().submit(&self.lane, Action::Job(job), Fences::new());
            Ok(())
        };
        let device = context.device();
        match device.timeline() {
            Some(timeline) => timeline.add_launch(
                device.id(),
                &function.declaration().name,
                self.submission(issuer),
                queue,
            ),
            None => queue(None),
        }
    }

    fn submission(&self, issuer: Issuer) -> Submission {
        Submission { issuer, stream: (self.ordering() != Ordering::Legacy).then_some(self.id()) }
    }

    pub(crate) fn record(&self, event: &Event) {
        if let Some(announce) = event.begin_shared_recording() {
            self.scheduler().submit(&self.lane, Action::Job(announce), Fences::new());
        }
        event.stamp();
        event.set(Recording::InStream(self.mark(None)));
    }

    fn move_in_turn(&self, movement: Movement, work: impl FnOnce(Option<&Moment>)) -> Result<()> {
        let device = self.context.device();
        device.on_timeline(|timeline, id| timeline.add_movement(id, movement, Issuer::Host));
        self.run_in_turn(work)
    }

    pub(crate) fn run_in_turn(&self, work: impl FnOnce(Option<&Moment>)) -> Result<()> {
        self.scheduler().run_in_turn(&self.lane, work);
        self.context.after_waiting()
    }

    pub(crate) fn mark(&self, after: Option<Arc<Fence>>) -> Arc<Fence> {
        self.scheduler().submit(&self.lane, Action::Mark, after.into_iter().collect())
    }

    pub(crate) fn scheduler(&self) -> &Scheduler {
        &self.context.device().scheduler
    }

    pub(crate) fn captures(&self) -> &Captures {
        &self.context.device().captures
    }
}
