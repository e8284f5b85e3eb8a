//! The reads, or the writes, that a page's next access could race with.
//!
//! Two are kept for each byte, however many threads have been there. They are chosen to be far
//! apart, so that a later access which is close to one of them is still far from the other.

use std::ops::Range;

use super::PAGE_BYTES;
use crate::order::{Stamp, View};

/// A stamp for each aligned grain of a page. The grain is as coarse as its accesses allow, so a
/// page that only copies have touched has a single stamp.
pub(super) struct Plane {
    pub grain_bits: u32,
    stamps: Box<[Stamp]>,
}

impl Default for Plane {
    fn default() -> Plane {
        Plane { grain_bits: PAGE_BYTES.ilog2(), stamps: Box::new([Stamp::default()]) }
    }
}

impl Plane {
    #[inline(always)]
    pub fn at(&self, offset: usize) -> Stamp {
        self.stamps[offset >> self.grain_bits]
    }

    #[inline(always)]
    pub fn over(&self, bytes: &Range<usize>) -> &[Stamp] {
        &self.stamps[bytes.start >> self.grain_bits..((bytes.end - 1) >> self.grain_bits) + 1]
    }

    #[inline(always)]
    fn set(&mut self, offset: usize, grain_bits: u32, page_bytes: usize, stamp: Stamp) {
        if grain_bits != self.grain_bits {
            self.refine(grain_bits, page_bytes);
        }
        self.stamps[offset >> grain_bits] = stamp;
    }

    #[cold]
    fn refine(&mut self, grain_bits: u32, page_bytes: usize) {
        let grains = 0..page_bytes.div_ceil(1 << grain_bits);
        let stamps = match *self.stamps {
            [only] => vec![only; grains.end].into(),
            _ => grains.map(|grain| self.at(grain << grain_bits)).collect(),
        };
        *self = Plane { grain_bits, stamps };
    }
}

#[derive(Default)]
pub(super) struct History(pub [Plane; 2]);

impl History {
    /// Notes an access to some bytes. `new` gives the lane and the stamp at an offset, and both
    /// change only at multiples of `alignment`.
    #[inline(always)]
    pub fn record(
        &mut self,
        bytes: Range<usize>,
        alignment: usize,
        page_bytes: usize,
        view: &View<'_>,
        new: impl Fn(usize) -> (usize, Stamp),
    ) {
        let [first, second] = &mut self.0;
        let grain_bits = alignment.trailing_zeros().min(first.grain_bits).min(second.grain_bits);
        let mut offset = bytes.start;
        while offset < bytes.end {
            let (lane, new) = new(offset);
            // A plain access, such as one that clears a counter, must outlast the atomics after it.
            let is_spent = |old: Stamp| {
                view.follows(old, lane)
                    && (new.is_weak() || !old.is_weak() || !view.is_of_task(old))
            };
            let a = first.at(offset);
            let takes_first = is_spent(a) || {
                let b = second.at(offset);
                let worth = |old: Stamp| (old.is_weak(), old.distance(new));
                worth(a) < worth(b) && !is_spent(b)
            };
            let plane = if takes_first { &mut *first } else { &mut *second };
            plane.set(offset, grain_bits, page_bytes, new);
            offset += 1 << grain_bits;
        }
    }
}
