//! Marks in streams, to wait for and to time.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::scheduler::Fence;
use crate::{Context, Error, Id, Result};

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
}

impl Event {
    /// An event that has not been recorded, and so counts as complete.
    pub fn new(context: Arc<Context>, timing: Timing) -> Arc<Event> {
        Arc::new(Event {
            id: Id::fresh(),
            context,
            timing,
            recording: Mutex::new(Recording::Never),
        })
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
        let is_done = self.fence()?.is_none_or(|fence| fence.is_done());
        self.context.check()?;
        if is_done { Ok(()) } else { Err(Error::NotReady) }
    }

    /// Waits for the work before it.
    pub fn synchronize(&self) -> Result<()> {
        self.context.device().scheduler.wait(self.fence()?.as_slice());
        self.context.after_waiting()
    }

    /// The host's time from `start` to this event, in milliseconds.
    pub fn milliseconds_since(&self, start: &Event) -> Result<f32> {
        let timed = |event: &Event| {
            let fence = event.fence()?.filter(|_| event.timing == Timing::Enabled);
            fence.ok_or(Error::InvalidHandle("the event is untimed, or was never recorded"))
        };
        self.context.check()?;
        let (start, end) = timed(start)?.time().zip(timed(self)?.time()).ok_or(Error::NotReady)?;
        // A difference that would be negative is zero, so one of the two always is.
        Ok(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }

    /// The end of the real work before it.
    pub(crate) fn fence(&self) -> Result<Option<Arc<Fence>>> {
        match self.recording() {
            Recording::Never => Ok(None),
            Recording::InStream(fence) => Ok(Some(fence)),
            Recording::Captured(id, _) => Err(self.context.device().captures.refuse_event(id)),
        }
    }

    pub(crate) fn recording(&self) -> Recording {
        self.recording.lock().clone()
    }

    pub(crate) fn set(&self, recording: Recording) {
        *self.recording.lock() = recording;
    }
}
