//! Vectorised forms of the conversions to floats that programs use most.

use warplift_ir::{Clamp, Conversion, Rounding, Type};

use crate::float::element::{BFloat, Element, Half, Single};
use crate::lanes::{Function, Word, lanewise};

pub(super) fn function(conversion: Conversion) -> Option<Function> {
    let Conversion { to, from, rounding, flushes, clamp, stays_finite, .. } = conversion;
    let is_plain = !flushes && clamp == Clamp::None && !stays_finite;
    match (to, from) {
        _ if rounding != Rounding::Nearest => None,
        (Type::F16, Type::F32) => from_singles::<Half, 1>(conversion),
        (Type::F16x2, Type::F32) => from_singles::<Half, 2>(conversion),
        (Type::BF16, Type::F32) => from_singles::<BFloat, 1>(conversion),
        (Type::BF16x2, Type::F32) => from_singles::<BFloat, 2>(conversion),
        _ if stays_finite => None,

        // These only move bits, so even a signalling NaN is kept.
        (Type::F32, Type::F32) | (Type::F64, Type::F64) if is_plain => lanewise(|[a]: [u64; 1]| a),
        (Type::F32, Type::BF16) if is_plain => lanewise(|[a]| BFloat::widen(a).to_bits()),

        (Type::F32, Type::F32) => to_single::<Single>(conversion),
        (Type::F32, Type::F16) => to_single::<Half>(conversion),
        (Type::F32, Type::BF16) => to_single::<BFloat>(conversion),
        (Type::F64, Type::F32) if is_plain => {
            lanewise(|[a]| f64::from(f32::from_bits(a)).to_bits())
        }
        (Type::F32, Type::F64) if is_plain => lanewise(|[a]| (f64::from_bits(a) as f32).to_bits()),

        _ if clamp != Clamp::None => None,
        (Type::F32, _) => from_integer(from, |a| (a as f32).to_bits(), |a| (a as f32).to_bits()),
        (Type::F64, _) => from_integer(from, |a| (a as f64).to_bits(), |a| (a as f64).to_bits()),
        _ => None,
    }
}

/// The first source becomes the high element.
fn from_singles<E: Element, const COUNT: usize>(conversion: Conversion) -> Option<Function> {
    let Conversion { flushes, clamp, stays_finite, .. } = conversion;
    lanewise(move |sources: [u32; COUNT]| {
        let mut result = 0;
        for source in sources {
            let value = Single::read(source, flushes);
            let value = if stays_finite { value.clamp(-E::MAX, E::MAX) } else { value };
            result = result << 16 | E::write(value, false, clamp);
        }
        result
    })
}

fn to_single<E: Element>(Conversion { flushes, clamp, .. }: Conversion) -> Option<Function> {
    lanewise(move |[a]| Single::write(E::widen(a), flushes, clamp))
}

fn from_integer<R: Word>(
    from: Type,
    signed: impl Fn(i64) -> R + Send + Sync + 'static,
    unsigned: impl Fn(u64) -> R + Send + Sync + 'static,
) -> Option<Function> {
    match from {
        Type::S64 => lanewise(move |[a]: [u64; 1]| signed(a.cast_signed())),
        Type::U64 => lanewise(move |[a]: [u64; 1]| unsigned(a)),
        Type::U32 => lanewise(move |[a]: [u32; 1]| unsigned(a.into())),
        Type::S32 | Type::S16 | Type::S8 | Type::U16 | Type::U8 => {
            let spare = if from.is_signed() { 32 - from.bits() } else { 0 };
            lanewise(move |[a]: [u32; 1]| signed(((a << spare).cast_signed() >> spare).into()))
        }
        _ => None,
    }
}
