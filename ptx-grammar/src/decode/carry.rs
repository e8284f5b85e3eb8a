//! Extended-precision arithmetic (PTX manual, section 9.7.2), built on `AddWithCarry`.

use warplift_ir::Type::{self, B32, Pred, S32};
use warplift_ir::{Comparison, Compute, IntOp, Op, Operand, ProductPart, Reg, Relation};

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
    saturating_link(cx, ty, dest, [a, b, Operand::Immediate(0)], carry);
    Ok(())
}

/// The hardware has one flag, which subtraction sets when there is no borrow: `a + !b + 1`.
pub(super) fn sub(cx: &mut Decoder, carry: CarryIn) -> Result<()> {
    let ty = cx.ty(&[WORDS_AND_LONGS])?;
    let (dest, a, b) = (cx.dest(ty)?, cx.source(ty)?, cx.source(ty)?);
    let inverted = cx.int_step(IntOp::Not, types::untyped(ty.bits()).unwrap_or(ty), &[b]);
    saturating_link(cx, ty, dest, [a, inverted, Operand::Immediate(1)], carry);
    Ok(())
}

pub(super) fn mad(cx: &mut Decoder, carry: CarryIn) -> Result<()> {
    let (part, ty) = (cx.one_of(HALVES)?, cx.ty(&[WORDS_AND_LONGS])?);
    let (dest, factors, addend) = (cx.dest(ty)?, cx.sources(&[ty, ty])?, cx.source(ty)?);
    if part == ProductPart::High {
        // On an H100 this changes nothing.
        takes_saturation(cx, ty);
    }
    let product = cx.int_step(IntOp::Mul(part), ty, &factors);
    link(cx, ty, dest, [product, addend, Operand::Immediate(0)], carry);
    Ok(())
}

/// The manual has no `.sat` in a chain, but ptxas takes it on the last link.
fn takes_saturation(cx: &mut Decoder, ty: Type) -> bool {
    ty == S32 && !cx.has("cc") && cx.take("sat")
}

fn saturating_link(cx: &mut Decoder, ty: Type, dest: Reg, sources: [Operand; 3], carry: CarryIn) {
    if !takes_saturation(cx, ty) {
        return link(cx, ty, dest, sources, carry);
    }
    /// The table of `lop3` for: the addends have one sign, and the sum has the other.
    const OVERFLOWS: u8 = 0x42;
    let ([a, b, _], sum) = (sources, cx.temporary(S32));
    link(cx, ty, sum, sources, carry);
    let signs = cx.int_step(IntOp::Lookup(OVERFLOWS), B32, &[a, b, Operand::Reg(sum)]);
    let negative = Comparison { relation: Relation::Lt, ty: S32, flushes: false };
    let overflows = cx.step(Pred, Compute::Compare(negative), &[signs, Operand::Immediate(0)]);
    let sign = cx.int_step(IntOp::Shr, S32, &[a, Operand::Immediate(31)]);
    let limit = cx.int_step(IntOp::Xor, B32, &[sign, Operand::Immediate(i32::MAX as u64)]);
    cx.assign(dest, Compute::Select(S32), &[limit, Operand::Reg(sum), overflows]);
}

/// Emits one link of a chain. The last of `sources` is the carry that starts a new chain.
fn link(cx: &mut Decoder, ty: Type, dest: Reg, mut sources: [Operand; 3], carry: CarryIn) {
    let flag = cx.body.names.carry();
    if let CarryIn::Flag = carry {
        sources[2] = Operand::Reg(flag);
    }
    let carry_out = if cx.take("cc") { flag } else { cx.temporary(Pred) };
    cx.emit(Op::Compute(Compute::Int(IntOp::AddWithCarry, ty)), &[dest, carry_out], &sources);
}
