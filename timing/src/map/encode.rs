//! Gives scheduled operations what the assembler puts in their control bits: a stall that covers
//! fixed latencies, and scoreboard entries for the others.

use rustc_hash::{FxHashMap, FxHashSet};
use warplift_gpu::timing::Timing;
use warplift_ir::Reg;

use super::class::Class;
use super::graph::{Graph, Node, Producer};
use crate::program::{Effect, MAX_WAITS, Op, Slot, UNITS, Unit};

/// Results that stay in their region take turns with this many entries.
const LOCAL_SLOTS: usize = 40;

pub(super) struct Encoder<'a> {
    timing: &'a Timing,
    /// The entries of registers in which a result may still be on its way when a region ends.
    lasting: FxHashMap<Reg, Slot>,
    slots: usize,
    first_local: usize,
}

impl<'a> Encoder<'a> {
    pub fn new<'g>(timing: &'a Timing, graphs: impl Iterator<Item = &'g Graph>) -> Self {
        let (mut lasting, mut count) = (FxHashMap::default(), 0);
        let most = usize::from(Slot::MAX) - LOCAL_SLOTS;
        for graph in graphs {
            let mut of_node = FxHashMap::default();
            for &(reg, node) in
                graph.results.iter().filter(|it| graph.nodes[it.1].effect.uses_scoreboard())
            {
                let slot = *of_node.entry(node).or_insert_with(|| {
                    lasting.get(&reg).copied().unwrap_or_else(|| {
                        count += 1;
                        (1 + (count - 1) % most) as Slot
                    })
                });
                lasting.entry(reg).or_insert(slot);
            }
        }
        let first_local = 1 + count.min(most);
        Encoder { timing, lasting, slots: first_local, first_local }
    }

    pub fn slots(&self) -> usize {
        self.slots
    }

    pub fn run(&mut self, graph: &Graph, order: &[usize]) -> Vec<Op> {
        let mut slots: Vec<Slot> = vec![0; graph.nodes.len()];
        for (reg, node) in
            graph.results.iter().filter(|it| graph.nodes[it.1].effect.uses_scoreboard())
        {
            slots[*node] = self.lasting.get(reg).copied().unwrap_or(0);
        }
        let (mut issued, mut now) = (vec![0; graph.nodes.len()], 0);
        let mut load = [0; UNITS];
        for node in order.iter().map(|&it| &graph.nodes[it]).filter(|it| it.class != Class::Either)
        {
            load[node.class.unit() as usize] += node.class.pipeline(self.timing).interval;
        }
        let (mut ops, mut awaited, mut locals) = (Vec::<Op>::new(), FxHashSet::default(), 0);
        for &index in order {
            let node = &graph.nodes[index];
            let start = self.fixed_latencies(graph, node, &issued).fold(now, u32::max);
            if let Some(previous) = ops.last_mut() {
                previous.stall =
                    previous.stall.saturating_add((start - now).min(u16::MAX.into()) as u16);
            }

            let slot_of = |producer| match producer {
                Producer::Node(parent) => slots[parent],
                Producer::Outside(reg) => self.lasting.get(&reg).copied().unwrap_or(0),
            };
            let mut waits = [0; MAX_WAITS];
            let new =
                node.producers().map(slot_of).filter(|&slot| slot != 0 && awaited.insert(slot));
            waits.iter_mut().zip(new).for_each(|(wait, slot)| *wait = slot);
            if node.effect.uses_scoreboard() && slots[index] == 0 {
                slots[index] = (self.first_local + locals % LOCAL_SLOTS) as Slot;
                (locals, self.slots) = (locals + 1, self.slots.max(usize::from(slots[index]) + 1));
            }
            awaited.remove(&slots[index]);

            let (mut unit, pipeline) = (node.class.unit(), node.class.pipeline(self.timing));
            if node.class == Class::Either {
                // The multiplier is half of the FP32 pipeline.
                let [integer, multiply, fp32] =
                    [Unit::Integer, Unit::Multiply, Unit::Fp32].map(|it| load[it as usize]);
                unit = if multiply + fp32 / 2 < integer { Unit::Multiply } else { Unit::Integer };
                load[unit as usize] += pipeline.interval;
            }
            // A sub-core takes in eight bytes a lane at a time.
            let beats = if node.effect == Effect::Load && unit == Unit::Memory {
                node.words.div_ceil(2).max(1)
            } else {
                1
            };
            let stall = if node.class == Class::Branch { pipeline.latency.max(1) } else { 1 };
            (issued[index], now) = (start, start.saturating_add(stall));
            ops.push(Op {
                unit,
                interval: (pipeline.interval * beats).min(u16::MAX.into()) as u16,
                stall: stall as u16,
                effect: node.effect,
                waits,
                sets: slots[index],
                origin: node.origin,
                fetch: 0,
            });
        }
        ops
    }

    /// When each operand of a node that is not on the scoreboard is there.
    fn fixed_latencies(
        &self,
        graph: &Graph,
        node: &Node,
        issued: &[u32],
    ) -> impl Iterator<Item = u32> {
        let guards = node.guard.iter().map(|producer| (producer, true));
        let operands = node.inputs.iter().map(|producer| (producer, node.class == Class::Branch));
        guards.chain(operands).filter_map(move |(producer, is_guard)| {
            let parent = producer.node().filter(|&it| !graph.nodes[it].effect.uses_scoreboard())?;
            let latency = graph.nodes[parent].class.pipeline(self.timing).latency;
            let least = if is_guard { self.timing.core.predicate_latency } else { 0 };
            Some(issued[parent].saturating_add(latency.max(least)))
        })
    }
}
