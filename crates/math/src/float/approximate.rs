//! The `.approx` functions: Taylor series on a reduced argument, without branches or libm.
//!
//! They keep within the manual's error bounds, but do not repeat an H100's last bits.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LOG2_E};
use std::f64::consts as exact;

use super::element::power_of_two;

/// Every `first + step * i`th coefficient of the series of `exp(scale * x)`, with the sign
/// multiplied by `alternation` at each.
const fn exponential_series<const N: usize>(
    scale: f64,
    first: usize,
    step: usize,
    alternation: f64,
) -> [f32; N] {
    let mut coefficients = [0.0; N];
    let (mut coefficient, mut degree, mut index) = (1.0, 0, 0);
    while index < N {
        if degree == first + step * index {
            coefficients[index] = coefficient as f32;
            coefficient *= alternation;
            index += 1;
        }
        degree += 1;
        coefficient *= scale / degree as f64;
    }
    coefficients
}

/// The coefficients go from the constant term up.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[N - 1];
    for degree in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[degree]);
    }
    sum
}

/// The nearest whole number as a float and as an integer, if it is below 2^22 in magnitude.
#[inline(always)]
fn nearest_whole(x: f32) -> (f32, i32) {
    const UNIT_SPACED: f32 = 1.5 * power_of_two(23);
    let sum = x + UNIT_SPACED;
    (sum - UNIT_SPACED, sum.to_bits().wrapping_sub(UNIT_SPACED.to_bits()).cast_signed())
}

#[inline(always)]
pub(super) fn exp2(x: f32) -> f32 {
    const SERIES: [f32; 8] = exponential_series(exact::LN_2, 0, 1, 1.0);
    const UNDERFLOW: f32 = -150.0;
    let bounded = x.clamp(UNDERFLOW, 128.0);
    let (whole, exponent) = nearest_whole(bounded);
    // A product that underflows is slow on many hosts, and softmax is full of them.
    let fraction = if x <= UNDERFLOW { 0.0 } else { polynomial(bounded - whole, SERIES) };
    // Two factors, because 2^exponent itself may be out of range.
    let half = exponent >> 1;
    fraction * power_of_two(half) * power_of_two(exponent - half)
}

#[inline(always)]
pub(super) fn log2(x: f32) -> f32 {
    const SERIES: [f32; 5] = [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0];
    let boost = if x < f32::MIN_POSITIVE { 24 } else { 0 };
    let bits = (x * power_of_two(boost)).to_bits();
    // x = 2^exponent * m with m between 1/sqrt(2) and sqrt(2), and ln m = 2 atanh(s).
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> 23;
    let m = f32::from_bits(bits.wrapping_sub((exponent << 23).cast_unsigned()));
    let s = (m - 1.0) / (m + 1.0);
    let regular = (s * polynomial(s * s, SERIES)).mul_add(LOG2_E, (exponent - boost) as f32);

    let special = if x < 0.0 { f32::NAN } else { x };
    let special = if x == 0.0 { f32::NEG_INFINITY } else { special };
    if (x > 0.0) & (x < f32::INFINITY) { regular } else { special }
}

#[inline(always)]
pub(super) fn sin(x: f32) -> f32 {
    shifted_sine(x.abs(), 0) * 1f32.copysign(x)
}

#[inline(always)]
pub(super) fn cos(x: f32) -> f32 {
    shifted_sine(x.abs(), 1)
}

/// The sine of `x` plus some quarter turns.
#[inline(always)]
fn shifted_sine(x: f32, quarter_turns: i32) -> f32 {
    const SINE: [f32; 5] = exponential_series(1.0, 1, 2, -1.0);
    const COSINE: [f32; 5] = exponential_series(1.0, 0, 2, -1.0);
    const QUARTER_TURN_REST: f32 = (exact::FRAC_PI_2 - FRAC_PI_2 as f64) as f32;
    let (whole, quadrant) = nearest_whole(x * FRAC_2_PI);
    let reduced = whole.mul_add(-QUARTER_TURN_REST, whole.mul_add(-FRAC_PI_2, x));
    // A huge angle does not reduce. No accuracy is promised there, but the result stays a sine.
    let reduced = reduced.clamp(-1.0, 1.0);
    let square = reduced * reduced;
    let (sine, cosine) = (reduced * polynomial(square, SINE), polynomial(square, COSINE));

    let quadrant = quadrant.wrapping_add(quarter_turns);
    let value = if quadrant & 1 == 0 { sine } else { cosine };
    if quadrant & 2 == 0 { value } else { -value }
}

#[inline(always)]
pub(super) fn tanh(x: f32) -> f32 {
    const SERIES: [f32; 4] = [1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0];
    // The closed form cancels near zero.
    let near_zero = x * polynomial(x * x, SERIES);
    let elsewhere = 1.0 - 2.0 / (exp2(x.abs() * (2.0 * LOG2_E)) + 1.0);
    if x.abs() < 0.25 { near_zero } else { elsewhere.copysign(x) }
}

/// `div.approx` multiplies by a reciprocal, which is flushed to zero for a divisor above 2^126.
#[inline(always)]
pub(super) fn divide(a: f32, b: f32) -> f32 {
    if b.abs() > power_of_two(126) { a * 0f32.copysign(b) } else { a / b }
}

/// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64`, which read and write the high word alone.
#[inline(always)]
pub(super) fn on_high_word(bits: u64, function: impl Fn(f64) -> f64) -> u64 {
    const HIGH_WORD: u64 = u64::MAX << 32;
    let flush = |x: f64| if x.abs() < f64::MIN_POSITIVE { 0f64.copysign(x) } else { x };
    let result = flush(function(flush(f64::from_bits(bits & HIGH_WORD))));
    let rounded = if result.is_nan() { u64::MAX >> 1 } else { result.to_bits() + (1 << 31) };
    rounded & HIGH_WORD
}
