//! A step's instructions, for some slices side by side.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warplift_ir::{Access, Collective, Ordering, ShuffleMode, Space};

use super::Prepared;
use crate::analysis::{Affine, Shape};
use crate::codegen::compute::{self, Arg};
use crate::codegen::emit::{Emitter, Lanes};
use crate::codegen::plan::{Op, Planned, ValueId};
use crate::codegen::vector::{Address, Addresses, Constants, Graph, When};
use crate::flat::{Action, Width};
use crate::helpers::collective::shuffle_sources;
use crate::lanes::{SLICE, SLICES, has_lane};

pub(super) fn graph<'c>(
    step: &Prepared<'_>,
    slices: Range<usize>,
    constants: &'c mut Constants,
) -> Graph<'c> {
    let mut graph = Graph::new(constants);
    let mut known: [FxHashMap<ValueId, Lanes>; SLICES] = Default::default();
    if slices.start == 0 {
        step.prefetches.iter().for_each(|&at| graph.prefetch(at));
    }
    for op in step.ops {
        // A shuffle may read the lanes of any slice, so none is written until all have been read.
        let results: SmallVec<[_; SLICES]> = (slices.clone())
            .map(|index| Slice { graph: &mut graph, step, index, known: &mut known[index] }.run(op))
            .collect();
        for (index, results) in slices.clone().zip(results) {
            let mut slice = Slice { graph: &mut graph, step, index, known: &mut known[index] };
            op.dests.iter().zip(results).for_each(|(&dest, lanes)| slice.define(dest, lanes));
        }
        for id in op.dests.iter().filter(|&&id| step.values[id].width == Width::Bit) {
            if let Some(&mask) = step.places.get(id) {
                graph.add_to_mask(mask, known.each_ref().map(|slice| slice.get(id).copied()));
            }
        }
    }
    graph
}

struct Slice<'s, 'c> {
    graph: &'s mut Graph<'c>,
    step: &'s Prepared<'s>,
    index: usize,
    /// The values that it has read or computed.
    known: &'s mut FxHashMap<ValueId, Lanes>,
}

impl Slice<'_, '_> {
    fn run(mut self, op: &Op<'_>) -> SmallVec<[Lanes; 4]> {
        match op.action {
            Action::Compute(compute) => {
                let arg = |&id: &ValueId| {
                    let Planned { ref shape, is_flushed, .. } = self.step.values[id];
                    Arg { lanes: self.read(id), constant: shape.as_constant(), is_flushed }
                };
                let args: SmallVec<[Arg; 4]> = op.sources.iter().map(arg).collect();
                compute::lower(self.graph, compute, &args, op.dests.len())
            }
            Action::Load(access) => self.load(op, access),
            Action::Store(access) => {
                self.store(op, access);
                SmallVec::new()
            }
            Action::Collective(Collective::Shuffle(mode)) => self.shuffle(op, mode),
            action => unreachable!("{action:?} has no vector code"),
        }
    }

    fn shuffle(&mut self, op: &Op<'_>, mode: ShuffleMode) -> SmallVec<[Lanes; 4]> {
        let constant = |index: usize| self.step.values[op.sources[index]].shape.as_constant();
        let [b, c] = [1, 2].map(|index| [constant(index).expect("the plan says so") as u32; _]);
        let (sources, in_range) = shuffle_sources(mode, &b, &c);
        let value = self
            .graph
            .exchange(self.step.places[&op.sources[0]], sources.as_chunks().0[self.index]);
        let truth = |lane| if has_lane(in_range, self.index * SLICE + lane) { u64::MAX } else { 0 };
        smallvec![value, self.graph.lane_constants(Width::Narrow, std::array::from_fn(truth))]
    }

    fn addresses(&self, op: &Op<'_>, access: Access) -> Addresses {
        self.step.addresses[&(op.sources[0], access.space)][self.index].plus(access.offset as i32)
    }

