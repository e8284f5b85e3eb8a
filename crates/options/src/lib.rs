//! The options of a run. Each is also a variable, which is how it reaches the shim.
//!
//! The launcher and the shim read them with the same code, so the launcher refuses early whatever
//! the shim would. To add one, put a [`Setting`] in [`ALL`] and read it in [`Options::read`].

mod given;

use std::num::NonZeroUsize;
use std::thread;

use warplift_gpu::Gpu;

pub use given::{BadOption, Form, Given, Setting};

/// Every option, in the order of the help.
pub const ALL: &[Setting] = &[THREADS, GPU];

/// Those that describe the GPU.
pub const OF_GPU: &[Setting] = &[GPU];

const THREADS: Setting = Setting {
    name: "threads",
    form: Form::Text("N"),
    help: "Host threads that run blocks; one per core by default",
};

const GPU: Setting = Setting {
    name: "gpu",
    form: Form::Text("NAME"),
    help: "The GPU to imitate: h100 by default, or rtx5090 (unvalidated)",
};

/// What the user has chosen, checked.
pub struct Options {
    /// The most host threads that run blocks.
    pub threads: NonZeroUsize,
    /// The GPU to imitate.
    pub gpu: Gpu,
}

impl Options {
    /// Checks what was given, and fills in the defaults.
    pub fn read(given: &Given) -> Result<Options, BadOption> {
        let cores = || thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Ok(Options {
            threads: given.parse(THREADS, count)?.unwrap_or_else(cores),
            gpu: read_gpu(given)?,
        })
    }
}

/// The GPU that the options in [`OF_GPU`] describe.
pub fn read_gpu(given: &Given) -> Result<Gpu, BadOption> {
    Ok(given.parse(GPU, Gpu::named)?.unwrap_or_else(Gpu::h100))
}

fn count(text: &str) -> Result<NonZeroUsize, String> {
    text.parse().map_err(|_| format!("expected a whole number from 1 up, not {text:?}"))
}
