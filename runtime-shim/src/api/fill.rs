//! Filling memory with a value.

use warplift_device::{Extent, Fill, Pitched, Work};

use super::copy_boxes::{CudaExtent, PitchedPointer};
use super::prelude::*;

fn fill<T: Into<u32>>(call: Call, to: Pitched, extent: Extent, value: T) -> Result<Work> {
    Ok(Work::Fill(Fill::new(call.memory()?, to, extent, value.into(), size_of::<T>() as u32)?))
}

#[work(now(cudaMemset, cuMemsetD8_v2), queued(cudaMemsetAsync, cuMemsetD8Async))]
fn row_8(call: Call, to: Address, value: u32, count: u64) -> Result<Work> {
    fill(call, Pitched::row(to.0), Extent::row(count), value as u8)
}

#[work(now(cudaMemset2D, cuMemsetD2D8_v2), queued(cudaMemset2DAsync, cuMemsetD2D8Async))]
fn plane_8(
    call: Call,
    to: Address,
    pitch: u64,
    value: u32,
    width: u64,
    height: u64,
) -> Result<Work> {
    fill(call, Pitched::plane(to.0, pitch), Extent::plane(width, height), value as u8)
}

#[work(now(cuMemsetD16_v2), queued(cuMemsetD16Async))]
fn row_16(call: Call, to: Address, value: u32, count: u64) -> Result<Work> {
    fill(call, Pitched::row(to.0), Extent::row(count), value as u16)
}

#[work(now(cuMemsetD2D16_v2), queued(cuMemsetD2D16Async))]
fn plane_16(
    call: Call,
    to: Address,
    pitch: u64,
    value: u32,
    width: u64,
    height: u64,
) -> Result<Work> {
    fill(call, Pitched::plane(to.0, pitch), Extent::plane(width, height), value as u16)
}

#[work(now(cuMemsetD32_v2), queued(cuMemsetD32Async))]
fn row_32(call: Call, to: Address, value: u32, count: u64) -> Result<Work> {
    fill(call, Pitched::row(to.0), Extent::row(count), value)
}

#[work(now(cuMemsetD2D32_v2), queued(cuMemsetD2D32Async))]
fn plane_32(
    call: Call,
    to: Address,
    pitch: u64,
    value: u32,
    width: u64,
    height: u64,
) -> Result<Work> {
    fill(call, Pitched::plane(to.0, pitch), Extent::plane(width, height), value)
}

#[work(now(cudaMemset3D), queued(cudaMemset3DAsync))]
fn box_8(call: Call, to: PitchedPointer, value: u32, extent: CudaExtent) -> Result<Work> {
    fill(call, to.into(), extent.into(), value as u8)
}
