//! A step's instructions, as a vector routine and the call to it.

mod prefetch;
mod slice;

use std::collections::hash_map::Entry;

use cranelift_codegen::ir::{InstBuilder, Value, types};
use rustc_hash::FxHashMap;
use warplift_ir::Space;

use super::block::BlockEmitter;
use super::function::Mask;
use super::plan::{Op, Planned, ValueId};
use super::vector::{
    Address, Addresses, Base, Constants, Layout, POINTER_ARGUMENTS, Routine, Section,
};
use crate::analysis::Pattern;
use crate::flat::{Action, Width};
use crate::frame::{Place, window_index};
use crate::lanes::{FULL, SLICE, SLICES, WARP_SIZE};

/// The longest step that runs for idle slices too. A branch costs more than a few instructions.
const MAX_UNSKIPPED_OPS: usize = 24;

/// What a step's routine finds in memory, and where it leaves its results.
struct Prepared<'a> {
    ops: &'a [Op<'a>],
    values: &'a [Planned],
    places: FxHashMap<ValueId, Address>,
    /// For each slice, before an instruction's own offset.
    addresses: FxHashMap<(ValueId, Space), [Addresses; SLICES]>,
    prefetches: Vec<Address>,
    /// The mask of the active lanes, unless all are.
    active: Option<Address>,
}

fn address(place: Place) -> Address {
    match place {
        Place::Frame(offset) => Address { base: Base::Frame, offset: offset.cast_signed() },
        Place::Scratch(offset) => Address { base: Base::Scratch, offset: offset.cast_signed() },
    }
}

impl BlockEmitter<'_, '_> {
    pub(super) fn slices(&mut self, ops: &[Op<'_>], mask: Mask) {
        let (mut pointers, mut prefetches, mut addresses) =
            (Vec::new(), Vec::new(), FxHashMap::default());
        for (id, access) in ops.iter().filter_map(|op| Some((*op.sources.first()?, op.access()?))) {
            let Entry::Vacant(entry) = addresses.entry((id, access.space)) else { continue };
            let pattern =
                &self.plan.values[id].shape.affine().expect("inline addresses are affine").pattern;
            let at = entry.insert(self.addresses(id, access.space, pattern, &mut pointers));
            if window_index(access.space).is_none() {
                let at = at.map(|slice| slice.plus(access.offset as i32));
                prefetches.extend(prefetch::beyond(&at, pattern, access.bytes()));
            }
        }
        let later = pointers.split_off(pointers.len().min(POINTER_ARGUMENTS));
        let active = match mask {
            Mask::Full => None,
            Mask::Some(mask) => Some(self.in_scratch(&[mask])),
        };
        let step = Prepared {
            ops,
            values: &self.plan.values,
            places: self.places(ops),
            addresses,
            prefetches,
            active,
        };

        let mut constants = Constants::default();
        let sections = step.sections(&mut constants);
        let spill_bytes = sections.iter().map(|section| section.spill_bytes).max();
        let layout = Layout {
            later_pointers: self.in_scratch(&later).offset,
            spills: address(self.allocate_for_step(spill_bytes.unwrap_or(0))).offset,
            active: active.map_or(0, |at| at.offset),
        };
        self.f.call_routine(Routine::new(&sections, constants, layout), &pointers);
    }

    /// Stores scalars eight bytes apart.
    fn in_scratch(&mut self, scalars: &[Value]) -> Address {
        let place = self.allocate(8 * scalars.len() as u32);
        for (index, &scalar) in scalars.iter().enumerate() {
            self.f.store(scalar, place.of_slice(index));
        }
        address(place)
    }

    /// Puts a step's sources in memory, and finds room for the results that are needed after it.
    fn places(&mut self, ops: &[Op<'_>]) -> FxHashMap<ValueId, Address> {
        let (values, mut places) = (&self.plan.values, FxHashMap::default());
        let own = ops.iter().find_map(|op| op.dests.first()).map(|&id| values[id].origin);
        for op in ops {
            for &id in &op.sources[usize::from(op.access().is_some())..] {
                let is_known =
                    values[id].shape.affine().is_some_and(|it| it.bits.as_constant().is_some());
                if !is_known && Some(values[id].origin) != own {
                    places.insert(id, address(self.place(id)));
                }
            }
            for &id in
                op.dests.iter().filter(|&&id| values[id].escapes || values[id].kept.is_some())
            {
                let place = self.result_place(id);
                if values[id].width == Width::Bit {
                    let none = self.f.b.ins().iconst(types::I32, 0);
                    self.f.store(none, place);
                }
                places.insert(id, address(place));
            }
        }
        places
    }

    /// Adds to `pointers` those through which the routine reaches an address's lanes.
    fn addresses(
        &mut self,
        id: ValueId,
        space: Space,
        pattern: &Pattern,
        pointers: &mut Vec<Value>,
    ) -> [Addresses; SLICES] {
        let (checked, stride) = (self.pointer(id, space), self.f.flat.memory.lane_stride(space));
        let first = pointers.len();
        pointers.extend(checked.groups);
        let offset = |lane: usize| {
            (pattern.offsets[lane] + lane as i64 * stride.cast_signed() - checked.bias) as i32
        };
        std::array::from_fn(|slice| Addresses {
            base: Base::Pointer(first + slice * SLICE / pattern.group),
            offsets: std::array::from_fn(|lane| offset(slice * SLICE + lane)),
        })
    }
}

impl Prepared<'_> {
    /// Takes as many slices side by side as the registers allow. They then share what is uniform,
    /// and fill the waits in one another's chains.
    fn sections(&self, constants: &mut Constants) -> Vec<Section> {
        let skips = self.active.is_some() && self.ops.len() > MAX_UNSKIPPED_OPS;
        let fitting = match self.ops[0].action {
            // A shuffle's slices cannot be parted.
            Action::Collective(_) => SLICES,
            _ => slice::graph(self, 0..1, constants).copies_that_fit(),
        };
        let together = 1 << fitting.clamp(1, if skips { SLICES / 2 } else { SLICES }).ilog2();
        let section = |first: usize| {
            let lanes = FULL >> (WARP_SIZE - together * SLICE) << (first * SLICE);
            let graph = slice::graph(self, first..first + together, constants);
            Section::of(&graph, skips.then_some(lanes))
        };
        (0..SLICES).step_by(together).map(section).collect()
    }
}
