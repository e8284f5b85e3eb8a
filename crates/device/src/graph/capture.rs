//! Stream capture: work that is submitted to a stream becomes nodes of a graph instead of running.

use std::cell::Cell;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Graph, Node};
use crate::event::Recording;
use crate::scheduler::{Health, Lane};
use crate::{Error, Event, Id, Ordering, Result, Stream, Work};

/// Whose calls that a graph could not repeat, such as `cudaMalloc`, a capture forbids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    /// Every thread's.
    Global,
    /// Those of the thread that began it.
    ThreadLocal,
    /// No one's.
    Relaxed,
}

thread_local! {
    static THREAD: Id = Id::fresh();
    static THREAD_MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
}

impl CaptureMode {
    /// Sets which captures this thread heeds, and returns the earlier setting.
    pub fn set_for_this_thread(self) -> CaptureMode {
        THREAD_MODE.replace(self)
    }
}

/// A breach of the rules of capture. Most of them spoil the capture too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum CaptureError {
    #[error("the stream is capturing already, or is not capturing")]
    WrongState,
    #[error("a capture is under way, and a graph cannot hold this call")]
    Forbidden,
    #[error("an earlier error spoiled the capture")]
    Spoiled,
    #[error("the wait would merge two captures")]
    Merge,
    #[error("another stream began the capture")]
    Unmatched,
    #[error("work that forked from the capturing stream has not joined it again")]
    Unjoined,
    #[error("a capturing stream cannot wait for work outside its capture")]
    Isolation,
    #[error("the legacy stream would wait for a capturing stream")]
    Implicit,
    #[error("the event was last recorded in a capture")]
    CapturedEvent,
    #[error("another thread began the capture")]
    WrongThread,
}

/// The capture that a stream is in.
pub struct CaptureInfo {
    /// The same for all its streams.
    pub id: Id,
    /// What it has built so far.
    pub graph: Arc<Graph>,
    /// The nodes that this stream's next node will depend on.
    pub tips: Vec<Id>,
    /// Whether it can now only be ended.
    pub is_spoiled: bool,
}

/// The captures under way, on any device.
#[derive(Default)]
pub(crate) struct Captures(Mutex<Vec<Capture>>);

struct Capture {
    id: Id,
    graph: Arc<Graph>,
    mode: CaptureMode,
    thread: Id,
    is_spoiled: bool,
    /// The first is the stream that began it.
    members: Vec<Member>,
}

struct Member {
    lane: Lane,
    tips: Vec<Id>,
}

impl Capture {
    fn member(&self, lane: &Lane) -> Option<usize> {
        self.members.iter().position(|member| member.lane.is(lane))
    }

    fn spoil<T>(&mut self, why: CaptureError) -> Result<T> {
        self.is_spoiled = true;
        Err(why.into())
    }

    fn add(&mut self, member: usize, node: Node) -> Result<()> {
        let tips = &mut self.members[member].tips;
        *tips = vec![self.graph.add(node, tips)?];
        Ok(())
    }

    fn depend(&mut self, member: usize, nodes: &[Id]) {
        let tips = &mut self.members[member].tips;
        for node in nodes {
            tips.extend((!tips.contains(node)).then_some(node));
        }
    }
}

impl Captures {
    /// Spoils every capture that `is_broken` picks, and fails if there is one.
    fn forbid(&self, why: CaptureError, is_broken: impl Fn(&Capture) -> bool) -> Result<()> {
        let mut captures = self.0.lock();
        let broken = captures.iter_mut().filter(|capture| is_broken(capture));
        broken.map(|capture| capture.spoil(why)).fold(Ok(()), Result::and)
    }

    /// Gives up the captures that were begun in streams that no longer exist.
    pub fn abandon(&self, is_gone: impl Fn(&Lane) -> bool) {
        self.0.lock().retain(|capture| !is_gone(&capture.members[0].lane));
    }

