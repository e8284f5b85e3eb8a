//! Checks all of a warp's accesses at once, as 32-bit distances from one host address.

use super::Extent;
use crate::frame::Window;
use crate::lanes::{WARP_SIZE, first_lane};
use crate::words::Words;

const SIGN: u32 = 1 << 31;

/// A warp's accesses, as distances into memory that is legal to touch.
#[derive(Clone, Copy)]
pub(in crate::helpers) struct Offsets {
    pub(super) window: Window,
    /// The first active lane's.
    pub(super) first: u32,
    pub(super) all: Words,
}

impl Offsets {
    /// Where lane 0's access would be, if the lanes of `mask` make legal ones side by side.
    ///
    /// The whole row is in the arena, so it can be read.
    #[inline(always)]
    pub fn row(&self, mask: u32, bytes: u32) -> Option<u64> {
        let start = self.first.wrapping_sub(first_lane(mask) as u32 * bytes);
        let row = Words::splat(start) + Words::from_fn(|lane| lane as u32 * bytes);
        let lanes = WARP_SIZE as u32 - mask.leading_zeros() - first_lane(mask) as u32;
        let is_legal = self.first.is_multiple_of(bytes)
            && u64::from(self.first) + u64::from(lanes * bytes) <= self.window.size;
        (!(self.all - row).select(mask, Words::splat(0)).has_any(u32::MAX) && is_legal)
            .then(|| self.window.base.wrapping_add_signed(start.cast_signed().into()))
    }

    /// Whether all of a row is legal to touch, and not only its active lanes' part.
    #[inline(always)]
    pub fn holds(&self, row: u64, bytes: u32) -> bool {
        let Window { base, size } = self.window;
        base <= row && row + u64::from(bytes) * WARP_SIZE as u64 <= base + size
    }

    /// `None` if a lane's access is illegal, or too far from the first's to tell.
    ///
    /// An offset is in range if its distances from both ends have their sign bits clear.
    #[inline(always)]
    pub fn checked(&self, mask: u32, extent: Extent) -> Option<Nearby> {
        let Window { base, size } = self.window;
        let offsets = self.all.select(mask, Words::splat(self.first));
        let room = Words::splat((size as u32).wrapping_sub(extent.bytes)) - offsets;
        let is_illegal = offsets.has_any(SIGN | (extent.align - 1)) | room.has_any(SIGN);
        (!is_illegal).then_some(Nearby { base, offsets })
    }
}

/// Checked accesses, as distances from one host address. Those of idle lanes are legal too.
pub(in crate::helpers) struct Nearby {
    pub(super) base: u64,
    pub(super) offsets: Words,
}

impl Nearby {
    /// Each lane's host address, for code that takes them one at a time.
    #[inline(always)]
    pub fn each(&self) -> impl Fn(usize) -> u64 + Copy {
        let (base, offsets) = (self.base, self.offsets.in_memory());
        move |lane| base + u64::from(offsets[lane])
    }

    /// Whether all lanes name one address.
    #[inline(always)]
    pub fn are_alike(&self) -> bool {
        !(self.offsets - Words::splat(self.offsets.to_array()[0])).has_any(u32::MAX)
    }
}
