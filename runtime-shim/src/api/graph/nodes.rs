//! The nodes of copies, fills, host functions, events and child graphs.

use warplift_device::{Extent, Fill, Node, Pitched, Work};

use super::*;
use crate::api::copy_boxes::{DriverBox, RuntimeBox};
use crate::api::event::{EventHandle, event};
use crate::api::host_function::HostCall;

#[work(add(cudaGraphAddEmptyNode, cuGraphAddEmptyNode))]
fn empty(call: Call) -> Result<Node> {
    call.devices().map(|_| Node::Empty)
}

#[entry(cudaGraphMemcpyNodeGetParams, cuGraphMemcpyNodeGetParams)]
fn get_copy(call: Call, handle: NodeHandle, out: Out<Untyped>) -> Result {
    let Node::Work(Work::Copy(copy)) = node(handle)? else { return Err(wrong_type()) };
    match call.api {
        Api::Runtime => out.cast().set(RuntimeBox::describing(&copy)),
        Api::Driver => out.cast().set(DriverBox::describing(&copy)),
    }
}

/// `cudaMemsetParams` and `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct FillParams {
    address: u64,
    pitch: u64,
    value: u32,
    element_bytes: u32,
    width: u64,
    height: u64,
}

#[work(
    add(cudaGraphAddMemsetNode, cuGraphAddMemsetNode),
    set(cudaGraphMemsetNodeSetParams, cuGraphMemsetNodeSetParams),
    set_in(cudaGraphExecMemsetNodeSetParams, cuGraphExecMemsetNodeSetParams)
)]
pub(super) fn fill(call: Call, params: In<FillParams>) -> Result<Work> {
    let FillParams { address, pitch, value, element_bytes, width, height } = params.get()?;
    let (to, extent) = (Pitched::plane(address, pitch), Extent::plane(width, height));
    Ok(Work::Fill(Fill::new(call.memory()?, to, extent, value, element_bytes)?))
}

#[entry(cudaGraphMemsetNodeGetParams, cuGraphMemsetNodeGetParams)]
fn get_fill(_: Call, handle: NodeHandle, out: Out<FillParams>) -> Result {
    let Node::Work(Work::Fill(fill)) = node(handle)? else { return Err(wrong_type()) };
    let (Pitched { address, pitch, .. }, Extent { width, height, .. }, value, element_bytes) =
        fill.arguments();
    out.set(FillParams { address, pitch, value, element_bytes, width, height })
}

#[work(
    add(cudaGraphAddHostNode, cuGraphAddHostNode),
    set(cudaGraphHostNodeSetParams, cuGraphHostNodeSetParams),
    set_in(cudaGraphExecHostNodeSetParams, cuGraphExecHostNodeSetParams)
)]
pub(super) fn host(_: Call, params: In<HostCall>) -> Result<Work> {
    params.get()?.work()
}

#[entry(cudaGraphHostNodeGetParams, cuGraphHostNodeGetParams)]
fn get_host(_: Call, handle: NodeHandle, out: Out<HostCall>) -> Result {
    let Node::Work(Work::Host(function)) = node(handle)? else { return Err(wrong_type()) };
    out.set(*(&*function as &dyn Any).downcast_ref().ok_or_else(wrong_type)?)
}

#[work(
    add(cudaGraphAddEventRecordNode, cuGraphAddEventRecordNode),
    set(cudaGraphEventRecordNodeSetEvent, cuGraphEventRecordNodeSetEvent),
    set_in(cudaGraphExecEventRecordNodeSetEvent, cuGraphExecEventRecordNodeSetEvent)
)]
pub(super) fn record(call: Call, handle: EventHandle) -> Result<Work> {
    event(call, handle).map(Work::Record)
}

#[entry(cudaGraphEventRecordNodeGetEvent, cuGraphEventRecordNodeGetEvent)]
fn get_record(_: Call, handle: NodeHandle, out: Out<EventHandle>) -> Result {
    let Node::Work(Work::Record(event)) = node(handle)? else { return Err(wrong_type()) };
    out.set(Handle::of(event.id()))
}

#[work(
    add(cudaGraphAddEventWaitNode, cuGraphAddEventWaitNode),
    set(cudaGraphEventWaitNodeSetEvent, cuGraphEventWaitNodeSetEvent),
    set_in(cudaGraphExecEventWaitNodeSetEvent, cuGraphExecEventWaitNodeSetEvent)
)]
pub(super) fn wait(call: Call, handle: EventHandle) -> Result<Work> {
    event(call, handle).map(Work::Wait)
}

#[entry(cudaGraphEventWaitNodeGetEvent, cuGraphEventWaitNodeGetEvent)]
fn get_wait(_: Call, handle: NodeHandle, out: Out<EventHandle>) -> Result {
    let Node::Work(Work::Wait(event)) = node(handle)? else { return Err(wrong_type()) };
    out.set(Handle::of(event.id()))
}

#[work(
    add(cudaGraphAddChildGraphNode, cuGraphAddChildGraphNode),
    set_in(cudaGraphExecChildGraphNodeSetParams, cuGraphExecChildGraphNodeSetParams)
)]
pub(super) fn child(_: Call, original: GraphHandle) -> Result<Node> {
    Ok(Node::Child(GRAPHS.get(original)?.duplicate()?))
}

#[entry(cudaGraphChildGraphNodeGetGraph, cuGraphChildGraphNodeGetGraph)]
fn get_child(_: Call, handle: NodeHandle, out: Out<GraphHandle>) -> Result {
    let Node::Child(child) = node(handle)? else { return Err(wrong_type()) };
    out.set(graph_handle(&child))
}
