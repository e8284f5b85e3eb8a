//! Instantiated graphs. One runs as a stream's worth of work, in an order that its edges allow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::run::{Branch, Item, Run};
use super::{Condition, Conditional, Graph, HAS_NO_COPY, Keepsake, Node, Parts};
use crate::checking::checker;
use crate::error::ensure;
use crate::scheduler::Fence;
use crate::{Error, Id, Result, Stream, Work};

/// A snapshot of a graph, ready to launch.
pub struct Executable {
    plan: Mutex<Plan>,
    relaunch: Relaunch,
    /// The end of the latest launch, which the next one waits for whatever its stream.
    latest: Mutex<Option<Arc<Fence>>>,
}

/// What a launch does about memory that an earlier one allocated, and nothing has freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relaunch {
    /// It fails.
    Refuse,
    /// It frees it first.
    Free,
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
    conditions: Vec<Arc<Condition>>,
    keepsakes: Vec<Keepsake>,
}

struct Step {
    id: Id,
    node: Node,
    /// Of the graphs that the node holds.
    inner: Vec<Plan>,
    is_enabled: bool,
}

impl Step {
    fn new(id: Id, node: &Node) -> Result<Step> {
        let inner = node.graphs().iter().map(|graph| Plan::new(&graph.parts.lock()));
        Ok(Step { id, node: node.clone(), inner: inner.collect::<Result<_>>()?, is_enabled: true })
    }

    fn compare(&self, new: &Step) -> Result<(), Mismatch> {
        if self.node.kind() != new.node.kind() {
            return Err(Mismatch::NodeType(new.id));
        }
        if self.inner.len() != new.inner.len() {
            return Err(Mismatch::Topology);
        }
        self.inner.iter().zip(&new.inner).try_for_each(|(old, new)| old.compare(new))
    }

    /// Takes what `new` does, and keeps its own id and whether it is enabled.
    fn adopt(&mut self, new: Step) {
        self.node = new.node;
        self.inner.iter_mut().zip(new.inner).for_each(|(old, new)| old.adopt(new));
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
        let (conditions, keepsakes) = (graph.conditions.clone(), graph.keepsakes());
        Ok(Plan { steps, edges, order, conditions, keepsakes })
    }

    fn compare(&self, new: &Plan) -> Result<(), Mismatch> {
        if self.steps.len() != new.steps.len() || self.edges != new.edges {
            return Err(Mismatch::Topology);
        }
        self.steps.iter().zip(&new.steps).try_for_each(|(old, new)| old.compare(new))
    }

    fn adopt(&mut self, new: Plan) {
        (self.conditions, self.keepsakes) = (new.conditions, new.keepsakes);
        self.steps.iter_mut().zip(new.steps).for_each(|(old, new)| old.adopt(new));
    }

    fn step(&mut self, id: Id) -> Option<&mut Step> {
        match self.steps.binary_search_by_key(&id, |step| step.id) {
            Ok(index) => Some(&mut self.steps[index]),
            Err(_) => self
                .steps
                .iter_mut()
                .flat_map(|step| &mut step.inner)
                .find_map(|plan| plan.step(id)),
        }
    }

    /// The enabled nodes in running order, with those of each child graph in its place.
    fn flatten(&self, run: &mut Run) -> Result<()> {
        run.conditions.extend_from_slice(&self.conditions);
        run.keepsakes.extend_from_slice(&self.keepsakes);
        for step in self.order.iter().map(|&index| &self.steps[index]) {
            match &step.node {
                Node::Child(_) => step.inner[0].flatten(run)?,
                Node::Conditional(Conditional { condition, control, .. }) => {
                    let bodies = step.inner.iter().map(|body| body.flatten_body(run));
                    let (condition, bodies) = (condition.clone(), bodies.collect::<Result<_>>()?);
                    run.items.push(Item::Branch(Arc::new(Branch {
                        condition,
                        control: *control,
                        bodies,
                    })));
                }
                node => run.items.extend(step.is_enabled.then(|| Item::Plain(node.clone()))),
            }
        }
        Ok(())
    }

    fn flatten_body(&self, run: &mut Run) -> Result<Vec<Item>> {
        let start = run.items.len();
        self.flatten(run)?;
        let body = run.items.split_off(start);
        body.iter().try_for_each(Item::check_suits_body).map(|()| body)
    }

    /// For each of those nodes, the positions of those that it depends on. `before` is what the
    /// whole plan depends on, and the result what stands for its end.
    fn find_parents(&self, before: &[usize], parents: &mut Vec<Vec<usize>>) -> Vec<usize> {
        let (mut awaited, mut ends) = (vec![before.to_vec(); self.steps.len()], before.to_vec());
        for &index in &self.order {
            let (step, mut own) = (&self.steps[index], std::mem::take(&mut awaited[index]));
            own.sort_unstable();
            own.dedup();
            if let Node::Child(_) = &step.node {
                own = step.inner[0].find_parents(&own, parents);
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
    pub fn new(graph: &Graph, relaunch: Relaunch) -> Result<Arc<Executable>> {
        let mut parts = graph.parts.lock();
        if parts.instance.strong_count() > 0 && parts.nodes.values().any(Node::has_no_copy) {
            return Err(HAS_NO_COPY);
        }
        let plan = Plan::new(&parts)?;
        plan.flatten(&mut Run::default())?;
        let executable =
            Arc::new(Executable { plan: Mutex::new(plan), relaunch, latest: Mutex::default() });
        parts.instance = Arc::downgrade(&executable);
        Ok(executable)
    }

    /// Queues its work as it is now.
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        let (mut run, plan) = (Run::default(), self.plan.lock());
        plan.flatten(&mut run)?;
        if checker().is_some() {
            plan.find_parents(&[], &mut run.parents);
        }
        drop(plan);
        if stream.capture().is_some() {
            return run.capture(stream);
        }
        let mut latest = self.latest.lock();
        let is_live = |item: &Item| matches!(item, Item::Plain(Node::Allocate(it)) if it.is_live());
        let may_start = self.relaunch == Relaunch::Free || !run.items.iter().any(is_live);
        ensure(may_start, "the memory of the graph's last launch has not been freed")?;
        *latest = Some(run.submit(stream, latest.clone())?);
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
        self.with_step(id, |step| {
            let new = Step::new(id, &step.node.succeeded_by(node)?)?;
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
        graph.connect((second, first), Default::default()).unwrap();
        assert!(matches!(Executable::new(&graph, Relaunch::Refuse), Err(Error::InvalidValue(_))));
    }
}
