//! Stream-ordered allocation, and its pools.

use parking_lot::Mutex;
use warplift_device::{Device, DeviceId, Id, Pool, Rights};
use warplift_gpu::DeviceCount;

use super::location::{Access, Location, access_flags};
use super::mapping::is_shared;
use super::memory::close_if_imported;
use super::pool_sharing::{SHARED, Sharing, sharing};
use super::prelude::*;
use super::stream::StreamHandle;

pub(super) type PoolHandle = Handle<Arc<Pool>>;

/// The pools that the program has made.
pub(super) static POOLS: Table<Arc<Pool>> = Table::refusing_with(Status::INVALID_VALUE);

/// For each device, the pool that has taken the default pool's place.
static CURRENT: Mutex<[Option<Arc<Pool>>; DeviceCount::MAX]> = Mutex::new([const { None }; _]);

/// The kinds of reuse across streams that the program has forbidden. We never do any of them.
static FORBIDDEN_REUSE: Mutex<Vec<(Id, u32)>> = Mutex::new(Vec::new());

const REUSE_POLICIES: std::ops::RangeInclusive<u32> = 1..=3;
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED: u32 = 5;
const RESERVED_PEAK: u32 = 6;
const USED: u32 = 7;
const USED_PEAK: u32 = 8;

pub(super) const PINNED_ALLOCATION: u32 = 1;
const MANAGED_ALLOCATION: u32 = 2;

/// `cudaMemPoolProps` and `CUmemPoolProps`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct PoolProperties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    windows_security: Address,
    max_bytes: u64,
    reserved: [u8; 56],
}

impl PoolProperties {
    /// Those of a device's default pool.
    pub fn of(device: DeviceId) -> PoolProperties {
        PoolProperties {
            allocation_type: PINNED_ALLOCATION,
            handle_types: 0,
            location: Location::numbered(device.into()),
            windows_security: Address(0),
            max_bytes: 0,
            reserved: [0; 56],
        }
    }

    /// Checks them, and gives the device that they name.
    pub fn device(&self, call: Call) -> Result<&'static Arc<Device>> {
        ensure(self.allocation_type == PINNED_ALLOCATION, "a pool's memory must be pinned")?;
        self.location.device(call)
    }
}

fn pool(call: Call, handle: PoolHandle) -> Result<Arc<Pool>> {
    let mut defaults = call.devices()?.iter().map(|device| device.default_pool());
    let default = defaults.find(|pool| handle == Handle::of(pool.id()));
    default.map_or_else(|| POOLS.get(handle), |pool| Ok(pool.clone()))
}

fn current(device: &Device) -> PoolHandle {
    Handle::of(CURRENT.lock()[device.id().index()].as_ref().unwrap_or(device.default_pool()).id())
}

#[entry(cudaMallocAsync, cuMemAllocAsync, ptsz)]
fn allocate(call: Call, out: Out<Address>, bytes: u64, stream: StreamHandle) -> Result {
    allocate_from(call, out, bytes, current(call.stream(stream)?.context().device()), stream)
}

#[entry(cudaMallocFromPoolAsync, cuMemAllocFromPoolAsync, ptsz)]
fn allocate_from(
    call: Call,
    out: Out<Address>,
    bytes: u64,
    from: PoolHandle,
    stream: StreamHandle,
) -> Result {
    let (pool, stream) = (pool(call, from)?, call.stream(stream)?);
    ensure(
        !matches!(sharing(pool.id()), Some(Sharing::Imports(_))),
        "an imported pool allocates nothing",
    )?;
    out.set_with(|| Ok(Address(if bytes == 0 { 0 } else { stream.allocate(&pool, bytes)? })))
}

#[entry(cudaFreeAsync, cuMemFreeAsync, ptsz)]
fn free(call: Call, address: Address, stream: StreamHandle) -> Result {
    let stream = call.stream(stream)?;
    if address.0 != 0 && !close_if_imported(stream.context(), address)? {
        stream.free(address.0)?;
    }
    Ok(())
}

#[entry(cudaDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool)]
fn get_default(call: Call, out: Out<PoolHandle>, device: Ordinal) -> Result {
    out.set(Handle::of(call.device_at(device)?.default_pool().id()))
}

#[entry(cudaDeviceGetMemPool, cuDeviceGetMemPool)]
fn get_current(call: Call, out: Out<PoolHandle>, device: Ordinal) -> Result {
    out.set(current(call.device_at(device)?))
}

#[entry(cudaDeviceSetMemPool, cuDeviceSetMemPool)]
fn set_current(call: Call, device: Ordinal, handle: PoolHandle) -> Result {
    let (device, pool) = (call.device_at(device)?.id(), pool(call, handle)?);
    ensure(pool.device() == device, "the pool is on another device")?;
    CURRENT.lock()[device.index()] = Some(pool);
    Ok(())
}

