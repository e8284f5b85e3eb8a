//! Why a call failed: a status for the program, and a reason for the person running it.

use std::borrow::Cow;

use warplift_device::{self as device, CaptureError, CodeError, FaultKind, PeerError};
use warplift_ir::DiagnosticKind;

use crate::status::Status;

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub(crate) struct Error {
    pub status: Status,
    pub reason: Cow<'static, str>,
    pub volume: Volume,
}

/// Who hears the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Volume {
    /// Only the log: a GPU would answer the same, and programs probe with such calls.
    Quiet,
    /// stderr, once.
    Warning,
    /// stderr, once, and the run fails: a kernel that the program meant to run will not.
    Failure,
}

impl Error {
    pub fn new(status: Status, reason: impl Into<Cow<'static, str>>) -> Error {
        Error { status, reason: reason.into(), volume: Volume::Quiet }
    }

    pub fn at(self, volume: Volume) -> Error {
        Error { volume, ..self }
    }
}

pub(crate) fn invalid(reason: &'static str) -> Error {
    Error::new(Status::INVALID_VALUE, reason)
}

/// Refuses with "invalid value" unless `condition` holds.
pub(crate) fn ensure(condition: bool, otherwise: &'static str) -> Result {
    if condition { Ok(()) } else { Err(invalid(otherwise)) }
}

/// Refuses any bit of `flags` that is not in `known`.
pub(crate) fn known_flags(flags: impl Into<u64>, known: u32) -> Result {
    ensure(flags.into() & !u64::from(known) == 0, "a flag is unknown")
}

/// The answer to a request that a GPU would grant and warplift cannot.
pub(crate) fn unsupported(what: &str) -> Error {
    let reason = format!("warplift does not support {what}; docs/api.md lists what it does");
    Error::new(Status::NOT_SUPPORTED, reason).at(Volume::Warning)
}

impl From<device::Error> for Error {
    fn from(error: device::Error) -> Error {
        use device::Error::*;
        let status = match &error {
            InvalidValue(_) => Status::INVALID_VALUE,
            InvalidHandle(_) => Status::INVALID_HANDLE,
            OutOfMemory(_) => Status::OUT_OF_MEMORY,
            HostRefused(_) => Status::NOT_INITIALIZED,
            AlreadyRegistered => Status::ALREADY_REGISTERED,
            NotRegistered => Status::NOT_REGISTERED,
            OwnExport => Status::INVALID_CONTEXT,
            Peer(PeerError::SameDevice) => Status::PEER_ACCESS_UNSUPPORTED,
            Peer(PeerError::AlreadyEnabled) => Status::PEER_ACCESS_ALREADY_ENABLED,
            Peer(PeerError::NotEnabled) => Status::PEER_ACCESS_NOT_ENABLED,
            NotFound(_) => Status::NOT_FOUND,
            NotReady => Status::NOT_READY,
            CooperativeLaunchTooLarge { .. } => Status::COOPERATIVE_LAUNCH_TOO_LARGE,
            TooFewRegisters { .. } => Status::LAUNCH_OUT_OF_RESOURCES,
            InvalidClusterSize(_) => Status::INVALID_CLUSTER_SIZE,
            Capture(error) => status_of_capture(*error),
            Mismatch(_) => Status::GRAPH_UPDATE_FAILURE,
            NotOnHardware(_) | Unsupported(_) => Status::NOT_SUPPORTED,
            Code(error) => status_of_code(error),
            Fault(fault) => status_of_fault(&fault.kind),
        };
        let is_failure = matches!(error, HostRefused(_) | Unsupported(_) | Code(_));
        let volume = if is_failure { Volume::Failure } else { Volume::Quiet };
        Error::new(status, error.to_string()).at(volume)
    }
}

fn status_of_capture(error: CaptureError) -> Status {
    match error {
        CaptureError::WrongState => Status::ILLEGAL_STATE,
        CaptureError::Forbidden => Status::CAPTURE_UNSUPPORTED,
        CaptureError::Spoiled => Status::CAPTURE_INVALIDATED,
        CaptureError::Merge => Status::CAPTURE_MERGE,
        CaptureError::Unmatched => Status::CAPTURE_UNMATCHED,
        CaptureError::Unjoined => Status::CAPTURE_UNJOINED,
        CaptureError::Isolation => Status::CAPTURE_ISOLATION,
        CaptureError::Implicit => Status::CAPTURE_IMPLICIT,
        CaptureError::CapturedEvent => Status::CAPTURED_EVENT,
        CaptureError::WrongThread => Status::CAPTURE_WRONG_THREAD,
    }
}

fn status_of_code(error: &CodeError) -> Status {
    match error {
        CodeError::InvalidImage(_) => Status::INVALID_IMAGE,
        CodeError::NoPtx(_) => Status::NO_KERNEL_IMAGE,
        CodeError::NewerPtx(_) => Status::UNSUPPORTED_PTX_VERSION,
        CodeError::InvalidModule(_) => Status::INVALID_PTX,
        CodeError::Link(_) => Status::INVALID_SOURCE,
        CodeError::Ptx(diagnostic) => match diagnostic.kind {
            DiagnosticKind::Invalid => Status::INVALID_PTX,
            DiagnosticKind::Unsupported => Status::NOT_SUPPORTED,
        },
    }
}

fn status_of_fault(kind: &FaultKind) -> Status {
    match kind {
        FaultKind::IllegalAddress | FaultKind::StackOverflow => Status::ILLEGAL_ADDRESS,
        FaultKind::MisalignedAddress => Status::MISALIGNED_ADDRESS,
        FaultKind::Trap | FaultKind::Cancelled => Status::LAUNCH_FAILED,
        FaultKind::Assert => Status::ASSERT,
        FaultKind::InvalidPc => Status::INVALID_PC,
        FaultKind::IllegalInstruction => Status::ILLEGAL_INSTRUCTION,
        FaultKind::Deadlock => Status::LAUNCH_TIMEOUT,
        FaultKind::OutOfMemory => Status::OUT_OF_MEMORY,
        FaultKind::Unsupported => Status::NOT_SUPPORTED,
        FaultKind::Internal => Status::UNKNOWN,
    }
}
