//! The device runtime: launches, streams and events that kernels make themselves.
//!
//! To its stream, a launch with all its descendants is one job, a [`Family`]. Each of its grids
//! that calls the runtime has a `Caller`, which turns the calls into tasks of the family.

mod boxes;
mod caller;
mod calls;
mod family;
mod tasks;

pub(crate) use family::{Family, MAX_WAITING};

use warplift_lower::FaultKind;

/// Why a call of the runtime failed.
#[derive(Clone, Copy)]
enum Failure {
    /// The thread is told, and goes on.
    Status(Status),
    /// The kernel stops.
    Fault(FaultKind),
}

/// The values of `cudaError_t` that a kernel can get.
#[derive(Clone, Copy)]
enum Status {
    InvalidValue = 1,
    OutOfMemory = 2,
    InvalidConfiguration = 9,
    InvalidPitch = 12,
    InvalidCopyDirection = 21,
    TooManyPendingLaunches = 69,
    InvalidFunction = 98,
    InvalidDevice = 101,
    UnsupportedLimit = 215,
    InvalidHandle = 400,
}

const BAD_POINTER: Failure = Failure::Fault(FaultKind::IllegalAddress);

type Reply<T = ()> = Result<T, Failure>;

impl From<Status> for Failure {
    fn from(status: Status) -> Failure {
        Failure::Status(status)
    }
}

fn require(condition: bool, otherwise: Status) -> Reply {
    if condition { Ok(()) } else { Err(otherwise.into()) }
}
