//! How each API names the format of a texel.

use std::ops::RangeInclusive;

use warplift_texture::Channel::{self, *};
use warplift_texture::Format;

use crate::api::prelude::*;

/// The numbers of channels. Where a format's number says how many, it counts in this order.
const COUNTS: [u8; 3] = [1, 2, 4];

/// Each channel with its `cudaChannelFormatKind` and its `CUarray_format`.
const NAMES: [(Channel, u32, u32); 12] = [
    (U8, 1, 0x01),
    (U16, 1, 0x02),
    (U32, 1, 0x03),
    (S8, 0, 0x08),
    (S16, 0, 0x09),
    (S32, 0, 0x0a),
    (F16, 2, 0x10),
    (F32, 2, 0x20),
    (Unorm8, 5, 0xc0),
    (Unorm16, 8, 0xc3),
    (Snorm8, 11, 0xc6),
    (Snorm16, 14, 0xc9),
];

/// Every format, with its two numbers.
fn formats() -> impl Iterator<Item = (Format, u32, u32)> {
    NAMES.into_iter().flat_map(|(channel, kind, number)| {
        COUNTS.into_iter().zip(0..).map(move |(channels, step)| {
            let step = if is_fraction(channel) { step } else { 0 };
            (Format { channel, channels }, kind + step, number + step)
        })
    })
}

fn numbers_of(format: Format) -> (u32, u32) {
    let (_, kind, number) = formats().find(|it| it.0 == format).expect("a program named it");
    (kind, number)
}

pub(super) fn is_fraction(channel: Channel) -> bool {
    channel.normalized() == Some(channel)
}

fn packed_formats() -> Error {
    unsupported("block-compressed, video and 10-bit texel formats")
}

/// `cudaChannelFormatDesc`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) struct RuntimeFormat {
    bits: [u32; 4],
    kind: u32,
}

impl From<Format> for RuntimeFormat {
    fn from(format: Format) -> RuntimeFormat {
        let bits = [0, 1, 2, 3].map(|index| u32::from(index < format.channels));
        RuntimeFormat {
            bits: bits.map(|has| has * format.channel.bits()),
            kind: numbers_of(format).0,
        }
    }
}

impl RuntimeFormat {
    pub fn get(self) -> Result<Format> {
        const NV12: u32 = 4;
        const PACKED: RangeInclusive<u32> = 17..=31;
        if self.kind == NV12 || PACKED.contains(&self.kind) {
            return Err(packed_formats());
        }
        let mut candidates = formats().filter(|it| it.1 == self.kind).map(|it| it.0);
        let unknown = Error::new(Status::INVALID_CHANNEL_DESCRIPTOR, "no texel has this format");
        candidates.find(|&format| self == format.into()).ok_or(unknown)
    }
}

/// A `CUarray_format`, and the number of channels that always follows it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DriverFormat {
    pub number: u32,
    pub channels: u32,
}

impl From<Format> for DriverFormat {
    fn from(format: Format) -> DriverFormat {
        DriverFormat { number: numbers_of(format).1, channels: format.channels.into() }
    }
}

impl DriverFormat {
    pub fn get(self) -> Result<Format> {
        if matches!(self.number, 0x50 | 0x91..=0xb5) {
            return Err(packed_formats());
        }
        let mut candidates = formats().filter(|it| it.2 == self.number).map(|it| it.0);
        let found = candidates.find(|format| self.channels == u32::from(format.channels));
        found.ok_or(invalid("no texel has this format"))
    }
}

/// The format for a `cudaResourceViewFormat` or a `CUresourceViewFormat`.
pub(super) fn of_view(number: u32) -> Result<Format> {
    const CHANNELS: [Channel; 8] = [U8, S8, U16, S16, U32, S32, F16, F32];
    match number as usize {
        number @ 1..=0x18 => {
            Ok(Format { channel: CHANNELS[(number - 1) / 3], channels: COUNTS[(number - 1) % 3] })
        }
        0x19..=0x22 => Err(packed_formats()),
        _ => Err(invalid("no view has this format")),
    }
}

#[entry(cudaCreateChannelDesc)]
extern "C" fn create(x: u32, y: u32, z: u32, w: u32, kind: u32) -> RuntimeFormat {
    RuntimeFormat { bits: [x, y, z, w], kind }
}
