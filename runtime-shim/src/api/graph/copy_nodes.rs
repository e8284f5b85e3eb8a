//! Nodes that copy and fill memory.

use warplift_device::{Extent, Fill, Node, Pitched, Work};

use super::*;
use crate::api::copy::{Direction, linear};
use crate::api::copy_boxes::{DriverBox, RuntimeBox};
use crate::api::symbol::{reading, writing};

/// The driver's calls also name a context, which changes nothing here.
fn box_node(call: Call, params: In<Untyped>) -> Result<Node> {
    Ok(Node::Work(match call.api {
        Api::Runtime => params.cast::<RuntimeBox>().get()?.work(call)?,
        Api::Driver => params.cast::<DriverBox>().get()?.work(call)?,
    }))
}

#[entry(cudaGraphAddMemcpyNode, cuGraphAddMemcpyNode)]
fn add_box(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    params: In<Untyped>,
) -> Result {
    add(out, graph, After(after, count), box_node(call, params)?)
}

#[entry(cudaGraphMemcpyNodeSetParams, cuGraphMemcpyNodeSetParams)]
fn set_box(call: Call, node: NodeHandle, params: In<Untyped>) -> Result {
    replace(node, box_node(call, params)?)
}

#[entry(cudaGraphExecMemcpyNodeSetParams, cuGraphExecMemcpyNodeSetParams)]
fn set_box_in(
    call: Call,
    executable: ExecutableHandle,
    node: NodeHandle,
    params: In<Untyped>,
) -> Result {
    replace_in(executable, node, box_node(call, params)?)
}

#[entry(cudaGraphMemcpyNodeGetParams)]
fn get_box(_: Call, handle: NodeHandle, out: Out<RuntimeBox>) -> Result {
    let Node::Work(Work::Copy(copy)) = node(handle)? else { return Err(wrong_type()) };
    out.set(RuntimeBox::describing(&copy))
}

#[entry(cudaGraphAddMemcpyNode1D)]
fn add_row(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    to: Address,
    from: Address,
    bytes: u64,
    direction: Direction,
) -> Result {
    add(out, graph, After(after, count), Node::Work(linear(call, to, from, bytes, direction)?))
}

#[entry(cudaGraphMemcpyNodeSetParams1D)]
fn set_row(
    call: Call,
    node: NodeHandle,
    to: Address,
    from: Address,
    bytes: u64,
    direction: Direction,
) -> Result {
    replace(node, Node::Work(linear(call, to, from, bytes, direction)?))
}

#[entry(cudaGraphExecMemcpyNodeSetParams1D)]
fn set_row_in(
    call: Call,
    executable: ExecutableHandle,
    node: NodeHandle,
    to: Address,
    from: Address,
    bytes: u64,
    direction: Direction,
) -> Result {
    replace_in(executable, node, Node::Work(linear(call, to, from, bytes, direction)?))
}

#[entry(cudaGraphAddMemcpyNodeToSymbol)]
fn add_write(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    symbol: Address,
    from: Address,
    bytes: u64,
    offset: u64,
    direction: Direction,
) -> Result {
    add(
        out,
        graph,
        After(after, count),
        Node::Work(writing(call, symbol, from, bytes, offset, direction)?),
    )
}

#[entry(cudaGraphMemcpyNodeSetParamsToSymbol)]
fn set_write(
    call: Call,
    node: NodeHandle,
    symbol: Address,
    from: Address,
    bytes: u64,
    offset: u64,
    direction: Direction,
) -> Result {
    replace(node, Node::Work(writing(call, symbol, from, bytes, offset, direction)?))
}

#[entry(cudaGraphExecMemcpyNodeSetParamsToSymbol)]
fn set_write_in(
    call: Call,
    executable: ExecutableHandle,
    node: NodeHandle,
    symbol: Address,
    from: Address,
    bytes: u64,
    offset: u64,
    direction: Direction,
) -> Result {
    replace_in(executable, node, Node::Work(writing(call, symbol, from, bytes, offset, direction)?))
}

#[entry(cudaGraphAddMemcpyNodeFromSymbol)]
fn add_read(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    to: Address,
    symbol: Address,
    bytes: u64,
    offset: u64,
    direction: Direction,
) -> Result {
    add(
        out,
        graph,
        After(after, count),
        Node::Work(reading(call, to, symbol, bytes, offset, direction)?),
    )
}

#[entry(cudaGraphMemcpyNodeSetParamsFromSymbol)]
fn set_read(
    call: Call,
    node: NodeHandle,
    to: Address,
    symbol: Address,
    bytes: u64,
    offset: u64,
    direction: Direction,
) -> Result {
    replace(node, Node::Work(reading(call, to, symbol, bytes, offset, direction)?))
}

#[entry(cudaGraphExecMemcpyNodeSetParamsFromSymbol)]
fn set_read_in(
    call: Call,
    executable: ExecutableHandle,
    node: NodeHandle,
    to: Address,
    symbol: Address,
    bytes: u64,
    offset: u64,
    direction: Direction,
) -> Result {
    replace_in(executable, node, Node::Work(reading(call, to, symbol, bytes, offset, direction)?))
}

/// `cudaMemsetParams` and `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct FillParams {
    address: u64,
    pitch: u64,
    value: u32,
    element_bytes: u32,
    width: u64,
    height: u64,
}

fn fill_node(call: Call, params: In<FillParams>) -> Result<Node> {
    let FillParams { address, pitch, value, element_bytes, width, height } = params.get()?;
    let (to, extent) = (Pitched::plane(address, pitch), Extent::plane(width, height));
    Ok(Node::Work(Work::Fill(Fill::new(call.memory()?, to, extent, value, element_bytes)?)))
}

#[entry(cudaGraphAddMemsetNode, cuGraphAddMemsetNode)]
fn add_fill(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    params: In<FillParams>,
) -> Result {
    add(out, graph, After(after, count), fill_node(call, params)?)
}

#[entry(cudaGraphMemsetNodeSetParams, cuGraphMemsetNodeSetParams)]
fn set_fill(call: Call, node: NodeHandle, params: In<FillParams>) -> Result {
    replace(node, fill_node(call, params)?)
}

#[entry(cudaGraphExecMemsetNodeSetParams, cuGraphExecMemsetNodeSetParams)]
fn set_fill_in(
    call: Call,
    executable: ExecutableHandle,
    node: NodeHandle,
    params: In<FillParams>,
) -> Result {
    replace_in(executable, node, fill_node(call, params)?)
}

#[entry(cudaGraphMemsetNodeGetParams, cuGraphMemsetNodeGetParams)]
fn get_fill(_: Call, handle: NodeHandle, out: Out<FillParams>) -> Result {
    let Node::Work(Work::Fill(fill)) = node(handle)? else { return Err(wrong_type()) };
    let (Pitched { address, pitch, .. }, Extent { width, height, .. }, value, element_bytes) =
        fill.arguments();
    out.set(FillParams { address, pitch, value, element_bytes, width, height })
}
