//! Virtual memory management.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use warplift_device::{Id, MAPPING_GRANULE_BYTES, PhysicalMemory, Rights};

use super::managed::Location;
use super::pool::{Access, PINNED_ALLOCATION, READ_WRITE_ACCESS};
use super::prelude::*;
use crate::console::warn;

type PhysicalHandle = Handle<PhysicalMemory>;

/// One element for each reference that the program holds.
static HELD: Mutex<BTreeMap<Id, Vec<Arc<PhysicalMemory>>>> = Mutex::new(BTreeMap::new());

const NO_ACCESS: u32 = 0;
const READ_ACCESS: u32 = 1;

/// `CUmemAllocationProp`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    windows_metadata: Address,
    /// Compression and RDMA, which a GPU may decline too.
    wishes: u64,
}

impl Properties {
    const GRANTED: Properties = Properties {
        allocation_type: PINNED_ALLOCATION,
        handle_types: 0,
        location: Location::DEVICE,
        windows_metadata: Address(0),
        wishes: 0,
    };

    fn check(self) -> Result {
        ensure(self.allocation_type == PINNED_ALLOCATION, "the memory must be pinned")?;
        ensure(self.location == Location::DEVICE, "the memory must be on device 0")
    }
}

fn hold(physical: Arc<PhysicalMemory>) -> PhysicalHandle {
    let id = physical.id();
    HELD.lock().entry(id).or_default().push(physical);
    Handle::of(id)
}

fn held(handle: PhysicalHandle) -> Result<Arc<PhysicalMemory>> {
    let held = HELD.lock().get(&handle.id()).and_then(|references| references.last().cloned());
    held.ok_or(invalid("the handle is stale or of another kind"))
}

#[entry(cuMemGetAllocationGranularity)]
fn granularity(call: Call, out: Out<u64>, properties: In<Properties>, option: u32) -> Result {
    const RECOMMENDED: u32 = 1;
    call.device()?;
    known_flags(option, RECOMMENDED).and(properties.get()?.check())?;
    out.set(MAPPING_GRANULE_BYTES)
}

#[entry(cuMemAddressReserve)]
fn reserve(
    call: Call,
    out: Out<Address>,
    bytes: u64,
    align: u64,
    _hint: Address,
    flags: u64,
) -> Result {
    known_flags(flags, 0)?;
    out.set_with(|| Ok(Address(call.device()?.memory().reserve(bytes, align)?)))
}

#[entry(cuMemAddressFree)]
fn unreserve(call: Call, start: Address, bytes: u64) -> Result {
    Ok(call.device()?.memory().unreserve(start.0, bytes)?)
}

#[entry(cuMemCreate)]
fn create(
    call: Call,
    out: Out<PhysicalHandle>,
    bytes: u64,
    properties: In<Properties>,
    flags: u64,
) -> Result {
    known_flags(flags, 0).and(properties.get()?.check())?;
    out.set_with(|| Ok(hold(call.device()?.memory().create_physical(bytes)?)))
}

#[entry(cuMemRetainAllocationHandle)]
fn retain(call: Call, out: Out<PhysicalHandle>, address: Address) -> Result {
    out.set_with(|| Ok(hold(call.device()?.memory().mapping(address.0)?.physical)))
}

#[entry(cuMemRelease)]
fn release(_: Call, handle: PhysicalHandle) -> Result {
    held(handle)?;
    let mut held = HELD.lock();
    if held.get_mut(&handle.id()).is_some_and(|left| left.pop().is_some() && left.is_empty()) {
        held.remove(&handle.id());
    }
    Ok(())
}

#[entry(cuMemGetAllocationPropertiesFromHandle)]
fn properties(_: Call, out: Out<Properties>, handle: PhysicalHandle) -> Result {
    held(handle).and_then(|_| out.set(Properties::GRANTED))
}

#[entry(cuMemMap)]
fn map(
    call: Call,
    start: Address,
    bytes: u64,
    offset: u64,
    handle: PhysicalHandle,
    flags: u64,
) -> Result {
    known_flags(flags, 0)?;
    ensure(offset == 0, "a mapping starts where its memory does")?;
    Ok(call.device()?.memory().map_physical(start.0, bytes, held(handle)?)?)
}

#[entry(cuMemUnmap)]
fn unmap(call: Call, start: Address, bytes: u64) -> Result {
    Ok(call.context()?.unmap(start.0, bytes)?)
}

#[entry(cuMemSetAccess)]
fn set_access(
    call: Call,
    start: Address,
    bytes: u64,
    accesses: In<Access>,
    count: usize,
) -> Result {
    let context = call.context()?;
    for access in accesses.array(count)? {
        ensure(access.location == Location::DEVICE, "only device 0 can be given access")?;
        let rights = match access.rights {
            NO_ACCESS => Rights::None,
            READ_ACCESS => Rights::Read,
            READ_WRITE_ACCESS => Rights::ReadWrite,
            _ => return Err(invalid("there is no such access")),
        };
        context.device().memory().set_rights(context.id(), start.0, bytes, rights)?;
        if rights == Rights::Read {
            warn(&"writes to a read-only mapping will succeed here, and would fault on a GPU");
        }
    }
    Ok(())
}

#[entry(cuMemGetAccess)]
fn access(call: Call, out: Out<u64>, from: In<Location>, address: Address) -> Result {
    ensure(from.get()? == Location::DEVICE, "only device 0 can have access")?;
    let access = match call.device()?.memory().mapping(address.0)?.rights {
        Rights::None => NO_ACCESS,
        Rights::Read => READ_ACCESS,
        Rights::ReadWrite => READ_WRITE_ACCESS,
    };
    out.set(access.into())
}
