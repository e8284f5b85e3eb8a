//! Copies of a run of bytes.

use warplift_device::{Extent, Pitched, Side, Transfer, Work};

use super::prelude::*;
use super::stream::StreamHandle;
use crate::contexts::{ContextHandle, SLOTS};

/// `cudaMemcpyKind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Direction(u32);

impl Direction {
    pub const HOST_TO_HOST: Direction = Direction(0);
    pub const TO_DEVICE: Direction = Direction(1);
    pub const TO_HOST: Direction = Direction(2);
    pub const ON_DEVICE: Direction = Direction(3);
    pub const INFERRED: Direction = Direction(4);

    /// What it says of the destination and the source.
    pub fn sides(self) -> Result<(Side, Side)> {
        match self {
            Direction::HOST_TO_HOST | Direction::INFERRED => Ok((Side::Any, Side::Any)),
            Direction::TO_DEVICE => Ok((Side::Device, Side::Any)),
            Direction::TO_HOST => Ok((Side::Any, Side::Device)),
            Direction::ON_DEVICE => Ok((Side::Device, Side::Device)),
            _ => Err(Error::new(Status::INVALID_COPY_DIRECTION, "there is no such direction")),
        }
    }
}

/// Checks a copy that the program asked for.
pub(super) fn transfer(
    call: Call,
    to: (Pitched, Side),
    from: (Pitched, Side),
    extent: Extent,
) -> Result<Work> {
    let memory = call.memory()?;
    // SAFETY: CUDA requires the program's own memory to be valid whenever the copy is issued.
    Ok(Work::Copy(unsafe { Transfer::new(memory, to, from, extent) }?))
}

#[work(
    now(cudaMemcpy),
    queued(cudaMemcpyAsync),
    add(cudaGraphAddMemcpyNode1D),
    set(cudaGraphMemcpyNodeSetParams1D),
    set_in(cudaGraphExecMemcpyNodeSetParams1D)
)]
pub(super) fn linear(
    call: Call,
    to: Address,
    from: Address,
    bytes: u64,
    direction: Direction,
) -> Result<Work> {
    let (to_side, from_side) = direction.sides()?;
    transfer(
        call,
        (Pitched::row(to.0), to_side),
        (Pitched::row(from.0), from_side),
        Extent::row(bytes),
    )
}

#[work(now(cuMemcpy), queued(cuMemcpyAsync))]
fn inferred(call: Call, to: Address, from: Address, bytes: u64) -> Result<Work> {
    linear(call, to, from, bytes, Direction::INFERRED)
}

#[work(now(cuMemcpyHtoD_v2), queued(cuMemcpyHtoDAsync_v2))]
fn to_device(call: Call, to: Address, from: Address, bytes: u64) -> Result<Work> {
    linear(call, to, from, bytes, Direction::TO_DEVICE)
}

#[work(now(cuMemcpyDtoH_v2), queued(cuMemcpyDtoHAsync_v2))]
fn to_host(call: Call, to: Address, from: Address, bytes: u64) -> Result<Work> {
    linear(call, to, from, bytes, Direction::TO_HOST)
}

#[work(now(cuMemcpyDtoD_v2), queued(cuMemcpyDtoDAsync_v2))]
fn on_device(call: Call, to: Address, from: Address, bytes: u64) -> Result<Work> {
    linear(call, to, from, bytes, Direction::ON_DEVICE)
}

#[work(now(cudaMemcpyPeer), queued(cudaMemcpyPeerAsync))]
fn between_devices(
    call: Call,
    to: Address,
    to_device: Ordinal,
    from: Address,
    from_device: Ordinal,
    bytes: u64,
) -> Result<Work> {
    call.device_at(to_device).and(call.device_at(from_device))?;
    on_device(call, to, from, bytes)
}

#[work(now(cuMemcpyPeer), queued(cuMemcpyPeerAsync))]
fn between_contexts(
    call: Call,
    to: Address,
    to_context: ContextHandle,
    from: Address,
    from_context: ContextHandle,
    bytes: u64,
) -> Result<Work> {
    SLOTS.get(to_context).and(SLOTS.get(from_context))?;
    on_device(call, to, from, bytes)
}

/// `cudaMemcpyAttributes` and `CUmemcpyAttributes`.
#[derive(Clone, Copy)]
#[repr(C)]
struct BatchAttributes {
    source_order: u32,
    hints: [u32; 5],
}

#[entry(cudaMemcpyBatchAsync_cuda13, cuMemcpyBatchAsync_v2, ptsz)]
fn batch(
    call: Call,
    to: In<Address>,
    from: In<Address>,
    sizes: In<u64>,
    count: usize,
    attributes: In<BatchAttributes>,
    _first_copy_of_each: In<usize>,
    attribute_count: usize,
    stream: StreamHandle,
) -> Result {
    const READ_DURING_CALL: u32 = 2;
    let (to, from, sizes) = (to.array(count)?, from.array(count)?, sizes.array(count)?);
    let orders = || attributes.array(attribute_count).map(|all| all.iter().map(|a| a.source_order));
    ensure(orders()?.all(|order| (1..=3).contains(&order)), "there is no such source order")?;
    let copies = (0..count).map(|i| linear(call, to[i], from[i], sizes[i], Direction::INFERRED));
    call.submit(stream, copies.collect::<Result<Vec<_>>>()?)?;
    if orders()?.any(|order| order == READ_DURING_CALL) {
        call.stream(stream)?.synchronize()?;
    }
    Ok(())
}

#[entry(cudaMemcpyBatchAsync_cuda12, cuMemcpyBatchAsync, ptsz)]
fn batch_naming_failure(
    call: Call,
    to: In<Address>,
    from: In<Address>,
    sizes: In<u64>,
    count: usize,
    attributes: In<BatchAttributes>,
    first_copy_of_each: In<usize>,
    attribute_count: usize,
    failed_copy: Out<usize>,
    stream: StreamHandle,
) -> Result {
    const NOT_ONE_COPY: usize = usize::MAX;
    batch(call, to, from, sizes, count, attributes, first_copy_of_each, attribute_count, stream)
        .inspect_err(|_| failed_copy.set_if_wanted(NOT_ONE_COPY))
}
