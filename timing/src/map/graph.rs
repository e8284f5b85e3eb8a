//! A region's operations and their dependences, before they are put in order.

use smallvec::SmallVec;
use warplift_ir::{Location, Reg};

use super::class::Class;
use crate::program::{Effect, Origin};

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Producer {
    Node(usize),
    /// A register as it was when the region began.
    Outside(Reg),
}

/// All that a value waits for. A constant has nothing, and a move has what its source has.
pub(super) type Value = SmallVec<[Producer; 3]>;

/// What a later instruction may be able to do in a node's place, as part of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Opaque,
    /// A change of sign, or an inversion: a modifier of an operand.
    Sign,
    /// A 32-bit integer as 64 bits.
    Widened,
    /// A product of integers, or a shift by a constant.
    Scaled,
    /// The same with a 64-bit result.
    WideScaled,
    /// A constant added to an integer.
    Offset,
    Sum,
    Logic,
    Product,
    Comparison,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub class: Class,
    pub effect: Effect,
    pub form: Form,
    pub inputs: Value,
    /// The predicate that it runs under.
    pub guard: Value,
    /// Memory operations that must issue first.
    pub after: SmallVec<[usize; 2]>,
    /// The registers that its result takes.
    pub words: u32,
    /// A guess at its latency, for the scheduler, if its class does not tell.
    pub patience: u32,
    /// Whether nothing moves across it.
    pub is_wall: bool,
    pub is_live: bool,
    pub origin: Origin,
    pub location: Location,
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    /// The registers that it writes for later regions, with their producers.
    pub results: Vec<(Reg, usize)>,
    /// The size of each register that it reads from outside, and whether that outlives it.
    pub arguments: Vec<(Reg, u32, bool)>,
    /// The registers of values that pass by it untouched.
    pub bystanders: u32,
    pub records: u16,
    pub branches: bool,
}

impl Node {
    pub fn producers(&self) -> impl Iterator<Item = Producer> {
        self.inputs.iter().chain(&self.guard).copied()
    }

    pub fn parents(&self) -> impl Iterator<Item = usize> {
        self.producers().filter_map(Producer::node)
    }
}

impl Producer {
    pub fn node(self) -> Option<usize> {
        match self {
            Producer::Node(index) => Some(index),
            Producer::Outside(_) => None,
        }
    }
}

impl Graph {
    /// Marks the nodes that an effect or a result needs. The others were folded into their users.
    pub fn mark_live(&mut self) {
        self.results.iter().for_each(|&(_, node)| self.nodes[node].is_live = true);
        for index in (0..self.nodes.len()).rev() {
            let (earlier, rest) = self.nodes.split_at_mut(index);
            if rest[0].is_live {
                rest[0].parents().for_each(|parent| earlier[parent].is_live = true);
            }
        }
    }

    pub fn length(&self) -> usize {
        self.nodes.iter().filter(|node| node.is_live).count()
    }
}

pub(super) fn union<'a>(values: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut all = Value::new();
    for &producer in values.into_iter().flatten() {
        if !all.contains(&producer) {
            all.push(producer);
        }
    }
    all
}
