//! Routines that turn a vector into one number.

use std::sync::{Arc, OnceLock};

use crate::element::{magnitude, times};
use crate::routine::{Reach, Result, Tiling};
use crate::view::View;
use crate::{Cost, Matrix, Routine, Unit, Value};

/// What is asked of a vector.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    /// Its dot product with another.
    Dot(Matrix),
    /// Its Euclidean length.
    Norm,
    /// The sum of the absolute values of its real and imaginary parts.
    AbsoluteSum,
    /// The place, from 1, of the first of its largest elements by that measure.
    Largest,
    /// The same for its smallest.
    Smallest,
}

/// Where a reduction's result goes.
pub enum Answer {
    /// To the first element of this.
    Stored(Matrix),
    /// To the host, which must wait for the routine.
    Returned(Arc<OnceLock<Value>>),
}

/// Reduces a vector. An empty one gives zero.
pub fn reduce(reduction: Reduction, x: Matrix, answer: Answer) -> Routine {
    let cost = match &reduction {
        Reduction::Dot(y) => Cost::of_pass(Unit::Reduce, &[&x, y]),
        _ => Cost::of_pass(Unit::Reduce, &[&x]),
    };
    Routine::new(1, cost, move |memory, _| {
        let result = reduction.of(memory, &x.open(memory, 0)?, x.rows())?;
        match &answer {
            Answer::Stored(matrix) => matrix.open(memory, 0)?.set(0, 0, result),
            Answer::Returned(cell) => _ = cell.set(result),
        }
        Ok(())
    })
}

impl Reduction {
    fn of(&self, memory: &dyn Reach, x: &View, length: usize) -> Result<Value> {
        let values = || (0..length).map(|at| x.get(at, 0));
        let first_best = |is_better: fn(&f64, &f64) -> bool| {
            let sizes = values().map(magnitude).zip(1_u64..);
            let best =
                sizes.reduce(|best, next| if is_better(&next.0, &best.0) { next } else { best });
            best.map_or(0.0, |(_, place)| place as f64)
        };
        let real = match self {
            Reduction::Dot(y) => {
                let y = y.open(memory, 0)?;
                return Ok(values().enumerate().map(|(at, x)| times(x, y.get(at, 0))).sum());
            }
            Reduction::Norm => {
                // Scaled, so that no square overflows.
                let largest = values().map(magnitude).fold(f64::MIN_POSITIVE, f64::max);
                let scale = largest.min(f64::MAX);
                scale * values().fold(0.0, |sum, x| sum + x.unscale(scale).norm_sqr()).sqrt()
            }
            Reduction::AbsoluteSum => values().fold(0.0, |sum, x| sum + magnitude(x)),
            Reduction::Largest => first_best(f64::gt),
            Reduction::Smallest => first_best(f64::lt),
        };
        Ok(real.into())
    }
}

/// Sums each row of each matrix of a batch.
pub fn sum_rows(matrix: Matrix, sums: Matrix, batch: usize) -> Routine {
    let tiling = Tiling { size: [matrix.rows(), 1], tile: [64, 1] };
    let cost = Cost::of_pass(Unit::Stream, &[&matrix]);
    let cost = Cost { bytes: cost.bytes * batch as f64, ..cost };
    Routine::new(tiling.parts(batch), cost, move |memory, part| {
        let tile = tiling.tile(part);
        let (view, sums) = (matrix.open(memory, tile.item)?, sums.open(memory, tile.item)?);
        for row in tile.rows {
            sums.set(row, 0, (0..matrix.columns()).map(|column| view.get(row, column)).sum());
        }
        Ok(())
    })
}
