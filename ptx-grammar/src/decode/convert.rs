//! `cvt` and `cvt.pack` (PTX manual, sections 9.7.9.21 and 9.7.9.22).

use warplift_ir::Type::{self, *};
use warplift_ir::{Clamp, Compute, Conversion, IntOp, Operand, Rounding};

use super::Decoder;
use super::modifiers::{Choices, ROUNDINGS};
use super::operands::Fit;
use crate::error::Result;
use crate::types::{FLOATS, INTEGERS};

const TYPES: &[&[Type]] = &[&[U8, S8], INTEGERS, FLOATS, &[TF32, E4M3x2, E5M2x2]];
const WHOLE_ROUNDINGS: &Choices<Rounding> = &[
    ("rni", Rounding::Nearest),
    ("rzi", Rounding::Zero),
    ("rmi", Rounding::Down),
    ("rpi", Rounding::Up),
];

/// A conversion with no modifiers.
fn plain(to: Type, from: Type) -> Conversion {
    let (rounding, clamp) = (Rounding::Nearest, Clamp::None);
    Conversion { to, from, rounding, to_whole: false, flushes: false, clamp, stays_finite: false }
}

/// Truncates or extends.
pub(super) fn between_integers(to: Type, from: Type) -> Compute {
    Compute::Convert(plain(to, from))
}

/// From a half precision to `.f32`, which is exact.
pub(super) fn widening(half: Type) -> Compute {
    Compute::Convert(plain(F32, half))
}

pub(super) fn cvt(cx: &mut Decoder) -> Result<()> {
    if cx.take("pack") {
        return pack(cx);
    }
    let (to, from) = (cx.ty(TYPES)?, cx.ty(TYPES)?);
    if matches!((to, from), (E4M3x2 | E5M2x2, BF16x2)) {
        return cx.refuse();
    }
    let is_scalar = |ty: Type| ty.is_integer() || matches!(ty, F16 | BF16 | F32 | F64);
    let conversion = if is_scalar(to) && is_scalar(from) && !cx.has("relu") && !cx.has("satfinite")
    {
        scalar(cx, to, from)?
    } else {
        narrow(cx, to, from)?
    };
    let dest = cx.arg().and_then(|arg| cx.write(arg, to, Fit::OrWider))?;
    let arg = cx.arg()?;
    let first = match cx.special(arg, from)? {
        Some(special) => special,
        None => cx.read_fitting(arg, from, Fit::OrWider)?,
    };
    if from == F32 && matches!(to, F16x2 | BF16x2 | E4M3x2 | E5M2x2) {
        let second = cx.arg().and_then(|arg| cx.read_fitting(arg, from, Fit::OrWider))?;
        cx.assign(dest, Compute::Convert(conversion), &[first, second]);
    } else {
        cx.assign(dest, Compute::Convert(conversion), &[first]);
    }
    Ok(())
}

/// The modifiers of a conversion among integers and the four scalar floating-point types.
fn scalar(cx: &mut Decoder, to: Type, from: Type) -> Result<Conversion> {
    let mut conversion = plain(to, from);
    let whole = match (to.is_float(), from.is_float()) {
        (false, true) => Some(cx.one_of(WHOLE_ROUNDINGS)?),
        (true, true) if to.bits() == from.bits() => cx.choice(WHOLE_ROUNDINGS),
        _ => None,
    };
    conversion.to_whole = whole.is_some();
    conversion.rounding = match whole {
        Some(rounding) => rounding,
        None if to.is_float() && (from.is_integer() || to.bits() < from.bits()) => {
            cx.one_of(ROUNDINGS)?
        }
        None if to != from && (to == BF16 || from == BF16) => {
            cx.choice(ROUNDINGS).unwrap_or(Rounding::Nearest)
        }
        None => Rounding::Nearest,
    };
    conversion.flushes = (to == F32 || from == F32) && cx.take("ftz");
    let can_saturate = if to.is_float() || from.is_float() {
        to != BF16 && from != BF16
    } else if to.is_signed() == from.is_signed() {
        to.bits() < from.bits()
    } else {
        from.is_signed() || to.bits() <= from.bits()
    };
    if can_saturate && cx.take("sat") {
        conversion.clamp = Clamp::Saturate;
    }
    Ok(conversion)
}

/// The modifiers of a conversion to or from the formats that tensor cores use.
fn narrow(cx: &mut Decoder, to: Type, from: Type) -> Result<Conversion> {
    let (nearest, nearest_or_zero) = (&ROUNDINGS[..1], &ROUNDINGS[..2]);
    let (rounding, stays_finite) = match (to, from) {
        (TF32, F32) if cx.take("rna") => (Rounding::NearestAway, cx.take("satfinite")),
        (F16 | BF16 | F16x2 | BF16x2 | TF32, F32) => {
            (cx.one_of(nearest_or_zero)?, cx.take("satfinite"))
        }
        (E4M3x2 | E5M2x2, F32 | F16x2) => {
            (cx.one_of(nearest)?, cx.require("satfinite").map(|()| true)?)
        }
        (F16x2, E4M3x2 | E5M2x2) => (cx.one_of(nearest)?, false),
        _ => return Err(cx.invalid("is not a conversion that PTX has")),
    };
    let has_relu = rounding != Rounding::NearestAway && cx.take("relu");
    let clamp = if has_relu { Clamp::Relu } else { Clamp::None };
    Ok(Conversion { rounding, stays_finite, clamp, ..plain(to, from) })
}

/// Saturates `a` and `b` to fields, and packs them with `b` lowest and any `c` above.
fn pack(cx: &mut Decoder) -> Result<()> {
    cx.require("sat")?;
    // The width of a field, and its least value.
    let (width, least): (u64, i32) = cx.one_of(&[
        ("u16", (16, 0)),
        ("s16", (16, -32768)),
        ("u8", (8, 0)),
        ("s8", (8, -128)),
        ("u4", (4, 0)),
        ("s4", (4, -8)),
        ("u2", (2, 0)),
        ("s2", (2, -2)),
    ])?;
    cx.ty(&[&[S32]])?;
    let (dest, a, b) = (cx.dest(B32)?, cx.source(S32)?, cx.source(S32)?);
    let [least, greatest] =
        [least, least + (1 << width) - 1].map(|it| Operand::Immediate(it.cast_unsigned().into()));
    let [a, b] = [a, b].map(|value| {
        let raised = cx.int_step(IntOp::Max, S32, &[value, least]);
        cx.int_step(IntOp::Min, S32, &[raised, greatest])
    });
    let field =
        |value, into, at, bits| [value, into, Operand::Immediate(at), Operand::Immediate(bits)];
    let mut last = field(a, b, width, width);
    if width < 16 {
        cx.ty(&[&[B32]])?;
        let (c, both) = (cx.source(B32)?, cx.int_step(IntOp::Insert, B32, &last));
        last = field(c, both, 2 * width, 32 - 2 * width);
    }
    cx.assign(dest, Compute::Int(IntOp::Insert, B32), &last);
    Ok(())
}
