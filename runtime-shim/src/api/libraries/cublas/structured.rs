//! Products of a matrix and a vector, and those with a symmetric or Hermitian operand.

use super::general::Batch;
use super::prelude::*;

/// `y = alpha * a * x + beta * y`, where the last three are as a function ends with them.
fn times_vector(
    blas: Blas,
    alpha: Factor,
    a: Matrix,
    (x, beta, y): (Operand, Factor, Operand),
    batch: Batch,
) -> Result {
    // An H100 takes an increment of zero for `x`, though the manual does not.
    let (x, y) = (blas.sequence(x, a.columns() as Int), blas.vector(y, a.rows())?);
    // Unlike a product of matrices, an empty one leaves `y` unscaled.
    if a.columns() == 0 { Ok(()) } else { batch.multiply(blas, [alpha, beta], [a, x, y]) }
}

#[stand_in("cublas{S,D,C,Z}gemv_v2{,_64}")]
fn gemv(
    blas: Blas,
    (op, sizes, alpha, a): (Operation, [Int; 2], Factor, Operand),
    vectors: (Operand, Factor, Operand),
) -> Result {
    times_vector(blas, alpha, op.apply(blas.matrix(a, sizes)?)?, vectors, Batch::SINGLE)
}

#[stand_in("cublas{S,D,C,Z}gemvBatched{,_64}")]
fn gemv_listed(
    blas: Blas,
    (op, sizes, alpha, a): (Operation, [Int; 2], Factor, Operand),
    vectors: (Operand, Factor, Operand),
    count: Int,
) -> Result {
    times_vector(blas, alpha, op.apply(blas.matrix(a, sizes)?)?, vectors, Batch::Listed(count))
}

#[stand_in("cublas{S,D,C,Z}gemvStridedBatched{,_64}")]
fn gemv_spaced(
    blas: Blas,
    (op, sizes, alpha): (Operation, [Int; 2], Factor),
    [(a, stride_a), (x, stride_x)]: [(Operand, i64); 2],
    beta: Factor,
    (y, stride_y): (Operand, i64),
    count: Int,
) -> Result {
    let batch = Batch::Spaced([stride_a, stride_x, stride_y], count);
    times_vector(blas, alpha, op.apply(blas.matrix(a, sizes)?)?, (x, beta, y), batch)
}

#[stand_in("cublas{S,D,C,Z}gbmv_v2{,_64}")]
fn gbmv(
    blas: Blas,
    (op, sizes, diagonals, alpha, a): (Operation, [Int; 2], [Int; 2], Factor, Operand),
    vectors: (Operand, Factor, Operand),
) -> Result {
    times_vector(blas, alpha, op.apply(blas.band(a, sizes, diagonals)?)?, vectors, Batch::SINGLE)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}mv_v2{,_64}")]
fn symv(
    blas: Blas,
    (half, n, alpha, a): (Half, Int, Factor, Operand),
    vectors: (Operand, Factor, Operand),
) -> Result {
    times_vector(blas, alpha, blas.mirrored_matrix(a, half, n)?, vectors, Batch::SINGLE)
}

#[stand_in("cublas{Ss,Ds,Ch,Zh}bmv_v2{,_64}")]
fn sbmv(
    blas: Blas,
    (half, n, k, alpha, a): (Half, Int, Int, Factor, Operand),
    vectors: (Operand, Factor, Operand),
) -> Result {
    let a = blas.half_band(a, half, n, k)?.shaped(blas.mirrored(half)?);
    times_vector(blas, alpha, a, vectors, Batch::SINGLE)
}

#[stand_in("cublas{Ss,Ds,Ch,Zh}pmv_v2{,_64}")]
fn spmv(
    blas: Blas,
    (half, n, alpha, a): (Half, Int, Factor, Address),
    vectors: (Operand, Factor, Operand),
) -> Result {
    times_vector(blas, alpha, blas.mirrored_packed(a, half, n)?, vectors, Batch::SINGLE)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}mm_v2{,_64}")]
fn symm(
    blas: Blas,
    (side, half, [m, n], alpha, a): (Side, Half, [Int; 2], Factor, Operand),
    (b, beta, c): (Operand, Factor, Operand),
) -> Result {
    let is_left = side.is_left()?;
    let a = blas.mirrored_matrix(a, half, if is_left { m } else { n })?;
    let (b, c) = (blas.matrix(b, [m, n])?, blas.matrix(c, [m, n])?);
    Batch::SINGLE.multiply(blas, [alpha, beta], if is_left { [a, b, c] } else { [b, a, c] })
}
