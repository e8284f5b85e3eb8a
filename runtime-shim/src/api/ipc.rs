//! Memory and events that are shared between processes.

use warplift_device::{Event, ExportedMemory, Holder, SharedFile};

use super::event::{EVENTS, EventHandle, event};
use super::prelude::*;

/// `cudaIpcMemHandle_t` or `cudaIpcEventHandle_t`: 64 bytes that the program passes on as they are.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct IpcHandle<T, const SPARE_BYTES: usize> {
    pub contents: T,
    spare: [u8; SPARE_BYTES],
}

impl<T, const SPARE_BYTES: usize> IpcHandle<T, SPARE_BYTES> {
    pub fn of(contents: T) -> Self {
        IpcHandle { contents, spare: [0; _] }
    }
}

type MemoryIpcHandle = IpcHandle<ExportedMemory, { 64 - size_of::<ExportedMemory>() }>;
type EventIpcHandle = IpcHandle<SharedFile, { 64 - size_of::<SharedFile>() }>;

#[entry(cudaIpcGetMemHandle, cuIpcGetMemHandle)]
fn export_memory(call: Call, out: Out<MemoryIpcHandle>, address: Address) -> Result {
    let is_plain = call.memory()?.find(address.0).is_some_and(|it| it.holder == Holder::Program);
    ensure(is_plain, "only plain device memory has such a handle")?;
    out.set_with(|| Ok(IpcHandle::of(call.context()?.export(address.0)?)))
}

#[entry(cudaIpcOpenMemHandle, cuIpcOpenMemHandle, cuIpcOpenMemHandle_v2)]
fn open_memory(call: Call, out: Out<Address>, handle: MemoryIpcHandle, flags: u32) -> Result {
    const ENABLE_PEER_ACCESS: u32 = 1;
    known_flags(flags, ENABLE_PEER_ACCESS)?;
    out.set_with(|| Ok(Address(call.memory()?.import(call.context()?.id(), handle.contents)?)))
}

#[entry(cudaIpcCloseMemHandle, cuIpcCloseMemHandle)]
fn close_memory(call: Call, address: Address) -> Result {
    Ok(call.context()?.close_import(address.0)?)
}

#[entry(cudaIpcGetEventHandle, cuIpcGetEventHandle)]
fn export_event(call: Call, out: Out<EventIpcHandle>, handle: EventHandle) -> Result {
    out.set(IpcHandle::of(event(call, handle)?.export()?))
}

#[entry(cudaIpcOpenEventHandle, cuIpcOpenEventHandle)]
fn open_event(call: Call, out: Out<EventHandle>, handle: EventIpcHandle) -> Result {
    let event = Event::import(call.context()?, handle.contents)?;
    out.set_with(|| Ok(EVENTS.insert(event.id(), event)))
}
