//! Results that are affine in nearly every warp, which the converged version takes for granted.
//!
//! A guard checks each, and sends the other warps to the masked version.

use warplift_ir::{Compute, IntOp, Type};

use super::transfer::is_word;
use super::{Affine, Bits, Pattern, Shape};

/// Lanes that are further apart than this too often fall on both sides of a limit.
const MAX_SPREAD: u64 = 128;

/// Above this, a value is no mere index in a block.
const MAX_THREADS: u64 = 1024;

pub(super) fn assumed_result(op: &Compute, sources: &[Shape]) -> Option<Affine> {
    let (&Compute::Int(op, ty), [Shape::Affine(a), Shape::Affine(b)]) = (op, sources) else {
        return None;
    };
    match op {
        _ if !is_word(ty) || a.is_uniform() == b.is_uniform() => None,
        _ if a.pattern.spread().max(b.pattern.spread()) > MAX_SPREAD => None,
        IntOp::Div | IntOp::Rem if b.is_uniform() => even_division(op, ty, a, b),
        IntOp::Min | IntOp::Max => unclamped(if a.is_uniform() { b } else { a }),
        _ => None,
    }
}

/// A warp that finds its row by `index / width`, or counts the trips of a grid-stride loop, has
/// one quotient.
fn even_division(op: IntOp, ty: Type, dividend: &Affine, divisor: &Affine) -> Option<Affine> {
    let pattern = &dividend.pattern;
    let is_likely = divisor.as_constant().is_none_or(|divisor| divisor > 4 * pattern.spread());
    is_likely.then(|| Affine {
        pattern: match op {
            IntOp::Rem => pattern.clone(),
            _ => Pattern::of(pattern.group, ty, |_| 0),
        },
        bits: Bits::within(ty.mask() >> u32::from(ty.is_signed())),
    })
}

/// Only the warps at the edge of a grid have their coordinates clamped.
fn unclamped(value: &Affine) -> Option<Affine> {
    (value.bits.max() > MAX_THREADS).then(|| value.clone())
}
