//! Names for the things that a program holds handles to.

use std::sync::atomic::{AtomicU64, Ordering};

/// A number that no other object in this process has had, so a stale one is always noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u64);

impl Id {
    /// The next unused id, from 1.
    pub fn fresh() -> Id {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Id(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
