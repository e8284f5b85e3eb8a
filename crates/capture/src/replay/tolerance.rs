//! Whether two pages differ by no more than rounding.
//!
//! Memory has no types. So a word may differ if it is close in any format in which the kernel
//! could have stored a result.

use half::{bf16, f16};
use warplift_ir::{MatrixElement, Type};

/// A floating-point format in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Float {
    F32,
    F64,
    F16,
    BF16,
    /// An `f32` that was converted to `f64`, and is no more exact for that.
    Widened,
}

impl Float {
    pub const ALL: [Float; 5] = [Float::F32, Float::F64, Float::F16, Float::BF16, Float::Widened];

    pub fn of(ty: Type) -> Option<Float> {
        match ty {
            Type::F16 | Type::F16x2 => Some(Float::F16),
            Type::BF16 | Type::BF16x2 => Some(Float::BF16),
            Type::F32 | Type::TF32 => Some(Float::F32),
            Type::F64 => Some(Float::F64),
            _ => None,
        }
    }

    pub fn of_matrix(element: MatrixElement) -> Option<Float> {
        match element {
            MatrixElement::F16 => Some(Float::F16),
            MatrixElement::F32 => Some(Float::F32),
            MatrixElement::F64 => Some(Float::F64),
            _ => None,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Float::F16 | Float::BF16 => 2,
            Float::F32 => 4,
            Float::F64 | Float::Widened => 8,
        }
    }

    /// The element of `page` that holds the byte at `offset`, if it is all there.
    pub fn element(self, page: &[u8], offset: usize) -> Option<f64> {
        let rest = page.get(offset - offset % self.bytes()..)?;
        Some(match self {
            Float::F16 => f16::from_le_bytes(*rest.first_chunk()?).into(),
            Float::BF16 => bf16::from_le_bytes(*rest.first_chunk()?).into(),
            Float::F32 => f32::from_le_bytes(*rest.first_chunk()?).into(),
            Float::F64 => f64::from_le_bytes(*rest.first_chunk()?),
            Float::Widened => {
                Float::F64.element(page, offset).filter(|&it| f64::from(it as f32) == it)?
            }
        })
    }

    /// Whether that element is a NaN that arithmetic makes. Small negative integers are others.
    fn is_plain_nan(self, page: &[u8], offset: usize) -> bool {
        let element = page[offset - offset % self.bytes()..].iter().take(self.bytes());
        let bits = element.rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let quiet = match self {
            Float::F16 => 0x7e00,
            Float::BF16 => 0x7fc0,
            Float::F32 => 0x7fc0 << 16,
            Float::F64 | Float::Widened => 0x7ff8 << 48,
        };
        let magnitude = u64::MAX >> (65 - 8 * self.bytes());
        bits == magnitude || bits & magnitude == quiet
    }

    /// A small integer reads as less than this, and must be exact.
    fn least_normal(self) -> f64 {
        match self {
            Float::F16 => f16::MIN_POSITIVE.into(),
            Float::F32 | Float::BF16 | Float::Widened => f32::MIN_POSITIVE.into(),
            Float::F64 => f64::MIN_POSITIVE,
        }
    }

    /// What a tolerance for `f32` becomes. The least error in `f32` can tip a half's rounding.
    fn tolerance(self, of_f32: f64) -> f64 {
        match self {
            Float::F16 => of_f32.max(2.0 * f64::from(f16::EPSILON)),
            Float::BF16 => of_f32.max(2.0 * f64::from(bf16::EPSILON)),
            Float::F32 | Float::Widened => of_f32,
            Float::F64 => of_f32 * f64::EPSILON / f64::from(f32::EPSILON),
        }
    }
}

/// One page, at three moments.
pub(super) struct Versions<'a> {
    pub before: &'a [u8],
    pub saved: &'a [u8],
    pub replayed: &'a [u8],
}

