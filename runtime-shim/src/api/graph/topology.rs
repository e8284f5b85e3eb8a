//! Asking about and editing a graph's edges.

use std::collections::BTreeSet;
use std::iter;

use warplift_device::{Edge, Graph, Id};

use super::{GRAPHS, GraphHandle, NODES, NodeHandle, Owner, ids, node_handle};
use crate::api::prelude::*;

/// `cudaGraphEdgeData`. Zero is a plain dependency, the only kind that we keep.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(super) struct EdgeData([u8; 8]);

const PLAIN: EdgeData = EdgeData([0; 8]);

pub(super) fn check_plain(data: In<EdgeData>, count: usize) -> Result {
    if data.is_null() || data.array(count)?.iter().all(|&data| data == PLAIN) {
        return Ok(());
    }
    Err(unsupported("programmatic edges in graphs"))
}

/// Answers with lists of equal length, or only with that length if they are null.
///
/// `count` holds their capacity at first. What is left of it is filled with null.
fn list(
    graph: &Arc<Graph>,
    lists: &[(Out<NodeHandle>, Vec<Id>)],
    data: Out<EdgeData>,
    count: Out<usize>,
) -> Result {
    let length = lists[0].1.len();
    if lists.iter().all(|(out, _)| out.is_null()) {
        return count.set(length);
    }
    let capacity = count.as_input().get()?;
    for (out, nodes) in lists {
        let handles = nodes.iter().map(|&node| node_handle(graph, node));
        out.set_all(handles.chain(iter::repeat(Handle::NULL)).take(capacity))?;
    }
    (0..capacity).for_each(|index| data.at(index).set_if_wanted(PLAIN));
    count.set(length.min(capacity))
}

#[entry(cudaGraphGetNodes, cuGraphGetNodes)]
fn nodes(_: Call, graph: GraphHandle, out: Out<NodeHandle>, count: Out<usize>) -> Result {
    let graph = GRAPHS.get(graph)?;
    list(&graph, &[(out, graph.nodes())], Out::NULL, count)
}

#[entry(cudaGraphGetRootNodes, cuGraphGetRootNodes)]
fn roots(_: Call, graph: GraphHandle, out: Out<NodeHandle>, count: Out<usize>) -> Result {
    let graph = GRAPHS.get(graph)?;
    let dependent: BTreeSet<_> = graph.edges().into_iter().map(|(_, to)| to).collect();
    let roots = graph.nodes().into_iter().filter(|node| !dependent.contains(node));
    list(&graph, &[(out, roots.collect())], Out::NULL, count)
}

#[entry(cudaGraphGetEdges_cuda13, cudaGraphGetEdges_v2, cuGraphGetEdges_v2)]
fn edges(
    _: Call,
    graph: GraphHandle,
    from: Out<NodeHandle>,
    to: Out<NodeHandle>,
    data: Out<EdgeData>,
    count: Out<usize>,
) -> Result {
    let graph = GRAPHS.get(graph)?;
    let (sources, targets) = graph.edges().into_iter().unzip();
    list(&graph, &[(from, sources), (to, targets)], data, count)
}

#[entry(cudaGraphGetEdges_cuda12, cuGraphGetEdges)]
fn plain_edges(
    call: Call,
    graph: GraphHandle,
    from: Out<NodeHandle>,
    to: Out<NodeHandle>,
    count: Out<usize>,
) -> Result {
    edges(call, graph, from, to, Out::NULL, count)
}

#[entry(
    cudaGraphNodeGetDependencies_cuda13,
    cudaGraphNodeGetDependencies_v2,
    cuGraphNodeGetDependencies_v2
)]
fn earlier(
    _: Call,
    node: NodeHandle,
    out: Out<NodeHandle>,
    data: Out<EdgeData>,
    count: Out<usize>,
) -> Result {
    let Owner(graph) = NODES.get(node)?;
    let earlier =
        graph.edges().into_iter().filter_map(|(from, to)| (to == node.id()).then_some(from));
    list(&graph, &[(out, earlier.collect())], data, count)
}

#[entry(cudaGraphNodeGetDependencies_cuda12, cuGraphNodeGetDependencies)]
fn plain_earlier(call: Call, node: NodeHandle, out: Out<NodeHandle>, count: Out<usize>) -> Result {
    earlier(call, node, out, Out::NULL, count)
}

#[entry(
    cudaGraphNodeGetDependentNodes_cuda13,
    cudaGraphNodeGetDependentNodes_v2,
    cuGraphNodeGetDependentNodes_v2
)]
fn later(
    _: Call,
    node: NodeHandle,
    out: Out<NodeHandle>,
    data: Out<EdgeData>,
    count: Out<usize>,
) -> Result {
    let Owner(graph) = NODES.get(node)?;
    let later =
        graph.edges().into_iter().filter_map(|(from, to)| (from == node.id()).then_some(to));
    list(&graph, &[(out, later.collect())], data, count)
}

#[entry(cudaGraphNodeGetDependentNodes_cuda12, cuGraphNodeGetDependentNodes)]
fn plain_later(call: Call, node: NodeHandle, out: Out<NodeHandle>, count: Out<usize>) -> Result {
    later(call, node, out, Out::NULL, count)
}

fn read_edges(
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    data: In<EdgeData>,
    count: usize,
) -> Result<impl Iterator<Item = Edge>> {
    check_plain(data, count)?;
    Ok(iter::zip(ids(from, count)?, ids(to, count)?))
}

#[entry(cudaGraphAddDependencies_cuda13, cudaGraphAddDependencies_v2, cuGraphAddDependencies_v2)]
fn connect(
    _: Call,
    graph: GraphHandle,
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    data: In<EdgeData>,
    count: usize,
) -> Result {
    let graph = GRAPHS.get(graph)?;
    Ok(read_edges(from, to, data, count)?.try_for_each(|edge| graph.connect(edge))?)
}

#[entry(cudaGraphAddDependencies_cuda12, cuGraphAddDependencies)]
fn plain_connect(
    call: Call,
    graph: GraphHandle,
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    count: usize,
) -> Result {
    connect(call, graph, from, to, In::NULL, count)
}

#[entry(
    cudaGraphRemoveDependencies_cuda13,
    cudaGraphRemoveDependencies_v2,
    cuGraphRemoveDependencies_v2
)]
fn disconnect(
    _: Call,
    graph: GraphHandle,
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    data: In<EdgeData>,
    count: usize,
) -> Result {
    let graph = GRAPHS.get(graph)?;
    Ok(read_edges(from, to, data, count)?.try_for_each(|edge| graph.disconnect(edge))?)
}

#[entry(cudaGraphRemoveDependencies_cuda12, cuGraphRemoveDependencies)]
fn plain_disconnect(
    call: Call,
    graph: GraphHandle,
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    count: usize,
) -> Result {
    disconnect(call, graph, from, to, In::NULL, count)
}
