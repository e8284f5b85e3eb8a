//! The options of a run. Each is also a variable, which is how it reaches the shim.
//!
//! The launcher and the shim read them with the same code, so the launcher refuses early whatever
//! the shim would. To add one, put a [`Setting`] in [`ALL`] and read it in [`Options::read`].

mod capture;
mod choice;
mod given;
mod output;
mod timing;

use std::num::NonZeroUsize;
use std::path::Path;
use std::thread;

use warplift_gpu::{DEFAULT_GPU, DeviceCount, Draft, Gpu};

pub use capture::{CAPTURE, CaptureOptions};
pub use choice::{Choice, Numbers, PROFILER_API};
pub use given::{BadOption, Form, Given, Setting, split_settings, starts_with_key};
pub use output::Output;
pub use timing::TimingOptions;

/// Every option, in the order of the help.
pub const ALL: &[Setting] = &[
    THREADS,
    DEVICES,
    GPU,
    SET,
    SHUFFLE,
    CAPTURE,
    timing::TIMING,
    timing::FAST_TIMING,
    timing::COLD_CACHES,
    choice::KERNEL,
    choice::LAUNCHES,
    PROFILER_API,
    timing::STATS,
    timing::TRACE,
    timing::REPORT,
    timing::GPGPUSIM_STATS,
];

/// Those that describe the GPU.
pub const OF_GPU: &[Setting] = &[GPU, SET];

/// Those that a check can have.
pub const OF_CHECK: &[Setting] = &[DEVICES, GPU, SET, SHUFFLE, CAPTURE];

/// Those that all the points of a sweep share.
pub const OF_SWEEP: &[Setting] = &[
    THREADS,
    DEVICES,
    timing::FAST_TIMING,
    timing::COLD_CACHES,
    choice::KERNEL,
    choice::LAUNCHES,
    PROFILER_API,
];

/// Names a file to which any process of a run appends why it could not run a kernel.
pub const FAILURE_FILE: &str = "WARPLIFT_FAILURE_FILE";

/// What takes the place of status 0 after such a failure.
pub const FAILED_STATUS: u8 = 125;

/// Makes a kernel's fault such a failure too. A sweep sets it, since the launch has no cycles.
pub const FAULTS_FAIL: &str = "WARPLIFT_FAULTS_FAIL";

/// CUDA's own variable, which chooses among the [`Options::devices`].
pub const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

/// Names a file that `warplift check` has made. It turns the checker on, which appends to it.
pub const FINDINGS_FILE: &str = "WARPLIFT_FINDINGS_FILE";

/// The option that limits the host threads.
pub const THREADS: Setting = Setting {
    name: "threads",
    form: Form::Text("N"),
    help: "Host threads that run blocks; one per core by default",
};

/// The option that says how many GPUs there are.
pub const DEVICES: Setting = Setting {
    name: "devices",
    form: Form::Text("N"),
    help: "How many GPUs the program sees; 1 by default",
};

/// The option that names the GPU.
pub const GPU: Setting = Setting {
    name: "gpu",
    form: Form::Gpu,
    help: "The GPU to imitate: h100 by default, a name from `warplift gpus`, or a file",
};

/// The option that changes the GPU's description.
pub const SET: Setting = Setting {
    name: "set",
    form: Form::List("KEY=VALUE"),
    help: "Change one value of the GPU's description; may be repeated",
};

const SHUFFLE: Setting = Setting {
    name: "shuffle",
    form: Form::Text("SEED"),
    help: "Run blocks and warps in an order that this number picks, on one host thread",
};

/// What the user has chosen, checked.
pub struct Options {
    /// The most host threads that run blocks.
    pub threads: NonZeroUsize,
    /// How many GPUs there are.
    pub devices: DeviceCount,
    /// The GPU to imitate.
    pub gpu: Gpu,
    /// `None` unless launches are timed.
    pub timing: Option<TimingOptions>,
    /// The seed by which the order of blocks and warps varies.
    pub shuffle: Option<u64>,
    /// `None` unless launches are saved.
    pub capture: Option<CaptureOptions>,
}

impl Options {
    /// Checks what was given, and fills in the defaults.
    pub fn read(given: &Given) -> Result<Options, BadOption> {
        let cores = || thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let timing = TimingOptions::read(given)?;
        if timing.is_some() && given.has(SHUFFLE) {
            return Err(given.refuse(SHUFFLE, "a timed run has the order that its model gives it"));
        }
        Ok(Options {
            threads: given.parse(THREADS, count)?.unwrap_or_else(cores),
            devices: given.parse(DEVICES, str::parse)?.unwrap_or(DeviceCount::ONE),
            gpu: read_gpu(given)?,
            timing,
            shuffle: given.parse(SHUFFLE, seed)?,
            capture: CaptureOptions::read(given)?,
        })
    }

    /// Whether blocks run in order on one thread, so that even atomics repeat.
    pub fn is_sequential(&self) -> bool {
        self.threads == NonZeroUsize::MIN && self.timing.is_none() && self.shuffle.is_none()
    }
}

/// The GPU that the options in [`OF_GPU`] describe.
pub fn read_gpu(given: &Given) -> Result<Gpu, BadOption> {
    read_draft(given)?.finish().map_err(|error| BadOption(error.to_string()))
}

/// The same before its values are checked.
pub fn read_draft(given: &Given) -> Result<Draft, BadOption> {
    let source = given.path(GPU).unwrap_or(Path::new(DEFAULT_GPU));
    let mut draft = Draft::open(source).map_err(|error| given.refuse(GPU, error))?;
    for setting in given.texts(SET)? {
        draft.set(&setting).map_err(|error| given.refuse(SET, error))?;
    }
    Ok(draft)
}

fn seed(text: &str) -> Result<u64, String> {
    text.parse().map_err(|_| format!("expected a whole number, not {text:?}"))
}

fn count(text: &str) -> Result<NonZeroUsize, String> {
    text.parse().map_err(|_| format!("expected a whole number from 1 up, not {text:?}"))
}
