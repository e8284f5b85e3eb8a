//! What is known of memory: the allocations, and the latest accesses to each byte.

mod allocations;
mod history;
mod page;
mod shadow;

pub use allocations::Origin;
pub(crate) use allocations::{Allocation, Allocations};
pub(crate) use page::{Clash, Run, Touch};
pub(crate) use shadow::Shadow;

/// The unit in which shadow memory is made, and in which its grain is chosen.
const PAGE_BYTES: usize = 1024;
