//! Products of `.f64` matrices, which are chains of `fma` in the order of `k`.

use std::array;

use warplift_ir::{Clamp, FloatMode, FloatOp, Rounding, Type};

use super::Register;
use super::layout::{Factors, Plan, ROW_LANES, read_wide, write_wide};
use crate::lanes::{Function, LaneFunction, Lanes, LanesMut};

pub(super) fn fma(rounding: Rounding) -> Option<Function> {
    let mode = FloatMode { ty: Type::F64, rounding, flushes: false, clamp: Clamp::None };
    crate::float::function(FloatOp::Fma, mode)
}

/// Every such shape has one strip of B.
pub(super) fn multiply(
    fma: &dyn LaneFunction,
    plan: &Plan,
    factors: Factors<'_>,
    c: &[Register],
    d: &mut [Register],
) {
    for register in 0..2 * plan.left_strips {
        let (strip, parity) = (register / 2, register % 2);
        let mut sums = read_wide(c, register);
        for step in 0..plan.depth {
            let rows = read_wide(factors.left, plan.left(strip, step));
            let columns = read_wide(factors.right, plan.right(0, step));
            for k in 0..ROW_LANES {
                // Of several NaNs a tensor core keeps B's, then the sum's, and only then A's.
                let a = array::from_fn(|lane| match f64::from_bits(sums[lane]).is_nan() {
                    true => 0,
                    false => rows[lane / ROW_LANES * ROW_LANES + k],
                });
                let b =
                    array::from_fn(|lane| columns[(lane % ROW_LANES * 2 + parity) * ROW_LANES + k]);
                let addends = sums;
                fma.warp(&[&a, &b, &addends].map(Lanes::Wide), LanesMut::Wide(&mut sums));
            }
        }
        write_wide(d, register, sums);
    }
}
