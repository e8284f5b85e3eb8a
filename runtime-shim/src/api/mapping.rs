//! Virtual memory management.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use warplift_device::{Device, Id, MAPPING_GRANULE_BYTES, PhysicalMemory};

use super::location::{Access, Location, access_flags};
use super::pool::PINNED_ALLOCATION;
use super::prelude::*;

type PhysicalHandle = Handle<PhysicalMemory>;

/// One element for each reference that the program holds.
static HELD: Mutex<BTreeMap<Id, Vec<Arc<PhysicalMemory>>>> = Mutex::new(BTreeMap::new());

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
    /// Checks them, and gives the device that they name.
    fn device(self, call: Call) -> Result<&'static Arc<Device>> {
        ensure(self.allocation_type == PINNED_ALLOCATION, "the memory must be pinned")?;
        self.location.device(call)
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
    properties.get()?.device(call)?;
    known_flags(option, RECOMMENDED)?;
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
    known_flags(flags, 0)?;
    let device = properties.get()?.device(call)?;
    out.set_with(|| Ok(hold(device.memory().create_physical(bytes)?)))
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
    out.set(Properties {
        allocation_type: PINNED_ALLOCATION,
        handle_types: 0,
        location: Location::numbered(held(handle)?.device().into()),
        windows_metadata: Address(0),
        wishes: 0,
    })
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
        let (device, rights) = access.read(call)?;
        device.memory().set_rights(context.id(), start.0, bytes, rights)?;
    }
    Ok(())
}

#[entry(cuMemGetAccess)]
fn access(call: Call, out: Out<u64>, from: In<Location>, address: Address) -> Result {
    let device = from.get()?.device(call)?;
    out.set(access_flags(device.memory().mapping(address.0)?.rights(device.id())).into())
}
