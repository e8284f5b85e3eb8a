//! LU factorisation of batches of small matrices, and what uses it. Pivots count from 1.

use crate::element::over;
use crate::routine::{BadAddress, Reach, Result};
use crate::solve::Rows;
use crate::{Cost, Matrix, Routine, Shape, Triangle, Value};

/// Factors each `a` in place, with row exchanges if `pivots` is given. Each item of `status` gets
/// the place of the first zero on the diagonal, or zero.
pub fn factor(a: Matrix, pivots: Option<Matrix>, status: Matrix, batch: usize) -> Routine {
    let order = a.rows();
    Routine::new(batch, Cost::of_elimination(&a, order, batch), move |memory, item| {
        let view = a.open(memory, item)?;
        let pivots = pivots.as_ref().map(|pivots| pivots.open(memory, item)).transpose()?;
        let mut rows = Rows::read(&view, order, 0..order);
        let mut is_singular = false;
        for step in 0..order {
            if let Some(pivots) = &pivots {
                let size = |row: usize| rows.get(row, step).norm();
                let larger = |best, row| if size(row) > size(best) { row } else { best };
                let pivot = if is_singular { step } else { (step..order).fold(step, larger) };
                rows.swap(step, pivot);
                pivots.set(step, 0, (pivot as f64 + 1.0).into());
            }
            let diagonal = rows.get(step, step);
            // Unlike LAPACK, cuBLAS stops at the first zero.
            is_singular |= diagonal == Value::ZERO;
            for row in (step + 1..order).filter(|_| !is_singular) {
                let factor = over(rows.get(row, step), diagonal);
                rows.values[row * order + step] = factor;
                rows.subtract(row, factor, step, step + 1);
            }
        }
        rows.write(&view, 0..order);
        write_status(memory, &a, &status, item)
    })
}

/// Replaces each `b` with the solution, from the factors in `lu`, which may be transposed.
pub fn solve_factored(lu: Matrix, pivots: Option<Matrix>, b: Matrix, batch: usize) -> Routine {
    let columns = 0..b.columns();
    Routine::new(batch, Cost::of_elimination(&lu, 2 * columns.len(), batch), move |memory, item| {
        let view = b.open(memory, item)?;
        let mut rows = Rows::read(&view, b.rows(), columns.clone());
        apply_inverse(memory, &lu, pivots.as_ref(), item, &mut rows)?;
        rows.write(&view, columns.clone());
        Ok(())
    })
}

/// Writes each inverse from the factors in `lu`, and a status as [`factor`] does.
pub fn invert(
    lu: Matrix,
    pivots: Option<Matrix>,
    inverse: Matrix,
    status: Matrix,
    batch: usize,
) -> Routine {
    let order = lu.rows();
    Routine::new(batch, Cost::of_elimination(&lu, 2 * order, batch), move |memory, item| {
        let view = inverse.open(memory, item)?;
        let mut rows = Rows::from_fn(order, order, |row, column| f64::from(row == column).into());
        apply_inverse(memory, &lu, pivots.as_ref(), item, &mut rows)?;
        rows.write(&view, 0..order);
        write_status(memory, &lu, &status, item)
    })
}

fn write_status(memory: &dyn Reach, lu: &Matrix, status: &Matrix, item: usize) -> Result {
    let view = lu.open(memory, item)?;
    let zero = (0..lu.rows()).position(|at| view.get(at, at) == Value::ZERO);
    status.open(memory, item)?.set(0, 0, zero.map_or(0.0, |at| at as f64 + 1.0).into());
    Ok(())
}

fn apply_inverse(
    memory: &dyn Reach,
    lu: &Matrix,
    pivots: Option<&Matrix>,
    item: usize,
    rows: &mut Rows,
) -> Result {
    let mut exchanges = Vec::new();
    if let Some(pivots) = pivots {
        let view = pivots.open(memory, item)?;
        for row in 0..lu.rows() {
            // A GPU would index the matrix with a bad pivot.
            let other = (view.bits(row, 0) as usize).wrapping_sub(1);
            exchanges
                .push((row, (other < lu.rows()).then_some(other).ok_or(BadAddress(other as u64))?));
        }
    }
    let mut shapes = [Shape::UnitTriangular(Triangle::Lower), Shape::Triangular(Triangle::Upper)];
    if lu.is_transposed {
        shapes.reverse();
    } else {
        exchanges.drain(..).for_each(|(row, other)| rows.swap(row, other));
    }
    for triangle in shapes.map(|shape| lu.shaped(shape)) {
        rows.substitute(&triangle, &triangle.open(memory, item)?);
    }
    exchanges.into_iter().rev().for_each(|(row, other)| rows.swap(row, other));
    Ok(())
}
