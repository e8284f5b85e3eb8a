//! Transposes of 8 by 8 elements.

use std::arch::x86_64::*;

use bytemuck::must_cast;

use super::Register;
use super::layout::SIDE;

/// Transposes the matrix of 16-bit elements that a register holds, as `movmatrix` does.
#[inline]
pub fn transpose(register: &Register) -> Register {
    // SAFETY: every x86-64 processor has SSE2.
    must_cast(unsafe { transpose_halves(must_cast(*register)) })
}

/// Each round of merging moves one bit from an element's row number to its column number.
#[target_feature(enable = "sse2")]
#[inline]
fn transpose_halves(mut rows: [__m128i; SIDE]) -> [__m128i; SIDE] {
    for _ in 0..SIDE.ilog2() {
        let before = rows;
        for index in 0..SIDE / 2 {
            rows[2 * index] = _mm_unpacklo_epi16(before[index], before[index + SIDE / 2]);
            rows[2 * index + 1] = _mm_unpackhi_epi16(before[index], before[index + SIDE / 2]);
        }
    }
    rows
}

#[target_feature(enable = "avx2")]
#[inline]
pub(super) fn transpose_words(mut rows: [__m256; SIDE]) -> [__m256; SIDE] {
    // Two rounds transpose each quarter, and then two of the quarters change places.
    for _ in 0..2 {
        let before = rows;
        for (top, index) in [(0, 0), (0, 1), (4, 0), (4, 1)] {
            let (first, second) = (before[top + index], before[top + index + 2]);
            rows[top + 2 * index] = _mm256_unpacklo_ps(first, second);
            rows[top + 2 * index + 1] = _mm256_unpackhi_ps(first, second);
        }
    }
    let before = rows;
    for index in 0..SIDE / 2 {
        let (upper, lower) = (before[index], before[index + SIDE / 2]);
        rows[index] = _mm256_permute2f128_ps::<0x20>(upper, lower);
        rows[index + SIDE / 2] = _mm256_permute2f128_ps::<0x31>(upper, lower);
    }
    rows
}
