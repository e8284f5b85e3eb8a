//! Updates of a matrix by products of low rank.

use super::prelude::*;

impl Blas {
    /// A scalar that is real if the function is Hermitian.
    fn mirror_scalar(self, pointer: In<u8>) -> Result<Scalar> {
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

    fn mirrored_matrix(self, at: Address, half: Half, order: Int, leading: Int) -> Result<Matrix> {
        Ok(self.matrix(at, [order, order], leading)?.shaped(self.mirrored(half)?))
    }

    /// An operand of a rank-k update, whose operation must mirror as the function does.
    fn factor(self, op: Operation, at: Address, sizes: [Int; 2], leading: Int) -> Result<Matrix> {
        let other = if self.is_hermitian() { Operation::TRANSPOSE } else { Operation::ADJOINT };
        ensure(op != other || !self.element.is_complex(), "the operation is the wrong mirror")?;
        self.operand(op, at, sizes, leading)
    }
}

#[stand_in("cublas{Sger,Dger,Cgeru,Zgeru,Cgerc,Zgerc}_v2{,_64}")]
fn ger(
    call: Call,
    handle: BlasHandle,
    m: Int,
    n: Int,
    alpha: In<u8>,
    x: Address,
    incx: Int,
    y: Address,
    incy: Int,
    a: Address,
    lda: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let (x, y) = (blas.vector(x, size(m)?, incx)?, blas.vector(y, size(n)?, incy)?);
    let y = if call.name.contains("gerc") { y.conjugated() } else { y };
    blas.update(blas.scalar(alpha)?, [x, y], Scalar::ONE, blas.matrix(a, [m, n], lda)?)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}r_v2{,_64}")]
fn syr(
    call: Call,
    handle: BlasHandle,
    half: Half,
    n: Int,
    alpha: In<u8>,
    x: Address,
    incx: Int,
    a: Address,
    lda: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let (x, a) = (blas.vector(x, size(n)?, incx)?, blas.mirrored_matrix(a, half, n, lda)?);
    blas.update(blas.mirror_scalar(alpha)?, [x, x], Scalar::ONE, a)
}

#[stand_in("cublas{Ss,Ds,Ch,Zh}pr_v2{,_64}")]
fn spr(
    call: Call,
    handle: BlasHandle,
    half: Half,
    n: Int,
    alpha: In<u8>,
    x: Address,
    incx: Int,
    a: Address,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let x = blas.vector(x, size(n)?, incx)?;
    let a = blas.packed(a, half, n)?.shaped(blas.mirrored(half)?);
    blas.update(blas.mirror_scalar(alpha)?, [x, x], Scalar::ONE, a)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}r2_v2{,_64}")]
fn syr2(
    call: Call,
    handle: BlasHandle,
    half: Half,
    n: Int,
    alpha: In<u8>,
    x: Address,
    incx: Int,
    y: Address,
    incy: Int,
    a: Address,
    lda: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let vectors = [blas.vector(x, size(n)?, incx)?, blas.vector(y, size(n)?, incy)?];
    let a = blas.mirrored_matrix(a, half, n, lda)?;
    blas.update_twice(blas.scalar(alpha)?, vectors, Scalar::ONE, a)
}

#[stand_in("cublas{Ss,Ds,Ch,Zh}pr2_v2{,_64}")]
fn spr2(
    call: Call,
    handle: BlasHandle,
    half: Half,
    n: Int,
    alpha: In<u8>,
    x: Address,
    incx: Int,
    y: Address,
    incy: Int,
    a: Address,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let vectors = [blas.vector(x, size(n)?, incx)?, blas.vector(y, size(n)?, incy)?];
    let a = blas.packed(a, half, n)?.shaped(blas.mirrored(half)?);
    blas.update_twice(blas.scalar(alpha)?, vectors, Scalar::ONE, a)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}rk_v2{,_64}")]
fn syrk(
    call: Call,
    handle: BlasHandle,
    half: Half,
    op: Operation,
    n: Int,
    k: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    beta: In<u8>,
    c: Address,
    ldc: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let (a, c) = (blas.factor(op, a, [n, k], lda)?, blas.mirrored_matrix(c, half, n, ldc)?);
    blas.update(blas.mirror_scalar(alpha)?, [a, a], blas.mirror_scalar(beta)?, c)
}

#[stand_in("cublas{Ssy,Dsy,Csy,Zsy,Che,Zhe}{r2k_v2,rkx}{,_64}")]
fn syr2k(
    call: Call,
    handle: BlasHandle,
    half: Half,
    op: Operation,
    n: Int,
    k: Int,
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
    let factors = [blas.factor(op, a, [n, k], lda)?, blas.factor(op, b, [n, k], ldb)?];
    let update = if call.name.contains("rkx") { Blas::update } else { Blas::update_twice };
    let c = blas.mirrored_matrix(c, half, n, ldc)?;
    update(blas, blas.scalar(alpha)?, factors, blas.mirror_scalar(beta)?, c)
}
