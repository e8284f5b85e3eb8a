//! Texture and surface references, which the driver API keeps for PTX that declares them.
//!
//! A reference is a variable of its module that holds the handle of an object. Each change makes a
//! new object, after waiting for the launches that must see the old one.

use parking_lot::Mutex;
use warplift_device::{Context, Id};
use warplift_gpu::Attribute;
use warplift_ir::ReferenceKind;
use warplift_texture::{Channel, Format, Texture};

use super::array::{ARRAYS, ArrayHandle, DriverPlane, MIPMAPS, MipmapHandle};
use super::format::DriverFormat;
use super::object::surface_of;
use super::resource::Resource;
use super::sampler::DriverSampler;
use crate::api::function::{FUNCTIONS, FunctionHandle};
use crate::api::module::{MODULES, ModuleHandle};
use crate::api::prelude::*;

type ReferenceHandle = Handle<Arc<Reference>>;

static REFERENCES: Table<Arc<Reference>> = Table::new();

/// `CU_TRSA_OVERRIDE_FORMAT`.
const TAKES_FORMAT: u32 = 1;

struct Reference {
    id: Id,
    context: Arc<Context>,
    kind: ReferenceKind,
    /// Its module and the address of its variable, unless `cuTexRefCreate` made it.
    home: Option<(Id, u64)>,
    /// With the object that they describe.
    settings: Mutex<(Settings, Option<u32>)>,
}

#[derive(Clone, Copy)]
struct Settings {
    resource: Option<Resource>,
    format: Format,
    sampler: DriverSampler,
}

pub(super) fn forget_context(context: Id) {
    REFERENCES.remove_where(|reference| reference.context.id() == context);
}

fn enter(call: Call, kind: ReferenceKind, home: Option<(Id, u64)>) -> Result<ReferenceHandle> {
    const CLAMP: u32 = 1;
    let format = Format { channel: Channel::F32, channels: 1 };
    let sampler = DriverSampler { address_modes: [CLAMP; 3], ..DriverSampler::default() };
    let settings = Settings { resource: None, format, sampler };
    let (id, context, settings) = (Id::fresh(), call.context()?, Mutex::new((settings, None)));
    Ok(REFERENCES.insert(id, Arc::new(Reference { id, context, kind, home, settings })))
}

fn find(handle: ReferenceHandle) -> Result<Arc<Reference>> {
    let reference = REFERENCES.get(handle)?;
    if let Some((module, _)) = reference.home {
        MODULES.get(Handle::of(module))?;
    }
    Ok(reference)
}

fn settings(handle: ReferenceHandle) -> Result<Settings> {
    Ok(find(handle)?.settings.lock().0)
}

fn change(handle: ReferenceHandle, edit: impl FnOnce(&mut Settings)) -> Result {
    let reference = find(handle)?;
    let (context, mut state) = (&reference.context, reference.settings.lock());
    let mut settings = state.0;
    edit(&mut settings);
    let object = reference.describe(&settings)?.map(|texture| context.textures().create(texture));
    if let Some(((_, variable), object)) = reference.home.zip(object) {
        context.bind_reference(variable, object)?;
    }
    if let (_, Some(old)) = std::mem::replace(&mut *state, (settings, object)) {
        context.textures().destroy(old);
    }
    Ok(())
}

impl Reference {
    /// A program may destroy an array, and change other settings before it binds the next.
    fn describe(&self, settings: &Settings) -> Result<Option<Texture>> {
        let (sampler, gpu) = (settings.sampler.get()?, self.context.device().gpu());
        let resource = match settings.resource {
            Some(Resource::Array(array)) if ARRAYS.find(array).is_none() => return Ok(None),
            Some(Resource::Mipmap(mipmap)) if MIPMAPS.find(mipmap).is_none() => return Ok(None),
            Some(Resource::Linear { address, bytes, .. }) => {
                Resource::Linear { address, format: settings.format, bytes }
            }
            Some(resource) => resource,
            None => return Ok(None),
        };
        if self.kind == ReferenceKind::Surface {
            return surface_of(resource, gpu).map(Some);
        }
        let (mut texture, _) = resource.texels(gpu)?;
        if settings.format.bytes() == texture.format.bytes() {
            texture.format = settings.format;
        }
        texture.format.channel = settings.sampler.reading(texture.format.channel);
        Ok(Some(Texture { sampler: Some(sampler), ..texture }))
    }
}

