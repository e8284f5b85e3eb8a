//! Routines in which each result depends on the elements at its own place.

use crate::element::times;
use crate::routine::{Reach, Result, Tile, Tiling};
use crate::{Cost, Matrix, Routine, Scalar, Unit, Value};

/// About how many elements make a part.
const PART_ELEMENTS: usize = 1 << 16;

/// Square, for the sake of the cache when one operand is transposed.
const TILE_SIDE: usize = 256;

/// Runs `body` on the tiles of the first of `traffic`, which lists what is read and written.
pub(crate) fn for_tiles(
    traffic: &[&Matrix],
    body: impl Fn(&dyn Reach, &Tile) -> Result + Send + Sync + 'static,
) -> Routine {
    let size = [traffic[0].rows(), traffic[0].columns()];
    let tile = [PART_ELEMENTS / size[1].clamp(1, TILE_SIDE), TILE_SIDE];
    let tiling = Tiling { size, tile };
    Routine::new(tiling.parts(1), Cost::of_pass(Unit::Stream, traffic), move |memory, part| {
        body(memory, &tiling.tile(part))
    })
}

/// `sum = alpha * a + beta * b`. An operand whose factor is zero is not read.
pub fn add((alpha, a): (Scalar, Matrix), (beta, b): (Scalar, Matrix), sum: Matrix) -> Routine {
    for_tiles(&[&sum, &a, &b], move |memory, tile| {
        let mut terms = Vec::new();
        for (factor, matrix) in [(alpha.read(memory)?, &a), (beta.read(memory)?, &b)] {
            if factor != Value::ZERO {
                terms.push((factor, matrix.open(memory, 0)?));
            }
        }
        let sum = sum.open(memory, 0)?;
        tile.places().for_each(|(row, column)| {
            let terms = terms.iter().map(|(factor, view)| times(*factor, view.get(row, column)));
            sum.set(row, column, terms.reduce(|sum, term| sum + term).unwrap_or_default());
        });
        Ok(())
    })
}

/// `x = alpha * x`.
pub fn scale(alpha: Scalar, x: Matrix) -> Routine {
    for_tiles(&[&x, &x], move |memory, tile| {
        let (alpha, x) = (alpha.read(memory)?, x.open(memory, 0)?);
        tile.places()
            .for_each(|(row, column)| x.set(row, column, times(alpha, x.get(row, column))));
        Ok(())
    })
}

/// Multiplies each row of `a` by the element of `vector` at that row, into `product`.
pub fn multiply_elements(a: Matrix, vector: Matrix, product: Matrix) -> Routine {
    for_tiles(&[&product, &a, &vector], move |memory, tile| {
        let (a, vector) = (a.open(memory, 0)?, vector.open(memory, 0)?);
        let product = product.open(memory, 0)?;
        tile.places().for_each(|(row, column)| {
            product.set(row, column, times(a.get(row, column), vector.get(row, 0)));
        });
        Ok(())
    })
}

/// Copies bit for bit, between matrices of one type.
pub fn copy(from: Matrix, to: Matrix) -> Routine {
    for_tiles(&[&to, &from], move |memory, tile| {
        let (from, to) = (from.open(memory, 0)?, to.open(memory, 0)?);
        tile.places().for_each(|(row, column)| to.set_bits(row, column, from.bits(row, column)));
        Ok(())
    })
}

/// Exchanges the contents of matrices of one type.
pub fn swap(x: Matrix, y: Matrix) -> Routine {
    for_tiles(&[&x, &x, &y, &y], move |memory, tile| {
        let (x, y) = (x.open(memory, 0)?, y.open(memory, 0)?);
        tile.places().for_each(|(row, column)| {
            let held = x.bits(row, column);
            x.set_bits(row, column, y.bits(row, column));
            y.set_bits(row, column, held);
        });
        Ok(())
    })
}
