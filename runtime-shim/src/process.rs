//! The devices of the process: their start at the first real CUDA call, forks, and exit.

use std::env;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use warplift_device::{Device, Recorder, Tier, Timeline, Voice, recorder};
use warplift_options::{GPU, Given, Options};

use crate::console::{CONSOLE, warn};
use crate::error::{Error, Result, Volume};
use crate::interrupt;
use crate::machine::Machine;
use crate::status::Status;
use crate::takeover::clients;
use crate::{checking, contexts, failure, replay};

/// How long work that is in flight at exit may go on, so that its faults are still reported.
const EXIT_GRACE: Duration = Duration::from_secs(2);

static DEVICES: OnceLock<Result<Vec<Arc<Device>>>> = OnceLock::new();

/// What the devices were started from: the machine, and the number there of each.
static ORIGIN: OnceLock<(Machine, Vec<u8>)> = OnceLock::new();

/// Whether this is a child forked after the start. It has the device's locks and not its threads.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// The devices, which are started if they have not been.
pub(crate) fn start() -> Result<&'static [Arc<Device>]> {
    check_not_forked()?;
    let devices = DEVICES.get_or_init(|| {
        let mut options = options()?;
        options.timing.iter_mut().for_each(|it| it.omits_source_text |= replay::is_replaying());
        let machine = Machine { model: options.gpu.clone(), count: options.devices };
        let numbers = machine.visible()?;
        let gpus: Vec<_> = numbers.iter().map(|&number| machine.gpu(number)).collect();
        ORIGIN.get_or_init(|| (machine, numbers));
        checking::start();
        let voice = Voice { warn, fail: failure::report, print: CONSOLE.print };
        Recorder::start(&mut options, voice);
        let timeline = options.timing.map(|it| Timeline::new(options.gpu.clone(), it, voice));
        let devices =
            Device::start_all(&gpus, options.threads, tier()?, options.shuffle, CONSOLE, timeline)?;
        // SAFETY: both handlers are plain functions of a library that is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(note_fork));
            libc::atexit(wind_down);
        }
        if let Err(error) = interrupt::watch(devices[0].clone()) {
            warn(&format_args!("Ctrl-C will not stop an endless kernel: {error}"));
        }
        Ok(devices)
    });
    devices.as_deref().map_err(Error::clone)
}

/// The devices, if they have been started.
pub(crate) fn started() -> Result<&'static [Arc<Device>]> {
    DEVICES
        .get()
        .ok_or_else(|| Error::new(Status::NOT_INITIALIZED, "cuInit has not been called"))?;
    start()
}

pub(crate) fn check_not_forked() -> Result {
    let reason = "CUDA cannot be used in a child that was forked after its parent used it";
    if is_forked() {
        Err(Error::new(Status::NOT_INITIALIZED, reason).at(Volume::Warning))
    } else {
        Ok(())
    }
}

pub(crate) fn is_forked() -> bool {
    IS_FORKED.load(Ordering::Relaxed)
}

/// The machine that the devices are of, or would be if they started now.
pub(crate) fn machine() -> Result<Machine> {
    match ORIGIN.get() {
        Some((machine, _)) => Ok(machine.clone()),
        None => options().map(|options| Machine { model: options.gpu, count: options.devices }),
    }
}

/// Which of that machine's GPUs a device is.
pub(crate) fn number_of(device: &Device) -> u8 {
    ORIGIN.get().expect("it is set before the devices start").1[device.id().index()]
}

fn options() -> Result<Options> {
    let mut given = Given::from_environment();
    if !given.has(GPU)
        && let Some(name) = clients::gpu_for_frameworks()
    {
        given.set(GPU, name.into());
    }
    Options::read(&given)
        .map_err(|error| Error::new(Status::NOT_INITIALIZED, error.to_string()).at(Volume::Failure))
}

/// Holds warps to slower, more general code, to test the faster against it.
fn tier() -> Result<Tier> {
    let name = env::var_os("WARPLIFT_TIER").unwrap_or_default();
    match name.to_str() {
        Some("" | "converged") => Ok(Tier::Converged),
        Some("masked") => Ok(Tier::Masked),
        Some("stepwise") => Ok(Tier::Stepwise),
        _ => {
            let reason =
                format!("WARPLIFT_TIER is {name:?}, and must be converged, masked or stepwise");
            Err(Error::new(Status::NOT_INITIALIZED, reason).at(Volume::Failure))
        }
    }
}

extern "C" fn note_fork() {
    IS_FORKED.store(true, Ordering::Relaxed);
}

extern "C" fn wind_down() {
    let Ok([device, ..]) = started() else { return };
    if !device.prepare_for_exit(EXIT_GRACE) {
        warn(&"the program exited with work still running, which was cancelled");
    }
    contexts::all().iter().for_each(|context| context.flush_output());
    device.timeline().inspect(|timeline| timeline.finish());
    recorder().inspect(|recorder| recorder.finish());
}
