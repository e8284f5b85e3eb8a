//! cuBLAS's arguments, as descriptions of matrices and scalars.

use warplift_blas::{Storage, Triangle, Value};

use super::prelude::*;

/// A size or a stride: 32 bits in C, or 64 in the functions whose names end in `_64`.
pub(super) type Int = i64;

/// A vector with its increment, or a matrix with its leading dimension.
pub(super) type Operand = (Address, Int);

/// The same, in the functions that are told its type.
pub(super) type TypedOperand = (Address, DataType, Int);

/// An `alpha` or a `beta`, wherever the pointer mode says that it is.
pub(super) type Factor = In<u8>;

macro_rules! enumerations {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(transparent)]
        pub(super) struct $name(pub u32);
    )*};
}

enumerations! {
    /// `cublasOperation_t`.
    Operation,
    /// `cublasFillMode_t`.
    Half,
    /// `cublasDiagType_t`.
    Diagonal,
    /// `cublasSideMode_t`.
    Side,
    /// `cublasPointerMode_t`.
    PointerMode,
    /// `cudaDataType_t`.
    DataType
}

impl Operation {
    pub const NONE: Operation = Operation(0);
    pub const TRANSPOSE: Operation = Operation(1);
    pub const ADJOINT: Operation = Operation(2);

    pub fn apply(self, matrix: Matrix) -> Result<Matrix> {
        match self {
            Operation::NONE => Ok(matrix),
            Operation::TRANSPOSE => Ok(matrix.transposed()),
            Operation::ADJOINT => Ok(matrix.transposed().conjugated()),
            _ => Err(invalid("there is no such operation")),
        }
    }
}

impl Half {
    pub fn get(self) -> Result<Triangle> {
        let triangle = [Triangle::Lower, Triangle::Upper].get(self.0 as usize).copied();
        triangle.ok_or(invalid("the fill mode is neither lower nor upper"))
    }
}

impl Diagonal {
    pub fn shape(self, half: Half) -> Result<Shape> {
        match self.0 {
            0 => Ok(Shape::Triangular(half.get()?)),
            1 => Ok(Shape::UnitTriangular(half.get()?)),
            _ => Err(invalid("there is no such kind of diagonal")),
        }
    }
}

impl Side {
    pub fn is_left(self) -> Result<bool> {
        ensure(self.0 < 2, "there is no such side")?;
        Ok(self.0 == 0)
    }
}

impl PointerMode {
    pub const HOST: PointerMode = PointerMode(0);
    pub const DEVICE: PointerMode = PointerMode(1);
}

impl DataType {
    pub fn get(self) -> Result<Element> {
        Ok(match self.0 {
            0 => Element::F32,
            1 => Element::F64,
            2 => Element::F16,
            3 => Element::I8,
            4 => Element::C32,
            5 => Element::C64,
            10 => Element::I32,
            14 => Element::Bf16,
            28 => Element::E4m3,
            29 => Element::E5m2,
            other => return Err(lacking(&format!("cudaDataType {other}"))),
        })
    }
}

pub(super) fn size(value: Int) -> Result<usize> {
    usize::try_from(value).map_err(|_| invalid("a size is negative"))
}

impl Blas {
    /// The scalar that a pointer gives, in the handle's pointer mode.
    pub fn scalar(self, pointer: Factor) -> Result<Scalar> {
        if self.pointer_mode == PointerMode::HOST {
            return self.read_host(pointer).map(Scalar::Known);
        }
        ensure(!pointer.is_null(), "a scalar is null")?;
        Ok(Scalar::at(pointer.address().0, self.element))
    }

    pub fn read_host(self, pointer: In<u8>) -> Result<Value> {
        let bytes = pointer.array(self.element.bytes())?.iter().rev();
        Ok(self.element.decode(bytes.fold(0, |bits, &byte| bits << 8 | u128::from(byte))))
    }

    pub fn write_host(self, out: Out<u8>, value: Value) -> Result {
        out.set_all(self.element.encode(value).to_le_bytes().into_iter().take(self.element.bytes()))
    }

    /// A vector of level 1, where a length below zero means none.
    pub fn sequence(self, (at, step): Operand, length: Int) -> Matrix {
        Matrix::vector(at.0, self.element, length.max(0) as usize, step)
    }

    /// The same, for the functions that take an increment of zero or less to mean no elements.
    pub fn forward_sequence(self, x @ (_, step): Operand, length: Int) -> Matrix {
        self.sequence(x, if step > 0 { length } else { 0 })
    }

