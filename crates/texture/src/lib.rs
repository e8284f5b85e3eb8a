//! Texture sampling and surface addressing, with the arithmetic measured on an H100.
//!
//! A [`Texture`] describes texels at plain addresses, and owns none of them. Every read goes
//! through the caller's [`Memory`], which is where addresses are checked.
//!
//! A lookup chooses levels (`detail`), finds texels and their weights in each (`lookup`, `cube`),
//! decodes them (`format`, `srgb`) and blends them (`filter`).

#![forbid(unsafe_code)]

mod cube;
mod detail;
mod filter;
mod format;
mod layout;
mod lookup;
mod srgb;
mod surface;

pub use format::{Channel, Format};
pub use layout::{Kind, Level};
pub use lookup::Query;
pub use surface::{Miss, Target};

/// The memory that texels lie in.
pub trait Memory {
    /// The bytes at an address. What an illegal address means is up to the implementation.
    fn read<const BYTES: usize>(&mut self, address: u64) -> [u8; BYTES];
}

/// A texture or surface object.
#[derive(Clone, Debug)]
pub struct Texture {
    /// How its texels are arranged.
    pub kind: Kind,
    /// Whether it was made with layers, even if with only one.
    pub is_layered: bool,
    /// How its texels are read.
    pub format: Format,
    /// At least one, finest first.
    pub levels: Vec<Level>,
    /// A surface has none.
    pub sampler: Option<Sampler>,
}

/// How coordinates that are not integers choose and blend texels.
#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    /// For `x`, `y` and `z`.
    pub address_modes: [AddressMode; 3],
    /// The bits of the border's four channels: integers for an integer format, or else `f32`.
    pub border: [u32; 4],
    /// Whether coordinates run from 0 to 1, and not to the size.
    pub is_normalized: bool,
    /// Within a level.
    pub filter: Filter,
    /// Between levels.
    pub level_filter: Filter,
    /// Added to the level of detail.
    pub level_bias: f32,
    /// The least and the greatest level of detail.
    pub level_limits: [f32; 2],
    /// Whether a cube's texels are blended across its edges.
    pub is_seamless: bool,
    /// Whether a lookup by gradients takes several samples. Such a lookup is not modelled.
    pub is_anisotropic: bool,
}

/// What lies outside a texture. The first two need normalised coordinates, and clamp without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressMode {
    /// Copies of it.
    Wrap,
    /// Copies of it, every other one reversed.
    Mirror,
    /// Its edge.
    Clamp,
    /// The border colour.
    Border,
}

/// How a point between texels, or between levels, is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// The nearest is taken.
    Point,
    /// Those around it are blended.
    Linear,
}

/// The whole weight of a sample, and the steps into which a texel or a level is divided.
const UNIT: u32 = 256;
