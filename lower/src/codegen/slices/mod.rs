//! Vector code: a step's instructions, run on each slice of the warp in turn.

mod slice;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{BlockArg, InstBuilder, Value, types};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warplift_ir::{Access, Space};

use self::slice::{Known, Slice};
use super::block::BlockEmitter;
use super::function::Mask;
use super::latency::pairs_slices;
use super::plan::{Op, Planned, ValueId};
use crate::flat::Width;
use crate::frame::{BASES_BYTES, Place};
use crate::lanes::{SLICE, WARP_SIZE};

/// The longest step that is written out for each slice, instead of looping over them.
const MAX_UNROLLED_OPS: usize = 5;

/// The first lane of the slice in hand.
#[derive(Clone, Copy)]
enum First {
    Fixed(usize),
    /// A 64-bit value, and a constant to add to it.
    Looped(Value, usize),
}

/// How a loop finds each slice's pointer for one address.
#[derive(Clone, Copy)]
enum Stride {
    /// From the first, by this many bytes a lane.
    Even(i64),
    Tabled(Place),
}

/// What is worked out once for a step.
struct Prepared<'a> {
    ops: &'a [Op<'a>],
    mask: Mask,
    strides: FxHashMap<(ValueId, Space), Stride>,
    /// The predicates that the step defines and that are needed after it.
    masks: Vec<ValueId>,
}