    /// The one number on the device that a pointer gives.
    pub fn cell(self, pointer: Out<u8>) -> Matrix {
        self.sequence((pointer.as_input().address(), 1), 1)
    }

    /// The call as it is for an operand that has a type of its own.
    pub fn typed(self, (at, data_type, step): TypedOperand) -> Result<(Blas, Operand)> {
        Ok((self.of(data_type.get()?), (at, step)))
    }

    pub fn typed_sequence(self, x: TypedOperand, length: Int) -> Result<Matrix> {
        self.typed(x).map(|(blas, x)| blas.sequence(x, length))
    }

    pub fn typed_forward_sequence(self, x: TypedOperand, length: Int) -> Result<Matrix> {
        self.typed(x).map(|(blas, x)| blas.forward_sequence(x, length))
    }

    /// A vector of level 2.
    pub fn vector(self, (at, step): Operand, length: usize) -> Result<Matrix> {
        ensure(step != 0, "an increment is zero")?;
        Ok(Matrix::vector(at.0, self.element, length, step))
    }

    pub fn matrix(self, (at, leading): Operand, [rows, columns]: [Int; 2]) -> Result<Matrix> {
        ensure(leading >= rows.max(1), "a leading dimension is less than the number of rows")?;
        let storage = Storage::Strided([1, leading]);
        Ok(Matrix::new(at.0, self.element, [size(rows)?, size(columns)?], storage))
    }

    /// A matrix that has the given size once `operation` has been applied to it.
    pub fn operand(
        self,
        operation: Operation,
        a: Operand,
        [rows, columns]: [Int; 2],
    ) -> Result<Matrix> {
        let stored = if operation == Operation::NONE { [rows, columns] } else { [columns, rows] };
        operation.apply(self.matrix(a, stored)?)
    }

    pub fn band(
        self,
        (at, leading): Operand,
        sizes: [Int; 2],
        diagonals: [Int; 2],
    ) -> Result<Matrix> {
        let (below, above) = (size(diagonals[0])?, size(diagonals[1])?);
        ensure(size(leading)? > below + above, "a leading dimension is less than the band")?;
        let storage = Storage::Banded { below, above, leading };
        Ok(Matrix::new(at.0, self.element, [size(sizes[0])?, size(sizes[1])?], storage))
    }

    /// A square band that lies on one side of the diagonal.
    pub fn half_band(self, a: Operand, half: Half, order: Int, width: Int) -> Result<Matrix> {
        let diagonals = if half.get()? == Triangle::Lower { [width, 0] } else { [0, width] };
        self.band(a, [order, order], diagonals)
    }

    pub fn packed(self, at: Address, half: Half, order: Int) -> Result<Matrix> {
        Ok(Matrix::new(at.0, self.element, [size(order)?; 2], Storage::Packed(half.get()?)))
    }

    /// Whether the function is one for Hermitian matrices, as `Chemv` is beside `Csymv`.
    pub fn is_hermitian(self) -> bool {
        self.call.name["cublasC".len()..].starts_with('h')
    }

    /// The shape of the function's symmetric or Hermitian matrix.
    pub fn mirrored(self, half: Half) -> Result<Shape> {
        Ok(if self.is_hermitian() { Shape::Hermitian } else { Shape::Symmetric }(half.get()?))
    }

    pub fn mirrored_matrix(self, a: Operand, half: Half, order: Int) -> Result<Matrix> {
        Ok(self.matrix(a, [order, order])?.shaped(self.mirrored(half)?))
    }

    pub fn mirrored_packed(self, at: Address, half: Half, order: Int) -> Result<Matrix> {
        Ok(self.packed(at, half, order)?.shaped(self.mirrored(half)?))
    }

    /// The transpose of `matrix`, conjugated if the function is Hermitian.
    pub fn mirror_of(self, matrix: Matrix) -> Matrix {
        if self.is_hermitian() { matrix.transposed().conjugated() } else { matrix.transposed() }
    }
}

/// A batch whose items are `stride` elements apart.
pub(super) fn spaced(matrix: Matrix, stride: i64) -> Matrix {
    let (Place::Spaced(first, _) | Place::Listed(first)) = matrix.place;
    matrix.at(Place::Spaced(first, stride))
}

/// A batch whose address is that of an array of pointers to its items.
pub(super) fn listed(matrix: Matrix) -> Matrix {
    let (Place::Spaced(list, _) | Place::Listed(list)) = matrix.place;
    matrix.at(Place::Listed(list))
}
