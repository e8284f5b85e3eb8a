//! The attributes of a kernel, however the program names it.

use std::ffi::c_char;

use warplift_device::{Context, Function, Scope, Setting};
use warplift_gpu::Gpu;

use super::context::{check_cache_preference, set_bank_size};
use super::library::{KERNELS, KernelHandle};
use super::prelude::*;
use super::registration;
use crate::error::Volume;

/// A `CUfunction`, a `CUkernel`, or the address of a compiled-in kernel's launch stub.
pub(super) type FunctionHandle = Handle<Arc<Function>>;

pub(super) static FUNCTIONS: Table<Arc<Function>> = Table::new();

pub(super) fn handle_of(function: Arc<Function>) -> FunctionHandle {
    FUNCTIONS.insert(function.id(), function)
}

impl Call {
    /// The function that a handle names in the current context.
    pub(super) fn function(self, handle: FunctionHandle) -> Result<Arc<Function>> {
        let context = self.context()?;
        if let Some(function) = FUNCTIONS.find(handle) {
            return Ok(function);
        }
        if handle == Handle::NULL && self.api == Api::Runtime {
            return Err(Error::new(Status::INVALID_DEVICE_FUNCTION, "the kernel is null"));
        }
        let compiled_in = || KERNELS.find(registration::kernel(Address(handle.bits()))?);
        let kernel = KERNELS.find(handle.cast()).or_else(compiled_in);
        let kernel = kernel.ok_or(Error::new(Status::INVALID_HANDLE, "this is not a kernel"))?;
        kernel.function(&context).map_err(|error| match Error::from(error) {
            // The program was built with this kernel, and the PTX that we found lacks it.
            missing if missing.status == Status::NOT_FOUND => missing.at(Volume::Failure),
            error => error,
        })
    }

    /// A library's kernel, for a question that needs no current context.
    fn kernel_on(self, kernel: KernelHandle, device: Ordinal) -> Result<Arc<Function>> {
        let device = self.device_at(device)?;
        let current = self.context().ok().filter(|context| context.device().id() == device.id());
        let context = current.unwrap_or_else(|| Context::new(device));
        Ok(KERNELS.get(kernel)?.function(&context)?)
    }
}

const MAX_THREADS: u32 = 0;
const SHARED_BYTES: u32 = 1;
const CONSTANT_BYTES: u32 = 2;
const LOCAL_BYTES: u32 = 3;
const REGISTERS: u32 = 4;
const PTX_VERSION: u32 = 5;
const BINARY_VERSION: u32 = 6;
const CACHES_GLOBALS_IN_L1: u32 = 7;
const MAX_DYNAMIC_SHARED_BYTES: u32 = 8;
const SHARED_CARVEOUT: u32 = 9;
const NEEDS_CLUSTER: u32 = 10;
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_HEIGHT: u32 = 12;
const CLUSTER_DEPTH: u32 = 13;
const LARGE_CLUSTERS: u32 = 14;
const CLUSTER_POLICY: u32 = 15;

fn setting(attribute: u32) -> Result<Setting> {
    match attribute {
        MAX_DYNAMIC_SHARED_BYTES => Ok(Setting::MaxDynamicSharedBytes),
        SHARED_CARVEOUT => Ok(Setting::SharedCarveout),
        LARGE_CLUSTERS => Ok(Setting::LargeClusters),
        CLUSTER_POLICY => Ok(Setting::ClusterPolicy),
        CLUSTER_WIDTH => Ok(Setting::ClusterWidth),
        CLUSTER_HEIGHT => Ok(Setting::ClusterHeight),
        CLUSTER_DEPTH => Ok(Setting::ClusterDepth),
        _ => Err(invalid("there is no such attribute to set")),
    }
}

fn read(gpu: &Gpu, function: &Function, scope: Scope, attribute: u32) -> Result<i32> {
    let value = match attribute {
        MAX_THREADS => function.max_threads(gpu),
        SHARED_BYTES => function.static_shared_bytes()?,
        CONSTANT_BYTES => function.constant_bytes() as u32,
        LOCAL_BYTES => function.local_bytes()?,
        REGISTERS => function.registers(),
        PTX_VERSION => function.target_architecture(),
        BINARY_VERSION => gpu.architecture(),
        CACHES_GLOBALS_IN_L1 => 0,
        NEEDS_CLUSTER => function.declaration().bounds.needs_cluster.into(),
        _ => return Ok(function.get(gpu, scope, setting(attribute)?)?),
    };
    Ok(value.cast_signed())
}

/// `cudaFuncAttributes`, up to its reserved fields.
#[repr(C)]
struct RuntimeAttributes {
    sizes: [u64; 3],
    numbers: [i32; 13],
}

