//! The way in for `warplift replay`, whose launches then run as any program's would.

use std::cell::Cell;
use std::ffi::c_int;
use std::slice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use warplift_capture::{Request, replay};
use warplift_device::Stage;

use crate::call::{Call, api_call};
use crate::error::{Error, Volume};
use crate::process;
use crate::status::Status;

static IS_REPLAYING: AtomicBool = AtomicBool::new(false);

/// Whether the PTX comes from a capture, so that no file which it names may be opened.
pub(crate) fn is_replaying() -> bool {
    IS_REPLAYING.load(Relaxed)
}

/// Replays what a [`Request`] in JSON lists, and gives the status to exit with. Only the command
/// of the same build may call it.
///
/// # Safety
///
/// `request` must point to `bytes` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warplift_replay(request: *const u8, bytes: usize) -> c_int {
    // SAFETY: the caller promises this.
    let request = unsafe { slice::from_raw_parts(request, bytes) };
    IS_REPLAYING.store(true, Relaxed);
    // After a failure, the shim puts its own status in the place of 0.
    let status = Cell::new(0);
    api_call(Call::named("warplift_replay"), &[], &|_| {
        let fail = |reason: String| Error::new(Status::UNKNOWN, reason).at(Volume::Failure);
        let request: Request =
            serde_json::from_slice(request).map_err(|it| fail(it.to_string()))?;
        let devices = process::start()?;
        devices[0].timeline().inspect(|timeline| timeline.replay(&request.name, request.omitted));
        let verdict = replay(&request, &mut Stage::new(devices));
        status.set(verdict.map_err(|it| fail(it.to_string()))?.status());
        Ok(())
    });
    status.get().into()
}
