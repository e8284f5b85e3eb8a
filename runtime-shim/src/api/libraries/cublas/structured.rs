//! Products of a matrix and a vector, and those with a symmetric or Hermitian operand.

use super::general::Batch;
use super::prelude::*;

/// `y = alpha * a * x + beta * y`. Each vector is an address and an increment.
fn times_vector(
    blas: Blas,
    scalars: [In<u8>; 2],
    a: Matrix,
    [(x, incx), (y, incy)]: [(Address, Int); 2],
    batch: Batch,
) -> Result {
    // An H100 takes an increment of zero for `x`, though the manual does not.
    let (x, y) = (blas.sequence(x, a.columns() as Int, incx), blas.vector(y, a.rows(), incy)?);
    // Unlike a product of matrices, an empty one leaves `y` unscaled.
    if a.columns() == 0 { Ok(()) } else { batch.multiply(blas, scalars, [a, x, y]) }
}

#[stand_in("cublas{S,D,C,Z}gemv_v2{,_64}")]
fn gemv(
    call: Call,
    handle: BlasHandle,
    op: Operation,
    m: Int,
    n: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    x: Address,
    incx: Int,
    beta: In<u8>,
    y: Address,
    incy: Int,
) -> Result {
    gemv_spaced(call, handle, op, m, n, alpha, a, lda, 0, x, incx, 0, beta, y, incy, 0, 1)
}

#[stand_in("cublas{S,D,C,Z}gemvBatched{,_64}")]
fn gemv_listed(
    call: Call,
    handle: BlasHandle,
    op: Operation,
    m: Int,
    n: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    x: Address,
    incx: Int,
    beta: In<u8>,
    y: Address,
    incy: Int,
    count: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let a = op.apply(blas.matrix(a, [m, n], lda)?)?;
    times_vector(blas, [alpha, beta], a, [(x, incx), (y, incy)], Batch::Listed(count))
}

#[stand_in("cublas{S,D,C,Z}gemvStridedBatched{,_64}")]
fn gemv_spaced(
    call: Call,
    handle: BlasHandle,
    op: Operation,
    m: Int,
    n: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    stride_a: i64,
    x: Address,
    incx: Int,
    stride_x: i64,
    beta: In<u8>,
    y: Address,
    incy: Int,
    stride_y: i64,
    count: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let a = op.apply(blas.matrix(a, [m, n], lda)?)?;
    let batch = Batch::Spaced([stride_a, stride_x, stride_y], count);
    times_vector(blas, [alpha, beta], a, [(x, incx), (y, incy)], batch)
}

#[stand_in("cublas{S,D,C,Z}gbmv_v2{,_64}")]
fn gbmv(
    call: Call,
    handle: BlasHandle,
    op: Operation,
    m: Int,
    n: Int,
    below: Int,
    above: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    x: Address,
    incx: Int,
    beta: In<u8>,
    y: Address,
    incy: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let a = op.apply(blas.band(a, [m, n], [below, above], lda)?)?;
    times_vector(blas, [alpha, beta], a, [(x, incx), (y, incy)], Batch::SINGLE)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}mv_v2{,_64}")]
fn symv(
    call: Call,
    handle: BlasHandle,
    half: Half,
    n: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    x: Address,
    incx: Int,
    beta: In<u8>,
    y: Address,
    incy: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let a = blas.matrix(a, [n, n], lda)?.shaped(blas.mirrored(half)?);
    times_vector(blas, [alpha, beta], a, [(x, incx), (y, incy)], Batch::SINGLE)
}

#[stand_in("cublas{Ss,Ds,Ch,Zh}bmv_v2{,_64}")]
fn sbmv(
    call: Call,
    handle: BlasHandle,
    half: Half,
    n: Int,
    k: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    x: Address,
    incx: Int,
    beta: In<u8>,
    y: Address,
    incy: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let a = blas.half_band(a, half, n, k, lda)?.shaped(blas.mirrored(half)?);
    times_vector(blas, [alpha, beta], a, [(x, incx), (y, incy)], Batch::SINGLE)
}

#[stand_in("cublas{Ss,Ds,Ch,Zh}pmv_v2{,_64}")]
fn spmv(
    call: Call,
    handle: BlasHandle,
    half: Half,
    n: Int,
    alpha: In<u8>,
    a: Address,
    x: Address,
    incx: Int,
    beta: In<u8>,
    y: Address,
    incy: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let a = blas.packed(a, half, n)?.shaped(blas.mirrored(half)?);
    times_vector(blas, [alpha, beta], a, [(x, incx), (y, incy)], Batch::SINGLE)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}mm_v2{,_64}")]
fn symm(
    call: Call,
    handle: BlasHandle,
    side: Side,
    half: Half,
    m: Int,
    n: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    b: Address,
    ldb: Int,
    beta: In<u8>,
    c: Address,
    ldc: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let is_left = side.is_left()?;
    let a = blas.matrix(a, [if is_left { m } else { n }; 2], lda)?.shaped(blas.mirrored(half)?);
    let (b, c) = (blas.matrix(b, [m, n], ldb)?, blas.matrix(c, [m, n], ldc)?);
    Batch::SINGLE.multiply(blas, [alpha, beta], if is_left { [a, b, c] } else { [b, a, c] })
}
