//! Conversions between `f32` and the two half precisions.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use warplift_ir::{Clamp, Conversion, Rounding, Type};

use super::compute::Arg;
use super::emit::{Direction, Emitter, Lanes};

/// How many more bits of fraction an `f32` has than an `f16`.
const DROPPED_BITS: u32 = 13;
/// The least normal `f16`, and the power of two above the greatest, as the bits of an `f32`.
const SMALLEST_NORMAL: u64 = (127 - 14) << 23;
const OVERFLOW: u64 = (127 + 16) << 23;
const EXPONENT: u64 = 0x7f80_0000;

pub(super) fn converts(c: Conversion) -> bool {
    use Type::{BF16, BF16x2, F16, F16x2, F32};
    let is_plain = !c.flushes && !c.stays_finite && c.clamp == Clamp::None;
    let has_types =
        matches!((c.to, c.from), (F32, F16 | BF16) | (F16 | BF16 | F16x2 | BF16x2, F32));
    is_plain && has_types && c.rounding == Rounding::Nearest
}

pub(super) fn convert(e: &mut dyn Emitter, c: Conversion, args: &[Arg]) -> Lanes {
    let round = match (c.to, c.from) {
        (_, Type::F16) => {
            let single = e.single_from_half(args[0].lanes);
            return with_nan_as(e, 0x7fff_ffff, single, single);
        }
        (_, Type::BF16) => return e.shift_by(Direction::Left, args[0].lanes, 16),
        (Type::F16 | Type::F16x2, _) => |e: &mut dyn Emitter, x| e.half_from_single(x),
        _ => round_to_bf16,
    };
    let narrow = |e: &mut dyn Emitter, x| {
        let rounded = round(e, x);
        with_nan_as(e, 0x7fff, x, rounded)
    };
    let first = narrow(e, args[0].lanes);
    args.get(1).map_or(first, |second| {
        let (high, low) = (e.shift_by(Direction::Left, first, 16), narrow(e, second.lanes));
        e.bor(high, low)
    })
}

/// `result`, or the GPU's one NaN where `single` is a NaN.
fn with_nan_as(e: &mut dyn Emitter, nan: u64, single: Lanes, result: Lanes) -> Lanes {
    let (is_nan, nan) = (e.fcmp(FloatCC::Unordered, single, single), e.like(result, nan));
    e.select(is_nan, nan, result)
}

fn add_constant(e: &mut dyn Emitter, x: Lanes, addend: u64) -> Lanes {
    let addend = e.like(x, addend);
    e.iadd(x, addend)
}

/// Cranelift has no conversions of `f16`.
pub(super) fn widen_by_hand(e: &mut dyn Emitter, x: Lanes) -> Lanes {
    let raised = e.shift_by(Direction::Left, x, 16);
    let (sign, magnitude) = (e.and_constant(raised, 1 << 31), e.and_constant(x, 0x7fff));
    let aligned = e.shift_by(Direction::Left, magnitude, DROPPED_BITS);
    let (normal, smallest) =
        (add_constant(e, aligned, (127 - 15) << 23), e.like(x, SMALLEST_NORMAL));
    // Read as a normal value, a subnormal gains a leading one and has half its scale. The
    // correction is the smaller of the two exactly when it applies.
    let excess = e.fsub(normal, smallest);
    let subnormal = e.fadd(normal, excess);
    let finite = e.smin(normal, subnormal);

    let largest = e.like(x, 0x7bff);
    let is_special = e.icmp(IntCC::SignedGreaterThan, magnitude, largest);
    let exponent = e.and_constant(is_special, EXPONENT);
    let unsigned = e.bor(finite, exponent);
    e.bor(unsigned, sign)
}

/// Adding 2^13 times the leading bit rounds the significand, and leaves it in the sum's low bits.
/// Its leading one, and any carry, then add to the exponent.
pub(super) fn round_by_hand(e: &mut dyn Emitter, x: Lanes) -> Lanes {
    let (magnitude, overflow) = (e.and_constant(x, 0x7fff_ffff), e.like(x, OVERFLOW));
    let magnitude = e.smin(magnitude, overflow);
    let (leading, smallest) = (e.and_constant(magnitude, EXPONENT), e.like(x, SMALLEST_NORMAL));
    let leading = e.smax(leading, smallest);
    let scale = add_constant(e, leading, u64::from(DROPPED_BITS) << 23);
    let sum = e.fadd(magnitude, scale);
    let (significand, exponent) = (e.and_constant(sum, 0xfff), e.isub(leading, smallest));
    let exponent = e.shift_by(Direction::Right, exponent, DROPPED_BITS);
    let (unsigned, high) = (e.iadd(exponent, significand), e.shift_by(Direction::Right, x, 16));
    let sign = e.and_constant(high, 0x8000);
    e.bor(unsigned, sign)
}

fn round_to_bf16(e: &mut dyn Emitter, x: Lanes) -> Lanes {
    let high = e.shift_by(Direction::Right, x, 16);
    let (is_odd, nearly_half_more) = (e.and_constant(high, 1), add_constant(e, x, 0x7fff));
    let rounded = e.iadd(nearly_half_more, is_odd);
    e.shift_by(Direction::Right, rounded, 16)
}
