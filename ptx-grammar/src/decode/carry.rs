//! Extended-precision arithmetic (PTX manual, section 9.7.2), built on `AddWithCarry`.

use warplift_ir::{Compute, IntOp, Op, Operand, Reg, Type};

use super::Decoder;
use super::integer::HALVES;
use crate::error::Result;
use crate::types::{self, WORDS_AND_LONGS};

/// Whether an instruction continues a chain, as `addc` does, or starts one, as `add.cc` does.
#[derive(Clone, Copy)]
pub(super) enum CarryIn {
    Flag,
    None,
}

pub(super) fn add(cx: &mut Decoder, carry: CarryIn) -> Result<()> {
    let ty = cx.ty(&[WORDS_AND_LONGS])?;
    let (dest, a, b) = (cx.dest(ty)?, cx.source(ty)?, cx.source(ty)?);
    link(cx, ty, dest, [a, b, Operand::Immediate(0)], carry);
    Ok(())
}

/// The hardware has one flag, which subtraction sets when there is no borrow: `a + !b + 1`.
pub(super) fn sub(cx: &mut Decoder, carry: CarryIn) -> Result<()> {
    let ty = cx.ty(&[WORDS_AND_LONGS])?;
    let (dest, a, b) = (cx.dest(ty)?, cx.source(ty)?, cx.source(ty)?);
    let inverted = cx.int_step(IntOp::Not, types::untyped(ty.bits()).unwrap_or(ty), &[b]);
    link(cx, ty, dest, [a, inverted, Operand::Immediate(1)], carry);
    Ok(())
}

pub(super) fn mad(cx: &mut Decoder, carry: CarryIn) -> Result<()> {
    let (part, ty) = (cx.one_of(HALVES)?, cx.ty(&[WORDS_AND_LONGS])?);
    let (dest, factors, addend) = (cx.dest(ty)?, cx.sources(&[ty, ty])?, cx.source(ty)?);
    let product = cx.int_step(IntOp::Mul(part), ty, &factors);
    link(cx, ty, dest, [product, addend, Operand::Immediate(0)], carry);
    Ok(())
}

/// Emits one link of a chain. The last of `sources` is the carry that starts a new chain.
fn link(cx: &mut Decoder, ty: Type, dest: Reg, mut sources: [Operand; 3], carry: CarryIn) {
    let flag = cx.body.names.carry();
    if let CarryIn::Flag = carry {
        sources[2] = Operand::Reg(flag);
    }
    let carry_out = if cx.take("cc") { flag } else { cx.temporary(Type::Pred) };
    cx.emit(Op::Compute(Compute::Int(IntOp::AddWithCarry, ty)), &[dest, carry_out], &sources);
}
