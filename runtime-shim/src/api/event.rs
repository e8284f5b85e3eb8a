//! Events.

use warplift_device::{Event, Timing, Work};

use super::prelude::*;
use super::stream::StreamHandle;

pub(super) type EventHandle = Handle<Arc<Event>>;

pub(super) static EVENTS: Table<Arc<Event>> = Table::new();

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

/// Makes a captured record or wait a node of its own.
const EXTERNAL: u32 = 1;

pub(super) fn event(call: Call, handle: EventHandle) -> Result<Arc<Event>> {
    call.device()?;
    EVENTS.get(handle)
}

#[entry(cudaEventCreate)]
fn create(call: Call, out: Out<EventHandle>) -> Result {
    create_with_flags(call, out, 0)
}

#[entry(cudaEventCreateWithFlags, cuEventCreate)]
fn create_with_flags(call: Call, out: Out<EventHandle>, flags: u32) -> Result {
    let context = call.context()?;
    known_flags(flags, BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS)?;
    let timing = if flags & DISABLE_TIMING == 0 { Timing::Enabled } else { Timing::Disabled };
    let is_shared = flags & INTERPROCESS != 0;
    ensure(!(is_shared && timing == Timing::Enabled), "an interprocess event cannot be timed")?;
    let event = if is_shared { Event::new_shared(context)? } else { Event::new(context, timing) };
    out.set_with(|| Ok(EVENTS.insert(event.id(), event)))
}

#[entry(cudaEventDestroy, cuEventDestroy, cuEventDestroy_v2)]
fn destroy(call: Call, handle: EventHandle) -> Result {
    call.device()?;
    EVENTS.remove(handle).map(drop)
}

fn submit(call: Call, stream: StreamHandle, work: Work, flags: u32) -> Result {
    known_flags(flags, EXTERNAL)?;
    if flags != EXTERNAL {
        return call.submit(stream, work);
    }
    let not_capturing = Error::new(Status::ILLEGAL_STATE, "the stream is not capturing");
    call.stream(stream)?.capture_as_node(&work)?.then_some(()).ok_or(not_capturing)
}

#[entry(cudaEventRecord, cuEventRecord, ptsz)]
fn record(call: Call, handle: EventHandle, stream: StreamHandle) -> Result {
    record_with_flags(call, handle, stream, 0)
}

#[entry(cudaEventRecordWithFlags, cuEventRecordWithFlags, ptsz)]
fn record_with_flags(call: Call, handle: EventHandle, stream: StreamHandle, flags: u32) -> Result {
    submit(call, stream, Work::Record(event(call, handle)?), flags)
}

#[entry(cudaStreamWaitEvent, cuStreamWaitEvent, ptsz)]
fn wait_in_stream(call: Call, stream: StreamHandle, handle: EventHandle, flags: u32) -> Result {
    submit(call, stream, Work::Wait(event(call, handle)?), flags)
}

#[entry(cudaEventQuery, cuEventQuery)]
fn query(call: Call, handle: EventHandle) -> Result {
    Ok(event(call, handle)?.query()?)
}

#[entry(cudaEventSynchronize, cuEventSynchronize)]
fn synchronize(call: Call, handle: EventHandle) -> Result {
    Ok(event(call, handle)?.synchronize()?)
}

#[entry(cudaEventElapsedTime, cudaEventElapsedTime_v2, cuEventElapsedTime, cuEventElapsedTime_v2)]
fn elapsed_time(call: Call, out: Out<f32>, start: EventHandle, end: EventHandle) -> Result {
    out.set_with(|| Ok(event(call, end)?.milliseconds_since(&*event(call, start)?)?))
}
