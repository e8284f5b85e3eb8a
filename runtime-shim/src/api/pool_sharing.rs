//! Pools whose allocations other processes map.

use std::collections::BTreeMap;
use std::os::fd::{IntoRawFd, RawFd};

use parking_lot::Mutex;
use warplift_device::{ExportedMemory, Holder, Id, PoolName};

use super::ipc::IpcHandle;
use super::mapping::check_is_descriptor;
use super::pool::{POOLS, PoolHandle};
use super::prelude::*;

/// How a pool is shared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// Its pointers can be exported.
    Exports,
    /// It stands for another process's, and allocates nothing.
    Imports(PoolName),
}

/// `cudaMemPoolPtrExportData`.
type PointerHandle = IpcHandle<ExportedPointer, { 64 - size_of::<ExportedPointer>() }>;

#[derive(Clone, Copy)]
#[repr(C)]
struct ExportedPointer {
    memory: ExportedMemory,
    pool: PoolName,
}

/// The pools that are shared.
pub(super) static SHARED: Mutex<BTreeMap<Id, Sharing>> = Mutex::new(BTreeMap::new());

pub(super) fn sharing(pool: Id) -> Option<Sharing> {
    SHARED.lock().get(&pool).copied()
}

#[entry(cudaMemPoolExportToShareableHandle, cuMemPoolExportToShareableHandle)]
fn export_pool(_: Call, out: Out<RawFd>, pool: PoolHandle, kind: u32, flags: u32) -> Result {
    known_flags(flags, 0).and(check_is_descriptor(kind))?;
    ensure(sharing(pool.id()) == Some(Sharing::Exports), "the pool was not made to be shared")?;
    out.set_with(|| Ok(PoolName::of(pool.id()).to_file()?.into_raw_fd()))
}

#[entry(cudaMemPoolImportFromShareableHandle, cuMemPoolImportFromShareableHandle)]
fn import_pool(
    call: Call,
    out: Out<PoolHandle>,
    descriptor: RawFd,
    kind: u32,
    flags: u32,
) -> Result {
    known_flags(flags, 0).and(check_is_descriptor(kind))?;
    let name = PoolName::from_descriptor(descriptor)?;
    out.set_with(|| {
        let pool = call.device()?.memory().create_pool(Some(0));
        SHARED.lock().insert(pool.id(), Sharing::Imports(name));
        Ok(POOLS.insert(pool.id(), pool))
    })
}

#[entry(cudaMemPoolExportPointer, cuMemPoolExportPointer)]
fn export_pointer(call: Call, out: Out<PointerHandle>, address: Address) -> Result {
    let pool = match call.memory()?.find(address.0).map(|allocation| allocation.holder) {
        Some(Holder::Pool(pool)) if sharing(pool) == Some(Sharing::Exports) => PoolName::of(pool),
        _ => return Err(invalid("the address is not from a pool that was made to be shared")),
    };
    let memory = call.context()?.export(address.0)?;
    out.set(IpcHandle::of(ExportedPointer { memory, pool }))
}

#[entry(cudaMemPoolImportPointer, cuMemPoolImportPointer)]
fn import_pointer(
    call: Call,
    out: Out<Address>,
    pool: PoolHandle,
    data: In<PointerHandle>,
) -> Result {
    let ExportedPointer { memory, pool: name } = data.get()?.contents;
    // Programs find which pool a pointer is from by trying each.
    ensure(
        sharing(pool.id()) == Some(Sharing::Imports(name)),
        "the pointer is not from this pool",
    )?;
    out.set_with(|| Ok(Address(call.memory()?.import(call.context()?.id(), memory)?)))
}
