//! Takes over the copies of NVIDIA's CUDA runtime that preloading cannot displace.
//!
//! nvcc links cudart statically by default, and some programs `dlopen` it by its full path. Calls
//! to such a copy never pass through the dynamic loader, so we find its entry points by their
//! symbols and overwrite each with a jump to ours, before the code around it first runs.

pub(crate) mod clients;
mod libraries;
mod loaded;
mod patch;
mod symbols;

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{io, panic};

use warplift_fatbin::MappedFile;

use self::loaded::{LoadedObject, Snapshot};
use self::patch::Patch;
use self::symbols::Function;
use crate::error::{Error, Result, Volume};
use crate::status::Status;
use crate::{exports, failure};

/// `cudaErrorNotSupported`.
const NOT_SUPPORTED: c_int = 801;

/// Every cudart holds this text, stripped or not. NVRTC and nvJitLink do not.
const CUDART_TEXT: &[u8] = b"cudaErrorInsufficientDriver";

/// The files whose copy of cudart now leads to the shim.
static TAKEN_OVER: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// A loaded file that holds the runtime of CUDA 11 or earlier.
static OLD_RUNTIME: OnceLock<PathBuf> = OnceLock::new();

/// An old runtime's functions have our names, with other arguments and other structures.
pub(crate) fn check_runtime_release() -> Result {
    let Some(path) = OLD_RUNTIME.get() else { return Ok(()) };
    let reason = format!(
        "{} holds the runtime of CUDA 11 or earlier; rebuild the program with CUDA 12 or 13",
        path.display()
    );
    Err(Error::new(Status::NOT_SUPPORTED, reason).at(Volume::Failure))
}

/// A program built with `-pg` has a `__gmon_start__` of its own, so we also look when we load.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

/// The profiler's hook, which every object calls after relocation and before its constructors.
///
/// Our own constructor would be too late for libraries: theirs register kernels before it runs.
#[unsafe(no_mangle)]
pub extern "C" fn __gmon_start__() {
    on_load();
}

extern "C" fn on_load() {
    // SAFETY: libc gives each thread a valid `errno`.
    let errno = unsafe { libc::__errno_location().read() };
    if panic::catch_unwind(take_over_new_objects).is_err() {
        failure::report(&"internal error while looking for a CUDA runtime to take over");
    }
    // SAFETY: as above. C promises programs that `errno` starts as zero.
    unsafe { libc::__errno_location().write(errno) };
}

/// Explains a call to `cuGetExportTable`, the first thing that NVIDIA's runtime needs to start.
///
/// This is where a stripped cudart is reported, since programs load many that they never use.
pub(crate) fn export_table_requested(return_address: usize) {
    static EXPLAINED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

    let objects = Snapshot::take().objects;
    let Some(caller) = objects.iter().find(|object| object.contains(return_address)) else {
        return;
    };
    let path = caller.display_path();
    if !EXPLAINED.lock().unwrap_or_else(PoisonError::into_inner).insert(path.clone()) {
        return;
    }
    if let Some(library) = clients::missing_library(caller) {
        return failure::report(&format_args!(
            "the program called into {library}, which warplift does not supply ({}); \
             docs/frameworks.md lists the libraries that it does",
            path.display()
        ));
    }
    // Then it is the program itself that asks.
    if TAKEN_OVER.lock().unwrap_or_else(PoisonError::into_inner).contains(&path) {
        return;
    }
    let problem = match caller.open() {
        None => {
            "holds a CUDA runtime that warplift cannot take over, because the file is \
                 unreadable or has changed since it was loaded"
        }
        // NVIDIA's compilers ask too, and carry on when they are refused.
        Some(file) if !symbols::contains(&file, CUDART_TEXT) => return,
        Some(file) if symbols::of_cudart(&file).is_empty() => {
            "holds a static CUDA runtime whose symbols were stripped, so warplift cannot run its \
             kernels; link it with `-cudart shared`, or keep the symbols (no `-s`; `strip -g` is \
             fine). NVIDIA's own libraries are built so and cannot run"
        }
        Some(_) => {
            "entered NVIDIA's CUDA runtime before warplift could take it over; start it with \
             `warplift run`, or link it with `-cudart shared`"
        }
    };
    failure::report(&format_args!("{} {problem}", path.display()));
}

fn take_over_new_objects() {
    /// The load addresses already examined, and how many objects had been unloaded by then.
    static SEEN: Mutex<(BTreeSet<usize>, u64)> = Mutex::new((BTreeSet::new(), 0));

    let (seen, unloads) = &mut *SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    let snapshot = Snapshot::take();
    if *unloads != snapshot.unloads {
        // A new object may now lie where an old one did.
        seen.clear();
        *unloads = snapshot.unloads;
    }
    for object in snapshot.objects {
        let is_ours = object.contains(take_over_new_objects as *const () as usize);
        if seen.insert(object.base())
            && !is_ours
            && let Some(file) = object.open()
        {
            let path = || object.display_path().display().to_string();
            if let Err(error) = take_over(&object, &file) {
                failure::report(&format_args!(
                    "cannot patch the CUDA runtime in {}: {error}; link it with `-cudart shared`",
                    path()
                ));
            }
            if let Err(error) = libraries::take_over(&object, &file) {
                failure::report(&format_args!("cannot patch {}: {error}", path()));
            }
        }
    }
}

fn take_over(object: &LoadedObject, file: &MappedFile) -> io::Result<()> {
    let functions = symbols::of_cudart(file);
    // Some names changed their signatures in CUDA 13, which also dropped this one.
    let is_12 = functions.iter().any(|function| function.name == "cudaGetDeviceProperties_v2");
    let ours = |function: &Function| {
        exports::address_in_release(if is_12 { 12 } else { 13 }, function.name)
    };
    let address = |function: &Function| object.base().wrapping_add(function.offset);
    let known = functions.iter().filter(|function| ours(function).is_some());
    let internal = known.clone().filter(|function| function.name.starts_with("__cuda"));
    let (Some(first), Some(last)) = (internal.map(address).min(), known.map(address).max()) else {
        return Ok(());
    };

    // Texture references went with CUDA 12.
    if !is_12 && functions.iter().any(|function| function.name == "__cudaRegisterTexture") {
        OLD_RUNTIME.get_or_init(|| object.display_path());
    }
    TAKEN_OVER.lock().unwrap_or_else(PoisonError::into_inner).insert(object.display_path());

    // cudart is linked in one piece. An unknown function outside it is the program's own, though
    // known ones lie there too: its headers define a few inline.
    let patches = functions.iter().filter_map(|function| match ours(function) {
        Some(target) => Some(Patch::jump(address(function), target)),
        None => Some(Patch::jump_with_name(address(function), refuse, function.name))
            .filter(|patch| patch.bytes() <= function.bytes)
            .filter(|_| (first..=last).contains(&address(function))),
    });
    // SAFETY: the symbols are those of the loaded object, so each patch starts a function. cudart
    // gives each entry point 16 bytes or more, and longer patches were measured above.
    unsafe { patch::apply(patches.collect()) }
}

/// Takes the place of an entry point from a later cudart than we know. It may be one that launches.
///
/// # Safety
///
/// `name` must be a C string.
unsafe extern "C" fn refuse(name: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    failure::report(&format_args!("the program called {name}, which warplift does not support"));
    NOT_SUPPORTED
}
