//! Logic, shifts and bit fields (PTX manual, sections 9.7.1 and 9.7.8).

use warplift_ir::Type::{self, B32, B64, Pred, S32, U32};
use warplift_ir::{Comparison, Compute, IntOp, Operand, PermuteMode, Relation};

use super::Decoder;
use super::integer::plain;
use super::modifiers::CLAMPS;
use crate::error::Result;
use crate::types::{BITS, WORDS, WORDS_AND_LONGS};

/// `and`, `or`, `xor` and `not`.
pub(super) fn logic(cx: &mut Decoder, op: IntOp, arity: usize) -> Result<()> {
    plain(cx, op, &[&[Pred], BITS], arity)
}

pub(super) fn lop3(cx: &mut Decoder) -> Result<()> {
    let boolean = cx.choice(&[("and", IntOp::And), ("or", IntOp::Or)]);
    cx.ty(&[&[B32]])?;
    let (dest, predicate) = cx.dest_and_predicate(B32)?;
    let sources = cx.sources(&[B32; 3])?;
    let table = cx.literal()? as u8;
    cx.assign(dest, Compute::Int(IntOp::Lookup(table), B32), &sources);
    match (boolean, predicate) {
        (None, None) => {}
        (Some(boolean), Some(predicate)) => {
            let other = cx.source(Pred)?;
            let differs = Comparison { relation: Relation::Ne, ty: B32, flushes: false };
            let any = cx.step(
                Pred,
                Compute::Compare(differs),
                &[Operand::Reg(dest), Operand::Immediate(0)],
            );
            cx.assign(predicate, Compute::Int(boolean, Pred), &[any, other]);
        }
        _ => return Err(cx.invalid("needs both or neither of a boolean operation and `d|p`")),
    }
    Ok(())
}

/// `shl` and `shr`.
pub(super) fn shift(cx: &mut Decoder, op: IntOp, types: &[&[Type]]) -> Result<()> {
    let ty = cx.ty(types)?;
    cx.simple(Compute::Int(op, ty), ty, &[ty, U32])
}

pub(super) fn shf(cx: &mut Decoder) -> Result<()> {
    let left = cx.one_of(&[("l", true), ("r", false)])?;
    let clamp = cx.one_of(CLAMPS)?;
    plain(cx, IntOp::Funnel { left, clamp }, &[&[B32]], 3)
}

/// `popc` and `clz`.
pub(super) fn count(cx: &mut Decoder, op: IntOp) -> Result<()> {
    let ty = cx.ty(&[&[B32, B64]])?;
    cx.simple(Compute::Int(op, ty), B32, &[ty])
}

pub(super) fn bfind(cx: &mut Decoder) -> Result<()> {
    let (as_shift, ty) = (cx.take("shiftamt"), cx.ty(&[WORDS_AND_LONGS])?);
    cx.simple(Compute::Int(IntOp::FindHighest { as_shift }, ty), U32, &[ty])
}

pub(super) fn fns(cx: &mut Decoder) -> Result<()> {
    let ty = cx.ty(&[&[B32]])?;
    cx.simple(Compute::Int(IntOp::FindNth, ty), ty, &[B32, B32, S32])
}

pub(super) fn bfe(cx: &mut Decoder) -> Result<()> {
    let ty = cx.ty(&[WORDS_AND_LONGS])?;
    cx.simple(Compute::Int(IntOp::Extract, ty), ty, &[ty, U32, U32])
}

pub(super) fn bfi(cx: &mut Decoder) -> Result<()> {
    let ty = cx.ty(&[&[B32, B64]])?;
    cx.simple(Compute::Int(IntOp::Insert, ty), ty, &[ty, ty, U32, U32])
}

pub(super) fn bmsk(cx: &mut Decoder) -> Result<()> {
    let clamp = cx.one_of(CLAMPS)?;
    plain(cx, IntOp::BitMask { clamp }, &[&[B32]], 2)
}

pub(super) fn szext(cx: &mut Decoder) -> Result<()> {
    let clamp = cx.one_of(CLAMPS)?;
    plain(cx, IntOp::Extend { clamp }, &[WORDS], 2)
}

pub(super) fn prmt(cx: &mut Decoder) -> Result<()> {
    use PermuteMode::*;
    let modes =
        [("f4e", F4e), ("b4e", B4e), ("rc8", Rc8), ("ecl", Ecl), ("ecr", Ecr), ("rc16", Rc16)];
    let mode = cx.choice(&modes);
    plain(cx, IntOp::Permute(mode), &[&[B32]], 3)
}
