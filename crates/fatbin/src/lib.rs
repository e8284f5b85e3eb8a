//! Finds and unpacks the PTX that nvcc embeds in programs, libraries and objects.
//!
//! A *fat binary* holds one translation unit in several forms: machine code for some GPUs, and
//! PTX that any later GPU can compile. This crate treats PTX as bytes and knows none of its syntax.

mod container;
mod cubin;
mod entry;
mod error;
mod file;
mod registers;

pub use container::{Fatbin, HEADER_BYTES, total_size};
pub use cubin::{CUBIN_HEADER_BYTES, cubin_size, is_host_file, ptx_in_cubin};
pub use error::Error;
pub use file::{MappedFile, Units, find, has_stripped_runtime};
pub use registers::{RegisterCounts, registers_in_cubin};

/// The most bytes that a fat binary, or one piece of PTX once unpacked, may take.
pub const MAX_BYTES: u64 = 1 << 30;
