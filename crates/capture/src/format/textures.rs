//! Texture and surface objects. Their form is spelt out here, so that it outlasts the sampler's.

use serde::{Deserialize, Serialize};
use warplift_texture::{AddressMode, Channel, Filter, Format, Kind, Level, Sampler, Texture};

/// A texture or surface object. Its texels are in a buffer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TextureObject {
    /// The number by which kernels name it.
    pub handle: u32,
    #[serde(with = "SavedKind")]
    kind: Kind,
    is_layered: bool,
    #[serde(with = "SavedChannel")]
    channel: Channel,
    channels: u8,
    levels: Vec<SavedLevel>,
    sampler: Option<SavedSampler>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct SavedLevel {
    address: u64,
    size: [u32; 3],
    pitch: u64,
}

/// Floats are saved as their bits, since JSON has no infinity.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct SavedSampler {
    address_modes: [Mode; 3],
    border: [u32; 4],
    is_normalized: bool,
    #[serde(with = "SavedFilter")]
    filter: Filter,
    #[serde(with = "SavedFilter")]
    level_filter: Filter,
    level_bias: u32,
    level_limits: [u32; 2],
    is_seamless: bool,
    is_anisotropic: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Mode(#[serde(with = "SavedMode")] AddressMode);

macro_rules! saved_enums {
    ($($saved:ident = $original:literal { $($variant:ident),* })*) => {$(
        #[derive(Serialize, Deserialize)]
        #[serde(remote = $original, rename_all = "lowercase")]
        enum $saved { $($variant),* }
    )*};
}

saved_enums! {
    SavedKind = "Kind" { Buffer, Lines, Planes, Volume, Cubes }
    SavedMode = "AddressMode" { Wrap, Mirror, Clamp, Border }
    SavedFilter = "Filter" { Point, Linear }
    SavedChannel = "Channel" {
        U8, U16, U32, S8, S16, S32, F16, F32, Unorm8, Unorm16, Snorm8, Snorm16, Srgb8
    }
}

impl TextureObject {
    /// The object that `handle` names.
    pub fn new(handle: u32, texture: &Texture) -> TextureObject {
        let Texture { kind, is_layered, format: Format { channel, channels }, .. } = *texture;
        let level = |&Level { address, size, pitch }| SavedLevel { address, size, pitch };
        let sampler = texture.sampler.map(|it| SavedSampler {
            address_modes: it.address_modes.map(Mode),
            border: it.border,
            is_normalized: it.is_normalized,
            filter: it.filter,
            level_filter: it.level_filter,
            level_bias: it.level_bias.to_bits(),
            level_limits: it.level_limits.map(f32::to_bits),
            is_seamless: it.is_seamless,
            is_anisotropic: it.is_anisotropic,
        });
        let levels = texture.levels.iter().map(level).collect();
        TextureObject { handle, kind, is_layered, channel, channels, levels, sampler }
    }

    /// The object, as kernels use it.
    pub fn texture(&self) -> Texture {
        let TextureObject { kind, is_layered, channel, channels, .. } = *self;
        let level = |&SavedLevel { address, size, pitch }| Level { address, size, pitch };
        let sampler = self.sampler.map(|it| Sampler {
            address_modes: it.address_modes.map(|mode| mode.0),
            border: it.border,
            is_normalized: it.is_normalized,
            filter: it.filter,
            level_filter: it.level_filter,
            level_bias: f32::from_bits(it.level_bias),
            level_limits: it.level_limits.map(f32::from_bits),
            is_seamless: it.is_seamless,
            is_anisotropic: it.is_anisotropic,
        });
        let levels = self.levels.iter().map(level).collect();
        Texture { kind, is_layered, format: Format { channel, channels }, levels, sampler }
    }

    pub(super) fn is_sound(&self) -> bool {
        let has_texels = |level: &SavedLevel| self.kind == Kind::Buffer || !level.size.contains(&0);
        matches!(self.channels, 1 | 2 | 4)
            && !self.levels.is_empty()
            && self.levels.iter().all(has_texels)
    }
}
