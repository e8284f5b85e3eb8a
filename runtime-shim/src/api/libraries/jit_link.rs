//! nvJitLink, whose result here is PTX in place of a cubin.
//!
//! NVIDIA's library still checks the options, and turns LTO IR into PTX. Our own linker takes that
//! and every other input.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::{fs, mem, ptr};

use parking_lot::Mutex;
use warplift_device::Linker;

use super::super::jit::refused;
use super::super::prelude::*;
use crate::error::Volume;

/// `nvJitLinkResult`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
struct Outcome(i32);

impl Outcome {
    const SUCCESS: Outcome = Outcome(0);
    const INVALID_INPUT: Outcome = Outcome(3);
    const PTX_COMPILE: Outcome = Outcome(4);
    const INTERNAL: Outcome = Outcome(6);
}

const LTO_IR: u32 = 3;
const OBJECT: u32 = 5;
const LIBRARY: u32 = 6;
const ANY: u32 = 10;
const LTO_IR_MAGIC: [u8; 4] = 0x7f4e_43ed_u32.to_le_bytes();

/// NVIDIA's `nvJitLinkHandle`, which the program holds too.
type LinkHandle = usize;

/// The two calls that read out a text: one for its size, and one for its bytes.
type Reader = (
    extern "C" fn(LinkHandle, *mut usize) -> Outcome,
    extern "C" fn(LinkHandle, *mut u8) -> Outcome,
);

/// NVIDIA's own functions.
#[derive(Clone, Copy)]
struct Nvidia {
    create: extern "C" fn(Out<LinkHandle>, u32, *const *const c_char) -> Outcome,
    destroy: extern "C" fn(Out<LinkHandle>) -> Outcome,
    add: extern "C" fn(LinkHandle, u32, *const u8, usize, *const c_char) -> Outcome,
    complete: extern "C" fn(LinkHandle) -> Outcome,
    ptx: Reader,
    error_log: Reader,
    info_log: Reader,
}

static NVIDIA: Mutex<Option<Nvidia>> = Mutex::new(None);
static LINKS: Mutex<BTreeMap<LinkHandle, Arc<Mutex<Link>>>> = Mutex::new(BTreeMap::new());

/// What the options ask for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Cubin,
    OptimizedCubin,
    /// NVIDIA's library does all of this.
    OptimizedPtx,
}

struct Link {
    nvidia: Nvidia,
    handle: LinkHandle,
    goal: Goal,
    /// Whether NVIDIA's library has been given anything.
    has_lto_ir: bool,
    linker: Linker,
    image: Option<Vec<u8>>,
    errors: String,
}

/// Notes where NVIDIA's functions are, unless `original` fails to find one.
///
/// # Safety
///
/// `original` must give the code of the function of nvJitLink's that it is asked for.
#[allow(clippy::missing_transmute_annotations, reason = "the fields give the types")]
pub(crate) unsafe fn adopt(original: &dyn Fn(&str) -> Option<usize>) -> Option<()> {
    let find = |name: &str| original(&format!("nvJitLink{name}"));
    // SAFETY: the caller's promise, and the types are those of `nvJitLink.h`.
    let nvidia = unsafe {
        let reader = |text: &str| -> Option<Reader> {
            let (size, bytes) = (find(&format!("Get{text}Size"))?, find(&format!("Get{text}"))?);
            Some((mem::transmute(size), mem::transmute(bytes)))
        };
        Nvidia {
            create: mem::transmute(find("Create")?),
            destroy: mem::transmute(find("Destroy")?),
            add: mem::transmute(find("AddData")?),
            complete: mem::transmute(find("Complete")?),
            ptx: reader("LinkedPtx")?,
            error_log: reader("ErrorLog")?,
            info_log: reader("InfoLog")?,
        }
    };
    *NVIDIA.lock() = Some(nvidia);
    Some(())
}

