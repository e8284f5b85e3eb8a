//! Integer arithmetic (PTX manual, section 9.7.1).

use warplift_ir::Type::{self, S16, S16x2, S32, S64, U16x2};
use warplift_ir::{Compute, IntOp, ProductPart};

use super::modifiers::Choices;
use super::{Decoder, carry};
use crate::error::Result;
use crate::types::{INTEGERS, WORDS};

pub(super) const HALVES: &Choices<ProductPart> =
    &[("lo", ProductPart::Low), ("hi", ProductPart::High)];
const PARTS: &Choices<ProductPart> =
    &[("lo", ProductPart::Low), ("hi", ProductPart::High), ("wide", ProductPart::Wide)];
const PACKED: &[Type] = &[U16x2, S16x2];

/// An operation on `arity` sources that have the type of its result.
pub(super) fn plain(cx: &mut Decoder, op: IntOp, types: &[&[Type]], arity: usize) -> Result<()> {
    let ty = cx.ty(types)?;
    cx.simple(Compute::Int(op, ty), ty, &[ty; 3][..arity])
}

pub(super) fn add(cx: &mut Decoder) -> Result<()> {
    if cx.has("cc") {
        carry::add(cx, carry::CarryIn::None)
    } else if cx.take("sat") {
        plain(cx, IntOp::AddSaturating, &[&[S32]], 2)
    } else {
        plain(cx, IntOp::Add, &[INTEGERS, PACKED], 2)
    }
}

pub(super) fn sub(cx: &mut Decoder) -> Result<()> {
    if cx.has("cc") {
        carry::sub(cx, carry::CarryIn::None)
    } else if cx.take("sat") {
        plain(cx, IntOp::SubSaturating, &[&[S32]], 2)
    } else {
        plain(cx, IntOp::Sub, &[INTEGERS], 2)
    }
}

/// The part of a product that is kept, the type of the factors, and that of the result.
fn product(cx: &mut Decoder) -> Result<(ProductPart, Type, Type)> {
    let (ty, part) = (cx.ty(&[INTEGERS])?, cx.one_of(PARTS)?);
    let result = if part == ProductPart::Wide { ty.doubled() } else { Some(ty) };
    Ok((part, ty, result.ok_or_else(|| cx.invalid("cannot widen a 64-bit type"))?))
}

pub(super) fn mul(cx: &mut Decoder) -> Result<()> {
    let (part, ty, result) = product(cx)?;
    cx.simple(Compute::Int(IntOp::Mul(part), ty), result, &[ty, ty])
}

pub(super) fn mad(cx: &mut Decoder) -> Result<()> {
    if cx.has("cc") {
        return carry::mad(cx, carry::CarryIn::None);
    }
    let (part, ty, result) = product(cx)?;
    let saturates = (part, ty) == (ProductPart::High, S32) && cx.take("sat");
    let op = if saturates { IntOp::MadHighSaturating } else { IntOp::Mad(part) };
    cx.simple(Compute::Int(op, ty), result, &[ty, ty, result])
}

pub(super) fn mul24(cx: &mut Decoder) -> Result<()> {
    let part = cx.one_of(HALVES)?;
    plain(cx, IntOp::Mul24(part), &[WORDS], 2)
}

pub(super) fn mad24(cx: &mut Decoder) -> Result<()> {
    match cx.one_of(HALVES)? {
        ProductPart::High if cx.take("sat") => plain(cx, IntOp::Mad24HighSaturating, &[&[S32]], 3),
        part => plain(cx, IntOp::Mad24(part), &[WORDS], 3),
    }
}

/// `abs` and `neg`.
pub(super) fn sign(cx: &mut Decoder, op: IntOp) -> Result<()> {
    plain(cx, op, &[&[S16, S32, S64]], 1)
}

/// `min` and `max`.
pub(super) fn extremum(cx: &mut Decoder, op: IntOp, with_relu: IntOp) -> Result<()> {
    if cx.take("relu") {
        plain(cx, with_relu, &[&[S32, S16x2]], 2)
    } else {
        plain(cx, op, &[INTEGERS, PACKED], 2)
    }
}

pub(super) fn dp4a(cx: &mut Decoder) -> Result<()> {
    dot_product(cx, |signed_b| IntOp::Dot4 { signed_b })
}

pub(super) fn dp2a(cx: &mut Decoder) -> Result<()> {
    let high = cx.one_of(HALVES)? == ProductPart::High;
    dot_product(cx, |signed_b| IntOp::Dot2 { signed_b, high })
}

fn dot_product(cx: &mut Decoder, op: impl Fn(bool) -> IntOp) -> Result<()> {
    let (a, b) = (cx.ty(&[WORDS])?, cx.ty(&[WORDS])?);
    cx.simple(Compute::Int(op(b.is_signed()), a), a, &[a, b, a])
}
