//! Products of floats narrower than `.f64`: which terms each instruction sums together.

use std::arch::x86_64::*;
use std::cell::RefCell;

use bytemuck::must_cast;
use warplift_ir::MatrixElement::{self, BF16, E4M3, E5M2, F16, TF32};
use warplift_ir::MatrixFamily::{Wgmma, Wmma};
use warplift_ir::{MatrixProduct, ProductMode};

use super::Register;
use super::layout::{Block, Factors, Plan, SIDE, read_floats, write_floats};
use super::sum::{Accumulator, Columns, Precision, Rows, Slab, multiply_add};
use crate::float::element::{Element, Half};

/// How a strip's registers are cut into slabs of eight `k`.
#[derive(Clone, Copy)]
enum Cut {
    /// One register each, which for `.tf32` is padded with zeros.
    Registers,
    /// Two registers of `.tf32` each.
    Pairs,
    /// Two bytes from each lane: the low ones of all registers, then the high ones.
    Halves,
    /// The bytes of the even lanes of all registers, then those of the odd lanes.
    Lanes,
}

/// The sums that make up a product.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passes {
    One,
    /// The first half of the slabs is added to C, and the second to that.
    Two,
    /// As `Two`, but from zero, and C comes last, by an ordinary addition. That is how ptxas makes
    /// an 8-bit `mma` out of two of `.f16`.
    TwoThenAddend,
}

struct Recipe {
    cut: Cut,
    passes: Passes,
    precision: Precision,
    /// The slabs in a strip.
    slabs: usize,
}

impl Recipe {
    #[inline(always)]
    fn new(product: &MatrixProduct, depth: usize) -> Recipe {
        let (cut, passes, slabs) = match (product.a, product.family, product.selector) {
            (TF32, Wmma, _) => (Cut::Registers, Passes::Two, depth),
            (TF32, ..) if depth > 1 => (Cut::Pairs, Passes::One, depth / 2),
            (E4M3 | E5M2, Wgmma, _) => (Cut::Halves, Passes::One, 2 * depth),
            (E4M3 | E5M2, _, None) => (Cut::Halves, Passes::TwoThenAddend, 2 * depth),
            (E4M3 | E5M2, _, Some(_)) => (Cut::Lanes, Passes::TwoThenAddend, 2 * depth),
            _ => (Cut::Registers, Passes::One, depth),
        };
        // With mixed types, the tensor core works in `.f32` and the other side is converted.
        let is_half = product.d == F16 && product.c == F16;
        let accumulator = if is_half { Accumulator::Half } else { Accumulator::Single };
        let is_coarse = product.a.bits() == 8 && product.family == Wgmma;
        Recipe { cut, passes, precision: Precision { accumulator, is_coarse }, slabs }
    }

    /// The exponent that a factor's subnormals have in the tensor core.
    #[inline(always)]
    fn min_exponent(&self, ty: MatrixElement) -> i32 {
        match ty {
            BF16 | TF32 => -126,
            E4M3 if self.precision.is_coarse => -6,
            _ => -14,
        }
    }

    /// Slab `index` of the strip that has the given registers.
    #[target_feature(enable = "avx2,f16c")]
    #[inline]
    fn slab<'a>(
        &self,
        ty: MatrixElement,
        index: usize,
        register: impl Fn(usize) -> &'a Register,
    ) -> Slab {
        let rows = |step| must_cast::<_, [__m128i; SIDE]>(*register(step));
        let (step, part) = match index.checked_sub(self.slabs / 2) {
            Some(step) => (step, 1),
            None => (index, 0),
        };
        match (self.cut, ty) {
            (Cut::Registers, F16) => each(rows(index), |row| _mm256_cvtph_ps(row)),
            (Cut::Registers, BF16) => each(rows(index), |row| {
                _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(row)))
            }),
            (Cut::Registers, _) => widen_tf32(rows(index), [_mm_setzero_si128(); SIDE]),
            (Cut::Pairs, _) => widen_tf32(rows(2 * index), rows(2 * index + 1)),
            (Cut::Halves, _) => widen_bytes(ty, rows(step), [0, 1, 4, 5, 8, 9, 12, 13], 2 * part),
            (Cut::Lanes, _) => widen_bytes(ty, rows(step), [0, 1, 2, 3, 8, 9, 10, 11], 4 * part),
        }
    }

    #[target_feature(enable = "avx2,fma")]
    #[inline]
    fn sum(&self, rows: &[Rows], columns: &[Columns], addends: &Block<f32>) -> Block<f32> {
        if self.passes == Passes::One {
            return multiply_add(rows, columns, addends, self.precision);
        }
        let is_addend_last = self.passes == Passes::TwoThenAddend;
        let mut sums = if is_addend_last { [0.0; SIDE * SIDE] } else { *addends };
        for (rows, columns) in rows.chunks(self.slabs / 2).zip(columns.chunks(self.slabs / 2)) {
            sums = multiply_add(rows, columns, &sums, self.precision);
            if self.precision.accumulator == Accumulator::Half {
                for sum in &mut sums {
                    *sum = Half::widen(Half::narrow(*sum));
                }
            }
        }
        if is_addend_last {
            for (sum, addend) in sums.iter_mut().zip(addends) {
                *sum += addend;
            }
        }
        sums
    }
}

