//! Lanes and masks of them.

pub(crate) use warplift_math::WARP_SIZE;

/// The lanes that vector code handles at once: few enough for temporaries to fit in 16 registers.
pub(crate) const SLICE: usize = 8;

/// The mask of a whole warp.
pub(crate) const FULL: u32 = u32::MAX;

/// The lanes in a mask, lowest first.
#[inline(always)]
pub(crate) fn lanes_in(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask))?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The lowest lane of a mask that has one.
#[inline(always)]
pub(crate) fn first_lane(mask: u32) -> usize {
    mask.trailing_zeros() as usize % WARP_SIZE
}

#[inline(always)]
pub(crate) fn has_lane(mask: u32, lane: usize) -> bool {
    mask & 1 << lane != 0
}

/// Calls `visit` for each lane of a mask, with no tests if it is full.
#[inline(always)]
pub(crate) fn for_each_lane(mask: u32, mut visit: impl FnMut(usize)) {
    if mask == FULL {
        for lane in 0..WARP_SIZE {
            visit(lane);
        }
    } else {
        for lane in lanes_in(mask) {
            visit(lane);
        }
    }
}

/// A value for each lane. Unlike `array::from_fn`, this is always inlined into AVX2 code.
#[inline(always)]
pub(crate) fn per_lane<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; WARP_SIZE] {
    let mut values = [T::default(); WARP_SIZE];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// The mask of the lanes for which `holds`.
#[inline(always)]
pub(crate) fn mask_where(holds: impl Fn(usize) -> bool) -> u32 {
    let mut mask = 0;
    for lane in 0..WARP_SIZE {
        mask |= u32::from(holds(lane)) << lane;
    }
    mask
}
