//! What a pointer points to.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use warplift_device::{Allocation, Holder, Id, MAPPING_GRANULE_BYTES, Memory, MemoryKind};

use super::location::{NO_DEVICE, access_flags};
use super::managed::PageAdvice;
use super::mapping::BY_DESCRIPTOR;
use super::pool_sharing::sharing;
use super::prelude::*;
use crate::contexts;

const UNREGISTERED_MEMORY: u32 = 0;
const HOST_MEMORY: u32 = 1;
const DEVICE_MEMORY: u32 = 2;
const MANAGED_MEMORY: u32 = 3;

/// What the program has said about an allocation, and may ask for again. None of it has an effect
/// on results.
#[derive(Default)]
pub(super) struct Notes {
    pub host_flags: u32,
    pub pages: Vec<PageAdvice>,
    has_blocking_copies: bool,
}

/// By allocation, each with the id of its context.
static NOTES: Mutex<BTreeMap<Id, (Id, Notes)>> = Mutex::new(BTreeMap::new());

pub(super) fn with_notes<R>(allocation: &Allocation, work: impl FnOnce(&mut Notes) -> R) -> R {
    work(&mut NOTES.lock().entry(allocation.id).or_insert((allocation.context, Notes::default())).1)
}

pub(super) fn forget_notes(allocation: Id) {
    NOTES.lock().remove(&allocation);
}

pub(super) fn forget_notes_of(context: Id) {
    NOTES.lock().retain(|_, (owner, _)| *owner != context);
}

/// The part of `cudaPointerAttributes` that CUDA 12 and 13 share.
#[repr(C)]
struct RuntimeAttributes {
    kind: u32,
    device: i32,
    on_device: Address,
    on_host: Address,
}

#[entry(cudaPointerGetAttributes)]
fn runtime_attributes(call: Call, out: Out<RuntimeAttributes>, address: Address) -> Result {
    let null = Address(0);
    let memory = call.memory()?;
    let found = memory.find(address.0);
    let (kind, on_host) = match found.map(|allocation| allocation.kind) {
        None => (UNREGISTERED_MEMORY, address),
        Some(MemoryKind::Pinned) => (HOST_MEMORY, address),
        Some(MemoryKind::Device) => (DEVICE_MEMORY, null),
        Some(MemoryKind::Managed) => (MANAGED_MEMORY, address),
    };
    let on_device = if found.is_some() && memory.reaches(address.0) { address } else { null };
    out.set(RuntimeAttributes { kind, device: device_of(found), on_device, on_host })
}

fn device_of(found: Option<Allocation>) -> i32 {
    found.map_or(NO_DEVICE, |allocation| Ordinal::from(allocation.device).0)
}

const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const PEER_TOKENS: u32 = 5;
const SYNC_MEMOPS: u32 = 6;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const HAS_LEGACY_IPC: u32 = 10;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const IS_MAPPED: u32 = 13;
const HANDLE_TYPES: u32 = 14;
const IS_RDMA_CAPABLE: u32 = 15;
const ACCESS_FLAGS: u32 = 16;
const POOL: u32 = 17;
const MAPPING_SIZE: u32 = 18;
const MAPPING_START: u32 = 19;
const BLOCK_ID: u32 = 20;
const CAN_DECOMPRESS: u32 = 21;

/// Writes an attribute. Memory that is not CUDA's has zeros, and no device.
fn write_attribute(
    memory: &Memory,
    out: Out<Untyped>,
    which: u32,
    address: Address,
    found: Option<Allocation>,
) -> Result {
    let mapping = memory.mapping(address.0).ok();
    let first_page = |a: Allocation| a.start / MAPPING_GRANULE_BYTES * MAPPING_GRANULE_BYTES;
    let int = |of: &dyn Fn(Allocation) -> u32| out.cast().set(found.map_or(0, of));
    let long = |of: &dyn Fn(Allocation) -> u64| out.cast().set(found.map_or(0, of));
    match which {
        CONTEXT => long(&|a| contexts::handle_of(a.context).bits()),
        MEMORY_TYPE => {
            int(&|a| if a.kind == MemoryKind::Pinned { HOST_MEMORY } else { DEVICE_MEMORY })
        }
        DEVICE_POINTER => long(&|_| address.0),
        HOST_POINTER => long(&|a| if a.kind == MemoryKind::Device { 0 } else { address.0 }),
        SYNC_MEMOPS => int(&|a| with_notes(&a, |notes| notes.has_blocking_copies).into()),
        BUFFER_ID => long(&|a| a.id.0),
        IS_MANAGED => int(&|a| (a.kind == MemoryKind::Managed).into()),
        DEVICE_ORDINAL => out.cast().set(device_of(found)),
        RANGE_START => long(&|a| a.start),
        RANGE_SIZE => long(&|a| a.bytes),
        IS_MAPPED => int(&|_| 1),
        IS_RDMA_CAPABLE | CAN_DECOMPRESS => int(&|_| 0),
        HAS_LEGACY_IPC => {
            int(&|a| ((a.kind, a.holder) == (MemoryKind::Device, Holder::Program)).into())
        }
        HANDLE_TYPES => int(&|a| {
            let is_shareable = match a.holder {
                Holder::Pool(pool) => sharing(pool).is_some(),
                _ => mapping.as_ref().is_some_and(|it| it.physical.traits().is_shareable),
            };
            if is_shareable { BY_DESCRIPTOR } else { 0 }
        }),
        ACCESS_FLAGS => int(&|_| access_flags(memory.rights_to(address.0))),
        MAPPING_START => long(&first_page),
        MAPPING_SIZE => long(&|a| a.end().next_multiple_of(MAPPING_GRANULE_BYTES) - first_page(a)),
        BLOCK_ID => long(&|a| mapping.as_ref().map_or(a.id, |it| it.physical.id()).0),
        POOL => long(&|a| match a.holder {
            Holder::Pool(pool) => Handle::<()>::of(pool).bits(),
            _ => 0,
        }),
        PEER_TOKENS => Err(unsupported("tokens for RDMA")),
        _ => Err(invalid("there is no such attribute")),
    }
}

fn find(call: Call, address: Address) -> Result<Allocation> {
    call.device()?.memory().find(address.0).ok_or(invalid("the address is not CUDA's"))
}

#[entry(cuPointerGetAttribute)]
fn attribute(call: Call, out: Out<Untyped>, which: u32, address: Address) -> Result {
    let allocation = find(call, address)?;
    let is_absent = which == HOST_POINTER && allocation.kind == MemoryKind::Device;
    ensure(!is_absent, "device memory has no host address")?;
    write_attribute(call.device()?.memory(), out, which, address, Some(allocation))
}

#[entry(cuPointerGetAttributes)]
fn attributes(
    call: Call,
    count: u32,
    which: In<u32>,
    outs: In<Out<Untyped>>,
    address: Address,
) -> Result {
    let memory = call.device()?.memory();
    let found = memory.find(address.0);
    let mut requests = which.array(count as usize)?.iter().zip(outs.array(count as usize)?);
    requests.try_for_each(|(&which, &out)| write_attribute(memory, out, which, address, found))
}

#[entry(cuPointerSetAttribute)]
fn set_attribute(call: Call, value: In<u32>, which: u32, address: Address) -> Result {
    ensure(which == SYNC_MEMOPS, "the attribute cannot be set")?;
    let is_set = value.get()? != 0;
    with_notes(&find(call, address)?, |notes| notes.has_blocking_copies = is_set);
    Ok(())
}
