//! Keeps a run from ending with status 0 after warplift failed to run one of its kernels.
//!
//! Many programs ignore CUDA's error codes, and many scripts their children's statuses. So the
//! process that failed has its own status 0 replaced, and it also tells `warplift run`.

use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, process, ptr};

use warplift_options::{FAILED_STATUS, FAILURE_FILE};

use crate::console::warn;

/// The process that failed. A flag would not do: children forked later would inherit the blame.
static FAILED_PROCESS: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    /// glibc's `atexit`, whose handler is told the status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Says why a kernel could not run, once for each reason, and makes the run end non-zero.
pub(crate) fn report(message: &dyn Display) {
    if FAILED_PROCESS.swap(process::id(), Ordering::Relaxed) != process::id() {
        // SAFETY: the handler ignores its argument.
        unsafe { on_exit(replace_success, ptr::null_mut()) };
        // The launcher may be gone, which must not stop the program.
        let _ = tell_launcher(&format!("warplift: {message}\n"));
    }
    warn(message);
}

fn tell_launcher(line: &str) -> io::Result<()> {
    let Some(path) = env::var_os(FAILURE_FILE) else { return Ok(()) };
    // If the launcher has gone, its number may be another process's by now.
    if !fs::read_link(&path)?.to_string_lossy().contains("/warplift-run-") {
        return Ok(());
    }
    File::options().append(true).open(path)?.write_all(line.as_bytes())
}

fn final_status(status: c_int) -> c_int {
    // The parent sees only the low byte.
    let looks_successful = status & 0xff == 0;
    let has_failed = FAILED_PROCESS.load(Ordering::Relaxed) == process::id();
    if looks_successful && has_failed { FAILED_STATUS.into() } else { status }
}

extern "C" fn replace_success(status: c_int, _: *mut c_void) {
    if final_status(status) != status {
        // SAFETY: glibc lets a handler call `exit`. The remaining handlers then run, the streams
        // are flushed, and the later status wins.
        unsafe { libc::exit(FAILED_STATUS.into()) }
    }
}

/// Stands in for libc's `_exit`, which runs no handlers: Python's worker processes end this way.
#[unsafe(no_mangle)]
pub extern "C" fn _exit(status: c_int) -> ! {
    warplift_device::recorder().inspect(|recorder| recorder.finish_in_haste());
    loop {
        // SAFETY: `exit_group` takes one integer and ends the process.
        unsafe { libc::syscall(libc::SYS_exit_group, final_status(status)) };
    }
}

/// C's name for [`_exit`].
#[unsafe(no_mangle)]
pub extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}
