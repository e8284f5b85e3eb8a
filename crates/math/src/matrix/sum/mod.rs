//! The tensor core's sum of some products and an addend, for a block of results.
//!
//! The products are exact. A product's exponent is the sum of its factors', without normalising.
//! All terms are cut toward zero at 25 bits below the largest exponent of a nonzero term, and added
//! exactly. The sum is then cut to `.f32`, or rounded to nearest for `.f16`. A zero is positive.

mod avx2;
mod avx512;

use std::arch::x86_64::*;

use bytemuck::{must_cast, must_cast_ref};

use super::layout::{Block, SIDE};
use super::transpose::transpose_words;
use crate::float::element::power_of_two;

/// Eight `k` of a strip, with a vector for each row of A or column of B.
pub(super) type Slab = [__m256; SIDE];

/// Added to the exponent of a nonzero factor. A zero has 0, so its products are never the largest.
const OFFSET: i32 = 1024;

/// In place of the exponent, for an element that a sparse matrix does not have.
const ABSENT: i16 = -1;

/// The exponent of a term that is zero is this at most.
const NO_EXPONENT: i32 = -500;

/// Between these exponents, of a factor and of a whole sum, `f32` arithmetic loses nothing.
const MAX_TAME_FACTOR: i32 = 60;
const MIN_TAME_SUM: i32 = -100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Accumulator {
    Half,
    Single,
}

impl Accumulator {
    /// The exponent of the smallest normal value, which subnormals share.
    const fn min_exponent(self) -> i32 {
        match self {
            Accumulator::Half => -14,
            Accumulator::Single => -126,
        }
    }

    /// Terms that all lie lower are cut as if one of them had this exponent.
    const fn floor(self) -> i32 {
        self.min_exponent() - 7
    }
}

#[derive(Clone, Copy)]
pub(super) struct Precision {
    pub accumulator: Accumulator,
    /// Whether the terms, and an `.f32` result, keep only 13 bits, as in an 8-bit `wgmma`.
    pub is_coarse: bool,
}

impl Precision {
    fn kept_bits(self) -> i32 {
        if self.is_coarse { 13 } else { 25 }
    }

    /// The bits of an `f32` that a result keeps.
    fn result_mask(self) -> u32 {
        if self.is_coarse && self.accumulator == Accumulator::Single { !0 << 10 } else { !0 }
    }
}

/// A slab of the left factor, ready to be broadcast.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Rows {
    values: [[f32; SIDE]; SIDE],
    exponent_pairs: [[i32; SIDE / 2]; SIDE],
    is_tame: bool,
}

impl Rows {
    pub const BLANK: Rows =
        Rows { values: [[0.0; _]; _], exponent_pairs: [[0; _]; _], is_tame: true };

    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn fill(&mut self, slab: Slab, min_exponent: i32) {
        self.values = must_cast(slab);
        let mut pairs = [_mm256_setzero_si256(); SIDE / 2];
        for (both, &[first, second]) in pairs.iter_mut().zip(slab.as_chunks().0) {
            let packed =
                _mm256_packs_epi32(exponents(first, min_exponent), exponents(second, min_exponent));
            *both = _mm256_permute4x64_epi64::<0b11_01_10_00>(packed);
        }
        (self.exponent_pairs, self.is_tame) = (must_cast(pairs), are_tame(&pairs));
    }

    /// Leaves out of all sums the elements, which must be zero, that are zero in `kept`.
    #[inline(always)]
    pub fn keep_only(&mut self, kept: Slab) {
        let mut exponents: Block<i16> = must_cast(self.exponent_pairs);
        for (exponent, bits) in exponents.iter_mut().zip(must_cast::<_, Block<u32>>(kept)) {
            *exponent = if bits == 0 { ABSENT } else { *exponent };
        }
        self.exponent_pairs = must_cast(exponents);
    }
}

