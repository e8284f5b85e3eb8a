//! Everything that the shim writes: messages and the log on stderr, and kernels' `printf` output.

use std::collections::BTreeSet;
use std::env;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Once;

use parking_lot::Mutex;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use warplift_device::{Console, FaultKind, KernelFault};
use warplift_options::FAULTS_FAIL;

use crate::failure;
use crate::status::Status;

pub(crate) const CONSOLE: Console =
    Console { fault: report_fault, print, word_status: |code| Status(code).runtime_texts() };

/// Says something on stderr, unless it has been said before.
pub(crate) fn warn(message: &dyn Display) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let line = format!("warplift: {message}\n");
    if SAID.lock().insert(line.clone()) {
        // A closed stderr must not stop the program.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

/// Starts the log, the first time, if `WARPLIFT_LOG` asks for one.
pub(crate) fn start_log() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let Ok(filter) = env::var("WARPLIFT_LOG") else { return };
        match filter.parse::<Targets>() {
            Ok(filter) => {
                let writer = tracing_subscriber::fmt::layer().with_writer(io::stderr);
                tracing_subscriber::registry().with(writer).with(filter).init();
            }
            Err(error) => warn(&format_args!("WARPLIFT_LOG is not a filter: {error}")),
        }
    });
}

fn report_fault(fault: &KernelFault) {
    use FaultKind::*;
    match fault.kind {
        Unsupported | Internal | Deadlock | OutOfMemory => failure::report(&fault.message),
        _ if env::var_os(FAULTS_FAIL).is_some() => failure::report(&fault.message),
        _ => warn(&fault.message),
    }
}

/// Writes through C's own buffer, so that the text keeps its place among the program's.
fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the pointer and length describe one slice, and `stdout` is libc's stream.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}
