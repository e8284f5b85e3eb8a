//! Virtual memory management.

use std::os::fd::{IntoRawFd, RawFd};

use warplift_device::{Device, Id, MAPPING_GRANULE_BYTES, PhysicalMemory, Traits};

use super::location::{Access, Location, access_flags};
use super::pool::PINNED_ALLOCATION;
use super::prelude::*;
use crate::contexts;
use crate::handles::References;

type PhysicalHandle = Handle<Arc<PhysicalMemory>>;

static HELD: References<Arc<PhysicalMemory>> = References::new();

/// An id that nothing has.
const NO_CONTEXT: Id = Id(0);

/// The one type of handle that memory is shared by.
pub(super) const BY_DESCRIPTOR: u32 = 1;

/// Checks a set of `CUmemAllocationHandleType`s, and says whether it asks for sharing.
pub(super) fn is_shared(handle_types: u32) -> Result<bool> {
    match handle_types {
        0 | BY_DESCRIPTOR => Ok(handle_types == BY_DESCRIPTOR),
        _ => Err(Error::new(Status::NOT_SUPPORTED, "memory is shared only by file descriptor")),
    }
}

pub(super) fn check_is_descriptor(handle_type: u32) -> Result {
    ensure(is_shared(handle_type)?, "the type of handle is missing")
}

/// `CUmemAllocationProp`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    windows_metadata: Address,
    compression: u8,
    /// RDMA and the like, which a GPU may decline too.
    wishes: [u8; 7],
}

impl Properties {
    /// Checks them, and gives the device that they name.
    fn device(self, call: Call) -> Result<&'static Arc<Device>> {
        ensure(self.allocation_type == PINNED_ALLOCATION, "the memory must be pinned")?;
        self.location.device(call)
    }
}

fn hold(physical: Arc<PhysicalMemory>) -> PhysicalHandle {
    HELD.add(physical.id(), physical, 1)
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
    let properties = properties.get()?;
    let (device, is_shareable) = (properties.device(call)?, is_shared(properties.handle_types)?);
    let traits = Traits { is_shareable, is_compressible: properties.compression != 0 };
    out.set_with(|| Ok(hold(device.memory().create_physical(bytes, traits)?)))
}

#[entry(cuMemRetainAllocationHandle)]
fn retain(call: Call, out: Out<PhysicalHandle>, address: Address) -> Result {
    out.set_with(|| Ok(hold(call.device()?.memory().mapping(address.0)?.physical)))
}

#[entry(cuMemRelease)]
fn release(_: Call, handle: PhysicalHandle) -> Result {
    HELD.release(handle, 1)
}

#[entry(cuMemGetAllocationPropertiesFromHandle)]
fn properties(_: Call, out: Out<Properties>, handle: PhysicalHandle) -> Result {
    let physical = HELD.get(handle)?;
    out.set(Properties {
        allocation_type: PINNED_ALLOCATION,
        handle_types: if physical.traits().is_shareable { BY_DESCRIPTOR } else { 0 },
        location: Location::numbered(physical.device().into()),
        windows_metadata: Address(0),
        compression: physical.traits().is_compressible.into(),
        wishes: [0; _],
    })
}

#[entry(cuMemExportToShareableHandle)]
fn export(_: Call, out: Out<RawFd>, handle: PhysicalHandle, kind: u32, flags: u64) -> Result {
    known_flags(flags, 0).and(check_is_descriptor(kind))?;
    out.set_with(|| Ok(HELD.get(handle)?.export()?.into_raw_fd()))
}

#[entry(cuMemImportFromShareableHandle)]
fn import(call: Call, out: Out<PhysicalHandle>, descriptor: RawFd, kind: u32) -> Result {
    check_is_descriptor(kind)?;
    out.set_with(|| Ok(hold(call.device()?.memory().import_physical(descriptor)?)))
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
    Ok(call.device()?.memory().map_physical(start.0, bytes, HELD.get(handle)?)?)
}

/// Mappings belong to no context, so this needs none, and waits for all.
#[entry(cuMemUnmap)]
fn unmap(call: Call, start: Address, bytes: u64) -> Result {
    let memory = call.device()?.memory();
    // A fault is for its context's own calls to report.
    contexts::all().iter().for_each(|context| _ = context.wait_until_idle());
    Ok(memory.unmap_physical(start.0, bytes)?)
}

#[entry(cuMemSetAccess)]
fn set_access(
    call: Call,
    start: Address,
    bytes: u64,
    accesses: In<Access>,
    count: usize,
) -> Result {
    let context = call.context().map_or(NO_CONTEXT, |context| context.id());
    for access in accesses.array(count)? {
        let (device, rights) = access.read(call)?;
        device.memory().set_rights(context, start.0, bytes, rights)?;
    }
    Ok(())
}

#[entry(cuMemGetAccess)]
fn access(call: Call, out: Out<u64>, from: In<Location>, address: Address) -> Result {
    let device = from.get()?.device(call)?;
    out.set(access_flags(device.memory().mapping(address.0)?.rights(device.id())).into())
}