/// The device whose pools serve allocations of some type at some location.
fn serving(call: Call, location: In<Location>, allocation_type: u32) -> Result<Ordinal> {
    if allocation_type == MANAGED_ALLOCATION {
        return Err(unsupported("pools of managed memory"));
    }
    ensure(allocation_type == PINNED_ALLOCATION, "there is no such type of allocation")?;
    Ok(location.get()?.device(call)?.id().into())
}

#[entry(cudaMemGetDefaultMemPool, cuMemGetDefaultMemPool)]
fn get_default_at(call: Call, out: Out<PoolHandle>, location: In<Location>, kind: u32) -> Result {
    get_default(call, out, serving(call, location, kind)?)
}

#[entry(cudaMemGetMemPool, cuMemGetMemPool)]
fn get_current_at(call: Call, out: Out<PoolHandle>, location: In<Location>, kind: u32) -> Result {
    get_current(call, out, serving(call, location, kind)?)
}

#[entry(cudaMemSetMemPool, cuMemSetMemPool)]
fn set_current_at(call: Call, location: In<Location>, kind: u32, handle: PoolHandle) -> Result {
    set_current(call, serving(call, location, kind)?, handle)
}

#[entry(cudaMemPoolCreate, cuMemPoolCreate)]
fn create(call: Call, out: Out<PoolHandle>, properties: In<PoolProperties>) -> Result {
    let properties = properties.get()?;
    let device = properties.device(call)?;
    out.set_with(|| {
        let is_shared = is_shared(properties.handle_types)?;
        let max_bytes = Some(properties.max_bytes).filter(|&bytes| bytes != 0);
        let pool = device.memory().create_pool(max_bytes);
        SHARED.lock().extend(is_shared.then_some((pool.id(), Sharing::Exports)));
        Ok(POOLS.insert(pool.id(), pool))
    })
}

#[entry(cudaMemPoolDestroy, cuMemPoolDestroy)]
fn destroy(_: Call, handle: PoolHandle) -> Result {
    let pool = POOLS.remove(handle)?;
    let id = pool.id();
    CURRENT.lock()[pool.device().index()].take_if(|current| current.id() == id);
    SHARED.lock().remove(&id);
    FORBIDDEN_REUSE.lock().retain(|&(pool, _)| pool != id);
    Ok(())
}

#[entry(cudaMemPoolTrimTo, cuMemPoolTrimTo)]
fn trim(call: Call, handle: PoolHandle, keep_bytes: u64) -> Result {
    pool(call, handle).map(|pool| pool.trim_to(keep_bytes))
}

#[entry(cudaMemPoolGetAttribute, cuMemPoolGetAttribute)]
fn attribute(call: Call, handle: PoolHandle, which: u32, out: Out<u64>) -> Result {
    let pool = pool(call, handle)?;
    let usage = pool.usage();
    match which {
        RELEASE_THRESHOLD => out.set(usage.release_threshold),
        RESERVED => out.set(usage.reserved),
        RESERVED_PEAK => out.set(usage.reserved_peak),
        USED => out.set(usage.used),
        USED_PEAK => out.set(usage.used_peak),
        _ if REUSE_POLICIES.contains(&which) => {
            out.cast().set(i32::from(!FORBIDDEN_REUSE.lock().contains(&(pool.id(), which))))
        }
        _ => Err(invalid("there is no such attribute")),
    }
}

#[entry(cudaMemPoolSetAttribute, cuMemPoolSetAttribute)]
fn set_attribute(call: Call, handle: PoolHandle, which: u32, value: In<u64>) -> Result {
    let pool = pool(call, handle)?;
    match which {
        RELEASE_THRESHOLD => pool.set_release_threshold(value.get()?),
        RESERVED_PEAK if value.get()? == 0 => pool.reset_reserved_peak(),
        USED_PEAK if value.get()? == 0 => pool.reset_used_peak(),
        _ if REUSE_POLICIES.contains(&which) => {
            let is_forbidden = value.cast::<i32>().get()? == 0;
            let mut forbidden = FORBIDDEN_REUSE.lock();
            forbidden.retain(|&policy| policy != (pool.id(), which));
            forbidden.extend(is_forbidden.then_some((pool.id(), which)));
        }
        _ => return Err(invalid("the attribute cannot be set to that")),
    }
    Ok(())
}

#[entry(cudaMemPoolGetAccess, cuMemPoolGetAccess)]
fn access(call: Call, out: Out<u32>, handle: PoolHandle, from: In<Location>) -> Result {
    let is_open = pool(call, handle)?.is_open_to(from.get()?.device(call)?.id());
    out.set(access_flags(if is_open { Rights::ReadWrite } else { Rights::None }))
}

#[entry(cudaMemPoolSetAccess, cuMemPoolSetAccess)]
fn set_access(call: Call, handle: PoolHandle, accesses: In<Access>, count: usize) -> Result {
    let pool = pool(call, handle)?;
    accesses.array(count)?.iter().try_for_each(|access| {
        let (device, rights) = access.read(call)?;
        ensure(rights != Rights::Read, "a pool cannot be read-only")?;
        Ok(pool.set_open_to(device.id(), rights == Rights::ReadWrite)?)
    })
}