    fn load(&mut self, op: &Op<'_>, access: Access) -> SmallVec<[Lanes; 4]> {
        let (at, size) = (self.addresses(op, access), access.ty.bytes().cast_signed());
        let when = match access.space {
            _ if access.ordering.is_strong() => When::InOrder,
            Space::Shared | Space::Local | Space::Param | Space::Const => When::Whenever,
            _ if access.ordering == Ordering::ReadOnly => When::Whenever,
            _ => When::Once,
        };
        // Code relies on a GPU's reading all of an ordered vector at once.
        if size == 4 && (at.are_scattered() || access.ordering.is_strong()) {
            if access.count == 4 {
                return self.graph.load_quads(&at, when).into();
            }
            if let Some(place) = place_in_quad(self.step.ops, op) {
                return smallvec![self.graph.load_quads(&at.plus(-4 * place as i32), when)[place]];
            }
        }
        let element = |index| self.graph.load(size, &at.plus(index * size), when);
        (0..access.count.into()).map(element).collect()
    }

    fn store(&mut self, op: &Op<'_>, access: Access) {
        let mut elements: SmallVec<[Lanes; 4]> =
            op.sources[1..].iter().map(|&id| self.read(id)).collect();
        if let Some(active) = self.active() {
            for (new, old) in elements.iter_mut().zip(self.load(op, access)) {
                *new = self.graph.select(active, *new, old);
            }
        }
        self.graph.store(access.ty.bytes().cast_signed(), &self.addresses(op, access), &elements);
    }

    fn active(&mut self) -> Option<Lanes> {
        self.step.active.map(|mask| self.graph.predicate(mask, self.index))
    }

    /// This slice's part of a value that is held lane by lane.
    fn own_lanes(&self, id: ValueId) -> Address {
        let lane_bytes = self.step.values[id].width.ty().bytes().cast_signed();
        self.step.places[&id].plus((self.index * SLICE) as i32 * lane_bytes)
    }

    fn read(&mut self, id: ValueId) -> Lanes {
        if let Some(&lanes) = self.known.get(&id) {
            return lanes;
        }
        let Planned { width, ref shape, .. } = self.step.values[id];
        let lanes = match (shape.as_constant(), width, shape) {
            (Some(bits), ..) => self.graph.constant(width, bits),
            (_, Width::Bit, _) => self.graph.predicate(self.step.places[&id], self.index),
            (_, _, Shape::Affine(affine)) => self.spread(id, width, affine),
            _ => self.graph.lanes(width, self.own_lanes(id)),
        };
        *self.known.entry(id).or_insert(lanes)
    }

    fn spread(&mut self, id: ValueId, width: Width, Affine { pattern, bits }: &Affine) -> Lanes {
        let first = self.index * SLICE;
        let above = |base: u64| {
            std::array::from_fn(|lane| base.wrapping_add_signed(pattern.offsets[first + lane]))
        };
        if let Some(base) = bits.as_constant() {
            return self.graph.lane_constants(width, above(base));
        }
        // Bases lie eight bytes apart, as do the slices' first lanes.
        let leader = first - first % pattern.group;
        let base = self.graph.broadcast(width, self.step.places[&id].plus(leader as i32));
        if pattern.is_flat() {
            return base;
        }
        let offsets = self.graph.lane_constants(width, above(0));
        self.graph.iadd(base, offsets)
    }

    fn define(&mut self, id: ValueId, mut lanes: Lanes) {
        self.known.insert(id, lanes);
        let Planned { width, kept, .. } = self.step.values[id];
        if width == Width::Bit || !self.step.places.contains_key(&id) {
            return;
        }
        let at = self.own_lanes(id);
        if let Some(active) = self.active().filter(|_| kept.is_some_and(|kept| kept.blends)) {
            let old = self.graph.lanes(width, at);
            lanes = self.graph.select(active, lanes, old);
        }
        self.graph.set_lanes(at, lanes);
    }
}

/// A word's place among four that the step loads side by side, which can be loaded as one.
fn place_in_quad(ops: &[Op<'_>], op: &Op<'_>) -> Option<usize> {
    let word = |op: &Op<'_>| match op.action {
        Action::Load(access) if (access.bytes(), access.count) == (4, 1) => {
            let is_plain = !access.ordering.is_strong();
            is_plain.then_some(((op.sources[0], access.space), access.offset))
        }
        _ => None,
    };
    let (address, offset) = word(op)?;
    let is_loaded = |at| ops.iter().any(|other| word(other) == Some((address, at)));
    let index = (1..).take_while(|&before| is_loaded(offset - 4 * before)).count() % 4;
    (1..4 - index as i64).all(|after| is_loaded(offset + 4 * after)).then_some(index)
}
