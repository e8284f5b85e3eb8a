//! The tensor core's sum of sixteen products and an addend, for a block of results.
//!
//! The products are exact. A product's exponent is the sum of its factors', without normalising.
//! All seventeen terms are cut toward zero at 25 bits below the largest exponent of a nonzero
//! term, and added exactly. The sum is then cut to `.f32`, or rounded to nearest for `.f16`.

use std::arch::x86_64::*;

use bytemuck::{must_cast, must_cast_mut, must_cast_ref};

use super::Register;
use super::layout::{Block, SIDE};
use crate::float::element::power_of_two;

/// The products in a sum.
const DEPTH: usize = 16;

/// The bits that a term keeps below the largest exponent.
const KEPT_BITS: i32 = 25;

/// The exponent of the smallest normal half, which subnormals share.
const MIN_HALF_EXPONENT: i32 = -14;

/// Stands for the exponent of a zero factor: no product with it is ever the largest.
const NO_EXPONENT: i16 = -200;

/// The accumulator's format inside the tensor core.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    Half,
    Single,
}

/// Eight rows of the left factor, ready to be broadcast: a block of low `k`, then one of high.
pub(super) struct Rows {
    values: [[[f32; SIDE]; SIDE]; 2],
    exponent_pairs: [[[i32; SIDE / 2]; SIDE]; 2],
    is_finite: bool,
}

impl Rows {
    #[target_feature(enable = "avx2,f16c")]
    #[inline]
    pub fn new(strip: [&Register; 2]) -> Rows {
        let halves: [__m256i; SIDE] = must_cast([*strip[0], *strip[1]]);
        let mut values = [[_mm256_setzero_ps(); 2]; SIDE];
        let mut pairs = [_mm256_setzero_si256(); SIDE];
        for index in 0..SIDE {
            values[index] = widen(halves[index]);
            pairs[index] = exponents(halves[index]);
        }
        Rows {
            values: must_cast(values),
            exponent_pairs: must_cast(pairs),
            is_finite: are_finite(&pairs),
        }
    }
}

/// Eight columns of the right factor, with a vector for each `k` or each pair of them.
pub(super) struct Columns {
    values: [__m256; DEPTH],
    exponent_pairs: [__m256i; DEPTH / 2],
    is_finite: bool,
}

impl Columns {
    #[target_feature(enable = "avx2,f16c")]
    #[inline]
    pub fn new(strip: [&Register; 2]) -> Columns {
        let evens_first = _mm256_broadcastsi128_si256(_mm_setr_epi8(
            0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15,
        ));
        let mut values = [[_mm256_setzero_ps(); 2]; DEPTH / 2];
        let mut exponent_pairs = [_mm256_setzero_si256(); DEPTH / 2];
        for pair in 0..DEPTH / 2 {
            let mut halves = [0; SIDE];
            for (column, both) in halves.iter_mut().enumerate() {
                *both = strip[pair / 4][4 * column + pair % 4];
            }
            let halves: __m256i = must_cast(halves);
            let sorted = _mm256_shuffle_epi8(halves, evens_first);
            values[pair] = widen(_mm256_permute4x64_epi64::<0b11_01_10_00>(sorted));
            exponent_pairs[pair] = exponents(halves);
        }
        Columns {
            values: must_cast(values),
            exponent_pairs,
            is_finite: are_finite(&exponent_pairs),
        }
    }
}

#[target_feature(enable = "avx2,f16c")]
#[inline]
fn widen(halves: __m256i) -> [__m256; 2] {
    let [low, high]: [__m128i; 2] = must_cast(halves);
    [_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)]
}

/// The exponents of sixteen halves, counted from [`MIN_HALF_EXPONENT`].
#[target_feature(enable = "avx2")]
#[inline]
fn exponents(halves: __m256i) -> __m256i {
    let magnitudes = _mm256_slli_epi16::<1>(halves);
    let exponents = _mm256_subs_epu16(_mm256_srli_epi16::<11>(magnitudes), _mm256_set1_epi16(1));
    let is_zero = _mm256_cmpeq_epi16(magnitudes, _mm256_setzero_si256());
    _mm256_or_si256(exponents, _mm256_and_si256(is_zero, _mm256_set1_epi16(NO_EXPONENT)))
}

#[target_feature(enable = "avx2")]
#[inline]
fn are_finite(exponents: &[__m256i; SIDE]) -> bool {
    const LARGEST_FINITE: i16 = 29;
    let mut largest = _mm256_setzero_si256();
    for &vector in exponents {
        largest = _mm256_max_epi16(largest, vector);
    }
    _mm256_movemask_epi8(_mm256_cmpgt_epi16(largest, _mm256_set1_epi16(LARGEST_FINITE))) == 0
}

