//! Wide sweeps against `f64` arithmetic.

use std::f64::consts::PI;

use crate::{function, mix};

/// Checks `name` on a spread of all finite `f32` values within `limit`.
#[track_caller]
fn check_bound(name: &str, limit: f64, exact: fn(f64) -> f64, allowed: fn(f64, f64) -> f64) {
    let function = function(name);
    for bits in (0..=u32::MAX).step_by(9973) {
        let x = f64::from(f32::from_bits(bits));
        let wanted = exact(x);
        if x.abs() <= limit && (wanted as f32).is_finite() {
            let got = f64::from(f32::from_bits(function.one(&[bits.into()]) as u32));
            assert!((got - wanted).abs() <= allowed(x, wanted), "{name} of {x:e} gave {got:e}");
        }
    }
}

fn ulp(value: f64) -> f64 {
    let magnitude = value.abs() as f32;
    f64::from(magnitude.next_up() - magnitude)
}

#[test]
fn approximations_keep_within_the_manuals_bounds() {
    let any = f64::from(f32::MAX);
    check_bound("ex2.approx.f32", any, f64::exp2, |_, y| 2.0 * ulp(y));
    check_bound("lg2.approx.f32", any, f64::log2, |_, y| y.abs().max(1.0) * (-22f64).exp2());
    check_bound("sin.approx.f32", 100.0 * PI, f64::sin, |_, _| (-20.5f64).exp2());
    check_bound("cos.approx.f32", 100.0 * PI, f64::cos, |_, _| (-20.5f64).exp2());
    check_bound("tanh.approx.f32", any, f64::tanh, |_, y| y.abs() * (-11f64).exp2());
    check_bound("rsqrt.approx.f32", any, |x| 1.0 / x.sqrt(), |_, y| y * (-22.9f64).exp2());
}

#[test]
fn the_sine_of_a_huge_angle_is_still_a_sine() {
    check_bound("sin.approx.f32", f64::from(f32::MAX), |_| 0.0, |_, _| 1.0);
    check_bound("cos.approx.f32", f64::from(f32::MAX), |_| 0.0, |_, _| 1.0);
}

#[test]
fn approximations_give_the_manuals_special_values() {
    const INF: f32 = f32::INFINITY;
    const NAN: f32 = f32::from_bits(0x7fff_ffff);
    let operands = [-INF, -0.0, 0.0, INF, NAN];
    for (name, results) in [
        ("ex2.approx.f32", [0.0, 1.0, 1.0, INF, NAN]),
        ("lg2.approx.f32", [NAN, -INF, -INF, INF, NAN]),
        ("sin.approx.f32", [NAN, -0.0, 0.0, NAN, NAN]),
        ("cos.approx.f32", [NAN, 1.0, 1.0, NAN, NAN]),
        ("tanh.approx.f32", [-1.0, -0.0, 0.0, 1.0, NAN]),
        ("rsqrt.approx.f32", [NAN, -INF, INF, 0.0, NAN]),
        ("rcp.approx.f32", [-0.0, -INF, INF, 0.0, NAN]),
    ] {
        let function = function(name);
        let got = operands.map(|x| function.one(&[x.to_bits().into()]) as u32);
        assert_eq!(got, results.map(f32::to_bits), "{name}");
    }
}

/// The conversions through `.f64` take the general path, which shares no code with the halves'.
#[test]
fn a_half_fma_rounds_once() {
    for (half, fraction_bits) in [("f16", 10), ("bf16", 7)] {
        let fma = function(&format!("fma.rn.{half}"));
        let widen = function(&format!("cvt.f64.{half}"));
        let narrow = function(&format!("cvt.rn.{half}.f64"));
        for seed in 0..200_000 {
            let mut operands = [0, 1, 2].map(|index| u64::from(mix(3 * seed + index) >> 16));
            // A short factor often puts the product on a tie, which a tiny addend must break.
            operands[0] &= u64::MAX << (seed % (fraction_bits + 1));
            let [a, b, c] = operands.map(|bits| f64::from_bits(widen.one(&[bits])));
            let sum = sum_to_odd(a * b, c);
            let wanted = if sum.is_nan() { 0x7fff } else { narrow.one(&[sum.to_bits()]) };
            assert_eq!(fma.one(&operands), wanted, "{half} {operands:x?}");
        }
    }
}

/// Knuth's two-sum, with the error folded into the last bit.
fn sum_to_odd(x: f64, y: f64) -> f64 {
    let sum = x + y;
    let from_y = sum - x;
    let error = (x - (sum - from_y)) + (y - from_y);
    match sum.to_bits() & 1 {
        0 if error > 0.0 => sum.next_up(),
        0 if error < 0.0 => sum.next_down(),
        _ => sum,
    }
}

#[test]
fn halves_convert_alike_through_singles_and_doubles() {
    for half in ["f16", "bf16"] {
        let [to_single, to_double] = ["f32", "f64"].map(|ty| function(&format!("cvt.{ty}.{half}")));
        let [from_single, from_double] =
            ["f32", "f64"].map(|ty| function(&format!("cvt.rn.{half}.{ty}")));
        for bits in 0..=0xffff {
            let value = f32::from_bits(to_single.one(&[bits]) as u32);
            let double = f64::from_bits(to_double.one(&[bits]));
            assert!(f64::from(value) == double || value.is_nan() && double.is_nan(), "{bits:x}");

            let next = f32::from_bits(to_single.one(&[(bits + 1) & 0xffff]) as u32);
            let tie = value.midpoint(next);
            for x in
                [value, tie.next_down(), tie, tie.next_up()].into_iter().filter(|x| !x.is_nan())
            {
                let wanted = from_double.one(&[f64::from(x).to_bits()]);
                assert_eq!(from_single.one(&[x.to_bits().into()]), wanted, "{half} of {x:e}");
            }
        }
    }
}

#[test]
fn floats_become_long_integers_as_a_saturating_cast_makes_them() {
    let [signed, unsigned] = ["s64", "u64"].map(|ty| function(&format!("cvt.rzi.{ty}.f64")));
    for seed in 0..20_000 {
        let fraction = f64::from(mix(seed).cast_signed()) + f64::from(mix(!seed)) / 4e9;
        let x = fraction * f64::from(seed % 80).exp2() / 2f64.powi(40);
        assert_eq!(signed.one(&[x.to_bits()]), (x as i64).cast_unsigned(), "{x}");
        assert_eq!(unsigned.one(&[x.to_bits()]), x as u64, "{x}");
    }
}
