//! `alloca`, `stacksave` and `stackrestore` (PTX manual, section 9.7.17).

use warplift_ir::{Op, StackOp, Type};

use super::Decoder;
use crate::error::Result;

const POINTERS: &[Type] = &[Type::U32, Type::U64];

const DEFAULT_ALIGN: u64 = 8;
const MAX_ALIGN: u64 = 1 << 23;

pub(super) fn alloca(cx: &mut Decoder) -> Result<()> {
    let ty = cx.ty(&[POINTERS])?;
    let (dest, bytes) = (cx.dest(ty)?, cx.source(ty)?);
    let align = if cx.args.is_empty() { DEFAULT_ALIGN } else { cx.literal()? };
    if !align.is_power_of_two() || align > MAX_ALIGN {
        return Err(cx.invalid("needs an alignment that is a power of two, up to 2^23"));
    }
    cx.emit(Op::Stack(StackOp::Allocate { align: align as u32 }, ty), &[dest], &[bytes]);
    Ok(())
}

pub(super) fn save(cx: &mut Decoder) -> Result<()> {
    let ty = cx.ty(&[POINTERS])?;
    let dest = cx.dest(ty)?;
    cx.emit(Op::Stack(StackOp::Save, ty), &[dest], &[]);
    Ok(())
}

pub(super) fn restore(cx: &mut Decoder) -> Result<()> {
    let ty = cx.ty(&[POINTERS])?;
    let pointer = cx.source(ty)?;
    cx.emit(Op::Stack(StackOp::Restore, ty), &[], &[pointer]);
    Ok(())
}
