//! Arithmetic that the converged version takes to be affine, with the guards that make it so.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use warplift_ir::{IntOp, Type};

use super::block::BlockEmitter;
use super::emit::Lanes;
use super::plan::{Op, ValueId};

impl BlockEmitter<'_, '_> {
    /// Gives the affine source of a `min` or a `max`, if the uniform one changes none of its lanes.
    pub(super) fn pass_clamp(&mut self, op: &Op<'_>, kind: IntOp, ty: Type) {
        let side = usize::from(self.plan.values[op.sources[0]].shape.is_uniform());
        let (value, limit) = (op.sources[side], op.sources[1 - side]);
        let pattern = &self.plan.values[value].shape.affine().expect("the plan says so").pattern;
        let (extreme, is_beyond) = match kind {
            IntOp::Min => (pattern.greatest, IntCC::UnsignedGreaterThan),
            _ => (pattern.least, IntCC::UnsignedLessThan),
        };
        self.guard_against_wrap(value, ty);
        let limit = self.ordered(limit, 0, 0, ty);
        let pass = |leader| {
            let extreme = self.ordered(value, leader, extreme, ty);
            let is_clamped = self.f.b.ins().icmp(is_beyond, extreme, limit);
            self.refuse_if(is_clamped);
            self.scalar(value, leader)
        };
        let results = pattern.leaders().map(pass).collect();
        self.define_scalars(op.dests[0], results);
    }

    /// Divides once for each group, if no multiple of the divisor falls between its lanes.
    pub(super) fn divide_evenly(&mut self, op: &Op<'_>, kind: IntOp, ty: Type) {
        let affine = self.plan.values[op.sources[0]].shape.affine().expect("the plan says so");
        let (pattern, divisor) = (&affine.pattern, self.integer(op.sources[1], 0));
        let spread = pattern.spread().cast_signed();
        let at_most = IntCC::SignedLessThanOrEqual;
        let at_most = if ty.is_signed() { at_most } else { at_most.unsigned() };
        let is_small = self.f.b.ins().icmp_imm_u(at_most, divisor, spread);
        self.refuse_if(is_small);

        let divide = |leader| {
            let base = self.integer(op.sources[0], leader);
            let least = self.f.add_constant(base, pattern.least);
            // A negative value is above this limit too.
            let limit = (ty.mask() >> u32::from(ty.is_signed())).wrapping_sub(pattern.spread());
            let wraps =
                self.f.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, least, limit.cast_signed());
            self.refuse_if(wraps);

            let b = &mut self.f.b;
            let quotient = b.ins().udiv(least, divisor);
            let multiple = b.ins().imul(quotient, divisor);
            let remainder = b.ins().isub(least, multiple);
            let room = b.ins().isub(divisor, remainder);
            let crosses = b.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, room, spread);
            self.refuse_if(crosses);
            if kind == IntOp::Div {
                quotient
            } else {
                self.f.add_constant(remainder, -pattern.least)
            }
        };
        let results = pattern.leaders().map(divide).collect();
        self.define_scalars(op.dests[0], results);
    }

    /// A scalar, out of any floating-point register.
    pub(super) fn integer(&mut self, id: ValueId, lane: usize) -> Value {
        let scalar = Lanes::Scalar(self.scalar(id, lane));
        self.emitter().int(scalar)
    }
}
