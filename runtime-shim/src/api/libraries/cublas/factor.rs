//! LU factorisation of batches, and what uses it.

use super::operands::{listed, spaced};
use super::prelude::*;

/// A run of `length` integers for each item, unless the address is null.
fn integers(at: Address, length: Int) -> Option<Matrix> {
    let run = Matrix::vector(at.0, Element::I32, length.max(0) as usize, 1);
    (at.0 != 0).then(|| spaced(run, length))
}

fn one_each(statuses: Address) -> Result<Matrix> {
    integers(statuses, 1).ok_or(invalid("the array for the statuses is null"))
}

#[stand_in("cublas{S,D,C,Z}getrfBatched")]
fn factor(
    call: Call,
    handle: BlasHandle,
    n: Int,
    a: Address,
    lda: Int,
    pivots: Address,
    statuses: Address,
    count: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let a = listed(blas.matrix(a, [n, n], lda)?);
    blas.submit(blas::factor(a, integers(pivots, n), one_each(statuses)?, size(count)?))
}

#[stand_in("cublas{S,D,C,Z}getrsBatched")]
fn solve(
    call: Call,
    handle: BlasHandle,
    op: Operation,
    n: Int,
    columns: Int,
    a: Address,
    lda: Int,
    pivots: Address,
    b: Address,
    ldb: Int,
    status: Out<i32>,
    count: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let lu = listed(op.apply(blas.matrix(a, [n, n], lda)?)?);
    let b = listed(blas.matrix(b, [n, columns], ldb)?);
    status.set(0)?;
    blas.submit(blas::solve_factored(lu, integers(pivots, n), b, size(count)?))
}

#[stand_in("cublas{S,D,C,Z}getriBatched")]
fn invert(
    call: Call,
    handle: BlasHandle,
    n: Int,
    a: Address,
    lda: Int,
    pivots: Address,
    c: Address,
    ldc: Int,
    statuses: Address,
    count: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let (lu, inverse) =
        (listed(blas.matrix(a, [n, n], lda)?), listed(blas.matrix(c, [n, n], ldc)?));
    blas.submit(blas::invert(lu, integers(pivots, n), inverse, one_each(statuses)?, size(count)?))
}
