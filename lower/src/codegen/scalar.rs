//! The work that a block does once for the whole warp.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use smallvec::{SmallVec, smallvec};
use warplift_ir::{Access, Compute, IntOp, Type};

use super::block::{BlockEmitter, leaders};
use super::comparison::tabled_comparison;
use super::compute::{self, Arg, is_inline};
use super::emit::Lanes;
use super::plan::{Op, Planned, ValueId};
use crate::analysis::{Shape, widened_sources};
use crate::flat::Action;

impl BlockEmitter<'_, '_> {
    pub(super) fn scalar_op(&mut self, op: &Op<'_>) {
        match op.action {
            Action::ActiveMask => {
                let mask = self.f.mask_value(self.mask);
                self.define_scalars(op.dests[0], smallvec![mask]);
            }
            Action::Load(access) => self.uniform_load(op, access),
            Action::Compute(Compute::Int(kind @ (IntOp::Div | IntOp::Rem), ty))
                if !self.plan.values[op.sources[0]].shape.is_uniform() =>
            {
                self.divide_evenly(op, kind, ty);
            }
            Action::Compute(Compute::Int(kind @ (IntOp::Min | IntOp::Max), ty))
                if self.plan.values[op.dests[0]]
                    .shape
                    .affine()
                    .is_some_and(|it| !it.pattern.is_flat()) =>
            {
                self.pass_clamp(op, kind, ty);
            }
            Action::Compute(compute) if is_inline(&compute) => self.scalar_compute(op, compute),
            _ => {
                let callout = self.callout(op);
                self.call(callout);
            }
        }
    }

    fn uniform_load(&mut self, op: &Op<'_>, access: Access) {
        let pointer = self.pointer(op.sources[0], access.space);
        let offsets = ((access.offset - pointer.bias) as i32..).step_by(access.ty.bytes() as usize);
        for (&dest, offset) in op.dests.iter().zip(offsets) {
            let value = self.emitter().load(access.ty, pointer.groups[0], offset);
            self.define_scalars(dest, smallvec![value]);
        }
    }

    fn scalar_compute(&mut self, op: &Op<'_>, compute: Compute) {
        let values = &self.plan.values;
        let result = &values[op.dests[0]].shape;
        if let (Compute::Compare(comparison), Shape::Varying) = (compute, result) {
            let shapes = [0, 1].map(|index| values[op.sources[index]].shape.clone());
            let side = tabled_comparison(&compute, &shapes).expect("the plan says so");
            let mask = self.compare_by_table(comparison, op, side);
            return self.define_mask(op.dests[0], mask);
        }
        if let Some((count, ty)) = widened_sources(&compute) {
            op.sources[..count].iter().for_each(|&source| self.guard_against_wrap(source, ty));
        }

        let mut results: SmallVec<[SmallVec<[Value; 4]>; 2]> =
            smallvec![smallvec![]; op.dests.len()];
        for leader in leaders(result) {
            let arg = |&source: &ValueId| {
                let lanes = Lanes::Scalar(self.scalar(source, leader));
                let Planned { ref shape, is_flushed, .. } = values[source];
                Arg { lanes, constant: shape.as_constant(), is_flushed }
            };
            let args: SmallVec<[Arg; 4]> = op.sources.iter().map(arg).collect();
            let lowered = compute::lower(&mut self.emitter(), compute, &args, op.dests.len());
            results.iter_mut().zip(lowered).for_each(|(bases, base)| bases.push(base.scalar()));
        }
        op.dests.iter().zip(results).for_each(|(&dest, bases)| self.define_scalars(dest, bases));
    }

    /// An integer at an offset from its group's base, biased so that unsigned order is its order.
    pub(super) fn ordered(&mut self, id: ValueId, leader: usize, offset: i64, ty: Type) -> Value {
        let base = self.integer(id, leader);
        let bias: i64 = if ty.is_signed() { 1 << (ty.bits() - 1) } else { 0 };
        self.f.add_constant(base, offset.wrapping_add(bias))
    }

    /// Widening an affine value keeps its offsets only if no lane has wrapped around.
    pub(super) fn guard_against_wrap(&mut self, id: ValueId, ty: Type) {
        let Some(affine) = self.plan.values[id].shape.affine().filter(|a| a.may_wrap(ty)) else {
            return;
        };
        if self.unwrapped.contains(&(id, ty)) {
            return;
        }
        self.unwrapped.push((id, ty));
        for leader in affine.pattern.leaders() {
            let least = self.ordered(id, leader, affine.pattern.least, ty);
            let limit = (ty.mask() - affine.pattern.spread()).cast_signed();
            let wraps = self.f.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, least, limit);
            self.refuse_if(wraps);
        }
    }
}
