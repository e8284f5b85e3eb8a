//! Allocating and freeing device memory.

use warplift_device::{Context, Holder, MemoryKind};
use warplift_gpu::Attribute;

use super::copy_boxes::{CudaExtent, PitchedPointer};
use super::pointer;
use super::prelude::*;
use crate::contexts;

/// The runtime answers a request for no bytes with null, and the driver refuses it.
pub(super) fn allocate_kind(call: Call, bytes: u64, kind: MemoryKind) -> Result<Address> {
    let context = call.context()?;
    if bytes == 0 && call.api == Api::Runtime {
        return Ok(Address(0));
    }
    Ok(Address(context.allocate(bytes, kind)?))
}

/// Freeing is how a pointer from another process's pool is closed. Says whether it was one.
pub(super) fn close_if_imported(context: &Context, address: Address) -> Result<bool> {
    let found = context.device().memory().find(address.0);
    let is_imported = found.is_some_and(|allocation| allocation.holder == Holder::Import);
    if is_imported {
        context.close_import(address.0)?;
    }
    Ok(is_imported)
}

/// Frees an allocation of one of `kinds`. Freeing null only starts the context.
pub(super) fn free_kind(call: Call, address: Address, kinds: &[MemoryKind]) -> Result {
    let context = call.context()?;
    if address.0 != 0 && !close_if_imported(&context, address)? {
        let allocation = context.device().memory().freeable(address.0)?;
        ensure(kinds.contains(&allocation.kind), "another function frees this kind of memory")?;
        let may_use_it = |other: &Arc<Context>| {
            other.device().id() != context.device().id()
                && other.device().memory().reaches(address.0)
        };
        if call.devices()?.len() > 1 {
            // A fault there is for that context's own calls to report.
            contexts::all().into_iter().filter(may_use_it).for_each(|it| _ = it.wait_until_idle());
        }
        context.free(address.0)?;
        pointer::forget_notes(allocation.id);
    }
    Ok(())
}

#[entry(cudaMalloc, cuMemAlloc_v2)]
fn allocate(call: Call, out: Out<Address>, bytes: u64) -> Result {
    out.set_with(|| allocate_kind(call, bytes, MemoryKind::Device))
}

#[entry(cudaFree, cuMemFree_v2)]
fn free(call: Call, address: Address) -> Result {
    free_kind(call, address, &[MemoryKind::Device, MemoryKind::Managed])
}

fn pitch_for(call: Call, width: u64) -> Result<u64> {
    let alignment = call.gpu()?.limit(Attribute::TextureAlignment);
    Ok(width.checked_next_multiple_of(alignment.into()).unwrap_or(u64::MAX))
}

#[entry(cudaMallocPitch)]
fn allocate_rows(
    call: Call,
    out: Out<Address>,
    pitch: Out<u64>,
    width: u64,
    height: u64,
) -> Result {
    let row_bytes = pitch_for(call, width)?;
    pitch.set(row_bytes)?;
    allocate(call, out, row_bytes.saturating_mul(height))
}

#[entry(cuMemAllocPitch_v2)]
fn allocate_rows_of(
    call: Call,
    out: Out<Address>,
    pitch: Out<u64>,
    width: u64,
    height: u64,
    element_bytes: u32,
) -> Result {
    ensure(matches!(element_bytes, 4 | 8 | 16), "an element has 4, 8 or 16 bytes")?;
    allocate_rows(call, out, pitch, width, height)
}

#[entry(cudaMalloc3D)]
fn allocate_box(call: Call, out: Out<PitchedPointer>, extent: CudaExtent) -> Result {
    let CudaExtent { width, height, depth } = extent;
    let pitch = pitch_for(call, width)?;
    out.set_with(|| {
        let bytes = pitch.saturating_mul(height).saturating_mul(depth);
        let address = allocate_kind(call, bytes, MemoryKind::Device)?;
        Ok(PitchedPointer { address, pitch, width, height })
    })
}

/// What is free is what the host can still back, which may be far less than the GPU would have.
#[entry(cudaMemGetInfo, cuMemGetInfo_v2)]
fn info(call: Call, free: Out<u64>, total: Out<u64>) -> Result {
    free.set_if_wanted(call.memory()?.free_bytes());
    total.set_if_wanted(call.gpu()?.memory_bytes);
    Ok(())
}

#[entry(cuMemGetAddressRange_v2)]
fn address_range(call: Call, start: Out<Address>, bytes: Out<u64>, address: Address) -> Result {
    let allocation = call.memory()?.find(address.0);
    let allocation = allocation.ok_or(Error::new(Status::NOT_FOUND, "no allocation is there"))?;
    start.set_if_wanted(Address(allocation.start));
    bytes.set_if_wanted(allocation.bytes);
    Ok(())
}
