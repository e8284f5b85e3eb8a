//! Why the device refused or failed an operation.

use warplift_ir::Diagnostic;

use crate::{CaptureError, KernelFault, Mismatch};

/// The result of a device operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Each variant is one error code of CUDA's.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// An argument makes no sense.
    #[error("{0}")]
    InvalidValue(&'static str),
    /// An object cannot be used in this way, or in this context.
    #[error("{0}")]
    InvalidHandle(&'static str),
    /// The device or the host has too little memory left.
    #[error("{0} bytes are more than the device or the host has left")]
    OutOfMemory(u64),
    /// The host refused the address space or the threads that a device needs.
    #[error("{0}")]
    HostRefused(String),
    /// Part of a host range is registered already.
    #[error("part of the range is already registered")]
    AlreadyRegistered,
    /// The host address is in no registered range.
    #[error("the address is not registered")]
    NotRegistered,
    /// A handle for other processes was opened by the one that made it.
    #[error("a process cannot open its own handle")]
    OwnExport,
    /// Peer access was asked for, or given up, when that makes no sense.
    #[error(transparent)]
    Peer(#[from] PeerError),
    /// A module has nothing of this name.
    #[error("the module defines no `{0}`")]
    NotFound(String),
    /// Work that was asked about is still in flight.
    #[error("the work has not finished")]
    NotReady,
    /// The blocks of a cooperative launch would not all be resident at once.
    #[error("a cooperative grid of {blocks} blocks is more than the {resident} that fit at once")]
    CooperativeLaunchTooLarge {
        /// The blocks asked for.
        blocks: u64,
        /// The blocks that fit.
        resident: u32,
    },
    /// A block needs more registers than a multiprocessor has.
    #[error("{threads} threads of {registers} registers each do not fit on a multiprocessor")]
    TooFewRegisters {
        /// The threads of the block.
        threads: u32,
        /// The registers of each.
        registers: u32,
    },
    /// A cluster is too large, or does not divide the grid.
    #[error("{0}")]
    InvalidClusterSize(&'static str),
    /// A rule of stream capture was broken.
    #[error(transparent)]
    Capture(#[from] CaptureError),
    /// An instantiated graph cannot take over another's parameters.
    #[error(transparent)]
    Mismatch(Mismatch),
    /// The driver does not support this either.
    #[error("{0}")]
    NotOnHardware(&'static str),
    /// A GPU could do this, and warplift cannot.
    #[error("warplift does not support {0}")]
    Unsupported(&'static str),
    /// Device code cannot be loaded.
    #[error(transparent)]
    Code(#[from] CodeError),
    /// A kernel faulted, now or earlier in this context.
    #[error("{}", .0.message)]
    Fault(KernelFault),
}

/// Why peer access cannot be changed.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum PeerError {
    #[error("a device is not its own peer")]
    SameDevice,
    #[error("peer access is enabled already")]
    AlreadyEnabled,
    #[error("peer access was not enabled")]
    NotEnabled,
}

/// Why device code cannot be loaded.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CodeError {
    /// The bytes are neither PTX nor a sound fat binary.
    #[error("{0}")]
    InvalidImage(String),
    /// There is only machine code.
    #[error("{0}")]
    NoPtx(String),
    /// The PTX is of a later version than warplift reads.
    #[error("{0}")]
    NewerPtx(String),
    /// The module as a whole cannot run on this device.
    #[error("{0}")]
    InvalidModule(String),
    /// A name is defined twice, or not at all.
    #[error("{0}")]
    Link(String),
    /// A line of the PTX is invalid or unsupported.
    #[error(transparent)]
    Ptx(Box<Diagnostic>),
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        CodeError::Ptx(Box::new(diagnostic)).into()
    }
}

/// Refuses with [`Error::InvalidValue`] unless `condition` holds.
pub(crate) fn ensure(condition: bool, otherwise: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::InvalidValue(otherwise)) }
}
