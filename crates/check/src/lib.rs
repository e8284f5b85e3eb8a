//! Finds the bugs in what a program's kernels and copies do.
//!
//! A [`Checker`] is told of allocations, of work as it is queued and run, and of each warp's
//! events. It keeps the happens-before order of the PTX memory model (`order`) and the latest
//! accesses to each byte (`memory`), judges each new access against both (`judge`), and hands on
//! what it finds as [`Finding`]s (`report`).

mod checker;
mod judge;
mod lifetime;
mod memory;
mod order;
mod report;
mod stall;
mod turn;
mod waits;

use warplift_events::WARP_SIZE;

pub use checker::{Checker, Launch, Transfer};
pub use memory::Origin;
pub use order::{Moment, Stream, StreamOrdering, TaskId};
pub use report::{Finding, Frame, Kind, Memory, Place, Severity};
pub use turn::{ClusterId, Fault, Turn};
pub use waits::Waiter;

/// The members of a set of lanes or of warps.
fn members(mut set: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let member = (set != 0).then_some(set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(member)
    })
}
