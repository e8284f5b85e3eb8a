//! Changes to the libraries around CUDA, made as each is loaded.
//!
//! Patching the real library serves every way of reaching it: linking, `dlopen` by name or by
//! path, and `dlsym`. It also leaves in place the private symbols that its siblings link against.

use std::ffi::{CStr, c_int};
use std::{io, mem};

use warplift_fatbin::MappedFile;

use super::loaded::LoadedObject;
use super::patch::{self, Patch};
use super::symbols::{self, Function};
use crate::api::libraries::{self as stand_ins, jit_link};

/// Functions start on these boundaries, so what follows a short one up to the next is padding.
const FUNCTION_ALIGNMENT: usize = 16;

/// `at::Context::userEnabledCuDNN` and `userEnabledCuDNNSDP`, which PyTorch asks before it
/// prefers cuDNN to its own kernels.
const PYTORCH_WANTS_CUDNN: [&str; 2] =
    ["_ZNK2at7Context16userEnabledCuDNNEv", "_ZNK2at7Context19userEnabledCuDNNSDPEv"];

/// cuBLAS's functions that need no GPU, and stay NVIDIA's.
const CUBLAS_HOST_ONLY: [&str; 6] =
    ["GetVersion", "GetProperty", "GetCudartVersion", "GetStatus", "Logger", "HeuristicsCache"];

pub(super) fn take_over(object: &LoadedObject, file: &MappedFile) -> io::Result<()> {
    let address = |function: &Function| object.base().wrapping_add(function.offset);
    let patches = match &*object.stem() {
        "libcublas" | "libcublasLt" => cublas(&symbols::exported(file, "cublas"), address),
        "libnvrtc" => nvrtc(&symbols::exported(file, "nvrtcGet"), address),
        "libnvJitLink" => nvjitlink(&symbols::exported(file, ""), address),
        "libtorch_cpu" => pytorch(&symbols::exported(file, "_ZNK2at7Context"), address),
        _ => return Ok(()),
    };
    let fits = |(function, patch): &(Function, Patch)| {
        let start = address(function);
        start + patch.bytes() <= (start + function.bytes).next_multiple_of(FUNCTION_ALIGNMENT)
    };
    if let Some((function, _)) = patches.iter().find(|patch| !fits(patch)) {
        return Err(io::Error::other(format!("{} is too short", function.name)));
    }
    // SAFETY: each patch starts a function of the loaded object and fits in it, and nothing has
    // called into an object whose constructors have not run.
    unsafe { patch::apply(patches.into_iter().map(|(_, patch)| patch).collect()) }
}

type Patches<'a> = Vec<(Function<'a>, Patch)>;

/// Sends each function to its stand-in, or to a refusal.
fn cublas<'a>(functions: &[Function<'a>], address: impl Fn(&Function) -> usize) -> Patches<'a> {
    let needs_gpu = |name: &str| !CUBLAS_HOST_ONLY.iter().any(|part| name.contains(part));
    let patch = |function: &Function| match stand_ins::address_of(function.name) {
        Some(ours) => Patch::jump(address(function), ours),
        None => Patch::call(address(function), refuse_caller),
    };
    let functions = functions.iter().filter(|function| needs_gpu(function.name));
    functions.map(|function| (*function, patch(function))).collect()
}

/// Takes the return address that a patch's call pushed, which tells which function was entered.
#[unsafe(naked)]
extern "C" fn refuse_caller() -> c_int {
    extern "C" fn refuse(patched: usize) -> c_int {
        // SAFETY: `dladdr` fills in a plain structure, whose name is null or the loader's string.
        let name = unsafe {
            let mut info: libc::Dl_info = mem::zeroed();
            libc::dladdr(patched as _, &mut info);
            if info.dli_sname.is_null() { c"cuBLAS" } else { CStr::from_ptr(info.dli_sname) }
        };
        stand_ins::cublas::refuse(&name.to_string_lossy())
    }
    std::arch::naked_asm!("pop rdi", "sub rdi, {}", "jmp {}", const patch::CALL.len(), sym refuse)
}

/// Answers a request for a cubin with the PTX that it was made from, which loads wherever a cubin
/// would.
fn nvrtc<'a>(functions: &[Function<'a>], address: impl Fn(&Function) -> usize) -> Patches<'a> {
    let named = |name: String| functions.iter().find(|function| function.name == name);
    let redirect = |suffix| {
        let cubin = named(format!("nvrtcGetCUBIN{suffix}"))?;
        let ptx = named(format!("nvrtcGetPTX{suffix}"))?;
        Some((*cubin, Patch::jump(address(cubin), address(ptx))))
    };
    ["", "Size"].into_iter().filter_map(redirect).collect()
}

/// Each export is one jump, so its destination remains as the way into NVIDIA's own code.
fn nvjitlink<'a>(functions: &[Function<'a>], address: impl Fn(&Function) -> usize) -> Patches<'a> {
    // `__nvJitLinkCreate_13_0` is `nvJitLinkCreate` as one release's header names it.
    let plain = |function: &Function<'a>| function.name.trim_start_matches('_').split('_').next();
    let original = |name: &str| {
        let function = functions.iter().find(|function| plain(function) == Some(name))?;
        // SAFETY: it is the start of a loaded function.
        unsafe { patch::destination_of_jump(address(function)) }
    };
    // SAFETY: `original` gives the code of the function that is named.
    if unsafe { jit_link::adopt(&original) }.is_none() {
        return Vec::new();
    }
    let patch = |function: &Function<'a>| {
        Some((*function, Patch::jump(address(function), jit_link::address_of(plain(function)?)?)))
    };
    functions.iter().filter_map(patch).collect()
}

/// Steers PyTorch to its own kernels for convolutions, batch norm, RNNs and attention.
fn pytorch<'a>(functions: &[Function<'a>], address: impl Fn(&Function) -> usize) -> Patches<'a> {
    let questions = functions.iter().filter(|it| PYTORCH_WANTS_CUDNN.contains(&it.name));
    questions.map(|function| (*function, Patch::return_false(address(function)))).collect()
}
