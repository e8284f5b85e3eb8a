//! Marks in streams, to wait for and to time.

use std::sync::Arc;

use parking_lot::Mutex;
use warplift_check::Checker;

use crate::checking::tell;
use crate::scheduler::{Action, Fence, Fences, Job};
use crate::shared_event::SharedEvent;
use crate::timeline::Stamp;
use crate::work::{job, polling_job};
use crate::{Context, Error, Id, Ordering, Result, SharedFile, Stream};

/// Whether an event can be timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// It can.
    Enabled,
    /// It can only be waited for.
    Disabled,
}

/// Where an event was last recorded.
#[derive(Clone)]
pub(crate) enum Recording {
    Never,
    InStream(Arc<Fence>),
    /// In this capture, after these nodes.
    Captured(Id, Vec<Id>),
}

/// The place in a stream where it was last recorded.
pub struct Event {
    id: Id,
    context: Arc<Context>,
    timing: Timing,
    recording: Mutex<Recording>,
    /// The simulated time of its latest recording, in a timed run.
    stamp: Mutex<Option<Stamp>>,
    shared: Option<Arc<SharedEvent>>,
}

impl Event {
    /// An event that has not been recorded, and so counts as complete.
    pub fn new(context: Arc<Context>, timing: Timing) -> Arc<Event> {
        Event::with(context, timing, None)
    }

    /// An untimed event that other processes can open.
    pub fn new_shared(context: Arc<Context>) -> Result<Arc<Event>> {
        Ok(Event::with(context, Timing::Disabled, Some(SharedEvent::new()?)))
    }

    /// Opens another process's event.
    pub fn import(context: Arc<Context>, source: SharedFile) -> Result<Arc<Event>> {
        Ok(Event::with(context, Timing::Disabled, Some(SharedEvent::open(source)?)))
    }

    fn with(context: Arc<Context>, timing: Timing, shared: Option<SharedEvent>) -> Arc<Event> {
        let (recording, shared) = (Mutex::new(Recording::Never), shared.map(Arc::new));
        Arc::new(Event {
            id: Id::fresh(),
            context,
            timing,
            recording,
            stamp: Mutex::default(),
            shared,
        })
    }

    /// What another process needs to open it.
    pub fn export(&self) -> Result<SharedFile> {
        let unshared = Error::InvalidHandle("the event was not made for other processes");
        self.shared.as_deref().map(SharedEvent::export).ok_or(unshared)
    }

    /// Its id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Succeeds if the work before it has ended.
    pub fn query(&self) -> Result<()> {
        let is_done = match &self.shared {
            Some(shared) => shared
                .has_ended(shared.latest_recording())
                .then(|| tell(Checker::note_signal))
                .is_some(),
            None => self.fence()?.is_none_or(|fence| fence.is_seen_done()),
        };
        self.context.check()?;
        if is_done { Ok(()) } else { Err(Error::NotReady) }
    }

    /// Waits for the work before it.
    pub fn synchronize(&self) -> Result<()> {
        self.context.device().scheduler.wait(self.fence()?.as_slice());
        self.context.after_waiting()
    }

    /// The milliseconds from `start` to this event: simulated in a timed run, and else the host's.
    pub fn milliseconds_since(&self, start: &Event) -> Result<f32> {
        let timed = |event: &Event| {
            let fence = event.fence()?.filter(|_| event.timing == Timing::Enabled);
            fence.ok_or(Error::InvalidHandle("the event is untimed, or was never recorded"))
        };
        self.context.check()?;
        if start.context.device().id() != self.context.device().id() {
            return Err(Error::InvalidHandle("the events are on different devices"));
        }
        let stamps = [start, self].map(|event| event.stamp.lock().clone());
        let (start, end) = timed(start)?.time().zip(timed(self)?.time()).ok_or(Error::NotReady)?;
        if let (Some(timeline), [Some(start), Some(end)]) =
            (self.context.device().timeline(), stamps)
        {
            return Ok(timeline.milliseconds_between(&start, &end));
        }
        // A difference that would be negative is zero, so one of the two always is.
        Ok(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }

    /// The end of the real work before it.
    pub(crate) fn fence(&self) -> Result<Option<Arc<Fence>>> {
        match (self.recording(), &self.shared) {
            (Recording::Captured(id, _), _) => Err(self.context.device().captures.refuse_event(id)),
            (_, Some(shared)) => Ok(Some(self.watch(shared.clone()))),
            (Recording::InStream(fence), None) => Ok(Some(fence)),
            (Recording::Never, None) => Ok(None),
        }
    }

    /// Follows the latest recording in any process, from a stream of its own.
    fn watch(&self, shared: Arc<SharedEvent>) -> Arc<Fence> {
        let ticket = shared.latest_recording();
        let wait = Action::Job(polling_job(move || shared.has_ended(ticket)));
        let watcher = Stream::new(self.context.clone(), Id::fresh(), Ordering::NonBlocking);
        self.context.device().scheduler.submit(&watcher.lane, wait, Fences::new())
    }

    /// Tells other processes of a recording, and gives the job that tells them of its end.
    pub(crate) fn begin_shared_recording(&self) -> Option<Arc<dyn Job>> {
        let shared = self.shared.clone()?;
        let ticket = shared.begin_recording();
        Some(job(move || shared.end(ticket)))
    }

    /// Notes the simulated time of a recording that is being submitted.
    pub(crate) fn stamp(&self) {
        if self.timing == Timing::Enabled {
            let device = self.context.device();
            device.on_timeline(|timeline, id| *self.stamp.lock() = Some(timeline.add_event(id)));
        }
    }

    pub(crate) fn recording(&self) -> Recording {
        self.recording.lock().clone()
    }

    pub(crate) fn set(&self, recording: Recording) {
        *self.recording.lock() = recording;
    }
}
