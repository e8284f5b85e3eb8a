//! A graph as a Graphviz file.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use warplift_device::{Node, Work};

use super::*;

/// A kernel's name is a PTX identifier, so no label needs escaping.
fn label(node: &Node) -> String {
    match node {
        Node::Work(Work::Kernel(launch)) => {
            let (name, shape) = (launch.function().name().to_string_lossy(), launch.shape());
            format!(
                "{name}\\n<<<{:?}, {:?}, {}>>>",
                shape.grid, shape.block, shape.dynamic_shared_bytes
            )
        }
        Node::Work(Work::Library(_)) => "LIBRARY_CALL".into(),
        Node::Work(Work::Copy(_)) => "MEMCPY".into(),
        Node::Work(Work::Fill(_)) => "MEMSET".into(),
        Node::Work(Work::Host(_)) => "HOST".into(),
        Node::Work(Work::Record(_)) => "EVENT_RECORD".into(),
        Node::Work(Work::Wait(_)) => "EVENT_WAIT".into(),
        Node::Work(Work::Write(..) | Work::WaitUntil(..)) => "BATCH_MEM_OP".into(),
        Node::Empty => "EMPTY".into(),
        Node::Child(_) => "GRAPH".into(),
        Node::Allocate(_) => "MEM_ALLOC".into(),
        Node::Free(_) => "MEM_FREE".into(),
        Node::Conditional(_) => "CONDITIONAL".into(),
    }
}

fn statements(graph: &Graph) -> Result<String> {
    let mut text = String::new();
    for id in graph.nodes() {
        let node = graph.node(id)?;
        text += &format!("node_{} [label=\"{}\"];\n", id.0, label(&node));
        for inner in node.graphs() {
            let (number, body) = (inner.id().0, statements(inner)?);
            text +=
                &format!("subgraph cluster_{number} {{\nlabel=\"in node_{}\";\n{body}}}\n", id.0);
        }
    }
    text.extend(
        graph.edges().iter().map(|(from, to)| format!("node_{} -> node_{};\n", from.0, to.0)),
    );
    Ok(text)
}

/// The flags ask for more or less detail. There is one level of it here.
#[entry(cudaGraphDebugDotPrint, cuGraphDebugDotPrint)]
fn print(_: Call, graph: GraphHandle, path: Text, _flags: u32) -> Result {
    let text = format!("digraph dot {{\n{}}}\n", statements(&*GRAPHS.get(graph)?)?);
    fs::write(OsStr::from_bytes(path.get()?.to_bytes()), text)
        .map_err(|error| Error::new(Status::OPERATING_SYSTEM, error.to_string()))
}
