//! `ldmatrix`, `stmatrix` and `movmatrix`, which move matrices of 8 by 8 halves.

use warplift_ir::Type::{B16, B32};
use warplift_ir::{MatrixOp, Op, Operand, RowAccess, Space};

use super::{Decoder, Fit, Result};
use crate::decode::address::Address;

pub(in crate::decode) fn ldmatrix(cx: &mut Decoder) -> Result<()> {
    let count = count(cx)?;
    let matrices = cx.dest_vector(B32, count, Fit::Exact)?;
    let (access, base) = access(cx)?;
    cx.emit(Op::Matrix(MatrixOp::LoadRows(access)), &matrices, &[base]);
    Ok(())
}

pub(in crate::decode) fn stmatrix(cx: &mut Decoder) -> Result<()> {
    let (count, (access, base)) = (count(cx)?, access(cx)?);
    let mut sources = cx.source_vector(B32, count, Fit::Exact)?;
    sources.insert(0, base);
    cx.emit(Op::Matrix(MatrixOp::StoreRows(access)), &[], &sources);
    Ok(())
}

pub(in crate::decode) fn movmatrix(cx: &mut Decoder) -> Result<()> {
    common_modifiers(cx)?;
    cx.require("trans")?;
    let (dest, source) = (cx.dest(B32)?, cx.source(B32)?);
    cx.emit(Op::Matrix(MatrixOp::Transpose), &[dest], &[source]);
    Ok(())
}

fn common_modifiers(cx: &mut Decoder) -> Result<()> {
    super::synchronised(cx)?;
    cx.require("m8n8")?;
    cx.ty(&[&[B16]]).map(drop)
}

fn count(cx: &mut Decoder) -> Result<u8> {
    common_modifiers(cx)?;
    cx.one_of(&[("x1", 1), ("x2", 2), ("x4", 4)])
}

fn access(cx: &mut Decoder) -> Result<(RowAccess, Operand)> {
    let (transposes, space) = (cx.take("trans"), cx.space(&[Space::Shared]));
    let Address { space, base, offset } = cx.address(space)?;
    Ok((RowAccess { transposes, space, offset }, base))
}
