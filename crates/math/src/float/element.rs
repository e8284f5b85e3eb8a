//! The formats whose arithmetic is done in `f32`: itself and the two halves.
//!
//! All of this is free of branches, so that the loops it is inlined into vectorise.

use warplift_ir::Clamp;

const SIGN: u32 = 1 << 31;

/// 2 to the power of `exponent`, which must be that of a normal `f32`.
#[inline(always)]
pub(crate) const fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) << 23).cast_unsigned())
}

/// A format whose values are all `f32` values.
pub(crate) trait Element: 'static {
    /// The smallest normal value.
    const MIN_NORMAL: f32;
    /// The smallest value that rounds to a normal one even if the exponent is unbounded.
    const MIN_UNFLUSHED: f32;
    /// The largest finite value.
    const MAX: f32;

    /// The value of the low bits.
    fn widen(bits: u32) -> f32;

    /// Rounds to nearest. Every NaN becomes the canonical one.
    fn narrow(value: f32) -> u32;

    /// Reads an operand under `.ftz` or without it.
    #[inline(always)]
    fn read(bits: u32, flushes: bool) -> f32 {
        let value = Self::widen(bits);
        if flushes { flush(value, Self::MIN_NORMAL) } else { value }
    }

    /// Makes a result: flushed, clamped and rounded.
    #[inline(always)]
    fn write(value: f32, flushes: bool, clamp: Clamp) -> u32 {
        let value = if flushes { flush(value, Self::MIN_UNFLUSHED) } else { value };
        Self::narrow(limit(value, clamp))
    }
}

#[inline(always)]
pub(super) fn flush(value: f32, threshold: f32) -> f32 {
    if value.abs() < threshold { 0f32.copysign(value) } else { value }
}

/// Both clamps turn -0 into +0. `.sat` does so with a NaN too.
#[inline(always)]
pub(crate) fn limit<T: Copy + PartialOrd + From<u8>>(value: T, clamp: Clamp) -> T {
    let (zero, one) = (T::from(0), T::from(1));
    if clamp == Clamp::None {
        value
    } else if clamp == Clamp::Relu {
        if value <= zero { zero } else { value }
    } else {
        let positive = if value > zero { value } else { zero };
        if positive < one { positive } else { one }
    }
}

pub(crate) struct Single;

impl Element for Single {
    const MIN_NORMAL: f32 = f32::MIN_POSITIVE;
    const MIN_UNFLUSHED: f32 = f32::MIN_POSITIVE;
    const MAX: f32 = f32::MAX;

    #[inline(always)]
    fn widen(bits: u32) -> f32 {
        f32::from_bits(bits)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u32 {
        if value.is_nan() { !SIGN } else { value.to_bits() }
    }
}

pub(crate) struct Half;

impl Half {
    /// What an `f32`'s exponent field holds beyond a half's.
    const EXTRA_BIAS: u32 = (127 - 15) << 23;
    const DROPPED_BITS: u32 = 13;
}

impl Element for Half {
    const MIN_NORMAL: f32 = power_of_two(-14);
    const MIN_UNFLUSHED: f32 = power_of_two(-14) - power_of_two(-26);
    const MAX: f32 = 65504.0;

    #[inline(always)]
    fn widen(bits: u32) -> f32 {
        let rebiased = ((bits & 0x7fff) << Self::DROPPED_BITS) + Self::EXTRA_BIAS;
        let normal = f32::from_bits(rebiased);
        // Read as a normal value, a subnormal gains a leading one and has half its scale. The
        // correction is the smaller of the two exactly when it applies.
        let subnormal = normal + (normal - Self::MIN_NORMAL);
        let finite = if subnormal < normal { subnormal } else { normal };
        let special = if normal > Self::MAX { f32::INFINITY.to_bits() } else { 0 };
        f32::from_bits(finite.to_bits() | special | bits << 16 & SIGN)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u32 {
        const OVERFLOW: f32 = power_of_two(16);
        let magnitude = if value.abs() < OVERFLOW { value.abs() } else { OVERFLOW };
        // Adding 2^13 times the leading bit rounds the significand to a half's, and leaves it in
        // the sum's low bits. Its leading one, and any carry, add to the exponent field.
        let leading = (magnitude.to_bits() & 0x7f80_0000).max(Self::MIN_NORMAL.to_bits());
        let sum = magnitude + f32::from_bits(leading + (Self::DROPPED_BITS << 23));
        let exponent = (leading - Self::MIN_NORMAL.to_bits()) >> Self::DROPPED_BITS;
        let bits = (exponent + (sum.to_bits() & 0xfff)) | (value.to_bits() & SIGN) >> 16;
        if value.is_nan() { 0x7fff } else { bits }
    }
}

pub(crate) struct BFloat;

impl Element for BFloat {
    const MIN_NORMAL: f32 = f32::MIN_POSITIVE;
    const MIN_UNFLUSHED: f32 = f32::from_bits(0x007f_c000);
    const MAX: f32 = f32::from_bits(0x7f7f_0000);

    #[inline(always)]
    fn widen(bits: u32) -> f32 {
        f32::from_bits(bits << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u32 {
        let bits = value.to_bits();
        let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16;
        if value.is_nan() { 0x7fff } else { rounded }
    }
}