#[entry(cudaFuncGetAttributes)]
fn attributes(call: Call, out: Out<RuntimeAttributes>, function: FunctionHandle) -> Result {
    let (gpu, function) = (call.gpu()?, call.function(function)?);
    let values =
        (0..=CLUSTER_POLICY).map(|attribute| read(gpu, &function, Scope::Function, attribute));
    let values = values.collect::<Result<Vec<_>>>()?;
    let sizes = [SHARED_BYTES, CONSTANT_BYTES, LOCAL_BYTES].map(|at| values[at as usize] as u64);
    let numbers = [
        MAX_THREADS,
        REGISTERS,
        PTX_VERSION,
        BINARY_VERSION,
        CACHES_GLOBALS_IN_L1,
        MAX_DYNAMIC_SHARED_BYTES,
        SHARED_CARVEOUT,
        NEEDS_CLUSTER,
        CLUSTER_WIDTH,
        CLUSTER_HEIGHT,
        CLUSTER_DEPTH,
        CLUSTER_POLICY,
        LARGE_CLUSTERS,
    ];
    out.set(RuntimeAttributes { sizes, numbers: numbers.map(|at| values[at as usize]) })
}

#[entry(cuFuncGetAttribute)]
fn attribute(call: Call, out: Out<i32>, attribute: u32, function: FunctionHandle) -> Result {
    out.set(read(call.gpu()?, &*call.function(function)?, Scope::Function, attribute)?)
}

#[entry(cuKernelGetAttribute)]
fn kernel_attribute(
    call: Call,
    out: Out<i32>,
    attribute: u32,
    kernel: KernelHandle,
    device: Ordinal,
) -> Result {
    out.set(read(call.gpu()?, &*call.kernel_on(kernel, device)?, Scope::Library, attribute)?)
}

#[entry(cudaFuncSetAttribute, cuFuncSetAttribute)]
fn set_attribute(call: Call, function: FunctionHandle, attribute: u32, value: i32) -> Result {
    let scope = if FUNCTIONS.find(function).is_some() { Scope::Function } else { Scope::Library };
    Ok(call.function(function)?.set(call.gpu()?, scope, setting(attribute)?, value)?)
}

#[entry(cuKernelSetAttribute)]
fn set_kernel_attribute(
    call: Call,
    attribute: u32,
    value: i32,
    kernel: KernelHandle,
    device: Ordinal,
) -> Result {
    Ok(call.kernel_on(kernel, device)?.set(
        call.gpu()?,
        Scope::Library,
        setting(attribute)?,
        value,
    )?)
}

#[entry(cudaKernelSetAttributeForDevice)]
fn set_for_device(
    call: Call,
    kernel: KernelHandle,
    attribute: u32,
    value: i32,
    device: Ordinal,
) -> Result {
    set_kernel_attribute(call, attribute, value, kernel, device)
}

/// A preference changes no result, and a kernel's cannot be read back.
#[entry(cudaFuncSetCacheConfig, cuFuncSetCacheConfig)]
fn prefer_cache(call: Call, function: FunctionHandle, preference: u32) -> Result {
    call.function(function).and(check_cache_preference(preference)).map(drop)
}

#[entry(cuKernelSetCacheConfig)]
fn prefer_kernel_cache(
    call: Call,
    kernel: KernelHandle,
    preference: u32,
    device: Ordinal,
) -> Result {
    call.kernel_on(kernel, device).and(check_cache_preference(preference)).map(drop)
}

#[entry(cudaFuncSetSharedMemConfig, cuFuncSetSharedMemConfig)]
fn prefer_bank_size(call: Call, function: FunctionHandle, size: u32) -> Result {
    call.function(function).and(set_bank_size(call, size))
}

#[entry(cuFuncLoad)]
fn load(call: Call, function: FunctionHandle) -> Result {
    Ok(call.function(function)?.load()?)
}

#[entry(cuFuncIsLoaded)]
fn is_loaded(call: Call, out: Out<u32>, function: FunctionHandle) -> Result {
    out.set(call.function(function)?.is_loaded().into())
}

#[entry(cudaFuncGetName, cuFuncGetName)]
fn name(call: Call, out: Out<*const c_char>, function: FunctionHandle) -> Result {
    out.set(call.function(function)?.name().as_ptr())
}

fn describe_parameter(
    function: &Function,
    index: usize,
    offset: Out<u64>,
    bytes: Out<u64>,
) -> Result {
    let range = function.declaration().param_ranges().nth(index);
    let range = range.ok_or(invalid("the kernel has fewer parameters"))?;
    bytes.set_if_wanted(range.end - range.start);
    offset.set(range.start)
}

#[entry(cudaFuncGetParamInfo, cuFuncGetParamInfo)]
fn parameter(
    call: Call,
    function: FunctionHandle,
    index: usize,
    offset: Out<u64>,
    bytes: Out<u64>,
) -> Result {
    describe_parameter(&*call.function(function)?, index, offset, bytes)
}

#[entry(cuKernelGetParamInfo)]
fn kernel_parameter(
    call: Call,
    kernel: KernelHandle,
    index: usize,
    offset: Out<u64>,
    bytes: Out<u64>,
) -> Result {
    describe_parameter(&*call.kernel_on(kernel, call.device()?.id().into())?, index, offset, bytes)
}
