//! Walks a region's instructions, following values through moves, and builds its graph.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use warplift_events::Listing;
use warplift_gpu::timing::Timing;
use warplift_ir::{
    BarrierKind, Collective, Instruction, Location, Op, Operand, Reg, Special, Terminator,
    TextureOp,
};

use super::class::Class;
use super::facts::Facts;
use super::graph::{Form, Graph, Node, Producer, Value, union};
use super::memory::History;
use super::regions::{Extent, only_exits, successors};
use crate::program::{BlockInfo, Effect, Origin, Usage};

pub(super) struct Selector<'a> {
    pub facts: &'a Facts<'a>,
    pub timing: &'a Timing,
    pub extent: &'a Extent,
    pub graph: Graph,
    pub history: History,
    /// The reciprocals of the divisors so far.
    pub reciprocals: FxHashMap<Value, Value>,
    pub blocks: &'a mut [BlockInfo],
    /// The instruction in hand, and its position in its block.
    pub origin: Origin,
    pub position: usize,
    location: Location,
    listing: &'a Listing,
    values: BTreeMap<Reg, Value>,
    specials: FxHashMap<Special, Value>,
    /// The predicate of the block in hand, if only some lanes run it.
    guard: Option<Value>,
}

impl<'a> Selector<'a> {
    pub fn new(
        listing: &'a Listing,
        facts: &'a Facts<'a>,
        timing: &'a Timing,
        extent: &'a Extent,
        blocks: &'a mut [BlockInfo],
    ) -> Self {
        Selector {
            facts,
            timing,
            extent,
            graph: Graph::default(),
            history: History::default(),
            reciprocals: FxHashMap::default(),
            blocks,
            origin: Origin::default(),
            position: 0,
            location: (listing.ptx_instructions[extent.blocks.start..].iter().flatten().next())
                .copied()
                .unwrap_or_default(),
            listing,
            values: BTreeMap::new(),
            specials: FxHashMap::default(),
            guard: None,
        }
    }

    pub fn run(mut self, trips: u8) -> Graph {
        if self.extent.blocks.start == 0 {
            // Every kernel loads its stack pointer, and a descriptor of global memory.
            (0..2).for_each(|_| _ = self.root(Class::Uniform, Effect::None, Value::new()));
        }
        if self.extent.reconverges {
            self.wall(Class::Branch, Effect::None, Value::new());
        }
        for trip in 0..trips {
            (self.origin.trip, self.graph.records) = (trip, 0);
            self.straight_line();
        }
        let written = self.listing.ptx_instructions[self.extent.blocks.clone()].iter().flatten();
        self.location = written.copied().next_back().unwrap_or(self.location);
        self.keep_results();
        self.end();
        self.graph.mark_live();
        self.graph
    }

    fn straight_line(&mut self) {
        let (mut reach, mut predicate) = (0, Value::new());
        for index in self.extent.blocks.clone() {
            let block = &self.listing.blocks[index];
            let guard = (index < reach).then(|| predicate.clone());
            if guard != self.guard || index == self.extent.blocks.start {
                self.history.stop_merging();
            }
            (self.origin.block, self.guard) = (index as u32, guard);
            for (position, instruction) in block.instructions.iter().enumerate() {
                let is_guard = position > 0
                    && block.instructions[position - 1].dests.first() == instruction.dests.first()
                    && block.instructions[position - 1].location == instruction.location;
                self.position = position;
                if instruction.op != Op::Hint && instruction.location.line != 0 {
                    self.location = instruction.location;
                }
                self.instruction(instruction, is_guard);
            }
            if let Terminator::Branch { guard, .. } = block.terminator {
                predicate = self.value(Operand::Reg(guard.predicate));
            }
            reach = successors(block).fold(reach, usize::max);
        }
    }

