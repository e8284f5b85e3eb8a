//! Every conversion to a float that does not round to a whole number.

use warplift_ir::{Clamp, Conversion, Rounding, Type};

use crate::lanes::{Function, lanewise};
use crate::soft::{Format, Number};

pub(super) fn function(conversion: Conversion) -> Option<Function> {
    let (to, count) = Format::of(conversion.to)?;
    let target = Target { conversion, format: to };
    if conversion.from.is_integer() {
        let convert = move |[a]: [u64; 1]| target.encode(Number::from_integer(a, conversion.from));
        return if count == 1 { lanewise(convert) } else { None };
    }

    let (from, source_count) = Format::of(conversion.from)?;
    let convert = move |bits| target.encode(target.decode(from, bits));
    let pair = move |high, low| convert(high) << to.bits() | convert(low);
    match (count, source_count) {
        _ if from == Format::TF32 => None,
        _ if to == Format::TF32 && from != Format::F32 => None,
        _ if to == Format::TF32 && conversion.rounding == Rounding::NearestAway => {
            lanewise(move |[a]| tf32_ties_away(a, conversion.stays_finite))
        }
        _ if to == Format::TF32 => lanewise(move |[a]| convert(a) << TF32_PADDING),
        (1, 1) => lanewise(move |[a]| convert(a)),
        (2, 1) => lanewise(move |[high, low]| pair(high, low)),
        (2, 2) => lanewise(move |[a]: [u64; 1]| pair(a >> from.bits(), a)),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Target {
    conversion: Conversion,
    format: Format,
}

impl Target {
    fn decode(self, from: Format, bits: u64) -> Number {
        let number = from.decode(bits);
        // Against the manual, an H100 does not flush on the way to `.f16`.
        let flushes = self.conversion.flushes && from == Format::F32 && self.format != Format::F16;
        match flushes {
            false => number,
            true if number.is_nan() => from.decode(from.canonical_nan()),
            true => from.flush(number, Rounding::Zero),
        }
    }

    fn encode(self, number: Number) -> u64 {
        let Target { conversion, format } = self;
        let Conversion { to, from, rounding, clamp, .. } = conversion;
        if number.is_nan() {
            return match clamp {
                Clamp::Saturate => 0,
                Clamp::None if to == Type::F64 || from == Type::F64 => {
                    format.encode(number, rounding)
                }
                _ => format.canonical_nan(),
            };
        }
        if number.is_negative && clamp != Clamp::None {
            return 0;
        }

        let flushes = conversion.flushes && format == Format::F32;
        let number = if flushes { format.flush(number, rounding) } else { number };
        let bits = format.encode(number, rounding);
        let limit = match clamp {
            Clamp::Saturate => format.one(),
            _ if conversion.stays_finite => format.max_finite(),
            _ => return bits,
        };
        bits & format.sign() | (bits & !format.sign()).min(limit)
    }
}

/// The zero bits below a `.tf32` in its register.
const TF32_PADDING: u32 = 13;

/// An H100 does this with integer instructions, which treat a NaN as they treat an infinity.
fn tf32_ties_away(bits: u32, stays_finite: bool) -> u32 {
    const LAST_PLACE: u32 = 1 << TF32_PADDING;
    let is_finite = |bits| f32::from_bits(bits).is_finite();
    let rounded = if is_finite(bits) { bits + LAST_PLACE / 2 } else { bits } & !(LAST_PLACE - 1);
    if stays_finite && !is_finite(rounded) { rounded - LAST_PLACE } else { rounded }
}