impl BlockEmitter<'_, '_> {
    pub(super) fn slices(&mut self, ops: &[Op<'_>], mask: Mask) {
        let is_looped = ops.len() > MAX_UNROLLED_OPS;
        let step = self.prepare(ops, mask, is_looped);
        let none = self.f.b.ins().iconst(types::I32, 0);
        let mut masks = vec![none; step.masks.len()];
        if is_looped {
            self.slice_loop(&step, &mut masks);
        } else {
            let slices = (0..WARP_SIZE).step_by(SLICE);
            let slices: Vec<_> =
                slices.flat_map(|first| self.side_by_side(&step, [First::Fixed(first)])).collect();
            masks = step.masks.iter().map(|id| self.bits_of(&slices, *id)).collect();
        }
        step.masks.iter().zip(masks).for_each(|(&id, mask)| self.define_mask(id, mask));
    }

    fn prepare<'a>(&mut self, ops: &'a [Op<'a>], mask: Mask, is_looped: bool) -> Prepared<'a> {
        let values = &self.plan.values;
        let defined = || ops.iter().flat_map(|op| op.dests.iter().copied());
        let first_defined = defined().next().unwrap_or(ValueId::MAX);
        let mut strides = FxHashMap::default();
        for op in ops {
            if let Some(Access { space, .. }) = op.access().filter(|_| is_looped) {
                let address = op.sources[0];
                strides.entry((address, space)).or_insert_with(|| self.stride(address, space));
            }
            for &source in &op.sources {
                let is_own = source >= first_defined && defined().any(|id| id == source);
                if values[source].width == Width::Bit && !is_own {
                    self.scalar(source, 0);
                }
            }
        }
        let is_needed = |value: &Planned| value.escapes || value.kept.is_some();
        let masks =
            defined().filter(|&id| values[id].width == Width::Bit && is_needed(&values[id]));
        Prepared { ops, mask, strides, masks: masks.collect() }
    }

    /// How far each lane's access is from its group's pointer, before the instruction's own offset.
    fn lane_offsets(&self, address: ValueId, space: Space) -> (usize, [i64; WARP_SIZE]) {
        let affine = self.plan.values[address].shape.affine().expect("inline addresses are affine");
        let stride = self.f.flat.memory.lane_stride(space).cast_signed();
        let offsets =
            std::array::from_fn(|lane| affine.pattern.offsets[lane] + lane as i64 * stride);
        (affine.pattern.group, offsets)
    }

    fn stride(&mut self, address: ValueId, space: Space) -> Stride {
        let (group, offsets) = self.lane_offsets(address, space);
        let per_lane = offsets[SLICE] / SLICE as i64;
        let mut firsts = (0..WARP_SIZE).step_by(SLICE);
        if group == WARP_SIZE && firsts.clone().all(|lane| offsets[lane] == lane as i64 * per_lane)
        {
            return Stride::Even(per_lane);
        }
        let (pointer, table) = (self.pointer(address, space), self.allocate(BASES_BYTES));
        firsts.by_ref().for_each(|first| {
            let own = self.f.b.ins().iadd_imm_s(pointer.groups[first / group], offsets[first]);
            self.f.store(own, table.of_slice(first / SLICE));
        });
        Stride::Tabled(table)
    }

    /// Loops over the slices, or under a mask over those that have an active lane.
    fn slice_loop(&mut self, step: &Prepared<'_>, masks: &mut [Value]) {
        let lanes = if pairs_slices(step.ops, &self.plan.values) { 2 * SLICE } else { SLICE };
        let b = &mut self.f.b;
        let (body, after) = (b.create_block(), b.create_block());
        let args = |counter: Value, masks: &[Value]| -> Vec<BlockArg> {
            std::iter::once(&counter).chain(masks).map(|&value| value.into()).collect()
        };
        let start = match step.mask {
            Mask::Full => b.ins().iconst(types::I64, 0),
            Mask::Some(mask) => b.ins().uextend(types::I64, mask),
        };
        b.ins().jump(body, &args(start, masks));
        b.switch_to_block(body);
        let counter = b.append_block_param(body, types::I64);
        masks.fill_with(|| b.append_block_param(body, types::I32));
        let first = match step.mask {
            Mask::Full => counter,
            Mask::Some(_) => {
                let lowest = b.ins().ctz(counter);
                b.ins().band_imm_s(lowest, -(lanes as i64))
            }
        };

        let firsts = (0..lanes).step_by(SLICE).map(|skip| First::Looped(first, skip));
        let slices = self.side_by_side(step, firsts);
        for (mask, &id) in masks.iter_mut().zip(&step.masks) {
            let bits = self.bits_of(&slices, id);
            let bits = self.f.b.ins().ishl(bits, first);
            *mask = self.f.b.ins().bor(*mask, bits);
        }

        let b = &mut self.f.b;
        let (next, goes_on) = match step.mask {
            Mask::Full => {
                let next = b.ins().iadd_imm_s(counter, lanes as i64);
                (next, b.ins().icmp_imm_s(IntCC::NotEqual, next, WARP_SIZE as i64))
            }
            Mask::Some(_) => {
                let later = b.ins().iconst(types::I64, -1 << lanes);
                let later = b.ins().ishl(later, first);
                let remaining = b.ins().band(counter, later);
                (remaining, remaining)
            }
        };
        b.ins().brif(goes_on, body, &args(next, masks), after, &[]);
        b.switch_to_block(after);
    }

    /// Emits each instruction for each of some slices.
    fn side_by_side(
        &mut self,
        step: &Prepared<'_>,
        firsts: impl IntoIterator<Item = First>,
    ) -> Vec<Known> {
        let mut slices: Vec<_> = firsts.into_iter().map(|it| (it, Known::default())).collect();
        for op in step.ops {
            for (first, known) in &mut slices {
                Slice { block: self, step, first: *first, known }.run(op);
            }
        }
        slices.into_iter().map(|(_, known)| known).collect()
    }

    /// A predicate in some consecutive slices, as the low bits of a mask.
    fn bits_of(&mut self, slices: &[Known], id: ValueId) -> Value {
        let mut e = self.emitter(true);
        let mut halve = |known: &Known| {
            let predicate = e.int(known.values[&id]);
            e.b.ins().snarrow(predicate.parts()[0], predicate.parts()[1])
        };
        let halves: SmallVec<[Value; 4]> = slices.iter().map(&mut halve).collect();
        let none = e.constant(Width::Narrow, 0).parts()[0];
        let (none, b) = (e.cast(none, types::I16X8), &mut self.f.b);
        let mut bits_of_pair = |pair: &[Value]| {
            let bytes = b.ins().snarrow(pair[0], pair.get(1).copied().unwrap_or(none));
            b.ins().vhigh_bits(types::I32, bytes)
        };
        let bits: SmallVec<[Value; 2]> = halves.chunks(2).map(&mut bits_of_pair).collect();
        bits.get(1).map_or(bits[0], |&high| {
            let high = b.ins().ishl_imm_u(high, 2 * SLICE as i64);
            b.ins().bor(high, bits[0])
        })
    }
}
