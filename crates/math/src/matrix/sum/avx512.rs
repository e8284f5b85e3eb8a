//! The same loops for a host with AVX-512, in which each column has two lanes that share the `k`.

use std::arch::x86_64::*;

use bytemuck::{must_cast, must_cast_ref};

use super::{Columns, OFFSET, Precision, Rows, multiply_add_in};
use crate::matrix::layout::{Block, SIDE};

#[inline(always)]
pub(super) fn is_supported() -> bool {
    is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
}

#[target_feature(enable = "avx512bw,avx512dq,avx512vl")]
pub(super) fn multiply_add<const IS_HALF: bool>(
    rows: &[Rows],
    columns: &[Columns],
    addends: &Block<f32>,
    precision: Precision,
) -> Block<f32> {
    let exponents = largest_product_exponents(rows, columns);
    let cut = |scales: &Block<f32>| cut_terms(rows, columns, addends, scales);
    multiply_add_in::<IS_HALF>(rows, columns, addends, precision, exponents, cut)
}

/// Takes the words of a vector's two halves in turn.
#[target_feature(enable = "avx512f")]
#[inline]
fn interleave(halves: __m512i) -> __m512i {
    let order: [i32; 16] = [0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15];
    _mm512_permutexvar_epi32(must_cast(order), halves)
}

/// The even words of two rows, and the odd ones.
#[target_feature(enable = "avx512f")]
#[inline]
fn separate([first, second]: [__m512i; 2]) -> (__m512i, __m512i) {
    let even: [i32; 16] = [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30];
    let odd = _mm512_add_epi32(must_cast(even), _mm512_set1_epi32(1));
    (
        _mm512_permutex2var_epi32(first, must_cast(even), second),
        _mm512_permutex2var_epi32(first, odd, second),
    )
}

#[target_feature(enable = "avx512bw")]
#[inline]
fn largest_product_exponents(rows: &[Rows], columns: &[Columns]) -> Block<i32> {
    let mut partial = [_mm512_setzero_si512(); SIDE];
    for (rows, columns) in rows.iter().zip(columns) {
        for (step, right) in
            must_cast::<_, [__m512i; 2]>(columns.exponent_pairs).into_iter().enumerate()
        {
            let right = interleave(right);
            for (largest, row) in partial.iter_mut().zip(&rows.exponent_pairs) {
                let left = _mm512_set1_epi64(must_cast(row.as_chunks::<2>().0[step]));
                *largest = _mm512_max_epi16(*largest, _mm512_add_epi16(left, right));
            }
        }
    }
    let mut exponents = [_mm512_setzero_si512(); SIDE / 2];
    for (largest, &two_rows) in exponents.iter_mut().zip(partial.as_chunks().0) {
        let (even, odd) = separate(two_rows);
        let pairs = _mm512_max_epi16(even, odd);
        let of_both = _mm512_max_epi16(pairs, _mm512_slli_epi32::<16>(pairs));
        *largest =
            _mm512_sub_epi32(_mm512_srai_epi32::<16>(of_both), _mm512_set1_epi32(2 * OFFSET));
    }
    must_cast(exponents)
}

#[target_feature(enable = "avx512dq")]
#[inline]
fn cut_terms(
    rows: &[Rows],
    columns: &[Columns],
    addends: &Block<f32>,
    scales: &Block<f32>,
) -> (Block<i32>, Block<i32>) {
    let cut = |term, scale| _mm512_cvttps_epi32(_mm512_mul_ps(term, scale));
    let mut row_scales = [_mm512_setzero_ps(); SIDE];
    for (doubled, &row) in
        row_scales.iter_mut().zip(must_cast_ref::<_, [[f32; SIDE]; SIDE]>(scales))
    {
        *doubled = must_cast(interleave(_mm512_broadcast_i32x8(must_cast(row))));
    }
    let mut partial = [_mm512_setzero_si512(); SIDE];
    for (rows, columns) in rows.iter().zip(columns) {
        for (step, &right) in columns.values.as_chunks::<2>().0.iter().enumerate() {
            let right = must_cast(interleave(must_cast(right)));
            for (row, sum) in partial.iter_mut().enumerate() {
                let left = _mm512_set1_pd(must_cast(rows.values[row].as_chunks::<2>().0[step]));
                let product = _mm512_mul_ps(must_cast(left), right);
                *sum = _mm512_add_epi32(*sum, cut(product, row_scales[row]));
            }
        }
    }
    let (mut sums, mut cut_addends) =
        ([_mm512_setzero_si512(); SIDE / 2], [_mm512_setzero_si512(); SIDE / 2]);
    let [addends, scales] = must_cast::<_, [[__m512; SIDE / 2]; 2]>([*addends, *scales]);
    for (index, &two_rows) in partial.as_chunks().0.iter().enumerate() {
        let (even, odd) = separate(two_rows);
        (sums[index], cut_addends[index]) =
            (_mm512_add_epi32(even, odd), cut(addends[index], scales[index]));
    }
    (must_cast(sums), must_cast(cut_addends))
}

#[cfg(test)]
mod tests {
    use super::super::{Accumulator, Slab, avx2};
    use super::*;

    /// Halves of all sizes, a few of them zero.
    fn block(seed: u32) -> Block<f32> {
        std::array::from_fn(|index| {
            let mixed = (64 * seed + index as u32).wrapping_mul(0x9e37_79b1);
            let bits = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca77);
            if bits.is_multiple_of(7) {
                0.0
            } else {
                f32::from_bits((bits & 0x87ff_e000) + (119 << 23))
            }
        })
    }

    /// The recorded suites check whichever width the host has. This ties the other to it.
    #[test]
    fn both_widths_give_the_same_bits() {
        if !is_supported() {
            return eprintln!("not checked: this host has no AVX-512");
        }
        for seed in (0..5000).step_by(5) {
            let (mut rows, mut columns) = ([Rows::BLANK; 2], [Columns::BLANK; 2]);
            let (addends, slab) = (block(seed), |index| must_cast::<_, Slab>(block(seed + index)));
            let precision =
                Precision { accumulator: Accumulator::Single, is_coarse: seed % 2 == 0 };
            // SAFETY: a host with AVX-512 has AVX2 and FMA too.
            let [narrow, wide] = unsafe {
                (1..).zip(&mut rows).for_each(|(index, it)| it.fill(slab(index), -14));
                (3..).zip(&mut columns).for_each(|(index, it)| it.fill(slab(index), -14));
                [avx2::multiply_add::<false>, multiply_add::<false>]
                    .map(|sum| sum(&rows, &columns, &addends, precision).map(f32::to_bits))
            };
            assert_eq!(narrow, wide, "with seed {seed}");
        }
    }
}