    /// `is_guard` says that it only picks, under a guard, between a result and the old value.
    fn instruction(&mut self, instruction: &Instruction, is_guard: bool) {
        let sources: Vec<Value> = instruction.sources.iter().map(|&it| self.value(it)).collect();
        let all = union(&sources);
        let first_new = self.graph.nodes.len();
        let result = match instruction.op {
            Op::Compute(warplift_ir::Compute::Select(_)) if is_guard => all,
            Op::Compute(op) => self.compute(op, instruction, &sources),
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Copy(_) | Op::Matrix(_) => {
                self.memory(instruction, &sources)
            }
            Op::Mbarrier(_) | Op::Group(_) | Op::Fence(_) => self.ordering(instruction, all),
            Op::Barrier(barrier) => self.barrier(barrier.kind, all),
            Op::Collective(op) => self.collective(op, all),
            Op::Texture(TextureOp::Lookup(_)) => self.look_up(all),
            Op::Texture(TextureOp::StoreTexel(_)) => self.root(Class::Texture, Effect::None, all),
            Op::Sleep => {
                self.add_site(0, Usage::Other);
                self.wall(Class::Uniform, Effect::Sleep, all)
            }
            Op::Hint => Value::new(),
            _ => self.node(Class::Integer, all),
        };
        if let [Producer::Node(node)] = result[..] {
            let words = instruction.dests.iter().map(|&dest| self.facts.words(dest)).sum::<u32>();
            // A load may have been merged into an earlier one.
            if node >= first_new || matches!(instruction.op, Op::Load(_)) {
                self.graph.nodes[node].words += words;
            }
        }
        instruction.dests.iter().for_each(|&dest| self.define(dest, result.clone()));
    }

    fn barrier(&mut self, kind: BarrierKind, inputs: Value) -> Value {
        let arrival = self.wall(Class::Uniform, Effect::Barrier(kind), inputs);
        match kind {
            // Its result is read from the barrier's unit, behind the other warps'.
            BarrierKind::Count | BarrierKind::All | BarrierKind::Any => {
                let latency = self.timing.shared.reduce_latency as u16;
                self.root(Class::Memory, Effect::Exchange { passes: 2, latency }, arrival)
            }
            _ => arrival,
        }
    }

    fn collective(&mut self, op: Collective, inputs: Value) -> Value {
        let shared = &self.timing.shared;
        let (passes, latency) = match op {
            Collective::Sync => return self.wall(Class::Uniform, Effect::None, inputs),
            Collective::Vote(_) | Collective::Elect => return self.node(Class::Vote, inputs),
            Collective::Shuffle(_) => (1, shared.shuffle_latency),
            Collective::Reduce(..) | Collective::MatchAll(_) => (2, shared.reduce_latency),
            Collective::MatchAny(_) => (shared.match_interval, shared.match_latency),
        };
        let effect = Effect::Exchange { passes: passes as u16, latency: latency as u16 };
        self.root(Class::Memory, effect, inputs)
    }

