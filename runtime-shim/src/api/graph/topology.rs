//! Asking about and editing a graph's edges.

use std::collections::BTreeSet;
use std::iter;

use warplift_device::{Edge, EdgeLabel, Graph, Id};

use super::{GRAPHS, GraphHandle, NODES, NodeHandle, ids, node_handle};
use crate::api::prelude::*;

/// Some nodes, each with the label of its edge. `data` is an array of `cudaGraphEdgeData`, or null.
pub(super) fn labels(
    nodes: In<NodeHandle>,
    data: In<EdgeLabel>,
    count: usize,
) -> Result<Vec<(Id, EdgeLabel)>> {
    let given = if data.is_null() { &[] } else { data.array(count)? };
    let labels = given.iter().copied().chain(iter::repeat(EdgeLabel::default()));
    Ok(ids(nodes, count)?.into_iter().zip(labels).collect())
}

/// Answers with lists of equal length, or only with that length if they are null.
///
/// `count` holds their capacity at first. What is left of it is filled with null.
fn list(graph: &Arc<Graph>, lists: &[(Out<NodeHandle>, Vec<Id>)], count: Out<usize>) -> Result {
    let length = lists[0].1.len();
    if lists.iter().all(|(out, _)| out.is_null()) {
        return count.set(length);
    }
    let capacity = count.as_input().get()?;
    for (out, nodes) in lists {
        let handles = nodes.iter().map(|&node| node_handle(graph, node));
        out.set_all(handles.chain(iter::repeat(Handle::NULL)).take(capacity))?;
    }
    count.set(length.min(capacity))
}

/// Answers with the edges that `is_wanted` picks: with whichever of their ends is asked for.
fn list_edges(
    graph: &Arc<Graph>,
    is_wanted: impl Fn(&Edge) -> bool,
    ends: [Option<Out<NodeHandle>>; 2],
    data: Out<EdgeLabel>,
    count: Out<usize>,
) -> Result {
    let edges: Vec<_> = graph.edges().into_iter().filter(is_wanted).collect();
    if ends.iter().flatten().any(|out| !out.is_null()) {
        for (index, &edge) in edges.iter().take(count.as_input().get()?).enumerate() {
            if data.is_null() && graph.label(edge) != EdgeLabel::default() {
                return Err(Error::new(
                    Status::LOSSY_QUERY,
                    "an edge has data, and no place for it",
                ));
            }
            data.at(index).set_if_wanted(graph.label(edge));
        }
    }
    let (sources, targets) = edges.into_iter().unzip();
    let lists = iter::zip(ends, [sources, targets]).filter_map(|(out, nodes)| Some((out?, nodes)));
    list(graph, &lists.collect::<Vec<_>>(), count)
}

#[entry(cudaGraphGetNodes, cuGraphGetNodes)]
fn nodes(_: Call, graph: GraphHandle, out: Out<NodeHandle>, count: Out<usize>) -> Result {
    let graph = GRAPHS.get(graph)?;
    list(&graph, &[(out, graph.nodes())], count)
}

#[entry(cudaGraphGetRootNodes, cuGraphGetRootNodes)]
fn roots(_: Call, graph: GraphHandle, out: Out<NodeHandle>, count: Out<usize>) -> Result {
    let graph = GRAPHS.get(graph)?;
    let dependent: BTreeSet<_> = graph.edges().into_iter().map(|(_, to)| to).collect();
    let roots = graph.nodes().into_iter().filter(|node| !dependent.contains(node));
    list(&graph, &[(out, roots.collect())], count)
}

#[entry(cudaGraphGetEdges_cuda13, cudaGraphGetEdges_v2, cuGraphGetEdges_v2)]
fn edges(
    _: Call,
    graph: GraphHandle,
    from: Out<NodeHandle>,
    to: Out<NodeHandle>,
    data: Out<EdgeLabel>,
    count: Out<usize>,
) -> Result {
    list_edges(&GRAPHS.get(graph)?, |_| true, [Some(from), Some(to)], data, count)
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
    data: Out<EdgeLabel>,
    count: Out<usize>,
) -> Result {
    list_edges(&NODES.get(node)?.0, |&(_, to)| to == node.id(), [Some(out), None], data, count)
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
    data: Out<EdgeLabel>,
    count: Out<usize>,
) -> Result {
    list_edges(&NODES.get(node)?.0, |&(from, _)| from == node.id(), [None, Some(out)], data, count)
}

#[entry(cudaGraphNodeGetDependentNodes_cuda12, cuGraphNodeGetDependentNodes)]
fn plain_later(call: Call, node: NodeHandle, out: Out<NodeHandle>, count: Out<usize>) -> Result {
    later(call, node, out, Out::NULL, count)
}

fn read_edges(
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    data: In<EdgeLabel>,
    count: usize,
) -> Result<impl Iterator<Item = (Edge, EdgeLabel)>> {
    let ends = iter::zip(labels(from, data, count)?, ids(to, count)?);
    Ok(ends.map(|((from, label), to)| ((from, to), label)))
}

#[entry(cudaGraphAddDependencies_cuda13, cudaGraphAddDependencies_v2, cuGraphAddDependencies_v2)]
fn connect(
    _: Call,
    graph: GraphHandle,
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    data: In<EdgeLabel>,
    count: usize,
) -> Result {
    let graph = GRAPHS.get(graph)?;
    Ok(read_edges(from, to, data, count)?
        .try_for_each(|(edge, label)| graph.connect(edge, label))?)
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
    data: In<EdgeLabel>,
    count: usize,
) -> Result {
    let graph = GRAPHS.get(graph)?;
    Ok(read_edges(from, to, data, count)?.try_for_each(|(edge, _)| graph.disconnect(edge))?)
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