fn look_up(
    call: Call,
    module: ModuleHandle,
    name: Text,
    kind: ReferenceKind,
) -> Result<ReferenceHandle> {
    let module = MODULES.get(module)?;
    let home = Some((module.id(), module.reference(name.get()?, kind)?));
    let known = REFERENCES.all().into_iter().find(|reference| reference.home == home);
    known.map_or_else(|| enter(call, kind, home), |reference| Ok(Handle::of(reference.id)))
}

#[entry(cuModuleGetTexRef)]
fn texture(call: Call, out: Out<ReferenceHandle>, module: ModuleHandle, name: Text) -> Result {
    out.set_with(|| look_up(call, module, name, ReferenceKind::Texture))
}

#[entry(cuModuleGetSurfRef)]
fn surface(call: Call, out: Out<ReferenceHandle>, module: ModuleHandle, name: Text) -> Result {
    out.set_with(|| look_up(call, module, name, ReferenceKind::Surface))
}

#[entry(cuTexRefCreate)]
fn create(call: Call, out: Out<ReferenceHandle>) -> Result {
    out.set_with(|| enter(call, ReferenceKind::Texture, None))
}

#[entry(cuTexRefDestroy)]
fn destroy(_: Call, handle: ReferenceHandle) -> Result {
    ensure(find(handle)?.home.is_none(), "the reference belongs to a module")?;
    change(handle, |settings| settings.resource = None)?;
    REFERENCES.remove(handle).map(drop)
}

/// A kernel reaches its module's references without this.
#[entry(cuParamSetTexRef)]
fn pass(_: Call, function: FunctionHandle, _unit: i32, handle: ReferenceHandle) -> Result {
    FUNCTIONS.get(function).and(find(handle)).map(drop)
}

fn bind(call: Call, handle: ReferenceHandle, resource: Resource) -> Result {
    let format = resource.texels(call.gpu()?)?.0.format;
    change(handle, |settings| (settings.resource, settings.format) = (Some(resource), format))
}

#[entry(cuTexRefSetArray, cuSurfRefSetArray)]
fn set_array(call: Call, handle: ReferenceHandle, array: ArrayHandle, flags: u32) -> Result {
    known_flags(flags, TAKES_FORMAT)?;
    bind(call, handle, Resource::Array(array))
}

#[entry(cuTexRefSetMipmappedArray)]
fn set_mipmap(call: Call, handle: ReferenceHandle, mipmap: MipmapHandle, flags: u32) -> Result {
    known_flags(flags, TAKES_FORMAT)?;
    bind(call, handle, Resource::Mipmap(mipmap))
}

#[entry(cuTexRefSetAddress_v2)]
fn set_address(
    call: Call,
    offset: Out<u64>,
    handle: ReferenceHandle,
    start: Address,
    bytes: u64,
) -> Result {
    let skipped = start.0 % u64::from(call.gpu()?.limit(Attribute::TextureAlignment));
    ensure(skipped == 0 || !offset.is_null(), "the address is not a multiple of textureAlignment")?;
    let (address, bytes) = (start.0 - skipped, bytes.saturating_add(skipped));
    change(handle, |settings| {
        let linear = Resource::Linear { address, format: settings.format, bytes };
        settings.resource = (address != 0).then_some(linear);
    })?;
    offset.set_if_wanted(skipped);
    Ok(())
}

#[entry(cuTexRefSetAddress2D_v2, cuTexRefSetAddress2D_v3)]
fn set_rows(
    call: Call,
    handle: ReferenceHandle,
    plane: In<DriverPlane>,
    start: Address,
    pitch: u64,
) -> Result {
    let DriverPlane { size, format } = plane.get()?;
    bind(call, handle, Resource::Pitched { address: start.0, format: format.get()?, size, pitch })
}

fn unbound() -> Error {
    invalid("the reference is not bound to memory of this kind")
}

#[entry(cuTexRefGetArray, cuSurfRefGetArray)]
fn array(_: Call, out: Out<ArrayHandle>, handle: ReferenceHandle) -> Result {
    let Some(Resource::Array(array)) = settings(handle)?.resource else { return Err(unbound()) };
    out.set(array)
}

#[entry(cuTexRefGetMipmappedArray)]
fn mipmap(_: Call, out: Out<MipmapHandle>, handle: ReferenceHandle) -> Result {
    let Some(Resource::Mipmap(mipmap)) = settings(handle)?.resource else { return Err(unbound()) };
    out.set(mipmap)
}

#[entry(cuTexRefGetAddress_v2)]
fn address(_: Call, out: Out<u64>, handle: ReferenceHandle) -> Result {
    match settings(handle)?.resource {
        Some(Resource::Linear { address, .. } | Resource::Pitched { address, .. }) => {
            out.set(address)
        }
        _ => Err(unbound()),
    }
}

