//! Checks one lane's addresses.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use warplift_ir::Access;

use crate::codegen::arena::{self, RecentRun};
use crate::codegen::function::Function;
use crate::flat::{Action, Inst};
use crate::frame::{Header, Window, window_index};

/// The most that accesses which are checked together may cover.
const MAX_SPAN_BYTES: i64 = 256;

/// An access has a power of two of bytes, below this one.
const SIZES: usize = 6;

/// The recent run of pages as it was when the region was entered, in the form that checks want.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    minus_start: Value,
    /// How many accesses of each size fit.
    counts: [Value; SIZES],
}

impl Bounds {
    pub fn load(f: &mut Function<'_>) -> Bounds {
        let RecentRun { start, bytes } = RecentRun::load(f);
        let counts = std::array::from_fn(|size| f.b.ins().ushr_imm_u(bytes, size as i64));
        Bounds { minus_start: f.b.ins().ineg(start), counts }
    }
}

/// The offsets from a base that one check covers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Span {
    pub first: i64,
    bytes: i64,
}

impl Span {
    /// Covers the block's like accesses through the same register, if they lie close together.
    pub fn of(inst: &Inst, access: Access, block: &[Inst]) -> Span {
        let size = i64::from(access.bytes());
        let alike = block.iter().filter_map(|other| match other.action {
            Action::Load(like) | Action::Store(like)
                if other.sources[0] == inst.sources[0]
                    && (like.space, like.bytes()) == (access.space, access.bytes())
                    && like.offset.wrapping_sub(access.offset) % size == 0 =>
            {
                Some(like.offset)
            }
            _ => None,
        });
        let (first, last) =
            alike.fold((access.offset, access.offset), |(a, b), at| (a.min(at), b.max(at)));
        match last.checked_sub(first).filter(|&spread| spread <= MAX_SPAN_BYTES - size) {
            Some(spread) => Span { first, bytes: spread + size },
            None => Span { first: access.offset, bytes: size },
        }
    }
}

pub(super) struct Check<'a, 'f> {
    pub f: &'a mut Function<'f>,
    pub bounds: Bounds,
    pub access: Access,
    pub span: Span,
    /// Where a lane goes if its address is doubtful.
    pub refusal: ir::Block,
}

impl Check<'_, '_> {
    /// The host address at which a lane's span starts.
    pub fn host_address(mut self, base: Value, lane: Value) -> Value {
        let address = self.f.add_constant(base, self.span.first);
        match window_index(self.access.space) {
            Some(window) => self.in_window(window, address, lane),
            None => self.in_arena(address),
        }
    }

    fn excess(&mut self, address: Value) -> Value {
        self.f.b.ins().band_imm_u(address, i64::from(self.access.bytes() - 1))
    }

    fn in_window(&mut self, window: usize, address: Value, lane: Value) -> Value {
        let (excess, f) = (self.excess(address), &mut *self.f);
        f.branch_off(excess, self.refusal);
        let fields = offset_of!(Header, windows) + window * size_of::<Window>();
        let address = f.b.ins().uextend(types::I64, address);
        let end = f.add_constant(address, self.span.bytes);
        let size = f.field(fields + offset_of!(Window, size));
        let is_outside = f.b.ins().icmp(IntCC::UnsignedGreaterThan, end, size);
        f.branch_off(is_outside, self.refusal);

        let mut base = f.field(fields + offset_of!(Window, base));
        if let stride @ 1.. = f.flat.memory.lane_stride(self.access.space) {
            let skip = f.b.ins().imul_imm_u(lane, stride.cast_signed());
            base = f.b.ins().iadd(base, skip);
        }
        f.b.ins().iadd(base, address)
    }

    /// Rotating a misaligned distance makes it huge, so one comparison tests alignment too.
    fn in_arena(&mut self, address: Value) -> Value {
        let (b, size) = (&mut self.f.b, self.access.bytes().ilog2());
        let (doubt, checked) = (b.create_block(), b.create_block());
        let distance = b.ins().iadd(address, self.bounds.minus_start);
        let position = b.ins().rotr_imm_u(distance, i64::from(size));
        let is_inside =
            b.ins().icmp(IntCC::UnsignedLessThan, position, self.bounds.counts[size as usize]);
        b.ins().brif(is_inside, checked, &[], doubt, &[]);

        // It finds the address again, so that the usual path need not keep it in a register.
        b.switch_to_block(doubt);
        b.set_cold_block(doubt);
        let distance = b.ins().rotl_imm_u(position, i64::from(size));
        let again = b.ins().isub(distance, self.bounds.minus_start);
        let excess = self.excess(again);
        self.f.branch_off(excess, self.refusal);
        arena::look_up(self.f, again, self.span.bytes, checked, self.refusal);
        self.f.b.switch_to_block(checked);
        address
    }
}
