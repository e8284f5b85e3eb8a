//! Blends texels, four at a time, with weights that are whole parts of [`UNIT`].

use crate::format::Texel;
use crate::{Channel, Format, UNIT};

/// Two rows of two texels, with their weights.
#[derive(Clone, Copy, Default)]
pub(crate) struct Quad {
    pub texels: [Texel; 4],
    pub weights: [u32; 4],
    /// Whether each plays a part. One whose weight was only rounded to nothing still spreads a NaN.
    pub is_used: [bool; 4],
}

impl Quad {
    /// One texel, with all of a weight.
    #[inline(always)]
    pub fn of(texel: Texel, share: u32) -> Quad {
        Quad { texels: [texel; 4], weights: [share, 0, 0, 0], is_used: [true, false, false, false] }
    }
}

/// The most quads in one sample: two slices in each of two levels.
pub(crate) const MAX_QUADS: usize = 4;

/// The part of `share` that a fraction takes, with halves rounded up.
#[inline(always)]
pub(crate) fn part(share: u32, fraction: u32) -> u32 {
    (share * fraction + UNIT / 2) / UNIT
}

/// Shares out a weight among a quad, for a point at these fractions of the way across it.
#[inline(always)]
pub(crate) fn weights(share: u32, x: u32, y: u32) -> [u32; 4] {
    let right = part(share, x);
    let (first, last) = (part(share - right, UNIT - y), part(right, y));
    [first, right - last, share - right - first, last]
}

/// The `f32` bits of each channel. The weights must add up to [`UNIT`].
#[inline(always)]
pub(crate) fn blend(format: Format, quads: &[Quad]) -> [u32; 4] {
    let mut values = [0; 4];
    for (index, value) in values.iter_mut().enumerate().take(format.channels.into()) {
        let sum = |read: fn(u32) -> i32| {
            let of_quad = |quad: &Quad| -> i32 {
                (0..4).map(|tap| quad.weights[tap] as i32 * read(quad.texels[tap][index])).sum()
            };
            quads.iter().map(of_quad).sum::<i32>()
        };
        // Fractions are blended in 16 bits.
        let rounded = |sum: i32| (sum + UNIT as i32 / 2) >> 8;
        let signed = |whole: i32| Channel::Snorm16.decode(whole.max(-32767) as u32);
        *value = match format.channel(index) {
            Channel::Unorm8 => Channel::Unorm16.decode(rounded(sum(|x| x as i32) * 257) as u32),
            Channel::Unorm16 => Channel::Unorm16.decode(rounded(sum(|x| x as i32)) as u32),
            Channel::Snorm16 => signed(rounded(sum(|x| (x as i16).into()))),
            Channel::Snorm8 => {
                let sum = sum(|x| (x as i8).into());
                signed(sum + (((sum & !15) * 257 + (1 << 14)) >> 15))
            }
            Channel::F16 => HALF.blend(quads, index),
            Channel::Srgb8 => SRGB.blend(quads, index),
            _ => SINGLE.blend(quads, index),
        };
    }
    values
}

/// How a floating-point format is blended. The texels of a quad are cut to a fixed point below the
/// largest of them, and the exact sum of the products is rounded with ties away from zero.
struct Precision {
    channel: Channel,
    /// The bits kept of the largest texel.
    texel_bits: i32,
    /// The bits kept of the result.
    result_bits: i32,
    /// The least normal number is half of 2 to this power.
    least_exponent: i32,
    nan: u32,
}

const SINGLE: Precision = Precision {
    channel: Channel::F32,
    texel_bits: 28,
    result_bits: 24,
    least_exponent: -125,
    nan: 0x7fff_ffff,
};
const HALF: Precision = Precision {
    channel: Channel::F16,
    texel_bits: 15,
    result_bits: 11,
    least_exponent: -13,
    nan: 0x7fff_e000,
};
const SRGB: Precision = Precision { channel: Channel::Srgb8, texel_bits: 8, ..HALF };

/// The bits kept of the sums of quads, below an exponent that moves in steps of four.
const SUM_BITS: i32 = 39;

impl Precision {
    #[inline(always)]
    fn blend(&self, quads: &[Quad], channel: usize) -> u32 {
        let mut sums = [0.0; MAX_QUADS];
        let mut top = self.least_exponent;
        for (sum, quad) in sums.iter_mut().zip(quads) {
            // Negative zero changes no sum, not even in its sign.
            let mut values = [-0.0; 4];
            let mut exponent = self.least_exponent;
            for tap in (0..4).filter(|&tap| quad.is_used[tap]) {
                values[tap] = self.read(quad.texels[tap][channel]);
                if quad.weights[tap] != 0 {
                    exponent = exponent.max(self.exponent(quad.texels[tap][channel]));
                }
            }
            let exponent = exponent.min(f32::MAX_EXP);
            let term = |tap: usize| {
                let cut = quantize(values[tap], exponent - self.texel_bits, f64::trunc);
                if cut.is_finite() { cut * f64::from(quad.weights[tap]) } else { cut }
            };
            *sum = (term(0) + term(1) + term(2) + term(3)) / f64::from(UNIT);
            top = top.max(exponent);
        }
        let last_place = ((top + 6) & !3) - 3 - SUM_BITS;
        let aligned = sums[..quads.len()].iter().map(|&sum| quantize(sum, last_place, f64::floor));
        self.round(aligned.sum())
    }

    #[inline(always)]
    fn read(&self, bits: u32) -> f64 {
        flushed(f32::from_bits(self.channel.decode(bits))).into()
    }

    /// The table of sRGB has one exponent for each run of eight entries.
    #[inline(always)]
    fn exponent(&self, bits: u32) -> i32 {
        exponent(self.read(if self.channel == Channel::Srgb8 { bits | 7 } else { bits }))
    }

    #[inline(always)]
    fn round(&self, sum: f64) -> u32 {
        if sum.is_nan() {
            return self.nan;
        }
        let last_place = exponent(sum).clamp(self.least_exponent, f32::MAX_EXP) - self.result_bits;
        flushed(quantize(sum, last_place, f64::round) as f32).to_bits()
    }
}

#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.is_subnormal() { 0f32.copysign(value) } else { value }
}

/// The least power of 2 that is above the magnitude.
#[inline(always)]
fn exponent(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1022
}

/// Rounds to a multiple of 2 to the power of `place`.
#[inline(always)]
pub(crate) fn quantize(value: f64, place: i32, round: impl Fn(f64) -> f64) -> f64 {
    let power = |exponent: i32| f64::from_bits(((1023 + exponent) as u64) << 52);
    round(value * power(-place)) * power(place)
}
