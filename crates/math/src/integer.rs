//! Integer arithmetic that has no short sequence of vector instructions.

use warplift_ir::{IntOp, ProductPart, Type};

use crate::lanes::{Function, lanewise};

pub(crate) fn function(op: IntOp, ty: Type) -> Option<Function> {
    match (op, ty) {
        (_, Type::U16x2 | Type::S16x2) => packed(op, ty),
        (IntOp::Sad, _) if ty.is_integer() => sum_of_absolute_difference(ty),
        (_, Type::U32) => word::<false>(op),
        (_, Type::S32) => word::<true>(op).or_else(|| saturating(op)),
        (_, Type::U64) => long::<false>(op),
        (_, Type::S64) => long::<true>(op),
        _ => None,
    }
}

/// The `width` bits of `value` from `start` up, as a number.
#[inline(always)]
fn field(value: u32, start: u32, width: u32, is_signed: bool) -> i32 {
    let top_aligned = value << (32 - start - width);
    if is_signed {
        top_aligned.cast_signed() >> (32 - width)
    } else {
        (top_aligned >> (32 - width)).cast_signed()
    }
}

fn packed(op: IntOp, ty: Type) -> Option<Function> {
    let is_signed = ty == Type::S16x2;
    match op {
        IntOp::Add => each_half(is_signed, |a, b| a + b),
        IntOp::Min => each_half(is_signed, i32::min),
        IntOp::Max => each_half(is_signed, i32::max),
        IntOp::MinRelu => each_half(is_signed, |a, b| a.min(b).max(0)),
        IntOp::MaxRelu => each_half(is_signed, |a, b| a.max(b).max(0)),
        _ => None,
    }
}

fn each_half(
    is_signed: bool,
    op: impl Fn(i32, i32) -> i32 + Send + Sync + 'static,
) -> Option<Function> {
    lanewise(move |[a, b]: [u32; 2]| {
        let half = |start| op(field(a, start, 16, is_signed), field(b, start, 16, is_signed));
        (half(16) << 16 | half(0) & 0xffff).cast_unsigned()
    })
}

fn sum_of_absolute_difference(ty: Type) -> Option<Function> {
    // Flipping the sign bits puts signed values in unsigned order, and keeps their distance.
    let bias = u64::from(ty.is_signed()) << (ty.bits() - 1);
    let mask = ty.mask();
    lanewise(move |[a, b, c]: [u64; 3]| (a ^ bias).abs_diff(b ^ bias).wrapping_add(c) & mask)
}

/// The instructions that only `.s32` has.
fn saturating(op: IntOp) -> Option<Function> {
    match op {
        IntOp::AddSaturating => signed(|[a, b]| a.saturating_add(b)),
        IntOp::SubSaturating => signed(|[a, b]| a.saturating_sub(b)),
        IntOp::MinRelu => signed(|[a, b]| a.min(b).max(0)),
        IntOp::MaxRelu => signed(|[a, b]| a.max(b).max(0)),
        IntOp::MadHighSaturating => {
            signed(|[a, b, c]| c.saturating_add(((i64::from(a) * i64::from(b)) >> 32) as i32))
        }
        IntOp::Mad24HighSaturating => signed(|[a, b, c]| {
            let high = product24::<true>(a.cast_unsigned(), b.cast_unsigned(), 16);
            c.saturating_add(high.cast_signed())
        }),
        _ => None,
    }
}

fn signed<const N: usize>(
    op: impl Fn([i32; N]) -> i32 + Send + Sync + 'static,
) -> Option<Function> {
    lanewise(move |operands: [u32; N]| op(operands.map(u32::cast_signed)).cast_unsigned())
}

fn word<const SIGNED: bool>(op: IntOp) -> Option<Function> {
    let start = |part| match part {
        ProductPart::Low => Some(0),
        ProductPart::High => Some(16),
        ProductPart::Wide => None,
    };
    match op {
        IntOp::Mul24(part) => {
            let start = start(part)?;
            lanewise(move |[a, b]: [u32; 2]| product24::<SIGNED>(a, b, start))
        }
        IntOp::Mad24(part) => {
            let start = start(part)?;
            lanewise(move |[a, b, c]: [u32; 3]| product24::<SIGNED>(a, b, start).wrapping_add(c))
        }
        IntOp::Dot4 { signed_b } => lanewise(move |[a, b, c]: [u32; 3]| {
            let term = |start| field(a, start, 8, SIGNED) * field(b, start, 8, signed_b);
            c.wrapping_add_signed(term(0) + term(8) + term(16) + term(24))
        }),
        IntOp::Dot2 { signed_b, high } => lanewise(move |[a, b, c]: [u32; 3]| {
            let b = if high { b >> 16 } else { b };
            let term =
                |index: u32| field(a, 16 * index, 16, SIGNED) * field(b, 8 * index, 8, signed_b);
            c.wrapping_add_signed(term(0) + term(1))
        }),
        _ => None,
    }
}

/// 32 bits, from `start` up, of the product of the operands' low 24 bits.
#[inline(always)]
fn product24<const SIGNED: bool>(a: u32, b: u32, start: u32) -> u32 {
    ((i64::from(field(a, 0, 24, SIGNED)) * i64::from(field(b, 0, 24, SIGNED))) >> start) as u32
}

fn long<const SIGNED: bool>(op: IntOp) -> Option<Function> {
    match op {
        IntOp::Mul(ProductPart::High) => lanewise(|[a, b]: [u64; 2]| high_product::<SIGNED>(a, b)),
        IntOp::Mad(ProductPart::High) => {
            lanewise(|[a, b, c]: [u64; 3]| high_product::<SIGNED>(a, b).wrapping_add(c))
        }
        IntOp::Div => divide::<SIGNED>(u64::wrapping_div, i64::wrapping_div),
        IntOp::Rem => divide::<SIGNED>(u64::wrapping_rem, i64::wrapping_rem),
        _ => None,
    }
}

#[inline(always)]
fn high_product<const SIGNED: bool>(a: u64, b: u64) -> u64 {
    if SIGNED {
        ((i128::from(a.cast_signed()) * i128::from(b.cast_signed())) >> 64) as u64
    } else {
        ((u128::from(a) * u128::from(b)) >> 64) as u64
    }
}

/// The manual leaves division by zero open. An H100 gives all ones, as quotient and as remainder.
fn divide<const SIGNED: bool>(
    unsigned: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
    signed: impl Fn(i64, i64) -> i64 + Send + Sync + 'static,
) -> Option<Function> {
    lanewise(move |[a, b]: [u64; 2]| match b {
        0 => u64::MAX,
        _ if SIGNED => signed(a.cast_signed(), b.cast_signed()).cast_unsigned(),
        _ => unsigned(a, b),
    })
}
