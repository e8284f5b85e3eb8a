//! Graphs, and the handles of their parts.

mod capture;
mod conditional;
mod dot;
mod executable;
mod general;
mod kernel_node;
mod memory;
mod nodes;
mod topology;
mod user_object;

use std::any::Any;
use std::collections::BTreeMap;

use parking_lot::Mutex;
use warplift_device::{Executable, Graph, Id, Node};

use super::prelude::*;

pub(super) type GraphHandle = Handle<Arc<Graph>>;
pub(super) type NodeHandle = Handle<Owner>;
pub(super) type ExecutableHandle = Handle<Instance>;

static GRAPHS: Table<Arc<Graph>> = Table::refusing_with(Status::INVALID_VALUE);
static NODES: Table<Owner> = Table::refusing_with(Status::INVALID_VALUE);
static EXECUTABLES: Table<Instance> = Table::refusing_with(Status::INVALID_VALUE);

/// What answers point into, by graph and by the node or stream asked about. Each is valid until
/// the same question is asked again, or the graph is destroyed.
static LENT: Mutex<BTreeMap<(Id, Id), Box<dyn Any + Send>>> = Mutex::new(BTreeMap::new());

/// The graph that a node is in.
#[derive(Clone)]
pub(super) struct Owner(Arc<Graph>);

#[derive(Clone)]
pub(super) struct Instance {
    executable: Arc<Executable>,
    flags: u64,
}

fn graph_handle(graph: &Arc<Graph>) -> GraphHandle {
    GRAPHS.insert(graph.id(), graph.clone())
}

fn node_handle(graph: &Arc<Graph>, node: Id) -> NodeHandle {
    NODES.insert(node, Owner(graph.clone()))
}

fn node(handle: NodeHandle) -> Result<Node> {
    Ok(NODES.get(handle)?.0.node(handle.id())?)
}

fn ids(nodes: In<NodeHandle>, count: usize) -> Result<Vec<Id>> {
    Ok(nodes.array(count)?.iter().map(|node| node.id()).collect())
}

pub(super) fn add(
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: &[NodeHandle],
    node: impl Into<Node>,
) -> Result {
    let (graph, after): (_, Vec<_>) =
        (GRAPHS.get(graph)?, after.iter().map(|it| it.id()).collect());
    out.set_with(|| Ok(node_handle(&graph, graph.add(node.into(), &after)?)))
}

pub(super) fn replace(handle: NodeHandle, node: impl Into<Node>) -> Result {
    Ok(NODES.get(handle)?.0.replace(handle.id(), node.into())?)
}

pub(super) fn replace_in(
    executable: ExecutableHandle,
    handle: NodeHandle,
    node: impl Into<Node>,
) -> Result {
    Ok(EXECUTABLES.get(executable)?.executable.replace(handle.id(), node.into())?)
}

fn wrong_type() -> Error {
    invalid("the node is of another type")
}

/// Makes stale the handles of a node, and of the graphs that it holds.
fn forget_node(graph: &Graph, id: Id) {
    // A node has a handle only if the program has asked for one.
    let _ = NODES.remove(Handle::of(id));
    kernel_node::forget_hints(id);
    graph.node(id).iter().flat_map(Node::graphs).for_each(|inner| forget_graph(inner));
}

fn forget_graph(graph: &Graph) {
    let _ = GRAPHS.remove(Handle::of(graph.id()));
    graph.nodes().into_iter().for_each(|id| forget_node(graph, id));
    LENT.lock().retain(|&(owner, _), _| owner != graph.id());
}

#[entry(cudaGraphCreate, cuGraphCreate)]
fn create(call: Call, out: Out<GraphHandle>, flags: u32) -> Result {
    call.device()?;
    known_flags(flags, 0)?;
    out.set_with(|| Ok(graph_handle(&Graph::new())))
}

#[entry(cudaGraphDestroy, cuGraphDestroy)]
fn destroy(_: Call, graph: GraphHandle) -> Result {
    let graph = GRAPHS.get(graph)?;
    ensure(!graph.is_inner(), "the graph is its node's").map(|()| forget_graph(&graph))
}

#[entry(cudaGraphDestroyNode, cuGraphDestroyNode)]
fn destroy_node(_: Call, handle: NodeHandle) -> Result {
    let (Owner(graph), removed) = (NODES.get(handle)?, node(handle)?);
    graph.remove(handle.id())?;
    removed.graphs().iter().for_each(|inner| forget_graph(inner));
    kernel_node::forget_hints(handle.id());
    NODES.remove(handle).map(drop)
}

#[entry(cudaGraphClone, cuGraphClone)]
fn duplicate(_: Call, out: Out<GraphHandle>, graph: GraphHandle) -> Result {
    out.set_with(|| Ok(graph_handle(&GRAPHS.get(graph)?.duplicate()?)))
}

#[entry(cudaGraphNodeFindInClone, cuGraphNodeFindInClone)]
fn find_in_copy(_: Call, out: Out<NodeHandle>, original: NodeHandle, copy: GraphHandle) -> Result {
    let copy = GRAPHS.get(copy)?;
    out.set(node_handle(&copy, copy.copy_of(original.id())?))
}
