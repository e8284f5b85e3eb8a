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
fn factor(blas: Blas, n: Int, a: Operand, pivots: Address, status: Address, count: Int) -> Result {
    let a = listed(blas.matrix(a, [n, n])?);
    blas.submit(blas::factor(a, integers(pivots, n), one_each(status)?, size(count)?))
}

#[stand_in("cublas{S,D,C,Z}getrsBatched")]
fn solve(
    blas: Blas,
    op: Operation,
    [n, columns]: [Int; 2],
    (a, pivots): (Operand, Address),
    b: Operand,
    status: Out<i32>,
    count: Int,
) -> Result {
    let lu = listed(op.apply(blas.matrix(a, [n, n])?)?);
    let b = listed(blas.matrix(b, [n, columns])?);
    status.set(0)?;
    blas.submit(blas::solve_factored(lu, integers(pivots, n), b, size(count)?))
}

#[stand_in("cublas{S,D,C,Z}getriBatched")]
fn invert(
    blas: Blas,
    n: Int,
    (a, pivots): (Operand, Address),
    c: Operand,
    statuses: Address,
    count: Int,
) -> Result {
    let (lu, inverse) = (listed(blas.matrix(a, [n, n])?), listed(blas.matrix(c, [n, n])?));
    blas.submit(blas::invert(lu, integers(pivots, n), inverse, one_each(statuses)?, size(count)?))
}
