//! What an object reads: its resource, and a view of part of that.

use warplift_gpu::{Attribute, Gpu};
use warplift_texture::{Format, Kind, Level, Texture};

use super::array::{ARRAYS, ArrayHandle, MIPMAPS, MipmapHandle};
use super::format::{self, DriverFormat, RuntimeFormat};
use super::shape::{FACES, LAYERED, Shape};
use crate::api::prelude::*;

#[derive(Clone, Copy)]
pub(super) enum Resource {
    Array(ArrayHandle),
    Mipmap(MipmapHandle),
    Linear { address: u64, format: Format, bytes: u64 },
    Pitched { address: u64, format: Format, size: [u64; 2], pitch: u64 },
}

/// The start of `cudaResourceDesc` and `CUDA_RESOURCE_DESC`, which differ in how they give a format.
///
/// Only the fields of the kind in use are touched, because the runtime's structure is shorter in
/// CUDA 12 than in 13.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Description<Rest = ()> {
    kind: u32,
    /// Spelt out, or the caller would get whatever the stack held.
    padding: u32,
    /// An address or a handle.
    memory: u64,
    rest: Rest,
}

/// What follows an address.
#[derive(Clone, Copy)]
#[repr(C)]
struct Rows<F, const N: usize> {
    format: F,
    sizes: [u64; N],
}

/// With its padding spelt out too.
#[derive(Clone, Copy)]
#[repr(C)]
struct Padded(RuntimeFormat, u32);

const ARRAY: u32 = 0;
const MIPMAP: u32 = 1;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;

fn read_rows<const N: usize>(api: Api, from: In<Description>) -> Result<(Format, [u64; N])> {
    match api {
        Api::Runtime => {
            let rows = from.cast::<Description<Rows<RuntimeFormat, N>>>().get()?.rest;
            Ok((rows.format.get()?, rows.sizes))
        }
        Api::Driver => {
            let rows = from.cast::<Description<Rows<DriverFormat, N>>>().get()?.rest;
            Ok((rows.format.get()?, rows.sizes))
        }
    }
}

fn write_rows<const N: usize>(
    api: Api,
    out: Out<Description>,
    (kind, memory): (u32, u64),
    format: Format,
    sizes: [u64; N],
) -> Result {
    match api {
        Api::Runtime => {
            let rest = Rows { format: Padded(format.into(), 0), sizes };
            out.cast().set(Description { kind, padding: 0, memory, rest })
        }
        Api::Driver => {
            let rest = Rows { format: DriverFormat::from(format), sizes };
            out.cast().set(Description { kind, padding: 0, memory, rest })
        }
    }
}

impl Resource {
    pub fn read(api: Api, from: In<Description>) -> Result<Resource> {
        let Description { kind, memory, .. } = from.get()?;
        match kind {
            ARRAY => Ok(Resource::Array(Handle::from_bits(memory))),
            MIPMAP => Ok(Resource::Mipmap(Handle::from_bits(memory))),
            LINEAR => {
                let (format, [bytes]) = read_rows(api, from)?;
                Ok(Resource::Linear { address: memory, format, bytes })
            }
            PITCHED => {
                let (format, [width, height, pitch]) = read_rows(api, from)?;
                Ok(Resource::Pitched { address: memory, format, size: [width, height], pitch })
            }
            _ => Err(invalid("there is no such type of resource")),
        }
    }

    pub fn write(self, api: Api, out: Out<Description>) -> Result {
        let handle = |kind, memory| out.set(Description { kind, padding: 0, memory, rest: () });
        match self {
            Resource::Array(array) => handle(ARRAY, array.bits()),
            Resource::Mipmap(mipmap) => handle(MIPMAP, mipmap.bits()),
            Resource::Linear { address, format, bytes } => {
                write_rows(api, out, (LINEAR, address), format, [bytes])
            }
            Resource::Pitched { address, format, size: [width, height], pitch } => {
                write_rows(api, out, (PITCHED, address), format, [width, height, pitch])
            }
        }
    }

