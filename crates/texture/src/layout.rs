//! Where texels lie.

/// The arrangement of a texture. An instruction for another arrangement reads zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One row of linear memory, which only integers can index.
    Buffer,
    /// Layers of one row each.
    Lines,
    /// One or more layers of rows. A texture of a one-dimensional array is a plane with one row.
    Planes,
    /// Slices, between which texels can be blended.
    Volume,
    /// Layers in sixes, each a face of a cube.
    Cubes,
}

/// One level of a mipmap, or all of any other texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// Where its first texel is.
    pub address: u64,
    /// The texels of a row, the rows of a slice, and the slices or layers.
    /// Only the width of a [`Kind::Buffer`] may be zero.
    pub size: [u32; 3],
    /// The bytes from one row to the next. Slices follow one another with no gap.
    pub pitch: u64,
}

impl Level {
    /// The bytes from its first row to the end of its last.
    pub fn bytes(&self) -> u64 {
        self.pitch * u64::from(self.size[1]) * u64::from(self.size[2])
    }

    /// The address of a row.
    #[inline(always)]
    pub fn row(&self, y: u32, z: u32) -> u64 {
        let row = u64::from(z) * u64::from(self.size[1]) + u64::from(y);
        self.address.wrapping_add(row.wrapping_mul(self.pitch))
    }
}
