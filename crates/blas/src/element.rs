//! The types of number that a matrix can hold.

use half::{bf16, f16};
use num_complex::Complex64;

/// A number of any [`Element`].
pub type Value = Complex64;

/// A product in which a real infinity stays real, where plain complex arithmetic would give NaN.
pub(crate) fn times(a: Value, b: Value) -> Value {
    if a.im == 0.0 && b.im == 0.0 { (a.re * b.re).into() } else { a * b }
}

/// A quotient, as careful as [`times`].
pub(crate) fn over(a: Value, b: Value) -> Value {
    if a.im == 0.0 && b.im == 0.0 { (a.re / b.re).into() } else { a.fdiv(b) }
}

/// The size by which BLAS compares complex numbers.
pub(crate) fn magnitude(value: Value) -> f64 {
    value.l1_norm()
}

/// A type of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named as in CUDA")]
pub enum Element {
    E4m3,
    E5m2,
    F16,
    Bf16,
    F32,
    F64,
    /// Two `F32`.
    C32,
    /// Two `F64`.
    C64,
    I8,
    I32,
    I64,
}

impl Element {
    /// The size of one.
    pub fn bytes(self) -> usize {
        use Element::*;
        match self {
            E4m3 | E5m2 | I8 => 1,
            F16 | Bf16 => 2,
            F32 | I32 => 4,
            F64 | C32 | I64 => 8,
            C64 => 16,
        }
    }

    /// The type of its real part.
    pub fn real(self) -> Element {
        match self {
            Element::C32 => Element::F32,
            Element::C64 => Element::F64,
            real => real,
        }
    }

    /// Whether it has an imaginary part.
    pub fn is_complex(self) -> bool {
        self != self.real()
    }

    /// How many real multiplications one of its own takes.
    pub(crate) fn real_products(self) -> f64 {
        if self.is_complex() { 4.0 } else { 1.0 }
    }

    /// The number that the low bits stand for.
    #[inline(always)]
    pub fn decode(self, bits: u128) -> Value {
        let single = |bits: u128| f64::from(f32::from_bits(bits as u32));
        let real = match self {
            Element::E4m3 => decode_e4m3(bits as u8),
            Element::E5m2 => f16::from_bits((bits as u16) << 8).to_f64(),
            Element::F16 => f16::from_bits(bits as u16).to_f32().into(),
            Element::Bf16 => bf16::from_bits(bits as u16).to_f32().into(),
            Element::F32 => single(bits),
            Element::F64 => f64::from_bits(bits as u64),
            Element::C32 => return Value::new(single(bits), single(bits >> 32)),
            Element::C64 => {
                return Value::new(
                    f64::from_bits(bits as u64),
                    f64::from_bits((bits >> 64) as u64),
                );
            }
            Element::I8 => (bits as i8).into(),
            Element::I32 => (bits as i32).into(),
            Element::I64 => bits as i64 as f64,
        };
        real.into()
    }

    /// The bits of the nearest number of this type. Types of 8 bits and integers saturate.
    #[inline(always)]
    pub fn encode(self, value: Value) -> u128 {
        let single = |part: f64| u128::from((part as f32).to_bits());
        match self {
            Element::E4m3 | Element::E5m2 => self.encode_byte(value.re).into(),
            Element::F16 => f16::from_f32(value.re as f32).to_bits().into(),
            Element::Bf16 => bf16::from_f32(value.re as f32).to_bits().into(),
            Element::F32 => single(value.re),
            Element::F64 => value.re.to_bits().into(),
            Element::C32 => single(value.re) | single(value.im) << 32,
            Element::C64 => u128::from(value.re.to_bits()) | u128::from(value.im.to_bits()) << 64,
            Element::I8 => (value.re.round_ties_even() as i8).cast_unsigned().into(),
            Element::I32 => (value.re.round_ties_even() as i32).cast_unsigned().into(),
            Element::I64 => (value.re as i64).cast_unsigned().into(),
        }
    }

    /// The finite codes of an 8-bit float rise with their values, so the nearest can be searched for.
    fn encode_byte(self, value: f64) -> u8 {
        const NAN: u8 = 0x7f;
        const SIGN: u8 = 0x80;
        if value.is_nan() {
            return NAN;
        }
        let (mut low, mut high) = (0, if self == Element::E4m3 { 0x7e_u8 } else { 0x7b });
        while low < high {
            let code = low.midpoint(high);
            let halfway = self.decode(code.into()).re.midpoint(self.decode((code + 1).into()).re);
            let rounds_up = value.abs() > halfway || (value.abs() == halfway && code % 2 == 1);
            if rounds_up { low = code + 1 } else { high = code }
        }
        if value.is_sign_negative() { low | SIGN } else { low }
    }
}

fn decode_e4m3(bits: u8) -> f64 {
    if bits & 0x7f == 0x7f {
        return f64::NAN;
    }
    // As the top bits of an `f16`, whose exponent has a bias that is larger by 8.
    let widened = u16::from(bits & 0x80) << 8 | u16::from(bits & 0x7f) << 7;
    f16::from_bits(widened).to_f64() * 256.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_of_8_bits_round_to_even_and_saturate() {
        for (element, value, code, stored) in [
            (Element::E4m3, 1.0, 0x38, 1.0),
            (Element::E4m3, 1.0625, 0x38, 1.0),
            (Element::E4m3, -1.1875, 0xba, -1.25),
            (Element::E4m3, 1e9, 0x7e, 448.0),
            (Element::E4m3, 0.002, 0x01, 0.001953125),
            (Element::E5m2, 1.375, 0x3e, 1.5),
            (Element::E5m2, f64::INFINITY, 0x7b, 57344.0),
        ] {
            assert_eq!(element.encode(value.into()), code, "{value} as {element:?}");
            assert_eq!(element.decode(code).re, stored, "{code:#x} as {element:?}");
        }
    }
}
