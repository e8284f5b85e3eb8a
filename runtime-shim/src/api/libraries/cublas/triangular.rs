//! Products and solves with a triangular matrix.

use super::operands::listed;
use super::prelude::*;

impl Blas {
    /// Replaces a vector with its product by `a`, or with the solution, as the function's name says.
    fn apply_to_vector(self, op: Operation, a: Matrix, x: Address, incx: Int) -> Result {
        let (a, x) = (op.apply(a)?, self.vector(x, a.rows(), incx)?);
        match self.call.name.contains("sv_v2") {
            true => self.submit(blas::solve(a, Scalar::ONE, x, 1)),
            false => self.multiply(Product::new(Scalar::ONE, a, x, Scalar::ZERO, x)),
        }
    }
}

/// The arguments that say what a triangular matrix of level 3 is, and which side it is on.
struct Triangular(Side, Half, Operation, Diagonal);

impl Triangular {
    /// The triangle and the other matrices, all transposed if need be to put the triangle first.
    fn on_left<const N: usize>(
        self,
        blas: Blas,
        (a, lda): (Address, Int),
        others: [Matrix; N],
    ) -> Result<(Matrix, [Matrix; N])> {
        let Triangular(side, half, op, diagonal) = self;
        let is_left = side.is_left()?;
        let turn = |matrix: Matrix| if is_left { matrix } else { matrix.transposed() };
        let others = others.map(turn);
        let a = blas.matrix(a, [others[0].rows() as Int; 2], lda)?.shaped(diagonal.shape(half)?);
        Ok((turn(op.apply(a)?), others))
    }
}

#[stand_in("cublas{S,D,C,Z}tr{m,s}v_v2{,_64}")]
fn full(
    call: Call,
    handle: BlasHandle,
    half: Half,
    op: Operation,
    diagonal: Diagonal,
    n: Int,
    a: Address,
    lda: Int,
    x: Address,
    incx: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.apply_to_vector(op, blas.matrix(a, [n, n], lda)?.shaped(diagonal.shape(half)?), x, incx)
}

#[stand_in("cublas{S,D,C,Z}tb{m,s}v_v2{,_64}")]
fn banded(
    call: Call,
    handle: BlasHandle,
    half: Half,
    op: Operation,
    diagonal: Diagonal,
    n: Int,
    k: Int,
    a: Address,
    lda: Int,
    x: Address,
    incx: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let a = blas.half_band(a, half, n, k, lda)?.shaped(diagonal.shape(half)?);
    blas.apply_to_vector(op, a, x, incx)
}

#[stand_in("cublas{S,D,C,Z}tp{m,s}v_v2{,_64}")]
fn packed(
    call: Call,
    handle: BlasHandle,
    half: Half,
    op: Operation,
    diagonal: Diagonal,
    n: Int,
    a: Address,
    x: Address,
    incx: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.apply_to_vector(op, blas.packed(a, half, n)?.shaped(diagonal.shape(half)?), x, incx)
}

#[stand_in("cublas{S,D,C,Z}trmm_v2{,_64}")]
fn trmm(
    call: Call,
    handle: BlasHandle,
    side: Side,
    half: Half,
    op: Operation,
    diagonal: Diagonal,
    m: Int,
    n: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    b: Address,
    ldb: Int,
    c: Address,
    ldc: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let others = [blas.matrix(b, [m, n], ldb)?, blas.matrix(c, [m, n], ldc)?];
    let (a, [b, c]) = Triangular(side, half, op, diagonal).on_left(blas, (a, lda), others)?;
    blas.multiply(Product::new(blas.scalar(alpha)?, a, b, Scalar::ZERO, c))
}

#[stand_in("cublas{S,D,C,Z}trsm_v2{,_64}")]
fn trsm(
    call: Call,
    handle: BlasHandle,
    side: Side,
    half: Half,
    op: Operation,
    diagonal: Diagonal,
    m: Int,
    n: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    b: Address,
    ldb: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let others = [blas.matrix(b, [m, n], ldb)?];
    let (a, [b]) = Triangular(side, half, op, diagonal).on_left(blas, (a, lda), others)?;
    blas.submit(blas::solve(a, blas.scalar(alpha)?, b, 1))
}

#[stand_in("cublas{S,D,C,Z}trsmBatched{,_64}")]
fn trsm_listed(
    call: Call,
    handle: BlasHandle,
    side: Side,
    half: Half,
    op: Operation,
    diagonal: Diagonal,
    m: Int,
    n: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    b: Address,
    ldb: Int,
    count: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let others = [blas.matrix(b, [m, n], ldb)?];
    let (a, [b]) = Triangular(side, half, op, diagonal).on_left(blas, (a, lda), others)?;
    blas.submit(blas::solve(listed(a), blas.scalar(alpha)?, listed(b), size(count)?))
}
