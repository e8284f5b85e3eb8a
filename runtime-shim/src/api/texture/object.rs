//! Texture and surface objects.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use warplift_device::{Context, Id};
use warplift_gpu::Gpu;
use warplift_texture::{Channel, Kind, Texture};

use super::resource::{Description, Resource, View};
use super::sampler::{DriverSampler, RuntimeSampler};
use crate::api::prelude::*;

/// What an object was made from. Kernels see the [`Texture`] that its context holds.
#[derive(Clone)]
struct Object {
    context: Arc<Context>,
    resource: Resource,
    /// A surface has none.
    sampling: Option<Sampling>,
}

#[derive(Clone, Copy)]
struct Sampling {
    sampler: DriverSampler,
    view: View,
    stored: Channel,
}

static OBJECTS: Mutex<BTreeMap<u64, Object>> = Mutex::new(BTreeMap::new());

pub(super) fn forget_context(context: Id) {
    OBJECTS.lock().retain(|_, object| object.context.id() != context);
}

fn enter(out: Out<u64>, object: Object, texture: Texture) -> Result {
    out.set_with(|| {
        let handle = object.context.textures().create(texture).into();
        OBJECTS.lock().insert(handle, object);
        Ok(handle)
    })
}

fn find(call: Call, handle: u64) -> Result<Object> {
    call.context()?;
    OBJECTS.lock().get(&handle).cloned().ok_or(invalid("there is no such object"))
}

fn sampling_of(call: Call, handle: u64) -> Result<Sampling> {
    find(call, handle)?.sampling.ok_or(invalid("the object is a surface"))
}

#[entry(cudaCreateTextureObject, cuTexObjectCreate)]
fn create_texture(
    call: Call,
    out: Out<u64>,
    resource: In<Description>,
    sampler: In<Untyped>,
    view: In<View>,
) -> Result {
    let (context, resource) = (call.context()?, Resource::read(call.api, resource)?);
    let (mut texture, shape) = resource.texels(call.gpu()?)?;
    let stored = texture.format.channel;
    let sampler = match call.api {
        Api::Runtime => sampler.cast::<RuntimeSampler>().get()?.for_driver(stored)?,
        Api::Driver => sampler.cast::<DriverSampler>().get()?,
    };
    let view = (!view.is_null()).then(|| view.get()).transpose()?;
    if let Some((view, shape)) = view.zip(shape) {
        view.apply(&mut texture, &shape)?;
    }
    texture.format.channel = sampler.reading(texture.format.channel);
    let is_seamless = texture.sampler.insert(sampler.get()?).is_seamless;
    ensure(!is_seamless || texture.kind == Kind::Cubes, "only a cube map can be seamless")?;
    let sampling = Some(Sampling { sampler, view: view.unwrap_or_default(), stored });
    enter(out, Object { context, resource, sampling }, texture)
}

#[entry(cudaCreateSurfaceObject, cuSurfObjectCreate)]
fn create_surface(call: Call, out: Out<u64>, resource: In<Description>) -> Result {
    let (context, resource) = (call.context()?, Resource::read(call.api, resource)?);
    enter(out, Object { context, resource, sampling: None }, surface_of(resource, call.gpu()?)?)
}

/// As on an H100, the array need not have been made for surfaces.
pub(super) fn surface_of(resource: Resource, gpu: &Gpu) -> Result<Texture> {
    ensure(matches!(resource, Resource::Array(_)), "a surface must be an array")?;
    let (mut surface, shape) = resource.texels(gpu)?;
    // To surface instructions, a cube is only layers, and a row is not a plane.
    if surface.kind == Kind::Cubes {
        (surface.kind, surface.is_layered) = (Kind::Planes, true);
    } else if shape.is_some_and(|shape| shape.size[1] == 0) {
        surface.kind = Kind::Lines;
    }
    Ok(surface)
}

#[entry(
    cudaDestroyTextureObject,
    cudaDestroySurfaceObject,
    cuTexObjectDestroy,
    cuSurfObjectDestroy
)]
fn destroy(call: Call, handle: u64) -> Result {
    call.context()?;
    if handle != 0 {
        let object = OBJECTS.lock().remove(&handle).ok_or(invalid("there is no such object"))?;
        object.context.textures().destroy(handle as u32);
    }
    Ok(())
}

#[entry(
    cudaGetTextureObjectResourceDesc,
    cudaGetSurfaceObjectResourceDesc,
    cuTexObjectGetResourceDesc,
    cuSurfObjectGetResourceDesc
)]
fn resource(call: Call, out: Out<Description>, handle: u64) -> Result {
    find(call, handle)?.resource.write(call.api, out)
}

#[entry(cudaGetTextureObjectResourceViewDesc, cuTexObjectGetResourceViewDesc)]
fn view(call: Call, out: Out<View>, handle: u64) -> Result {
    out.set(sampling_of(call, handle)?.view)
}

#[entry(cudaGetTextureObjectTextureDesc)]
fn sampler(call: Call, out: Out<RuntimeSampler>, handle: u64) -> Result {
    let Sampling { sampler, stored, .. } = sampling_of(call, handle)?;
    out.set(sampler.for_runtime(stored))
}

#[entry(cuTexObjectGetTextureDesc)]
fn driver_sampler(call: Call, out: Out<DriverSampler>, handle: u64) -> Result {
    out.set(sampling_of(call, handle)?.sampler)
}