/// For [`Precision::Half`], the results still need rounding to nearest.
#[target_feature(enable = "avx2,fma")]
#[inline]
pub(super) fn multiply_add(
    rows: &Rows,
    columns: &Columns,
    addends: &Block<f32>,
    precision: Precision,
) -> Block<f32> {
    // No term can be cut below the exponent of the smallest product, so that is a safe floor.
    let floor = match precision {
        Precision::Half => MIN_HALF_EXPONENT,
        Precision::Single => 2 * MIN_HALF_EXPONENT,
    };
    let product_exponents = largest_product_exponents(rows, columns);
    let mut scales = [0.0; SIDE * SIDE];
    for ((scale, &products), &addend) in scales.iter_mut().zip(&product_exponents).zip(addends) {
        let exponent = (addend.abs().to_bits() >> 23).cast_signed() - 127;
        let exponent = if addend == 0.0 { 2 * MIN_HALF_EXPONENT } else { exponent.max(floor) };
        *scale = power_of_two(KEPT_BITS - exponent.max(products));
    }

    let (product_sums, cut_addends) = cut_terms(rows, columns, addends, &scales);
    let mut results = [0.0; SIDE * SIDE];
    for (index, result) in results.iter_mut().enumerate() {
        let sum = add(product_sums[index], cut_addends[index], precision);
        let addend = addends[index];
        let stands_alone = (product_exponents[index] < 2 * MIN_HALF_EXPONENT) | !addend.is_finite();
        // Adding zero turns -0 into +0.
        *result = if stands_alone { addend + 0.0 } else { sum * reciprocal(scales[index]) };
    }
    if precision == Precision::Half {
        // A negative sum that rounds to zero loses its sign too.
        for result in &mut results {
            *result = if result.abs() <= power_of_two(-25) { 0.0 } else { *result };
        }
    }
    if !(rows.is_finite && columns.is_finite) {
        add_infinities(rows, columns, addends, &mut results);
    }
    results
}

#[target_feature(enable = "avx2")]
#[inline]
fn largest_product_exponents(rows: &Rows, columns: &Columns) -> Block<i32> {
    let mut exponents = [_mm256_setzero_si256(); SIDE];
    for (row, exponent) in exponents.iter_mut().enumerate() {
        let mut largest = _mm256_set1_epi16(i16::MIN);
        for (pair, &right) in columns.exponent_pairs.iter().enumerate() {
            let left = _mm256_set1_epi32(rows.exponent_pairs[pair / 4][row][pair % 4]);
            largest = _mm256_max_epi16(largest, _mm256_add_epi16(left, right));
        }
        let of_both = _mm256_max_epi16(largest, _mm256_slli_epi32::<16>(largest));
        let bias = _mm256_set1_epi32(2 * MIN_HALF_EXPONENT);
        *exponent = _mm256_add_epi32(_mm256_srai_epi32::<16>(of_both), bias);
    }
    must_cast(exponents)
}

/// Scales every term and cuts it to an integer. Gives the sums of the products, which stay below
/// 2^31, and the addends.
#[target_feature(enable = "avx2")]
#[inline]
fn cut_terms(
    rows: &Rows,
    columns: &Columns,
    addends: &Block<f32>,
    scales: &Block<f32>,
) -> (Block<i32>, Block<i32>) {
    let (mut product_sums, mut cut_addends) = ([0; SIDE * SIDE], [0; SIDE * SIDE]);
    for row in 0..SIDE {
        let scale = vector(scales, row);
        let cut = |term| _mm256_cvttps_epi32(_mm256_mul_ps(term, scale));
        let mut sum = _mm256_setzero_si256();
        for (k, &right) in columns.values.iter().enumerate() {
            let left = _mm256_set1_ps(rows.values[k / SIDE][row][k % SIDE]);
            sum = _mm256_add_epi32(sum, cut(_mm256_mul_ps(left, right)));
        }
        *row_mut(&mut product_sums, row) = must_cast(sum);
        *row_mut(&mut cut_addends, row) = must_cast(cut(vector(addends, row)));
    }
    (product_sums, cut_addends)
}

#[inline(always)]
fn vector(block: &Block<f32>, row: usize) -> __m256 {
    must_cast(must_cast_ref::<_, [[f32; SIDE]; SIDE]>(block)[row])
}

#[inline(always)]
fn row_mut(block: &mut Block<i32>, row: usize) -> &mut [i32; SIDE] {
    &mut must_cast_mut::<_, [[i32; SIDE]; SIDE]>(block)[row]
}

/// Adds in 33 bits, and makes an `f32` of the sum without rounding it up.
#[inline(always)]
fn add(products: i32, addend: i32, precision: Precision) -> f32 {
    let wrapped = products.wrapping_add(addend).cast_unsigned();
    let is_negative = products < addend.wrapping_neg();
    let magnitude = if is_negative { wrapped.wrapping_neg() } else { wrapped };
    let kept = match precision {
        // Clearing the first bit that does not fit makes the conversion round toward zero.
        Precision::Single => magnitude & !(magnitude >> 24),
        Precision::Half if magnitude < 1 << 24 => magnitude,
        // The low byte only breaks ties, so one bit above it can stand for it.
        Precision::Half => (magnitude | ((magnitude & 0xff) + 0xff)) & !0xff,
    };
    if is_negative { -(kept as f32) } else { kept as f32 }
}

#[inline(always)]
fn reciprocal(power_of_two: f32) -> f32 {
    f32::from_bits((2 * 1f32.to_bits()).wrapping_sub(power_of_two.to_bits()))
}

/// Corrects the results that have an infinite or NaN product. Finite ones cannot overflow.
#[cold]
fn add_infinities(rows: &Rows, columns: &Columns, addends: &Block<f32>, results: &mut Block<f32>) {
    let right: &[[f32; SIDE]; DEPTH] = must_cast_ref(&columns.values);
    for (index, result) in results.iter_mut().enumerate() {
        let (row, column) = (index / SIDE, index % SIDE);
        let product = |k: usize| rows.values[k / SIDE][row][k % SIDE] * right[k][column];
        let sum: f32 = (0..DEPTH).map(product).sum();
        if !sum.is_finite() {
            *result = sum + addends[index];
        }
    }
}
