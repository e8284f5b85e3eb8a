//! Turns a function of one lane's operands into a vectorised function of a warp's.

use std::{array, marker::PhantomData};

/// The number of lanes in a warp.
pub const WARP_SIZE: usize = 32;

/// A value in each lane: exactly the bits of its type, zero-extended.
#[derive(Clone, Copy)]
pub enum Lanes<'a> {
    /// A type of up to 32 bits.
    Narrow(&'a [u32; WARP_SIZE]),
    /// A type of 64 bits.
    Wide(&'a [u64; WARP_SIZE]),
}

/// Room for a result in each lane. A predicate is 0 or 1.
pub enum LanesMut<'a> {
    /// A type of up to 32 bits.
    Narrow(&'a mut [u32; WARP_SIZE]),
    /// A type of 64 bits.
    Wide(&'a mut [u64; WARP_SIZE]),
}

/// One instruction, ready to run. Both methods panic if a source is missing, but on no value.
pub trait LaneFunction: Send + Sync {
    /// Computes one result, for operands that are the same in all lanes.
    fn one(&self, sources: &[u64]) -> u64;

    /// Computes all 32 results, each with the bits that [`one`](Self::one) gives.
    fn warp(&self, sources: &[Lanes<'_>], result: LanesMut<'_>);
}

pub(crate) type Function = Box<dyn LaneFunction>;

/// Whether the host has every feature that this crate's `#[target_feature]` attributes name.
pub(crate) fn host_is_supported() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

/// The width that a function computes in. Lanes of the other width are converted, so that a rare
/// instruction can be written once, on `u64`.
pub(crate) trait Word: Copy + Default + Into<u64> + Send + Sync + 'static {
    fn truncate(value: u64) -> Self;

    /// `None` if `lanes` has the other width.
    fn borrow(lanes: Lanes<'_>) -> Option<&[Self; WARP_SIZE]>;

    /// `None` if `lanes` has the other width.
    fn borrow_mut<'a>(lanes: &'a mut LanesMut<'_>) -> Option<&'a mut [Self; WARP_SIZE]>;
}

macro_rules! impl_word {
    ($word:ty, $width:ident) => {
        impl Word for $word {
            fn truncate(value: u64) -> Self {
                value as _
            }

            fn borrow(lanes: Lanes<'_>) -> Option<&[Self; WARP_SIZE]> {
                if let Lanes::$width(words) = lanes { Some(words) } else { None }
            }

            fn borrow_mut<'a>(lanes: &'a mut LanesMut<'_>) -> Option<&'a mut [Self; WARP_SIZE]> {
                if let LanesMut::$width(words) = lanes { Some(words) } else { None }
            }
        }
    };
}

impl_word!(u32, Narrow);
impl_word!(u64, Wide);

/// Calls `run` with the first `N` sources and the result, in the widths that it computes in.
#[inline]
pub(crate) fn in_words<S: Word, R: Word, const N: usize>(
    sources: &[Lanes<'_>],
    mut result: LanesMut<'_>,
    run: impl Fn([&[S; WARP_SIZE]; N], &mut [R; WARP_SIZE]),
) {
    let borrowed: [_; N] = array::from_fn(|index| S::borrow(sources[index]));
    match R::borrow_mut(&mut result) {
        Some(results) if borrowed.iter().all(Option::is_some) => {
            run(borrowed.map(Option::unwrap), results);
        }
        _ => through_copies(sources, result, &run),
    }
}

type Run<'a, S, R, const N: usize> = &'a dyn Fn([&[S; WARP_SIZE]; N], &mut [R; WARP_SIZE]);

#[inline(never)]
fn through_copies<S: Word, R: Word, const N: usize>(
    sources: &[Lanes<'_>],
    result: LanesMut<'_>,
    run: Run<'_, S, R, N>,
) {
    let mut copies = [[S::default(); WARP_SIZE]; N];
    for (copy, source) in copies.iter_mut().zip(&sources[..N]) {
        match source {
            Lanes::Narrow(words) => resize(words, copy),
            Lanes::Wide(words) => resize(words, copy),
        }
    }
    let mut results = [R::default(); WARP_SIZE];
    run(copies.each_ref(), &mut results);
    match result {
        LanesMut::Narrow(words) => resize(&results, words),
        LanesMut::Wide(words) => resize(&results, words),
    }
}

fn resize<S: Word, R: Word>(from: &[S; WARP_SIZE], to: &mut [R; WARP_SIZE]) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = R::truncate(from.into());
    }
}

/// Applies `lane` to each lane's `N` operands. `None` if the host is not supported.
///
/// The loop vectorises if `lane` calls only what can be inlined. It may test values that it
/// captured: those tests are hoisted out of the loop or become blends.
pub(crate) fn lanewise<S: Word, R: Word, const N: usize>(
    lane: impl Fn([S; N]) -> R + Send + Sync + 'static,
) -> Option<Function> {
    host_is_supported().then(|| Box::new(Lanewise { lane, signature: PhantomData }) as Function)
}

struct Lanewise<F, S, R, const N: usize> {
    lane: F,
    signature: PhantomData<fn(S) -> R>,
}

impl<F: Fn([S; N]) -> R, S: Word, R: Word, const N: usize> Lanewise<F, S, R, N> {
    /// The only caller of `lane`, which is therefore inlined whatever its size.
    #[target_feature(enable = "avx2,fma,f16c,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    fn run(&self, sources: [&[S]; N], results: &mut [R]) {
        assert!(sources.iter().all(|source| source.len() == results.len()));
        for (index, result) in results.iter_mut().enumerate() {
            // SAFETY: every source is as long as `results`. A checked read would keep the last
            // lanes out of the vector loop.
            let operands = sources.map(|source| unsafe { *source.get_unchecked(index) });
            *result = (self.lane)(operands);
        }
    }
}

impl<F, S: Word, R: Word, const N: usize> LaneFunction for Lanewise<F, S, R, N>
where
    F: Fn([S; N]) -> R + Send + Sync,
{
    fn one(&self, sources: &[u64]) -> u64 {
        let sources: [[S; 1]; N] = array::from_fn(|index| [S::truncate(sources[index])]);
        let mut result = [R::default()];
        // SAFETY: `lanewise` checked the host's features.
        unsafe { self.run(sources.each_ref().map(|source| &source[..]), &mut result) };
        result[0].into()
    }

    fn warp(&self, sources: &[Lanes<'_>], result: LanesMut<'_>) {
        in_words(sources, result, |columns: [&[S; WARP_SIZE]; N], results| {
            // SAFETY: `lanewise` checked the host's features.
            unsafe { self.run(columns.map(|column| &column[..]), results) }
        });
    }
}