    /// Guards a call that takes effect at once, and so would be missing from a graph.
    pub fn check_uncapturable_call(&self) -> Result<()> {
        let (thread, heeded) = (THREAD.with(|id| *id), THREAD_MODE.get());
        self.forbid(CaptureError::Forbidden, |capture| match (capture.mode, heeded) {
            (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
            (CaptureMode::Global, CaptureMode::Global) => true,
            _ => capture.thread == thread,
        })
    }

    pub fn check_context_wait(&self, context: &Arc<Health>) -> Result<()> {
        self.forbid(CaptureError::Forbidden, |capture| capture.members[0].lane.is_in(context))
    }

    /// Guards running, or waiting for, real work in a stream.
    pub fn check_stream_use(&self, lane: &Lane) -> Result<()> {
        self.forbid(CaptureError::Forbidden, |capture| capture.member(lane).is_some())?;
        self.forbid(CaptureError::Implicit, |capture| {
            capture.members.iter().any(|member| member.lane.is_ordered_with(lane))
        })
    }

    /// The error for waiting on the host for an event that was recorded in a capture.
    pub fn refuse_event(&self, capture: Id) -> Error {
        let refusal = self.forbid(CaptureError::CapturedEvent, |other| other.id == capture).err();
        refusal.unwrap_or(Error::InvalidValue("the event was last recorded in a capture"))
    }

    /// Works on the capture that a stream is in, if it is in one.
    fn with<R>(
        &self,
        lane: &Lane,
        work: impl FnOnce(&mut Capture, usize) -> Result<R>,
    ) -> Result<Option<R>> {
        let mut captures = self.0.lock();
        match captures.iter_mut().find_map(|capture| Some((capture.member(lane)?, capture))) {
            None => Ok(None),
            Some((_, capture)) if capture.is_spoiled => Err(CaptureError::Spoiled.into()),
            Some((member, capture)) => work(capture, member).map(Some),
        }
    }

    /// Adds a node if the stream is capturing, and says whether it is.
    pub fn add(&self, lane: &Lane, node: impl FnOnce() -> Result<Node>) -> Result<bool> {
        Ok(self.with(lane, |capture, member| capture.add(member, node()?))?.is_some())
    }

    /// Takes `work` into a capture if it belongs in one, and says whether it does.
    pub fn intercept(&self, lane: &Lane, work: &Work) -> Result<bool> {
        match work {
            Work::Record(event) => {
                let record = |capture: &mut Capture, member: usize| {
                    event
                        .set(Recording::Captured(capture.id, capture.members[member].tips.clone()));
                    Ok(())
                };
                Ok(self.with(lane, record)?.is_some())
            }
            Work::Wait(event) => self.wait(lane, event),
            _ => self.add(lane, || Ok(Node::Work(work.clone()))),
        }
    }

    fn wait(&self, lane: &Lane, event: &Event) -> Result<bool> {
        let recording = event.recording();
        let wait_within = |capture: &mut Capture, member| match &recording {
            Recording::Never => Ok(()),
            Recording::InStream(_) => capture.spoil(CaptureError::Isolation),
            Recording::Captured(other, _) if *other != capture.id => {
                capture.spoil(CaptureError::Merge)
            }
            Recording::Captured(_, tips) => {
                capture.depend(member, tips);
                Ok(())
            }
        };
        if self.with(lane, wait_within)?.is_some() {
            return Ok(true);
        }
        let Recording::Captured(id, tips) = recording else { return Ok(false) };
        let mut captures = self.0.lock();
        let capture = captures.iter_mut().find(|capture| capture.id == id);
        let capture = capture.ok_or(Error::InvalidValue("the event's capture has ended"))?;
        if lane.ordering == Ordering::Legacy {
            return capture.spoil(CaptureError::Implicit);
        }
        capture.members.push(Member { lane: lane.clone(), tips });
        Ok(true)
    }
}

impl Stream {
    /// Starts to capture into `graph`, after its nodes `tips`.
    pub fn begin_capture(&self, graph: Arc<Graph>, tips: Vec<Id>, mode: CaptureMode) -> Result<()> {
        if self.ordering() == Ordering::Legacy {
            return Err(CaptureError::Forbidden.into());
        }
        tips.iter().try_for_each(|&tip| graph.node(tip).map(drop))?;
        let mut captures = self.captures().0.lock();
        if captures.iter().any(|capture| capture.member(&self.lane).is_some()) {
            return Err(CaptureError::WrongState.into());
        }
        let (id, thread) = (Id::fresh(), THREAD.with(|id| *id));
        let members = vec![Member { lane: self.lane.clone(), tips }];
        captures.push(Capture { id, graph, mode, thread, is_spoiled: false, members });
        Ok(())
    }

    /// Ends the capture that this stream began.
    pub fn end_capture(&self) -> Result<Arc<Graph>> {
        let mut captures = self.captures().0.lock();
        let index = captures.iter().position(|capture| capture.member(&self.lane).is_some());
        let index = index.ok_or(CaptureError::WrongState)?;
        if captures[index].member(&self.lane) != Some(0) {
            return captures[index].spoil(CaptureError::Unmatched);
        }
        let Capture { graph, mode, thread, is_spoiled, members, .. } = captures.remove(index);
        let joined = graph.ancestry(&members[0].tips);
        if is_spoiled {
            Err(CaptureError::Spoiled.into())
        } else if mode != CaptureMode::Relaxed && thread != THREAD.with(|id| *id) {
            Err(CaptureError::WrongThread.into())
        } else if !members.iter().flat_map(|member| &member.tips).all(|tip| joined.contains(tip)) {
            Err(CaptureError::Unjoined.into())
        } else {
            Ok(graph)
        }
    }

    /// Gives up any capture that it began. Its work still runs.
    pub fn close(&self) {
        self.captures().abandon(|lane| lane.is(&self.lane));
    }

    /// The capture that it is in.
    pub fn capture(&self) -> Option<CaptureInfo> {
        self.captures().0.lock().iter().find_map(|capture| {
            let tips = capture.members[capture.member(&self.lane)?].tips.clone();
            let (id, graph, is_spoiled) = (capture.id, capture.graph.clone(), capture.is_spoiled);
            Some(CaptureInfo { id, graph, tips, is_spoiled })
        })
    }

    /// Sets the nodes that its next captured node will depend on.
    pub fn set_capture_tips(&self, tips: &[Id]) -> Result<()> {
        let set = |capture: &mut Capture, member: usize| {
            tips.iter().try_for_each(|&tip| capture.graph.node(tip).map(drop))?;
            capture.members[member].tips.clear();
            capture.depend(member, tips);
            Ok(())
        };
        self.captures().with(&self.lane, set)?.ok_or(CaptureError::WrongState.into())
    }

    /// Makes a node of `work` if the stream is capturing, even of an event's record or wait, which
    /// would otherwise only make edges. Says whether it is capturing.
    pub fn capture_as_node(&self, work: &Work) -> Result<bool> {
        self.captures().add(&self.lane, || Ok(Node::Work(work.clone())))
    }
}