    /// Its texels as they are stored, with the shape of its finest array if it has arrays.
    ///
    /// As on a GPU, linear memory need not be allocated until a kernel reads it.
    pub fn texels(self, gpu: &Gpu) -> Result<(Texture, Option<Shape>)> {
        let limit = |attribute| u64::from(gpu.limit(attribute));
        let (kind, format, level) = match self {
            Resource::Array(array) => return of_arrays(&[array]),
            Resource::Mipmap(mipmap) => return of_arrays(&MIPMAPS.get(mipmap)?.levels),
            Resource::Linear { address, format, bytes } => {
                let width = (bytes / u64::from(format.bytes())).min(widest_buffer(gpu, format));
                (Kind::Buffer, format, Level { address, size: [width as u32, 1, 1], pitch: bytes })
            }
            Resource::Pitched { address, format, size: [width, height], pitch } => {
                let is_small = width <= limit(Attribute::MaximumTexture2dLinearWidth)
                    && height <= limit(Attribute::MaximumTexture2dLinearHeight)
                    && pitch <= limit(Attribute::MaximumTexture2dLinearPitch);
                ensure(is_small, "the texture is larger than the device allows")?;
                let is_aligned = pitch.is_multiple_of(limit(Attribute::TexturePitchAlignment));
                ensure(is_aligned, "the pitch is not a multiple of texturePitchAlignment")?;
                let size = [width, height, 1].map(|size| size.max(1) as u32);
                (Kind::Planes, format, Level { address, size, pitch })
            }
        };
        let is_aligned = level.address.is_multiple_of(limit(Attribute::TextureAlignment));
        ensure(
            level.address != 0 && is_aligned,
            "the address is null or not a multiple of textureAlignment",
        )?;
        Ok((Texture { kind, is_layered: false, format, levels: vec![level], sampler: None }, None))
    }
}

fn of_arrays(handles: &[ArrayHandle]) -> Result<(Texture, Option<Shape>)> {
    let shape = ARRAYS.get(handles[0])?.shape;
    let levels =
        handles.iter().map(|&array| Ok(ARRAYS.get(array)?.texels)).collect::<Result<_>>()?;
    let (kind, is_layered) = (shape.kind(), shape.has(LAYERED));
    Ok((Texture { kind, is_layered, format: shape.format, levels, sampler: None }, Some(shape)))
}

/// The attribute is the limit for the widest texels. Narrower ones get more, down to four bytes.
fn widest_buffer(gpu: &Gpu, format: Format) -> u64 {
    u64::from(gpu.limit(Attribute::MaximumTexture1dLinearWidth))
        * u64::from(16 / format.bytes().max(4))
}

#[entry(cudaDeviceGetTexture1DLinearMaxWidth)]
fn widest(call: Call, out: Out<u64>, format: In<RuntimeFormat>, device: Ordinal) -> Result {
    out.set(widest_buffer(call.device_at(device)?.gpu(), format.get()?.get()?))
}

#[entry(cuDeviceGetTexture1DLinearMaxWidth)]
fn driver_widest(call: Call, out: Out<u64>, number: u32, channels: u32, device: Ordinal) -> Result {
    out.set(widest_buffer(call.device_at(device)?.gpu(), DriverFormat { number, channels }.get()?))
}

/// What `CUDA_RESOURCE_VIEW_DESC` shares with `cudaResourceViewDesc` of CUDA 12 and 13.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct View {
    format: u32,
    size: [u64; 3],
    first_level: u32,
    last_level: u32,
    first_layer: u32,
    last_layer: u32,
}

impl View {
    /// Narrows the texture of an array of this shape to what the view shows.
    pub fn apply(&self, texture: &mut Texture, shape: &Shape) -> Result {
        let View { size, first_level, last_level, first_layer, last_layer, .. } = *self;
        texture.format = format::of_view(self.format)?;
        ensure(texture.format.bytes() == shape.format.bytes(), "the view's texels differ in size")?;
        ensure(size == shape.size, "the view's size is not the array's")?;

        let levels = texture.levels.get(first_level as usize..=last_level as usize);
        let levels = levels.filter(|levels| !levels.is_empty());
        texture.levels = levels.ok_or(invalid("the view has levels that the array lacks"))?.into();

        if !shape.has(LAYERED) {
            return ensure(first_layer == 0 && last_layer == 0, "the array has no layers");
        }
        let last_layer = last_layer.min(size[2] as u32 - 1);
        ensure(first_layer <= last_layer, "the view has no layers")?;
        let layers = last_layer - first_layer + 1;
        if texture.kind == Kind::Cubes && !layers.is_multiple_of(FACES) {
            return Err(unsupported("a view of part of a cube"));
        }
        for level in &mut texture.levels {
            level.address = level.row(0, first_layer);
            level.size[2] = layers;
        }
        Ok(())
    }
}
