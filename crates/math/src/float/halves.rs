//! Runs a function of `.f32` operands on halves, by converting whole warps before and after.

use std::arch::x86_64::*;
use std::array;
use std::marker::PhantomData;

use bytemuck::{must_cast, must_cast_mut, must_cast_ref};
use warplift_ir::Type;

use super::element::{BFloat, Element, Half};
use crate::lanes::{
    Function, LaneFunction, Lanes, LanesMut, WARP_SIZE, host_is_supported, in_words,
};

type Halves = [u16; WARP_SIZE];
type Singles = [u32; WARP_SIZE];

/// `in_single` must give only the canonical NaN.
pub(super) fn function<E: HalfFormat>(
    in_single: Function,
    arity: usize,
    ty: Type,
) -> Option<Function> {
    let (count, format) = (ty.bits() / 16, PhantomData);
    let function: Function = match arity {
        1 => Box::new(Widened::<E, 1> { in_single, count, format }),
        2 => Box::new(Widened::<E, 2> { in_single, count, format }),
        _ => Box::new(Widened::<E, 3> { in_single, count, format }),
    };
    host_is_supported().then_some(function)
}

/// A 16-bit format. Its methods give what [`Element`]'s do, but for the bits of a NaN.
///
/// They are unsafe on a host without AVX2 and F16C.
pub(super) trait HalfFormat: Element {
    unsafe fn widen_all(halves: &Halves) -> Singles;
    unsafe fn narrow_all(singles: &Singles) -> Halves;
}

impl HalfFormat for Half {
    #[target_feature(enable = "avx2,f16c")]
    #[inline]
    unsafe fn widen_all(halves: &Halves) -> Singles {
        let [a, b, c, d]: [__m128i; 4] = must_cast(*halves);
        let widen = |vector| _mm256_cvtph_ps(vector);
        must_cast([widen(a), widen(b), widen(c), widen(d)])
    }

    #[target_feature(enable = "avx2,f16c")]
    #[inline]
    unsafe fn narrow_all(singles: &Singles) -> Halves {
        let [a, b, c, d]: [__m256; 4] = must_cast(*singles);
        let narrow = |vector| _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(vector);
        must_cast([narrow(a), narrow(b), narrow(c), narrow(d)])
    }
}

impl HalfFormat for BFloat {
    #[inline(always)]
    unsafe fn widen_all(halves: &Halves) -> Singles {
        each(halves, |bits| BFloat::widen(bits.into()).to_bits())
    }

    #[inline(always)]
    unsafe fn narrow_all(singles: &Singles) -> Halves {
        each(singles, |bits| BFloat::narrow(f32::from_bits(bits)) as u16)
    }
}

/// Unlike an array's `map`, this is sure to be inlined, and so compiled with the caller's features.
#[inline(always)]
fn each<S: Copy, R: Copy + Default>(lanes: &[S; WARP_SIZE], op: impl Fn(S) -> R) -> [R; WARP_SIZE] {
    let mut results = [R::default(); WARP_SIZE];
    for (result, &lane) in results.iter_mut().zip(lanes) {
        *result = op(lane);
    }
    results
}

/// Keeps vectors from straddling cache lines.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Aligned(Singles);

struct Widened<E, const N: usize> {
    in_single: Function,
    /// The halves in a register.
    count: u32,
    format: PhantomData<fn(E)>,
}

impl<E: HalfFormat, const N: usize> Widened<E, N> {
    #[target_feature(enable = "avx2,f16c")]
    fn run(&self, sources: [&Singles; N], results: &mut Singles) {
        if self.count == 1 {
            let halves = self.apply(|index| each(sources[index], |bits| bits as u16));
            *results = each(&halves, u32::from);
            return;
        }
        // Elements are independent, so a packed warp is two warps of halves as it lies in memory.
        for (part, results) in must_cast_mut::<_, [Halves; 2]>(results).iter_mut().enumerate() {
            *results = self.apply(|index| must_cast_ref::<_, [Halves; 2]>(sources[index])[part]);
        }
    }

    #[target_feature(enable = "avx2,f16c")]
    #[inline]
    fn apply(&self, source: impl Fn(usize) -> Halves) -> Halves {
        let mut operands = [Aligned([0; WARP_SIZE]); N];
        for (index, operand) in operands.iter_mut().enumerate() {
            // SAFETY: this function has the same features.
            operand.0 = unsafe { E::widen_all(&source(index)) };
        }
        let lanes = operands.each_ref().map(|operand| Lanes::Narrow(&operand.0));
        let mut results = Aligned([0; WARP_SIZE]);
        self.in_single.warp(&lanes, LanesMut::Narrow(&mut results.0));
        // SAFETY: as above.
        unsafe { E::narrow_all(&results.0) }
    }
}

impl<E: HalfFormat, const N: usize> LaneFunction for Widened<E, N> {
    fn one(&self, sources: &[u64]) -> u64 {
        let element = |shift: u32| {
            let widen = |index: usize| E::widen(sources[index] as u32 >> shift).to_bits().into();
            let operands: [u64; N] = array::from_fn(widen);
            E::narrow(f32::from_bits(self.in_single.one(&operands) as u32)) << shift
        };
        (0..self.count).map(|index| u64::from(element(16 * index))).sum()
    }

    fn warp(&self, sources: &[Lanes<'_>], result: LanesMut<'_>) {
        // SAFETY: `function` checked the host's features.
        in_words(sources, result, |columns, results| unsafe { self.run(columns, results) });
    }
}
