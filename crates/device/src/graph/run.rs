//! One launch of a graph, as tasks of a stream.

use std::sync::Arc;

use super::conditional::{Condition, Control};
use super::{Keepsake, Node};
use crate::checking::checker;
use crate::error::ensure;
use crate::exec::{Progress, Worker};
use crate::saved::{Recorder, recorder};
use crate::scheduler::{Action, Fence, Fences, Job};
use crate::timeline::Issuer;
use crate::work::job;
use crate::{Error, FaultKind, KernelFault, Result, Stream, Work};

/// What a launch does, fixed when it is made.
#[derive(Default)]
pub(super) struct Run {
    pub items: Vec<Item>,
    /// In a checked process: the positions of the items that each one depends on.
    pub parents: Vec<Vec<usize>>,
    pub conditions: Vec<Arc<Condition>>,
    pub keepsakes: Vec<Keepsake>,
}

pub(super) enum Item {
    /// Any node that holds no graph.
    Plain(Node),
    Branch(Arc<Branch>),
}

pub(super) struct Branch {
    pub condition: Arc<Condition>,
    pub control: Control,
    pub bodies: Vec<Vec<Item>>,
}

impl Item {
    /// Fails unless it can be in the body of a conditional node.
    pub fn check_suits_body(&self) -> Result<()> {
        use Work::{Copy, Fill, Kernel};
        if let Item::Plain(Node::Work(Work::Library(_))) = self {
            return Err(Error::Unsupported("a library's call in the body of a conditional node"));
        }
        let suits = matches!(
            self,
            Item::Branch(_) | Item::Plain(Node::Empty | Node::Work(Kernel(_) | Copy(_) | Fill(_)))
        );
        ensure(suits, "the body of a conditional node holds only kernels, copies and fills")
    }

    /// Its task in a body, if it does anything.
    fn action(&self) -> Result<Option<Action>> {
        Ok(Some(match self {
            Item::Branch(branch) => branch.clone().action(),
            Item::Plain(Node::Work(Work::Kernel(launch))) => {
                Action::Job(launch.clone().into_job(&launch.function().live_context()?, None)?)
            }
            Item::Plain(Node::Work(Work::Copy(copy))) => Action::Job(copy.clone().into_job()),
            Item::Plain(Node::Work(Work::Fill(fill))) => Action::Job(fill.into_job()),
            Item::Plain(_) => return Ok(None),
        }))
    }

    /// Queues it, and adds what it needs until then to `keepsakes`.
    fn submit(self, stream: &Stream, keepsakes: &mut Vec<Keepsake>) -> Result<()> {
        match self {
            Item::Branch(branch) => {
                recorder().inspect(|recorder| branch.leave_out_of(recorder));
                stream.scheduler().submit(&stream.lane, branch.action(), Fences::new());
            }
            // A graph's kernels may be on several devices.
            Item::Plain(Node::Work(Work::Kernel(launch))) => {
                let context = launch.function().live_context()?;
                stream.launch(launch, &context, Issuer::Device)?;
            }
            Item::Plain(Node::Work(Work::Record(event))) => stream.record(&event),
            Item::Plain(Node::Work(work)) => stream.enqueue(work, Issuer::Device)?,
            Item::Plain(Node::Allocate(memory)) => {
                stream.note_allocation(memory.range());
                memory.bring_to_life();
                keepsakes.push(memory);
            }
            Item::Plain(Node::Free(address)) => stream.free(address)?,
            Item::Plain(Node::Empty | Node::Child(_) | Node::Conditional(_)) => {}
        }
        Ok(())
    }
}

impl Branch {
    fn leave_out_of(&self, recorder: &Recorder) {
        for item in self.bodies.iter().flatten() {
            match item {
                Item::Branch(inner) => inner.leave_out_of(recorder),
                Item::Plain(Node::Work(Work::Kernel(launch))) => {
                    let reason = "it is in the body of a conditional graph node";
                    recorder.pass_over(&launch.function().declaration().name, reason);
                }
                Item::Plain(_) => {}
            }
        }
    }

    fn action(self: Arc<Self>) -> Action {
        let mut has_chosen = false;
        Action::Unfold(Box::new(move || {
            let is_over =
                std::mem::replace(&mut has_chosen, true) && self.control != Control::While;
            let body = self.bodies.get(self.control.choose(self.condition.get()));
            let Some(body) = body.filter(|_| !is_over) else { return Vec::new() };
            let action = |item: &Item| item.action().unwrap_or_else(|error| Some(failing(&error)));
            let mut actions: Vec<_> = body.iter().filter_map(action).collect();
            // An empty loop must pass through a worker, or it would spin under the queues' lock.
            actions.extend(actions.is_empty().then(|| Action::Job(job(|| ()))));
            actions
        }))
    }
}

/// By now the call that launched the graph has returned, so an error can only be a fault.
fn failing(error: &Error) -> Action {
    struct Failing(KernelFault);
    impl Job for Failing {
        fn work(&self, _: &mut Worker) -> Progress {
            Progress::Finished(Err(self.0.clone()))
        }
    }
    let message = format!("a conditional node cannot run its body: {error}");
    Action::Job(Arc::new(Failing(KernelFault { kind: FaultKind::Unsupported, message })))
}

impl Run {
    /// Queues it behind `after`, and returns its end.
    pub fn submit(self, stream: &Stream, after: Option<Arc<Fence>>) -> Result<Arc<Fence>> {
        let Run { items, parents, conditions, mut keepsakes } = self;
        let (scheduler, device) = (stream.scheduler(), stream.context().device());
        // Both must know the order of all work when it is queued.
        let is_observed = checker().is_some() || device.timeline().is_some();
        if is_observed && items.iter().any(|item| matches!(item, Item::Branch(_))) {
            return Err(Error::Unsupported("conditional graph nodes in a timed or checked run"));
        }
        stream.captures().check_stream_use(&stream.lane)?;
        device.on_timeline(|timeline, device| timeline.add_graph_launch(device));
        let (start, mut ends) = (stream.mark(after), Fences::new());
        if !conditions.is_empty() {
            keepsakes.push(Arc::new(conditions.clone()));
            let reset = job(move || conditions.iter().for_each(|condition| condition.reset()));
            scheduler.submit(&stream.lane, Action::Job(reset), Fences::new());
        }
        for (position, item) in items.into_iter().enumerate() {
            let Some(parents) = parents.get(position) else {
                item.submit(stream, &mut keepsakes)?;
                continue;
            };
            let mut branch = stream.clone();
            branch.lane.branch = Some(position as u32);
            let before = parents.iter().map(|&parent| &ends[parent]).chain([&start]);
            scheduler.submit(&branch.lane, Action::Mark, before.cloned().collect());
            item.submit(&branch, &mut keepsakes)?;
            ends.push(branch.mark(None));
        }
        if !keepsakes.is_empty() {
            // The graph may be destroyed while this launch still needs them.
            stream.keep(keepsakes);
        }
        Ok(scheduler.submit(&stream.lane, Action::Mark, ends))
    }

    /// Adds its nodes to the capture that the stream is in.
    pub fn capture(self, stream: &Stream) -> Result<()> {
        let graph = stream.capture().map(|capture| capture.graph);
        graph
            .into_iter()
            .for_each(|graph| graph.parts.lock().inherited.extend_from_slice(&self.keepsakes));
        self.items.into_iter().try_for_each(|item| match item {
            Item::Plain(node) => stream.captures().add(&stream.lane, || Ok(node)).map(drop),
            Item::Branch(_) => Err(super::HAS_NO_COPY),
        })
    }
}