/// Room for all of the largest left factor, and for a strip of the right one.
struct Prepared {
    rows: [Rows; 16],
    columns: [Columns; 8],
}

thread_local! {
    /// Kept from one instruction to the next, since clearing it would cost as much as filling it.
    static PREPARED: RefCell<Box<Prepared>> =
        RefCell::new(Box::new(Prepared { rows: [Rows::BLANK; _], columns: [Columns::BLANK; _] }));
}

#[target_feature(enable = "avx2,fma,f16c")]
pub(super) fn multiply(
    product: &MatrixProduct,
    plan: &Plan,
    factors: Factors<'_>,
    c: &[Register],
    d: &mut [Register],
) {
    PREPARED.with_borrow_mut(|prepared| multiply_through(prepared, product, plan, factors, c, d));
}

#[target_feature(enable = "avx2,fma,f16c")]
fn multiply_through(
    prepared: &mut Prepared,
    product: &MatrixProduct,
    plan: &Plan,
    factors: Factors<'_>,
    c: &[Register],
    d: &mut [Register],
) {
    // Only `wmma` exchanges its factors, and there they have one type.
    let (a, b, recipe) = (product.a, product.b, Recipe::new(product, plan.depth));
    let sign = _mm256_set1_ps(if product.mode == ProductMode::Negated { -0.0 } else { 0.0 });
    let (rows, columns) = (&mut prepared.rows, &mut prepared.columns[..recipe.slabs]);
    for strip in 0..plan.left_strips {
        for (index, rows) in rows[strip * recipe.slabs..][..recipe.slabs].iter_mut().enumerate() {
            let slab = recipe.slab(a, index, |step| &factors.left[plan.left(strip, step)]);
            rows.fill(each(slab, |row| _mm256_xor_ps(row, sign)), recipe.min_exponent(a));
            if let Some(kept) = factors.kept {
                rows.keep_only(recipe.slab(a, index, |step| &kept[plan.left(strip, step)]));
            }
        }
    }
    for right in 0..plan.right_strips {
        for (index, columns) in columns.iter_mut().enumerate() {
            let slab = recipe.slab(b, index, |step| &factors.right[plan.right(right, step)]);
            columns.fill(slab, recipe.min_exponent(b));
        }
        for left in 0..plan.left_strips {
            let (index, rows) =
                (plan.block(left, right), &rows[left * recipe.slabs..][..recipe.slabs]);
            let sums = recipe.sum(rows, columns, &read_floats(c, product.c, index));
            write_floats(d, product.d, index, &sums);
        }
    }
}

/// `rows.map(widen)`, but sure to be inlined into a caller that has the vector instructions.
#[inline(always)]
fn each<T: Copy>(rows: [T; SIDE], widen: impl Fn(T) -> __m256) -> Slab {
    let mut slab: Slab = bytemuck::Zeroable::zeroed();
    for index in 0..SIDE {
        slab[index] = widen(rows[index]);
    }
    slab
}

/// The 13 low bits of a `.tf32` are dropped, even those that make it a NaN.
#[target_feature(enable = "avx2")]
#[inline]
fn widen_tf32(low: [__m128i; SIDE], high: [__m128i; SIDE]) -> Slab {
    let mask = _mm256_set1_epi32(-1 << 13);
    each([0, 1, 2, 3, 4, 5, 6, 7], |row| {
        _mm256_castsi256_ps(_mm256_and_si256(_mm256_set_m128i(high[row], low[row]), mask))
    })
}

/// The 8-bit floats at `places`, each plus `skip`, of every row. They go by way of `.f16`.
#[target_feature(enable = "avx2,f16c")]
#[inline]
fn widen_bytes(ty: MatrixElement, rows: [__m128i; SIDE], places: [u8; SIDE], skip: u8) -> Slab {
    const ZERO: u8 = 0x80;
    let into_high_bytes = must_cast(places.map(|place| [ZERO, place + skip]));
    if ty == E5M2 {
        return each(rows, |row| _mm256_cvtph_ps(_mm_shuffle_epi8(row, into_high_bytes)));
    }
    let (magnitude, extra_bit) = (_mm_set1_epi16(0x7f00), _mm_set1_epi16(0x4000));
    each(rows, |row| {
        let bytes = _mm_shuffle_epi8(row, into_high_bytes);
        let is_nan = _mm_cmpeq_epi16(_mm_and_si128(bytes, magnitude), magnitude);
        let halves = _mm_or_si128(_mm_andnot_si128(extra_bit, _mm_srai_epi16::<1>(bytes)), is_nan);
        // The bias of a half is greater by eight.
        _mm256_mul_ps(_mm256_cvtph_ps(halves), _mm256_set1_ps(256.0))
    })
}
