//! Lets Ctrl-C stop an endless kernel in a program that handles the signal itself.
//!
//! Python's handler, for one, only takes a note, which is not read while a call waits for a kernel.

use std::ffi::{c_int, c_void};
use std::io::{self, PipeReader, Read};
use std::os::fd::{IntoRawFd, RawFd};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{mem, ptr, thread};

use warplift_device::Device;

use crate::console::warn;
use crate::process;

/// How long work may go on after the signal, so that a program can still end a step in good order.
const GRACE: Duration = Duration::from_secs(2);

/// The program's own action, and the pipe that wakes the watcher.
static CHAIN: OnceLock<(libc::sigaction, RawFd)> = OnceLock::new();

/// Puts our handler before the program's. With none, the signal ends the process anyway.
pub(crate) fn watch(device: Arc<Device>) -> io::Result<()> {
    // SAFETY: this only reads the present action into a plain structure.
    let own = unsafe {
        let mut own: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGINT, ptr::null(), &mut own);
        own
    };
    if [libc::SIG_DFL, libc::SIG_IGN].contains(&own.sa_sigaction) {
        return Ok(());
    }
    let (reader, writer) = io::pipe()?;
    thread::Builder::new().name("warplift ctrl-c".into()).spawn(move || serve(&device, reader))?;
    let &(_, writer) = CHAIN.get_or_init(|| (own, writer.into_raw_fd()));
    let ours = libc::sigaction { sa_sigaction: on_signal as *const () as usize, ..own };
    // SAFETY: the descriptor is ours, and the handler does only what a handler may.
    unsafe {
        libc::fcntl(writer, libc::F_SETFL, libc::O_NONBLOCK);
        libc::sigaction(libc::SIGINT, &ours, ptr::null_mut());
    }
    Ok(())
}

fn serve(device: &Device, mut signals: PipeReader) {
    warplift_device::leave_signals_to_the_program();
    while signals.read_exact(&mut [0]).is_ok() {
        if !device.interrupt(GRACE) {
            warn(&"work was still running after Ctrl-C, and was cancelled");
        }
    }
}

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(&(own, writer)) = CHAIN.get() else { return };
    // SAFETY: `write` may be called in a handler. On x86-64 a handler that takes one argument can
    // be passed all three.
    unsafe {
        if !process::is_forked() {
            libc::write(writer, [0u8].as_ptr().cast(), 1);
        }
        mem::transmute::<usize, Handler>(own.sa_sigaction)(signal, info, context);
    }
}