/// What takes the place of the function called `name`.
pub(crate) fn address_of(name: &str) -> Option<usize> {
    let function = match name.strip_prefix("nvJitLink")? {
        "Create" => create as *const (),
        "Destroy" => destroy as _,
        "AddData" => add_data as _,
        "AddFile" => add_file as _,
        "Complete" => complete as _,
        "GetLinkedCubinSize" => size::<CUBIN> as _,
        "GetLinkedCubin" => bytes::<CUBIN> as _,
        "GetLinkedPtxSize" => size::<PTX> as _,
        "GetLinkedPtx" => bytes::<PTX> as _,
        "GetErrorLogSize" => size::<ERROR_LOG> as _,
        "GetErrorLog" => bytes::<ERROR_LOG> as _,
        "GetInfoLogSize" => size::<INFO_LOG> as _,
        "GetInfoLog" => bytes::<INFO_LOG> as _,
        _ => return None,
    };
    Some(function as usize)
}

/// Runs `body` as any entry point is run, and gives the link's log what it fails with.
fn with_link(
    name: &'static str,
    handle: LinkHandle,
    body: impl Fn(Call, &mut Link) -> Result<Outcome>,
) -> Outcome {
    let Some(link) = LINKS.lock().get(&handle).cloned() else { return Outcome::INVALID_INPUT };
    let outcome = std::cell::Cell::new(Outcome::SUCCESS);
    let status = super::run(name, &[("handle", &handle)], &|call| {
        let link = &mut *link.lock();
        body(call, link).map(|it| outcome.set(it)).map_err(|error| {
            link.errors += &format!("error: {}\n", error.reason);
            let error = refused(error);
            if error.volume == Volume::Warning { error.at(Volume::Quiet) } else { error }
        })
    });
    match status {
        Status::SUCCESS => outcome.get(),
        Status::INVALID_PTX | Status::UNSUPPORTED_PTX_VERSION => Outcome::PTX_COMPILE,
        Status::INVALID_SOURCE | Status::UNKNOWN => Outcome::INTERNAL,
        _ => Outcome::INVALID_INPUT,
    }
}

extern "C" fn create(out: Out<LinkHandle>, count: u32, options: In<Text>) -> Outcome {
    let Some(nvidia) = *NVIDIA.lock() else { return Outcome::INTERNAL };
    let options = options.array(count as usize);
    let options: Result<Vec<&CStr>> =
        options.and_then(|options| options.iter().map(|option| option.get()).collect());
    let Ok(mut options) = options else { return Outcome::INVALID_INPUT };
    let goal = match [c"-lto", c"-ptx"].map(|option| options.contains(&option)) {
        [false, _] => Goal::Cubin,
        [true, false] => Goal::OptimizedCubin,
        [true, true] => Goal::OptimizedPtx,
    };
    options.extend((goal == Goal::OptimizedCubin).then_some(c"-ptx"));
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let outcome = (nvidia.create)(out, options.len() as u32, options.as_ptr());
    // Even after a bad option there is a handle, through which the log is read.
    if let Ok(handle) = out.as_input().get() {
        let (linker, image, errors) = Default::default();
        let link = Link { nvidia, handle, goal, has_lto_ir: false, linker, image, errors };
        LINKS.lock().insert(handle, Arc::new(Mutex::new(link)));
    }
    outcome
}

extern "C" fn destroy(handle: Out<LinkHandle>) -> Outcome {
    let link = handle.as_input().get().ok().and_then(|handle| LINKS.lock().remove(&handle));
    link.map_or(Outcome::INVALID_INPUT, |link| (link.lock().nvidia.destroy)(handle))
}

extern "C" fn add_data(
    handle: LinkHandle,
    kind: u32,
    data: In<u8>,
    bytes: usize,
    name: Text,
) -> Outcome {
    with_link("nvJitLinkAddData", handle, |call, link| {
        link.add(call, kind, data.array(bytes)?, name.get().unwrap_or(c"<input in memory>"))
    })
}

