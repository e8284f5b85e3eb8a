//! The type of a node, and the nodes of host functions, events, child graphs and allocations.

use warplift_device::{Node, Work};

use super::*;
use crate::api::event::{EventHandle, event};
use crate::api::host_function::HostCall;
use crate::api::pool::PoolProperties;

#[entry(cudaGraphNodeGetType, cuGraphNodeGetType)]
fn node_type(_: Call, handle: NodeHandle, out: Out<u32>) -> Result {
    out.set(match node(handle)? {
        Node::Work(Work::Kernel(_) | Work::Library(_)) => 0,
        Node::Work(Work::Copy(_)) => 1,
        Node::Work(Work::Fill(_)) => 2,
        Node::Work(Work::Host(_)) => 3,
        Node::Child(_) => 4,
        Node::Empty => 5,
        Node::Work(Work::Wait(_)) => 6,
        Node::Work(Work::Record(_)) => 7,
        Node::Allocate(_) => 10,
        Node::Free(_) => 11,
        Node::Work(Work::Write(..) | Work::WaitUntil(..)) => 12,
    })
}

#[entry(cudaGraphAddEmptyNode, cuGraphAddEmptyNode)]
fn add_empty(
    _: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
) -> Result {
    add(out, graph, After(after, count), Node::Empty)
}

#[entry(cudaGraphAddHostNode, cuGraphAddHostNode)]
fn add_host(
    _: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    params: In<HostCall>,
) -> Result {
    add(out, graph, After(after, count), Node::Work(params.get()?.work()?))
}

#[entry(cudaGraphHostNodeSetParams, cuGraphHostNodeSetParams)]
fn set_host(_: Call, node: NodeHandle, params: In<HostCall>) -> Result {
    replace(node, Node::Work(params.get()?.work()?))
}

#[entry(cudaGraphExecHostNodeSetParams, cuGraphExecHostNodeSetParams)]
fn set_host_in(
    _: Call,
    executable: ExecutableHandle,
    node: NodeHandle,
    params: In<HostCall>,
) -> Result {
    replace_in(executable, node, Node::Work(params.get()?.work()?))
}

#[entry(cudaGraphHostNodeGetParams, cuGraphHostNodeGetParams)]
fn get_host(_: Call, handle: NodeHandle, out: Out<HostCall>) -> Result {
    let Node::Work(Work::Host(function)) = node(handle)? else { return Err(wrong_type()) };
    out.set(*(&*function as &dyn Any).downcast_ref().ok_or_else(wrong_type)?)
}

#[entry(cudaGraphAddEventRecordNode, cuGraphAddEventRecordNode)]
fn add_record(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    handle: EventHandle,
) -> Result {
    add(out, graph, After(after, count), Node::Work(Work::Record(event(call, handle)?)))
}

#[entry(cudaGraphEventRecordNodeSetEvent, cuGraphEventRecordNodeSetEvent)]
fn set_record(call: Call, node: NodeHandle, handle: EventHandle) -> Result {
    replace(node, Node::Work(Work::Record(event(call, handle)?)))
}

#[entry(cudaGraphExecEventRecordNodeSetEvent, cuGraphExecEventRecordNodeSetEvent)]
fn set_record_in(
    call: Call,
    executable: ExecutableHandle,
    node: NodeHandle,
    handle: EventHandle,
) -> Result {
    replace_in(executable, node, Node::Work(Work::Record(event(call, handle)?)))
}

#[entry(cudaGraphEventRecordNodeGetEvent, cuGraphEventRecordNodeGetEvent)]
fn get_record(_: Call, handle: NodeHandle, out: Out<EventHandle>) -> Result {
    let Node::Work(Work::Record(event)) = node(handle)? else { return Err(wrong_type()) };
    out.set(Handle::of(event.id()))
}

#[entry(cudaGraphAddEventWaitNode, cuGraphAddEventWaitNode)]
fn add_wait(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    handle: EventHandle,
) -> Result {
    add(out, graph, After(after, count), Node::Work(Work::Wait(event(call, handle)?)))
}

