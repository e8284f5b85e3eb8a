//! `wgmma`. A warp computes its rows of a product at once, so there is nothing to fence.

use warplift_ir::MatrixElement::{B1, F64};
use warplift_ir::Type::{B64, Pred};
use warplift_ir::{
    Barrier, BarrierKind, GroupKind, GroupOp, MatrixFamily, MatrixMajor, MatrixOp, MatrixProduct,
    MatrixRole, MatrixShape, Op, Operand, ProductMode,
};

use super::{Choices, Decoder, ELEMENTS, Result, dest_fragment, row_bits, source_fragment};

pub(in crate::decode) fn wgmma(cx: &mut Decoder) -> Result<()> {
    cx.require("sync")?;
    cx.take("aligned");
    let operations: &Choices<fn(&mut Decoder) -> Result<()>> =
        &[("mma_async", multiply), ("fence", hint), ("commit_group", commit), ("wait_group", wait)];
    cx.one_of(operations)?(cx)
}

fn hint(cx: &mut Decoder) -> Result<()> {
    cx.emit(Op::Hint, &[], &[]);
    Ok(())
}

fn commit(cx: &mut Decoder) -> Result<()> {
    cx.emit(Op::Group(GroupOp::Commit(GroupKind::Product)), &[], &[]);
    Ok(())
}

/// A product is complete only when all four warps have read their factors. Kernels rely on that:
/// after waiting, one thread hands the buffers back for the whole warpgroup.
fn wait(cx: &mut Decoder) -> Result<()> {
    let pending = cx.literal()? as u32;
    cx.emit(Op::Group(GroupOp::Wait(GroupKind::Product, pending)), &[], &[]);
    let barrier = Barrier { kind: BarrierKind::Warpgroup, has_count: false, is_aligned: false };
    cx.emit(Op::Barrier(barrier), &[], &[Operand::Immediate(0)]);
    Ok(())
}

fn multiply(cx: &mut Decoder) -> Result<()> {
    let (is_sparse, shape) = (cx.take("sp"), super::shape(cx)?);
    let [d, a, b] = [cx.one_of(ELEMENTS)?, cx.one_of(ELEMENTS)?, cx.one_of(ELEMENTS)?];
    let product = super::product(cx, MatrixFamily::Wgmma, shape, [d, a, b, d])?;
    let mut product = MatrixProduct { selector: is_sparse.then_some(0), ..product };
    super::require_shape(cx, has_valid_shape(&product))?;

    let dests = dest_fragment(cx, d, product.registers(MatrixRole::Accumulator, d))?;
    let is_a_shared = cx.next_length() == 1;
    let mut sources = match is_a_shared {
        true => cx.sources(&[B64])?,
        false => source_fragment(cx, a, product.registers(MatrixRole::A, a))?,
    };
    sources.push(cx.source(B64)?);
    sources.extend(dests.iter().copied().map(Operand::Reg));
    sources.extend(super::sparsity(cx, &mut product)?);
    sources.push(cx.source(Pred)?);

    if a.is_float() && is_negative(cx)? != is_negative(cx)? {
        product.mode = ProductMode::Negated;
    }
    let mut major = || if a.bits() == 16 { major(cx) } else { Ok(MatrixMajor::K) };
    let (a, b) = (is_a_shared.then(&mut major).transpose()?, major()?);
    cx.emit(Op::Matrix(MatrixOp::MultiplyShared { product, a, b }), &dests, &sources);
    Ok(())
}

fn has_valid_shape(product: &MatrixProduct) -> bool {
    let (MatrixShape { m, n, .. }, ty) = (product.shape, product.a);
    let step = if ty.is_float() || n <= 32 { 8 } else { 16 };
    let has_valid_depth = match product.selector {
        _ if ty == F64 || ty.bits() == 4 => false,
        Some(_) => row_bits(product) == 512 && ty != B1,
        None => row_bits(product) == 256,
    };
    has_valid_depth && m == 64 && (8..=256).contains(&n) && n.is_multiple_of(step)
}

fn is_negative(cx: &mut Decoder) -> Result<bool> {
    match cx.literal()?.cast_signed() {
        1 => Ok(false),
        -1 => Ok(true),
        _ => Err(cx.invalid("needs 1 or -1 as the scale of a factor")),
    }
}

fn major(cx: &mut Decoder) -> Result<MatrixMajor> {
    match cx.literal()? {
        0 => Ok(MatrixMajor::K),
        1 => Ok(MatrixMajor::Mn),
        _ => Err(cx.invalid("needs 0 or 1 to say whether a factor is transposed")),
    }
}
