//! Matrix products, which all of levels 2 and 3 come down to but the solves.

use std::ops::Range;

use matrixmultiply::CGemmOption::Standard;
use num_complex::{Complex32, Complex64};

use crate::element::times;
use crate::routine::{Reach, Result, Tile, Tiling};
use crate::view::View;
use crate::{Cost, Element, Epilogue, Matrix, Routine, Scalar, Unit, Value};

/// Large enough that packing its operands costs little, and small enough to share out.
const TILE: [usize; 2] = [256, 256];

/// How much of the inner dimension is converted at a time, for an operand that needs it.
const STAGED_DEPTH: usize = 512;

/// `d = epilogue(alpha * a * b + beta * c)`, for each item of a batch.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the formula names them")]
pub struct Product {
    pub alpha: Scalar,
    pub a: Matrix,
    pub b: Matrix,
    pub beta: Scalar,
    pub c: Matrix,
    pub d: Matrix,
    pub batch: usize,
    pub epilogue: Epilogue,
    /// Whether a GPU could cut `f32` operands short to use its tensor cores. It changes only the
    /// cost: the arithmetic is always at least as precise as was asked.
    pub allows_tf32: bool,
}

impl Product {
    /// `c = alpha * a * b + beta * c`.
    pub fn new(alpha: Scalar, a: Matrix, b: Matrix, beta: Scalar, c: Matrix) -> Product {
        let epilogue = Epilogue::default();
        Product { alpha, a, b, beta, c, d: c, batch: 1, epilogue, allows_tf32: false }
    }

    /// The routine that does it.
    pub fn into_routine(self) -> Routine {
        let size = [self.d.rows(), self.d.columns()];
        assert_eq!([self.a.rows(), self.a.columns()], [size[0], self.b.rows()]);
        assert_eq!(self.b.columns(), size[1]);
        // A triangular product may overwrite its operand, and must read all of it first.
        let is_in_place = [self.a, self.b].iter().any(|operand| operand.place == self.d.place);
        let tiling = Tiling { size, tile: if is_in_place { size } else { TILE } };
        let multiply = match self.a.element {
            Element::F64 | Element::I8 => Product::multiply::<f64>,
            Element::C32 => Product::multiply::<Complex32>,
            Element::C64 => Product::multiply::<Complex64>,
            _ => Product::multiply::<f32>,
        };
        Routine::new(tiling.parts(self.batch), self.cost(), move |memory, part| {
            multiply(&self, memory, &tiling.tile(part), is_in_place)
        })
    }

    fn cost(&self) -> Cost {
        let [m, n, k] = [self.d.rows(), self.d.columns(), self.b.rows()].map(|size| size as f64);
        let unit = match self.a.element {
            _ if m.min(n).min(k) <= 1.0 => Unit::Stream,
            Element::E4m3 | Element::E5m2 | Element::I8 => Unit::Tensor8,
            Element::F16 | Element::Bf16 => Unit::Tensor16,
            Element::F64 | Element::C64 => Unit::Double,
            _ if self.allows_tf32 => Unit::Tensor32,
            _ => Unit::Single,
        };
        let c_bytes = if self.beta == Scalar::ZERO { 0.0 } else { self.c.bytes() };
        let batch = self.batch as f64;
        Cost {
            unit,
            operations: 2.0 * self.a.element.real_products() * m * n * k * batch,
            bytes: (self.a.bytes() + self.b.bytes() + c_bytes + self.d.bytes()) * batch,
            depth: k,
        }
    }

    fn multiply<T: Number>(&self, memory: &dyn Reach, tile: &Tile, is_in_place: bool) -> Result {
        let epilogue = self.epilogue.open(memory, tile.item)?;
        let alpha = times(self.alpha.read(memory)?, epilogue.product_scale);
        let beta = times(self.beta.read(memory)?, epilogue.addend_scale);
        let d = self.d.open(memory, tile.item)?;

        // As in BLAS, an operand whose factor is zero is not read, and need not exist.
        let has_product = alpha != Value::ZERO && self.b.rows() > 0;
        let is_simple = self.epilogue == Epilogue::default() && self.c == self.d && !is_in_place;
        if let Some((start, strides)) = d.plain(T::ELEMENT, tile.rows.start, tile.columns.start)
            && has_product
            && is_simple
        {
            let target = Strided { start: start.cast(), strides };
            // SAFETY: `open` checked all of `d`, and no other part has this tile.
            return unsafe { self.accumulate(memory, tile, T::of(alpha), T::of(beta), target) };
        }

        let mut sums = vec![T::of(Value::ZERO); tile.rows.len() * tile.columns.len()];
        if has_product {
            let target = Strided::of_columns(&mut sums, tile.rows.len());
            // SAFETY: `sums` has the tile's size.
            unsafe {
                self.accumulate(memory, tile, T::of(Value::ONE), T::of(Value::ZERO), target)?
            };
        }
        let c = (beta != Value::ZERO).then(|| self.c.open(memory, tile.item)).transpose()?;
        tile.places().zip(sums).for_each(|((row, column), sum)| {
            let addend = c.as_ref().map_or(Value::ZERO, |c| times(beta, c.get(row, column)));
            d.set(row, column, epilogue.apply(row, column, times(alpha, sum.value()) + addend));
        });
        Ok(())
    }