#[entry(cudaGraphEventWaitNodeSetEvent, cuGraphEventWaitNodeSetEvent)]
fn set_wait(call: Call, node: NodeHandle, handle: EventHandle) -> Result {
    replace(node, Node::Work(Work::Wait(event(call, handle)?)))
}

#[entry(cudaGraphExecEventWaitNodeSetEvent, cuGraphExecEventWaitNodeSetEvent)]
fn set_wait_in(
    call: Call,
    executable: ExecutableHandle,
    node: NodeHandle,
    handle: EventHandle,
) -> Result {
    replace_in(executable, node, Node::Work(Work::Wait(event(call, handle)?)))
}

#[entry(cudaGraphEventWaitNodeGetEvent, cuGraphEventWaitNodeGetEvent)]
fn get_wait(_: Call, handle: NodeHandle, out: Out<EventHandle>) -> Result {
    let Node::Work(Work::Wait(event)) = node(handle)? else { return Err(wrong_type()) };
    out.set(Handle::of(event.id()))
}

#[entry(cudaGraphAddChildGraphNode, cuGraphAddChildGraphNode)]
fn add_child(
    _: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    child: GraphHandle,
) -> Result {
    add(out, graph, After(after, count), Node::Child(GRAPHS.get(child)?.duplicate()?))
}

#[entry(cudaGraphExecChildGraphNodeSetParams, cuGraphExecChildGraphNodeSetParams)]
fn set_child_in(
    _: Call,
    executable: ExecutableHandle,
    node: NodeHandle,
    child: GraphHandle,
) -> Result {
    replace_in(executable, node, Node::Child(GRAPHS.get(child)?.duplicate()?))
}

#[entry(cudaGraphChildGraphNodeGetGraph, cuGraphChildGraphNodeGetGraph)]
fn get_child(_: Call, handle: NodeHandle, out: Out<GraphHandle>) -> Result {
    let Node::Child(child) = node(handle)? else { return Err(wrong_type()) };
    out.set(graph_handle(&child))
}

/// `cudaMemAllocNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct AllocationParams {
    pool: PoolProperties,
    /// The other devices that may use it, and how many they are.
    peers: [u64; 2],
    bytes: u64,
    address: u64,
}

#[entry(cudaGraphAddMemAllocNode, cuGraphAddMemAllocNode)]
fn add_allocation(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    params: Out<AllocationParams>,
) -> Result {
    let (context, given) = (call.context()?, params.as_input().get()?);
    let memory = given.pool.device(call)?.memory().allocate_for_graph(context.id(), given.bytes)?;
    params.set(AllocationParams { address: memory.range().start, ..given })?;
    add(out, graph, After(after, count), Node::Allocate(memory))
}

#[entry(cudaGraphMemAllocNodeGetParams, cuGraphMemAllocNodeGetParams)]
fn get_allocation(_: Call, handle: NodeHandle, out: Out<AllocationParams>) -> Result {
    let Node::Allocate(memory) = node(handle)? else { return Err(wrong_type()) };
    let (address, bytes) = (memory.range().start, memory.range().end - memory.range().start);
    out.set(AllocationParams {
        pool: PoolProperties::of(memory.device()),
        peers: [0; 2],
        bytes,
        address,
    })
}

#[entry(cudaGraphAddMemFreeNode, cuGraphAddMemFreeNode)]
fn add_free(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    address: Address,
) -> Result {
    add(out, graph, After(after, count), Node::freeing(call.memory()?, address.0)?)
}

#[entry(cudaGraphMemFreeNodeGetParams, cuGraphMemFreeNodeGetParams)]
fn get_free(_: Call, handle: NodeHandle, out: Out<Address>) -> Result {
    let Node::Free(address) = node(handle)? else { return Err(wrong_type()) };
    out.set(Address(address))
}
