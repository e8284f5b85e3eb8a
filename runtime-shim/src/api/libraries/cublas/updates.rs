//! Updates of a matrix by products of low rank.

use super::prelude::*;

impl Blas {
    /// A scalar that is real if the function is Hermitian.
    fn mirror_scalar(self, pointer: Factor) -> Result<Scalar> {
        if self.is_hermitian() { self.real() } else { self }.scalar(pointer)
    }

    /// `c = alpha * a * b' + beta * c`, where `'` mirrors.
    fn update(self, alpha: Scalar, [a, b]: [Matrix; 2], beta: Scalar, c: Matrix) -> Result {
        self.multiply(Product::new(alpha, a, self.mirror_of(b), beta, c))
    }

    /// The same, and then adds the mirror of the product.
    fn update_twice(self, alpha: Scalar, [a, b]: [Matrix; 2], beta: Scalar, c: Matrix) -> Result {
        self.update(alpha, [a, b], beta, c)?;
        let alpha = if self.is_hermitian() { alpha.conjugated() } else { alpha };
        self.update(alpha, [b, a], Scalar::ONE, c)
    }

    /// An operand of a rank-k update, whose operation must mirror as the function does.
    fn factor(self, op: Operation, a: Operand, sizes: [Int; 2]) -> Result<Matrix> {
        let other = if self.is_hermitian() { Operation::TRANSPOSE } else { Operation::ADJOINT };
        ensure(op != other || !self.element.is_complex(), "the operation is the wrong mirror")?;
        self.operand(op, a, sizes)
    }

    fn add_rank_one(self, alpha: Factor, x: Operand, a: Matrix) -> Result {
        self.update(self.mirror_scalar(alpha)?, [self.vector(x, a.rows())?; 2], Scalar::ONE, a)
    }

    fn add_rank_two(self, alpha: Factor, [x, y]: [Operand; 2], a: Matrix) -> Result {
        let vectors = [self.vector(x, a.rows())?, self.vector(y, a.rows())?];
        self.update_twice(self.scalar(alpha)?, vectors, Scalar::ONE, a)
    }
}

#[stand_in("cublas{Sger,Dger,Cgeru,Zgeru,Cgerc,Zgerc}_v2{,_64}")]
fn ger(blas: Blas, m: Int, n: Int, alpha: Factor, x: Operand, y: Operand, a: Operand) -> Result {
    let (x, y) = (blas.vector(x, size(m)?)?, blas.vector(y, size(n)?)?);
    let y = if blas.call.name.contains("gerc") { y.conjugated() } else { y };
    blas.update(blas.scalar(alpha)?, [x, y], Scalar::ONE, blas.matrix(a, [m, n])?)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}r_v2{,_64}")]
fn syr(blas: Blas, half: Half, n: Int, alpha: Factor, x: Operand, a: Operand) -> Result {
    blas.add_rank_one(alpha, x, blas.mirrored_matrix(a, half, n)?)
}

#[stand_in("cublas{Ss,Ds,Ch,Zh}pr_v2{,_64}")]
fn spr(blas: Blas, half: Half, n: Int, alpha: Factor, x: Operand, a: Address) -> Result {
    blas.add_rank_one(alpha, x, blas.mirrored_packed(a, half, n)?)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}r2_v2{,_64}")]
fn syr2(blas: Blas, half: Half, n: Int, alpha: Factor, xy: [Operand; 2], a: Operand) -> Result {
    blas.add_rank_two(alpha, xy, blas.mirrored_matrix(a, half, n)?)
}

#[stand_in("cublas{Ss,Ds,Ch,Zh}pr2_v2{,_64}")]
fn spr2(blas: Blas, half: Half, n: Int, alpha: Factor, xy: [Operand; 2], a: Address) -> Result {
    blas.add_rank_two(alpha, xy, blas.mirrored_packed(a, half, n)?)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}rk_v2{,_64}")]
fn syrk(
    blas: Blas,
    (half, op, [n, k]): (Half, Operation, [Int; 2]),
    [(alpha, a), (beta, c)]: [(Factor, Operand); 2],
) -> Result {
    let (a, c) = (blas.factor(op, a, [n, k])?, blas.mirrored_matrix(c, half, n)?);
    blas.update(blas.mirror_scalar(alpha)?, [a, a], blas.mirror_scalar(beta)?, c)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}{r2k_v2,rkx}{,_64}")]
fn syr2k(
    blas: Blas,
    (half, op, [n, k]): (Half, Operation, [Int; 2]),
    (alpha, a, b): (Factor, Operand, Operand),
    (beta, c): (Factor, Operand),
) -> Result {
    let factors = [blas.factor(op, a, [n, k])?, blas.factor(op, b, [n, k])?];
    let update = if blas.call.name.contains("rkx") { Blas::update } else { Blas::update_twice };
    let c = blas.mirrored_matrix(c, half, n)?;
    update(blas, blas.scalar(alpha)?, factors, blas.mirror_scalar(beta)?, c)
}
