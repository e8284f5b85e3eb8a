//! One instruction of a step, for one slice.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warplift_ir::{Access, Space};

use super::{First, Prepared, Stride};
use crate::analysis::{Affine, Shape};
use crate::codegen::block::BlockEmitter;
use crate::codegen::compute::{self, Arg};
use crate::codegen::emit::{Lanes, vector_count, vector_type};
use crate::codegen::function::{CHECKED, Mask};
use crate::codegen::memory::{self, Addresses, Quads};
use crate::codegen::plan::{Op, Planned, ValueId};
use crate::flat::{Action, Width};
use crate::lanes::{SLICE, WARP_SIZE, Word};

/// What a slice has in machine registers.
#[derive(Default)]
pub(super) struct Known {
    pub values: FxHashMap<ValueId, Lanes>,
    pointers: FxHashMap<(ValueId, Space), Value>,
    /// By their address and their first offset from it.
    quads: FxHashMap<(ValueId, Space, i64), Quads>,
    /// The predicate of the active lanes, once it has been needed.
    active: Option<Lanes>,
}

/// Emits an instruction for one slice.
pub(super) struct Slice<'s, 'a, 'f> {
    pub block: &'s mut BlockEmitter<'a, 'f>,
    pub step: &'s Prepared<'s>,
    pub first: First,
    pub known: &'s mut Known,
}

impl Slice<'_, '_, '_> {
    pub fn run(mut self, op: &Op<'_>) {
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
