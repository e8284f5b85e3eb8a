//! Lanes and masks of them.

use std::ops::{BitAnd, BitXor};

pub(crate) use warplift_math::WARP_SIZE;

/// The lanes that vector code handles at once: a word each fills an AVX2 register.
pub(crate) const SLICE: usize = 8;
pub(crate) const SLICES: usize = WARP_SIZE / SLICE;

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

/// What a lane holds.
pub(crate) trait Word:
    'static + Copy + Default + BitAnd<Output = Self> + BitXor<Output = Self>
{
    /// For each four bits of a mask, all ones in the lanes that it has and zero in the others.
    const QUADS: &[[Self; 4]; 16];

    /// All ones in the lanes of a mask. Looked up, or the compiler would make it branches.
    #[inline(always)]
    fn filled(mask: u32) -> [Self; WARP_SIZE] {
        let mut quads = [[Self::default(); 4]; WARP_SIZE / 4];
        for (index, quad) in quads.iter_mut().enumerate() {
            *quad = Self::QUADS[(mask >> (4 * index)) as usize % 16];
        }
        per_lane(|lane| quads[lane / 4][lane % 4])
    }
}

const fn quads<T: Copy>(clear: T, set: T) -> [[T; 4]; 16] {
    let (mut table, mut bit) = ([[clear; 4]; 16], 0);
    while bit < 64 {
        if (bit / 4) & (1 << (bit % 4)) != 0 {
            table[bit / 4][bit % 4] = set;
        }
        bit += 1;
    }
    table
}

impl Word for u32 {
    const QUADS: &[[u32; 4]; 16] = &quads(0, u32::MAX);
}

impl Word for u64 {
    const QUADS: &[[u64; 4]; 16] = &quads(0, u64::MAX);
}

/// Copies the lanes of a mask.
#[inline(always)]
pub(crate) fn blend<T: Word>(old: &mut [T; WARP_SIZE], new: &[T; WARP_SIZE], mask: u32) {
    if mask == FULL {
        *old = *new;
    } else {
        let filled = T::filled(mask);
        *old = per_lane(|lane| old[lane] ^ (old[lane] ^ new[lane]) & filled[lane]);
    }
}
