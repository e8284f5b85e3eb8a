//! Checks a block's inline accesses before any of them has an effect.
//!
//! All the accesses through one affine address share one check of the span that they cover, most
//! often with idle lanes included. If it fails, the block is refused, and in the end helpers check
//! the active lanes singly.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warplift_ir::{Access, Space};

use super::arena::RecentRun;
use super::block::BlockEmitter;
use super::function::{CHECKED, Mask};
use super::plan::{Plan, ValueId};
use crate::PAGE_BYTES;
use crate::analysis::{Affine, Bits, Pattern};
use crate::frame::{Header, Window, window_index};
use crate::lanes::WARP_SIZE;

/// The accesses made through one address.
struct Span {
    /// The least offset of an access, and the greatest end.
    first: i64,
    end: i64,
    /// Each distinct size, with the remainder of an access's offset by it.
    alignments: SmallVec<[(u32, i64); 2]>,
    /// Whether a store writes back what idle lanes' cells held.
    blends: bool,
}

/// Host addresses that have been checked.
#[derive(Clone)]
pub(super) struct Pointer {
    /// For each group of lanes, the host address that lies `bias` above its base.
    pub groups: SmallVec<[Value; 4]>,
    pub bias: i64,
}

pub(super) struct Pointers {
    spans: FxHashMap<(ValueId, Space), Span>,
    checked: FxHashMap<(ValueId, Space), Pointer>,
    /// The fields of the header that have been loaded, by offset.
    fields: FxHashMap<usize, Value>,
}

impl Pointers {
    pub fn new(plan: &Plan<'_>) -> Pointers {
        let mut spans = FxHashMap::default();
        for (op, access @ Access { offset, .. }) in plan.accesses() {
            let empty =
                Span { first: offset, end: offset, alignments: SmallVec::new(), blends: false };
            let span = spans.entry((op.sources[0], access.space)).or_insert(empty);
            span.blends |= plan.can_blend(op);
            span.first = span.first.min(offset);
            span.end = span.end.max(offset + i64::from(access.bytes()));
            let alignment = (access.bytes(), offset.rem_euclid(access.bytes().into()));
            if !span.alignments.contains(&alignment) {
                span.alignments.push(alignment);
            }
        }
        Pointers { spans, checked: FxHashMap::default(), fields: FxHashMap::default() }
    }
}

impl BlockEmitter<'_, '_> {
    pub(super) fn guard_remaining_accesses(&mut self) {
        for (op, access) in self.plan.accesses() {
            self.pointer(op.sources[0], access.space);
        }
    }

    /// The host addresses for an address value, which is checked on first use.
    pub(super) fn pointer(&mut self, address: ValueId, space: Space) -> Pointer {
        let Some(span) = self.pointers.spans.remove(&(address, space)) else {
            return self.pointers.checked[&(address, space)].clone();
        };
        let affine = self.plan.values[address].shape.affine().expect("inline addresses are affine");
        let bias = affine.pattern.least + span.first;
        let length = affine.pattern.greatest + span.end - bias;
        let check = |leader| {
            let base = self.integer(address, leader);
            self.guard_alignment(affine, base, &span);
            let first = self.f.add_constant(base, bias);
            match window_index(space) {
                Some(window) if let Some(mask) = self.active_lanes_to_check(affine, &span) => {
                    self.guard_active_lanes(window, mask, &affine.pattern, base, &span)
                }
                Some(window) => {
                    let bits = affine.bits.add(Bits::constant(bias.cast_unsigned()));
                    self.guard_in_window(space, window, first, bits, length)
                }
                None => self.guard_in_arena(first, length),
            }
        };
        let pointer = Pointer { groups: affine.pattern.leaders().map(check).collect(), bias };
        self.pointers.checked.insert((address, space), pointer.clone());
        pointer
    }

