//! A 32-bit value in each lane, held in AVX2 registers.
//!
//! The busiest helpers are written on this, since a compiler vectorises arrays only at its whim.
//! It is only quick when inlined into [`with_avx2`], as every helper is.

use std::arch::x86_64::*;
use std::hint::black_box;
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable, must_cast, must_cast_ref};

use crate::lanes::{FULL, SLICE, WARP_SIZE, per_lane};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Words([__m256i; WARP_SIZE / SLICE]);

macro_rules! avx2 {
    ($body:expr) => {
        // SAFETY: a kernel can only be made on a host that has AVX2.
        unsafe { $body }
    };
}

/// Compiles `work`, and all that is inlined into it, for x86-64-v3.
#[inline(always)]
pub(crate) fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    avx2!(run(work))
}

/// Makes [`Words`] of an expression for each slice.
macro_rules! by_slice {
    (|$slice:pat_param| $vector:expr) => {{
        let mut words = Words::zeroed();
        for ($slice, vector) in words.0.iter_mut().enumerate() {
            *vector = avx2!($vector);
        }
        words
    }};
}

/// 128 bits in memory.
type Piece = [u8; 16];

impl Words {
    #[inline(always)]
    pub fn splat(value: u32) -> Words {
        by_slice!(|_| _mm256_set1_epi32(value.cast_signed()))
    }

    /// Each lane's number.
    #[inline(always)]
    pub fn lane_numbers() -> Words {
        must_cast(per_lane(|lane| lane as u32))
    }

    /// Assembles words that are made one at a time.
    #[inline(always)]
    pub fn from_fn(word: impl Fn(usize) -> u32) -> Words {
        by_slice!(|slice| {
            let at = |lane| word(slice * SLICE + lane).cast_signed();
            _mm256_setr_epi32(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7))
        })
    }

    /// Reads four lanes from each of eight places.
    #[inline(always)]
    pub fn from_pieces<'a>(piece: impl Fn(usize) -> &'a Piece) -> Words {
        by_slice!(|slice| _mm256_loadu2_m128i(
            piece(2 * slice + 1).as_ptr().cast(),
            piece(2 * slice).as_ptr().cast()
        ))
    }

    /// How far each address is above `origin`, or all ones if that does not fit.
    #[inline(always)]
    pub fn distances(addresses: &[u64; WARP_SIZE], origin: u64) -> Words {
        by_slice!(|slice| {
            let origin = _mm256_set1_epi64x(origin.cast_signed());
            let [a, b] = must_cast::<_, [[__m256i; 2]; 4]>(*addresses)[slice];
            let (a, b) = (_mm256_sub_epi64(a, origin), _mm256_sub_epi64(b, origin));
            let (a, b) = (_mm256_castsi256_ps(a), _mm256_castsi256_ps(b));
            let low = _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(a, b));
            let high = _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(a, b));
            let fits = _mm256_cmpeq_epi32(high, _mm256_setzero_si256());
            let words = _mm256_or_si256(low, _mm256_xor_si256(fits, _mm256_set1_epi32(-1)));
            _mm256_permute4x64_epi64::<0b11_01_10_00>(words)
        })
    }

    #[inline(always)]
    pub fn to_array(self) -> [u32; WARP_SIZE] {
        must_cast(self)
    }

    /// These in the lanes of `mask`, and `others` in the rest.
    #[inline(always)]
    pub fn select(self, mask: u32, others: Words) -> Words {
        if mask == FULL {
            return self;
        }
        let shifts = Words::splat(31) - Words::lane_numbers();
        by_slice!(|slice| {
            let signs = _mm256_sllv_epi32(_mm256_set1_epi32(mask.cast_signed()), shifts.0[slice]);
            let (chosen, others) = (must_cast(self.0[slice]), must_cast(others.0[slice]));
            must_cast(_mm256_blendv_ps(others, chosen, must_cast(signs)))
        })
    }

    /// Writes the lanes of `mask`.
    #[inline(always)]
    pub fn store(self, mask: u32, lanes: &mut [u32; WARP_SIZE]) {
        *lanes = if mask == FULL { self } else { self.select(mask, must_cast(*lanes)) }.to_array();
    }

    /// Writes the lanes of `mask` to a row of words, and does not touch the others.
    ///
    /// # Safety
    ///
    /// Those lanes' words must be legal to write.
    #[inline(always)]
    pub unsafe fn store_only(self, mask: u32, row: *mut u32) {
        let chosen = Words::splat(u32::MAX).select(mask, Words::splat(0));
        for (slice, lanes) in mask.to_le_bytes().into_iter().enumerate() {
            let to = row.wrapping_add(slice * SLICE);
            // A masked store is slow on some hosts, whatever its mask.
            match lanes {
                0 => {}
                u8::MAX => avx2!(_mm256_storeu_si256(to.cast(), self.0[slice])),
                _ => avx2!(_mm256_maskstore_epi32(to.cast(), chosen.0[slice], self.0[slice])),
            }
        }
    }

    /// For code that takes the lanes one at a time. A load of each is cheaper than taking the
    /// vectors apart, which the compiler would rather do.
    #[inline(always)]
    pub fn in_memory(&self) -> &[u32; WARP_SIZE] {
        black_box(must_cast_ref(self))
    }

    /// Whether any lane has any of `bits`.
    #[inline(always)]
    pub fn has_any(self, bits: u32) -> bool {
        let Words([a, b, c, d]) = self;
        avx2!({
            let all = _mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d));
            _mm256_testz_si256(all, _mm256_set1_epi32(bits.cast_signed())) == 0
        })
    }

    /// Gives each lane the value of another, modulo the warp's size.
    #[inline(always)]
    pub fn permute(self, sources: Words) -> Words {
        let [a, b, c, d]: [__m256; 4] = must_cast(self);
        by_slice!(|slice| {
            let sources = sources.0[slice];
            let in_odd_slice = must_cast(_mm256_slli_epi32::<28>(sources));
            let in_high_half = must_cast(_mm256_slli_epi32::<27>(sources));
            let (a, b) =
                (_mm256_permutevar8x32_ps(a, sources), _mm256_permutevar8x32_ps(b, sources));
            let (c, d) =
                (_mm256_permutevar8x32_ps(c, sources), _mm256_permutevar8x32_ps(d, sources));
            let (low, high) =
                (_mm256_blendv_ps(a, b, in_odd_slice), _mm256_blendv_ps(c, d, in_odd_slice));
            must_cast(_mm256_blendv_ps(low, high, in_high_half))
        })
    }
}

macro_rules! operators {
    ($($operator:ident, $method:ident, $intrinsic:ident;)*) => {$(
        impl $operator for Words {
            type Output = Words;

            #[inline(always)]
            fn $method(self, other: Words) -> Words {
                by_slice!(|slice| $intrinsic(self.0[slice], other.0[slice]))
            }
        }
    )*};
}

operators! {
    Add, add, _mm256_add_epi32;
    Sub, sub, _mm256_sub_epi32;
    Mul, mul, _mm256_mullo_epi32;
}
