//! When each of sixteen warps can issue, in a form that vector instructions compare at once.

use safe_arch::{
    bitand_m128i, bitandnot_m128i, bitor_m128i, cmp_eq_mask_i16_m128i, cmp_gt_mask_i16_m128i,
    m128i, max_i16_m128i, min_i16_m128i, move_mask_i8_m128i, pack_i16_to_i8_m128i, prefetch_t0,
    set_splat_i16_m128i,
};

use crate::program::Unit;

pub(super) const RACK_WARPS: usize = 16;

/// A cycle, counted from a recent one. The greatest stands for all later ones.
pub(super) type Soon = i16;

type Row = [[i16; RACK_WARPS / 2]; 2];

#[derive(Clone, Copy)]
#[repr(align(16))]
pub(super) struct Rack {
    /// When each warp's operands are there, and when the unit that it wants is free.
    ready: Row,
    free: Row,
    units: Row,
}

impl Rack {
    pub const EMPTY: Rack =
        Rack { ready: [[Soon::MAX; _]; _], free: [[0; _]; _], units: [[0; _]; _] };

    #[inline(always)]
    pub fn set(&mut self, warp: usize, ready: Soon, unit: Unit, free: Soon) {
        self.ready.as_flattened_mut()[warp] = ready;
        self.free.as_flattened_mut()[warp] = free;
        self.units.as_flattened_mut()[warp] = unit as i16;
    }

    #[inline(always)]
    pub fn set_free(&mut self, unit: Unit, free: Soon) {
        let (unit, new) = (set_splat_i16_m128i(unit as i16), set_splat_i16_m128i(free));
        for half in 0..2 {
            let wants = cmp_eq_mask_i16_m128i(self.units[half].into(), unit);
            let others = bitandnot_m128i(wants, self.free[half].into());
            self.free[half] = bitor_m128i(others, bitand_m128i(wants, new)).into();
        }
    }

    #[inline]
    pub fn prefetch(&self) {
        [&self.ready, &self.units].into_iter().for_each(prefetch_t0);
    }

    #[inline(always)]
    fn times(&self, half: usize) -> m128i {
        max_i16_m128i(self.ready[half].into(), self.free[half].into())
    }

    /// A bit for each warp that can issue.
    #[inline(always)]
    pub fn due(&self, now: Soon) -> u16 {
        let is_late = |half| cmp_gt_mask_i16_m128i(self.times(half), set_splat_i16_m128i(now));
        !move_mask_i8_m128i(pack_i16_to_i8_m128i(is_late(0), is_late(1))) as u16
    }

    #[inline(always)]
    pub fn earliest(&self) -> Soon {
        let times: [Soon; RACK_WARPS / 2] = min_i16_m128i(self.times(0), self.times(1)).into();
        times.into_iter().fold(Soon::MAX, Soon::min)
    }
}
