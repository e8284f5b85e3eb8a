//! Arrays and mipmapped arrays.

use std::iter;

use warplift_device::{Id, MemoryKind};
use warplift_texture::Level;

use super::format::{DriverFormat, RuntimeFormat};
use super::shape::{CUBEMAP, LAYERED, Shape};
use crate::api::copy_boxes::CudaExtent;
use crate::api::prelude::*;

pub(in crate::api) type ArrayHandle = Handle<Array>;
pub(super) type MipmapHandle = Handle<Mipmap>;

pub(in crate::api) static ARRAYS: Table<Array> = Table::new();
pub(super) static MIPMAPS: Table<Mipmap> = Table::new();

#[derive(Clone, Copy)]
pub(in crate::api) struct Array {
    pub(super) context: Id,
    pub(super) shape: Shape,
    pub(super) texels: Level,
    /// Whether its memory is a mipmapped array's.
    is_level: bool,
}

/// Its levels share one allocation, which starts with the first.
#[derive(Clone)]
pub(super) struct Mipmap {
    pub context: Id,
    pub levels: Vec<ArrayHandle>,
}

/// Allocates an array for each shape, one after the other.
fn allocate(call: Call, shapes: &[Shape], is_level: bool) -> Result<Vec<ArrayHandle>> {
    let context = call.context()?;
    let bytes = |shape: &Shape| shape.at(0).bytes();
    let mut address = context.allocate(shapes.iter().map(bytes).sum(), MemoryKind::Device)?;
    // The checker does not see stores to surfaces.
    warplift_device::checker().inspect(|checker| checker.assume_written(address));
    let enter = |&shape: &Shape| {
        let array = Array { context: context.id(), shape, texels: shape.at(address), is_level };
        address += bytes(&shape);
        ARRAYS.insert(Id::fresh(), array)
    };
    Ok(shapes.iter().map(enter).collect())
}

fn create(call: Call, out: Out<ArrayHandle>, shape: Shape) -> Result {
    shape.check(call.gpu()?, false)?;
    out.set_with(|| Ok(allocate(call, &[shape], false)?[0]))
}

fn create_mipmap(call: Call, out: Out<MipmapHandle>, shape: Shape, levels: u32) -> Result {
    shape.check(call.gpu()?, true)?;
    let shapes = iter::successors(Some(shape), Shape::halved).take(levels.max(1) as usize);
    out.set_with(|| {
        let levels = allocate(call, &shapes.collect::<Vec<_>>(), true)?;
        Ok(MIPMAPS.insert(Id::fresh(), Mipmap { context: call.context()?.id(), levels }))
    })
}

fn runtime_shape(format: In<RuntimeFormat>, extent: CudaExtent, flags: u32) -> Result<Shape> {
    Ok(Shape {
        size: [extent.width, extent.height, extent.depth],
        format: format.get()?.get()?,
        flags,
    })
}

#[entry(cudaMallocArray)]
fn create_plane(
    call: Call,
    out: Out<ArrayHandle>,
    format: In<RuntimeFormat>,
    width: u64,
    height: u64,
    flags: u32,
) -> Result {
    ensure(flags & (LAYERED | CUBEMAP) == 0, "layers and cubes need cudaMalloc3DArray")?;
    create_box(call, out, format, CudaExtent { width, height, depth: 0 }, flags)
}

#[entry(cudaMalloc3DArray)]
fn create_box(
    call: Call,
    out: Out<ArrayHandle>,
    format: In<RuntimeFormat>,
    extent: CudaExtent,
    flags: u32,
) -> Result {
    create(call, out, runtime_shape(format, extent, flags)?)
}

#[entry(cudaMallocMipmappedArray)]
fn create_levels(
    call: Call,
    out: Out<MipmapHandle>,
    format: In<RuntimeFormat>,
    extent: CudaExtent,
    levels: u32,
    flags: u32,
) -> Result {
    create_mipmap(call, out, runtime_shape(format, extent, flags)?, levels)
}

/// `CUDA_ARRAY_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DriverPlane {
    pub size: [u64; 2],
    pub format: DriverFormat,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
struct DriverShape {
    size: [u64; 3],
    format: DriverFormat,
    flags: u32,
}

impl DriverShape {
    fn get(self) -> Result<Shape> {
        Ok(Shape { size: self.size, format: self.format.get()?, flags: self.flags })
    }
}

