//! Arithmetic and conversions in `f32` and `f64` that round as the host does by default.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use warplift_ir::{
    Clamp, Comparison, Conversion, Extremum, FloatMode, FloatOp, Relation, Rounding, Type,
};

use super::compute::Arg;
use super::emit::{Emitter, Lanes};
use super::{flush, integer};
use crate::flat::Width;

/// In `f64`, the integers from here to twice this are exactly the patterns of the low 52 bits.
const TWO_TO_52: f64 = (1u64 << 52) as f64;

pub(super) fn is_inline(op: FloatOp, mode: FloatMode) -> bool {
    use FloatOp::*;
    let is_plain = (mode.ty == Type::F32 || mode.ty == Type::F64 && !mode.flushes)
        && (mode.rounding, mode.clamp) == (Rounding::Nearest, Clamp::None);
    match op {
        Add | Sub | Mul | Fma | Div | DivApprox | Rcp | RcpApprox | Sqrt | Rsqrt => is_plain,
        Abs | Neg | CopySign => is_plain,
        Min(extremum) | Max(extremum) => is_plain && extremum == Extremum::default(),
        Sin | Cos | Log2 | Exp2 | Tanh => false,
    }
}

pub(super) fn lower(e: &mut dyn Emitter, op: FloatOp, mode: FloatMode, args: &[Arg]) -> Lanes {
    if mode.flushes {
        return flush::around(e, op, args, |e, operands| {
            plain(e, op, mode, |index| operands[index])
        });
    }
    plain(e, op, mode, |index| args[index].lanes)
}

fn plain(e: &mut dyn Emitter, op: FloatOp, mode: FloatMode, arg: impl Fn(usize) -> Lanes) -> Lanes {
    let sign = 1 << (mode.ty.bits() - 1);
    match op {
        FloatOp::Add => e.fadd(arg(0), arg(1)),
        FloatOp::Sub => e.fsub(arg(0), arg(1)),
        FloatOp::Mul => e.fmul(arg(0), arg(1)),
        FloatOp::Div => e.fdiv(arg(0), arg(1)),
        FloatOp::Fma => e.fma(arg(0), arg(1), arg(2)),
        FloatOp::Sqrt => e.sqrt(arg(0)),
        // Hardware multiplies by a reciprocal, which is flushed for a divisor above 2^126.
        FloatOp::DivApprox => {
            let (size, limit) =
                (e.and_constant(arg(1), !sign), constant(e, mode.ty, 2f64.powi(126)));
            let is_huge = e.fcmp(FloatCC::GreaterThan, size, limit);
            let infinite = e.fmul(arg(1), limit);
            let divisor = e.select(is_huge, infinite, arg(1));
            e.fdiv(arg(0), divisor)
        }
        FloatOp::Rcp | FloatOp::RcpApprox | FloatOp::Rsqrt => {
            let divisor = if op == FloatOp::Rsqrt { e.sqrt(arg(0)) } else { arg(0) };
            let one = constant(e, mode.ty, 1.0);
            e.fdiv(one, divisor)
        }
        FloatOp::Neg => e.xor_constant(arg(0), sign),
        FloatOp::Abs => e.and_constant(arg(0), !sign),
        FloatOp::CopySign => {
            let (sign, magnitude) = (e.and_constant(arg(0), sign), e.and_constant(arg(1), !sign));
            e.bor(sign, magnitude)
        }
        FloatOp::Min(_) | FloatOp::Max(_) => {
            extremum(e, matches!(op, FloatOp::Min(_)), arg(0), arg(1))
        }
        _ => unreachable!("{op:?} is not inline"),
    }
}

fn constant(e: &mut dyn Emitter, ty: Type, value: f64) -> Lanes {
    let bits = if ty == Type::F64 { value.to_bits() } else { (value as f32).to_bits().into() };
    e.constant(Width::of(ty), bits)
}

/// PTX ignores one NaN and puts -0 below +0, unlike the host's instructions.
fn extremum(e: &mut dyn Emitter, is_min: bool, x: Lanes, y: Lanes) -> Lanes {
    let x_is_better = e.fcmp(if is_min { FloatCC::LessThan } else { FloatCC::GreaterThan }, x, y);
    let y_is_nan = e.fcmp(FloatCC::Unordered, y, y);
    let takes_x = e.bor(x_is_better, y_is_nan);
    let chosen = e.select(takes_x, x, y);
    let tie = if is_min { e.bor(x, y) } else { e.band(x, y) };
    let are_equal = e.fcmp(FloatCC::Equal, x, y);
    e.select(are_equal, tie, chosen)
}

