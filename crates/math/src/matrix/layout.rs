//! Which lane and register hold each element of a matrix.
//!
//! The manual leaves this open for `wmma`, but programs depend on it, so it is the H100's. There
//! one scheme serves every instruction. A factor is cut into strips of eight rows (of A) or columns
//! (of B), and a register holds a run of `k` from each of the eight, in four lanes apiece. The
//! accumulator has a block of 8 by 8 for each pair of strips, and lane `i` holds its elements `2i`
//! and `2i + 1`: in one register for `.f16`, else in two.

use std::array;

use bytemuck::{Pod, must_cast, must_cast_ref};
use warplift_ir::{MatrixElement, MatrixFamily, MatrixShape};

use super::Register;
use crate::float::element::{Element, Half, Single};
use crate::lanes::WARP_SIZE;

/// The rows of a strip or a block.
pub(super) const SIDE: usize = 8;

/// The lanes that share a row.
pub(super) const ROW_LANES: usize = WARP_SIZE / SIDE;

/// A block's elements, row by row.
pub(super) type Block<T> = [T; SIDE * SIDE];

/// How a warp's part of a shape is cut into strips.
pub(super) struct Plan {
    pub left_strips: usize,
    pub right_strips: usize,
    /// The registers in a strip.
    pub depth: usize,
    /// Whether B is the left factor and A the right, which transposes the accumulator.
    pub is_transposed: bool,
}

impl Plan {
    pub fn new(family: MatrixFamily, shape: MatrixShape, factor: MatrixElement) -> Plan {
        let [m, n, k] = [shape.m, shape.n, shape.k].map(usize::from);
        let is_transposed = family == MatrixFamily::Wmma && n > m;
        let (left, right) = match family {
            MatrixFamily::Wgmma => (m / 4, n),
            _ if is_transposed => (n, m),
            _ => (m, n),
        };
        let depth = k * factor.bits() / (ROW_LANES * factor.register_bits());
        Plan { left_strips: left / SIDE, right_strips: right / SIDE, depth, is_transposed }
    }

    /// The register for one step along a strip of the left factor. Strips alternate in pairs.
    #[inline(always)]
    pub fn left(&self, strip: usize, step: usize) -> usize {
        (strip / 2 * self.depth + step) * 2 + strip % 2
    }

    #[inline(always)]
    pub fn right(&self, strip: usize, step: usize) -> usize {
        strip * self.depth + step
    }

    /// The number of the accumulator's block for two strips.
    #[inline(always)]
    pub fn block(&self, left: usize, right: usize) -> usize {
        right * self.left_strips + left
    }
}

/// The dense factors of a product, in the order of its [`Plan`].
#[derive(Clone, Copy)]
pub(super) struct Factors<'a> {
    pub left: &'a [Register],
    pub right: &'a [Register],
    /// If the left factor was sparse: all ones in the place of each element that it had.
    pub kept: Option<&'a [Register]>,
}

/// The block whose elements come from `even` and `odd` in turn.
#[inline(always)]
pub(super) fn interleave<T: Pod>(even: &[T; WARP_SIZE], odd: &[T; WARP_SIZE]) -> Block<T> {
    let mut block = [T::zeroed(); SIDE * SIDE];
    for ((pair, &even), &odd) in block.as_chunks_mut().0.iter_mut().zip(even).zip(odd) {
        *pair = [even, odd];
    }
    block
}

/// The even elements of a block, and the odd ones.
#[inline(always)]
pub(super) fn separate<T: Pod>(block: &Block<T>) -> [[T; WARP_SIZE]; 2] {
    let mut halves = [[T::zeroed(); WARP_SIZE]; 2];
    for (lane, &[even, odd]) in block.as_chunks().0.iter().enumerate() {
        (halves[0][lane], halves[1][lane]) = (even, odd);
    }
    halves
}

/// A block of an accumulator whose elements have 32 bits.
#[inline(always)]
pub(super) fn read_words(fragment: &[Register], index: usize) -> Block<u32> {
    interleave(&fragment[2 * index], &fragment[2 * index + 1])
}

#[inline(always)]
pub(super) fn write_words(fragment: &mut [Register], index: usize, block: &Block<u32>) {
    fragment[2 * index..][..2].copy_from_slice(&separate(block));
}

/// A block of an `.f16` or `.f32` accumulator.
#[inline(always)]
pub(super) fn read_floats(fragment: &[Register], ty: MatrixElement, index: usize) -> Block<f32> {
    if ty != MatrixElement::F16 {
        return must_cast(read_words(fragment, index));
    }
    let mut values = [0.0; SIDE * SIDE];
    for (value, &bits) in values.iter_mut().zip(must_cast_ref::<_, Block<u16>>(&fragment[index])) {
        *value = Half::widen(bits.into());
    }
    values
}

#[inline(always)]
pub(super) fn write_floats(
    fragment: &mut [Register],
    ty: MatrixElement,
    index: usize,
    values: &Block<f32>,
) {
    let (pairs, _) = values.as_chunks::<2>();
    if ty == MatrixElement::F16 {
        for (lane, &[low, high]) in fragment[index].iter_mut().zip(pairs) {
            *lane = Half::narrow(high) << 16 | Half::narrow(low);
        }
    } else {
        let [even, odd] = fragment[2 * index..].first_chunk_mut().expect("a pair of registers");
        for ((even, odd), &[first, second]) in even.iter_mut().zip(odd).zip(pairs) {
            (*even, *odd) = (Single::narrow(first), Single::narrow(second));
        }
    }
}

/// A 64-bit register, which takes two places in a fragment.
#[inline(always)]
pub(super) fn read_wide(fragment: &[Register], index: usize) -> [u64; WARP_SIZE] {
    must_cast::<[Register; 2], _>(array::from_fn(|half| fragment[2 * index + half]))
}

#[inline(always)]
pub(super) fn write_wide(fragment: &mut [Register], index: usize, lanes: [u64; WARP_SIZE]) {
    fragment[2 * index..][..2].copy_from_slice(&must_cast::<_, [Register; 2]>(lanes));
}
