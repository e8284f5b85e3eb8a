//! Modules: code that is loaded into one context.

use std::ops::Range;

use warplift_device::{Code, Library, Module};

use super::function::{self, FUNCTIONS, FunctionHandle};
use super::image;
use super::jit::{JitOptions, refused};
use super::library::LIBRARIES;
use super::prelude::*;

pub(super) type ModuleHandle = Handle<Arc<Module>>;

pub(super) static MODULES: Table<Arc<Module>> = Table::new();

/// What messages call an image that has no file.
pub(super) const UNNAMED: &str = "<module in memory>";

fn instantiate(call: Call, name: &str, image: &[u8]) -> Result<ModuleHandle> {
    let context = call.context()?;
    let module = context.module(&Library::new(Code::read(call.gpu()?, name, image)?))?;
    Ok(MODULES.insert(module.id(), module))
}

#[entry(cuModuleLoad)]
fn load_file(call: Call, out: Out<ModuleHandle>, path: Text) -> Result {
    call.context()?;
    let (name, image) = image::from_file(path)?;
    out.set_with(|| instantiate(call, &name, &image).map_err(refused))
}

#[entry(cuModuleLoadData, cuModuleLoadFatBinary)]
fn load(call: Call, out: Out<ModuleHandle>, image: Text) -> Result {
    out.set_with(|| instantiate(call, UNNAMED, image::at(image)?).map_err(refused))
}

#[entry(cuModuleLoadDataEx)]
fn load_with_options(
    call: Call,
    out: Out<ModuleHandle>,
    image: Text,
    count: u32,
    keys: In<u32>,
    values: Out<u64>,
) -> Result {
    JitOptions::read(count, keys, values)?.conclude(load(call, out, image))
}

#[entry(cuModuleUnload)]
fn unload(call: Call, handle: ModuleHandle) -> Result {
    call.device()?;
    let library = MODULES.get(handle)?.library().id();
    if LIBRARIES.find(Handle::of(library)).is_some() {
        return Err(Error::new(Status::NOT_PERMITTED, "the module is its library's to unload"));
    }
    super::library::unload_everywhere(library);
    Ok(())
}

#[entry(cuModuleGetLoadingMode)]
fn loading_mode(call: Call, out: Out<u32>) -> Result {
    const LAZY: u32 = 2;
    call.device()?;
    out.set(LAZY)
}

#[entry(cuModuleGetFunction)]
fn get_function(_: Call, out: Out<FunctionHandle>, module: ModuleHandle, name: Text) -> Result {
    out.set_with(|| Ok(function::handle_of(MODULES.get(module)?.function(name.get()?)?)))
}

#[entry(cuModuleGetFunctionCount)]
fn function_count(call: Call, out: Out<u32>, module: ModuleHandle) -> Result {
    out.set(MODULES.get(module)?.library().kernel_names(call.gpu()?)?.len() as u32)
}

#[entry(cuModuleEnumerateFunctions)]
fn functions(call: Call, out: Out<FunctionHandle>, capacity: u32, module: ModuleHandle) -> Result {
    let module = MODULES.get(module)?;
    let names = module.library().kernel_names(call.gpu()?)?;
    let mut wanted = names.iter().take(capacity as usize).enumerate();
    wanted.try_for_each(|(index, name)| {
        out.at(index).set(function::handle_of(module.function(name)?))
    })
}

#[entry(cuModuleGetGlobal_v2)]
fn get_variable(
    _: Call,
    start: Out<Address>,
    bytes: Out<u64>,
    module: ModuleHandle,
    name: Text,
) -> Result {
    describe_variable(&*MODULES.get(module)?, name, start, bytes)
}

pub(super) fn describe_variable(
    module: &Module,
    name: Text,
    start: Out<Address>,
    bytes: Out<u64>,
) -> Result {
    let Range { start: address, end } = module.variable(name.get()?)?;
    start.set_if_wanted(Address(address));
    bytes.set_if_wanted(end - address);
    Ok(())
}

#[entry(cuFuncGetModule)]
fn module_of(call: Call, out: Out<ModuleHandle>, function: FunctionHandle) -> Result {
    let function = FUNCTIONS.get(function)?;
    // The module of a library has no handle until it is asked for.
    if MODULES.find(Handle::of(function.module())).is_none() {
        let module = call.context()?.module(function.library())?;
        MODULES.insert(module.id(), module);
    }
    out.set(Handle::of(function.module()))
}