/// A slab of the right factor, with a vector for each `k` or each pair of them.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    values: [__m256; SIDE],
    exponent_pairs: [__m256i; SIDE / 2],
    is_tame: bool,
}

impl Columns {
    pub const BLANK: Columns = Columns {
        values: must_cast([0u32; SIDE * SIDE]),
        exponent_pairs: must_cast([0u16; SIDE * SIDE]),
        is_tame: true,
    };

    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn fill(&mut self, slab: Slab, min_exponent: i32) {
        self.values = transpose_words(slab);
        for (both, &[even, odd]) in self.exponent_pairs.iter_mut().zip(self.values.as_chunks().0) {
            let odd = _mm256_slli_epi32::<16>(exponents(odd, min_exponent));
            *both = _mm256_or_si256(exponents(even, min_exponent), odd);
        }
        self.is_tame = are_tame(&self.exponent_pairs);
    }
}

/// The exponents of eight factors, with their [`OFFSET`].
#[target_feature(enable = "avx2")]
#[inline]
fn exponents(values: __m256, min_exponent: i32) -> __m256i {
    let magnitudes = _mm256_and_si256(_mm256_castps_si256(values), _mm256_set1_epi32(i32::MAX));
    let fields =
        _mm256_add_epi32(_mm256_srli_epi32::<23>(magnitudes), _mm256_set1_epi32(OFFSET - 127));
    _mm256_sign_epi32(
        _mm256_max_epi32(fields, _mm256_set1_epi32(OFFSET + min_exponent)),
        magnitudes,
    )
}

#[target_feature(enable = "avx2")]
#[inline]
fn are_tame(&[a, b, c, d]: &[__m256i; SIDE / 2]) -> bool {
    let largest = _mm256_max_epi16(_mm256_max_epi16(a, b), _mm256_max_epi16(c, d));
    let limit = _mm256_set1_epi16((OFFSET + MAX_TAME_FACTOR) as i16);
    _mm256_movemask_epi8(_mm256_cmpgt_epi16(largest, limit)) == 0
}

/// For [`Accumulator::Half`], the results still need rounding to nearest.
#[target_feature(enable = "avx2,fma")]
#[inline]
pub(super) fn multiply_add(
    rows: &[Rows],
    columns: &[Columns],
    addends: &Block<f32>,
    precision: Precision,
) -> Block<f32> {
    let work = match (avx512::is_supported(), precision.accumulator) {
        (true, Accumulator::Half) => avx512::multiply_add::<true>,
        (true, Accumulator::Single) => avx512::multiply_add::<false>,
        (false, Accumulator::Half) => avx2::multiply_add::<true>,
        (false, Accumulator::Single) => avx2::multiply_add::<false>,
    };
    // SAFETY: the host has the features of the one that was chosen.
    unsafe { work(rows, columns, addends, precision) }
}

