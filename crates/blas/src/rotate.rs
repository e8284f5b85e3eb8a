//! Plane rotations.

use crate::element::times;
use crate::elementwise::for_tiles;
use crate::routine::{Reach, Result};
use crate::{Cost, Matrix, Routine, Scalar, Unit, Value};

/// How a rotation is given.
#[derive(Clone, Debug)]
pub enum Rotation {
    /// By its cosine and sine.
    Givens(Scalar, Scalar),
    /// By a flag and a matrix in columns, some of whose elements the flag fixes.
    Modified(Box<[Scalar; 5]>),
}

impl Rotation {
    fn rows(&self, memory: &dyn Reach) -> Result<[[Value; 2]; 2]> {
        const ONE: Value = Value::ONE;
        Ok(match self {
            Rotation::Givens(cosine, sine) => {
                let (cosine, sine) = (cosine.read(memory)?.re.into(), sine.read(memory)?);
                [[cosine, sine], [-sine.conj(), cosine]]
            }
            Rotation::Modified(values) => {
                let [flag, h11, h21, h12, h22] = values.map(|value| value.read(memory));
                match flag?.re {
                    -2.0 => [[ONE, Value::ZERO], [Value::ZERO, ONE]],
                    0.0 => [[ONE, h12?], [h21?, ONE]],
                    1.0 => [[h11?, ONE], [-ONE, h22?]],
                    _ => [[h11?, h12?], [h21?, h22?]],
                }
            }
        })
    }
}

/// Rotates each pair of elements of two vectors.
pub fn rotate(rotation: Rotation, x: Matrix, y: Matrix) -> Routine {
    for_tiles(&[&x, &x, &y, &y], move |memory, tile| {
        let (rows, x, y) = (rotation.rows(memory)?, x.open(memory, 0)?, y.open(memory, 0)?);
        for at in tile.rows.clone() {
            let (old_x, old_y) = (x.get(at, 0), y.get(at, 0));
            let [new_x, new_y] = rows.map(|[of_x, of_y]| times(of_x, old_x) + times(of_y, old_y));
            x.set(at, 0, new_x);
            y.set(at, 0, new_y);
        }
        Ok(())
    })
}

/// The real rotation that zeroes `b`: the new `a`, BLAS's code for it, its cosine and its sine.
pub fn givens(a: f64, b: f64) -> [f64; 4] {
    if b == 0.0 {
        return [a, 0.0, 1.0, 0.0];
    }
    let is_a_larger = a.abs() > b.abs();
    let length = a.hypot(b).copysign(if is_a_larger { a } else { b });
    let (cosine, sine) = (a / length, b / length);
    let code = match cosine {
        _ if is_a_larger => sine,
        0.0 => 1.0,
        _ => cosine.recip(),
    };
    [length, code, cosine, sine]
}

/// Does [`givens`] on four numbers in memory, the first two of which are its arguments too.
pub fn make_rotation(numbers: [Matrix; 4]) -> Routine {
    Routine::new(1, Cost::of_pass(Unit::Stream, &numbers.each_ref()), move |memory, _| {
        let views = numbers.iter().map(|it| it.open(memory, 0)).collect::<Result<Vec<_>>>()?;
        let results = givens(views[0].get(0, 0).re, views[1].get(0, 0).re);
        views.iter().zip(results).for_each(|(view, result)| view.set(0, 0, result.into()));
        Ok(())
    })
}