pub(super) fn compare(e: &mut dyn Emitter, c: Comparison, x: Lanes, y: Lanes) -> Lanes {
    let [x, y] = [x, y].map(|value| if c.flushes { flush_to_zero(e, value) } else { value });
    let condition = match c.relation {
        Relation::Eq => FloatCC::Equal,
        Relation::Lt => FloatCC::LessThan,
        Relation::Le => FloatCC::LessThanOrEqual,
        Relation::Gt => FloatCC::GreaterThan,
        Relation::Ge => FloatCC::GreaterThanOrEqual,
        Relation::Neu => FloatCC::NotEqual,
        Relation::Ltu => FloatCC::UnorderedOrLessThan,
        Relation::Leu => FloatCC::UnorderedOrLessThanOrEqual,
        Relation::Gtu => FloatCC::UnorderedOrGreaterThan,
        Relation::Geu => FloatCC::UnorderedOrGreaterThanOrEqual,
        Relation::Num => FloatCC::Ordered,
        Relation::Nan => FloatCC::Unordered,
        Relation::Ne => FloatCC::OrderedNotEqual,
        Relation::Equ => FloatCC::UnorderedOrEqual,
    };
    e.fcmp(condition, x, y)
}

/// Makes a subnormal `f32` zero, for a comparison, to which the zero's sign means nothing.
fn flush_to_zero(e: &mut dyn Emitter, x: Lanes) -> Lanes {
    let (exponent, zero) = (e.and_constant(x, f32::INFINITY.to_bits().into()), e.like(x, 0));
    let is_normal = e.icmp(IntCC::SignedGreaterThan, exponent, zero);
    e.band(x, is_normal)
}

pub(super) fn converts(c: Conversion) -> bool {
    // Only from `f64` can a result be subnormal when the source is not.
    let is_plain = !(c.stays_finite || c.flushes && c.from == Type::F64);
    match (c.to, c.from, c.clamp) {
        (Type::F32, Type::F32, Clamp::Saturate) => is_plain && !c.to_whole,
        (_, _, Clamp::Saturate | Clamp::Relu) => false,
        (Type::F32, Type::F32, _) | (Type::F64, Type::F64, _) => is_plain && c.to_whole,
        (Type::F32, Type::S32 | Type::U32 | Type::F64, _) => {
            is_plain && c.rounding == Rounding::Nearest
        }
        (Type::F32, Type::S8 | Type::U8 | Type::S16 | Type::U16, _) => is_plain,
        (Type::F64, Type::S32 | Type::U32 | Type::F32, _) => is_plain,
        (Type::S32 | Type::U32, Type::F32, _) => is_plain,
        _ => false,
    }
}

pub(super) fn convert(e: &mut dyn Emitter, c: Conversion, arg: Arg) -> Lanes {
    let x = if c.flushes && c.from == Type::F32 { flush::operand(e, arg) } else { arg.lanes };
    match (c.to, c.from) {
        (Type::F32, Type::F32) if c.clamp == Clamp::Saturate => {
            let (zero, one) = (constant(e, c.to, 0.0), constant(e, c.to, 1.0));
            let is_positive = e.fcmp(FloatCC::GreaterThan, x, zero);
            let positive = e.band(x, is_positive);
            e.smin(positive, one)
        }
        (to, from) if to == from => e.round(c.rounding, x),
        (Type::S32 | Type::U32, _) => {
            let whole = if c.rounding == Rounding::Zero { x } else { e.round(c.rounding, x) };
            e.word_from_single(whole, c.to.is_signed())
        }
        (Type::F32, from) if from.is_integer() => {
            let x = integer::extend(e, x, from);
            e.single_from_word(x, from != Type::U32)
        }
        (Type::F32, _) => e.single_from_double(x),
        (_, Type::F32) => e.double_from_single(x),
        _ => double_from_word(e, x, c.from.is_signed()),
    }
}

/// Converts a 32-bit integer exactly, by writing it under the exponent of 2^52.
pub(super) fn double_from_word(e: &mut dyn Emitter, x: Lanes, is_signed: bool) -> Lanes {
    let bias: u32 = if is_signed { 1 << 31 } else { 0 };
    let biased = if is_signed { e.xor_constant(x, bias.into()) } else { x };
    let exponent = e.constant(Width::Narrow, TWO_TO_52.to_bits() >> 32);
    let (shifted, zero) =
        (e.join(biased, exponent), constant(e, Type::F64, TWO_TO_52 + f64::from(bias)));
    e.fsub(shifted, zero)
}

/// The low 32 bits of a whole number of magnitude below 2^51.
pub(super) fn word_from_whole_double(e: &mut dyn Emitter, x: Lanes) -> Lanes {
    let zero = constant(e, Type::F64, 1.5 * TWO_TO_52);
    let shifted = e.fadd(x, zero);
    e.low(shifted)
}
