//! Vector code: a step's instructions, run on each slice of the warp in turn.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{BlockArg, InstBuilder, Value, types};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warplift_ir::{Access, Space};

use super::block::BlockEmitter;
use super::compute::{self, Arg};
use super::emit::{Lanes, vector_count, vector_type};
use super::function::{CHECKED, Mask};
use super::latency::pairs_slices;
use super::memory::{self, Addresses, Quads};
use super::plan::{Op, Planned, ValueId};
use crate::analysis::{Affine, Shape};
use crate::flat::{Action, Width};
use crate::frame::{BASES_BYTES, Place};
use crate::lanes::{SLICE, WARP_SIZE, Word};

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
        halves
            .chunks(2)
            .rev()
            .fold(None, |higher, pair| {
                let bytes = b.ins().snarrow(pair[0], pair.get(1).copied().unwrap_or(none));
                let bits = b.ins().vhigh_bits(types::I32, bytes);
                Some(higher.map_or(bits, |higher| {
                    let higher = b.ins().ishl_imm_u(higher, 2 * SLICE as i64);
                    b.ins().bor(higher, bits)
                }))
            })
            .expect("there is a slice")
    }
}

/// What a slice has in machine registers.
#[derive(Default)]
struct Known {
    values: FxHashMap<ValueId, Lanes>,
    pointers: FxHashMap<(ValueId, Space), Value>,
    /// By their address and their first offset from it.
    quads: FxHashMap<(ValueId, Space, i64), Quads>,
    /// The predicate of the active lanes, once it has been needed.
    active: Option<Lanes>,
}

/// Emits an instruction for one slice.
struct Slice<'s, 'a, 'f> {
    block: &'s mut BlockEmitter<'a, 'f>,
    step: &'s Prepared<'s>,
    first: First,
    known: &'s mut Known,
}

