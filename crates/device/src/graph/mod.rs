//! Graphs: work and its dependencies, built node by node or captured from streams.

mod capture;
mod executable;

use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

pub(crate) use self::capture::Captures;
pub use self::capture::{CaptureError, CaptureInfo, CaptureMode};
pub use self::executable::{Executable, Mismatch};
use crate::error::ensure;
use crate::{Error, GraphMemory, Holder, Id, Memory, Result, Work};

const OWNS_MEMORY: Error = Error::NotOnHardware("a graph with memory nodes has no second copy");

/// One step of a graph.
#[derive(Clone)]
pub enum Node {
    /// What a stream can do.
    Work(Work),
    /// Nothing: it only gathers dependencies.
    Empty,
    /// Another graph.
    Child(Arc<Graph>),
    /// Makes memory live, at an address that is fixed when the node is made.
    Allocate(Arc<GraphMemory>),
    /// Ends the life of such memory.
    Free(u64),
}

impl Node {
    /// A node that frees the memory of an allocation node.
    pub fn freeing(memory: &Memory, address: u64) -> Result<Node> {
        let is_of_graph = matches!(memory.freeable(address)?.holder, Holder::Graph { .. });
        ensure(is_of_graph, "a graph frees only what a graph allocates")
            .map(|()| Node::Free(address))
    }

    fn kind(&self) -> (Discriminant<Node>, Option<Discriminant<Work>>) {
        let work = if let Node::Work(work) = self { Some(discriminant(work)) } else { None };
        (discriminant(self), work)
    }

    fn check_same_kind(&self, other: &Node) -> Result<()> {
        ensure(self.kind() == other.kind(), "the node is of another type")
    }

    fn is_about_memory(&self) -> bool {
        matches!(self, Node::Allocate(_) | Node::Free(_))
    }
}

/// The first node must end before the second starts.
pub type Edge = (Id, Id);

/// A graph that can still be edited. It may have cycles until it is instantiated.
pub struct Graph {
    id: Id,
    parts: Mutex<Parts>,
}

#[derive(Default)]
struct Parts {
    /// In the order that they were made, which is that of their ids.
    nodes: BTreeMap<Id, Node>,
    edges: Vec<Edge>,
    /// In a copy: the node that stands for each of the original's.
    copies: BTreeMap<Id, Id>,
    instance: Weak<Executable>,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Arc<Graph> {
        Arc::new(Graph { id: Id::fresh(), parts: Mutex::default() })
    }

    /// Its id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Its nodes, in the order that they were made.
    pub fn nodes(&self) -> Vec<Id> {
        self.parts.lock().nodes.keys().copied().collect()
    }

    /// Its edges, in the order that they were made.
    pub fn edges(&self) -> Vec<Edge> {
        self.parts.lock().edges.clone()
    }

    /// What one of its nodes does.
    pub fn node(&self, id: Id) -> Result<Node> {
        self.parts.lock().node(id).cloned()
    }

    /// Adds a node that depends on `after`.
    pub fn add(&self, node: Node, after: &[Id]) -> Result<Id> {
        let mut parts = self.parts.lock();
        after.iter().try_for_each(|&id| parts.node(id).map(drop))?;
        let is_distinct = after.iter().collect::<FxHashSet<_>>().len() == after.len();
        ensure(is_distinct, "a dependency is listed twice")?;
        let id = Id::fresh();
        parts.nodes.insert(id, node);
        parts.edges.extend(after.iter().map(|&earlier| (earlier, id)));
        Ok(id)
    }

    /// Changes a node to another of its type.
    pub fn replace(&self, id: Id, node: Node) -> Result<()> {
        let mut parts = self.parts.lock();
        parts.node(id)?.check_same_kind(&node)?;
        parts.nodes.insert(id, node);
        Ok(())
    }

    /// Removes a node and its edges.
    pub fn remove(&self, id: Id) -> Result<()> {
        let mut parts = self.parts.lock();
        ensure(!parts.node(id)?.is_about_memory(), "a memory node cannot be removed")?;
        parts.nodes.remove(&id);
        parts.edges.retain(|&(from, to)| from != id && to != id);
        Ok(())
    }

    /// Adds an edge.
    pub fn connect(&self, (from, to): Edge) -> Result<()> {
        let mut parts = self.parts.lock();
        parts.node(from).and(parts.node(to))?;
        ensure(from != to, "a node cannot depend on itself")?;
        ensure(!parts.edges.contains(&(from, to)), "the edge is there already")?;
        parts.edges.push((from, to));
        Ok(())
    }

    /// Removes an edge.
    pub fn disconnect(&self, edge: Edge) -> Result<()> {
        let edges = &mut self.parts.lock().edges;
        let index = edges.iter().position(|&other| other == edge);
        edges.remove(index.ok_or(Error::InvalidValue("there is no such edge"))?);
        Ok(())
    }

    /// A copy with nodes of its own, and its own copies of child graphs.
    pub fn duplicate(&self) -> Result<Arc<Graph>> {
        let parts = self.parts.lock();
        let mut copy = Parts::default();
        for (&original, node) in &parts.nodes {
            let node = match node {
                Node::Child(child) => Node::Child(child.duplicate()?),
                _ if node.is_about_memory() => return Err(OWNS_MEMORY),
                _ => node.clone(),
            };
            let id = Id::fresh();
            copy.nodes.insert(id, node);
            copy.copies.insert(original, id);
        }
        copy.edges =
            parts.edges.iter().map(|(from, to)| (copy.copies[from], copy.copies[to])).collect();
        Ok(Arc::new(Graph { id: Id::fresh(), parts: Mutex::new(copy) }))
    }

    /// In a copy, the node that stands for one of the original's.
    pub fn copy_of(&self, original: Id) -> Result<Id> {
        let parts = self.parts.lock();
        let copy = parts.copies.get(&original).filter(|id| parts.nodes.contains_key(id));
        copy.copied().ok_or(Error::InvalidValue("the graph has no copy of the node"))
    }

    /// `ends`, and every node that they depend on.
    fn ancestry(&self, ends: &[Id]) -> FxHashSet<Id> {
        let mut edges = self.edges();
        edges.sort_unstable_by_key(|&(_, to)| to);
        let (mut seen, mut pending) = (FxHashSet::default(), ends.to_vec());
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                let into = edges[edges.partition_point(|&(_, to)| to < node)..].iter();
                pending.extend(into.take_while(|&&(_, to)| to == node).map(|&(from, _)| from));
            }
        }
        seen
    }
}

impl Parts {
    fn node(&self, id: Id) -> Result<&Node> {
        self.nodes.get(&id).ok_or(Error::InvalidValue("the node is not in this graph"))
    }
}
