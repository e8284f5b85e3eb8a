//! Filling memory with a value.

use warplift_device::{Extent, Fill, Pitched, Work};

use super::copy_boxes::{CudaExtent, PitchedPointer};
use super::prelude::*;
use super::stream::StreamHandle;

fn fill<T: Into<u32>>(call: Call, to: Pitched, extent: Extent, value: T) -> Result<Work> {
    Ok(Work::Fill(Fill::new(call.memory()?, to, extent, value.into(), size_of::<T>() as u32)?))
}

fn row<T: Into<u32>>(call: Call, to: Address, value: T, count: u64) -> Result<Work> {
    fill(call, Pitched::row(to.0), Extent::row(count), value)
}

fn plane<T: Into<u32>>(
    call: Call,
    to: Address,
    pitch: u64,
    value: T,
    width: u64,
    height: u64,
) -> Result<Work> {
    fill(call, Pitched::plane(to.0, pitch), Extent::plane(width, height), value)
}

#[entry(cudaMemset, cuMemsetD8_v2, ptds)]
fn row_8(call: Call, to: Address, value: u32, count: u64) -> Result {
    call.perform(row(call, to, value as u8, count)?)
}

#[entry(cudaMemsetAsync, cuMemsetD8Async, ptsz)]
fn row_8_async(call: Call, to: Address, value: u32, count: u64, stream: StreamHandle) -> Result {
    call.submit(stream, row(call, to, value as u8, count)?)
}

#[entry(cudaMemset2D, cuMemsetD2D8_v2, ptds)]
fn plane_8(call: Call, to: Address, pitch: u64, value: u32, width: u64, height: u64) -> Result {
    call.perform(plane(call, to, pitch, value as u8, width, height)?)
}

#[entry(cudaMemset2DAsync, cuMemsetD2D8Async, ptsz)]
fn plane_8_async(
    call: Call,
    to: Address,
    pitch: u64,
    value: u32,
    width: u64,
    height: u64,
    stream: StreamHandle,
) -> Result {
    call.submit(stream, plane(call, to, pitch, value as u8, width, height)?)
}

#[entry(cuMemsetD16_v2, ptds)]
fn row_16(call: Call, to: Address, value: u32, count: u64) -> Result {
    call.perform(row(call, to, value as u16, count)?)
}

#[entry(cuMemsetD16Async, ptsz)]
fn row_16_async(call: Call, to: Address, value: u32, count: u64, stream: StreamHandle) -> Result {
    call.submit(stream, row(call, to, value as u16, count)?)
}

#[entry(cuMemsetD2D16_v2, ptds)]
fn plane_16(call: Call, to: Address, pitch: u64, value: u32, width: u64, height: u64) -> Result {
    call.perform(plane(call, to, pitch, value as u16, width, height)?)
}

#[entry(cuMemsetD2D16Async, ptsz)]
fn plane_16_async(
    call: Call,
    to: Address,
    pitch: u64,
    value: u32,
    width: u64,
    height: u64,
    stream: StreamHandle,
) -> Result {
    call.submit(stream, plane(call, to, pitch, value as u16, width, height)?)
}

#[entry(cuMemsetD32_v2, ptds)]
fn row_32(call: Call, to: Address, value: u32, count: u64) -> Result {
    call.perform(row(call, to, value, count)?)
}

#[entry(cuMemsetD32Async, ptsz)]
fn row_32_async(call: Call, to: Address, value: u32, count: u64, stream: StreamHandle) -> Result {
    call.submit(stream, row(call, to, value, count)?)
}

#[entry(cuMemsetD2D32_v2, ptds)]
fn plane_32(call: Call, to: Address, pitch: u64, value: u32, width: u64, height: u64) -> Result {
    call.perform(plane(call, to, pitch, value, width, height)?)
}

#[entry(cuMemsetD2D32Async, ptsz)]
fn plane_32_async(
    call: Call,
    to: Address,
    pitch: u64,
    value: u32,
    width: u64,
    height: u64,
    stream: StreamHandle,
) -> Result {
    call.submit(stream, plane(call, to, pitch, value, width, height)?)
}

#[entry(cudaMemset3D, ptds)]
fn fill_box(call: Call, to: PitchedPointer, value: u32, extent: CudaExtent) -> Result {
    call.perform(fill(call, to.into(), extent.into(), value as u8)?)
}

#[entry(cudaMemset3DAsync, ptsz)]
fn fill_box_async(
    call: Call,
    to: PitchedPointer,
    value: u32,
    extent: CudaExtent,
    stream: StreamHandle,
) -> Result {
    call.submit(stream, fill(call, to.into(), extent.into(), value as u8)?)
}
