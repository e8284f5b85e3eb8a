//! cuBLASLt: products and transforms that descriptors describe. It has one algorithm for all.

mod descriptors;
mod epilogue;

use warplift_blas::Storage;

use self::descriptors::{Descriptor, DescriptorHandle, layout, matmul, transform};
use super::super::super::stream::StreamHandle;
use super::general::Compute;
use super::operands::{PointerMode, listed, spaced};
use super::prelude::*;

/// `cublasLtMatmulHeuristicResult_t`.
#[derive(Default)]
#[repr(C)]
struct Algorithm {
    opaque: [u64; 8],
    workspace_bytes: usize,
    status: i32,
    waves: f32,
    reserved: [i32; 4],
}

/// A matrix and its layout.
type Described = (Address, DescriptorHandle);

/// The matrix that a layout describes at an address, and the size of its batch.
fn matrix((at, handle): Described) -> Result<(Matrix, usize)> {
    use layout::*;
    let layout = Descriptor::find(handle)?;
    let [rows, columns, leading] = [ROWS, COLUMNS, LEADING].map(|it| layout.get(it) as Int);
    let (strides, run) = match layout.get(ORDER) {
        0 => ([1, leading], rows),
        1 => ([leading, 1], columns),
        _ => return Err(lacking("matrices in tiled orders")),
    };
    if !layout.is_default(PLANE_OFFSET) {
        return Err(lacking("planar complex matrices"));
    }
    ensure(leading >= run, "a leading dimension is too small")?;
    let element = DataType(layout.get(TYPE) as u32).get()?;
    let matrix =
        Matrix::new(at.0, element, [size(rows)?, size(columns)?], Storage::Strided(strides));
    let matrix = match layout.get(BATCH_MODE) {
        0 => spaced(matrix, layout.get(BATCH_STRIDE) as i64),
        1 => listed(matrix),
        _ => return Err(lacking("grouped batches")),
    };
    Ok((matrix, size((layout.get(BATCH_COUNT) as i32).into())?))
}

/// The call as cuBLAS's helpers need it, with the scalars' type and pointer mode.
fn open(blas: Blas, stream: StreamHandle, [scale_type, mode]: [u64; 2]) -> Result<Blas> {
    let pointer_mode = PointerMode(mode as u32);
    if ![PointerMode::HOST, PointerMode::DEVICE].contains(&pointer_mode) {
        return Err(lacking("vectors of alpha and beta"));
    }
    let element = DataType(scale_type as u32).get()?;
    Ok(Blas { stream, pointer_mode, element, ..blas })
}

/// A product whose factors are still one and zero, and the bias gradient that follows it.
fn describe(
    descriptor: &Descriptor,
    operands: [Described; 4],
) -> Result<(Product, Option<[Matrix; 2]>)> {
    use matmul::*;
    let [a, b, c, d] = operands.map(matrix);
    let [(a, of_a), (b, of_b), (c, of_c), (d, batch)] = [a?, b?, c?, d?];
    let applied = |attribute, matrix| Operation(descriptor.get(attribute) as u32).apply(matrix);
    let (a, b, c) = (applied(TRANSPOSE_A, a)?, applied(TRANSPOSE_B, b)?, applied(TRANSPOSE_C, c)?);
    let sizes = [a.rows(), a.columns(), b.columns(), c.rows(), c.columns()];
    ensure(
        sizes == [d.rows(), b.rows(), d.columns(), d.rows(), d.columns()],
        "the sizes disagree",
    )?;
    ensure([of_a, of_b, of_c] == [batch; 3], "the batch counts disagree")?;
    if !descriptor.is_default(FILL_MODE) {
        return Err(lacking("a product into a triangle with cuBLASLt"));
    }
    let compute = Compute(descriptor.get(COMPUTE_TYPE) as u32);
    compute.scalar_type([a.element, b.element, d.element])?;
    let (epilogue, gradient) = epilogue::read(descriptor, [a, b, c, d])?;
    let (alpha, beta, allows_tf32) = (Scalar::ONE, Scalar::ZERO, compute.allows_tf32());
    Ok((Product { alpha, a, b, beta, c, d, batch, epilogue, allows_tf32 }, gradient))
}

/// The algorithm can only be ours, which needs no workspace.
#[stand_in("cublasLtMatmul")]
fn multiply(
    blas: Blas,
    descriptor: DescriptorHandle,
    alpha: Factor,
    [a, b]: [(Address, DescriptorHandle); 2],
    beta: Factor,
    [c, d]: [(Address, DescriptorHandle); 2],
    _algorithm: Address,
    _workspace: (Address, usize),
    stream: StreamHandle,
) -> Result {
    let descriptor = Descriptor::find(descriptor)?;
    let scalars = [matmul::SCALE_TYPE, matmul::POINTER_MODE].map(|it| descriptor.get(it));
    let blas = open(blas, stream, scalars)?;
    let (product, gradient) = describe(&descriptor, [a, b, c, d])?;
    let (alpha, beta, batch) = (blas.scalar(alpha)?, blas.scalar(beta)?, product.batch);
    blas.submit(Product { alpha, beta, ..product }.into_routine())?;
    gradient.map_or(Ok(()), |[matrix, sums]| blas.submit(blas::sum_rows(matrix, sums, batch)))
}

#[stand_in("cublasLtMatmulAlgoCheck")]
fn check(
    _: Blas,
    descriptor: DescriptorHandle,
    layouts: [DescriptorHandle; 4],
    _algorithm: Address,
    out: Out<Algorithm>,
) -> Result {
    describe(&Descriptor::find(descriptor)?, layouts.map(|layout| (Address(0), layout)))?;
    out.set(Algorithm { waves: 1.0, ..Algorithm::default() })
}

#[stand_in("cublasLtMatmulAlgoGetHeuristic")]
fn choose(
    blas: Blas,
    descriptor: DescriptorHandle,
    layouts: [DescriptorHandle; 4],
    preference: DescriptorHandle,
    capacity: i32,
    out: Out<Algorithm>,
    count: Out<i32>,
) -> Result {
    Descriptor::find(preference)?;
    ensure(capacity > 0, "no algorithm was asked for")?;
    check(blas, descriptor, layouts, Address(0), out)?;
    count.set(1)
}

#[stand_in("cublasLtMatrixTransform")]
fn add(
    blas: Blas,
    descriptor: DescriptorHandle,
    [a, b]: [(Factor, (Address, DescriptorHandle)); 2],
    c: (Address, DescriptorHandle),
    stream: StreamHandle,
) -> Result {
    use transform::*;
    let descriptor = Descriptor::find(descriptor)?;
    let blas = open(blas, stream, [SCALE_TYPE, POINTER_MODE].map(|it| descriptor.get(it)))?;
    let single = |operand| match matrix(operand)? {
        (matrix, 1) => Ok(matrix),
        _ => Err(lacking("transforms of batches")),
    };
    let sum = single(c)?;
    let term = |(factor, operand @ (_, layout)): (Factor, Described), operation| {
        if layout == Handle::NULL {
            return Ok((Scalar::ZERO, sum));
        }
        let term = Operation(descriptor.get(operation) as u32).apply(single(operand)?)?;
        ensure([term.rows(), term.columns()] == [sum.rows(), sum.columns()], "the sizes disagree")?;
        blas.scalar(factor).map(|factor| (factor, term))
    };
    blas.submit(blas::add(term(a, TRANSPOSE_A)?, term(b, TRANSPOSE_B)?, sum))
}