    /// `target = alpha * a * b + beta * target`, within a tile.
    ///
    /// # Safety
    ///
    /// `target` must be writable for the tile's size.
    unsafe fn accumulate<T: Number>(
        &self,
        memory: &dyn Reach,
        tile: &Tile,
        alpha: T,
        beta: T,
        target: Strided<T>,
    ) -> Result {
        let (a, b) = (self.a.open(memory, tile.item)?, self.b.open(memory, tile.item)?);
        let (mut staged_a, mut staged_b) = (Vec::new(), Vec::new());
        for start in (0..self.b.rows()).step_by(STAGED_DEPTH) {
            let inner = start..self.b.rows().min(start + STAGED_DEPTH);
            let size = [tile.rows.len(), inner.len(), tile.columns.len()];
            let a = block(&a, tile.rows.clone(), inner.clone(), &mut staged_a);
            let b = block(&b, inner, tile.columns.clone(), &mut staged_b);
            let beta = if start == 0 { beta } else { T::of(Value::ONE) };
            // SAFETY: each block has its size, in checked memory or a vector of ours.
            unsafe { T::gemm(size, alpha, a, b, beta, target) };
        }
        Ok(())
    }
}

/// A block of a matrix as `matrixmultiply` needs it: where it lies, or else converted in `staged`.
fn block<T: Number>(
    view: &View,
    rows: Range<usize>,
    columns: Range<usize>,
    staged: &mut Vec<T>,
) -> Strided<T> {
    if let Some((start, strides)) = view.plain(T::ELEMENT, rows.start, columns.start) {
        return Strided { start: start.cast(), strides };
    }
    staged.clear();
    for column in columns {
        staged.extend(rows.clone().map(|row| T::of(view.get(row, column))));
    }
    Strided::of_columns(staged, rows.len())
}

#[derive(Clone, Copy)]
struct Strided<T> {
    start: *mut T,
    strides: [isize; 2],
}

impl<T> Strided<T> {
    fn of_columns(elements: &mut [T], rows: usize) -> Self {
        Strided { start: elements.as_mut_ptr(), strides: [1, rows as isize] }
    }
}

/// A type that `matrixmultiply` has a kernel for.
trait Number: Copy {
    const ELEMENT: Element;

    fn of(value: Value) -> Self;

    fn value(self) -> Value;

    /// # Safety
    ///
    /// With a size of `[m, k, n]`, `a` must have `m` by `k` elements, and so on.
    unsafe fn gemm(
        size: [usize; 3],
        alpha: Self,
        a: Strided<Self>,
        b: Strided<Self>,
        beta: Self,
        c: Strided<Self>,
    );
}

macro_rules! number {
    ($type:ty, $element:ident, $of:expr, $value:expr, $factor:expr, $gemm:ident($($flag:expr),*)) => {
        impl Number for $type {
            const ELEMENT: Element = Element::$element;

            fn of(value: Value) -> Self {
                $of(value)
            }

            fn value(self) -> Value {
                $value(self)
            }

            unsafe fn gemm(
                [m, k, n]: [usize; 3],
                alpha: Self,
                a: Strided<Self>,
                b: Strided<Self>,
                beta: Self,
                c: Strided<Self>,
            ) {
                // SAFETY: the caller's promise. A complex number is laid out as an array of two.
                unsafe {
                    matrixmultiply::$gemm(
                        $($flag,)* m, k, n, $factor(alpha),
                        a.start.cast(), a.strides[0], a.strides[1],
                        b.start.cast(), b.strides[0], b.strides[1], $factor(beta),
                        c.start.cast(), c.strides[0], c.strides[1],
                    )
                }
            }
        }
    };
}

fn parts<T>(number: num_complex::Complex<T>) -> [T; 2] {
    [number.re, number.im]
}

number!(f32, F32, |it: Value| it.re as f32, |it| f64::from(it).into(), f32::from, sgemm());
number!(f64, F64, |it: Value| it.re, Value::from, f64::from, dgemm());
number!(
    Complex32,
    C32,
    |it: Value| Complex32::new(it.re as f32, it.im as f32),
    |it: Complex32| Value::new(it.re.into(), it.im.into()),
    parts,
    cgemm(Standard, Standard)
);
number!(Complex64, C64, Value::from, Value::from, parts, zgemm(Standard, Standard));
