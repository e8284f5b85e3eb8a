//! Emits one planned block: its scalar work, its steps, and the scalars that outlive it.

use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use smallvec::{SmallVec, smallvec};
use warplift_ir::{BlockId, Type};

use super::emit::{Emitter, Scalars, scalar_type};
use super::function::{Function, Mask};
use super::guards::Pointers;
use super::indexed::Indexed;
use super::native::Exit;
use super::plan::{Op, Origin, Plan, Planned, Step, ValueId};
use crate::analysis::Shape;
use crate::flat::{Action, Width};
use crate::frame::{BASES_BYTES, Held, Place, Scratch, lanes_bytes};
use crate::helpers::{Callout, Index, Operands};
use crate::lanes::{FULL, SLICE, WARP_SIZE};

pub(super) struct BlockEmitter<'a, 'f> {
    pub f: &'a mut Function<'f>,
    pub plan: &'a Plan<'a>,
    pub mask: Mask,
    pub pointers: Pointers,
    /// The values that are known not to wrap between lanes, as a type.
    pub unwrapped: Vec<(ValueId, Type)>,
    id: BlockId,
    /// For each value that has been read or computed as scalars: its bases, or its mask.
    scalars: Vec<SmallVec<[Value; 4]>>,
    /// For each value that is in memory, where.
    places: Vec<Option<Place>>,
    scratch_used: u32,
    refusal: Option<ir::Block>,
}

/// Gives the mask of the plan's predicate, if it has one.
pub(super) fn emit(
    f: &mut Function<'_>,
    plan: &Plan<'_>,
    id: BlockId,
    mask: Mask,
) -> Option<Value> {
    let place = |value: &Planned| match (value.origin, value.kept) {
        (Origin::Register(reg), _) => Some(f.layout.place(reg, &value.shape)),
        // Scalars are kept only once the steps have finished with the old ones.
        (_, Some(kept)) if !is_held_as_scalars(value) => {
            Some(f.layout.place(kept.reg, &value.shape))
        }
        _ => None,
    };
    let mut block = BlockEmitter {
        places: plan.values.iter().map(place).collect(),
        scalars: vec![SmallVec::new(); plan.values.len()],
        pointers: Pointers::new(plan),
        unwrapped: Vec::new(),
        scratch_used: 0,
        refusal: None,
        f,
        plan,
        mask,
        id,
    };
    plan.scalar.iter().for_each(|op| block.scalar_op(op));
    block.guard_remaining_accesses();
    plan.steps.iter().for_each(|step| block.step(step));
    let holds = plan.predicate.map(|predicate| block.scalar(predicate, 0));
    (0..plan.values.len()).for_each(|value| block.keep_scalars(value));
    holds
}

fn is_held_as_scalars(value: &Planned) -> bool {
    value.shape != Shape::Varying || value.width == Width::Bit
}

/// The first lane of each group that has a scalar of its own.
pub(super) fn leaders(shape: &Shape) -> impl Iterator<Item = usize> + use<> {
    (0..WARP_SIZE).step_by(shape.affine().map_or(WARP_SIZE, |affine| affine.pattern.group))
}

