//! `wmma`.

use warplift_ir::MatrixElement::{self, *};
use warplift_ir::MatrixFamily::Wmma;
use warplift_ir::{MatrixAccess, MatrixOp, MatrixRole, MatrixShape, Op, Operand, Space, Type};

use super::{Choices, Decoder, ELEMENTS, LAYOUTS, Result, accumulators, require_shape};
use crate::decode::address::Address;

pub(in crate::decode) fn wmma(cx: &mut Decoder) -> Result<()> {
    cx.require("sync")?;
    cx.take("aligned");
    let operations: &Choices<fn(&mut Decoder, MatrixShape) -> Result<()>> =
        &[("load", load), ("store", store), ("mma", multiply)];
    let (operation, shape) = (cx.one_of(operations)?, super::shape(cx)?);
    operation(cx, shape)
}

/// The types that A and B may have in a shape.
fn factors(MatrixShape { m, n, k }: MatrixShape) -> &'static [MatrixElement] {
    match (m, n, k) {
        (16, 16, 16) | (8, 32, 16) | (32, 8, 16) => &[F16, BF16, S8, U8],
        (16, 16, 8) => &[TF32],
        (8, 8, 4) => &[F64],
        (8, 8, 32) => &[S4, U4],
        (8, 8, 128) => &[B1],
        _ => &[],
    }
}

/// Takes the type of a matrix in memory.
fn element(cx: &mut Decoder, role: MatrixRole, shape: MatrixShape) -> Result<MatrixElement> {
    let ty = cx.one_of(ELEMENTS)?;
    let suits = |&factor: &MatrixElement| match role {
        MatrixRole::Accumulator => accumulators(factor).contains(&ty),
        MatrixRole::A | MatrixRole::B => factor == ty,
    };
    require_shape(cx, factors(shape).iter().any(suits))?;
    Ok(ty)
}

/// Takes whether a matrix is row-major. Elements below a byte must be adjacent along `k`.
fn layout(cx: &mut Decoder, role: MatrixRole, ty: MatrixElement) -> Result<bool> {
    cx.one_of(match role {
        MatrixRole::A if ty.bits() < 8 => &LAYOUTS[..1],
        MatrixRole::B if ty.bits() < 8 => &LAYOUTS[1..],
        _ => LAYOUTS,
    })
}

fn load(cx: &mut Decoder, shape: MatrixShape) -> Result<()> {
    let role =
        cx.one_of(&[("a", MatrixRole::A), ("b", MatrixRole::B), ("c", MatrixRole::Accumulator)])?;
    let ty = element(cx, role, shape)?;
    let fragment = super::dest_fragment(cx, ty, Wmma.registers(role, shape, ty))?;
    let (access, base) = access(cx, role, shape, ty)?;
    let stride = stride(cx, access)?;
    cx.emit(Op::Matrix(MatrixOp::Load(access)), &fragment, &[base, stride]);
    Ok(())
}

fn store(cx: &mut Decoder, shape: MatrixShape) -> Result<()> {
    cx.require("d")?;
    let role = MatrixRole::Accumulator;
    let ty = element(cx, role, shape)?;
    let (access, base) = access(cx, role, shape, ty)?;
    let mut sources = super::source_fragment(cx, ty, Wmma.registers(role, shape, ty))?;
    sources.insert_from_slice(0, &[base, stride(cx, access)?]);
    cx.emit(Op::Matrix(MatrixOp::Store(access)), &[], &sources);
    Ok(())
}

fn access(
    cx: &mut Decoder,
    role: MatrixRole,
    shape: MatrixShape,
    ty: MatrixElement,
) -> Result<(MatrixAccess, Operand)> {
    let (is_row_major, space) = (layout(cx, role, ty)?, cx.space(&[Space::Global, Space::Shared]));
    let Address { space, base, offset } = cx.address(space)?;
    Ok((MatrixAccess { role, shape, is_row_major, ty, space, offset }, base))
}

/// Takes the stride. Without one, each row or column directly follows the last.
fn stride(cx: &mut Decoder, access: MatrixAccess) -> Result<Operand> {
    if !cx.args.is_empty() {
        return cx.source(Type::U32);
    }
    let (rows, columns) = access.shape.of(access.role);
    Ok(Operand::Immediate(if access.is_row_major { columns } else { rows } as u64))
}

/// The layouts of A and B must repeat those of their loads, which have already applied them.
fn multiply(cx: &mut Decoder, shape: MatrixShape) -> Result<()> {
    let (d, second) = (cx.one_of(ELEMENTS)?, cx.one_of(ELEMENTS)?);
    let types @ [_, a, b, _] = match cx.choice(ELEMENTS) {
        Some(b) => [d, second, b, cx.one_of(ELEMENTS)?],
        None => [d, F16, F16, second],
    };
    // PTX 6.5 withdrew this, and an H100 ignores it.
    if a == F16 && cx.body.outline.module.version < (6, 5) {
        cx.take("satfinite");
    }
    layout(cx, MatrixRole::A, a)?;
    layout(cx, MatrixRole::B, b)?;
    let product = super::product(cx, Wmma, shape, types)?;
    require_shape(cx, factors(shape).contains(&a))?;
    super::multiply(cx, product)
}
