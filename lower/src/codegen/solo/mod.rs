//! A region of loops as scalar code, which takes one lane at a time all the way through it.
//!
//! Vector code pays for a whole warp on every trip until the last lane leaves, and gathers are its
//! dearest part. In a divergent loop of gathers, this is several times faster.
//!
//! Registers come from the frame, and those that change go back to their lanes there. A lane stops
//! when it leaves the region, and also at the start of a block in which an address is doubtful or
//! the budget runs out.

mod access;

use std::collections::BTreeSet;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use cranelift_frontend::Variable;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warplift_ir::{Access, BlockId, Compute, Reg, Space};

use self::access::{Bounds, Check, Span};
use super::compute::{self, Arg};
use super::control::{BUDGET, loop_cost};
use super::emit::{Emitter, Lanes, Scalars, scalar_type};
use super::function::{ACTIVE, CHECKED, Function, Mask, compile};
use super::native::{CompileError, Exit, Native};
use crate::analysis::{Affine, Analysis, Point, Region, Shape};
use crate::flat::{Action, End, Flat, Inst, Source, Width};
use crate::frame::{FrameLayout, Place};
use crate::lanes::{SLICE, WARP_SIZE};

pub(crate) struct Solo {
    pub native: Native,
    pub stops: Vec<SoloStop>,
    /// The registers that the region writes.
    pub written: BTreeSet<Reg>,
}

/// A block at which lanes can stop, and what the version that they came from needs there.
pub(crate) struct SoloStop {
    pub block: BlockId,
    /// The place that gets their mask.
    pub lanes: Place,
    /// Registers that are still scalars, and must be varying.
    pub spreads: Vec<(Reg, Affine)>,
    /// Registers that are now varying, and must be scalars.
    pub gathers: Vec<(Reg, Affine)>,
}

/// Compiles a region, for lanes that come from the version that `analysis` describes.
pub(crate) fn solo(
    flat: &Flat,
    layout: &FrameLayout,
    analysis: &Analysis,
    region: Region,
) -> Result<Solo, CompileError> {
    let insts = || region.blocks().flat_map(|id| &flat.block(id).insts);
    let written: BTreeSet<Reg> = insts().flat_map(|inst| inst.dests.iter().copied()).collect();
    let successors = region.blocks().flat_map(|id| flat.block(id).end.successors());
    let targets: BTreeSet<BlockId> = region.blocks().chain(successors).chain(region.join).collect();
    let stop = |(block, offset)| {
        let (regs, shapes) = analysis.live(flat, Point::Start(block));
        let (mut spreads, mut gathers) = (Vec::new(), Vec::new());
        for (&reg, after) in regs.iter().zip(shapes) {
            match (written.contains(&reg), analysis.shape(flat, region.entry, reg), after) {
                (true, _, Shape::Affine(after)) => gathers.push((reg, after.clone())),
                (false, Shape::Affine(before), Shape::Varying) => {
                    spreads.push((reg, before.clone()))
                }
                _ => {}
            }
        }
        SoloStop { block, lanes: Place::Scratch(offset), spreads, gathers }
    };
    let offsets = (0..).step_by(size_of::<u32>());
    let stops: Vec<SoloStop> = targets.into_iter().zip(offsets).map(stop).collect();

    let native = compile(flat, layout, |f| {
        let none = f.b.ins().iconst(types::I32, 0);
        stops.iter().for_each(|stop| f.store(none, stop.lanes));
        let bounds = Bounds::load(f);
        let (budget, left) = (f.b.declare_var(types::I64), f.load(types::I64, BUDGET));
        f.b.def_var(budget, left);
        let (next_lane, done) = (f.b.create_block(), f.b.create_block());
        let active = f.load(types::I32, ACTIVE);
        f.b.ins().jump(next_lane, &[active.into()]);

        f.b.switch_to_block(next_lane);
        let remaining = f.b.append_block_param(next_lane, types::I32);
        let lane = f.b.ins().ctz(remaining);
        let lane = f.b.ins().uextend(types::I64, lane);
        let starts = region.blocks().map(|id| (id, f.b.create_block())).collect();
        let exits = stops.iter().map(|stop| (stop.block, f.b.create_block())).collect();
        let (variables, values, checked) = Default::default();
        let mut emitter =
            LaneEmitter { f, lane, bounds, budget, starts, exits, variables, values, checked };
        insts().for_each(|inst| emitter.declare_floats(inst));
        emitter.enter(analysis, region);
        region.blocks().for_each(|id| emitter.block(id));
        for stop in &stops {
            let bit = emitter.stop(stop, &written);
            let b = &mut emitter.f.b;
            let others = b.ins().bxor(remaining, bit);
            b.ins().brif(others, next_lane, &[others.into()], done, &[]);
        }

        f.b.switch_to_block(done);
        let left = f.b.use_var(budget);
        f.store(left, BUDGET);
        f.leave(Exit::Done, Mask::Full);
    })?
    .finish()?;
    Ok(Solo { native, stops, written })
}