/// Compiled once for each accumulator, or every vector would be rounded in both ways.
///
/// `exponents` are the largest of each result's products. `cut_terms` scales every term and cuts it
/// to an integer, and gives the sums of the products, and the addends. No instruction has more than
/// 16 nonzero products of 27 bits, so their sum fits.
#[inline(always)]
fn multiply_add_in<const IS_HALF: bool>(
    rows: &[Rows],
    columns: &[Columns],
    addends: &Block<f32>,
    precision: Precision,
    mut exponents: Block<i32>,
    cut_terms: impl FnOnce(&Block<f32>) -> (Block<i32>, Block<i32>),
) -> Block<f32> {
    let accumulator = if IS_HALF { Accumulator::Half } else { Accumulator::Single };
    let kept_bits = precision.kept_bits();
    let mut is_tame = rows.iter().zip(columns).all(|(left, right)| left.is_tame && right.is_tame);
    let mut scales = [0.0; SIDE * SIDE];
    for ((scale, largest), &addend) in scales.iter_mut().zip(&mut exponents).zip(addends) {
        let exponent = (addend.abs().to_bits() >> 23).cast_signed() - 127;
        let exponent = exponent.max(accumulator.min_exponent());
        *largest = (*largest).max(if addend == 0.0 { NO_EXPONENT } else { exponent });
        is_tame &= (*largest <= NO_EXPONENT) | (*largest >= MIN_TAME_SUM);
        *scale = power_of_two(kept_bits - (*largest).max(accumulator.floor().max(MIN_TAME_SUM)));
    }

    let mut results = [0.0; SIDE * SIDE];
    if is_tame {
        let (product_sums, cut_addends) = cut_terms(&scales);
        for (index, result) in results.iter_mut().enumerate() {
            let sum = add(product_sums[index], cut_addends[index], accumulator);
            let sum = f32::from_bits(sum.to_bits() & precision.result_mask());
            let addend = addends[index];
            *result = if addend.is_finite() { sum * reciprocal(scales[index]) } else { addend };
        }
    } else {
        for (index, result) in results.iter_mut().enumerate() {
            *result = wild_sum(rows, columns, index, addends[index], exponents[index], precision);
        }
    }
    if accumulator == Accumulator::Half {
        // A negative sum that rounds to zero loses its sign too.
        for result in &mut results {
            *result = if result.abs() <= power_of_two(-25) { 0.0 } else { *result };
        }
    }
    results
}

/// Adds in 33 bits, and makes an `f32` of the sum without rounding it up.
#[inline(always)]
fn add(products: i32, addend: i32, accumulator: Accumulator) -> f32 {
    let wrapped = products.wrapping_add(addend).cast_unsigned();
    let is_negative = products < addend.wrapping_neg();
    let magnitude = if is_negative { wrapped.wrapping_neg() } else { wrapped };
    let kept = match accumulator {
        // Clearing the first bit that does not fit makes the conversion round toward zero.
        Accumulator::Single => magnitude & !(magnitude >> 24),
        Accumulator::Half if magnitude < 1 << 24 => magnitude,
        // The low byte only breaks ties, so one bit above it can stand for it.
        Accumulator::Half => (magnitude | ((magnitude & 0xff) + 0xff)) & !0xff,
    };
    if is_negative { -(kept as f32) } else { kept as f32 }
}

#[inline(always)]
fn reciprocal(power_of_two: f32) -> f32 {
    f32::from_bits((2 * 1f32.to_bits()).wrapping_sub(power_of_two.to_bits()))
}

/// One sum in `f64`, for terms that are not finite or that an `f32` cannot hold.
#[cold]
fn wild_sum(
    rows: &[Rows],
    columns: &[Columns],
    index: usize,
    addend: f32,
    exponent: i32,
    precision: Precision,
) -> f32 {
    let scale =
        f64::from(precision.kept_bits() - exponent.max(precision.accumulator.floor())).exp2();
    let cut = |term: f64| (term * scale).trunc();
    let mut sum = cut(addend.into());
    for (rows, columns) in rows.iter().zip(columns) {
        let exponents: &[i16; SIDE] = must_cast_ref(&rows.exponent_pairs[index / SIDE]);
        let right: &[[f32; SIDE]; SIDE] = must_cast_ref(&columns.values);
        for k in (0..SIDE).filter(|&k| exponents[k] != ABSENT) {
            sum += cut(f64::from(rows.values[index / SIDE][k]) * f64::from(right[k][index % SIDE]));
        }
    }
    let exact = sum / scale;
    if !exact.is_finite() || exact.abs() >= 128f64.exp2() {
        return exact as f32;
    }
    let nearest = exact as f32;
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > exact.abs());
    let is_inexact = f64::from(nearest) != exact;
    let sticky = u32::from(is_inexact && precision.accumulator == Accumulator::Half);
    // Adding zero turns -0 into +0.
    f32::from_bits(toward_zero & precision.result_mask() | sticky) + 0.0
}
