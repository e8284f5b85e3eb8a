//! Floating-point arithmetic.
//!
//! A NaN result is canonical (all ones but the sign) in every format except `.f64`, which keeps
//! an operand's payload.

mod approximate;
mod double;
pub(crate) mod element;
mod halves;
mod rounded;

use warplift_ir::{Clamp, Extremum, FloatMode, FloatOp, Rounding, Type};

pub(crate) use double::unary as unary_double;

use crate::lanes::{Function, lanewise};
use element::{BFloat, Element, Half, Single, flush, limit};
use halves::HalfFormat;

pub(crate) fn function(op: FloatOp, mode: FloatMode) -> Option<Function> {
    match mode.ty {
        Type::F64 => double::function(op, mode),
        Type::F32 => single(op, mode),
        Type::F16 | Type::F16x2 => half::<Half>(op, mode),
        Type::BF16 | Type::BF16x2 => half::<BFloat>(op, mode),
        _ => None,
    }
}

fn single(op: FloatOp, mode: FloatMode) -> Option<Function> {
    let modifiers = Modifiers::new::<Single>(mode);
    match op {
        FloatOp::DivApprox => modifiers?.around(|[a, b]| approximate::divide(a, b)),
        FloatOp::Rsqrt => modifiers?.around(|[a]| 1.0 / a.sqrt()),
        FloatOp::Sin => modifiers?.around(|[a]| approximate::sin(a)),
        FloatOp::Cos => modifiers?.around(|[a]| approximate::cos(a)),
        FloatOp::Log2 => modifiers?.around(|[a]| approximate::log2(a)),
        FloatOp::CopySign => {
            lanewise(|[a, b]: [u32; 2]| f32::from_bits(b).copysign(f32::from_bits(a)).to_bits())
        }
        _ => rounded::single(op, mode).or_else(|| in_any_precision(op, modifiers?)),
    }
}

/// An `f32` has more than twice a half's precision, so a sum or a product can be rounded twice.
fn half<E: HalfFormat>(op: FloatOp, mode: FloatMode) -> Option<Function> {
    let modifiers = Modifiers::new::<E>(mode)?;
    let in_single = match op {
        FloatOp::Add => modifiers.around(|[a, b]| a + b),
        FloatOp::Sub => modifiers.around(|[a, b]| a - b),
        FloatOp::Mul => modifiers.around(|[a, b]| a * b),
        FloatOp::Fma => modifiers.around(|[a, b, c]| fma_to_odd(a, b, c)),
        _ => in_any_precision(op, modifiers),
    };
    halves::function::<E>(in_single?, arity(op), mode.ty)
}

fn in_any_precision(op: FloatOp, modifiers: Modifiers) -> Option<Function> {
    match op {
        FloatOp::Exp2 => modifiers.around(|[a]| approximate::exp2(a)),
        FloatOp::Tanh => modifiers.around(|[a]| approximate::tanh(a)),
        FloatOp::Abs => modifiers.around(|[a]| a.abs()),
        FloatOp::Neg => modifiers.around(|[a]| -a),
        FloatOp::Min(PLAIN) => modifiers.around(|[a, b]| minimum(a, b)),
        FloatOp::Max(PLAIN) => modifiers.around(|[a, b]| maximum(a, b)),
        FloatOp::Min(kind) => modifiers.around(move |[a, b]| extremum(a, b, kind, minimum)),
        FloatOp::Max(kind) => modifiers.around(move |[a, b]| extremum(a, b, kind, maximum)),
        _ => None,
    }
}

fn arity(op: FloatOp) -> usize {
    use FloatOp::*;
    match op {
        Fma => 3,
        Add | Sub | Mul | Div | DivApprox | CopySign | Min(_) | Max(_) => 2,
        Rcp | RcpApprox | Sqrt | Rsqrt | Sin | Cos | Log2 | Exp2 | Tanh | Abs | Neg => 1,
    }
}

/// The fused result of three halves, with an odd last bit if it is inexact, so that rounding it
/// again gives what rounding once would.
#[inline(always)]
fn fma_to_odd(a: f32, b: f32, c: f32) -> f32 {
    let nearest = a.mul_add(b, c);
    // Taking the sum from its larger term is exact, and adding the smaller then gives the error.
    let error = if c.abs() > (a * b).abs() {
        a.mul_add(b, c - nearest)
    } else {
        a.mul_add(b, -nearest) + c
    };
    let overshoots = (error.to_bits() ^ nearest.to_bits()) >> 31;
    let odd = f32::from_bits(nearest.to_bits().wrapping_sub(overshoots) | 1);
    if error.abs() > 0.0 { odd } else { nearest }
}

/// `.ftz`, `.sat` and `.relu`, as they apply to the `f32` values of some format's elements.
#[derive(Clone, Copy)]
struct Modifiers {
    /// The magnitudes below which an operand and a result are flushed.
    floors: Option<(f32, f32)>,
    clamp: Clamp,
}

impl Modifiers {
    /// `None` unless the instruction rounds to nearest.
    fn new<E: Element>(FloatMode { rounding, flushes, clamp, .. }: FloatMode) -> Option<Self> {
        let floors = flushes.then_some((E::MIN_NORMAL, E::MIN_UNFLUSHED));
        (rounding == Rounding::Nearest).then_some(Modifiers { floors, clamp })
    }

    /// The usual modifiers get loops of their own, without the steps that they do not need.
    fn around<const N: usize>(
        self,
        op: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
    ) -> Option<Function> {
        let (operand_floor, result_floor) = self.floors.unwrap_or_default();
        let read = move |bits| flush(f32::from_bits(bits), operand_floor);
        match (self.floors, self.clamp) {
            (None, Clamp::None) => {
                lanewise(move |bits: [u32; N]| Single::narrow(op(bits.map(f32::from_bits))))
            }
            (_, Clamp::None) => lanewise(move |bits: [u32; N]| {
                Single::narrow(flush(op(bits.map(read)), result_floor))
            }),
            (_, clamp) => lanewise(move |bits: [u32; N]| {
                Single::narrow(limit(flush(op(bits.map(read)), result_floor), clamp))
            }),
        }
    }
}

/// `min` or `max` without modifiers.
const PLAIN: Extremum = Extremum { propagates_nan: false, xor_sign_abs: false };

/// The smaller operand, where -0 is below +0. A NaN loses to a number.
#[inline(always)]
pub(crate) fn minimum(a: f32, b: f32) -> f32 {
    let is_first = (a < b) | b.is_nan() | (a == b) & a.is_sign_negative();
    if is_first { a } else { b }
}

#[inline(always)]
pub(crate) fn maximum(a: f32, b: f32) -> f32 {
    -minimum(-a, -b)
}

#[inline(always)]
fn extremum(a: f32, b: f32, kind: Extremum, pick: impl Fn(f32, f32) -> f32) -> f32 {
    let picked = if kind.xor_sign_abs {
        pick(a.abs(), b.abs()).copysign(f32::from_bits(a.to_bits() ^ b.to_bits()))
    } else {
        pick(a, b)
    };
    if kind.propagates_nan & (a.is_nan() | b.is_nan()) { f32::NAN } else { picked }
}