impl Slice<'_, '_, '_> {
    fn run(mut self, op: &Op<'_>) {
        let results = self.instruction(op);
        for (&dest, lanes) in op.dests.iter().zip(results) {
            self.known.values.insert(dest, lanes);
            if !self.step.masks.contains(&dest) {
                self.write(dest, lanes);
            }
        }
    }

    fn instruction(&mut self, op: &Op<'_>) -> SmallVec<[Lanes; 4]> {
        match op.action {
            Action::Compute(compute) => {
                let arg = |&id: &ValueId| {
                    let Planned { ref shape, is_flushed, .. } = self.block.plan.values[id];
                    Arg {
                        is_flushed,
                        constant: shape.as_constant(),
                        is_uniform: shape.is_uniform(),
                        lanes: self.read(id),
                    }
                };
                let args: SmallVec<[Arg; 4]> = op.sources.iter().map(arg).collect();
                compute::lower(&mut self.block.emitter(true), compute, &args, op.dests.len())
            }
            Action::Load(access) => {
                let at = self.addresses(op.sources[0], access);
                let Some(index) = self.place_in_quad(op).filter(|_| !at.are_dense_words()) else {
                    return memory::load(&mut self.block.emitter(true), access, &at);
                };
                let (skip, mut e) = (4 * index as i32, self.block.emitter(true));
                let key = (op.sources[0], access.space, access.offset - i64::from(skip));
                let first = Addresses { offsets: at.offsets.map(|offset| offset - skip), ..at };
                let quads =
                    self.known.quads.entry(key).or_insert_with(|| Quads::load(&mut e, &first));
                smallvec![quads.element(&mut e, index)]
            }
            Action::Store(access) => {
                let mut elements: SmallVec<[Lanes; 4]> =
                    op.sources[1..].iter().map(|&id| self.read(id)).collect();
                let at = self.addresses(op.sources[0], access);
                if let Mask::Some(mask) = self.step.mask {
                    let (active, mut e) = (self.active(mask), self.block.emitter(true));
                    let olds = memory::load(&mut e, access, &at);
                    elements
                        .iter_mut()
                        .zip(olds)
                        .for_each(|(new, old)| *new = e.select(active, *new, old));
                }
                memory::store(&mut self.block.emitter(true), access, &at, &elements);
                SmallVec::new()
            }
            action => unreachable!("{action:?} has no vector code"),
        }
    }

    /// A word's place among four that the step loads side by side, which can be loaded as one.
    fn place_in_quad(&self, op: &Op<'_>) -> Option<usize> {
        let word = |op: &Op<'_>| match op.action {
            Action::Load(access) if (access.bytes(), access.count) == (4, 1) => {
                let is_plain = !access.ordering.is_strong();
                is_plain.then_some(((op.sources[0], access.space), access.offset))
            }
            _ => None,
        };
        let (address, offset) = word(op)?;
        let is_loaded = |at| self.step.ops.iter().any(|other| word(other) == Some((address, at)));
        let index = (1..).take_while(|&before| is_loaded(offset - 4 * before)).count() % 4;
        (1..4 - index as i64).all(|after| is_loaded(offset + 4 * after)).then_some(index)
    }

    /// The address of this slice's entries in an array of `bytes` for each lane.
    fn index(&mut self, (base, offset): (Value, i32), bytes: i64) -> (Value, i32) {
        let b = &mut self.block.f.b;
        let (First::Fixed(skip) | First::Looped(_, skip)) = self.first;
        let offset = offset + skip as i32 * bytes as i32;
        let scaled = match self.first {
            First::Fixed(_) => return (base, offset),
            First::Looped(..) if bytes == 0 => return (base, offset),
            First::Looped(first, _) if bytes.count_ones() == 1 => {
                b.ins().ishl_imm_u(first, i64::from(bytes.ilog2()))
            }
            First::Looped(first, _) => b.ins().imul_imm_s(first, bytes),
        };
        (b.ins().iadd(base, scaled), offset)
    }

    fn load_lanes(&mut self, array: (Value, i32), width: Width) -> Lanes {
        let (base, offset) = self.index(array, width.ty().bytes().into());
        let (b, ty) = (&mut self.block.f.b, vector_type(width));
        Lanes::from_fn(vector_count(width), |part| {
            b.ins().load(ty, CHECKED, base, offset + 16 * part as i32)
        })
    }

    fn read(&mut self, id: ValueId) -> Lanes {
        if let Some(&lanes) = self.known.values.get(&id) {
            return lanes;
        }
        let Planned { width, shape, .. } = &self.block.plan.values[id];
        let lanes = match (shape.as_constant(), width, shape) {
            (Some(bits), ..) => return self.block.emitter(true).constant(*width, bits),
            (_, Width::Bit, _) => {
                let mask = self.block.scalar(id, 0);
                self.predicate(mask)
            }
            (_, _, Shape::Affine(affine)) => self.spread(id, *width, affine),
            _ => {
                let place = self.block.place(id);
                self.load_lanes(self.block.f.locate(place), *width)
            }
        };
        *self.known.values.entry(id).or_insert(lanes)
    }

    /// Makes vectors of an affine value. Its base comes from memory, where a broadcast is one load.
    fn spread(&mut self, id: ValueId, width: Width, Affine { pattern, .. }: &Affine) -> Lanes {
        let place = self.block.place(id);
        let bytes_per_lane = i64::from(pattern.group < WARP_SIZE);
        let (bases, offset) = self.index(self.block.f.locate(place), bytes_per_lane);
        let base =
            memory::load_vector(&mut self.block.emitter(true), width.ty(), bases, &[offset; 2]);
        let base = Lanes::from_fn(vector_count(width), |_| base);
        if pattern.is_flat() {
            return base;
        }
        let offsets = pattern.offsets.map(i64::cast_unsigned);
        let offsets = match self.first {
            First::Fixed(first) => Lanes::from_fn(vector_count(width), |part| {
                let lanes = &offsets[first + part * SLICE / vector_count(width)..];
                self.block.emitter(true).vector_constant(width, lanes)
            }),
            First::Looped(..) => {
                let table = match width {
                    Width::Wide => self.block.f.table(offsets.to_vec()),
                    _ => self.block.f.table(offsets.map(|offset| offset as u32).to_vec()),
                };
                self.load_lanes((table, 0), width)
            }
        };
        self.block.emitter(true).iadd(base, offsets)
    }

    fn write(&mut self, id: ValueId, mut lanes: Lanes) {
        let Planned { width, escapes, kept, .. } = self.block.plan.values[id];
        if !escapes && kept.is_none() {
            return;
        }
        let place = self.block.result_place(id);
        let array = self.block.f.locate(place);
        if let Mask::Some(mask) = self.step.mask
            && kept.is_some_and(|kept| kept.blends)
        {
            let active = self.active(mask);
            let old = self.load_lanes(array, width);
            lanes = self.block.emitter(true).select(active, lanes, old);
        }
        let (base, offset) = self.index(array, width.ty().bytes().into());
        for (part, &vector) in lanes.parts().iter().enumerate() {
            self.block.f.b.ins().store(CHECKED, vector, base, offset + 16 * part as i32);
        }
    }

    fn active(&mut self, mask: Value) -> Lanes {
        let active = self.known.active.unwrap_or_else(|| self.predicate(mask));
        *self.known.active.insert(active)
    }

    fn first_lane(&mut self) -> Value {
        match self.first {
            First::Fixed(first) => self.block.f.b.ins().iconst(types::I64, first as i64),
            First::Looped(first, skip) => self.block.f.add_constant(first, skip as i64),
        }
    }

    /// This slice's bits of a mask, as a predicate.
    fn predicate(&mut self, mask: Value) -> Lanes {
        let first = self.first_lane();
        let b = &mut self.block.f.b;
        let table = b.ins().iconst(types::I64, u32::QUADS.as_ptr() as i64);
        let bits = b.ins().ushr(mask, first);
        let low = b.ins().ishl_imm_u(bits, 4);
        Lanes::from_fn(2, |part| {
            let entry = b.ins().band_imm_u([low, bits][part], 0xf0);
            let entry = b.ins().uextend(types::I64, entry);
            let entry = b.ins().iadd(table, entry);
            b.ins().load(types::I32X4, CHECKED, entry, 0)
        })
    }

    fn addresses(&mut self, address: ValueId, access: Access) -> Addresses {
        let key = (address, access.space);
        let checked = self.block.pointer(address, access.space);
        let (group, offsets) = self.block.lane_offsets(address, access.space);
        let (pointer, first) = match (self.first, self.step.strides.get(&key)) {
            (First::Fixed(first), _) => (checked.groups[first / group], first),
            (First::Looped(_, skip), Some(&Stride::Even(bytes))) => {
                let known = self.known.pointers.get(&key).copied();
                (known.unwrap_or_else(|| self.index((checked.groups[0], 0), bytes).0), skip)
            }
            (First::Looped(..), Some(&Stride::Tabled(table))) => {
                let known = self.known.pointers.get(&key).copied();
                let pointer = known.unwrap_or_else(|| {
                    let (table, offset) = self.index(self.block.f.locate(table), 1);
                    self.block.f.b.ins().load(types::I64, CHECKED, table, offset)
                });
                (pointer, 0)
            }
            (First::Looped(..), None) => unreachable!("a loop's addresses have strides"),
        };
        self.known.pointers.insert(key, pointer);
        let offset = |lane| (offsets[first + lane] + access.offset - checked.bias) as i32;
        Addresses { pointer, offsets: std::array::from_fn(offset) }
    }
}
