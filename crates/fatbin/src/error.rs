//! Why a file or a fat binary yields no PTX.

use crate::MAX_BYTES;

/// Why a file or a fat binary yields no PTX.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes do not begin as a fat binary does.
    #[error("this is not a fat binary")]
    NotFatbin,
    /// The fat binary contradicts itself.
    #[error("the fat binary is damaged: {0}")]
    Damaged(String),
    /// A size is past [`MAX_BYTES`].
    #[error("the fat binary claims {0} bytes, and the limit is {MAX_BYTES}")]
    TooLarge(u64),
    /// The fat binary is sound, but has no PTX that the device could compile.
    #[error(
        "the fat binary has no PTX for sm_{architecture}, only {found}; rebuild with \
         -arch=sm_{architecture}, or add \
         -gencode arch=compute_{architecture},code=compute_{architecture}"
    )]
    NoPtx {
        /// The device's architecture.
        architecture: u32,
        /// What the fat binary has instead, in words.
        found: String,
    },
    /// The file is of no kind that holds fat binaries.
    #[error("this is not an ELF program, library or object, nor a fat binary")]
    UnknownFile,
    /// The ELF file or archive around the fat binaries cannot be read.
    #[error("the file is damaged: {0}")]
    DamagedFile(String),
}

impl Error {
    pub(crate) fn damaged(reason: impl ToString) -> Self {
        Self::Damaged(reason.to_string())
    }

    pub(crate) fn damaged_file(reason: impl ToString) -> Self {
        Self::DamagedFile(reason.to_string())
    }
}
