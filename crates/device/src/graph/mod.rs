//! Graphs: work and its dependencies, built node by node or captured from streams.

mod capture;
mod conditional;
mod executable;
mod run;

use std::any::Any;
use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};
use std::slice;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

pub(crate) use self::capture::Captures;
pub use self::capture::{CaptureError, CaptureInfo, CaptureMode};
pub use self::conditional::{Condition, Conditional, Control};
pub use self::executable::{Executable, Mismatch, Relaunch};
use crate::error::ensure;
use crate::{Error, GraphMemory, Holder, Id, Memory, Result, Shape, Work};

const HAS_NO_COPY: Error =
    Error::NotOnHardware("a graph with memory or conditional nodes has no second copy");

/// Something of the program's that must outlast a graph, with its copies, instances and launches.
pub type Keepsake = Arc<dyn Any + Send + Sync>;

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
    /// Runs other graphs, or not.
    Conditional(Conditional),
}

impl From<Work> for Node {
    fn from(work: Work) -> Node {
        Node::Work(work)
    }
}

impl Node {
    /// The graphs that it holds.
    pub fn graphs(&self) -> &[Arc<Graph>] {
        match self {
            Node::Child(graph) => slice::from_ref(graph),
            Node::Conditional(conditional) => &conditional.bodies,
            _ => &[],
        }
    }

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

    /// What it becomes when the program gives it new parameters. A kernel keeps its attributes.
    fn succeeded_by(&self, new: Node) -> Result<Node> {
        ensure(self.kind() == new.kind(), "the node is of another type")?;
        ensure(!self.has_no_copy(), "a memory or conditional node cannot be changed")?;
        match (self, new) {
            (Node::Work(Work::Kernel(old)), Node::Work(Work::Kernel(new))) => {
                let Shape { cluster, is_cooperative, .. } = old.shape();
                Ok(Work::Kernel(new.reshaped(Shape { cluster, is_cooperative, ..new.shape() })?)
                    .into())
            }
            (_, new) => Ok(new),
        }
    }

    fn has_no_copy(&self) -> bool {
        self.is_about_memory() || matches!(self, Node::Conditional(_))
    }

    fn is_about_memory(&self) -> bool {
        matches!(self, Node::Allocate(_) | Node::Free(_))
    }
}

/// The first node must end before the second starts.
pub type Edge = (Id, Id);

/// How an edge lets its second node start early, which none does here. Zero is a plain edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct EdgeLabel(pub [u8; 8]);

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
    labels: BTreeMap<Edge, EdgeLabel>,
    conditions: Vec<Arc<Condition>>,
    /// Each with how many references the graph has to it.
    retained: BTreeMap<Id, (Keepsake, u64)>,
    /// Those of the graphs whose launches were captured into it.
    inherited: Vec<Keepsake>,
    /// In a copy: the node that stands for each of the original's.
    copies: BTreeMap<Id, Id>,
    instance: Weak<Executable>,
    is_inner: bool,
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

    /// Whether it belongs to a node of another graph.
    pub fn is_inner(&self) -> bool {
        self.parts.lock().is_inner
    }

    /// Whether `other` is this graph, or anywhere inside it.
    fn holds(&self, other: &Graph) -> bool {
        let inside = |node: &Node| node.graphs().iter().any(|inner| inner.holds(other));
        self.id == other.id || self.parts.lock().nodes.values().any(inside)
    }

    /// Its nodes, in the order that they were made.
    pub fn nodes(&self) -> Vec<Id> {
        self.parts.lock().nodes.keys().copied().collect()
    }

    /// Its edges, in the order that they were made.
    pub fn edges(&self) -> Vec<Edge> {
        self.parts.lock().edges.clone()
    }

    /// The label of an edge.
    pub fn label(&self, edge: Edge) -> EdgeLabel {
        self.parts.lock().labels.get(&edge).copied().unwrap_or_default()
    }

    /// Labels an edge.
    pub fn set_label(&self, edge: Edge, label: EdgeLabel) {
        self.parts.lock().labels.insert(edge, label);
    }

    /// Takes `count` references to something.
    pub fn retain(&self, id: Id, keepsake: Keepsake, count: u64) {
        self.parts.lock().retained.entry(id).or_insert((keepsake, 0)).1 += count;
    }

    /// Gives some of them up.
    pub fn release(&self, id: Id, count: u64) -> Result<()> {
        let retained = &mut self.parts.lock().retained;
        let held = retained.get_mut(&id).map(|(_, held)| held).filter(|held| **held >= count);
        *held.ok_or(Error::InvalidValue("the graph has fewer references"))? -= count;
        retained.retain(|_, &mut (_, held)| held > 0);
        Ok(())
    }

    /// What one of its nodes does.
    pub fn node(&self, id: Id) -> Result<Node> {
        self.parts.lock().node(id).cloned()
    }

    /// Adds a node that depends on `after`.
    pub fn add(&self, node: Node, after: &[Id]) -> Result<Id> {
        for inner in node.graphs() {
            ensure(!inner.is_inner() && !inner.holds(self), "the graph cannot be moved here")?;
            inner.parts.lock().is_inner = true;
        }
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
        let node = parts.node(id)?.succeeded_by(node)?;
        parts.nodes.insert(id, node);
        Ok(())
    }

    /// Changes the shape of a kernel node.
    pub fn reshape(&self, id: Id, change: impl FnOnce(&mut Shape)) -> Result<()> {
        let mut parts = self.parts.lock();
        let Some(Node::Work(Work::Kernel(launch))) = parts.nodes.get_mut(&id) else {
            return Err(Error::InvalidValue("the node is not a kernel's"));
        };
        let mut shape = launch.shape();
        change(&mut shape);
        *launch = launch.reshaped(shape)?;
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
    pub fn connect(&self, (from, to): Edge, label: EdgeLabel) -> Result<()> {
        let mut parts = self.parts.lock();
        parts.node(from).and(parts.node(to))?;
        ensure(from != to, "a node cannot depend on itself")?;
        ensure(!parts.edges.contains(&(from, to)), "the edge is there already")?;
        parts.edges.push((from, to));
        parts.labels.insert((from, to), label);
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
        let (retained, inherited) = (parts.retained.clone(), parts.inherited.clone());
        let mut copy = Parts { retained, inherited, ..Parts::default() };
        for (&original, node) in &parts.nodes {
            let node = match node {
                Node::Child(child) => {
                    Node::Child(child.duplicate().inspect(|it| it.parts.lock().is_inner = true)?)
                }
                _ if node.has_no_copy() => return Err(HAS_NO_COPY),
                _ => node.clone(),
            };
            let id = Id::fresh();
            copy.nodes.insert(id, node);
            copy.copies.insert(original, id);
        }
        for edge @ (from, to) in &parts.edges {
            let copied = (copy.copies[from], copy.copies[to]);
            copy.edges.push(copied);
            copy.labels.extend(parts.labels.get(edge).map(|&label| (copied, label)));
        }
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
    fn keepsakes(&self) -> Vec<Keepsake> {
        let retained = self.retained.values().map(|(keepsake, _)| keepsake);
        retained.chain(&self.inherited).cloned().collect()
    }

    fn node(&self, id: Id) -> Result<&Node> {
        self.nodes.get(&id).ok_or(Error::InvalidValue("the node is not in this graph"))
    }
}
