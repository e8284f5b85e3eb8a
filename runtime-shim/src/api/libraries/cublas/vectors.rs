//! Level 1's functions that change vectors, and the two extensions that are like them.

use warplift_blas::Rotation;

use super::operands::PointerMode;
use super::prelude::*;

#[stand_in("cublas{S,D,C,Z}axpy_v2{,_64}")]
fn axpy(
    call: Call,
    handle: BlasHandle,
    n: Int,
    alpha: In<u8>,
    x: Address,
    incx: Int,
    y: Address,
    incy: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    add_to(blas, blas.scalar(alpha)?, blas.sequence(x, n, incx), blas.sequence(y, n, incy))
}

#[stand_in("cublasAxpyEx{,_64}")]
fn axpy_typed(
    call: Call,
    handle: BlasHandle,
    n: Int,
    alpha: In<u8>,
    alpha_type: DataType,
    x: Address,
    x_type: DataType,
    incx: Int,
    y: Address,
    y_type: DataType,
    incy: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let x = blas.of(x_type.get()?).sequence(x, n, incx);
    let y = blas.of(y_type.get()?).sequence(y, n, incy);
    add_to(blas, blas.of(alpha_type.get()?).scalar(alpha)?, x, y)
}

fn add_to(blas: Blas, alpha: Scalar, x: Matrix, y: Matrix) -> Result {
    blas.submit(blas::add((alpha, x), (Scalar::ONE, y), y))
}

#[stand_in("cublas{S,D,C,Z}scal_v2{,_64}")]
fn scale(call: Call, handle: BlasHandle, n: Int, alpha: In<u8>, x: Address, incx: Int) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.submit(blas::scale(blas.scalar(alpha)?, blas.forward_sequence(x, n, incx)))
}

#[stand_in("cublas{Cs,Zd}scal_v2{,_64}")]
fn scale_by_real(
    call: Call,
    handle: BlasHandle,
    n: Int,
    alpha: In<u8>,
    x: Address,
    incx: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.submit(blas::scale(blas.real().scalar(alpha)?, blas.forward_sequence(x, n, incx)))
}

#[stand_in("cublasScalEx{,_64}")]
fn scale_typed(
    call: Call,
    handle: BlasHandle,
    n: Int,
    alpha: In<u8>,
    alpha_type: DataType,
    x: Address,
    x_type: DataType,
    incx: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let alpha = blas.of(alpha_type.get()?).scalar(alpha)?;
    blas.submit(blas::scale(alpha, blas.of(x_type.get()?).forward_sequence(x, n, incx)))
}

#[stand_in("cublas{S,D,C,Z}copy_v2{,_64}")]
fn copy(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    incx: Int,
    y: Address,
    incy: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.submit(blas::copy(blas.sequence(x, n, incx), blas.sequence(y, n, incy)))
}

#[stand_in("cublas{S,D,C,Z}swap_v2{,_64}")]
fn swap(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    incx: Int,
    y: Address,
    incy: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.submit(blas::swap(blas.sequence(x, n, incx), blas.sequence(y, n, incy)))
}

#[stand_in("cublas{S,D,C,Z}rot_v2{,_64}")]
fn rotate(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    incx: Int,
    y: Address,
    incy: Int,
    cosine: In<u8>,
    sine: In<u8>,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let rotation = Rotation::Givens(blas.real().scalar(cosine)?, blas.scalar(sine)?);
    blas.submit(blas::rotate(rotation, blas.sequence(x, n, incx), blas.sequence(y, n, incy)))
}

#[stand_in("cublas{Cs,Zd}rot_v2{,_64}")]
fn rotate_by_real(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    incx: Int,
    y: Address,
    incy: Int,
    cosine: In<u8>,
    sine: In<u8>,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let rotation = Rotation::Givens(blas.real().scalar(cosine)?, blas.real().scalar(sine)?);
    blas.submit(blas::rotate(rotation, blas.sequence(x, n, incx), blas.sequence(y, n, incy)))
}

