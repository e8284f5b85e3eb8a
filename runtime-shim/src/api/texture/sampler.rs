//! How each API describes a sampler. The driver's form is the one that is kept.

use warplift_texture::{AddressMode, Channel, Filter, Sampler};

use super::format::is_fraction;
use crate::api::prelude::*;

const READS_INTEGERS: u32 = 0x01;
const NORMALIZED: u32 = 0x02;
const SRGB: u32 = 0x10;
/// An H100 blends levels in the same way with and without this.
const EXACT_TRILINEAR: u32 = 0x20;
const SEAMLESS: u32 = 0x40;

const LINEAR_FILTER: u32 = 1;
const READ_FRACTIONS: u32 = 1;

/// The fields about levels, which both APIs have in this order.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Levels {
    pub max_anisotropy: u32,
    pub filter: u32,
    pub bias: f32,
    pub limits: [f32; 2],
}

/// `CUDA_TEXTURE_DESC`, without its reserved end.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct DriverSampler {
    pub address_modes: [u32; 3],
    pub filter: u32,
    pub flags: u32,
    pub levels: Levels,
    pub border: [u32; 4],
}

/// `cudaTextureDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct RuntimeSampler {
    address_modes: [u32; 3],
    filter: u32,
    read_mode: u32,
    is_srgb: u32,
    border: [u32; 4],
    is_normalized: u32,
    levels: Levels,
    has_exact_trilinear: u32,
    is_seamless: u32,
}

impl RuntimeSampler {
    /// The same sampler for the driver, given what the resource holds.
    pub fn for_driver(self, stored: Channel) -> Result<DriverSampler> {
        let RuntimeSampler { address_modes, filter, levels, border, .. } = self;
        let wants_fractions = self.read_mode == READ_FRACTIONS;
        let gives_fractions = wants_fractions && stored.normalized().is_some();
        let gives_integers = stored.is_integer() && !gives_fractions;
        if gives_integers && filter == LINEAR_FILTER {
            return Err(Error::new(Status::INVALID_FILTER_SETTING, "integers cannot be filtered"));
        }
        if !gives_fractions && (wants_fractions || is_fraction(stored)) {
            return Err(Error::new(
                Status::INVALID_NORM_SETTING,
                "the read mode is not the format's",
            ));
        }
        let flags = [
            ((gives_integers && stored.normalized().is_some()).into(), READS_INTEGERS),
            (self.is_normalized, NORMALIZED),
            (self.is_srgb, SRGB),
            (self.has_exact_trilinear, EXACT_TRILINEAR),
            (self.is_seamless, SEAMLESS),
        ];
        let flags = flags.into_iter().filter(|it| it.0 != 0).map(|it| it.1).sum();
        Ok(DriverSampler { address_modes, filter, flags, levels, border })
    }
}

impl DriverSampler {
    fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    pub fn for_runtime(self, stored: Channel) -> RuntimeSampler {
        let DriverSampler { address_modes, filter, levels, border, .. } = self;
        RuntimeSampler {
            address_modes,
            filter,
            read_mode: (stored.normalized().is_some() && !self.has(READS_INTEGERS)).into(),
            is_srgb: self.has(SRGB).into(),
            border,
            is_normalized: self.has(NORMALIZED).into(),
            levels,
            has_exact_trilinear: self.has(EXACT_TRILINEAR).into(),
            is_seamless: self.has(SEAMLESS).into(),
        }
    }

    /// How it reads a stored channel.
    pub fn reading(&self, stored: Channel) -> Channel {
        match stored.normalized().filter(|_| !self.has(READS_INTEGERS)).unwrap_or(stored) {
            Channel::Unorm8 if self.has(SRGB) => Channel::Srgb8,
            channel => channel,
        }
    }

    pub fn get(&self) -> Result<Sampler> {
        use AddressMode::{Border, Clamp, Mirror, Wrap};
        known_flags(self.flags, READS_INTEGERS | NORMALIZED | SRGB | EXACT_TRILINEAR | SEAMLESS)?;
        let mode = |axis: usize| numbered(&[Wrap, Clamp, Mirror, Border], self.address_modes[axis]);
        let filter = |number| numbered(&[Filter::Point, Filter::Linear], number);
        Ok(Sampler {
            address_modes: [mode(0)?, mode(1)?, mode(2)?],
            border: self.border,
            is_normalized: self.has(NORMALIZED),
            filter: filter(self.filter)?,
            level_filter: filter(self.levels.filter)?,
            level_bias: self.levels.bias,
            level_limits: self.levels.limits,
            is_seamless: self.has(SEAMLESS),
            is_anisotropic: self.levels.max_anisotropy > 1,
        })
    }
}

fn numbered<T: Copy>(choices: &[T], number: u32) -> Result<T> {
    choices.get(number as usize).copied().ok_or(invalid("there is no such address mode or filter"))
}
