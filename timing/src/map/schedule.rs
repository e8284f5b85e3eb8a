//! Orders a region's operations: longest chain first, while there are registers to spare.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warplift_gpu::timing::Timing;

use super::graph::{Graph, Node, Producer};

/// How many operations the assembler moves one ahead of. It takes more trouble over slow loads.
const REACH: usize = 32;
const LOAD_REACH: usize = 192;

pub(super) struct Schedule {
    /// The live nodes.
    pub order: Vec<usize>,
    /// The most registers that are in use at once.
    pub pressure: u32,
}

/// With no `budget` of registers, this keeps the order of the PTX.
pub(super) fn run(graph: &Graph, timing: &Timing, budget: u32) -> Schedule {
    let live: Vec<usize> = (0..graph.nodes.len()).filter(|&it| graph.nodes[it].is_live).collect();
    let mut scheduler = Scheduler::new(graph, timing, &live);
    for stretch in live.split_inclusive(|&node| graph.nodes[node].is_wall) {
        match stretch.split_last().filter(|(last, _)| graph.nodes[**last].is_wall) {
            _ if budget == 0 => stretch.iter().for_each(|&node| scheduler.place(node)),
            Some((&wall, before)) => {
                scheduler.arrange(before, budget);
                scheduler.place(wall);
            }
            None => scheduler.arrange(stretch, budget),
        }
    }
    Schedule { order: scheduler.order, pressure: scheduler.registers.most }
}

#[derive(Clone, Default)]
struct Entry {
    /// The nodes that must come later, and by how much.
    children: SmallVec<[(usize, u32); 4]>,
    unplaced_parents: usize,
    /// The longest time from it to the end.
    height: u32,
    earliest: u32,
}

struct Scheduler<'a> {
    graph: &'a Graph,
    entries: Vec<Entry>,
    registers: Registers,
    order: Vec<usize>,
    now: u32,
}

impl<'a> Scheduler<'a> {
    fn new(graph: &'a Graph, timing: &Timing, live: &[usize]) -> Self {
        let latency = |node: &Node| node.class.pipeline(timing).latency.max(node.patience);
        let mut entries = vec![Entry::default(); graph.nodes.len()];
        for &index in live.iter().rev() {
            let node = &graph.nodes[index];
            let height = entries[index].height.max(latency(node));
            entries[index].height = height;
            let values = node.parents().map(|parent| (parent, latency(&graph.nodes[parent])));
            for (parent, gap) in values.chain(node.after.iter().map(|&parent| (parent, 1))) {
                entries[parent].children.push((index, gap));
                entries[parent].height = entries[parent].height.max(height.saturating_add(gap));
                entries[index].unplaced_parents += 1;
            }
        }
        let registers = Registers::new(graph, live);
        Scheduler { graph, entries, registers, order: Vec::new(), now: 0 }
    }

    fn arrange(&mut self, nodes: &[usize], budget: u32) {
        let mut waiting = nodes.to_vec();
        while !waiting.is_empty() {
            let rank = |&(_, &node): &(usize, &usize)| {
                (self.entries[node].earliest.max(self.now), Reverse(self.entries[node].height))
            };
            let fits = |&(at, &index): &(usize, &usize)| {
                let (node, registers) = (&self.graph.nodes[index], &self.registers);
                let has_room = || registers.used + node.words <= budget + registers.freed_by(node);
                let reach = if node.patience > 0 { LOAD_REACH } else { REACH };
                self.entries[index].unplaced_parents == 0 && (at == 0 || at < reach && has_room())
            };
            let best = waiting.iter().enumerate().take(LOAD_REACH).filter(fits).min_by_key(rank);
            let (at, _) = best.expect("the first in the order of the PTX can always go");
            self.place(waiting.remove(at));
        }
    }

    fn place(&mut self, node: usize) {
        self.now = self.now.max(self.entries[node].earliest).saturating_add(1);
        for (child, gap) in std::mem::take(&mut self.entries[node].children) {
            let child = &mut self.entries[child];
            child.earliest = child.earliest.max(self.now.saturating_add(gap) - 1);
            child.unplaced_parents -= 1;
        }
        self.registers.run(node, &self.graph.nodes[node]);
        self.order.push(node);
    }
}

/// Counts the registers in use as nodes are placed.
struct Registers {
    /// The size of each value, and how many of its readers are still to come.
    values: FxHashMap<Producer, (u32, u32)>,
    used: u32,
    most: u32,
}

impl Registers {
    fn new(graph: &Graph, live: &[usize]) -> Registers {
        let argument =
            |&(reg, words, survives)| (Producer::Outside(reg), (words, u32::from(survives)));
        let result = |&node: &usize| (Producer::Node(node), (graph.nodes[node].words, 0));
        let mut values: FxHashMap<_, _> =
            graph.arguments.iter().map(argument).chain(live.iter().map(result)).collect();
        let reads = live.iter().flat_map(|&node| graph.nodes[node].producers());
        for producer in reads.chain(graph.results.iter().map(|&(_, node)| Producer::Node(node))) {
            values.entry(producer).or_default().1 += 1;
        }
        let is_held = |(reg, words, _): &(_, u32, bool)| {
            if values[&Producer::Outside(*reg)].1 > 0 { *words } else { 0 }
        };
        let used = graph.bystanders + graph.arguments.iter().map(is_held).sum::<u32>();
        Registers { values, used, most: used }
    }

    fn freed_by(&self, node: &Node) -> u32 {
        let values = node.inputs.iter().map(|producer| self.values[producer]);
        values.filter(|&(_, readers)| readers == 1).map(|(words, _)| words).sum()
    }

    fn run(&mut self, index: usize, node: &Node) {
        for producer in node.producers() {
            let (words, readers) = self.values.get_mut(&producer).expect("all were counted");
            *readers -= 1;
            self.used -= if *readers == 0 { *words } else { 0 };
        }
        let (words, readers) = self.values[&Producer::Node(index)];
        self.used += if readers > 0 { words } else { 0 };
        self.most = self.most.max(self.used);
    }
}
