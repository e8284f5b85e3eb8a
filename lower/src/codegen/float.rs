//! Arithmetic and conversions in `f32` and `f64` that round as the host does by default.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, types};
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

pub(super) fn lower(e: &mut Emitter<'_, '_>, op: FloatOp, mode: FloatMode, args: &[Arg]) -> Lanes {
    if mode.flushes {
        return flush::around(e, op, args, |e, operands| {
            plain(e, op, mode, |index| operands[index])
        });
    }
    plain(e, op, mode, |index| args[index].lanes)
}

fn plain(
    e: &mut Emitter<'_, '_>,
    op: FloatOp,
    mode: FloatMode,
    arg: impl Fn(usize) -> Lanes,
) -> Lanes {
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
        // Cranelift builds its own sign masks with several instructions each time.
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

fn constant(e: &mut Emitter<'_, '_>, ty: Type, value: f64) -> Lanes {
    let bits = if ty == Type::F64 { value.to_bits() } else { (value as f32).to_bits().into() };
    e.constant(Width::of(ty), bits)
}

/// PTX ignores one NaN and puts -0 below +0, while Cranelift's `fmin` and `fmax` give the NaN.
fn extremum(e: &mut Emitter<'_, '_>, is_min: bool, x: Lanes, y: Lanes) -> Lanes {
    let x_is_better = e.fcmp(if is_min { FloatCC::LessThan } else { FloatCC::GreaterThan }, x, y);
    let y_is_nan = e.fcmp(FloatCC::Unordered, y, y);
    let takes_x = e.bor(x_is_better, y_is_nan);
    let chosen = e.select(takes_x, x, y);
    let tie = if is_min { e.bor(x, y) } else { e.band(x, y) };
    let are_equal = e.fcmp(FloatCC::Equal, x, y);
    e.select(are_equal, tie, chosen)
}

pub(super) fn compare(e: &mut Emitter<'_, '_>, c: Comparison, x: Lanes, y: Lanes) -> Lanes {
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
        // Cranelift has no vector form of these two.
        Relation::Ne | Relation::Equ => {
            let (less, greater) =
                (e.fcmp(FloatCC::LessThan, x, y), e.fcmp(FloatCC::GreaterThan, x, y));
            let differ = e.bor(less, greater);
            return if c.relation == Relation::Ne { differ } else { e.bnot(differ) };
        }
    };
    e.fcmp(condition, x, y)
}

/// Makes a subnormal `f32` zero, for a comparison, to which the zero's sign means nothing.
fn flush_to_zero(e: &mut Emitter<'_, '_>, x: Lanes) -> Lanes {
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

pub(super) fn convert(e: &mut Emitter<'_, '_>, c: Conversion, arg: Arg) -> Lanes {
    let x = if c.flushes && c.from == Type::F32 { flush::operand(e, arg) } else { arg.lanes };
    let single = e.float_type(Width::Narrow);
    match (c.to, c.from) {
        (Type::F32, Type::F32) if c.clamp == Clamp::Saturate => {
            let (zero, one) = (constant(e, c.to, 0.0), constant(e, c.to, 1.0));
            let is_positive = e.fcmp(FloatCC::GreaterThan, x, zero);
            let positive = e.band(x, is_positive);
            e.smin(positive, one)
        }
        (to, from) if to == from => round(e, c.rounding, x),
        (Type::S32 | Type::U32, _) => {
            let whole =
                if c.rounding == Rounding::Zero { e.float(x) } else { round(e, c.rounding, x) };
            e.zip([whole], |b, [x]| match c.to {
                Type::S32 => b.ins().fcvt_to_sint_sat(single.as_int(), x),
                _ => b.ins().fcvt_to_uint_sat(single.as_int(), x),
            })
        }
        (Type::F32, from) if from.is_integer() => {
            let x = integer::extend(e, x, from);
            let x = e.int(x);
            e.zip([x], |b, [x]| match from {
                Type::U32 => b.ins().fcvt_from_uint(single, x),
                _ => b.ins().fcvt_from_sint(single, x),
            })
        }
        (Type::F32, _) => demote(e, x),
        (_, Type::F32) => promote(e, x),
        _ => double_from_word(e, x, c.from.is_signed()),
    }
}

fn round(e: &mut Emitter<'_, '_>, rounding: Rounding, x: Lanes) -> Lanes {
    match rounding {
        Rounding::Nearest => e.nearest(x),
        Rounding::Zero => e.trunc(x),
        Rounding::Down => e.floor(x),
        Rounding::Up => e.ceil(x),
        Rounding::NearestAway => unreachable!("only tf32 rounds ties away"),
    }
}

fn promote(e: &mut Emitter<'_, '_>, x: Lanes) -> Lanes {
    let x = e.float(x);
    if !e.is_vector {
        return e.zip([x], |b, [x]| b.ins().fpromote(types::F64, x));
    }
    Lanes::from_fn(4, |part| {
        let whole = x.parts()[part / 2];
        let half = if part % 2 == 0 { whole } else { e.pick(whole, whole, [2, 3, 2, 3]) };
        let half = e.cast(half, types::F32X4);
        e.b.ins().fvpromote_low(half)
    })
}

fn demote(e: &mut Emitter<'_, '_>, x: Lanes) -> Lanes {
    let x = e.float(x);
    if !e.is_vector {
        return e.zip([x], |b, [x]| b.ins().fdemote(types::F32, x));
    }
    let halves = e.zip([x], |b, [x]| b.ins().fvdemote(x));
    e.pick_pairs(halves, [0, 1, 4, 5])
}

/// Converts a 32-bit integer exactly, by writing it under the exponent of 2^52.
pub(super) fn double_from_word(e: &mut Emitter<'_, '_>, x: Lanes, is_signed: bool) -> Lanes {
    let bias: u32 = if is_signed { 1 << 31 } else { 0 };
    let biased = if is_signed { e.xor_constant(x, bias.into()) } else { x };
    let exponent = e.constant(Width::Narrow, TWO_TO_52.to_bits() >> 32);
    let (shifted, zero) =
        (e.join(biased, exponent), constant(e, Type::F64, TWO_TO_52 + f64::from(bias)));
    e.fsub(shifted, zero)
}

/// The low 32 bits of a whole number of magnitude below 2^51.
pub(super) fn word_from_whole_double(e: &mut Emitter<'_, '_>, x: Lanes) -> Lanes {
    let zero = constant(e, Type::F64, 1.5 * TWO_TO_52);
    let shifted = e.fadd(x, zero);
    e.low(shifted)
}
