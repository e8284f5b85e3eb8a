//! The work that a block does once for the whole warp.

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value, types};
use cranelift_frontend::FunctionBuilder;
use smallvec::{SmallVec, smallvec};
use warplift_ir::{Comparison, Compute, Relation, Type};

use super::block::{BlockEmitter, leaders};
use super::compute::{self, Arg, is_inline};
use super::emit::{Lanes, scalar_type};
use super::function::CHECKED;
use super::plan::{Op, Planned, ValueId};
use crate::analysis::{Affine, Shape, widened_sources};
use crate::flat::{Action, Width};
use crate::lanes::{FULL, WARP_SIZE, mask_where};

/// The widest spread of offsets for which a comparison gets a table.
const MAX_TABLE_SPREAD: u64 = 1024;

/// Which source is affine, if a comparison is of an affine and a uniform integer.
pub(super) fn tabled_comparison(op: &Compute, sources: &[Shape]) -> Option<usize> {
    let Compute::Compare(Comparison { ty, .. }) = op else { return None };
    let is_tabled = |&index: &usize| {
        let is_narrow = |affine: &Affine| affine.pattern.spread() <= MAX_TABLE_SPREAD;
        sources[index].affine().is_some_and(is_narrow) && sources[1 - index].is_uniform()
    };
    (0..2).find(is_tabled).filter(|_| ty.is_integer() && ty.bits() >= 32)
}

impl BlockEmitter<'_, '_> {
    pub(super) fn scalar_op(&mut self, op: &Op<'_>) {
        match op.action {
            Action::ActiveMask => {
                let mask = self.f.mask_value(self.mask);
                self.define_scalars(op.dests[0], smallvec![mask]);
            }
            Action::Load(access) => self.uniform_load(op, access),
            Action::Compute(compute) if is_inline(&compute) => self.scalar_compute(op, compute),
            _ => {
                let callout = self.callout(op);
                self.call(callout);
            }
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
                let lanes = Lanes::scalar(self.scalar(source, leader));
                let Planned { ref shape, is_flushed, .. } = values[source];
                Arg { lanes, constant: shape.as_constant(), is_uniform: true, is_flushed }
            };
            let args: SmallVec<[Arg; 4]> = op.sources.iter().map(arg).collect();
            let lowered = compute::lower(&mut self.emitter(false), compute, &args, op.dests.len());
            results.iter_mut().zip(lowered).for_each(|(bases, base)| bases.push(base.parts()[0]));
        }
        op.dests.iter().zip(results).for_each(|(&dest, bases)| self.define_scalars(dest, bases));
    }

    /// An integer's least value in a group of lanes, biased so that unsigned order is its order.
    fn least_in_group(&mut self, id: ValueId, leader: usize, least: i64, ty: Type) -> Value {
        let base = Lanes::scalar(self.scalar(id, leader));
        let base = self.emitter(false).int(base).parts()[0];
        let bias: i64 = if ty.is_signed() { 1 << (ty.bits() - 1) } else { 0 };
        self.f.add_constant(base, least.wrapping_add(bias))
    }

    /// Widening an affine value keeps its offsets only if no lane has wrapped around.
    fn guard_against_wrap(&mut self, id: ValueId, ty: Type) {
        let Some(affine) = self.plan.values[id].shape.affine().filter(|a| a.may_wrap(ty)) else {
            return;
        };
        for leader in affine.pattern.leaders() {
            let least = self.least_in_group(id, leader, affine.pattern.least, ty);
            let limit = (ty.mask() - affine.pattern.spread()).cast_signed();
            let wraps = self.f.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, least, limit);
            self.refuse_if(wraps);
        }
    }

    /// Compares all lanes of an affine value with a uniform one, by looking up their distance.
    fn compare_by_table(&mut self, comparison: Comparison, op: &Op<'_>, side: usize) -> Value {
        let Comparison { relation, ty, .. } = comparison;
        let (varying, uniform) = (op.sources[side], op.sources[1 - side]);
        let affine = self.plan.values[varying].shape.affine().expect("the plan says so");
        let pattern = &affine.pattern;
        let condition = match relation {
            Relation::Eq => IntCC::Equal,
            Relation::Ne => IntCC::NotEqual,
            Relation::Lt => IntCC::UnsignedLessThan,
            Relation::Le => IntCC::UnsignedLessThanOrEqual,
            Relation::Gt => IntCC::UnsignedGreaterThan,
            _ => IntCC::UnsignedGreaterThanOrEqual,
        };
        let condition = if side == 0 { condition } else { condition.swap_args() };

        let past_all = pattern.spread().cast_signed() + 1;
        let entry = |n| mask_where(|lane| pattern.offsets[lane] - pattern.least < n);
        let table = LaneTable {
            address: self.f.table((0..=past_all + 1).map(entry).collect()),
            past_all: self.f.b.ins().iconst(scalar_type(Width::of(ty)), past_all),
            may_wrap: affine.may_wrap(ty),
        };
        let limit = self.least_in_group(uniform, 0, 0, ty);

        let mut mask = None;
        for leader in pattern.leaders() {
            let least = self.least_in_group(varying, leader, pattern.least, ty);
            let lanes = table.lanes_where(&mut self.f.b, condition, least, limit);
            let own = FULL >> (WARP_SIZE - pattern.group) << leader;
            let lanes =
                if own == FULL { lanes } else { self.f.b.ins().band_imm_u(lanes, i64::from(own)) };
            mask = Some(mask.map_or(lanes, |mask| self.f.b.ins().bor(mask, lanes)));
        }
        mask.expect("a warp has a group")
    }
}

