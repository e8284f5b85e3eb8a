//! Nodes that choose among graphs, or repeat one, by a value that kernels set.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Graph, Node};
use crate::error::ensure;
use crate::memory::DeviceScratch;
use crate::{Error, Memory, Result};

/// A word of device memory. Its address is the handle that kernels are given.
pub struct Condition {
    memory: Arc<Memory>,
    word: DeviceScratch,
    /// What each launch of its graph starts it at.
    default: Option<u32>,
    has_node: AtomicBool,
}

impl Condition {
    /// The handle of `cudaGraphSetConditional`.
    pub fn handle(&self) -> u64 {
        self.word.address()
    }

    pub(super) fn reset(&self) {
        self.default.into_iter().for_each(|value| self.set(value));
    }

    fn set(&self, value: u32) {
        self.memory.map().write(self.handle(), &value.to_le_bytes()).expect("it is allocated");
    }

    pub(super) fn get(&self) -> u32 {
        let mut bytes = [0; 4];
        self.memory.map().read(self.handle(), &mut bytes).expect("it is allocated");
        u32::from_le_bytes(bytes)
    }
}

/// What a conditional node does with its condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Runs the first body unless it is zero, and otherwise the second if there is one.
    If,
    /// Runs the body until it is zero.
    While,
    /// Runs the body of that number, if there is one.
    Switch,
}

impl Control {
    /// The number of the body to run next.
    pub(super) fn choose(self, value: u32) -> usize {
        match self {
            Control::If | Control::While => (value == 0).into(),
            Control::Switch => value as usize,
        }
    }
}

/// A conditional node.
#[derive(Clone)]
pub struct Conditional {
    pub(super) condition: Arc<Condition>,
    pub(super) control: Control,
    /// They start empty, for the program to fill.
    pub bodies: Vec<Arc<Graph>>,
}

/// More bodies than any program has code for.
const MAX_BODIES: u32 = 1 << 16;

impl Node {
    /// A conditional node with empty bodies.
    pub fn conditional(condition: Arc<Condition>, control: Control, bodies: u32) -> Result<Node> {
        let most = match control {
            Control::If => 2,
            Control::While => 1,
            Control::Switch => MAX_BODIES,
        };
        ensure((1..=most).contains(&bodies), "the node cannot have that many bodies")?;
        let is_taken = condition.has_node.swap(true, Ordering::Relaxed);
        ensure(!is_taken, "another node has the condition")?;
        let bodies = (0..bodies).map(|_| Graph::new()).collect();
        Ok(Node::Conditional(Conditional { condition, control, bodies }))
    }
}

impl Graph {
    /// Makes a condition for a node of this graph, or of one inside it.
    pub fn add_condition(
        &self,
        memory: &Arc<Memory>,
        default: Option<u32>,
    ) -> Result<Arc<Condition>> {
        let word = memory.allocate_scratch(4).ok_or(Error::OutOfMemory(4))?;
        let has_node = AtomicBool::new(false);
        let condition = Arc::new(Condition { memory: memory.clone(), word, default, has_node });
        condition.set(0);
        self.parts.lock().conditions.push(condition.clone());
        Ok(condition)
    }
}
