//! Does for a program that was preloaded without the launcher what the launcher would have done.
//!
//! Options are read at the first CUDA call, when the program may have changed its directory. So
//! paths are made absolute as the library loads, in the environment, where children find them too.

use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::{env, mem};

use warplift_options::Given;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = anchor;

type SetVariable = unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> c_int;

extern "C" fn anchor() {
    // SAFETY: libc gives each thread a valid `errno`.
    let errno = unsafe { libc::__errno_location().read() };
    for (name, value) in Given::from_environment().variables() {
        if env::var_os(&name).as_ref() != Some(&value) {
            set_variable(name, value);
        }
    }
    // SAFETY: as above. C promises programs that `errno` starts as zero.
    unsafe { libc::__errno_location().write(errno) };
}

/// Calls libc's `setenv`. The program's may be a shell's own, which does not work this early.
fn set_variable(name: String, value: OsString) -> Option<c_int> {
    let (name, value) = (CString::new(name).ok()?, CString::new(value.into_vec()).ok()?);
    // SAFETY: the symbol is null or has that type, and both strings outlive the call.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_NEXT, c"setenv".as_ptr());
        let set = mem::transmute::<*mut c_void, Option<SetVariable>>(symbol)?;
        Some(set(name.as_ptr(), value.as_ptr(), 1))
    }
}
