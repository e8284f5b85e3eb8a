//! Pinned and registered host memory. Kernels reach all of it, at the host's own addresses.

use warplift_device::{Allocation, MemoryKind};

use super::memory::{allocate_kind, free_kind};
use super::pointer;
use super::prelude::*;

const PORTABLE: u32 = 1;
const MAPPED: u32 = 2;
const WRITE_COMBINED: u32 = 4;
const IO_MEMORY: u32 = 4;
const READ_ONLY: u32 = 8;

fn pinned(call: Call, address: Address) -> Result<Allocation> {
    let allocation = call.memory()?.find(address.0);
    let pinned = allocation.filter(|allocation| allocation.kind == MemoryKind::Pinned);
    pinned.ok_or(invalid("the address is not in pinned or registered memory"))
}

fn note_flags(call: Call, address: Address, flags: u32) {
    if let Ok(allocation) = pinned(call, address) {
        pointer::with_notes(&allocation, |notes| notes.host_flags = flags);
    }
}

#[entry(cudaMallocHost, cuMemAllocHost_v2)]
fn allocate(call: Call, out: Out<Address>, bytes: u64) -> Result {
    allocate_with_flags(call, out, bytes, 0)
}

#[entry(cudaHostAlloc, cuMemHostAlloc)]
fn allocate_with_flags(call: Call, out: Out<Address>, bytes: u64, flags: u32) -> Result {
    known_flags(flags, PORTABLE | MAPPED | WRITE_COMBINED)?;
    out.set_with(|| {
        allocate_kind(call, bytes, MemoryKind::Pinned).inspect(|&new| note_flags(call, new, flags))
    })
}

#[entry(cudaFreeHost, cuMemFreeHost)]
fn free(call: Call, address: Address) -> Result {
    free_kind(call, address, &[MemoryKind::Pinned])
}

#[entry(cudaHostRegister, cuMemHostRegister, cuMemHostRegister_v2)]
fn register(call: Call, address: Address, bytes: u64, flags: u32) -> Result {
    known_flags(flags, PORTABLE | MAPPED | IO_MEMORY | READ_ONLY)?;
    if flags & READ_ONLY != 0 {
        return Err(unsupported("registering host memory as read-only"));
    }
    let context = call.context()?;
    // SAFETY: CUDA requires the program to keep the range mapped until it unregisters it.
    unsafe { context.register(address.0, bytes) }?;
    note_flags(call, address, flags & PORTABLE);
    Ok(())
}

#[entry(cudaHostUnregister, cuMemHostUnregister)]
fn unregister(call: Call, address: Address) -> Result {
    let registered = pinned(call, address);
    call.context()?.unregister(address.0)?;
    pointer::forget_notes(registered?.id);
    Ok(())
}

#[entry(cudaHostGetDevicePointer, cuMemHostGetDevicePointer_v2)]
fn device_pointer(call: Call, out: Out<Address>, address: Address, flags: u32) -> Result {
    known_flags(flags, 0)?;
    pinned(call, address)?;
    out.set(address)
}

#[entry(cudaHostGetFlags, cuMemHostGetFlags)]
fn flags(call: Call, out: Out<u32>, address: Address) -> Result {
    out.set(pointer::with_notes(&pinned(call, address)?, |notes| notes.host_flags) | MAPPED)
}
