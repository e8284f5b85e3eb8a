//! The loops over a block's products, with a vector for each row of results.

use std::arch::x86_64::*;

use bytemuck::{must_cast, must_cast_ref};

use super::{Columns, OFFSET, Precision, Rows, multiply_add_in};
use crate::matrix::layout::{Block, SIDE};

#[target_feature(enable = "avx2,fma")]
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

#[target_feature(enable = "avx2")]
#[inline]
fn largest_product_exponents(rows: &[Rows], columns: &[Columns]) -> Block<i32> {
    let mut exponents = [_mm256_setzero_si256(); SIDE];
    for (rows, columns) in rows.iter().zip(columns) {
        for (largest, row) in exponents.iter_mut().zip(&rows.exponent_pairs) {
            for (&left, &right) in row.iter().zip(&columns.exponent_pairs) {
                let sums = _mm256_add_epi16(_mm256_set1_epi32(left), right);
                *largest = _mm256_max_epi16(*largest, sums);
            }
        }
    }
    for largest in &mut exponents {
        let of_both = _mm256_max_epi16(*largest, _mm256_slli_epi32::<16>(*largest));
        *largest =
            _mm256_sub_epi32(_mm256_srai_epi32::<16>(of_both), _mm256_set1_epi32(2 * OFFSET));
    }
    must_cast(exponents)
}

#[target_feature(enable = "avx2")]
#[inline]
fn cut_terms(
    rows: &[Rows],
    columns: &[Columns],
    addends: &Block<f32>,
    scales: &Block<f32>,
) -> (Block<i32>, Block<i32>) {
    let mut product_sums = [_mm256_setzero_si256(); SIDE];
    let mut cut_addends = [_mm256_setzero_si256(); SIDE];
    let cut = |term, row| _mm256_cvttps_epi32(_mm256_mul_ps(term, vector(scales, row)));
    // All rows advance together, so that no product waits for another.
    for (rows, columns) in rows.iter().zip(columns) {
        for (k, &right) in columns.values.iter().enumerate() {
            for (row, sum) in product_sums.iter_mut().enumerate() {
                let product = _mm256_mul_ps(_mm256_set1_ps(rows.values[row][k]), right);
                *sum = _mm256_add_epi32(*sum, cut(product, row));
            }
        }
    }
    for (row, addend) in cut_addends.iter_mut().enumerate() {
        *addend = cut(vector(addends, row), row);
    }
    (must_cast(product_sums), must_cast(cut_addends))
}

#[inline(always)]
fn vector(block: &Block<f32>, row: usize) -> __m256 {
    must_cast(must_cast_ref::<_, [[f32; SIDE]; SIDE]>(block)[row])
}
