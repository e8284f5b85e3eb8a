//! Libraries and their kernels: code that is loaded once for every context.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};

use parking_lot::Mutex;
use warplift_device::{Code, Id, Library, LibraryKernel};

use super::function::{self, FUNCTIONS, FunctionHandle};
use super::jit::JitOptions;
use super::module::{MODULES, ModuleHandle, UNNAMED, describe_variable};
use super::prelude::*;
use super::{image, legacy_launch, registration};
use crate::contexts;

type LibraryHandle = Handle<Arc<Library>>;
pub(super) type KernelHandle = Handle<Arc<LibraryKernel>>;

pub(super) static LIBRARIES: Table<Arc<Library>> = Table::new();
pub(super) static KERNELS: Table<Arc<LibraryKernel>> = Table::new();

/// The one handle of each kernel that has been asked for, by library and name.
static KERNEL_HANDLES: Mutex<BTreeMap<Id, BTreeMap<CString, KernelHandle>>> =
    Mutex::new(BTreeMap::new());

pub(super) fn kernel_handle(library: &Arc<Library>, name: &CStr) -> KernelHandle {
    let new = || {
        let kernel = LibraryKernel::new(library.clone(), name);
        KERNELS.insert(kernel.id(), kernel)
    };
    *KERNEL_HANDLES.lock().entry(library.id()).or_default().entry(name.into()).or_insert_with(new)
}

/// Makes stale the handles of a library, its kernels, its modules and their functions.
pub(super) fn unload_everywhere(library: Id) {
    LIBRARIES.remove_where(|other| other.id() == library);
    for handle in KERNEL_HANDLES.lock().remove(&library).unwrap_or_default().into_values() {
        KERNELS.remove(handle).expect("every listed handle is in the table");
    }
    for module in contexts::all().iter().filter_map(|context| context.unload(library)) {
        MODULES.remove_where(|other| other.id() == module.id());
        FUNCTIONS.remove_where(|function| function.module() == module.id());
        legacy_launch::forget_module(module.id());
    }
}

/// A library's options, apart from those of the JIT, only let the driver save a copy or a look-up.
fn open(call: Call, name: &str, image: &[u8], options: &[u32]) -> Result<LibraryHandle> {
    ensure(options.iter().all(|&option| option <= 1), "there is no such library option")?;
    let library = Library::new(Code::read(call.gpu()?, name, image)?);
    Ok(LIBRARIES.insert(library.id(), library))
}

#[entry(cudaLibraryLoadData, cuLibraryLoadData)]
fn load(
    call: Call,
    out: Out<LibraryHandle>,
    image: Text,
    jit_keys: In<u32>,
    jit_values: Out<u64>,
    jit_count: u32,
    keys: In<u32>,
    _values: Address,
    count: u32,
) -> Result {
    let jit = JitOptions::read(jit_count, jit_keys, jit_values)?;
    out.set_with(|| {
        jit.conclude(open(call, UNNAMED, image::at(image)?, keys.array(count as usize)?))
    })
}

#[entry(cudaLibraryLoadFromFile, cuLibraryLoadFromFile)]
fn load_file(
    call: Call,
    out: Out<LibraryHandle>,
    path: Text,
    jit_keys: In<u32>,
    jit_values: Out<u64>,
    jit_count: u32,
    keys: In<u32>,
    _values: Address,
    count: u32,
) -> Result {
    let jit = JitOptions::read(jit_count, jit_keys, jit_values)?;
    let (name, image) = image::from_file(path)?;
    out.set_with(|| jit.conclude(open(call, &name, &image, keys.array(count as usize)?)))
}

#[entry(cudaLibraryUnload, cuLibraryUnload)]
fn unload(_: Call, library: LibraryHandle) -> Result {
    LIBRARIES.get(library).map(|library| unload_everywhere(library.id()))
}

#[entry(cudaLibraryGetKernel, cuLibraryGetKernel)]
fn get_kernel(call: Call, out: Out<KernelHandle>, library: LibraryHandle, name: Text) -> Result {
    let (library, name) = (LIBRARIES.get(library)?, name.get()?);
    library.check_has_kernel(call.gpu()?, name)?;
    out.set(kernel_handle(&library, name))
}

#[entry(cudaLibraryGetKernelCount, cuLibraryGetKernelCount)]
fn kernel_count(call: Call, out: Out<u32>, library: LibraryHandle) -> Result {
    out.set(LIBRARIES.get(library)?.kernel_names(call.gpu()?)?.len() as u32)
}

#[entry(cudaLibraryEnumerateKernels, cuLibraryEnumerateKernels)]
fn kernels(call: Call, out: Out<KernelHandle>, capacity: u32, library: LibraryHandle) -> Result {
    let library = LIBRARIES.get(library)?;
    let names = library.kernel_names(call.gpu()?)?;
    out.set_all(names.iter().take(capacity as usize).map(|name| kernel_handle(&library, name)))
}

#[entry(cuLibraryGetModule)]
fn get_module(call: Call, out: Out<ModuleHandle>, library: LibraryHandle) -> Result {
    let module = call.context()?.module(&LIBRARIES.get(library)?)?;
    out.set(MODULES.insert(module.id(), module))
}

#[entry(cudaLibraryGetGlobal, cudaLibraryGetManaged, cuLibraryGetGlobal, cuLibraryGetManaged)]
fn get_variable(
    call: Call,
    start: Out<Address>,
    bytes: Out<u64>,
    library: LibraryHandle,
    name: Text,
) -> Result {
    describe_variable(&*call.context()?.module(&LIBRARIES.get(library)?)?, name, start, bytes)
}

#[entry(cuKernelGetName)]
fn kernel_name(_: Call, out: Out<*const c_char>, kernel: KernelHandle) -> Result {
    out.set(KERNELS.get(kernel)?.name().as_ptr())
}

#[entry(cuKernelGetLibrary)]
fn kernel_library(_: Call, out: Out<LibraryHandle>, kernel: KernelHandle) -> Result {
    let library = KERNELS.get(kernel)?.library().clone();
    out.set(LIBRARIES.insert(library.id(), library))
}

#[entry(cuKernelGetFunction, cudaGetFuncBySymbol)]
fn kernel_function(call: Call, out: Out<FunctionHandle>, kernel: FunctionHandle) -> Result {
    out.set(function::handle_of(call.function(kernel)?))
}

#[entry(cudaGetKernel, __cudaGetKernel)]
fn compiled_in_kernel(_: Call, out: Out<KernelHandle>, stub: Address) -> Result {
    let unknown = Error::new(Status::INVALID_DEVICE_FUNCTION, "the address is not a kernel's");
    out.set(registration::kernel(stub).ok_or(unknown)?)
}
