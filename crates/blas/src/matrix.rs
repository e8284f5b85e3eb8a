//! Descriptions of operands. A vector is a matrix of one column.

use crate::routine::{Reach, Result};
use crate::{Element, Value};

/// Where each matrix of a batch begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// At an address, and each further one so many elements on.
    Spaced(u64, i64),
    /// At the addresses in an array, which is read when the routine runs.
    Listed(u64),
}

/// The half of a square matrix on one side of its diagonal, with the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Triangle {
    Lower,
    Upper,
}

impl Triangle {
    pub(crate) fn contains(self, row: usize, column: usize) -> bool {
        if self == Triangle::Lower { row >= column } else { row <= column }
    }
}

/// How elements lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// So many elements from one row to the next, and from one column to the next. Along an axis
    /// whose stride is negative the last element lies first, as in BLAS.
    Strided([i64; 2]),
    /// Each column holds only the diagonals of a band.
    Banded {
        /// The diagonals below the main one.
        below: usize,
        /// The diagonals above it.
        above: usize,
        /// The elements from one column to the next.
        leading: i64,
    },
    /// The columns of a triangle, end to end.
    Packed(Triangle),
}

/// What the stored elements say of the others. Only the named triangle is read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// All are stored.
    General,
    /// The rest mirrors the triangle.
    Symmetric(Triangle),
    /// The rest is its conjugate's mirror, and the diagonal is real.
    Hermitian(Triangle),
    /// The rest is zero.
    Triangular(Triangle),
    /// The rest is zero, and the diagonal is one.
    UnitTriangular(Triangle),
}

impl Shape {
    pub(crate) fn triangle(self) -> Option<Triangle> {
        use Shape::*;
        match self {
            General => None,
            Symmetric(half) | Hermitian(half) | Triangular(half) | UnitTriangular(half) => {
                Some(half)
            }
        }
    }
}

/// A matrix in a device's memory, or a batch of like ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    /// Where it is.
    pub place: Place,
    /// What it holds.
    pub element: Element,
    /// Which of its elements are stored.
    pub shape: Shape,
    pub(crate) storage: Storage,
    /// The rows and columns as they are stored.
    pub(crate) size: [usize; 2],
    pub(crate) is_transposed: bool,
    pub(crate) is_conjugated: bool,
}

impl Matrix {
    /// A general matrix of so many rows and columns.
    pub fn new(address: u64, element: Element, size: [usize; 2], storage: Storage) -> Matrix {
        let (place, shape) = (Place::Spaced(address, 0), Shape::General);
        Matrix { place, element, shape, storage, size, is_transposed: false, is_conjugated: false }
    }

    /// A column whose elements are `step` apart.
    pub fn vector(address: u64, element: Element, length: usize, step: i64) -> Matrix {
        Matrix::new(address, element, [length, 1], Storage::Strided([step, 0]))
    }

    /// The same, with another shape.
    pub fn shaped(self, shape: Shape) -> Matrix {
        Matrix { shape, ..self }
    }

    /// The same, in another place.
    pub fn at(self, place: Place) -> Matrix {
        Matrix { place, ..self }
    }

    /// Its transpose.
    pub fn transposed(self) -> Matrix {
        Matrix { is_transposed: !self.is_transposed, ..self }
    }

    /// Its complex conjugate.
    pub fn conjugated(self) -> Matrix {
        Matrix { is_conjugated: self.element.is_complex() && !self.is_conjugated, ..self }
    }

    /// Its rows, once it is transposed if it is to be.
    pub fn rows(&self) -> usize {
        self.size[usize::from(self.is_transposed)]
    }

    /// Its columns, likewise.
    pub fn columns(&self) -> usize {
        self.size[usize::from(!self.is_transposed)]
    }

    pub(crate) fn bytes(&self) -> f64 {
        let height = match self.storage {
            Storage::Banded { below, above, .. } => self.size[0].min(below + above + 1),
            _ => self.size[0],
        };
        self.element.bytes() as f64 * height as f64 * self.size[1] as f64
    }

    /// How many elements from the start a stored one is. It must be within a band or a triangle.
    #[inline(always)]
    pub(crate) fn offset(&self, row: usize, column: usize) -> i64 {
        let (row, column) = (row as i64, column as i64);
        let [rows, columns] = self.size.map(|size| size as i64);
        let along =
            |at: i64, size: i64, step: i64| if step < 0 { at - size + 1 } else { at } * step;
        match self.storage {
            Storage::Strided([down, across]) => {
                along(row, rows, down) + along(column, columns, across)
            }
            Storage::Banded { above, leading, .. } => {
                above as i64 + row - column + column * leading
            }
            Storage::Packed(Triangle::Upper) => row + column * (column + 1) / 2,
            Storage::Packed(Triangle::Lower) => row + column * (2 * rows - column - 1) / 2,
        }
    }

    /// The elements from the first to the last, unless there are more than could be addressed.
    pub(crate) fn extent(&self) -> Option<u64> {
        let [rows, columns] = self.size.map(|size| size as u64);
        let reach = |size: u64, step: i64| (size - 1).checked_mul(step.unsigned_abs());
        match self.storage {
            _ if rows == 0 || columns == 0 => Some(0),
            Storage::Strided([down, across]) => {
                reach(rows, down)?.checked_add(reach(columns, across)?)?.checked_add(1)
            }
            Storage::Banded { below, above, leading } => {
                reach(columns, leading)?.checked_add((below as u64).checked_add(above as u64 + 1)?)
            }
            Storage::Packed(_) => Some(rows.max(columns).checked_mul(rows.max(columns) + 1)? / 2),
        }
    }
}

/// A factor, which is known when the routine is made or read when it runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// It is this.
    Known(Value),
    /// It is the first element of this.
    Stored(Matrix),
}

impl Scalar {
    /// Zero.
    pub const ZERO: Scalar = Scalar::Known(Value::ZERO);
    /// One.
    pub const ONE: Scalar = Scalar::Known(Value::ONE);

    /// The one at `address`.
    pub fn at(address: u64, element: Element) -> Scalar {
        Scalar::Stored(Matrix::vector(address, element, 1, 1))
    }

    /// Its complex conjugate.
    pub fn conjugated(self) -> Scalar {
        match self {
            Scalar::Known(value) => Scalar::Known(value.conj()),
            Scalar::Stored(matrix) => Scalar::Stored(matrix.conjugated()),
        }
    }

    pub(crate) fn read(&self, memory: &dyn Reach) -> Result<Value> {
        match self {
            Scalar::Known(value) => Ok(*value),
            Scalar::Stored(matrix) => Ok(matrix.open(memory, 0)?.get(0, 0)),
        }
    }
}
