//! Instantiated graphs. One runs as a stream's worth of work, in an order that its edges allow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Graph, Node, OWNS_MEMORY, Parts};
use crate::checking::checker;
use crate::error::ensure;
use crate::scheduler::Fence;
use crate::{Error, Id, Result, Stream, Work};

/// A snapshot of a graph, ready to launch.
pub struct Executable {
    plan: Mutex<Plan>,
    /// The end of the latest launch, which the next one waits for whatever its stream.
    latest: Mutex<Option<Arc<Fence>>>,
}

/// Why one graph cannot stand in for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    /// The nodes or the edges differ.
    #[error("the graphs have different shapes")]
    Topology,
    /// This node of the new graph is of another type than its counterpart.
    #[error("a node has changed its type")]
    NodeType(Id),
}

struct Plan {
    /// In the order that the nodes were made, which is how two graphs are paired.
    steps: Vec<Step>,
    /// Between positions in `steps`, sorted.
    edges: Vec<(usize, usize)>,
    order: Vec<usize>,
}

struct Step {
    id: Id,
    node: Node,
    child: Option<Plan>,
    is_enabled: bool,
}

impl Step {
    fn new(id: Id, node: &Node) -> Result<Step> {
        let child = match node {
            Node::Child(graph) => Some(Plan::new(&graph.parts.lock())?),
            _ => None,
        };
        Ok(Step { id, node: node.clone(), child, is_enabled: true })
    }

    fn compare(&self, new: &Step) -> Result<(), Mismatch> {
        if self.node.kind() != new.node.kind() {
            return Err(Mismatch::NodeType(new.id));
        }
        self.child.iter().zip(&new.child).try_for_each(|(old, new)| old.compare(new))
    }

    /// Takes what `new` does, and keeps its own id and whether it is enabled.
    fn adopt(&mut self, new: Step) {
        self.node = new.node;
        if let Some((old, new)) = self.child.as_mut().zip(new.child) {
            old.adopt(new);
        }
    }
}

impl Plan {
    fn new(graph: &Parts) -> Result<Plan> {
        let steps = graph.nodes.iter().map(|(&id, node)| Step::new(id, node));
        let steps = steps.collect::<Result<Vec<_>>>()?;
        let position = |id| steps.partition_point(|step| step.id < id);
        let mut edges: Vec<_> =
            graph.edges.iter().map(|&(from, to)| (position(from), position(to))).collect();
        edges.sort_unstable();
        let order = topological_order(steps.len(), &edges);
        ensure(order.len() == steps.len(), "the graph has a cycle")?;
        Ok(Plan { steps, edges, order })
    }

    fn compare(&self, new: &Plan) -> Result<(), Mismatch> {
        if self.steps.len() != new.steps.len() || self.edges != new.edges {
            return Err(Mismatch::Topology);
        }
        self.steps.iter().zip(&new.steps).try_for_each(|(old, new)| old.compare(new))
    }

    fn adopt(&mut self, new: Plan) {
        self.steps.iter_mut().zip(new.steps).for_each(|(old, new)| old.adopt(new));
    }

    fn step(&mut self, id: Id) -> Option<&mut Step> {
        match self.steps.binary_search_by_key(&id, |step| step.id) {
            Ok(index) => Some(&mut self.steps[index]),
            Err(_) => self.steps.iter_mut().find_map(|step| step.child.as_mut()?.step(id)),
        }
    }

    /// The enabled nodes in running order, with those of each child graph in its place.
    fn flatten(&self, nodes: &mut Vec<Node>) {
        for step in self.order.iter().map(|&index| &self.steps[index]) {
            match &step.child {
                Some(child) => child.flatten(nodes),
                None => nodes.extend(step.is_enabled.then(|| step.node.clone())),
            }
        }
    }

    /// For each of those nodes, the positions of those that it depends on. `before` is what the
    /// whole plan depends on, and the result what stands for its end.
    fn find_parents(&self, before: &[usize], parents: &mut Vec<Vec<usize>>) -> Vec<usize> {
        let (mut awaited, mut ends) = (vec![before.to_vec(); self.steps.len()], before.to_vec());
        for &index in &self.order {
            let (step, mut own) = (&self.steps[index], std::mem::take(&mut awaited[index]));
            own.sort_unstable();
            own.dedup();
            if let Some(child) = &step.child {
                own = child.find_parents(&own, parents);
            } else if step.is_enabled {
                parents.push(std::mem::replace(&mut own, vec![parents.len()]));
            }
            let onward = self.edges[self.edges.partition_point(|&(from, _)| from < index)..].iter();
            onward
                .take_while(|&&(from, _)| from == index)
                .for_each(|&(_, to)| awaited[to].extend(&own));
            ends.extend(own);
        }
        ends
    }
}

