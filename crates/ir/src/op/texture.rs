//! Textures and surfaces.

/// An instruction on a texture or surface object, whose handle is its first source.
///
/// Every form has all its sources, with zeros for those that were not written. `suld`, `sust.b`
/// and `sured` are a [`TextureOp::Locate`] and then a plain access to global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureOp {
    /// `tex` and `tld4`: `r, g, b, a = texture, layer, x, y, z, offsets[3], detail...`.
    Lookup(Lookup),
    /// `txq` and `suq`: `width, height, depth = object, level`.
    Size,
    /// `address, is inside, has signed texels = surface, layer, x, y, z`.
    Locate(SurfaceAccess),
    /// `sust.p`: `= surface, layer, x, y, z, r, g, b, a`.
    StoreTexel(SurfaceAccess),
}

/// A kind of `.texref` or `.surfref`. Each is a global of 64 bits, with a handle in the low 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    /// `.texref`.
    Texture,
    /// `.surfref`.
    Surface,
}

impl ReferenceKind {
    /// The name of a reference's global, which no ordinary variable can have.
    pub fn variable_name(self, reference: &str) -> String {
        match self {
            ReferenceKind::Texture => format!("{reference}.texref"),
            ReferenceKind::Surface => format!("{reference}.surfref"),
        }
    }
}

/// The modifiers of `tex` and `tld4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lookup {
    /// What the coordinates mean.
    pub geometry: Geometry,
    /// Whether a layer was written.
    pub is_layered: bool,
    /// Whether the coordinates and the level are `.s32`, which no sampler applies to, or `.f32`.
    pub is_indexed: bool,
    /// Which texels are read.
    pub footprint: Footprint,
}

/// The coordinates that an instruction has, besides a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    /// `x`.
    Line,
    /// `x` and `y`.
    Plane,
    /// `x`, `y` and `z`.
    Volume,
    /// A direction from the centre of a cube.
    Cube,
}

impl Geometry {
    /// The number of coordinates.
    pub fn axes(self) -> usize {
        match self {
            Geometry::Line => 1,
            Geometry::Plane => 2,
            Geometry::Volume | Geometry::Cube => 3,
        }
    }
}

/// How a [`Lookup`] chooses texels, and so what its `detail` sources are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footprint {
    /// In the finest level, with no more sources.
    Base,
    /// In the level that one more source gives.
    Level,
    /// In the level that suits two gradients, each of three more sources.
    Gradients,
    /// This channel of each of the four texels that linear filtering would blend.
    Gather(u8),
}

/// The modifiers of an access to a surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SurfaceAccess {
    /// What the coordinates mean.
    pub geometry: Geometry,
    /// What `x` counts.
    pub step: Step,
    /// What happens out of range.
    pub boundary: Boundary,
}

/// The unit of a surface's first coordinate, and the bytes that are touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Bytes, of which so many are touched.
    Byte(u8),
    /// Values of so many bytes.
    Value(u8),
    /// The surface's own texels.
    Texel,
}

/// What becomes of a surface access that is out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    /// The kernel faults.
    Trap,
    /// It moves to the nearest place inside.
    Clamp,
    /// It reads zero or writes nothing.
    Zero,
}
