//! Ordered queues of work.

use std::sync::Arc;

use crate::error::ensure;
use crate::scheduler::{Action, Fence, Fences, Lane, Scheduler};
use crate::work::job;
use crate::{Context, Error, Id, MemoryKind, Pool, Result, Work};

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
}

/// The name of a queue. The scheduler keeps a queue only while it has work, so dropping every
/// copy of this loses nothing.
#[derive(Clone)]
pub struct Stream {
    context: Arc<Context>,
    lane: Lane,
}

impl Stream {
    /// The stream of `context` that `id` names, at the least urgent priority.
    pub fn new(context: Arc<Context>, id: Id, ordering: Ordering) -> Stream {
        let lane = Lane { id, health: context.health.clone(), ordering, priority: 0 };
        Stream { context, lane }
    }

    /// The legacy default stream of `context`.
    pub fn legacy(context: Arc<Context>) -> Stream {
        let id = context.id();
        Stream::new(context, id, Ordering::Legacy)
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

    /// Queues `work`. A copy to or from pageable memory may wait, as on hardware.
    pub fn submit(&self, work: Work) -> Result<()> {
        self.context.check()?;
        let action = match work {
            Work::Kernel(launch) => Action::Job(launch.into_job(&self.context)?),
            Work::Copy(copy) => match copy.kinds() {
                (Some(_), Some(_)) => Action::Job(job(move || copy.run())),
                (Some(_), None) if copy.bytes() <= MAX_STAGED_BYTES => {
                    let staged = copy.staged();
                    Action::Job(job(move || staged.run()))
                }
                _ => return self.run_in_turn(|| copy.run()),
            },
            Work::Fill(fill) => Action::Job(job(move || fill.run())),
            Work::Write(word, value) => Action::Job(word.write_job(value)),
            Work::WaitUntil(word, how, value) => Action::Job(word.wait_job(how, value)),
            Work::Host(function) => {
                let health = self.lane.health.clone();
                Action::Host(Box::new(move || function(health.check())))
            }
            Work::Record(event) => {
                if event.context().id() != self.context.id() {
                    return Err(Error::InvalidHandle("the event belongs to another context"));
                }
                event.set_fence(self.mark(Fences::new()));
                return Ok(());
            }
            Work::Wait(event) => {
                self.mark(event.fence().into_iter().collect());
                return Ok(());
            }
        };
        self.scheduler().submit(&self.lane, action, Fences::new());
        Ok(())
    }

    /// Does `work` as CUDA's calls without "Async" do: whatever the host could see of it is done
    /// on return, and a transfer within device memory is only queued.
    pub fn perform(&self, work: Work) -> Result<()> {
        const DEVICE: Option<MemoryKind> = Some(MemoryKind::Device);
        match &work {
            Work::Copy(copy) if copy.kinds() != (DEVICE, DEVICE) => self.run_in_turn(|| copy.run()),
            Work::Fill(fill) if fill.kind() != DEVICE => self.run_in_turn(|| fill.run()),
            _ => self.submit(work),
        }
    }

    /// Succeeds if all its work has ended.
    pub fn query(&self) -> Result<()> {
        let is_idle = self.scheduler().tails_of_stream(&self.lane).is_empty();
        self.context.check()?;
        if is_idle { Ok(()) } else { Err(Error::NotReady) }
    }

    /// Waits for the work that it has now.
    pub fn synchronize(&self) -> Result<()> {
        self.scheduler().wait(&self.scheduler().tails_of_stream(&self.lane));
        self.context.after_waiting()
    }

    /// Allocates device memory for the work that is queued from now on.
    pub fn allocate(&self, pool: &Pool, bytes: u64) -> Result<u64> {
        self.context.device().memory().allocate_from(pool, self.context.id(), self.id(), bytes)
    }

    /// Frees device memory once the work that is queued so far has ended.
    pub fn free(&self, address: u64) -> Result<()> {
        let device = self.context.device();
        let kind = device.memory().freeable(address)?.kind;
        ensure(kind == MemoryKind::Device, "only device memory is freed in stream order")?;
        let unused = self.mark(Fences::new());
        device.memory().free_after(address, device.default_pool(), self.id(), unused)
    }

    fn run_in_turn(&self, work: impl FnOnce()) -> Result<()> {
        self.scheduler().run_in_turn(&self.lane, work);
        self.context.after_waiting()
    }

    fn mark(&self, after: Fences) -> Arc<Fence> {
        self.scheduler().submit(&self.lane, Action::Mark, after)
    }

    fn scheduler(&self) -> &Scheduler {
        &self.context.device().scheduler
    }
}