struct LaneEmitter<'a, 'f> {
    f: &'a mut Function<'f>,
    lane: Value,
    bounds: Bounds,
    budget: Variable,
    /// The code that runs each block of the region, and the code that stops a lane at a block.
    starts: FxHashMap<BlockId, ir::Block>,
    exits: FxHashMap<BlockId, ir::Block>,
    /// Each register between blocks.
    variables: FxHashMap<Reg, (Variable, ir::Type)>,
    /// Each register that the block in hand has read or written.
    values: FxHashMap<Reg, Lanes>,
    /// The host address of each span that it has checked.
    checked: FxHashMap<(Value, Space, u32, Span), Value>,
}

/// A store that waits for the end of its block, by when every address has been checked.
struct Store {
    access: Access,
    pointer: (Value, i32),
    elements: SmallVec<[Lanes; 4]>,
}

fn element_offset(access: Access, element: usize) -> i32 {
    element as i32 * access.ty.bytes() as i32
}

impl<'f> LaneEmitter<'_, 'f> {
    fn emitter(&mut self) -> Scalars<'_, 'f> {
        Scalars(&mut self.f.b)
    }

    /// Keeps a sum in a vector register from trip to trip.
    fn declare_floats(&mut self, inst: &Inst) {
        if let (Action::Compute(Compute::Float(..)), &[dest]) = (inst.action, &inst.dests[..]) {
            let width = self.f.flat.width(dest);
            let ty = Scalars::float_type(width);
            self.variables.entry(dest).or_insert_with(|| (self.f.b.declare_var(ty), ty));
        }
    }

    fn variable(&mut self, reg: Reg) -> (Variable, ir::Type) {
        let ty = scalar_type(self.f.flat.width(reg));
        *self.variables.entry(reg).or_insert_with(|| (self.f.b.declare_var(ty), ty))
    }

    fn define(&mut self, reg: Reg, value: Value) {
        let (variable, ty) = self.variable(reg);
        let value = self.emitter().cast(value, ty);
        self.f.b.def_var(variable, value);
    }

    /// The address of this lane's entry in an array.
    fn own(&mut self, array: Value, entry_bytes: u32) -> Value {
        let scaled = self.f.b.ins().ishl_imm_u(self.lane, i64::from(entry_bytes.ilog2()));
        self.f.b.ins().iadd(array, scaled)
    }

    /// This lane's value of a register in the frame.
    fn fetch(&mut self, reg: Reg, shape: &Shape) -> Value {
        let (width, (_, ty)) = (self.f.flat.width(reg), self.variable(reg));
        if let Some(bits) = shape.as_read().as_constant() {
            return self.emitter().constant(width, bits).scalar();
        }
        let (frame, offset) = self.f.locate(self.f.layout.place(reg, shape));
        match shape {
            _ if shape.is_uniform() => self.f.b.ins().load(ty, CHECKED, frame, offset),
            Shape::Affine(Affine { pattern, .. }) => {
                let b = &mut self.f.b;
                let slices = if pattern.group == WARP_SIZE { 0 } else { -(SLICE as i64) };
                let slice = b.ins().band_imm_s(self.lane, slices);
                let bases = b.ins().iadd(frame, slice);
                let base = b.ins().load(scalar_type(width), CHECKED, bases, offset);
                let offsets = self.f.table(pattern.offsets.to_vec());
                let own = self.own(offsets, size_of::<i64>() as u32);
                let offset = self.f.b.ins().load(scalar_type(width), CHECKED, own, 0);
                self.f.b.ins().iadd(base, offset)
            }
            _ if width == Width::Bit => {
                let b = &mut self.f.b;
                let mask = b.ins().load(types::I32, CHECKED, frame, offset);
                let shifted = b.ins().ushr(mask, self.lane);
                let bit = b.ins().band_imm_u(shifted, 1);
                b.ins().ineg(bit)
            }
            _ => {
                let own = self.own(frame, ty.bytes());
                self.f.b.ins().load(ty, CHECKED, own, offset)
            }
        }
    }

    fn enter(&mut self, analysis: &Analysis, region: Region) {
        let (flat, Point::Start(first) | Point::End(first)) = (self.f.flat, region.entry);
        let insts = region.blocks().flat_map(|id| &flat.block(id).insts);
        let predicates =
            region.blocks().chain([first]).filter_map(|id| flat.block(id).end.predicate());
        let mentions = insts.flat_map(|inst| inst.uses().chain(inst.dests.iter().copied()));
        let mentioned: BTreeSet<Reg> = mentions.chain(predicates).collect();
        let (regs, shapes) = analysis.live(flat, region.entry);
        for (&reg, shape) in regs.iter().zip(shapes).filter(|(reg, _)| mentioned.contains(reg)) {
            let value = self.fetch(reg, shape);
            self.define(reg, value);
        }
        match region.entry {
            Point::Start(_) => self.end(End::Jump(first)),
            Point::End(_) => self.end(flat.block(first).end),
        }
    }

    /// Puts the lane's registers back and adds it to a mask, and gives its bit.
    fn stop(&mut self, stop: &SoloStop, written: &BTreeSet<Reg>) -> Value {
        let flat = self.f.flat;
        self.f.b.switch_to_block(self.exits[&stop.block]);
        if self.starts.contains_key(&stop.block) {
            self.f.b.set_cold_block(self.exits[&stop.block]);
        }
        let one = self.f.b.ins().iconst(types::I32, 1);
        let bit = self.f.b.ins().ishl(one, self.lane);
        for &reg in flat.liveness.at_start(stop.block).iter().filter(|reg| written.contains(reg)) {
            let (variable, ty) = self.variable(reg);
            let (frame, offset) = self.f.locate(self.f.layout.place(reg, &Shape::Varying));
            let value = self.f.b.use_var(variable);
            let (value, home) = if flat.width(reg) == Width::Bit {
                let old = self.f.b.ins().load(types::I32, CHECKED, frame, offset);
                (self.f.b.ins().bitselect(bit, value, old), frame)
            } else {
                (value, self.own(frame, ty.bytes()))
            };
            self.f.b.ins().store(CHECKED, value, home, offset);
        }
        let lanes = self.f.load(types::I32, stop.lanes);
        let lanes = self.f.b.ins().bor(lanes, bit);
        self.f.store(lanes, stop.lanes);
        bit
    }

    fn block(&mut self, id: BlockId) {
        let (flat, refusal) = (self.f.flat, self.exits[&id]);
        let block = flat.block(id);
        self.f.b.switch_to_block(self.starts[&id]);
        if let Some(kind) = block.heads {
            let b = &mut self.f.b;
            let left = b.use_var(self.budget);
            let left = b.ins().iadd_imm_s(left, -loop_cost(kind));
            b.def_var(self.budget, left);
            let is_spent = b.ins().icmp_imm_s(IntCC::SignedLessThan, left, 0);
            self.f.branch_off(is_spent, refusal);
        }
        let instruction = |inst| self.instruction(inst, &block.insts, refusal);
        let stores: Vec<Store> = block.insts.iter().filter_map(instruction).collect();
        for Store { access, pointer: (pointer, start), elements } in stores {
            for (index, element) in elements.into_iter().enumerate() {
                let offset = start + element_offset(access, index);
                self.emitter().store(access.ty, element, pointer, offset);
            }
        }
        for &reg in flat.liveness.at_end(id) {
            if let Some(value) = self.values.get(&reg) {
                self.define(reg, value.scalar());
            }
        }
        self.end(block.end);
    }

    fn end(&mut self, end: End) {
        let label = |this: &Self, to| this.starts.get(&to).copied().unwrap_or(this.exits[&to]);
        match end {
            End::Branch { predicate, taken, otherwise } => {
                let (taken, otherwise) = (label(self, taken), label(self, otherwise));
                let holds = self.read(predicate.into()).scalar();
                let holds = self.emitter().truth(holds);
                self.f.b.ins().brif(holds, taken, &[], otherwise, &[]);
            }
            End::Jump(next) => {
                let next = label(self, next);
                self.f.b.ins().jump(next, &[]);
            }
            End::Exit | End::Fault(..) => unreachable!("every block of a region leads on"),
        }
        self.values.clear();
        self.checked.clear();
    }

    fn read(&mut self, source: Source) -> Lanes {
        match source {
            Source::Constant(bits, width) => self.emitter().constant(width, bits),
            Source::Reg(reg) => {
                let (variable, _) = self.variable(reg);
                *self.values.entry(reg).or_insert_with(|| Lanes::Scalar(self.f.b.use_var(variable)))
            }
        }
    }

    fn instruction(&mut self, inst: &Inst, block: &[Inst], refusal: ir::Block) -> Option<Store> {
        let arg = |&source: &Source| {
            let constant = if let Source::Constant(bits, _) = source { Some(bits) } else { None };
            Arg { lanes: self.read(source), constant, is_flushed: false }
        };
        let args: SmallVec<[Arg; 4]> = inst.sources.iter().map(arg).collect();
        let mut pointer =
            |access| self.pointer(access, args[0].lanes, Span::of(inst, access, block), refusal);
        let results = match inst.action {
            Action::Compute(op) => compute::lower(&mut self.emitter(), op, &args, inst.dests.len()),
            Action::Load(access) => {
                let (pointer, start) = pointer(access);
                let element = |index| {
                    let offset = start + element_offset(access, index);
                    Lanes::Scalar(self.emitter().load(access.ty, pointer, offset))
                };
                (0..inst.dests.len()).map(element).collect()
            }
            Action::Store(access) => {
                let elements = args[1..].iter().map(|arg| arg.lanes).collect();
                return Some(Store { access, pointer: pointer(access), elements });
            }
            action => unreachable!("{action:?} keeps a region from running solo"),
        };
        self.values.extend(inst.dests.iter().copied().zip(results));
        None
    }

    /// The host address of an access, checked together with the block's others that share its base.
    fn pointer(
        &mut self,
        access: Access,
        base: Lanes,
        span: Span,
        refusal: ir::Block,
    ) -> (Value, i32) {
        let base = self.emitter().int(base);
        let check = || {
            Check { f: self.f, bounds: self.bounds, access, span, refusal }
                .host_address(base, self.lane)
        };
        let key = (base, access.space, access.bytes(), span);
        (*self.checked.entry(key).or_insert_with(check), (access.offset - span.first) as i32)
    }
}
