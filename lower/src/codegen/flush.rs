//! `.ftz` arithmetic on `f32`, which is nearly all that `--use_fast_math` leaves.

use cranelift_codegen::ir::condcodes::IntCC;
use warplift_ir::{Compute, FloatOp, Type};

use super::compute::Arg;
use super::emit::{Emitter, Lanes};

const SIGN: u64 = 1 << 31;
const SMALLEST_NORMAL: u32 = f32::MIN_POSITIVE.to_bits();

/// Whether no result of an instruction is subnormal, so that the next need not flush it.
pub(super) fn gives_flushed(op: &Compute) -> bool {
    matches!(op, Compute::Float(_, mode) if mode.flushes && mode.ty == Type::F32)
}

pub(super) fn operand(e: &mut dyn Emitter, arg: Arg) -> Lanes {
    let is_harmless = |bits| !f32::from_bits(bits as u32).is_subnormal();
    if arg.is_flushed || arg.constant.is_some_and(is_harmless) {
        return arg.lanes;
    }
    unless_below(e, arg.lanes, arg.lanes, SMALLEST_NORMAL)
}

/// Does `op`, whose arithmetic without `.ftz` is `plain`.
pub(super) fn around(
    e: &mut dyn Emitter,
    op: FloatOp,
    args: &[Arg],
    plain: impl Fn(&mut dyn Emitter, &[Lanes]) -> Lanes,
) -> Lanes {
    let mut operands: Vec<Lanes> = args.iter().map(|&arg| operand(e, arg)).collect();
    let result = plain(e, &operands);
    match op {
        // A result is flushed if it would be small with an unbounded exponent, though the host may
        // round it up to a normal one. Twice the result has all its bits, and shows which it is.
        FloatOp::Mul | FloatOp::Fma | FloatOp::Div => {
            for term in operands.iter_mut().step_by(2) {
                *term = e.fadd(*term, *term);
            }
            let doubled = plain(e, &operands);
            unless_below(e, result, doubled, (2.0 * f32::MIN_POSITIVE).to_bits())
        }
        FloatOp::Add | FloatOp::Sub | FloatOp::Rcp | FloatOp::RcpApprox | FloatOp::DivApprox => {
            unless_below(e, result, result, SMALLEST_NORMAL)
        }
        _ => result,
    }
}

/// `value`, or just its sign where the magnitude of `witness` has smaller bits than `limit`.
fn unless_below(e: &mut dyn Emitter, value: Lanes, witness: Lanes, limit: u32) -> Lanes {
    let (magnitude, largest) = (e.and_constant(witness, !SIGN), e.like(value, (limit - 1).into()));
    let (is_large, sign) =
        (e.icmp(IntCC::SignedGreaterThan, magnitude, largest), e.like(value, SIGN));
    let kept = e.bor(is_large, sign);
    e.band(value, kept)
}
