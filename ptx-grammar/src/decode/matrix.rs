//! `wmma` on half-precision matrices (PTX manual, section 9.7.14.4).

use warplift_ir::Type::{self, B32, F16, F32, U32};
use warplift_ir::{MatrixAccess, MatrixOp, MatrixRole, MatrixShape, Op, Operand, Space};

use super::Decoder;
use super::address::Address;
use super::modifiers::Choices;
use super::operands::Fit;
use crate::error::Result;

const SHAPES: &Choices<MatrixShape> = &[
    ("m16n16k16", MatrixShape { m: 16, n: 16, k: 16 }),
    ("m8n32k16", MatrixShape { m: 8, n: 32, k: 16 }),
    ("m32n8k16", MatrixShape { m: 32, n: 8, k: 16 }),
];

/// Whether a matrix is row-major.
const LAYOUTS: &Choices<bool> = &[("row", true), ("col", false)];

/// The registers in a fragment of A or B.
const FACTOR_REGISTERS: u8 = 8;

fn registers(role: MatrixRole, ty: Type) -> u8 {
    if (role, ty) == (MatrixRole::Accumulator, F16) { 4 } else { FACTOR_REGISTERS }
}

pub(super) fn wmma(cx: &mut Decoder) -> Result<()> {
    cx.require("sync")?;
    cx.take("aligned");
    let operations: &Choices<fn(&mut Decoder, MatrixShape) -> Result<()>> =
        &[("load", load), ("store", store), ("mma", multiply)];
    let (operation, shape) = (cx.one_of(operations)?, cx.one_of(SHAPES)?);
    operation(cx, shape)
}

fn load(cx: &mut Decoder, shape: MatrixShape) -> Result<()> {
    let role =
        cx.one_of(&[("a", MatrixRole::A), ("b", MatrixRole::B), ("c", MatrixRole::Accumulator)])?;
    let ty = cx.ty(&[if role == MatrixRole::Accumulator { &[F16, F32] } else { &[F16] }])?;
    let fragment = cx.dest_vector(B32, registers(role, ty), Fit::Exact)?;
    let (access, base) = access(cx, role, shape, ty)?;
    let stride = stride(cx, access)?;
    cx.emit(Op::Matrix(MatrixOp::Load(access)), &fragment, &[base, stride]);
    Ok(())
}

fn store(cx: &mut Decoder, shape: MatrixShape) -> Result<()> {
    cx.require("d")?;
    let ty = cx.ty(&[&[F16, F32]])?;
    let (access, base) = access(cx, MatrixRole::Accumulator, shape, ty)?;
    let mut sources = cx.source_vector(B32, registers(access.role, ty), Fit::Exact)?;
    sources.insert_from_slice(0, &[base, stride(cx, access)?]);
    cx.emit(Op::Matrix(MatrixOp::Store(access)), &[], &sources);
    Ok(())
}

fn access(
    cx: &mut Decoder,
    role: MatrixRole,
    shape: MatrixShape,
    ty: Type,
) -> Result<(MatrixAccess, Operand)> {
    let (is_row_major, space) = (cx.one_of(LAYOUTS)?, cx.space(&[Space::Global, Space::Shared]));
    let Address { space, base, offset } = cx.address(space)?;
    Ok((MatrixAccess { role, shape, is_row_major, ty, space, offset }, base))
}

/// Takes the stride. Without one, each row or column directly follows the last.
fn stride(cx: &mut Decoder, access: MatrixAccess) -> Result<Operand> {
    if !cx.args.is_empty() {
        return cx.source(U32);
    }
    let MatrixShape { m, n, k } = access.shape;
    let (rows, columns) = match access.role {
        MatrixRole::A => (m, k),
        MatrixRole::B => (k, n),
        MatrixRole::Accumulator => (m, n),
    };
    Ok(Operand::Immediate(if access.is_row_major { columns } else { rows }.into()))
}

/// The layouts of A and B must repeat those of their loads, which have already applied them.
fn multiply(cx: &mut Decoder, shape: MatrixShape) -> Result<()> {
    cx.one_of(LAYOUTS)?;
    cx.one_of(LAYOUTS)?;
    let (d, c) = (cx.ty(&[&[F16, F32]])?, cx.ty(&[&[F16, F32]])?);
    let dests = cx.dest_vector(B32, registers(MatrixRole::Accumulator, d), Fit::Exact)?;
    let mut sources = Vec::new();
    for count in [FACTOR_REGISTERS, FACTOR_REGISTERS, registers(MatrixRole::Accumulator, c)] {
        sources.extend(cx.source_vector(B32, count, Fit::Exact)?);
    }
    cx.emit(Op::Matrix(MatrixOp::Multiply { shape, d, c }), &dests, &sources);
    Ok(())
}
