//! The arithmetic of PTX on whole warps, with the bits that an H100 gives.
//!
//! Compiled kernels call out to this crate for what they do not compute inline. It knows only the
//! IR. The `.approx` instructions are the exception to exactness: they are deterministic and keep
//! within the manual's bounds.
//!
//! Like all Rust code, it expects the calling thread to have the default floating-point
//! environment.

mod atomic;
mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod lanes;
pub mod matrix;
mod soft;

use warplift_ir::Compute;

pub use atomic::atomic_update;
pub use lanes::{LaneFunction, Lanes, LanesMut, WARP_SIZE};

/// The function that computes `op`.
///
/// A comparison of a packed type gives the low element's answer in bit 0 and the high one's in
/// bit 1.
///
/// `None` on a host below x86-64-v3, and for what the compiler always does inline: moves, selects,
/// comparisons of anything but halves, and the plain arithmetic, logic, shifts and conversions of
/// scalar integers. The high product, quotient and remainder of 64-bit integers are here.
pub fn function(op: &Compute) -> Option<Box<dyn LaneFunction>> {
    match *op {
        Compute::Move(_) | Compute::Pack(_) | Compute::Unpack(_) | Compute::Select(_) => None,
        Compute::Compare(comparison) => compare::comparison(comparison),
        Compute::Classify(class, ty) => compare::classification(class, ty),
        Compute::Int(op, ty) => integer::function(op, ty).or_else(|| bits::function(op, ty)),
        Compute::Float(op, mode) => float::function(op, mode),
        Compute::Convert(conversion) => convert::function(conversion),
    }
}
