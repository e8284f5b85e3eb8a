//! What belongs to one grid: its streams, events, parameter buffers and threads' last errors.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplift_lower::{FaultKind, Host, RuntimeCall, SystemCall, Thread};

use super::calls::Invocation;
use super::family::{Family, Place, Request, Turn};
use super::tasks::TaskId;
use super::{Failure, Reply, Status, require};
use crate::memory::DeviceScratch;
use crate::{Function, Id, Shape};

/// The last of the handles for a default stream: null, legacy and per-thread.
const LAST_DEFAULT_STREAM: u64 = 2;
const TAIL_STREAM: u64 = 3;
const FIRE_AND_FORGET_STREAM: u64 = 4;

/// The runtime, as one grid sees it.
pub(super) struct Caller {
    family: Weak<Family>,
    objects: Mutex<Objects>,
}

pub(super) struct Objects {
    place: Place,
    /// The latest task of each block's default stream.
    block_streams: FxHashMap<[u32; 3], Option<TaskId>>,
    /// The latest task of each named stream.
    streams: FxHashMap<u64, Option<TaskId>>,
    /// The task that each event stands for.
    events: FxHashMap<u64, Option<TaskId>>,
    pub buffers: FxHashMap<u64, ParameterBuffer>,
    pub last_errors: FxHashMap<Thread, Status>,
}

/// Memory for the arguments of a launch.
pub(super) struct ParameterBuffer {
    pub memory: DeviceScratch,
    /// The launch, if that was given with the request for the buffer.
    pub launch: Option<(Arc<Function>, Shape)>,
}

impl Caller {
    pub fn new(family: Weak<Family>, place: Place) -> Caller {
        let (block_streams, streams, events, buffers, last_errors) = Default::default();
        let objects = Objects { place, block_streams, streams, events, buffers, last_errors };
        Caller { family, objects: Mutex::new(objects) }
    }
}

impl Host for Caller {
    fn system_call(
        &self,
        call: SystemCall,
        args: &[u64],
        thread: Thread,
    ) -> Result<u64, FaultKind> {
        use RuntimeCall::{GetErrorName, GetErrorString, GetParameterBuffer, GetParameterBufferV2};
        let (SystemCall::Runtime(call), Some(family)) = (call, self.family.upgrade()) else {
            return Err(FaultKind::Internal);
        };
        let objects = &mut *self.objects.lock();
        match (Invocation { family: &family, objects, thread }).answer(call, args) {
            Ok(result) => Ok(result),
            Err(Failure::Fault(kind)) => Err(kind),
            Err(Failure::Status(status)) => {
                objects.last_errors.insert(thread, status);
                let gives_pointer = matches!(
                    call,
                    GetErrorName | GetErrorString | GetParameterBuffer | GetParameterBufferV2
                );
                Ok(if gives_pointer { 0 } else { status as u64 })
            }
        }
    }
}

impl Objects {
    pub fn create_stream(&mut self) -> u64 {
        create(&mut self.streams)
    }

    pub fn create_event(&mut self) -> u64 {
        create(&mut self.events)
    }

    pub fn destroy_stream(&mut self, stream: u64) -> Reply {
        require(self.streams.remove(&stream).is_some(), Status::InvalidHandle)
    }

    pub fn destroy_event(&mut self, event: u64) -> Reply {
        require(self.events.remove(&event).is_some(), Status::InvalidHandle)
    }

    /// The latest task of a stream, of those in which events have a meaning.
    fn latest(&mut self, stream: u64, thread: Thread) -> Reply<&mut Option<TaskId>> {
        match stream {
            ..=LAST_DEFAULT_STREAM => Ok(self.block_streams.entry(thread.block).or_default()),
            TAIL_STREAM | FIRE_AND_FORGET_STREAM => Err(Status::InvalidValue.into()),
            _ => Ok(self.streams.get_mut(&stream).ok_or(Status::InvalidHandle)?),
        }
    }
}

/// No two grids have the same handle, so one that is passed to a child is noticed.
fn create(table: &mut FxHashMap<u64, Option<TaskId>>) -> u64 {
    let handle = FIRE_AND_FORGET_STREAM + Id::fresh().0;
    table.insert(handle, None);
    handle
}

impl Invocation<'_> {
    pub fn submit(&mut self, stream: u64, request: Request) -> Reply {
        let turn = match stream {
            TAIL_STREAM => Turn::Tail,
            FIRE_AND_FORGET_STREAM => Turn::After([None; 2]),
            _ => return self.append(stream, None, request),
        };
        self.family.submit(self.objects.place, turn, request).map(drop)
    }

    pub fn record(&mut self, event: u64, stream: u64) -> Reply {
        let latest = *self.objects.latest(stream, self.thread)?;
        *self.objects.events.get_mut(&event).ok_or(Status::InvalidHandle)? = latest;
        Ok(())
    }

    pub fn wait(&mut self, stream: u64, event: u64) -> Reply {
        let recorded = *self.objects.events.get(&event).ok_or(Status::InvalidHandle)?;
        self.append(stream, recorded, Request::Join)
    }

    fn append(&mut self, stream: u64, also_after: Option<TaskId>, request: Request) -> Reply {
        let place = self.objects.place;
        let latest = self.objects.latest(stream, self.thread)?;
        *latest = Some(self.family.submit(place, Turn::After([*latest, also_after]), request)?);
        Ok(())
    }
}
