//! Floating-point arithmetic.
//!
//! A NaN result is canonical (all ones but the sign) in every format except `.f64`, which keeps
//! an operand's payload.

mod approximate;
pub(crate) mod element;
mod rounded;

use std::marker::PhantomData;

use warplift_ir::{Clamp, Extremum, FloatMode, FloatOp, Rounding, Type};

use crate::lanes::{Function, lanewise};
use element::{BFloat, Element, Half, Single};

pub(crate) fn function(op: FloatOp, mode: FloatMode) -> Option<Function> {
    match mode.ty {
        Type::F64 => double(op, mode),
        Type::F32 => single(op, mode),
        Type::F16 => half::<Half, 1>(op, mode),
        Type::F16x2 => half::<Half, 2>(op, mode),
        Type::BF16 => half::<BFloat, 1>(op, mode),
        Type::BF16x2 => half::<BFloat, 2>(op, mode),
        _ => None,
    }
}

fn single(op: FloatOp, mode: FloatMode) -> Option<Function> {
    let elements = Elements::<Single, 1>::new(mode);
    match op {
        FloatOp::DivApprox => elements?.map(|[a, b]| approximate::divide(a, b)),
        FloatOp::Rsqrt => elements?.map(|[a]| 1.0 / a.sqrt()),
        FloatOp::Sin => elements?.map(|[a]| approximate::sin(a)),
        FloatOp::Cos => elements?.map(|[a]| approximate::cos(a)),
        FloatOp::Log2 => elements?.map(|[a]| approximate::log2(a)),
        FloatOp::CopySign => {
            lanewise(|[a, b]: [u32; 2]| f32::from_bits(b).copysign(f32::from_bits(a)).to_bits())
        }
        _ => rounded::single(op, mode).or_else(|| elements?.shared(op)),
    }
}

/// An `f32` has more than twice a half's precision, so a sum or a product can be rounded twice.
fn half<E: Element, const COUNT: u32>(op: FloatOp, mode: FloatMode) -> Option<Function> {
    let elements = Elements::<E, COUNT>::new(mode)?;
    match op {
        FloatOp::Add => elements.map(|[a, b]| a + b),
        FloatOp::Sub => elements.map(|[a, b]| a - b),
        FloatOp::Mul => elements.map(|[a, b]| a * b),
        FloatOp::Fma => elements.map(|[a, b, c]| fma_to_odd(a, b, c)),
        _ => elements.shared(op),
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

/// The modifiers of an instruction on `COUNT` packed elements, which rounds to nearest.
struct Elements<E, const COUNT: u32> {
    flushes: bool,
    clamp: Clamp,
    element: PhantomData<E>,
}

impl<E: Element, const COUNT: u32> Elements<E, COUNT> {
    fn new(FloatMode { rounding, flushes, clamp, .. }: FloatMode) -> Option<Self> {
        let element = PhantomData;
        (rounding == Rounding::Nearest).then_some(Elements { flushes, clamp, element })
    }

    /// The instructions that are computed alike in `.f32` and the halves.
    fn shared(self, op: FloatOp) -> Option<Function> {
        match op {
            FloatOp::Exp2 => self.map(|[a]| approximate::exp2(a)),
            FloatOp::Tanh => self.map(|[a]| approximate::tanh(a)),
            FloatOp::Abs => self.map(|[a]| a.abs()),
            FloatOp::Neg => self.map(|[a]| -a),
            FloatOp::Min(modifiers) => self.map(move |[a, b]| extremum(a, b, modifiers, minimum)),
            FloatOp::Max(modifiers) => self.map(move |[a, b]| extremum(a, b, modifiers, maximum)),
            _ => None,
        }
    }

    fn map<const N: usize>(
        self,
        op: impl Fn([f32; N]) -> f32 + Send + Sync + 'static,
    ) -> Option<Function> {
        let Elements { flushes, clamp, .. } = self;
        lanewise(move |operands: [u32; N]| {
            let mut result = 0;
            for shift in (0..COUNT).map(|index| 16 * index) {
                let mut values = [0.0; N];
                for (value, bits) in values.iter_mut().zip(operands) {
                    *value = E::read(bits >> shift, flushes);
                }
                result |= E::write(op(values), flushes, clamp) << shift;
            }
            result
        })
    }
}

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
fn extremum(a: f32, b: f32, modifiers: Extremum, pick: impl Fn(f32, f32) -> f32) -> f32 {
    let picked = if modifiers.xor_sign_abs {
        pick(a.abs(), b.abs()).copysign(f32::from_bits(a.to_bits() ^ b.to_bits()))
    } else {
        pick(a, b)
    };
    if modifiers.propagates_nan & (a.is_nan() | b.is_nan()) { f32::NAN } else { picked }
}

fn double(op: FloatOp, mode: FloatMode) -> Option<Function> {
    const PLAIN: Extremum = Extremum { propagates_nan: false, xor_sign_abs: false };
    match (op, mode.flushes) {
        _ if mode.clamp != Clamp::None => None,
        (FloatOp::RcpApprox, true) => lanewise(|[a]| approximate::on_high_word(a, |x| 1.0 / x)),
        (FloatOp::Rsqrt, true) => lanewise(|[a]| approximate::on_high_word(a, |x| 1.0 / x.sqrt())),
        (_, true) => None,
        (FloatOp::Rsqrt, _) => unary_double(|a| if a < 0.0 { INVALID } else { 1.0 / a.sqrt() }),
        (FloatOp::Abs, _) => unary_double(f64::abs),
        (FloatOp::Neg, _) => unary_double(|a| -a),
        (FloatOp::Min(PLAIN), _) => lanewise(|[a, b]| pick_double(a, b, f64::lt, a | b)),
        (FloatOp::Max(PLAIN), _) => lanewise(|[a, b]| pick_double(a, b, f64::gt, a & b)),
        (FloatOp::CopySign, _) => {
            lanewise(|[a, b]: [u64; 2]| f64::from_bits(b).copysign(f64::from_bits(a)).to_bits())
        }
        _ => rounded::double(op, mode),
    }
}

/// What an invalid `.f64` operation gives.
const INVALID: f64 = f64::from_bits(0xfff8 << 48);

/// The bit that makes an `.f64` NaN quiet.
const QUIET: u64 = 1 << 51;

/// A function of one `.f64`, through which a NaN passes with its sign and payload.
pub(crate) fn unary_double(op: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Option<Function> {
    lanewise(move |[bits]: [u64; 1]| {
        let a = f64::from_bits(bits);
        if a.is_nan() { bits | QUIET } else { op(a).to_bits() }
    })
}

/// `if_equal` settles the sign of two zeros. Of two NaNs, the second is kept.
#[inline(always)]
fn pick_double(a: u64, b: u64, wins: impl Fn(&f64, &f64) -> bool, if_equal: u64) -> u64 {
    let (x, y) = (f64::from_bits(a), f64::from_bits(b));
    let picked = if wins(&x, &y) | y.is_nan() { a } else { b };
    let picked = if x == y { if_equal } else { picked };
    if x.is_nan() & y.is_nan() { b | QUIET } else { picked }
}
