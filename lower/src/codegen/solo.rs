//! A loop as scalar code, which takes one lane at a time all the way through it.
//!
//! Vector code pays for a whole warp on every trip until the last lane leaves, and gathers are its
//! dearest part. Once few lanes remain in a loop of gathers, this is several times faster.
//!
//! Registers come from their lanes in the frame and go back there. A lane stops when it leaves the
//! loop, and also at the start of a block in which an address is doubtful or the budget runs out.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use cranelift_frontend::Variable;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warplift_ir::{Access, BlockId, Reg, Space};

use super::compute::{self, Arg};
use super::control::spend_budget;
use super::emit::{Emitter, Lanes, scalar_type};
use super::function::{ACTIVE, CHECKED, Function, Mask, compile};
use super::memory::{element_offset, load_scalar, store_scalar};
use super::native::{CompileError, Exit, Native};
use crate::analysis::Shape;
use crate::flat::{Action, End, Flat, Inst, Source, Width};
use crate::frame::{FrameLayout, Header, Place, Window, window_index};

/// The most that accesses which are checked together may cover.
const MAX_SPAN_BYTES: i64 = 256;

/// The start of the run of pages in which the last address lay, and its size less that margin.
const RUN_START: Place = Place::Scratch(0);
const RUN_BYTES: Place = Place::Scratch(8);

pub(crate) struct Solo {
    pub native: Native,
    /// The blocks at which lanes can stop, each with the place that gets their mask.
    pub stops: Vec<(BlockId, Place)>,
    /// The registers that the loop writes, in order.
    pub written: Vec<Reg>,
}

/// Compiles the loop that `head` heads. It has only loads, stores and inline arithmetic.
pub(crate) fn solo(flat: &Flat, layout: &FrameLayout, head: BlockId) -> Result<Solo, CompileError> {
    let blocks = || flat.loop_blocks(head);
    let insts = blocks().flat_map(|id| &flat.block(id).insts);
    let mut written: Vec<Reg> = insts.flat_map(|inst| inst.dests.iter().copied()).collect();
    written.sort_unstable();
    written.dedup();
    let mut targets: Vec<BlockId> =
        blocks().flat_map(|id| flat.block(id).end.successors()).collect();
    targets.sort_unstable();
    targets.dedup();
    let stops: Vec<_> = targets.into_iter().zip((16..).step_by(4).map(Place::Scratch)).collect();

    let native = compile(flat, layout, |f| {
        let (none, no_bytes) = (f.b.ins().iconst(types::I32, 0), f.b.ins().iconst(types::I64, 0));
        stops.iter().for_each(|&(_, place)| f.store(none, place));
        f.store(no_bytes, RUN_BYTES);
        let (next_lane, done) = (f.b.create_block(), f.cold_exit(Exit::Done, Mask::Full));
        let active = f.load(types::I32, ACTIVE);
        f.b.ins().jump(next_lane, &[active.into()]);

        f.b.switch_to_block(next_lane);
        let remaining = f.b.append_block_param(next_lane, types::I32);
        let lane = f.b.ins().ctz(remaining);
        let lane = f.b.ins().uextend(types::I64, lane);
        let starts = blocks().map(|id| (id, f.b.create_block())).collect();
        let exits = stops.iter().map(|&(id, _)| (id, f.b.create_block())).collect();
        let (variables, values, checked) = Default::default();
        let mut emitter = LoopEmitter { f, lane, starts, exits, variables, values, checked };
        emitter.enter(head);
        blocks().for_each(|id| emitter.block(id));
        for &(id, place) in &stops {
            let bit = emitter.stop(id, place, &written);
            let b = &mut emitter.f.b;
            let others = b.ins().bxor(remaining, bit);
            b.ins().brif(others, next_lane, &[others.into()], done, &[]);
        }
    })?
    .finish()?;
    Ok(Solo { native, stops, written })
}

struct LoopEmitter<'a, 'f> {
    f: &'a mut Function<'f>,
    lane: Value,
    /// The code that runs each block of the loop, and the code that stops a lane at a block.
    starts: FxHashMap<BlockId, ir::Block>,
    exits: FxHashMap<BlockId, ir::Block>,
    /// Each register between blocks.
    variables: FxHashMap<Reg, Variable>,
    /// Each register that the block in hand has written.
    values: FxHashMap<Reg, Lanes>,
    /// The host address of each span that it has checked.
    checked: FxHashMap<(Value, Space, u32, i64, i64), Value>,
}

/// The offsets from a base that one check covers.
struct Span {
    first: i64,
    bytes: i64,
}