#[entry(cuArrayCreate_v2)]
fn driver_create_plane(call: Call, out: Out<ArrayHandle>, plane: In<DriverPlane>) -> Result {
    let DriverPlane { size: [width, height], format } = plane.get()?;
    create(call, out, DriverShape { size: [width, height, 0], format, flags: 0 }.get()?)
}

#[entry(cuArray3DCreate_v2)]
fn driver_create_box(call: Call, out: Out<ArrayHandle>, shape: In<DriverShape>) -> Result {
    create(call, out, shape.get()?.get()?)
}

#[entry(cuMipmappedArrayCreate)]
fn driver_create_levels(
    call: Call,
    out: Out<MipmapHandle>,
    shape: In<DriverShape>,
    levels: u32,
) -> Result {
    create_mipmap(call, out, shape.get()?.get()?, levels)
}

#[entry(cudaFreeArray, cuArrayDestroy)]
fn destroy(call: Call, handle: ArrayHandle) -> Result {
    let context = call.context()?;
    if handle == Handle::NULL && call.api == Api::Runtime {
        return Ok(());
    }
    // A level lasts as long as its mipmapped array.
    let array = ARRAYS.get(handle)?;
    if !array.is_level {
        context.free(array.texels.address)?;
        ARRAYS.remove(handle)?;
    }
    Ok(())
}

#[entry(cudaFreeMipmappedArray, cuMipmappedArrayDestroy)]
fn destroy_levels(call: Call, handle: MipmapHandle) -> Result {
    let context = call.context()?;
    if handle == Handle::NULL && call.api == Api::Runtime {
        return Ok(());
    }
    context.free(ARRAYS.get(MIPMAPS.get(handle)?.levels[0])?.texels.address)?;
    MIPMAPS.remove(handle)?.levels.into_iter().try_for_each(|level| ARRAYS.remove(level).map(drop))
}

#[entry(cudaGetMipmappedArrayLevel, cuMipmappedArrayGetLevel)]
fn level(call: Call, out: Out<ArrayHandle>, mipmap: MipmapHandle, level: u32) -> Result {
    call.context()?;
    let levels = MIPMAPS.get(mipmap)?.levels;
    out.set(*levels.get(level as usize).ok_or(invalid("there is no such level"))?)
}

fn shape_of(call: Call, array: ArrayHandle) -> Result<Shape> {
    call.context()?;
    Ok(ARRAYS.get(array)?.shape)
}

#[entry(cudaArrayGetInfo)]
fn describe(
    call: Call,
    format: Out<RuntimeFormat>,
    size: Out<[u64; 3]>,
    flags: Out<u32>,
    array: ArrayHandle,
) -> Result {
    let shape = shape_of(call, array)?;
    format.set_if_wanted(shape.format.into());
    size.set_if_wanted(shape.size);
    flags.set_if_wanted(shape.flags);
    Ok(())
}

#[entry(cudaGetChannelDesc)]
fn describe_format(call: Call, out: Out<RuntimeFormat>, array: ArrayHandle) -> Result {
    out.set(shape_of(call, array)?.format.into())
}

#[entry(cuArrayGetDescriptor_v2)]
fn driver_describe_plane(call: Call, out: Out<DriverPlane>, array: ArrayHandle) -> Result {
    let Shape { size: [width, height, _], format, .. } = shape_of(call, array)?;
    out.set(DriverPlane { size: [width, height], format: format.into() })
}

#[entry(cuArray3DGetDescriptor_v2)]
fn driver_describe_box(call: Call, out: Out<DriverShape>, array: ArrayHandle) -> Result {
    let Shape { size, format, flags } = shape_of(call, array)?;
    out.set(DriverShape { size, format: format.into(), flags })
}

/// These ask about kinds of array that cannot be made here. A GPU answers so for any other kind.
#[entry(
    cudaArrayGetMemoryRequirements,
    cudaArrayGetPlane,
    cudaArrayGetSparseProperties,
    cudaMipmappedArrayGetMemoryRequirements,
    cudaMipmappedArrayGetSparseProperties,
    cuArrayGetMemoryRequirements,
    cuArrayGetPlane,
    cuArrayGetSparseProperties,
    cuMipmappedArrayGetMemoryRequirements,
    cuMipmappedArrayGetSparseProperties
)]
fn describe_special(call: Call) -> Result {
    call.context()?;
    Err(invalid("the array is not sparse, planar or made for deferred mapping"))
}
