//! Stream-ordered allocation, and its pools.

use parking_lot::Mutex;
use warplift_device::{Id, Pool};

use super::managed::Location;
use super::prelude::*;
use super::stream::StreamHandle;

type PoolHandle = Handle<Arc<Pool>>;

/// The pools that the program has made.
static POOLS: Table<Arc<Pool>> = Table::refusing_with(Status::INVALID_VALUE);

/// The pool that has taken the default pool's place.
static CURRENT: Mutex<Option<Arc<Pool>>> = Mutex::new(None);

/// The kinds of reuse across streams that the program has forbidden. We never do any of them.
static FORBIDDEN_REUSE: Mutex<Vec<(Id, u32)>> = Mutex::new(Vec::new());

const REUSE_POLICIES: std::ops::RangeInclusive<u32> = 1..=3;
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED: u32 = 5;
const RESERVED_PEAK: u32 = 6;
const USED: u32 = 7;
const USED_PEAK: u32 = 8;

pub(super) const PINNED_ALLOCATION: u32 = 1;
pub(super) const READ_WRITE_ACCESS: u32 = 3;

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
    /// Those of the default pool.
    pub const DEFAULT: PoolProperties = PoolProperties {
        allocation_type: PINNED_ALLOCATION,
        handle_types: 0,
        location: Location::DEVICE,
        windows_security: Address(0),
        max_bytes: 0,
        reserved: [0; 56],
    };

    pub fn check(&self) -> Result {
        ensure(self.allocation_type == PINNED_ALLOCATION, "a pool's memory must be pinned")?;
        ensure(self.location == Location::DEVICE, "a pool must be on device 0")?;
        if self.handle_types != 0 {
            return Err(unsupported("pools that are shared between processes"));
        }
        Ok(())
    }
}

/// `cudaMemAccessDesc` and `CUmemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Access {
    pub location: Location,
    pub rights: u32,
}

fn pool(call: Call, handle: PoolHandle) -> Result<Arc<Pool>> {
    let default = call.device()?.default_pool();
    if handle == Handle::of(default.id()) { Ok(default.clone()) } else { POOLS.get(handle) }
}

fn current(call: Call) -> Result<PoolHandle> {
    let default = call.device()?.default_pool();
    Ok(Handle::of(CURRENT.lock().as_ref().unwrap_or(default).id()))
}

#[entry(cudaMallocAsync, cuMemAllocAsync, ptsz)]
fn allocate(call: Call, out: Out<Address>, bytes: u64, stream: StreamHandle) -> Result {
    allocate_from(call, out, bytes, current(call)?, stream)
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
    out.set_with(|| Ok(Address(if bytes == 0 { 0 } else { stream.allocate(&pool, bytes)? })))
}

#[entry(cudaFreeAsync, cuMemFreeAsync, ptsz)]
fn free(call: Call, address: Address, stream: StreamHandle) -> Result {
    let stream = call.stream(stream)?;
    if address.0 == 0 { Ok(()) } else { Ok(stream.free(address.0)?) }
}

#[entry(cudaDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool)]
fn get_default(call: Call, out: Out<PoolHandle>, device: Ordinal) -> Result {
    out.set(Handle::of(call.device_at(device)?.default_pool().id()))
}

#[entry(cudaDeviceGetMemPool, cuDeviceGetMemPool)]
fn get_current(call: Call, out: Out<PoolHandle>, device: Ordinal) -> Result {
    call.device_at(device)?;
    out.set(current(call)?)
}

#[entry(cudaDeviceSetMemPool, cuDeviceSetMemPool)]
fn set_current(call: Call, device: Ordinal, handle: PoolHandle) -> Result {
    call.device_at(device)?;
    *CURRENT.lock() = Some(pool(call, handle)?);
    Ok(())
}

#[entry(cudaMemPoolCreate, cuMemPoolCreate)]
fn create(call: Call, out: Out<PoolHandle>, properties: In<PoolProperties>) -> Result {
    let properties = properties.get()?;
    properties.check()?;
    out.set_with(|| {
        let max_bytes = Some(properties.max_bytes).filter(|&bytes| bytes != 0);
        let pool = call.device()?.memory().create_pool(max_bytes);
        Ok(POOLS.insert(pool.id(), pool))
    })
}

#[entry(cudaMemPoolDestroy, cuMemPoolDestroy)]
fn destroy(_: Call, handle: PoolHandle) -> Result {
    let id = POOLS.remove(handle)?.id();
    CURRENT.lock().take_if(|current| current.id() == id);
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
    pool(call, handle)?;
    ensure(from.get()? == Location::DEVICE, "only device 0 can use a pool")?;
    out.set(READ_WRITE_ACCESS)
}

#[entry(cudaMemPoolSetAccess, cuMemPoolSetAccess)]
fn set_access(call: Call, handle: PoolHandle, accesses: In<Access>, count: usize) -> Result {
    pool(call, handle)?;
    let is_as_before = |a: &Access| a.location == Location::DEVICE && a.rights == READ_WRITE_ACCESS;
    ensure(accesses.array(count)?.iter().all(is_as_before), "a pool's own device keeps full access")
}
