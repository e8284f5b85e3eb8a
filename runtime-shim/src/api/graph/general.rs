//! The calls that serve every type of node.

use warplift_device::{EdgeLabel, Node, Work};

use super::topology::labels;
use super::*;
use crate::api::copy_boxes::any_box;

const KERNEL: u32 = 0;
const COPY: u32 = 1;
const FILL: u32 = 2;
const HOST: u32 = 3;
const CHILD: u32 = 4;
const EMPTY: u32 = 5;
const WAIT: u32 = 6;
const RECORD: u32 = 7;
const SIGNAL_SEMAPHORES: u32 = 8;
const AWAIT_SEMAPHORES: u32 = 9;
const ALLOCATE: u32 = 10;
const FREE: u32 = 11;
const WORDS: u32 = 12;
const CONDITIONAL: u32 = 13;

#[entry(cudaGraphNodeGetType, cuGraphNodeGetType)]
fn node_type(_: Call, handle: NodeHandle, out: Out<u32>) -> Result {
    out.set(match node(handle)? {
        Node::Work(Work::Kernel(_) | Work::Library(_)) => KERNEL,
        Node::Work(Work::Copy(_)) => COPY,
        Node::Work(Work::Fill(_)) => FILL,
        Node::Work(Work::Host(_)) => HOST,
        Node::Child(_) => CHILD,
        Node::Empty => EMPTY,
        Node::Work(Work::Wait(_)) => WAIT,
        Node::Work(Work::Record(_)) => RECORD,
        Node::Allocate(_) => ALLOCATE,
        Node::Free(_) => FREE,
        Node::Work(Work::Write(..) | Work::WaitUntil(..)) => WORDS,
        Node::Conditional(_) => CONDITIONAL,
    })
}

/// What `cudaGraphNodeParams` has before its union, and a copy's member before its box.
type Header = [u32; 4];

/// `cudaChildGraphNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct ChildParams {
    graph: GraphHandle,
    is_moved: u32,
}

fn described(call: Call, params: Out<Header>) -> Result<Node> {
    let [kind, ..] = params.as_input().get()?;
    let (member, given) = (params.at(1), params.at(1).as_input());
    Ok(match kind {
        KERNEL => kernel_node::kernel_of_any_kind(call, given.cast())?.into(),
        COPY => any_box(call, member.at(1).as_input().cast())?.into(),
        FILL => nodes::fill(call, given.cast())?.into(),
        HOST => nodes::host(call, given.cast())?.into(),
        CHILD => match given.cast().get()? {
            ChildParams { graph, is_moved: 0 } => nodes::child(call, graph)?,
            ChildParams { graph, .. } => Node::Child(GRAPHS.get(graph)?),
        },
        EMPTY => Node::Empty,
        WAIT => nodes::wait(call, given.cast().get()?)?.into(),
        RECORD => nodes::record(call, given.cast().get()?)?.into(),
        ALLOCATE => memory::allocation(call, member.cast())?,
        FREE => memory::freeing(call, given.cast().get()?)?,
        CONDITIONAL => conditional::conditional(member.cast())?,
        SIGNAL_SEMAPHORES | AWAIT_SEMAPHORES => Err(unsupported("external semaphores"))?,
        WORDS => Err(unsupported("nodes with a batch of memory operations"))?,
        _ => Err(invalid("there is no such type of node"))?,
    })
}

/// Checks, before anything is made, that the parameters are for a node that can be changed.
#[work(
    set(cudaGraphNodeSetParams, cuGraphNodeSetParams),
    set_in(cudaGraphExecNodeSetParams, cuGraphExecNodeSetParams)
)]
fn replacement(call: Call, params: Out<Header>) -> Result<Node> {
    let [kind, ..] = params.as_input().get()?;
    ensure(![ALLOCATE, FREE, CONDITIONAL].contains(&kind), "such a node cannot be changed")?;
    described(call, params)
}

#[entry(cudaGraphAddNode_cuda13, cudaGraphAddNode_v2, cuGraphAddNode_v2)]
fn add_any(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    data: In<EdgeLabel>,
    count: usize,
    params: Out<Header>,
) -> Result {
    let (owner, edges) = (GRAPHS.get(graph)?, labels(after, data, count)?);
    add(out, graph, after.array(count)?, described(call, params)?)?;
    let new = out.as_input().get()?.id();
    edges.into_iter().for_each(|(earlier, label)| owner.set_label((earlier, new), label));
    Ok(())
}

#[entry(cudaGraphAddNode_cuda12, cuGraphAddNode)]
fn add_any_plain(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    params: Out<Header>,
) -> Result {
    add_any(call, out, graph, after, In::NULL, count, params)
}
