//! The addresses that `suld`, `sust` and `sured` touch, and the sizes that `txq` and `suq` give.

use warplift_ir::{Boundary, Geometry, Step, SurfaceAccess};

use crate::{AddressMode, Kind, Texture, cube};

/// The memory that one thread's access to a surface touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The first byte.
    pub address: u64,
    /// How many.
    pub bytes: u32,
}

/// Why an access to a surface touches nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// The surface has another number of axes. This never traps.
    OtherGeometry,
    /// It is out of range.
    Outside,
    /// Its `x` is not a multiple of its size.
    Misaligned,
}

impl Texture {
    /// Where an access at `x`, `y` and `z` of a layer goes.
    #[inline(always)]
    pub fn locate(
        &self,
        access: SurfaceAccess,
        layer: u32,
        [x, y, z]: [i32; 3],
    ) -> Result<Target, Miss> {
        let level = &self.levels[0];
        let (column, bytes) = match access.step {
            Step::Byte(bytes) if x & (i32::from(bytes) - 1) != 0 => return Err(Miss::Misaligned),
            Step::Byte(bytes) => (x >> bytes.trailing_zeros(), bytes.into()),
            Step::Value(bytes) => (x, bytes.into()),
            Step::Texel => (x, self.format.bytes()),
        };
        let columns = (level.size[0] * self.format.bytes()) >> bytes.trailing_zeros();
        let slice = match (access.geometry, self.kind) {
            (Geometry::Line, Kind::Lines) | (Geometry::Plane, Kind::Planes) => i64::from(layer),
            (Geometry::Plane | Geometry::Volume, Kind::Volume) => z.into(),
            _ => return Err(Miss::OtherGeometry),
        };
        let mode = match access.boundary {
            Boundary::Clamp if columns > 0 => AddressMode::Clamp,
            _ => AddressMode::Border,
        };
        let inside = |index: i64, size: u32| mode.apply(index, size.into()).ok_or(Miss::Outside);
        let row = level.row(inside(y.into(), level.size[1])?, inside(slice, level.size[2])?);
        Ok(Target { address: row + u64::from(inside(column.into(), columns)? * bytes), bytes })
    }

    /// The width, the height and the depth of a level. Layers count as the first axis that it lacks.
    pub fn size(&self, level: u32) -> [u32; 3] {
        let Some(level) = self.levels.get(level as usize) else { return [0; 3] };
        let [width, height, depth] = level.size;
        let layers = if self.is_layered { depth } else { 0 };
        match self.kind {
            Kind::Buffer | Kind::Lines => [width, layers, 0],
            Kind::Planes => [width, height, layers],
            Kind::Volume => level.size,
            Kind::Cubes => [width, height, layers / cube::FACES],
        }
    }
}
