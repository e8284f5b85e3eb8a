//! Checks one lane's addresses.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use warplift_ir::Access;

use crate::codegen::function::Function;
use crate::flat::{Action, Inst};
use crate::frame::{Header, Place, Window, window_index};

/// The most that accesses which are checked together may cover.
const MAX_SPAN_BYTES: i64 = 256;

/// An access has a power of two of bytes, below this one.
const SIZES: u32 = 6;

/// How much of the scratch memory the checks use.
pub(super) const SCRATCH_BYTES: u32 = 16 * SIZES;

/// For accesses of one size: the start of the run of pages in which the last lay, and how many fit
/// there before a margin for the longest span.
fn recent_run(size: u32) -> [Place; 2] {
    [0, 8].map(|field| Place::Scratch(16 * size + field))
}

pub(super) fn forget_recent_runs(f: &mut Function<'_>) {
    let none = f.b.ins().iconst(types::I64, 0);
    (0..SIZES).for_each(|size| f.store(none, recent_run(size)[1]));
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
        let (f, size) = (&mut *self.f, self.access.bytes().ilog2());
        let (look_up, checked) = (f.b.create_block(), f.b.create_block());
        let start = f.load(types::I64, recent_run(size)[0]);
        let distance = f.b.ins().isub(address, start);
        let position = f.b.ins().rotr_imm_u(distance, i64::from(size));
        let count = f.load(types::I64, recent_run(size)[1]);
        let is_inside = f.b.ins().icmp(IntCC::UnsignedLessThan, position, count);
        f.b.ins().brif(is_inside, checked, &[], look_up, &[]);

        f.b.switch_to_block(look_up);
        f.b.set_cold_block(look_up);
        self.look_up(address, size);
        self.f.b.ins().jump(checked, &[]);
        self.f.b.switch_to_block(checked);
        address
    }

    fn look_up(&mut self, address: Value, size: u32) {
        let (excess, f) = (self.excess(address), &mut *self.f);
        let (arena, last_page) =
            (f.field(offset_of!(Header, arena_start)), f.field(offset_of!(Header, last_page)));
        let offset = f.b.ins().isub(address, arena);
        let [start, end] =
            [offset_of!(Header, run_starts), offset_of!(Header, run_ends)].map(|table| {
                let table = f.field(table);
                f.page_entry(table, offset, last_page)
            });
        let last = f.add_constant(offset, self.span.bytes - 1);
        let is_outside = f.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, last, end);
        let is_misaligned = f.b.ins().icmp_imm_u(IntCC::NotEqual, excess, 0);
        let is_doubtful = f.b.ins().bor(is_outside, is_misaligned);
        f.branch_off(is_doubtful, self.refusal);
        f.b.set_cold_block(f.b.current_block().expect("it has just been entered"));

        let (first, bytes) = (f.b.ins().iadd(arena, start), f.b.ins().isub(end, start));
        let bytes = f.add_constant(bytes, -MAX_SPAN_BYTES);
        let count = f.b.ins().ushr_imm_u(bytes, i64::from(size));
        f.store(first, recent_run(size)[0]);
        f.store(count, recent_run(size)[1]);
    }
}
