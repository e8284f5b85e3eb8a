//! The calls with which nvcc's generated code announces a program's fat binaries.
//!
//! They run before `main`, in programs that may never use the GPU, so they only take notes.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::{env, mem};

use parking_lot::RwLock;
use warplift_device::{Code, CodeError, Function, Library};

use super::image::Wrapper;
use super::library::{KernelHandle, kernel_handle, unload_everywhere};
use super::prelude::*;
use crate::arguments::Kept;
use crate::call::api_call;
use crate::process;
use crate::takeover::clients;

/// What nvcc's code holds for a fat binary. It writes through it, so it is a real pointer.
type BinaryHandle = *mut u64;

#[derive(Default)]
struct Registry {
    binaries: BTreeMap<u64, Binary>,
    /// The library and name of each kernel and variable, by its address on the host.
    kernels: BTreeMap<u64, (Arc<Library>, Kept<Text>)>,
    variables: BTreeMap<u64, (Arc<Library>, Kept<Text>)>,
}

struct Binary {
    library: Arc<Library>,
    /// The host addresses of its kernels and variables.
    symbols: Vec<u64>,
    /// The pointers through which host code reaches its managed variables, with their names.
    managed: Vec<Kept<(Out<Address>, Text)>>,
    _handle: Box<u64>,
}

static REGISTRY: RwLock<Registry> = RwLock::new(Registry {
    binaries: BTreeMap::new(),
    kernels: BTreeMap::new(),
    variables: BTreeMap::new(),
});

/// The kernel whose launch stub is at `stub`.
pub(super) fn kernel(stub: Address) -> Option<KernelHandle> {
    let registry = REGISTRY.read();
    let (library, name) = registry.kernels.get(&stub.0)?;
    Some(kernel_handle(library, name.get().get().ok()?))
}

/// The launch stub of a compiled-in kernel.
pub(super) fn stub_of(function: &Function) -> Option<Address> {
    let registry = REGISTRY.read();
    let (&stub, _) = registry.kernels.iter().find(|(_, (library, name))| {
        library.id() == function.library().id() && name.get().get().ok() == Some(function.name())
    })?;
    Some(Address(stub))
}

/// The variable whose stand-in on the host is at `symbol`.
pub(super) fn variable(symbol: Address) -> Option<(Arc<Library>, CString)> {
    let registry = REGISTRY.read();
    let (library, name) = registry.variables.get(&symbol.0)?;
    Some((library.clone(), name.get().get().ok()?.to_owned()))
}

fn keep<T: Copy>(value: T) -> Kept<T> {
    // SAFETY: what is registered is static data of an object that unregisters it before unloading.
    unsafe { Kept::new(value) }
}

#[entry(__cudaRegisterFatBinary)]
extern "C" fn register_binary(wrapper: In<Wrapper>) -> BinaryHandle {
    let wrapper = keep(wrapper);
    let library = Library::deferred(move |gpu| {
        let name = file_holding(wrapper.get().address());
        let images = wrapper.get().get().and_then(Wrapper::images);
        let images =
            images.map_err(|error| CodeError::InvalidImage(format!("{name}: {}", error.reason)))?;
        if let Some(advice) = clients::pytorch_without_ptx(&name, &images) {
            Err(CodeError::NoPtx(advice.to_owned()))?;
        }
        let code = Code::read_units(gpu, &name, &images)?;
        Ok(match wrapper.get().get().ok().and_then(Wrapper::linked_image) {
            Some(linked) => code.with_registers_from(gpu, linked),
            None => code,
        })
    });
    let mut cell = Box::new(0);
    let handle: BinaryHandle = &raw mut *cell;
    let binary = Binary { library, symbols: Vec::new(), managed: Vec::new(), _handle: cell };
    REGISTRY.write().binaries.insert(handle as u64, binary);
    handle
}

/// The program or library that `address` is in.
fn file_holding(address: Address) -> String {
    // SAFETY: `dladdr` only compares the address, and fills in a plain structure whose name, if
    // it is not null, is the loader's own string.
    let name = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr(address.0 as _, &mut info);
        (!info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))
    };
    name.map_or_else(
        || env::args_os().next().unwrap_or_default().display().to_string(),
        |name| name.to_string_lossy().into(),
    )
}

/// Nothing is loaded before it is used, so there is nothing to finish.
#[entry(__cudaRegisterFatBinaryEnd)]
extern "C" fn end_binary(_binary: BinaryHandle) {}

#[entry(__cudaUnregisterFatBinary)]
extern "C" fn unregister_binary(binary: BinaryHandle) {
    // The parent's threads may have held any lock at the fork.
    if process::is_forked() {
        return;
    }
    let mut registry = REGISTRY.write();
    let Some(binary) = registry.binaries.remove(&(binary as u64)) else { return };
    let Registry { kernels, variables, .. } = &mut *registry;
    for symbols in [kernels, variables] {
        for address in &binary.symbols {
            if symbols.get(address).is_some_and(|(library, _)| library.id() == binary.library.id())
            {
                symbols.remove(address);
            }
        }
    }
    drop(registry);
    unload_everywhere(binary.library.id());
}

#[entry(__cudaRegisterFunction)]
extern "C" fn register_kernel(binary: BinaryHandle, stub: Address, _alias: Text, name: Text) {
    let Registry { binaries, kernels, .. } = &mut *REGISTRY.write();
    if let Some(binary) = binaries.get_mut(&(binary as u64)) {
        binary.symbols.push(stub.0);
        // Every unit that instantiates a template registers the one stub that the linker kept.
        kernels.entry(stub.0).or_insert((binary.library.clone(), keep(name)));
    }
}

#[entry(__cudaRegisterVar)]
extern "C" fn register_variable(binary: BinaryHandle, symbol: Address, _alias: Text, name: Text) {
    let Registry { binaries, variables, .. } = &mut *REGISTRY.write();
    if let Some(binary) = binaries.get_mut(&(binary as u64)) {
        binary.symbols.push(symbol.0);
        variables.entry(symbol.0).or_insert((binary.library.clone(), keep(name)));
    }
}

#[entry(__cudaRegisterManagedVar)]
extern "C" fn register_managed(
    binary: BinaryHandle,
    pointer: Out<Address>,
    _alias: Text,
    name: Text,
) {
    if let Some(binary) = REGISTRY.write().binaries.get_mut(&(binary as u64)) {
        binary.managed.push(keep((pointer, name)));
    }
}

/// Called before host code first touches a managed variable. Returns whether it now can.
#[entry(__cudaInitModule)]
extern "C" fn bind_managed(binary: BinaryHandle) -> bool {
    let bind = |call: Call| {
        let registry = REGISTRY.read();
        let binary =
            registry.binaries.get(&(binary as u64)).ok_or(invalid("it is not registered"))?;
        let module = call.context()?.module(&binary.library)?;
        let mut managed = binary.managed.iter().map(Kept::get);
        managed.try_for_each(|(pointer, name)| {
            pointer.set(Address(module.variable(name.get()?)?.start))
        })
    };
    api_call(Call::named("__cudaInitModule"), &[], &bind) == Status::SUCCESS
}
