//! Conversions that round a float to a whole number, and keep it as a float or an integer.

use warplift_ir::{Clamp, Conversion, Rounding, Type};

use crate::float::element::{BFloat, Element, Half, Single, limit};
use crate::float::unary_double;
use crate::lanes::{Function, Word, lanewise};

pub(super) fn function(conversion: Conversion) -> Option<Function> {
    match conversion.rounding {
        Rounding::Nearest => rounded_by(conversion, f64::round_ties_even),
        Rounding::Zero => rounded_by(conversion, f64::trunc),
        Rounding::Down => rounded_by(conversion, f64::floor),
        Rounding::Up => rounded_by(conversion, f64::ceil),
        Rounding::NearestAway => None,
    }
}

fn rounded_by(
    conversion: Conversion,
    round: impl Fn(f64) -> f64 + Send + Sync + 'static,
) -> Option<Function> {
    let Conversion { to, from, clamp, .. } = conversion;
    match (to, from) {
        (Type::F64, Type::F64) if clamp == Clamp::None => unary_double(round),
        (Type::F64, Type::F64) => {
            lanewise(move |[a]| limit(round(f64::from_bits(a)), clamp).to_bits())
        }
        (_, Type::F64) => to_integer(conversion, move |a| round(f64::from_bits(a))),
        (_, Type::F32) => from_element::<Single>(conversion, round),
        (_, Type::F16) => from_element::<Half>(conversion, round),
        (_, Type::BF16) => from_element::<BFloat>(conversion, round),
        _ => None,
    }
}

fn from_element<E: Element>(
    conversion: Conversion,
    round: impl Fn(f64) -> f64 + Send + Sync + 'static,
) -> Option<Function> {
    let Conversion { to, from, flushes, clamp, .. } = conversion;
    let whole = move |bits| round(E::read(bits, flushes).into());
    if to == from {
        lanewise(move |[a]| E::write(whole(a) as f32, false, clamp))
    } else {
        to_integer(conversion, whole)
    }
}

/// Saturates. A NaN gives the top bit alone if either type has 64 bits, and zero otherwise.
fn to_integer<S: Word>(
    Conversion { to, from, .. }: Conversion,
    whole: impl Fn(S) -> f64 + Send + Sync + 'static,
) -> Option<Function> {
    if !to.is_integer() {
        return None;
    }
    let if_nan = u64::from(to.bits() == 64 || from.bits() == 64) << (to.bits() - 1);
    let (mask, max) = (to.mask(), to.mask() >> u32::from(to.is_signed()));
    // In 64 bits, `high` rounds up to the first value that is out of range.
    let (low, high) = (if to.is_signed() { -(max as f64) - 1.0 } else { 0.0 }, max as f64);
    if to.bits() < 64 {
        return lanewise(move |[a]| {
            let value = whole(a);
            let bits = low_word(value.max(low).min(high)) & mask;
            (if value.is_nan() { if_nan } else { bits }) as u32
        });
    }
    lanewise(move |[a]| {
        const WORD: f64 = (1u64 << 32) as f64;
        let value = whole(a);
        let bounded = value.max(low);
        let words = (bounded / WORD).floor();
        let bits = low_word(words) << 32 | low_word(words.mul_add(-WORD, bounded));
        let bits = if value >= high { max } else { bits };
        if value.is_nan() { if_nan } else { bits }
    })
}

/// The low 32 bits of a whole number below 2^51 in magnitude. Unlike a cast, this vectorises.
#[inline(always)]
fn low_word(whole: f64) -> u64 {
    const UNIT_SPACED: f64 = (3u64 << 51) as f64;
    (whole + UNIT_SPACED).to_bits() & 0xffff_ffff
}
