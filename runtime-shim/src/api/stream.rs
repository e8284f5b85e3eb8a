//! Streams, and their attributes.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use warplift_device::{Id, Ordering, Stream, Work};

use super::launch::{AttributeValue, attribute};
use super::prelude::*;
use crate::call::DefaultStream;
use crate::contexts::{self, ContextHandle};

pub(super) type StreamHandle = Handle<Stream>;

pub(super) static STREAMS: Table<Stream> = Table::new();

/// The attributes that have been set, by stream and attribute. None of them affects a result.
static HINTS: Mutex<BTreeMap<(Id, u32), AttributeValue>> = Mutex::new(BTreeMap::new());

const LEGACY: StreamHandle = Handle::from_bits(1);
const PER_THREAD: StreamHandle = Handle::from_bits(2);
const NON_BLOCKING: u32 = 1;

thread_local! {
    static OWN_STREAM: Id = Id::fresh();
}

impl Call {
    /// The stream that a handle names, in a context that has had no fault.
    pub(super) fn stream(self, handle: StreamHandle) -> Result<Stream> {
        let default = match self.default_stream {
            DefaultStream::Legacy => LEGACY,
            DefaultStream::PerThread => PER_THREAD,
        };
        let handle = if handle == Handle::NULL { default } else { handle };
        if handle == LEGACY {
            return Ok(Stream::legacy(self.context()?));
        }
        if handle == PER_THREAD {
            return Ok(Stream::new(self.context()?, OWN_STREAM.with(|id| *id), Ordering::Blocking));
        }
        self.device()?;
        let stream = STREAMS.get(handle)?;
        stream.context().check()?;
        Ok(stream)
    }

    /// Queues work, or a list of it, in a stream.
    pub(super) fn submit(
        self,
        stream: StreamHandle,
        work: impl IntoIterator<Item = Work>,
    ) -> Result {
        let stream = self.stream(stream)?;
        Ok(work.into_iter().try_for_each(|work| stream.submit(work))?)
    }

    /// Does work in the default stream, as the calls without "Async" do.
    pub(super) fn perform(self, work: impl IntoIterator<Item = Work>) -> Result {
        let stream = self.stream(Handle::NULL)?;
        Ok(work.into_iter().try_for_each(|work| stream.perform(work))?)
    }
}

#[entry(cudaStreamCreate)]
fn create(call: Call, out: Out<StreamHandle>) -> Result {
    create_with_flags(call, out, 0)
}

#[entry(cudaStreamCreateWithFlags, cuStreamCreate)]
fn create_with_flags(call: Call, out: Out<StreamHandle>, flags: u32) -> Result {
    create_with_priority(call, out, flags, 0)
}

#[entry(cudaStreamCreateWithPriority, cuStreamCreateWithPriority)]
fn create_with_priority(call: Call, out: Out<StreamHandle>, flags: u32, priority: i32) -> Result {
    let context = call.context()?;
    known_flags(flags, NON_BLOCKING)?;
    let ordering = if flags == NON_BLOCKING { Ordering::NonBlocking } else { Ordering::Blocking };
    let stream = Stream::new(context, Id::fresh(), ordering).with_priority(priority);
    out.set_with(|| Ok(STREAMS.insert(stream.id(), stream)))
}

#[entry(cudaStreamDestroy, cuStreamDestroy, cuStreamDestroy_v2)]
fn destroy(call: Call, stream: StreamHandle) -> Result {
    call.device()?;
    let stream = STREAMS.remove(stream)?;
    stream.close();
    HINTS.lock().retain(|&(owner, _), _| owner != stream.id());
    Ok(())
}

#[entry(cudaStreamQuery, cuStreamQuery, ptsz)]
fn query(call: Call, stream: StreamHandle) -> Result {
    Ok(call.stream(stream)?.query()?)
}

#[entry(cudaStreamSynchronize, cuStreamSynchronize, ptsz)]
fn synchronize(call: Call, stream: StreamHandle) -> Result {
    Ok(call.stream(stream)?.synchronize()?)
}

