//! `.f64` arithmetic.

use warplift_ir::{Clamp, FloatMode, FloatOp};

use super::{PLAIN, approximate, rounded};
use crate::lanes::{Function, lanewise};

pub(super) fn function(op: FloatOp, mode: FloatMode) -> Option<Function> {
    match (op, mode.flushes) {
        _ if mode.clamp != Clamp::None => None,
        (FloatOp::RcpApprox, true) => lanewise(|[a]| approximate::on_high_word(a, |x| 1.0 / x)),
        (FloatOp::Rsqrt, true) => lanewise(|[a]| approximate::on_high_word(a, |x| 1.0 / x.sqrt())),
        (_, true) => None,
        (FloatOp::Rsqrt, _) => unary(|a| if a < 0.0 { INVALID } else { 1.0 / a.sqrt() }),
        (FloatOp::Abs, _) => unary(f64::abs),
        (FloatOp::Neg, _) => unary(|a| -a),
        (FloatOp::Min(PLAIN), _) => lanewise(|[a, b]| pick(a, b, f64::lt, a | b)),
        (FloatOp::Max(PLAIN), _) => lanewise(|[a, b]| pick(a, b, f64::gt, a & b)),
        (FloatOp::CopySign, _) => {
            lanewise(|[a, b]: [u64; 2]| f64::from_bits(b).copysign(f64::from_bits(a)).to_bits())
        }
        _ => rounded::double(op, mode),
    }
}

/// What an invalid `.f64` operation gives.
const INVALID: f64 = f64::from_bits(0xfff8 << 48);

/// The bit that makes an `.f64` NaN quiet.
const QUIET: u64 = 1 << 51;

/// A function of one `.f64`, through which a NaN passes with its sign and payload.
pub(crate) fn unary(op: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Option<Function> {
    lanewise(move |[bits]: [u64; 1]| {
        let a = f64::from_bits(bits);
        if a.is_nan() { bits | QUIET } else { op(a).to_bits() }
    })
}

/// `if_equal` settles the sign of two zeros. Of two NaNs, the second is kept.
#[inline(always)]
fn pick(a: u64, b: u64, wins: impl Fn(&f64, &f64) -> bool, if_equal: u64) -> u64 {
    let (x, y) = (f64::from_bits(a), f64::from_bits(b));
    let picked = if wins(&x, &y) | y.is_nan() { a } else { b };
    let picked = if x == y { if_equal } else { picked };
    if x.is_nan() & y.is_nan() { b | QUIET } else { picked }
}
