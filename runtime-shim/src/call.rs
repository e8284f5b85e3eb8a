//! The wrapper around every entry point, and what differs between the runtime and the driver.

use std::cell::Cell;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use warplift_device::{Context, Device, DeviceId, Memory};
use warplift_gpu::Gpu;

use crate::error::{Error, Result, Volume};
use crate::status::Status;
use crate::{console, contexts, failure, process, takeover};

thread_local! {
    /// What `cudaGetLastError` will return.
    pub(crate) static LAST_ERROR: Cell<Status> = const { Cell::new(Status::SUCCESS) };

    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Runs a function of the program's that may not call CUDA.
pub(crate) fn as_callback(function: impl FnOnce()) {
    let was_in_one = IS_IN_CALLBACK.replace(true);
    function();
    IS_IN_CALLBACK.set(was_in_one);
}

/// Which library an entry point belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Api {
    /// It starts the device and its primary context by itself, and remembers errors.
    Runtime,
    /// It leaves both to the program.
    Driver,
}

/// What the null stream stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DefaultStream {
    Legacy,
    PerThread,
}

/// The entry point that a program called.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub name: &'static str,
    pub api: Api,
    pub default_stream: DefaultStream,
}

/// A `CUdevice`, or the runtime's device number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Ordinal(pub i32);

impl From<DeviceId> for Ordinal {
    fn from(device: DeviceId) -> Ordinal {
        Ordinal(device.index() as i32)
    }
}

impl Call {
    pub const fn named(name: &'static str) -> Call {
        let api = match name.as_bytes() {
            [b'c', b'u', b'A'..=b'Z', ..] => Api::Driver,
            _ => Api::Runtime,
        };
        let default_stream = match name.as_bytes() {
            [.., b'_', b'p', b't', _, _] => DefaultStream::PerThread,
            _ => DefaultStream::Legacy,
        };
        Call { name, api, default_stream }
    }

    /// A forked child may find any lock held, and a callback could wait for itself. So both get
    /// only the calls that take no lock.
    fn check_caller(self) -> Result {
        const LOCK_FREE: [&str; 3] = ["GetError", "GetVersion", "CallConfiguration"];
        let in_callback = Error::new(Status::NOT_PERMITTED, "a host function cannot call CUDA");
        let allowed = if IS_IN_CALLBACK.get() { Err(in_callback) } else { Ok(()) };
        allowed.and(process::check_not_forked()).or_else(|error| {
            LOCK_FREE.iter().any(|part| self.name.contains(part)).then_some(()).ok_or(error)
        })
    }

    pub fn devices(self) -> Result<&'static [Arc<Device>]> {
        match self.api {
            Api::Runtime => takeover::check_runtime_release().and_then(|()| process::start()),
            Api::Driver => process::started(),
        }
    }

    /// The device that is current on this thread.
    pub fn device(self) -> Result<&'static Arc<Device>> {
        match self.devices()? {
            [only] => Ok(only),
            devices => Ok(contexts::current_device().unwrap_or(&devices[0])),
        }
    }

    pub fn device_at(self, Ordinal(number): Ordinal) -> Result<&'static Arc<Device>> {
        let devices = self.devices()?;
        usize::try_from(number).ok().and_then(|index| devices.get(index)).ok_or_else(|| {
            let reason =
                format!("there is no device {number}; `--devices` sets how many there are");
            Error::new(Status::INVALID_DEVICE, reason)
        })
    }

    pub fn gpu(self) -> Result<&'static Gpu> {
        Ok(self.device()?.gpu())
    }

    /// The device's memory, for a call that needs a sound context.
    pub fn memory(self) -> Result<&'static Memory> {
        self.context()?;
        Ok(self.device()?.memory())
    }

    /// The thread's current context, which must have had no fault.
    pub fn context(self) -> Result<Arc<Context>> {
        let context = contexts::current(self)?.context()?;
        context.check()?;
        Ok(context)
    }
}

/// Runs the body of an entry point: traces it, stops its panics and turns its error into a status.
#[inline(never)]
pub(crate) fn api_call(
    call: Call,
    arguments: &[(&str, &dyn Debug)],
    body: &dyn Fn(Call) -> Result,
) -> Status {
    let traced = || {
        console::start_log();
        let result = call.check_caller().and_then(|()| body(call));
        match &result {
            Ok(()) => tracing::trace!("{}", describe(call, arguments)),
            Err(Error { status, reason, .. }) => {
                tracing::debug!("{} = {status:?}: {reason}", describe(call, arguments));
            }
        }
        result
    };
    let panicked = |_| {
        let reason = format!("internal error in {}", call.name);
        Err(Error::new(Status::UNKNOWN, reason).at(Volume::Failure))
    };
    let Err(error) = catch_unwind(AssertUnwindSafe(traced)).unwrap_or_else(panicked) else {
        return Status::SUCCESS;
    };
    match error.volume {
        Volume::Quiet => {}
        Volume::Warning => console::warn(&error.reason),
        Volume::Failure => failure::report(&error.reason),
    }
    if call.api == Api::Runtime && error.status != Status::NOT_READY {
        LAST_ERROR.set(error.status);
    }
    error.status
}

fn describe(call: Call, arguments: &[(&str, &dyn Debug)]) -> String {
    let arguments: Vec<_> =
        arguments.iter().map(|(name, value)| format!("{name}: {value:?}")).collect();
    format!("{}({})", call.name, arguments.join(", "))
}