impl Span {
    /// Covers the block's like accesses through the same register, if they lie close together.
    fn of(inst: &Inst, access: Access, block: &[Inst]) -> Span {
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

/// A store that waits for the end of its block, by when every address has been checked.
struct Store {
    access: Access,
    pointer: (Value, i32),
    elements: SmallVec<[Lanes; 4]>,
}

impl<'f> LoopEmitter<'_, 'f> {
    fn emitter(&mut self) -> Emitter<'_, 'f> {
        Emitter { b: &mut self.f.b, is_vector: false }
    }

    fn variable(&mut self, reg: Reg) -> Variable {
        let declare = || self.f.b.declare_var(scalar_type(self.f.flat.width(reg)));
        *self.variables.entry(reg).or_insert_with(declare)
    }

    /// Where the frame holds this lane of a register, or the whole mask of a predicate.
    fn home(&mut self, reg: Reg) -> (Value, i32) {
        let (frame, offset) = self.f.locate(self.f.layout.place(reg, &Shape::Varying));
        let width = self.f.flat.width(reg);
        if width == Width::Bit {
            return (frame, offset);
        }
        let scaled = self.f.b.ins().ishl_imm_u(self.lane, i64::from(width.ty().bytes().ilog2()));
        (self.f.b.ins().iadd(frame, scaled), offset)
    }

    fn enter(&mut self, head: BlockId) {
        let flat = self.f.flat;
        let insts = flat.loop_blocks(head).flat_map(|id| &flat.block(id).insts);
        let predicates = flat.loop_blocks(head).filter_map(|id| flat.block(id).end.predicate());
        let mentions = insts.flat_map(|inst| inst.uses().chain(inst.dests.iter().copied()));
        for reg in mentions.chain(predicates) {
            if self.variables.contains_key(&reg)
                || flat.liveness.at_start(head).binary_search(&reg).is_err()
            {
                continue;
            }
            let (base, offset) = self.home(reg);
            let b = &mut self.f.b;
            let mut value = b.ins().load(scalar_type(flat.width(reg)), CHECKED, base, offset);
            if flat.width(reg) == Width::Bit {
                let shifted = b.ins().ushr(value, self.lane);
                let bit = b.ins().band_imm_u(shifted, 1);
                value = b.ins().ineg(bit);
            }
            let variable = self.variable(reg);
            self.f.b.def_var(variable, value);
        }
        self.f.b.ins().jump(self.starts[&head], &[]);
    }

    /// Puts the lane's registers back and adds it to a mask, and gives its bit.
    fn stop(&mut self, id: BlockId, mask: Place, written: &[Reg]) -> Value {
        let flat = self.f.flat;
        self.f.b.switch_to_block(self.exits[&id]);
        if self.starts.contains_key(&id) {
            self.f.b.set_cold_block(self.exits[&id]);
        }
        let one = self.f.b.ins().iconst(types::I32, 1);
        let bit = self.f.b.ins().ishl(one, self.lane);
        for &reg in
            flat.liveness.at_start(id).iter().filter(|reg| written.binary_search(reg).is_ok())
        {
            let (variable, (base, offset)) = (self.variable(reg), self.home(reg));
            let b = &mut self.f.b;
            let mut value = b.use_var(variable);
            if flat.width(reg) == Width::Bit {
                let old = b.ins().load(types::I32, CHECKED, base, offset);
                value = b.ins().bitselect(bit, value, old);
            }
            b.ins().store(CHECKED, value, base, offset);
        }
        let lanes = self.f.load(types::I32, mask);
        let lanes = self.f.b.ins().bor(lanes, bit);
        self.f.store(lanes, mask);
        bit
    }

    fn block(&mut self, id: BlockId) {
        let (flat, refusal) = (self.f.flat, self.exits[&id]);
        self.f.b.switch_to_block(self.starts[&id]);
        if let Some(kind) = flat.block(id).heads {
            spend_budget(self.f, kind, refusal);
        }
        let stores: Vec<Store> = flat
            .block(id)
            .insts
            .iter()
            .filter_map(|inst| self.instruction(inst, &flat.block(id).insts, refusal))
            .collect();
        for Store { access, pointer: (pointer, start), elements } in stores {
            for (index, element) in elements.into_iter().enumerate() {
                let offset = start + element_offset(access, index);
                store_scalar(&mut self.emitter(), access.ty, element, 0, pointer, offset);
            }
        }

        for &reg in flat.liveness.at_end(id) {
            if let Some(value) = self.values.remove(&reg) {
                let (variable, value) = (self.variable(reg), self.emitter().lane(value, 0));
                self.f.b.def_var(variable, value);
            }
        }
        self.values.clear();
        self.checked.clear();
        let label = |this: &Self, to| this.starts.get(&to).copied().unwrap_or(this.exits[&to]);
        match flat.block(id).end {
            End::Branch { predicate, taken, otherwise } => {
                let (taken, otherwise) = (label(self, taken), label(self, otherwise));
                let holds = self.read(predicate.into()).parts()[0];
                self.f.b.ins().brif(holds, taken, &[], otherwise, &[]);
            }
            End::Jump(next) => {
                let next = label(self, next);
                self.f.b.ins().jump(next, &[]);
            }
            End::Exit | End::Fault(..) => unreachable!("every block of a loop leads on"),
        }
    }

    fn read(&mut self, source: Source) -> Lanes {
        match source {
            Source::Constant(bits, width) => self.emitter().constant(width, bits),
            Source::Reg(reg) => self.values.get(&reg).copied().unwrap_or_else(|| {
                let variable = self.variable(reg);
                Lanes::scalar(self.f.b.use_var(variable))
            }),
        }
    }

    fn instruction(&mut self, inst: &Inst, block: &[Inst], refusal: ir::Block) -> Option<Store> {
        let arg = |&source: &Source| {
            let constant = if let Source::Constant(bits, _) = source { Some(bits) } else { None };
            Arg { lanes: self.read(source), constant, is_uniform: true, is_flushed: false }
        };
        let args: SmallVec<[Arg; 4]> = inst.sources.iter().map(arg).collect();
        let results = match inst.action {
            Action::Compute(op) => compute::lower(&mut self.emitter(), op, &args, inst.dests.len()),
            Action::Load(access) => {
                let (pointer, start) =
                    self.pointer(access, args[0].lanes, &Span::of(inst, access, block), refusal);
                let element = |index| {
                    let offset = start + element_offset(access, index);
                    Lanes::scalar(load_scalar(&mut self.emitter(), access.ty, pointer, offset))
                };
                (0..inst.dests.len()).map(element).collect()
            }
            Action::Store(access) => {
                let pointer =
                    self.pointer(access, args[0].lanes, &Span::of(inst, access, block), refusal);
                return Some(Store {
                    access,
                    pointer,
                    elements: args[1..].iter().map(|arg| arg.lanes).collect(),
                });
            }
            action => unreachable!("{action:?} keeps a loop from running solo"),
        };
        self.values.extend(inst.dests.iter().copied().zip(results));
        None
    }

    /// The host address of an access, checked together with the block's others that share its base.
    fn pointer(
        &mut self,
        access: Access,
        base: Lanes,
        span: &Span,
        refusal: ir::Block,
    ) -> (Value, i32) {
        let key =
            (self.emitter().lane(base, 0), access.space, access.bytes(), span.first, span.bytes);
        let first = self
            .checked
            .get(&key)
            .copied()
            .unwrap_or_else(|| self.check(key.0, access, span, refusal));
        self.checked.insert(key, first);
        (first, (access.offset - span.first) as i32)
    }

    fn check(&mut self, base: Value, access: Access, span: &Span, refusal: ir::Block) -> Value {
        let f = &mut *self.f;
        let address = f.add_constant(base, span.first);
        let excess = f.b.ins().band_imm_u(address, i64::from(access.bytes() - 1));
        f.branch_off(excess, refusal);

        if let Some(window) = window_index(access.space) {
            let fields = offset_of!(Header, windows) + window * size_of::<Window>();
            let address = f.b.ins().uextend(types::I64, address);
            let (end, size) =
                (f.add_constant(address, span.bytes), f.field(fields + offset_of!(Window, size)));
            let is_outside = f.b.ins().icmp(IntCC::UnsignedGreaterThan, end, size);
            f.branch_off(is_outside, refusal);
            let base = f.field(fields + offset_of!(Window, base));
            let skip =
                f.b.ins()
                    .imul_imm_u(self.lane, f.flat.memory.lane_stride(access.space).cast_signed());
            let own = f.b.ins().iadd(base, skip);
            return f.b.ins().iadd(own, address);
        }

        let (look_up, checked) = (f.b.create_block(), f.b.create_block());
        let start = f.load(types::I64, RUN_START);
        let distance = f.b.ins().isub(address, start);
        let bytes = f.load(types::I64, RUN_BYTES);
        let is_inside = f.b.ins().icmp(IntCC::UnsignedLessThan, distance, bytes);
        f.b.ins().brif(is_inside, checked, &[], look_up, &[]);

        f.b.switch_to_block(look_up);
        f.b.set_cold_block(look_up);
        let (arena, last_page) =
            (f.field(offset_of!(Header, arena_start)), f.field(offset_of!(Header, last_page)));
        let offset = f.b.ins().isub(address, arena);
        let [start, end] =
            [offset_of!(Header, run_starts), offset_of!(Header, run_ends)].map(|table| {
                let table = f.field(table);
                f.page_entry(table, offset, last_page)
            });
        let last = f.add_constant(offset, span.bytes - 1);
        let is_outside = f.b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, last, end);
        f.branch_off(is_outside, refusal);
        let (first, bytes) = (f.b.ins().iadd(arena, start), f.b.ins().isub(end, start));
        let bytes = f.add_constant(bytes, -MAX_SPAN_BYTES);
        f.store(first, RUN_START);
        f.store(bytes, RUN_BYTES);
        f.b.ins().jump(checked, &[]);
        f.b.switch_to_block(checked);
        address
    }
}
