//! The nodes that allocate and free, and the counters of their memory.

use warplift_device::{GraphUsage, Node, Rights};

use super::*;
use crate::api::location::Access;
use crate::api::pool::PoolProperties;

/// `cudaMemAllocNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct AllocationParams {
    pool: PoolProperties,
    accesses: In<Access>,
    access_count: usize,
    bytes: u64,
    address: u64,
}

#[work(add(cudaGraphAddMemAllocNode, cuGraphAddMemAllocNode))]
pub(super) fn allocation(call: Call, params: Out<AllocationParams>) -> Result<Node> {
    let (context, given) = (call.context()?, params.as_input().get()?);
    let mut peers = Vec::new();
    for access in given.accesses.array(given.access_count)? {
        let (device, rights) = access.read(call)?;
        peers.extend((rights != Rights::None).then(|| device.id()));
    }
    let memory = given.pool.device(call)?.memory();
    let memory = memory.allocate_for_graph(context.id(), given.bytes, &peers)?;
    params.set(AllocationParams { address: memory.range().start, ..given })?;
    Ok(Node::Allocate(memory))
}

#[entry(cudaGraphMemAllocNodeGetParams, cuGraphMemAllocNodeGetParams)]
fn get_allocation(_: Call, handle: NodeHandle, out: Out<AllocationParams>) -> Result {
    let Node::Allocate(memory) = node(handle)? else { return Err(wrong_type()) };
    let (address, bytes) = (memory.range().start, memory.range().end - memory.range().start);
    let pool = PoolProperties::of(memory.device());
    out.set(AllocationParams { pool, accesses: In::NULL, access_count: 0, bytes, address })
}

#[work(add(cudaGraphAddMemFreeNode, cuGraphAddMemFreeNode))]
pub(super) fn freeing(call: Call, address: Address) -> Result<Node> {
    Ok(Node::freeing(call.memory()?, address.0)?)
}

#[entry(cudaGraphMemFreeNodeGetParams, cuGraphMemFreeNodeGetParams)]
fn get_freed(_: Call, handle: NodeHandle, out: Out<Address>) -> Result {
    let Node::Free(address) = node(handle)? else { return Err(wrong_type()) };
    out.set(Address(address))
}

const USED: u32 = 0;
const USED_PEAK: u32 = 1;
const RESERVED: u32 = 2;
const RESERVED_PEAK: u32 = 3;

#[entry(cudaDeviceGetGraphMemAttribute, cuDeviceGetGraphMemAttribute)]
fn counter(call: Call, device: Ordinal, which: u32, out: Out<u64>) -> Result {
    let GraphUsage { current, used_peak, reserved_peak } =
        call.device_at(device)?.memory().with_graph_usage(|usage| *usage);
    match which {
        USED | RESERVED => out.set(current),
        USED_PEAK => out.set(used_peak),
        RESERVED_PEAK => out.set(reserved_peak),
        _ => Err(invalid("there is no such attribute")),
    }
}

#[entry(cudaDeviceSetGraphMemAttribute, cuDeviceSetGraphMemAttribute)]
fn reset_peak(call: Call, device: Ordinal, which: u32, value: In<u64>) -> Result {
    let memory = call.device_at(device)?.memory();
    match (which, value.get()?) {
        (USED_PEAK, 0) => memory.with_graph_usage(|usage| usage.used_peak = usage.current),
        (RESERVED_PEAK, 0) => memory.with_graph_usage(|usage| usage.reserved_peak = usage.current),
        _ => return Err(invalid("only a peak can be set, and only to zero")),
    }
    Ok(())
}

#[entry(cudaDeviceGraphMemTrim, cuDeviceGraphMemTrim)]
fn trim(call: Call, device: Ordinal) -> Result {
    call.device_at(device).map(|device| device.memory().trim_graph_memory())
}