#[entry(cudaDeviceGetStreamPriorityRange, cuCtxGetStreamPriorityRange)]
fn priority_range(call: Call, least: Out<i32>, greatest: Out<i32>) -> Result {
    greatest.set_if_wanted(call.gpu()?.greatest_stream_priority);
    least.set_if_wanted(0);
    Ok(())
}

#[entry(cudaStreamGetPriority, cuStreamGetPriority, ptsz)]
fn priority(call: Call, stream: StreamHandle, out: Out<i32>) -> Result {
    out.set(call.stream(stream)?.priority())
}

#[entry(cudaStreamGetFlags, cuStreamGetFlags, ptsz)]
fn flags(call: Call, stream: StreamHandle, out: Out<u32>) -> Result {
    out.set(if call.stream(stream)?.ordering() == Ordering::NonBlocking { NON_BLOCKING } else { 0 })
}

#[entry(cudaStreamGetId, cuStreamGetId, ptsz)]
fn id(call: Call, stream: StreamHandle, out: Out<u64>) -> Result {
    out.set(call.stream(stream)?.id().0)
}

#[entry(cudaStreamGetDevice, cuStreamGetDevice, ptsz)]
fn device(call: Call, stream: StreamHandle, out: Out<Ordinal>) -> Result {
    out.set(call.stream(stream)?.context().device().id().into())
}

#[entry(cuStreamGetCtx, ptsz)]
fn context(call: Call, stream: StreamHandle, out: Out<ContextHandle>) -> Result {
    out.set(contexts::handle_of(call.stream(stream)?.context().id()))
}

#[entry(cuStreamGetCtx_v2, ptsz)]
fn contexts(
    call: Call,
    stream: StreamHandle,
    out: Out<ContextHandle>,
    green: Out<Address>,
) -> Result {
    green.set_if_wanted(Address(0));
    context(call, stream, out)
}

const STREAM_ATTRIBUTES: [u32; 5] = [
    attribute::ACCESS_POLICY_WINDOW,
    attribute::SYNCHRONIZATION_POLICY,
    attribute::PRIORITY,
    attribute::MEMORY_DOMAIN_MAP,
    attribute::MEMORY_DOMAIN,
];

fn read_attribute(stream: &Stream, which: u32) -> Result<AttributeValue> {
    const AUTOMATIC_POLICY: u32 = 1;
    ensure(STREAM_ATTRIBUTES.contains(&which), "a stream has no such attribute")?;
    let unset = match which {
        attribute::PRIORITY => return Ok(AttributeValue::of(stream.priority().cast_unsigned())),
        attribute::SYNCHRONIZATION_POLICY => AttributeValue::of(AUTOMATIC_POLICY),
        _ => AttributeValue::of(0),
    };
    Ok(HINTS.lock().get(&(stream.id(), which)).copied().unwrap_or(unset))
}

fn write_attribute(stream: &Stream, which: u32, value: AttributeValue) -> Result {
    ensure(STREAM_ATTRIBUTES.contains(&which), "a stream has no such attribute")?;
    if which != attribute::PRIORITY {
        HINTS.lock().insert((stream.id(), which), value);
    } else if STREAMS.find(Handle::of(stream.id())).is_some() {
        STREAMS.insert(stream.id(), stream.clone().with_priority(value.words[0].cast_signed()));
    }
    Ok(())
}

#[entry(cudaStreamGetAttribute, cuStreamGetAttribute, ptsz)]
fn get_attribute(call: Call, stream: StreamHandle, which: u32, out: Out<AttributeValue>) -> Result {
    out.set(read_attribute(&call.stream(stream)?, which)?)
}

#[entry(cudaStreamSetAttribute, cuStreamSetAttribute, ptsz)]
fn set_attribute(
    call: Call,
    stream: StreamHandle,
    which: u32,
    value: In<AttributeValue>,
) -> Result {
    write_attribute(&call.stream(stream)?, which, value.get()?)
}

#[entry(cudaStreamCopyAttributes, cuStreamCopyAttributes, ptsz)]
fn copy_attributes(call: Call, to: StreamHandle, from: StreamHandle) -> Result {
    let (to, from) = (call.stream(to)?, call.stream(from)?);
    let copy = |which| write_attribute(&to, which, read_attribute(&from, which)?);
    STREAM_ATTRIBUTES.into_iter().try_for_each(copy)
}
