//! The formats of texels.

use crate::{Memory, srgb};

/// What each channel of a texel holds, and so what a lookup gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are the usual names")]
pub enum Channel {
    U8,
    U16,
    U32,
    S8,
    S16,
    S32,
    F16,
    F32,
    Unorm8,
    Unorm16,
    Snorm8,
    Snorm16,
    Srgb8,
}

/// The format of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// What its channels hold. In sRGB, the last of several is linear.
    pub channel: Channel,
    /// 1, 2 or 4.
    pub channels: u8,
}

/// The stored bits of each channel, zero-extended. A channel that the format lacks is zero.
pub(crate) type Texel = [u32; 4];

impl Format {
    /// The size of a texel.
    #[inline(always)]
    pub fn bytes(self) -> u32 {
        self.channel.bits() / 8 * u32::from(self.channels)
    }

    /// A texel's bytes, from what `sust.p` was given. Those past [`Format::bytes`] mean nothing.
    pub fn pack(self, values: [u32; 4]) -> [u8; 16] {
        let place = |index: usize| {
            u128::from(self.channel.saturate(values[index])) << (index as u32 * self.channel.bits())
        };
        (0..4).map(place).sum::<u128>().to_le_bytes()
    }

    #[inline(always)]
    pub(crate) fn channel(self, index: usize) -> Channel {
        let is_alpha = index > 0 && index + 1 == usize::from(self.channels);
        if self.channel == Channel::Srgb8 && is_alpha { Channel::Unorm8 } else { self.channel }
    }

    #[inline(always)]
    pub(crate) fn load(self, memory: &mut impl Memory, address: u64) -> Texel {
        let bits = match self.bytes() {
            1 => u8::from_le_bytes(memory.read(address)).into(),
            2 => u16::from_le_bytes(memory.read(address)).into(),
            4 => u32::from_le_bytes(memory.read(address)).into(),
            8 => u64::from_le_bytes(memory.read(address)).into(),
            _ => u128::from_le_bytes(memory.read(address)),
        };
        let split = |width: u32| {
            let field = |index: u32| (bits >> (index * width)) as u32 & u32::MAX >> (32 - width);
            [field(0), field(1), field(2), field(3)]
        };
        match self.channel.bits() {
            8 => split(8),
            16 => split(16),
            _ => split(32),
        }
    }

    /// What an unfiltered lookup gives.
    #[inline(always)]
    pub(crate) fn decode(self, texel: Texel) -> [u32; 4] {
        if self.channel.bits() == 32 {
            return texel;
        }
        let mut values = [0; 4];
        for index in 0..usize::from(self.channels) {
            values[index] = self.channel(index).decode(texel[index]);
        }
        values
    }

    /// The border is held as a texel, so it has the format's range and precision.
    pub(crate) fn border(self, colour: [u32; 4]) -> Texel {
        let mut texel = [0; 4];
        for index in 0..usize::from(self.channels) {
            texel[index] = self.channel(index).encode(colour[index]);
        }
        texel
    }
}

impl Channel {
    /// Its width.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        use Channel::*;
        match self {
            U8 | S8 | Unorm8 | Snorm8 | Srgb8 => 8,
            U16 | S16 | F16 | Unorm16 | Snorm16 => 16,
            U32 | S32 | F32 => 32,
        }
    }

    /// Whether a lookup gives integers.
    #[inline(always)]
    pub fn is_integer(self) -> bool {
        matches!(self, Channel::U8 | Channel::U16 | Channel::U32) || self.is_signed_integer()
    }

    /// Whether a lookup gives signed integers.
    #[inline(always)]
    pub fn is_signed_integer(self) -> bool {
        matches!(self, Channel::S8 | Channel::S16 | Channel::S32)
    }

    /// The channel that reads the same bits as a fraction, if they are an integer that can be.
    pub fn normalized(self) -> Option<Channel> {
        match self {
            Channel::U8 | Channel::Unorm8 => Some(Channel::Unorm8),
            Channel::U16 | Channel::Unorm16 => Some(Channel::Unorm16),
            Channel::S8 | Channel::Snorm8 => Some(Channel::Snorm8),
            Channel::S16 | Channel::Snorm16 => Some(Channel::Snorm16),
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn decode(self, bits: u32) -> u32 {
        match self {
            Channel::U8 | Channel::U16 | Channel::U32 | Channel::S32 | Channel::F32 => bits,
            Channel::S8 => bits as i8 as u32,
            Channel::S16 => bits as i16 as u32,
            Channel::F16 => widen_half(bits),
            Channel::Unorm8 => (bits as f32 / 255.0).to_bits(),
            Channel::Unorm16 => (bits as f32 / 65535.0).to_bits(),
            Channel::Snorm8 => (f32::from(bits as i8) / 127.0).max(-1.0).to_bits(),
            Channel::Snorm16 => (f32::from(bits as i16) / 32767.0).max(-1.0).to_bits(),
            Channel::Srgb8 => srgb::decode(bits as u8).to_bits(),
        }
    }

    /// The stored bits for a value. An integer keeps its low bits.
    fn encode(self, value: u32) -> u32 {
        let (number, mask) = (f32::from_bits(value), u32::MAX >> (32 - self.bits()));
        // A fraction is cut to four more bits than it will keep, and rounded with ties to zero.
        let fraction = |least: f32, one: u32| {
            let steps = f64::from(1 << (self.bits() + 4));
            let cut = (f64::from(number.clamp(least, 1.0)) * steps).trunc() / steps;
            (cut.abs() * f64::from(one) - 0.5).ceil().copysign(cut) as i32 as u32
        };
        mask & match self {
            Channel::F16 => truncate_to_half(number),
            Channel::Unorm8 | Channel::Unorm16 => fraction(0.0, mask),
            Channel::Snorm8 | Channel::Snorm16 => fraction(-1.0, mask / 2),
            Channel::Srgb8 => srgb::encode(number).into(),
            _ => value,
        }
    }

    /// The stored bits for a value. An integer is clamped.
    fn saturate(self, value: u32) -> u32 {
        let signed = value.cast_signed();
        self.encode(match self {
            Channel::U8 => value.min(u8::MAX.into()),
            Channel::U16 => value.min(u16::MAX.into()),
            Channel::S8 => signed.clamp(i8::MIN.into(), i8::MAX.into()).cast_unsigned(),
            Channel::S16 => signed.clamp(i16::MIN.into(), i16::MAX.into()).cast_unsigned(),
            _ => value,
        })
    }
}

const HALF_INFINITY: u32 = 0x7c00;
const HALF_QUIET_NAN: u32 = 0x7e00;

/// 2 to the power of the difference between the biases of the two exponents.
const REBIAS: f32 = f32::from_bits((127 + 112) << 23);

/// Keeps a NaN's payload.
#[inline(always)]
fn widen_half(half: u32) -> u32 {
    let (sign, magnitude) = ((half & 0x8000) << 16, half & 0x7fff);
    sign | match magnitude {
        HALF_INFINITY.. => f32::INFINITY.to_bits() | magnitude << 13,
        _ => (f32::from_bits(magnitude << 13) * REBIAS).to_bits(),
    }
}

fn truncate_to_half(number: f32) -> u32 {
    let sign = number.to_bits() >> 16 & 0x8000;
    match number.abs() {
        magnitude if magnitude.is_nan() => sign | HALF_QUIET_NAN | number.to_bits() >> 13 & 0x3ff,
        f32::INFINITY => sign | HALF_INFINITY,
        magnitude => sign | ((magnitude / REBIAS).to_bits() >> 13).min(HALF_INFINITY - 1),
    }
}
