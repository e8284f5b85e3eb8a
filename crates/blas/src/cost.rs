//! What a routine would ask of a GPU.

use crate::Matrix;

/// The part of a GPU that would do the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Tensor cores, on 8-bit numbers.
    Tensor8,
    /// Tensor cores, on 16-bit numbers.
    Tensor16,
    /// Tensor cores, on `f32` cut to TF32.
    Tensor32,
    /// Plain `f32` arithmetic.
    Single,
    /// `f64` arithmetic.
    Double,
    /// None worth counting: the time goes to memory.
    Stream,
    /// The same, and then to a reduction across the whole GPU.
    Reduce,
    /// Steps that each wait for the one before, as in a triangular solve.
    Serial,
}

/// The amounts that a routine's time on a GPU depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// What does the work.
    pub unit: Unit,
    /// Real multiplications and additions.
    pub operations: f64,
    /// What is read and written, each operand counted once.
    pub bytes: f64,
    /// The length of the longest sum, or the number of serial steps.
    pub depth: f64,
}

impl Cost {
    /// Of a pass over some matrices.
    pub(crate) fn of_pass(unit: Unit, matrices: &[&Matrix]) -> Cost {
        let bytes = matrices.iter().map(|matrix| matrix.bytes()).sum();
        Cost { unit, operations: 0.0, bytes, depth: 0.0 }
    }

    /// Of `batch` eliminations with `square`, each for `columns` columns.
    pub(crate) fn of_elimination(square: &Matrix, columns: usize, batch: usize) -> Cost {
        let (order, each) = (square.rows() as f64, square.element.bytes() as f64);
        let (columns, batch) = (columns as f64, batch as f64);
        Cost {
            unit: Unit::Serial,
            operations: square.element.real_products() * order * order * columns * batch,
            bytes: each * order * (order + 2.0 * columns) * batch,
            depth: order,
        }
    }
}
