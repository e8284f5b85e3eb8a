//! Matrix instructions (PTX manual, sections 9.7.14 and 9.7.15), and what their families share.

mod mma;
mod rows;
mod wgmma;
mod wmma;

use warplift_ir::MatrixElement::{self, *};
use warplift_ir::{
    MatrixFamily, MatrixOp, MatrixProduct, MatrixRole, MatrixShape, Op, Operand, ProductMode,
    Rounding, Type,
};

pub(super) use mma::mma;
pub(super) use rows::{ldmatrix, movmatrix, stmatrix};
pub(super) use wgmma::wgmma;
pub(super) use wmma::wmma;

use super::Decoder;
use super::modifiers::{Choices, ROUNDINGS};
use super::operands::{Dests, Fit, Sources};
use crate::error::Result;

#[rustfmt::skip]
const ELEMENTS: &Choices<MatrixElement> = &[
    ("f16", F16), ("bf16", BF16), ("tf32", TF32), ("f32", F32), ("f64", F64), ("e4m3", E4M3),
    ("e5m2", E5M2), ("s32", S32), ("s8", S8), ("u8", U8), ("s4", S4), ("u4", U4), ("b1", B1),
];

/// Whether a matrix is row-major.
const LAYOUTS: &Choices<bool> = &[("row", true), ("col", false)];

fn synchronised(cx: &mut Decoder) -> Result<()> {
    cx.require("sync")?;
    cx.require("aligned")
}

fn shape(cx: &mut Decoder) -> Result<MatrixShape> {
    let parse = |word: &str| {
        let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some(MatrixShape { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse().ok()? })
    };
    cx.take_with(parse).ok_or_else(|| cx.invalid("needs a shape, such as `.m16n8k16`"))
}

/// The accumulators that go with a factor.
fn accumulators(factor: MatrixElement) -> &'static [MatrixElement] {
    match factor {
        F16 | E4M3 | E5M2 => &[F16, F32],
        BF16 | TF32 => &[F32],
        F64 => &[F64],
        S8 | U8 | S4 | U4 | B1 => &[S32],
        F32 | S32 => &[],
    }
}

/// Checks the types of D, A, B and C against each other, and takes the modifiers that they allow.
fn product(
    cx: &mut Decoder,
    family: MatrixFamily,
    shape: MatrixShape,
    [d, a, b, c]: [MatrixElement; 4],
) -> Result<MatrixProduct> {
    let may_mix = a.bits() == b.bits() && a.bits() <= 8 && family != MatrixFamily::Wmma;
    let suits = |factor| accumulators(factor).contains(&d) && accumulators(factor).contains(&c);
    if !((a == b || may_mix) && suits(a) && suits(b)) {
        return Err(cx.invalid("has types that do not go together"));
    }
    let mode = match a {
        F64 => ProductMode::Rounded(cx.choice(ROUNDINGS).unwrap_or(Rounding::Nearest)),
        B1 => {
            cx.require("popc")?;
            let operations = [("and", ProductMode::And), ("xor", ProductMode::Xor)];
            cx.one_of(if family == MatrixFamily::Wgmma { &operations[..1] } else { &operations })?
        }
        _ if d == S32 && cx.take("satfinite") => ProductMode::Saturating,
        _ => ProductMode::Plain,
    };
    Ok(MatrixProduct { family, shape, d, a, b, c, mode, selector: None })
}

fn require_shape(cx: &Decoder, exists: bool) -> Result<()> {
    if exists { Ok(()) } else { Err(cx.invalid("has a shape that its types do not allow")) }
}

/// The bits in a row of A, with the zeros of a sparse one.
fn row_bits(product: &MatrixProduct) -> usize {
    usize::from(product.shape.k) * product.a.bits()
}

fn register_type(ty: MatrixElement) -> Type {
    if ty == F64 { Type::B64 } else { Type::B32 }
}

fn dest_fragment(cx: &mut Decoder, ty: MatrixElement, registers: usize) -> Result<Dests> {
    cx.dest_vector(register_type(ty), registers as u8, Fit::Exact)
}

fn source_fragment(cx: &mut Decoder, ty: MatrixElement, registers: usize) -> Result<Sources> {
    cx.source_vector(register_type(ty), registers as u8, Fit::Exact)
}

/// Takes the metadata and the selector of a sparse product.
fn sparsity(cx: &mut Decoder, product: &mut MatrixProduct) -> Result<Option<Operand>> {
    if product.selector.is_none() {
        return Ok(None);
    }
    let (metadata, selector) = (cx.source(Type::B32)?, cx.literal()?);
    // Elements of a byte or less are picked a byte at a time, and so need twice the lanes.
    let selectors = if product.a.bits() > 8 { 1024 } else { 512 } / row_bits(product);
    if selector >= selectors as u64 {
        return Err(cx.invalid(format_args!("needs a sparsity selector below {selectors}")));
    }
    product.selector = Some(selector as u8);
    Ok(Some(metadata))
}

/// Takes the operands of a product whose matrices are all in registers, and emits it.
fn multiply(cx: &mut Decoder, mut product: MatrixProduct) -> Result<()> {
    use MatrixRole::*;
    let dests = dest_fragment(cx, product.d, product.registers(Accumulator, product.d))?;
    let mut sources = Vec::new();
    for (role, ty) in [(A, product.a), (B, product.b), (Accumulator, product.c)] {
        sources.extend(source_fragment(cx, ty, product.registers(role, ty))?);
    }
    sources.extend(sparsity(cx, &mut product)?);
    cx.emit(Op::Matrix(MatrixOp::Multiply(product)), &dests, &sources);
    Ok(())
}
