//! Level 1's functions that change vectors, and the two extensions that are like them.

use warplift_blas::Rotation;

use super::operands::PointerMode;
use super::prelude::*;

#[stand_in("cublas{S,D,C,Z}axpy_v2{,_64}")]
fn axpy(blas: Blas, n: Int, alpha: Factor, x: Operand, y: Operand) -> Result {
    add_to(blas, blas.scalar(alpha)?, blas.sequence(x, n), blas.sequence(y, n))
}

/// Each `Ex` form of level 1 ends with a type to compute in. All are computed in `f64` here.
#[stand_in("cublasAxpyEx{,_64}")]
fn axpy_typed(blas: Blas, n: Int, alpha: (Factor, DataType), [x, y]: [TypedOperand; 2]) -> Result {
    let alpha = blas.of(alpha.1.get()?).scalar(alpha.0)?;
    add_to(blas, alpha, blas.typed_sequence(x, n)?, blas.typed_sequence(y, n)?)
}

fn add_to(blas: Blas, alpha: Scalar, x: Matrix, y: Matrix) -> Result {
    blas.submit(blas::add((alpha, x), (Scalar::ONE, y), y))
}

#[stand_in("cublas{S,D,C,Z}scal_v2{,_64}")]
fn scale(blas: Blas, n: Int, alpha: Factor, x: Operand) -> Result {
    blas.submit(blas::scale(blas.scalar(alpha)?, blas.forward_sequence(x, n)))
}

#[stand_in("cublas{Cs,Zd}scal_v2{,_64}")]
fn scale_by_real(blas: Blas, n: Int, alpha: Factor, x: Operand) -> Result {
    blas.submit(blas::scale(blas.real().scalar(alpha)?, blas.forward_sequence(x, n)))
}

#[stand_in("cublasScalEx{,_64}")]
fn scale_typed(blas: Blas, n: Int, alpha: Factor, alpha_type: DataType, x: TypedOperand) -> Result {
    let alpha = blas.of(alpha_type.get()?).scalar(alpha)?;
    blas.submit(blas::scale(alpha, blas.typed_forward_sequence(x, n)?))
}

#[stand_in("cublas{S,D,C,Z}copy_v2{,_64}")]
fn copy(blas: Blas, n: Int, x: Operand, y: Operand) -> Result {
    blas.submit(blas::copy(blas.sequence(x, n), blas.sequence(y, n)))
}

#[stand_in("cublas{S,D,C,Z}swap_v2{,_64}")]
fn swap(blas: Blas, n: Int, x: Operand, y: Operand) -> Result {
    blas.submit(blas::swap(blas.sequence(x, n), blas.sequence(y, n)))
}

fn turn(blas: Blas, rotation: Rotation, n: Int, [x, y]: [Operand; 2]) -> Result {
    blas.submit(blas::rotate(rotation, blas.sequence(x, n), blas.sequence(y, n)))
}

#[stand_in("cublas{S,D,C,Z}rot_v2{,_64}")]
fn rotate(blas: Blas, n: Int, vectors: [Operand; 2], cosine: Factor, sine: Factor) -> Result {
    turn(blas, Rotation::Givens(blas.real().scalar(cosine)?, blas.scalar(sine)?), n, vectors)
}

#[stand_in("cublas{Cs,Zd}rot_v2{,_64}")]
fn rotate_by_real(blas: Blas, n: Int, vectors: [Operand; 2], factors: [Factor; 2]) -> Result {
    let [cosine, sine] = factors.map(|factor| blas.real().scalar(factor));
    turn(blas, Rotation::Givens(cosine?, sine?), n, vectors)
}

#[stand_in("cublas{S,D}rotm_v2{,_64}")]
fn rotate_modified(blas: Blas, n: Int, vectors: [Operand; 2], parameters: Out<u8>) -> Result {
    let mut values = [Scalar::ZERO; 5];
    for (index, value) in values.iter_mut().enumerate() {
        *value = blas.scalar(parameters.at(index * blas.element.bytes()).as_input())?;
    }
    turn(blas, Rotation::Modified(values.into()), n, vectors)
}

/// The numbers are `a`, `b`, the cosine and the sine.
#[stand_in("cublas{S,D}rotg_v2")]
fn make_rotation(blas: Blas, numbers: [Out<u8>; 4]) -> Result {
    if blas.pointer_mode == PointerMode::DEVICE {
        return blas.submit(blas::make_rotation(numbers.map(|number| blas.cell(number))));
    }
    let [a, b] = [0, 1].map(|at| blas.read_host(numbers[at].as_input()));
    let results = blas::givens(a?.re, b?.re);
    numbers.into_iter().zip(results).try_for_each(|(out, it)| blas.write_host(out, it.into()))
}

#[stand_in("cublas{S,D,C,Z}geam{,_64}")]
fn add_matrices(
    blas: Blas,
    [op_a, op_b]: [Operation; 2],
    sizes: [Int; 2],
    [(alpha, a), (beta, b)]: [(Factor, Operand); 2],
    c: Operand,
) -> Result {
    let a = (blas.scalar(alpha)?, blas.operand(op_a, a, sizes)?);
    let b = (blas.scalar(beta)?, blas.operand(op_b, b, sizes)?);
    blas.submit(blas::add(a, b, blas.matrix(c, sizes)?))
}

#[stand_in("cublas{S,D,C,Z}dgmm{,_64}")]
fn multiply_by_diagonal(blas: Blas, side: Side, m: Int, n: Int, [a, x, c]: [Operand; 3]) -> Result {
    let (a, c) = (blas.matrix(a, [m, n])?, blas.matrix(c, [m, n])?);
    blas.submit(match side.is_left()? {
        true => blas::multiply_elements(a, blas.sequence(x, m), c),
        false => blas::multiply_elements(a.transposed(), blas.sequence(x, n), c.transposed()),
    })
}

#[stand_in("cublas{S,D,C,Z}tpttr")]
fn unpack(blas: Blas, half: Half, n: Int, packed: Address, a: Operand) -> Result {
    let full = blas.matrix(a, [n, n])?.shaped(Shape::Triangular(half.get()?));
    blas.submit(blas::copy(blas.packed(packed, half, n)?, full))
}

#[stand_in("cublas{S,D,C,Z}trttp")]
fn pack(blas: Blas, half: Half, n: Int, a: Operand, packed: Address) -> Result {
    blas.submit(blas::copy(blas.matrix(a, [n, n])?, blas.packed(packed, half, n)?))
}