#[entry(cuTexRefSetFormat)]
fn set_format(_: Call, handle: ReferenceHandle, number: u32, channels: u32) -> Result {
    let format = DriverFormat { number, channels }.get()?;
    change(handle, |settings| settings.format = format)
}

#[entry(cuTexRefGetFormat)]
fn format(_: Call, number: Out<u32>, channels: Out<u32>, handle: ReferenceHandle) -> Result {
    let format = DriverFormat::from(settings(handle)?.format);
    number.set_if_wanted(format.number);
    channels.set_if_wanted(format.channels);
    Ok(())
}

fn check_axis(axis: u32) -> Result<usize> {
    ensure(axis < 3, "a texture has three dimensions at most").map(|()| axis as usize)
}

#[entry(cuTexRefSetAddressMode)]
fn set_address_mode(_: Call, handle: ReferenceHandle, axis: u32, mode: u32) -> Result {
    let axis = check_axis(axis)?;
    change(handle, |settings| settings.sampler.address_modes[axis] = mode)
}

#[entry(cuTexRefGetAddressMode)]
fn address_mode(_: Call, out: Out<u32>, handle: ReferenceHandle, axis: u32) -> Result {
    out.set(settings(handle)?.sampler.address_modes[check_axis(axis)?])
}

#[entry(cuTexRefSetBorderColor)]
fn set_border(_: Call, handle: ReferenceHandle, color: In<[u32; 4]>) -> Result {
    let color = color.get()?;
    change(handle, |settings| settings.sampler.border = color)
}

#[entry(cuTexRefGetBorderColor)]
fn border(_: Call, out: Out<[u32; 4]>, handle: ReferenceHandle) -> Result {
    out.set(settings(handle)?.sampler.border)
}

#[entry(cuTexRefSetMipmapLevelClamp)]
fn set_level_limits(_: Call, handle: ReferenceHandle, least: f32, greatest: f32) -> Result {
    change(handle, |settings| settings.sampler.levels.limits = [least, greatest])
}

#[entry(cuTexRefGetMipmapLevelClamp)]
fn level_limits(_: Call, least: Out<f32>, greatest: Out<f32>, handle: ReferenceHandle) -> Result {
    let limits = settings(handle)?.sampler.levels.limits;
    least.set(limits[0]).and(greatest.set(limits[1]))
}

#[entry(cuTexRefSetFilterMode)]
fn set_filter(_: Call, handle: ReferenceHandle, mode: u32) -> Result {
    change(handle, |settings| settings.sampler.filter = mode)
}

#[entry(cuTexRefGetFilterMode)]
fn filter(_: Call, out: Out<u32>, handle: ReferenceHandle) -> Result {
    out.set(settings(handle)?.sampler.filter)
}

#[entry(cuTexRefSetFlags)]
fn set_flags(_: Call, handle: ReferenceHandle, bits: u32) -> Result {
    change(handle, |settings| settings.sampler.flags = bits)
}

#[entry(cuTexRefGetFlags)]
fn flags(_: Call, out: Out<u32>, handle: ReferenceHandle) -> Result {
    out.set(settings(handle)?.sampler.flags)
}

#[entry(cuTexRefSetMaxAnisotropy)]
fn set_anisotropy(_: Call, handle: ReferenceHandle, most: u32) -> Result {
    change(handle, |settings| settings.sampler.levels.max_anisotropy = most)
}

#[entry(cuTexRefGetMaxAnisotropy)]
fn anisotropy(_: Call, out: Out<u32>, handle: ReferenceHandle) -> Result {
    out.set(settings(handle)?.sampler.levels.max_anisotropy)
}

#[entry(cuTexRefSetMipmapFilterMode)]
fn set_level_filter(_: Call, handle: ReferenceHandle, mode: u32) -> Result {
    change(handle, |settings| settings.sampler.levels.filter = mode)
}

#[entry(cuTexRefGetMipmapFilterMode)]
fn level_filter(_: Call, out: Out<u32>, handle: ReferenceHandle) -> Result {
    out.set(settings(handle)?.sampler.levels.filter)
}

#[entry(cuTexRefSetMipmapLevelBias)]
fn set_level_bias(_: Call, handle: ReferenceHandle, bias: f32) -> Result {
    change(handle, |settings| settings.sampler.levels.bias = bias)
}

#[entry(cuTexRefGetMipmapLevelBias)]
fn level_bias(_: Call, out: Out<f32>, handle: ReferenceHandle) -> Result {
    out.set(settings(handle)?.sampler.levels.bias)
}
