//! Products of integers and of bits. They are exact, and only the addend can overflow them.

use std::arch::x86_64::*;

use bytemuck::must_cast;
use smallvec::SmallVec;
use warplift_ir::{MatrixElement, MatrixProduct, ProductMode};

use super::Register;
use super::layout::{Block, Factors, Plan, SIDE, read_words, write_words};
use super::transpose::transpose_words;

/// Sixteen elements from each of eight rows, as pairs of `i16`.
type Pairs = [[i32; SIDE]; SIDE];

#[target_feature(enable = "avx2,popcnt")]
pub(super) fn multiply(
    product: &MatrixProduct,
    plan: &Plan,
    factors: Factors<'_>,
    c: &[Register],
    d: &mut [Register],
) {
    let mut finish = |index: usize, sums: Block<i32>| {
        let mut block: Block<i32> = must_cast(read_words(c, index));
        let saturates = product.mode == ProductMode::Saturating;
        for (value, sum) in block.iter_mut().zip(sums) {
            *value = if saturates { value.saturating_add(sum) } else { value.wrapping_add(sum) };
        }
        write_words(d, index, &must_cast(block));
    };
    if product.a == MatrixElement::B1 {
        for right in 0..plan.right_strips {
            for left in 0..plan.left_strips {
                finish(
                    plan.block(left, right),
                    count_bits(product.mode, plan, factors, left, right),
                );
            }
        }
        return;
    }

    // Only `wmma` exchanges its factors, and there they have one type.
    let parts = 8 / product.a.bits();
    let pieces = || (0..plan.depth).flat_map(|step| (0..parts).map(move |part| (step, part)));
    let mut rows = SmallVec::<[Pairs; 16]>::new();
    for strip in 0..plan.left_strips {
        for (step, part) in pieces() {
            rows.push(widen(&factors.left[plan.left(strip, step)], product.a, part));
        }
    }
    let mut columns = SmallVec::<[[__m256i; SIDE]; 8]>::new();
    for right in 0..plan.right_strips {
        columns.clear();
        for (step, part) in pieces() {
            let pairs = widen(&factors.right[plan.right(right, step)], product.b, part);
            columns.push(must_cast(transpose_words(must_cast(pairs))));
        }
        for (left, rows) in rows.chunks_exact(columns.len()).enumerate() {
            finish(plan.block(left, right), dot_products(rows, &columns));
        }
    }
}

/// The bytes of a register, or for 4-bit elements the low or the high `part` of each.
#[target_feature(enable = "avx2")]
#[inline]
fn widen(register: &Register, ty: MatrixElement, part: usize) -> Pairs {
    let spare = 16 - ty.bits() as i32;
    let (up, down) = (_mm_cvtsi32_si128(spare - 4 * part as i32), _mm_cvtsi32_si128(spare));
    let is_signed = matches!(ty, MatrixElement::S8 | MatrixElement::S4);
    let mut rows = [_mm256_setzero_si256(); SIDE];
    for (row, bytes) in rows.iter_mut().zip(must_cast::<_, [__m128i; SIDE]>(*register)) {
        let raised = _mm256_sll_epi16(_mm256_cvtepu8_epi16(bytes), up);
        *row =
            if is_signed { _mm256_sra_epi16(raised, down) } else { _mm256_srl_epi16(raised, down) };
    }
    must_cast(rows)
}

#[target_feature(enable = "avx2")]
#[inline]
fn dot_products(rows: &[Pairs], columns: &[[__m256i; SIDE]]) -> Block<i32> {
    let mut sums = [_mm256_setzero_si256(); SIDE];
    for (rows, columns) in rows.iter().zip(columns) {
        for (sum, row) in sums.iter_mut().zip(rows) {
            for (&left, &right) in row.iter().zip(columns) {
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(_mm256_set1_epi32(left), right));
            }
        }
    }
    must_cast(sums)
}

#[inline(always)]
fn count_bits(
    mode: ProductMode,
    plan: &Plan,
    factors: Factors<'_>,
    left: usize,
    right: usize,
) -> Block<i32> {
    let mut counts = [0; SIDE * SIDE];
    for step in 0..plan.depth {
        let rows: [u128; SIDE] = must_cast(factors.left[plan.left(left, step)]);
        let columns: [u128; SIDE] = must_cast(factors.right[plan.right(right, step)]);
        for (index, count) in counts.iter_mut().enumerate() {
            let (row, column) = (rows[index / SIDE], columns[index % SIDE]);
            let bits = if mode == ProductMode::Xor { row ^ column } else { row & column };
            *count += bits.count_ones().cast_signed();
        }
    }
    counts
}