    fn guard_alignment(&mut self, affine: &Affine, base: Value, span: &Span) {
        for &(bytes, remainder) in &span.alignments {
            let low = u64::from(bytes - 1);
            if affine.bits.add(Bits::constant(remainder.cast_unsigned())).max() & low != 0 {
                let address = self.f.add_constant(base, remainder);
                let excess = self.f.b.ins().band_imm_u(address, low.cast_signed());
                self.refuse_if(excess);
            }
        }
    }

    /// Idle lanes of a sparse row often lie far outside a window. They may read there, since all
    /// of the arena is readable.
    fn active_lanes_to_check(&self, affine: &Affine, span: &Span) -> Option<Value> {
        let Mask::Some(mask) = self.mask else { return None };
        let pattern = &affine.pattern;
        let is_rising = pattern.group == WARP_SIZE && pattern.offsets.is_sorted();
        let is_near = (1..=PAGE_BYTES / 2).contains(&pattern.spread());
        (is_rising && is_near && !span.blends).then_some(mask)
    }

    fn guard_active_lanes(
        &mut self,
        window: usize,
        mask: Value,
        pattern: &Pattern,
        base: Value,
        span: &Span,
    ) -> Value {
        let fields = offset_of!(Header, windows) + window * size_of::<Window>();
        let (size, start) = (
            self.field(fields + offset_of!(Window, size)),
            self.field(fields + offset_of!(Window, base)),
        );
        let first = self.f.add_constant(base, span.first);
        let first = self.f.b.ins().sextend(types::I64, first);

        let (offsets, b) = (self.f.table(pattern.offsets.to_vec()), &mut self.f.b);
        let (lowest, above) = (b.ins().ctz(mask), b.ins().clz(mask));
        let highest = b.ins().bxor_imm_u(above, WARP_SIZE as i64 - 1);
        let [low, high] = [lowest, highest].map(|lane| {
            let lane = b.ins().uextend(types::I64, lane);
            let entry = b.ins().ishl_imm_u(lane, 3);
            let entry = b.ins().iadd(offsets, entry);
            let offset = b.ins().load(types::I64, CHECKED, entry, 0);
            b.ins().iadd(first, offset)
        });
        let end = b.ins().iadd_imm_s(high, span.end - span.first);
        let room = b.ins().isub(size, end);
        let margins = b.ins().bor(low, room);
        let is_outside = b.ins().icmp_imm_s(IntCC::SignedLessThan, margins, 0);
        self.refuse_if(is_outside);
        self.f.b.ins().iadd(start, first)
    }

    fn guard_in_window(
        &mut self,
        space: Space,
        window: usize,
        first: Value,
        bits: Bits,
        length: i64,
    ) -> Value {
        let fields = offset_of!(Header, windows) + window * size_of::<Window>();
        // Only a constant is trusted to be inside: other known bits may rest on a register that
        // the program never set.
        let known = bits.as_constant().map(|first| i64::from(first as u32));
        let first = match known {
            Some(first) => self.f.b.ins().iconst(types::I64, first),
            None => self.f.b.ins().uextend(types::I64, first),
        };
        let assured = self.f.flat.memory.assured_bytes(space).cast_signed();
        if known.is_none_or(|first| first + length > assured) {
            let size = self.field(fields + offset_of!(Window, size));
            let end = self.f.b.ins().iadd_imm_s(first, length);
            let is_outside = self.f.b.ins().icmp(IntCC::UnsignedGreaterThan, end, size);
            self.refuse_if(is_outside);
        }
        let base = self.field(fields + offset_of!(Window, base));
        self.f.b.ins().iadd(base, first)
    }

    fn guard_in_arena(&mut self, first: Value, length: i64) -> Value {
        let start = self.field(offset_of!(Header, recent_start));
        let run = RecentRun { start, bytes: self.field(offset_of!(Header, recent_bytes)) };
        let refusal = self.refusal();
        run.guard(self.f, first, length, refusal);
        first
    }

    fn field(&mut self, offset: usize) -> Value {
        let load = || self.f.field(offset);
        *self.pointers.fields.entry(offset).or_insert_with(load)
    }
}