    pub fn value(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Special(timer) if timer.is_timer() => {
                self.wall(Class::Vote, Effect::Gate, Value::new())
            }
            Operand::Special(special) => {
                self.specials.get(&special).cloned().unwrap_or_else(|| {
                    let is_constant = self.facts.of(operand).is_constant;
                    let class = if is_constant { Class::Uniform } else { Class::SpecialRegister };
                    let value = self.node(class, Value::new());
                    self.last().words = u32::from(!self.facts.of(operand).is_uniform);
                    self.specials.insert(special, value.clone());
                    value
                })
            }
            Operand::Reg(reg) | Operand::Not(reg) => match self.values.get(&reg) {
                Some(value) => value.clone(),
                None if self.facts.of(operand).is_constant => Value::new(),
                None => smallvec![Producer::Outside(reg)],
            },
            Operand::Immediate(_) | Operand::Address(..) => Value::new(),
        }
    }

    fn define(&mut self, dest: Reg, mut value: Value) {
        if self.guard.is_some() && self.facts.mentions(dest).writes > 1 {
            // The other lanes keep the old value, so even a move is an instruction.
            if value.iter().all(|it| it.node().is_none()) {
                value = self.node(Class::Either, value);
            }
            value = union([&value].into_iter().chain(self.values.get(&dest)));
        }
        self.history.forget(dest);
        self.values.insert(dest, value);
    }

    pub fn node(&mut self, class: Class, inputs: Value) -> Value {
        let latency = class.pipeline(self.timing).latency as u16;
        self.graph.nodes.push(Node {
            class,
            effect: if class.is_variable() { Effect::Result { latency } } else { Effect::None },
            form: Form::Opaque,
            inputs,
            guard: self.guard.clone().unwrap_or_default(),
            after: Default::default(),
            words: 0,
            patience: 0,
            is_wall: false,
            is_live: false,
            origin: self.origin,
            location: self.location,
        });
        smallvec![Producer::Node(self.graph.nodes.len() - 1)]
    }

    pub fn last(&mut self) -> &mut Node {
        self.graph.nodes.last_mut().expect("a node has just been added")
    }

    /// A node that stays even if nothing uses its result.
    pub fn root(&mut self, class: Class, effect: Effect, inputs: Value) -> Value {
        let value = self.node(class, inputs);
        let node = self.last();
        node.is_live = true;
        if effect != Effect::None {
            node.effect = effect;
        }
        value
    }

    pub fn wall(&mut self, class: Class, effect: Effect, inputs: Value) -> Value {
        let value = self.root(class, effect, inputs);
        self.last().is_wall = true;
        self.history = History::default();
        value
    }

    /// Puts in its register each value that later regions read.
    fn keep_results(&mut self) {
        self.guard = None;
        let live = &self.listing.live_at_end[self.extent.blocks.end - 1];
        let outside = |producer| match producer {
            Producer::Outside(reg) => Some(reg),
            Producer::Node(_) => None,
        };
        let mut arguments: Vec<Reg> =
            self.graph.nodes.iter().flat_map(Node::producers).filter_map(outside).collect();
        arguments.sort_unstable();
        arguments.dedup();
        for &reg in live {
            let is_argument = arguments.binary_search(&reg).is_ok();
            let Some(mut value) = self.values.get(&reg).cloned() else {
                self.graph.bystanders += if is_argument { 0 } else { self.facts.words(reg) };
                continue;
            };
            let is_late = |node: usize| self.graph.nodes[node].effect.uses_scoreboard();
            let is_in_place =
                |it: &Producer| it.node().is_some_and(|it| !(is_argument && is_late(it)));
            let needs_move = value.is_empty() || !value.iter().all(is_in_place);
            if needs_move && !self.facts.of(Operand::Reg(reg)).is_constant {
                value = self.node(Class::Either, value);
                self.last().words = self.facts.words(reg);
            }
            self.graph.results.extend(value.iter().filter_map(|it| Some((reg, it.node()?))));
        }
        let survives = |reg| live.binary_search(&reg).is_ok() && !self.values.contains_key(&reg);
        self.graph.arguments =
            arguments.into_iter().map(|reg| (reg, self.facts.words(reg), survives(reg))).collect();
    }

    fn end(&mut self) {
        let last = self.extent.blocks.end - 1;
        let guard = match self.listing.blocks[last].terminator {
            Terminator::Jump(next) if next.index() == last + 1 => return,
            Terminator::Branch { guard, taken, otherwise } => {
                let predicate = Operand::Reg(guard.predicate);
                let skips = taken.min(otherwise).index() > last
                    && !only_exits(&self.listing.blocks[taken.max(otherwise).index()]);
                if skips && !self.facts.of(predicate).is_uniform {
                    // It first says where the lanes are to meet again.
                    self.root(Class::Uniform, Effect::None, Value::new());
                }
                self.value(predicate)
            }
            _ => Value::new(),
        };
        self.guard = Some(guard);
        self.wall(Class::Branch, Effect::None, Value::new());
        self.graph.branches = true;
    }
}