/// Of the nodes that are ready, the oldest goes first. Nodes on a cycle are left out.
fn topological_order(nodes: usize, sorted_edges: &[(usize, usize)]) -> Vec<usize> {
    let mut unmet = vec![0; nodes];
    sorted_edges.iter().for_each(|&(_, to)| unmet[to] += 1);
    let mut ready: BinaryHeap<_> =
        (0..nodes).filter(|&node| unmet[node] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(nodes);
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        let onward = sorted_edges[sorted_edges.partition_point(|&(from, _)| from < node)..].iter();
        for &(_, to) in onward.take_while(|&&(from, _)| from == node) {
            unmet[to] -= 1;
            ready.extend((unmet[to] == 0).then_some(Reverse(to)));
        }
    }
    order
}

impl Executable {
    /// Instantiates `graph` as it is now.
    pub fn new(graph: &Graph) -> Result<Arc<Executable>> {
        let mut parts = graph.parts.lock();
        if parts.instance.strong_count() > 0 && parts.nodes.values().any(Node::is_about_memory) {
            return Err(OWNS_MEMORY);
        }
        let plan = Mutex::new(Plan::new(&parts)?);
        let executable = Arc::new(Executable { plan, latest: Mutex::default() });
        parts.instance = Arc::downgrade(&executable);
        Ok(executable)
    }

    /// Queues its work as it is now.
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        let (mut nodes, mut parents, plan) = (Vec::new(), Vec::new(), self.plan.lock());
        plan.flatten(&mut nodes);
        if checker().is_some() {
            plan.find_parents(&[], &mut parents);
        }
        drop(plan);
        let mut latest = self.latest.lock();
        *latest = stream.submit_nodes(nodes, &parents, latest.clone())?;
        Ok(())
    }

    /// Takes over the parameters of a graph of the same shape.
    pub fn update(&self, graph: &Graph) -> Result<()> {
        let new = Plan::new(&graph.parts.lock())?;
        let mut plan = self.plan.lock();
        plan.compare(&new).map(|()| plan.adopt(new)).map_err(Error::Mismatch)
    }

    /// Changes what stands for node `id` of the original graph.
    pub fn replace(&self, id: Id, node: Node) -> Result<()> {
        let new = Step::new(id, &node)?;
        self.with_step(id, |step| {
            step.node.check_same_kind(&node)?;
            step.compare(&new).map(|()| step.adopt(new)).map_err(Error::Mismatch)
        })
    }

    /// Whether a node runs.
    pub fn is_enabled(&self, id: Id) -> Result<bool> {
        self.with_switch(id, |is_enabled| *is_enabled)
    }

    /// Makes a node run, or stand as an empty one.
    pub fn set_enabled(&self, id: Id, enabled: bool) -> Result<()> {
        self.with_switch(id, |is_enabled| *is_enabled = enabled)
    }

    fn with_switch<R>(&self, id: Id, work: impl FnOnce(&mut bool) -> R) -> Result<R> {
        self.with_step(id, |step| match step.node {
            Node::Work(Work::Kernel(_) | Work::Library(_) | Work::Copy(_) | Work::Fill(_)) => {
                Ok(work(&mut step.is_enabled))
            }
            _ => Err(Error::InvalidValue("only kernels, copies and fills can be disabled")),
        })
    }

    fn with_step<R>(&self, id: Id, work: impl FnOnce(&mut Step) -> Result<R>) -> Result<R> {
        work(
            self.plan
                .lock()
                .step(id)
                .ok_or(Error::InvalidValue("the node is not in this graph"))?,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_run_oldest_first_as_far_as_their_edges_allow() {
        assert_eq!(topological_order(4, &[(2, 0), (2, 3)]), [1, 2, 0, 3]);
    }

    #[test]
    fn a_cycle_is_refused_at_instantiation() {
        let graph = Graph::new();
        let first = graph.add(Node::Empty, &[]).unwrap();
        let second = graph.add(Node::Empty, &[first]).unwrap();
        graph.connect((second, first)).unwrap();
        assert!(matches!(Executable::new(&graph), Err(Error::InvalidValue(_))));
    }
}
