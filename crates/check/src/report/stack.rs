//! The host's calls at some moment.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::{env, mem, ptr};

use super::Frame;

/// Enough to get through warplift's own frames and a library's, to the program's.
const MAX_FRAMES: usize = 48;

/// Asks `dladdr1` for a [`LinkMap`].
const RTLD_DL_LINKMAP: i32 = 2;

/// The start of the loader's record of an object.
#[repr(C)]
struct LinkMap {
    bias: u64,
    /// Empty for the program itself.
    path: *const c_char,
}

/// Return addresses, from the innermost.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Stack(Arc<[u64]>);

impl Stack {
    pub fn capture() -> Stack {
        let mut addresses = [ptr::null_mut::<c_void>(); MAX_FRAMES];
        // SAFETY: the buffer has that many entries.
        let count = unsafe { libc::backtrace(addresses.as_mut_ptr(), MAX_FRAMES as i32) };
        Stack(addresses[..count as usize].iter().map(|&address| address as u64).collect())
    }

    /// The calls outside warplift, each with its object's path if that is a library.
    fn outside(&self) -> impl Iterator<Item = (Option<&OsStr>, u64)> {
        let own = object_at(Stack::capture as *const () as u64).map(|(_, bias)| bias);
        let calls = self.0.iter().filter_map(|&after| Some((after - 1, object_at(after - 1)?)));
        let calls = calls.skip_while(move |&(_, (_, bias))| Some(bias) == own);
        calls
            .map(|(address, (path, bias))| (Some(path).filter(|it| !it.is_empty()), address - bias))
    }

    pub fn frames(&self) -> Vec<Frame> {
        let program = env::current_exe().unwrap_or_default();
        let frame = |(library, address): (Option<&OsStr>, u64)| Frame {
            object: library.map_or_else(|| program.clone(), Into::into),
            address,
        };
        self.outside().map(frame).collect()
    }

    /// Whether a shared library made the innermost call, as a framework's allocator does.
    pub fn is_from_library(&self) -> bool {
        self.outside().next().is_none_or(|(library, _)| library.is_some())
    }
}

/// The path of the object that holds some code, and how far it was moved when it was loaded.
fn object_at<'a>(address: u64) -> Option<(&'a OsStr, u64)> {
    let mut map: *mut c_void = ptr::null_mut();
    // SAFETY: any address may be asked about. The record lasts while its object is loaded, and
    // callers copy what they need of it at once.
    unsafe {
        let mut info = mem::zeroed();
        let is_found = libc::dladdr1(address as _, &mut info, &mut map, RTLD_DL_LINKMAP) != 0;
        let map = map.cast::<LinkMap>().as_ref().filter(|_| is_found)?;
        Some((OsStr::from_bytes(CStr::from_ptr(map.path).to_bytes()), map.bias))
    }
}
