//! The shapes that an array may have.

use warplift_gpu::Attribute::{self, *};
use warplift_gpu::Gpu;
use warplift_texture::{Format, Kind, Level};

use crate::api::prelude::*;

pub(super) const LAYERED: u32 = 0x01;
pub(super) const SURFACE: u32 = 0x02;
pub(super) const CUBEMAP: u32 = 0x04;
pub(super) const GATHER: u32 = 0x08;
const COLOUR_ATTACHMENT: u32 = 0x20;
/// Depth textures, sparse arrays, deferred mapping and video surfaces.
const REFUSED: u32 = 0x10 | 0x40 | 0x80 | 0x100;

pub(super) const FACES: u32 = 6;

/// The widest access to a surface, which may be wider than its texels.
const ROW_ALIGNMENT: u64 = 16;

/// An array as the program described it.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// With zero for an axis that it lacks. The depth may count layers or faces.
    pub size: [u64; 3],
    pub format: Format,
    pub flags: u32,
}

impl Shape {
    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    pub fn kind(&self) -> Kind {
        match self.size {
            _ if self.has(CUBEMAP) => Kind::Cubes,
            [_, 0, _] if self.has(LAYERED) => Kind::Lines,
            [_, _, depth] if depth > 0 && !self.has(LAYERED) => Kind::Volume,
            _ => Kind::Planes,
        }
    }

    pub fn check(&self, gpu: &Gpu, is_mipmapped: bool) -> Result {
        known_flags(
            self.flags,
            LAYERED | SURFACE | CUBEMAP | GATHER | COLOUR_ATTACHMENT | REFUSED,
        )?;
        if self.has(REFUSED) {
            return Err(unsupported("sparse, deferred, depth and video arrays"));
        }
        let [width, height, depth] = self.size;
        ensure(width > 0, "an array needs a width")?;
        ensure(depth > 0 || !self.has(LAYERED), "a layered array needs a depth")?;
        ensure(height > 0 || self.kind() != Kind::Volume, "a volume needs a height")?;
        ensure(!self.has(GATHER) || (height > 0 && depth == 0), "only a plane can be gathered")?;
        if self.has(CUBEMAP) {
            let faces = u64::from(FACES);
            let is_whole = if self.has(LAYERED) { depth % faces == 0 } else { depth == faces };
            ensure(width == height && is_whole, "a cube has six square faces")?;
        }
        let fits = |limits: &[Attribute]| {
            let used = self.size.into_iter().filter(|&size| size != 0);
            used.zip(limits).all(|(size, &limit)| size <= gpu.limit(limit).into())
        };
        let is_small = self.limits(is_mipmapped).iter().any(|limits| fits(limits));
        ensure(is_small, "the array is larger than the device allows")
    }

    /// The limits of the axes that it has. One of these sets must hold.
    #[rustfmt::skip]
    fn limits(&self, is_mipmapped: bool) -> &'static [&'static [Attribute]] {
        match (self.kind(), self.has(LAYERED), self.size[1]) {
            (Kind::Cubes, false, _) => &[&[MaximumTexturecubemapWidth]],
            (Kind::Cubes, true, _) => &[&[
                MaximumTexturecubemapLayeredWidth, MaximumTexturecubemapLayeredWidth,
                MaximumTexturecubemapLayeredLayers,
            ]],
            (Kind::Volume, ..) => &[
                &[MaximumTexture3dWidth, MaximumTexture3dHeight, MaximumTexture3dDepth],
                &[
                    MaximumTexture3dWidthAlternate, MaximumTexture3dHeightAlternate,
                    MaximumTexture3dDepthAlternate,
                ],
            ],
            (_, true, 0) => &[&[MaximumTexture1dLayeredWidth, MaximumTexture1dLayeredLayers]],
            (_, true, _) => &[&[
                MaximumTexture2dLayeredWidth, MaximumTexture2dLayeredHeight,
                MaximumTexture2dLayeredLayers,
            ]],
            (.., 0) if self.has(SURFACE) => &[&[MaximumSurface1dWidth]],
            (.., 0) if is_mipmapped => &[&[MaximumTexture1dMipmappedWidth]],
            (.., 0) => &[&[MaximumTexture1dWidth]],
            _ if self.has(GATHER) => &[&[MaximumTexture2dGatherWidth, MaximumTexture2dGatherHeight]],
            _ if is_mipmapped => &[&[MaximumTexture2dMipmappedWidth, MaximumTexture2dMipmappedHeight]],
            _ => &[&[MaximumTexture2dWidth, MaximumTexture2dHeight]],
        }
    }

    /// The shape of the next level of a mipmap, unless this is the last.
    pub fn halved(&self) -> Option<Shape> {
        let mut size = self.size;
        for side in &mut size[..if self.kind() == Kind::Volume { 3 } else { 2 }] {
            *side = if *side > 1 { *side / 2 } else { *side };
        }
        (size != self.size).then_some(Shape { size, ..*self })
    }

    pub fn row_bytes(&self) -> u64 {
        self.size[0] * u64::from(self.format.bytes())
    }

    /// Its texels, if they start at `address`. It must have been checked.
    pub fn at(&self, address: u64) -> Level {
        let pitch = self.row_bytes().next_multiple_of(ROW_ALIGNMENT);
        Level { address, size: self.size.map(|size| size.max(1) as u32), pitch }
    }
}
