//! One form of a translation unit: a header and a payload, perhaps compressed.

use std::fmt;

use ruzstd::decoding::FrameDecoder;

use crate::{Error, MAX_BYTES};

/// Where each field lies in an entry's header.
mod offset {
    pub(super) const KIND: usize = 0;
    pub(super) const HEADER_BYTES: usize = 4;
    pub(super) const PADDED_BYTES: usize = 8;
    pub(super) const COMPRESSED_BYTES: usize = 16;
    pub(super) const ARCHITECTURE: usize = 28;
    pub(super) const FLAGS: usize = 40;
    pub(super) const UNPACKED_BYTES: usize = 56;
}

mod flag {
    pub(super) const LZ4: u64 = 0x2000;
    pub(super) const ZSTD: u64 = 0x8000;
    pub(super) const EXACT_TARGET: u64 = 0x10_0000;
    pub(super) const FAMILY_TARGET: u64 = 0x20_0000;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Ptx,
    Cubin,
    LtoIr,
    Other(u16),
}

/// Which devices accept a target, from the widest choice to the narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// `compute_90`: that architecture and all later ones.
    Later,
    /// `compute_100f`: later ones with the same major number.
    Family,
    /// `compute_90a`: that architecture alone.
    Exact,
}

/// What an entry was compiled for. Of two that a device accepts, the greater suits it better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    architecture: u32,
    reach: Reach,
}

#[derive(Clone, Copy, Debug)]
enum Packing {
    Plain,
    Lz4 { unpacked_bytes: u64 },
    Zstd { unpacked_bytes: u64 },
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<'a> {
    kind: Kind,
    target: Target,
    packing: Packing,
    payload: &'a [u8],
}

impl<'a> Entry<'a> {
    /// Reads the entry at the start of `rest`, and moves `rest` past it.
    pub(crate) fn take(rest: &mut &'a [u8]) -> Result<Self, Error> {
        let header_bytes = u32::from_le_bytes(field(rest, offset::HEADER_BYTES)?);
        let header = take_bytes(rest, header_bytes.into())?;
        let mut payload =
            take_bytes(rest, u64::from_le_bytes(field(header, offset::PADDED_BYTES)?))?;

        let flags = u64::from_le_bytes(field(header, offset::FLAGS)?);
        let unpacked_bytes = u64::from_le_bytes(field(header, offset::UNPACKED_BYTES)?);
        let packing = match flags & (flag::LZ4 | flag::ZSTD) {
            0 => Packing::Plain,
            flag::LZ4 => Packing::Lz4 { unpacked_bytes },
            flag::ZSTD => Packing::Zstd { unpacked_bytes },
            _ => return Err(Error::damaged("an entry claims two kinds of compression")),
        };
        if !matches!(packing, Packing::Plain) {
            let compressed_bytes = u32::from_le_bytes(field(header, offset::COMPRESSED_BYTES)?);
            payload = take_bytes(&mut { payload }, compressed_bytes.into())?;
        }

        let kind = match u16::from_le_bytes(field(header, offset::KIND)?) {
            1 => Kind::Ptx,
            2 => Kind::Cubin,
            8 => Kind::LtoIr,
            other => Kind::Other(other),
        };
        let reach = match flags & (flag::EXACT_TARGET | flag::FAMILY_TARGET) {
            0 => Reach::Later,
            flag::FAMILY_TARGET => Reach::Family,
            _ => Reach::Exact,
        };
        let architecture = u32::from_le_bytes(field(header, offset::ARCHITECTURE)?);
        Ok(Self { kind, target: Target { architecture, reach }, packing, payload })
    }

    pub(crate) fn target(&self) -> Target {
        self.target
    }

    pub(crate) fn is_machine_code(&self) -> bool {
        self.kind == Kind::Cubin
    }

    pub(crate) fn is_machine_code_for(&self, device: u32) -> bool {
        self.is_machine_code() && self.target.architecture == device
    }

    pub(crate) fn is_ptx_for(&self, device: u32) -> bool {
        let Target { architecture, reach } = self.target;
        self.kind == Kind::Ptx
            && match reach {
                Reach::Later => architecture <= device,
                Reach::Family => architecture <= device && architecture / 10 == device / 10,
                Reach::Exact => architecture == device,
            }
    }

    pub(crate) fn unpack(&self) -> Result<Vec<u8>, Error> {
        match self.packing {
            Packing::Plain => Ok(self.payload.to_vec()),
            Packing::Lz4 { unpacked_bytes } => unpack_exactly(unpacked_bytes, |out| {
                lz4_flex::block::decompress_into(self.payload, out)
                    .map_err(|error| Error::damaged(format!("bad LZ4 data ({error})")))
            }),
            Packing::Zstd { unpacked_bytes } => unpack_exactly(unpacked_bytes, |out| {
                FrameDecoder::new()
                    .decode_all(self.payload, out)
                    .map_err(|error| Error::damaged(format!("bad zstd data ({error})")))
            }),
        }
    }
}

impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let architecture = self.target.architecture;
        let suffix = match self.target.reach {
            Reach::Later => "",
            Reach::Family => "f",
            Reach::Exact => "a",
        };
        match self.kind {
            Kind::Ptx => write!(f, "PTX for compute_{architecture}{suffix}"),
            Kind::Cubin => write!(f, "machine code for sm_{architecture}{suffix}"),
            Kind::LtoIr => write!(f, "LTO IR for lto_{architecture}{suffix}"),
            Kind::Other(kind) => write!(f, "an entry of kind {kind}"),
        }
    }
}

/// Runs `decode` on a buffer of the size that the header states, which it must fill.
fn unpack_exactly(
    bytes: u64,
    decode: impl FnOnce(&mut [u8]) -> Result<usize, Error>,
) -> Result<Vec<u8>, Error> {
    let mut out = vec![0; within_limit(bytes)?];
    match decode(&mut out)? {
        written if written == out.len() => Ok(out),
        written => Err(Error::damaged(format!("an entry unpacks to {written} bytes, not {bytes}"))),
    }
}

fn take_bytes<'a>(rest: &mut &'a [u8], count: u64) -> Result<&'a [u8], Error> {
    let taken = usize::try_from(count).ok().and_then(|count| rest.split_off(..count));
    taken.ok_or_else(|| Error::damaged("an entry runs past its end"))
}

/// The `N` bytes of a header at `offset`.
pub(crate) fn field<const N: usize>(header: &[u8], offset: usize) -> Result<[u8; N], Error> {
    let bytes = header.get(offset..).and_then(<[u8]>::first_chunk);
    bytes.copied().ok_or_else(|| Error::damaged("a header is cut short"))
}

pub(crate) fn within_limit(bytes: u64) -> Result<usize, Error> {
    usize::try_from(bytes).ok().filter(|_| bytes <= MAX_BYTES).ok_or(Error::TooLarge(bytes))
}
