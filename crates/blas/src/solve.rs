//! Triangular solves.

use std::ops::Range;

use crate::element::{over, times};
use crate::routine::Tiling;
use crate::view::View;
use crate::{Cost, Matrix, Routine, Scalar, Storage, Triangle, Value};

/// How many right-hand sides share one pass over the triangle.
const PART_COLUMNS: usize = 32;

/// Replaces `b` with the `x` for which `triangle * x = alpha * b`, for each item of a batch.
pub fn solve(triangle: Matrix, alpha: Scalar, b: Matrix, batch: usize) -> Routine {
    let order = b.rows();
    let tiling = Tiling { size: [order, b.columns()], tile: [order, PART_COLUMNS] };
    let cost = Cost::of_elimination(&triangle, b.columns(), batch);
    Routine::new(tiling.parts(batch), cost, move |memory, part| {
        let tile = tiling.tile(part);
        let (alpha, b) = (alpha.read(memory)?, b.open(memory, tile.item)?);
        if alpha == Value::ZERO {
            tile.places().for_each(|(row, column)| b.set(row, column, Value::ZERO));
            return Ok(());
        }
        let mut rows = Rows::read(&b, order, tile.columns.clone());
        rows.values.iter_mut().for_each(|value| *value = times(alpha, *value));
        rows.substitute(&triangle, &triangle.open(memory, tile.item)?);
        rows.write(&b, tile.columns);
        Ok(())
    })
}

/// A working copy of some columns of a matrix, a row at a time.
pub(crate) struct Rows {
    pub values: Vec<Value>,
    pub width: usize,
}

impl Rows {
    pub fn from_fn(height: usize, width: usize, value: impl Fn(usize, usize) -> Value) -> Rows {
        let values = (0..height * width).map(|at| value(at / width, at % width));
        Rows { values: values.collect(), width }
    }

    pub fn read(view: &View, height: usize, columns: Range<usize>) -> Rows {
        Rows::from_fn(height, columns.len(), |row, column| view.get(row, columns.start + column))
    }

    pub fn write(&self, view: &View, columns: Range<usize>) {
        for (at, &value) in self.values.iter().enumerate() {
            view.set(at / self.width, columns.start + at % self.width, value);
        }
    }

    pub fn get(&self, row: usize, column: usize) -> Value {
        self.values[row * self.width + column]
    }

    pub fn swap(&mut self, one: usize, other: usize) {
        (0..self.width)
            .for_each(|at| self.values.swap(one * self.width + at, other * self.width + at));
    }

    /// Takes `factor` times row `source` from row `target`, from column `first` on.
    pub fn subtract(&mut self, target: usize, factor: Value, source: usize, first: usize) {
        for column in first..self.width {
            let product = times(factor, self.get(source, column));
            self.values[target * self.width + column] -= product;
        }
    }

    /// Solves with a triangle, from whichever end has one unknown.
    pub fn substitute(&mut self, triangle: &Matrix, view: &View) {
        let order = triangle.rows();
        let is_lower =
            (triangle.shape.triangle() == Some(Triangle::Lower)) != triangle.is_transposed;
        let band = match triangle.storage {
            Storage::Banded { below, above, .. } => below.max(above),
            _ => order,
        };
        let nth = |step: usize| if is_lower { step } else { order - 1 - step };
        for step in 0..order {
            let row = nth(step);
            for known in (step.saturating_sub(band)..step).map(nth) {
                self.subtract(row, view.get(row, known), known, 0);
            }
            let diagonal = view.get(row, row);
            let values = &mut self.values[row * self.width..][..self.width];
            values.iter_mut().for_each(|value| *value = over(*value, diagonal));
        }
    }
}
