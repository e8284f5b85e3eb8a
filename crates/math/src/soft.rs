//! Any number to any floating-point format, in integer arithmetic: general, and not fast.

use warplift_ir::{Rounding, Type};

/// A binary floating-point format with subnormals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    /// Without one, the top exponent holds numbers, and only all ones is a NaN.
    has_infinity: bool,
}

/// An exact value.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    pub is_negative: bool,
    pub magnitude: Magnitude,
}

#[derive(Clone, Copy)]
pub(crate) enum Magnitude {
    /// `significand * 2^exponent`.
    Finite {
        significand: u64,
        exponent: i32,
    },
    Infinite,
    /// The fraction's bits, moved up to bit 63.
    Nan {
        payload: u64,
    },
}

impl Number {
    pub fn from_integer(bits: u64, ty: Type) -> Number {
        let value = ty.extend(bits);
        let is_negative = ty.is_signed() && value.cast_signed() < 0;
        let significand = if is_negative { value.wrapping_neg() } else { value };
        Number { is_negative, magnitude: Magnitude::Finite { significand, exponent: 0 } }
    }

    pub fn is_nan(self) -> bool {
        matches!(self.magnitude, Magnitude::Nan { .. })
    }
}

impl Format {
    pub const F64: Format = Format::ieee(11, 52);
    pub const F32: Format = Format::ieee(8, 23);
    pub const F16: Format = Format::ieee(5, 10);
    pub const BF16: Format = Format::ieee(8, 7);
    /// A register holds these 19 bits at its top.
    pub const TF32: Format = Format::ieee(8, 10);
    pub const E5M2: Format = Format::ieee(5, 2);
    pub const E4M3: Format = Format { has_infinity: false, ..Format::ieee(4, 3) };

    const fn ieee(exponent_bits: u32, fraction_bits: u32) -> Format {
        Format { exponent_bits, fraction_bits, has_infinity: true }
    }

    /// The format of a type's elements, and their number.
    pub fn of(ty: Type) -> Option<(Format, u32)> {
        Some(match ty {
            Type::F64 => (Format::F64, 1),
            Type::F32 => (Format::F32, 1),
            Type::TF32 => (Format::TF32, 1),
            Type::F16 => (Format::F16, 1),
            Type::BF16 => (Format::BF16, 1),
            Type::F16x2 => (Format::F16, 2),
            Type::BF16x2 => (Format::BF16, 2),
            Type::E4M3x2 => (Format::E4M3, 2),
            Type::E5M2x2 => (Format::E5M2, 2),
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn min_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    pub fn one(self) -> u64 {
        u64::from(self.bias().cast_unsigned()) << self.fraction_bits
    }

    pub fn max_finite(self) -> u64 {
        self.sign() - 1 - if self.has_infinity { self.min_normal() } else { 1 }
    }

    pub fn canonical_nan(self) -> u64 {
        self.sign() - 1
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The exponent of the smallest subnormal.
    fn min_exponent(self) -> i32 {
        1 - self.bias() - self.fraction_bits.cast_signed()
    }

    /// The value of the low bits.
    pub fn decode(self, bits: u64) -> Number {
        let unsigned = bits & (self.sign() - 1);
        let magnitude = if unsigned <= self.max_finite() {
            let binade = (unsigned >> self.fraction_bits).saturating_sub(1);
            Magnitude::Finite {
                significand: unsigned - (binade << self.fraction_bits),
                exponent: self.min_exponent() + binade as i32,
            }
        } else {
            match unsigned << (64 - self.fraction_bits) {
                0 => Magnitude::Infinite,
                payload => Magnitude::Nan { payload },
            }
        };
        Number { is_negative: bits & self.sign() != 0, magnitude }
    }

    /// Rounds `number`. A NaN becomes quiet, and keeps its sign and what fits of its payload.
    pub fn encode(self, number: Number, rounding: Rounding) -> u64 {
        let infinity = self.max_finite() + 1;
        let direction = Direction::new(rounding, number.is_negative);
        let unsigned = match number.magnitude {
            Magnitude::Nan { payload } => {
                infinity | (payload | 1 << 63) >> (64 - self.fraction_bits)
            }
            Magnitude::Infinite => infinity,
            Magnitude::Finite { significand: 0, .. } => 0,
            Magnitude::Finite { significand, exponent } => {
                let last = self.last_place(significand, exponent).max(self.min_exponent());
                // The leading one, and any carry out of the fraction, add to the exponent field.
                let binade = u64::from((last - self.min_exponent()).cast_unsigned());
                let rounded = direction.shift_right(significand, last - exponent);
                let limit = infinity - u64::from(direction == Direction::Inward);
                ((binade << self.fraction_bits) + rounded).min(limit)
            }
        };
        unsigned | if number.is_negative { self.sign() } else { 0 }
    }

    /// Makes `number` zero if, rounded with an unbounded exponent, it is below every normal value.
    pub fn flush(self, mut number: Number, rounding: Rounding) -> Number {
        if let Magnitude::Finite { significand: significand @ 1.., exponent } =
            &mut number.magnitude
        {
            let last = self.last_place(*significand, *exponent);
            let direction = Direction::new(rounding, number.is_negative);
            let rounded = direction.shift_right(*significand, last - *exponent);
            if self.last_place(rounded, last) < self.min_exponent() {
                *significand = 0;
            }
        }
        number
    }

    /// The exponent of the last bit that this format keeps of a nonzero value, range aside.
    fn last_place(self, significand: u64, exponent: i32) -> i32 {
        exponent + significand.ilog2().cast_signed() - self.fraction_bits.cast_signed()
    }
}

/// How a magnitude is rounded.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Inward,
    Outward,
    TiesToEven,
    TiesOutward,
}

impl Direction {
    fn new(rounding: Rounding, is_negative: bool) -> Direction {
        match (rounding, is_negative) {
            (Rounding::Nearest, _) => Direction::TiesToEven,
            (Rounding::NearestAway, _) => Direction::TiesOutward,
            (Rounding::Down, true) | (Rounding::Up, false) => Direction::Outward,
            (Rounding::Zero | Rounding::Down | Rounding::Up, _) => Direction::Inward,
        }
    }

    /// `value / 2^shift`, rounded to a whole number.
    fn shift_right(self, value: u64, shift: i32) -> u64 {
        if shift <= 0 {
            return value << -shift;
        }
        // Any longer shift also leaves less than a half.
        let (value, shift) = (u128::from(value), shift.min(65));
        let half = 1 << (shift - 1);
        let increment = match self {
            Direction::Inward => 0,
            Direction::Outward => 2 * half - 1,
            Direction::TiesToEven => half - 1 + (value >> shift & 1),
            Direction::TiesOutward => half,
        };
        ((value + increment) >> shift) as u64
    }
}