impl Versions<'_> {
    /// The offsets of the bytes that differ by more than a relative error of `tolerance` explains.
    pub fn unexplained(&self, floats: &[Float], tolerance: f64) -> Vec<usize> {
        let floats = floats.iter().filter(|_| tolerance > 0.0);
        let readings: Vec<_> = floats.map(|&float| (float, self.typical_result(float))).collect();
        let is_close = |offset, &(float, typical): &(Float, f64)| {
            let (saved, replayed) =
                (float.element(self.saved, offset)?, float.element(self.replayed, offset)?);
            if saved.is_nan() && replayed.is_nan() {
                let pages = [self.saved, self.replayed];
                return pages.iter().any(|page| float.is_plain_nan(page, offset)).then_some(());
            }
            // What is left after a cancellation has the error of the terms, not its own.
            let size = saved.abs().max(replayed.abs()).max(typical);
            let is_number = size.is_finite() && size >= float.least_normal();
            let is_near = (saved - replayed).abs() <= size * float.tolerance(tolerance);
            (is_number && is_near).then_some(())
        };
        let differing = (0..self.saved.len()).filter(|&at| self.saved[at] != self.replayed[at]);
        differing.filter(|&at| !readings.iter().any(|it| is_close(at, it).is_some())).collect()
    }

    /// The median size of the values that the captured launch wrote here.
    fn typical_result(&self, float: Float) -> f64 {
        let pairs = self.before.chunks(float.bytes()).zip(self.saved.chunks(float.bytes()));
        let written = pairs.filter(|(before, saved)| before != saved);
        let values = written.filter_map(|(_, saved)| float.element(saved, 0));
        let mut sizes: Vec<f64> = values.map(f64::abs).filter(|it| it.is_finite()).collect();
        sizes.sort_unstable_by(f64::total_cmp);
        sizes.get(sizes.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agree(floats: &[Float], tolerance: f64, [saved, replayed]: [&[u8]; 2]) -> bool {
        let before = &vec![0; saved.len()];
        Versions { before, saved, replayed }.unexplained(floats, tolerance).is_empty()
    }

    fn singles_agree(tolerance: f64, saved: &[f32], replayed: &[f32]) -> bool {
        let bytes = |it: &[f32]| it.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>();
        agree(&[Float::F32], tolerance, [&bytes(saved), &bytes(replayed)])
    }

    #[test]
    fn a_single_may_be_off_by_the_tolerance_and_no_more() {
        assert!(singles_agree(1e-4, &[1000.0], &[1000.09]));
        assert!(!singles_agree(1e-4, &[1000.0], &[1000.11]));
        assert!(!singles_agree(0.0, &[1000.0], &[1000f32.next_up()]));
    }

    #[test]
    fn what_cancels_is_judged_by_its_neighbours() {
        assert!(singles_agree(1e-4, &[1.0, -2.0, 1e-7], &[1.0, -2.0, -1e-7]));
        assert!(!singles_agree(1e-4, &[1e-6, -2e-6, 1e-7], &[1e-6, -2e-6, -1e-7]));
        assert!(!singles_agree(1e-4, &[1.0, 1e30], &[2.0, 1e30]));
    }

    #[test]
    fn nothing_is_close_to_an_infinity_or_a_nan() {
        for odd in [f32::INFINITY, f32::NAN] {
            assert!(!singles_agree(1e-4, &[f32::MAX], &[odd]));
            assert!(!singles_agree(1e-4, &[odd], &[f32::MAX]));
        }
    }

    #[test]
    fn a_gpus_nan_stands_for_the_hosts() {
        let [gpu, host] = [0x7fff_ffff, 0xffc0_0000].map(f32::from_bits);
        assert!(singles_agree(1e-4, &[host], &[gpu]));
        assert!(!singles_agree(0.0, &[host], &[gpu]));
    }

    #[test]
    fn counts_must_be_exact() {
        for saved in [0i32, 1, 100_000, -5, -2] {
            let pair = [saved, saved + 1].map(i32::to_le_bytes);
            assert!(!agree(&[Float::F32, Float::F64], 1e-4, [&pair[0], &pair[1]]), "{saved}");
        }
    }

    #[test]
    fn each_format_has_its_own_tolerance() {
        let doubles = |error: f64| [1.0, 1.0 + error].map(f64::to_le_bytes);
        let ([one, near], [_, far]) = (doubles(1e-14), doubles(1e-9));
        assert!(agree(&[Float::F64], 1e-4, [&one, &near]));
        assert!(!agree(&[Float::F64], 1e-4, [&one, &far]));
        assert!(!agree(&[], 1e-4, [&one, &near]));

        let [_, widened] = doubles(f32::EPSILON.into());
        assert!(agree(&[Float::Widened], 1e-4, [&one, &widened]));
        assert!(!agree(&[Float::Widened], 1e-4, [&one, &far]));

        let [one, near, far] = [0x3c00u16, 0x3c01, 0x3c04].map(u16::to_le_bytes);
        assert!(agree(&[Float::F16], 1e-4, [&one, &near]));
        assert!(!agree(&[Float::F16], 1e-4, [&one, &far]));
    }
}
