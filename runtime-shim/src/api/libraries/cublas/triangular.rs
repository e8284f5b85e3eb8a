//! Products and solves with a triangular matrix.

use super::operands::listed;
use super::prelude::*;

/// Which triangle it is, what is done to it, and whether its diagonal is stored.
type Form = (Half, Operation, Diagonal);

fn triangle(a: Matrix, (half, op, diagonal): Form) -> Result<Matrix> {
    op.apply(a.shaped(diagonal.shape(half)?))
}

impl Blas {
    /// Replaces a vector with its product by `a`, or with the solution, as the function's name says.
    fn apply_to_vector(self, a: Matrix, x: Operand) -> Result {
        let x = self.vector(x, a.rows())?;
        match self.call.name.contains("sv_v2") {
            true => self.submit(blas::solve(a, Scalar::ONE, x, 1)),
            false => self.multiply(Product::new(Scalar::ONE, a, x, Scalar::ZERO, x)),
        }
    }

    /// The triangle and the other matrix, both transposed if need be to put the triangle first.
    fn on_left(
        self,
        (side, form, sizes): (Side, Form, [Int; 2]),
        [a, b]: [Operand; 2],
    ) -> Result<[Matrix; 2]> {
        let is_left = side.is_left()?;
        let a = triangle(self.matrix(a, [sizes[usize::from(!is_left)]; 2])?, form)?;
        Ok([a, self.matrix(b, sizes)?].map(|it| if is_left { it } else { it.transposed() }))
    }
}

#[stand_in("cublas{S,D,C,Z}tr{m,s}v_v2{,_64}")]
fn full(blas: Blas, form: (Half, Operation, Diagonal), n: Int, a: Operand, x: Operand) -> Result {
    blas.apply_to_vector(triangle(blas.matrix(a, [n, n])?, form)?, x)
}

#[stand_in("cublas{S,D,C,Z}tb{m,s}v_v2{,_64}")]
fn banded(
    blas: Blas,
    form @ (half, ..): (Half, Operation, Diagonal),
    [n, k]: [Int; 2],
    [a, x]: [Operand; 2],
) -> Result {
    blas.apply_to_vector(triangle(blas.half_band(a, half, n, k)?, form)?, x)
}

#[stand_in("cublas{S,D,C,Z}tp{m,s}v_v2{,_64}")]
fn packed(blas: Blas, form: (Half, Operation, Diagonal), n: Int, a: Address, x: Operand) -> Result {
    blas.apply_to_vector(triangle(blas.packed(a, form.0, n)?, form)?, x)
}

#[stand_in("cublas{S,D,C,Z}trmm_v2{,_64}")]
fn trmm(
    blas: Blas,
    setting: (Side, (Half, Operation, Diagonal), [Int; 2]),
    alpha: Factor,
    [a, b, c]: [Operand; 3],
) -> Result {
    let ([_, c], [a, b]) = (blas.on_left(setting, [a, c])?, blas.on_left(setting, [a, b])?);
    blas.multiply(Product::new(blas.scalar(alpha)?, a, b, Scalar::ZERO, c))
}

#[stand_in("cublas{S,D,C,Z}trsm_v2{,_64}")]
fn trsm(
    blas: Blas,
    setting: (Side, (Half, Operation, Diagonal), [Int; 2]),
    alpha: Factor,
    operands: [Operand; 2],
) -> Result {
    let [a, b] = blas.on_left(setting, operands)?;
    blas.submit(blas::solve(a, blas.scalar(alpha)?, b, 1))
}

#[stand_in("cublas{S,D,C,Z}trsmBatched{,_64}")]
fn trsm_listed(
    blas: Blas,
    setting: (Side, (Half, Operation, Diagonal), [Int; 2]),
    alpha: Factor,
    operands: [Operand; 2],
    count: Int,
) -> Result {
    let [a, b] = blas.on_left(setting, operands)?.map(listed);
    blas.submit(blas::solve(a, blas.scalar(alpha)?, b, size(count)?))
}