/// Masks in memory: entry `n` has the lanes whose offset is less than `n` above the least.
struct LaneTable {
    address: Value,
    /// The first entry that has every lane. Another follows it.
    past_all: Value,
    may_wrap: bool,
}

impl LaneTable {
    /// The lanes that stand in an unsigned relation to `limit`, if the least of them is `least`.
    fn lanes_where(
        &self,
        b: &mut FunctionBuilder<'_>,
        is: IntCC,
        least: Value,
        limit: Value,
    ) -> Value {
        let distance = b.ins().isub(limit, least);
        match is {
            IntCC::Equal => {
                let (before, through) =
                    (self.up_to(b, distance, false), self.up_to(b, distance, true));
                b.ins().bxor(before, through)
            }
            IntCC::UnsignedLessThan | IntCC::UnsignedLessThanOrEqual => {
                let nearer = self.up_to(b, distance, is == IntCC::UnsignedLessThanOrEqual);
                // A lane that has wrapped around is below `least`.
                let (if_above, if_below) = if self.may_wrap {
                    let headroom = b.ins().bnot(least);
                    let unwrapped = self.up_to(b, headroom, true);
                    (b.ins().bor_not(nearer, unwrapped), b.ins().band_not(nearer, unwrapped))
                } else {
                    (nearer, b.ins().iconst(types::I32, 0))
                };
                let is_above = b.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, limit, least);
                b.ins().select(is_above, if_above, if_below)
            }
            _ => {
                let others = self.lanes_where(b, is.complement(), least, limit);
                b.ins().bnot(others)
            }
        }
    }

    fn up_to(&self, b: &mut FunctionBuilder<'_>, distance: Value, is_inclusive: bool) -> Value {
        let mut index = b.ins().umin(distance, self.past_all);
        if b.func.dfg.value_type(index) != types::I64 {
            index = b.ins().uextend(types::I64, index);
        }
        let offset = b.ins().ishl_imm_u(index, 2);
        let entry = b.ins().iadd(self.address, offset);
        b.ins().load(types::I32, CHECKED, entry, 4 * i32::from(is_inclusive))
    }
}