impl<'f> BlockEmitter<'_, 'f> {
    pub fn emitter(&mut self) -> Scalars<'_, 'f> {
        Scalars(&mut self.f.b)
    }

    /// Hands the block to more general code if `condition` is not zero.
    pub fn refuse_if(&mut self, condition: Value) {
        let refusal = self.refusal();
        self.f.branch_off(condition, refusal);
    }

    pub fn refusal(&mut self) -> ir::Block {
        let exit = || self.f.cold_exit(Exit::Refused(self.id), self.mask);
        *self.refusal.get_or_insert_with(exit)
    }

    pub fn allocate(&mut self, bytes: u32) -> Place {
        let offset = self.scratch_used.next_multiple_of(bytes.next_power_of_two().clamp(8, 64));
        self.scratch_used = offset + bytes;
        assert!(self.scratch_used <= Scratch::BYTES, "blocks are cut to fit the scratch memory");
        Place::Scratch(offset)
    }

    /// Memory for one step, which the next may use again.
    pub fn allocate_for_step(&mut self, bytes: u32) -> Place {
        let used = self.scratch_used;
        let place = self.allocate(bytes);
        self.scratch_used = used;
        place
    }

    /// A predicate's mask, or an affine value in the first lane of a slice.
    ///
    /// What is read from memory is remembered, so the first call must dominate the others.
    pub fn scalar(&mut self, id: ValueId, lane: usize) -> Value {
        let Planned { width, shape, .. } = &self.plan.values[id];
        let (group, offset) = shape
            .affine()
            .map_or((WARP_SIZE, 0), |affine| (affine.pattern.group, affine.pattern.offsets[lane]));
        if let Some(base) = shape.affine().and_then(|affine| affine.bits.as_constant()) {
            return self.emitter().constant(*width, base.wrapping_add_signed(offset)).scalar();
        }
        if self.scalars[id].is_empty() {
            let place = self.places[id].expect("a value is computed before it is read");
            let load = |leader| self.f.load(scalar_type(*width), place.of_slice(leader / SLICE));
            self.scalars[id] = leaders(shape).map(load).collect();
        }
        let base = self.scalars[id][lane / group];
        self.f.add_constant(base, offset)
    }

    pub fn define_scalars(&mut self, id: ValueId, scalars: SmallVec<[Value; 4]>) {
        self.scalars[id] = scalars;
        // Storing it at once keeps it from crowding the registers until its step.
        let value = &self.plan.values[id];
        if value.escapes && value.width != Width::Bit && value.shape.as_constant().is_none() {
            self.place(id);
        }
    }

    /// Where a value is read from. Scalars are stored first if need be, with the same caveat.
    pub fn place(&mut self, id: ValueId) -> Place {
        self.places[id].unwrap_or_else(|| {
            let place = self.result_place(id);
            self.store_scalars(id, place);
            place
        })
    }

    /// Where a step is to write a value.
    pub fn result_place(&mut self, id: ValueId) -> Place {
        let value = &self.plan.values[id];
        let bytes = if is_held_as_scalars(value) { BASES_BYTES } else { lanes_bytes(value.width) };
        let place = self.places[id].unwrap_or_else(|| self.allocate(bytes));
        *self.places[id].insert(place)
    }

    fn store_scalars(&mut self, id: ValueId, place: Place) {
        let group = WARP_SIZE / leaders(&self.plan.values[id].shape).count();
        let slices = if group == WARP_SIZE { 1 } else { WARP_SIZE / SLICE };
        for slice in 0..slices {
            let base = self.scalar(id, slice * SLICE / group * group);
            self.f.store(base, place.of_slice(slice));
        }
    }

    fn keep_scalars(&mut self, id: ValueId) {
        let value = &self.plan.values[id];
        let Some(kept) = value.kept.filter(|_| is_held_as_scalars(value)) else { return };
        let place = self.f.layout.place(kept.reg, &value.shape);
        match self.mask {
            Mask::Some(mask) if kept.blends && value.shape == Shape::Varying => {
                let (new, old) = (self.scalar(id, 0), self.f.load(types::I32, place));
                let blended = self.f.b.ins().bitselect(mask, new, old);
                self.f.store(blended, place);
            }
            _ => self.store_scalars(id, place),
        }
    }

    fn step(&mut self, step: &Step<'_>) {
        match (step, self.mask) {
            (Step::Fence, _) => _ = self.f.b.ins().fence(),
            (Step::Helper(op), _) => {
                let callout = self.callout(op);
                self.call(callout);
            }
            (Step::Slices(ops), Mask::Some(mask))
                if matches!(ops[0].action, Action::Store(_)) && !self.plan.can_blend(&ops[0]) =>
            {
                self.masked_store(&ops[0], mask);
            }
            (Step::Slices(ops), mask) => self.slices(ops, mask),
        }
    }

    /// A helper does a store that has idle lanes and cannot blend.
    fn masked_store(&mut self, op: &Op<'_>, mask: Value) {
        let callout = self.callout(op);
        let (partial, after) = (self.f.b.create_block(), self.f.b.create_block());
        let idle = self.f.b.ins().bxor_imm_u(mask, i64::from(FULL));
        self.f.branch_off(idle, partial);
        self.slices(std::slice::from_ref(op), Mask::Full);
        self.f.b.ins().jump(after, &[]);
        self.f.b.switch_to_block(partial);
        self.call(callout);
        self.f.b.ins().jump(after, &[]);
        self.f.b.switch_to_block(after);
    }

    /// Puts an instruction's sources in memory, and binds its helper to them.
    pub fn callout(&mut self, op: &Op<'_>) -> Callout {
        let plan = self.plan;
        let mut source = |&id: &ValueId| {
            let Planned { width, shape, .. } = &plan.values[id];
            match shape.as_constant() {
                Some(bits) => Held::Constant(bits, *width),
                None => Held::new(self.place(id), *width, shape),
            }
        };
        let sources = op.sources.iter().map(&mut source).collect();
        let index = op.index.map(|Indexed { index, is_signed, scale, .. }| Index {
            held: source(&index),
            is_signed,
            scale: scale.into(),
        });
        let mut dest = |&id: &ValueId| {
            Held::new(self.result_place(id), plan.values[id].width, &plan.values[id].shape)
        };
        let dests = op.dests.iter().map(&mut dest).collect();
        let local_stride = self.f.flat.memory.lane_stride(warplift_ir::Space::Local);
        let inst = op.inst.expect("moves are inline");
        let operands = Operands { dests, sources, index, local_stride };
        match (op.action, self.f.flat.watch) {
            (Action::Probe(position), Some(watch)) => {
                Callout::probe(watch, inst, position, operands)
            }
            _ => Callout::new(inst, operands),
        }
    }

    pub fn call(&mut self, callout: Callout) {
        let status = self.f.call(callout, self.mask);
        self.refuse_if(status);
    }

    pub fn define_mask(&mut self, id: ValueId, mask: Value) {
        self.scalars[id] = smallvec![mask];
    }
}
