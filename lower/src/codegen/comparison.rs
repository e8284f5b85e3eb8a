//! Compares an affine value with a uniform one in all lanes at once, by looking the mask up.

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value, types};
use cranelift_frontend::FunctionBuilder;
use warplift_ir::{Comparison, Compute, Relation, Type};

use super::block::BlockEmitter;
use super::emit::scalar_type;
use super::function::CHECKED;
use super::plan::{Op, ValueId};
use crate::analysis::{Affine, Shape};
use crate::flat::Width;
use crate::lanes::{FULL, WARP_SIZE, mask_where};

/// The greatest base, such as a thread's index, for which a table has the answer itself.
const MAX_LISTED_BASE: u64 = 1023;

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
    pub(super) fn compare_by_table(
        &mut self,
        comparison: Comparison,
        op: &Op<'_>,
        side: usize,
    ) -> Value {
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

        if let Some(limit) = self.plan.values[uniform].shape.as_constant()
            && affine.bits.max() <= MAX_LISTED_BASE
            && (pattern.group, ty.bits()) == (WARP_SIZE, 32)
        {
            return self
                .compare_by_base(varying, affine, |value| holds(condition, ty, value, limit));
        }

        let past_all = pattern.spread().cast_signed() + 1;
        let entry = |n| mask_where(|lane| pattern.offsets[lane] - pattern.least < n);
        let table = LaneTable {
            address: self.f.table((0..=past_all + 1).map(entry).collect()),
            past_all: self.f.b.ins().iconst(scalar_type(Width::of(ty)), past_all),
            may_wrap: affine.may_wrap(ty),
        };
        let limit = self.ordered(uniform, 0, 0, ty);

        let mut mask = None;
        for leader in pattern.leaders() {
            let least = self.ordered(varying, leader, pattern.least, ty);
            let lanes = table.lanes_where(&mut self.f.b, condition, least, limit);
            let own = FULL >> (WARP_SIZE - pattern.group) << leader;
            let lanes =
                if own == FULL { lanes } else { self.f.b.ins().band_imm_u(lanes, i64::from(own)) };
            mask = Some(mask.map_or(lanes, |mask| self.f.b.ins().bor(mask, lanes)));
        }
        mask.expect("a warp has a group")
    }

    /// The lanes for which `holds`, from a table of every base that the value can have.
    fn compare_by_base(
        &mut self,
        id: ValueId,
        affine: &Affine,
        holds: impl Fn(u64) -> bool,
    ) -> Value {
        let (possible, offsets) = (affine.bits.max(), &affine.pattern.offsets);
        let entry = |base: u64| match affine.bits.admits(base) {
            true => mask_where(|lane| holds(base.wrapping_add_signed(offsets[lane]))),
            false => 0,
        };
        let (table, base) =
            (self.f.table((0..=possible).map(entry).collect()), self.integer(id, 0));
        let b = &mut self.f.b;
        // Known bits may rest on a register that the program never set.
        let index = b.ins().band_imm_u(base, possible.cast_signed());
        let index = b.ins().uextend(types::I64, index);
        let offset = b.ins().ishl_imm_u(index, 2);
        let entry = b.ins().iadd(table, offset);
        b.ins().load(types::I32, CHECKED, entry, 0)
    }
}

/// Whether two values of a type stand in the order that an unsigned `condition` names.
fn holds(condition: IntCC, ty: Type, a: u64, b: u64) -> bool {
    let order = ty.extend(a).cast_signed().cmp(&ty.extend(b).cast_signed());
    match condition {
        IntCC::Equal => order.is_eq(),
        IntCC::NotEqual => order.is_ne(),
        IntCC::UnsignedLessThan => order.is_lt(),
        IntCC::UnsignedLessThanOrEqual => order.is_le(),
        IntCC::UnsignedGreaterThan => order.is_gt(),
        _ => order.is_ge(),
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
