//! Does for a program that was preloaded without the launcher what the launcher would have done.
//!
//! Options are read at the first CUDA call, when the program may have changed its directory. So
//! paths are made absolute as the library loads, in the environment, where children find them too.

use std::env;
use std::ffi::{CString, c_char, c_int};
use std::os::unix::ffi::OsStringExt;

use warplift_options::Given;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = anchor;

type SetVariable = unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> c_int;

extern "C" fn anchor() {
    // SAFETY: libc gives each thread a valid `errno`.
    let errno = unsafe { libc::__errno_location().read() };
    for (name, value) in Given::from_environment().variables() {
        if env::var_os(&name).as_ref() != Some(&value)
            && let (Ok(name), Ok(value)) = (CString::new(name), CString::new(value.into_vec()))
        {
            // SAFETY: libc comes after this library and has `setenv`, with that type. The one that
            // the program would get may be a shell's own, which does not work this early.
            unsafe {
                let set = libc::dlsym(libc::RTLD_NEXT, c"setenv".as_ptr());
                std::mem::transmute::<*mut libc::c_void, SetVariable>(set)(
                    name.as_ptr(),
                    value.as_ptr(),
                    1,
                );
            }
        }
    }
    // SAFETY: as above. C promises programs that `errno` starts as zero.
    unsafe { libc::__errno_location().write(errno) };
}