#[stand_in("cublas{S,D}rotm_v2{,_64}")]
fn rotate_modified(
    call: Call,
    handle: BlasHandle,
    n: Int,
    x: Address,
    incx: Int,
    y: Address,
    incy: Int,
    parameters: Out<u8>,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let mut values = [Scalar::ZERO; 5];
    for (index, value) in values.iter_mut().enumerate() {
        *value = blas.scalar(parameters.at(index * blas.element.bytes()).as_input())?;
    }
    let (x, y) = (blas.sequence(x, n, incx), blas.sequence(y, n, incy));
    blas.submit(blas::rotate(Rotation::Modified(values.into()), x, y))
}

#[stand_in("cublas{S,D}rotg_v2")]
fn make_rotation(
    call: Call,
    handle: BlasHandle,
    a: Out<u8>,
    b: Out<u8>,
    cosine: Out<u8>,
    sine: Out<u8>,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let numbers = [a, b, cosine, sine];
    if blas.pointer_mode == PointerMode::DEVICE {
        let numbers = numbers.map(|number| blas.sequence(number.as_input().address(), 1, 1));
        return blas.submit(blas::make_rotation(numbers));
    }
    let results = blas::givens(blas.read_host(a.as_input())?.re, blas.read_host(b.as_input())?.re);
    numbers.into_iter().zip(results).try_for_each(|(out, it)| blas.write_host(out, it.into()))
}

#[stand_in("cublas{S,D,C,Z}geam{,_64}")]
fn add_matrices(
    call: Call,
    handle: BlasHandle,
    op_a: Operation,
    op_b: Operation,
    m: Int,
    n: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    beta: In<u8>,
    b: Address,
    ldb: Int,
    c: Address,
    ldc: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let a = (blas.scalar(alpha)?, blas.operand(op_a, a, [m, n], lda)?);
    let b = (blas.scalar(beta)?, blas.operand(op_b, b, [m, n], ldb)?);
    blas.submit(blas::add(a, b, blas.matrix(c, [m, n], ldc)?))
}

#[stand_in("cublas{S,D,C,Z}dgmm{,_64}")]
fn multiply_by_diagonal(
    call: Call,
    handle: BlasHandle,
    side: Side,
    m: Int,
    n: Int,
    a: Address,
    lda: Int,
    x: Address,
    incx: Int,
    c: Address,
    ldc: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let (a, c) = (blas.matrix(a, [m, n], lda)?, blas.matrix(c, [m, n], ldc)?);
    blas.submit(match side.is_left()? {
        true => blas::multiply_elements(a, blas.sequence(x, m, incx), c),
        false => blas::multiply_elements(a.transposed(), blas.sequence(x, n, incx), c.transposed()),
    })
}

#[stand_in("cublas{S,D,C,Z}tpttr")]
fn unpack(
    call: Call,
    handle: BlasHandle,
    half: Half,
    n: Int,
    x: Address,
    a: Address,
    lda: Int,
) -> Result {
    let blas = Blas::open(call, handle)?;
    let full = blas.matrix(a, [n, n], lda)?.shaped(Shape::Triangular(half.get()?));
    blas.submit(blas::copy(blas.packed(x, half, n)?, full))
}

#[stand_in("cublas{S,D,C,Z}trttp")]
fn pack(
    call: Call,
    handle: BlasHandle,
    half: Half,
    n: Int,
    a: Address,
    lda: Int,
    x: Address,
) -> Result {
    let blas = Blas::open(call, handle)?;
    blas.submit(blas::copy(blas.matrix(a, [n, n], lda)?, blas.packed(x, half, n)?))
}

impl Blas {
    /// A vector for the functions that take an increment of zero or less to mean no elements.
    pub(super) fn forward_sequence(self, at: Address, length: Int, step: Int) -> Matrix {
        self.sequence(at, if step > 0 { length } else { 0 }, step)
    }
}