extern "C" fn add_file(handle: LinkHandle, kind: u32, path: Text) -> Outcome {
    with_link("nvJitLinkAddFile", handle, |call, link| {
        let path = path.get()?;
        let data = fs::read(OsStr::from_bytes(path.to_bytes())).map_err(|error| {
            Error::new(Status::FILE_NOT_FOUND, format!("cannot read {path:?}: {error}"))
        })?;
        link.add(call, kind, &data, path)
    })
}

extern "C" fn complete(handle: LinkHandle) -> Outcome {
    with_link("nvJitLinkComplete", handle, |call, link| {
        if link.has_lto_ir {
            let outcome = (link.nvidia.complete)(handle);
            if outcome != Outcome::SUCCESS || link.goal == Goal::OptimizedPtx {
                return Ok(outcome);
            }
            let ptx = link.read(link.nvidia.ptx).ok_or(invalid("the LTO IR gave no PTX"))?;
            link.linker.add(call.gpu()?, "<optimised at link time>", &ptx)?;
        }
        link.image = Some(link.linker.finish()?);
        Ok(Outcome::SUCCESS)
    })
}

const CUBIN: u8 = 0;
const PTX: u8 = 1;
const ERROR_LOG: u8 = 2;
const INFO_LOG: u8 = 3;

extern "C" fn size<const WHICH: u8>(handle: LinkHandle, out: Out<usize>) -> Outcome {
    with_link("nvJitLinkGetSize", handle, |_, link| {
        out.set(link.result(WHICH)?.len()).map(|()| Outcome::SUCCESS)
    })
}

extern "C" fn bytes<const WHICH: u8>(handle: LinkHandle, out: Out<u8>) -> Outcome {
    with_link("nvJitLinkGet", handle, |_, link| {
        out.set_all(link.result(WHICH)?).map(|()| Outcome::SUCCESS)
    })
}

impl Link {
    fn add(&mut self, call: Call, kind: u32, data: &[u8], name: &CStr) -> Result<Outcome> {
        let is_lto_ir = kind == LTO_IR || data.starts_with(&LTO_IR_MAGIC);
        if !is_lto_ir && self.goal != Goal::OptimizedPtx {
            let is_of_host = warplift_fatbin::is_host_file(data);
            let (gpu, name) = (call.gpu()?, name.to_string_lossy());
            let added = match kind {
                OBJECT | LIBRARY => self.linker.add_host_file(gpu, &name, data),
                ANY if is_of_host => self.linker.add_host_file(gpu, &name, data),
                _ => self.linker.add(gpu, &name, data),
            };
            match added.map_err(Error::from) {
                // A fat binary with no PTX may still have LTO IR.
                Err(error)
                    if error.status == Status::NO_KERNEL_IMAGE
                        && self.goal == Goal::OptimizedCubin => {}
                added => return added.map(|()| Outcome::SUCCESS),
            }
        }
        self.has_lto_ir = true;
        Ok((self.nvidia.add)(self.handle, kind, data.as_ptr(), data.len(), name.as_ptr()))
    }

    fn result(&self, which: u8) -> Result<Vec<u8>> {
        let result = match which {
            CUBIN => self.image.clone(),
            PTX => self.read(self.nvidia.ptx),
            ERROR_LOG if !self.errors.is_empty() => Some([self.errors.as_bytes(), &[0]].concat()),
            ERROR_LOG => self.read(self.nvidia.error_log),
            _ => self.read(self.nvidia.info_log),
        };
        result.ok_or(invalid("the link has no such result"))
    }

    fn read(&self, (size, bytes): Reader) -> Option<Vec<u8>> {
        let mut length = 0;
        (size(self.handle, ptr::from_mut(&mut length)) == Outcome::SUCCESS).then_some(())?;
        // A log's size leaves out its NUL in some releases.
        let mut text = vec![0; length + 1];
        (length == 0 || bytes(self.handle, text.as_mut_ptr()) == Outcome::SUCCESS).then_some(())?;
        text.truncate(length);
        Some(text)
    }
}
