//! What cuBLASLt does to a product on its way to memory.

use std::f64::consts::FRAC_2_PI;

use crate::element::times;
use crate::routine::{Reach, Result};
use crate::view::View;
use crate::{Matrix, Scalar, Value};

/// The cubic term of GELU's approximation by `tanh`.
const GELU_CUBIC: f64 = 0.044715;

/// The function that each result goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// Its auxiliary matrix is of bytes, with a bit for each row that was not negative.
    Relu,
    /// Its auxiliary matrix keeps the function's inputs.
    Gelu,
    /// Multiplies by the slope of ReLU, from the auxiliary matrix that that wrote.
    ReluGradient,
    /// Multiplies by the slope of GELU, likewise.
    GeluGradient,
}

/// Scales, then a bias, then an activation, then a last scale. The default does nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Epilogue {
    /// Further factors of `a`, `b`, `c` and `d`.
    pub scales: [Option<Scalar>; 4],
    /// A vector that is added to each column.
    pub bias: Option<Matrix>,
    /// The function.
    pub activation: Option<Activation>,
    /// What an activation leaves for its gradient.
    pub auxiliary: Option<Matrix>,
}

pub(crate) struct OpenEpilogue<'a> {
    pub product_scale: Value,
    pub addend_scale: Value,
    result_scale: Value,
    bias: Option<View<'a>>,
    activation: Option<Activation>,
    auxiliary: Option<View<'a>>,
}

impl Epilogue {
    pub(crate) fn open<'a>(
        &'a self,
        memory: &'a dyn Reach,
        item: usize,
    ) -> Result<OpenEpilogue<'a>> {
        let [a, b, c, d] = self.scales.map(|scale| scale.unwrap_or(Scalar::ONE).read(memory));
        let open = |matrix: &'a Option<Matrix>| matrix.as_ref().map(|it| it.open(memory, item));
        Ok(OpenEpilogue {
            product_scale: times(a?, b?),
            addend_scale: c?,
            result_scale: d?,
            bias: open(&self.bias).transpose()?,
            activation: self.activation,
            auxiliary: open(&self.auxiliary).transpose()?,
        })
    }
}

impl OpenEpilogue<'_> {
    #[inline]
    pub fn apply(&self, row: usize, column: usize, value: Value) -> Value {
        let biased = self.bias.as_ref().map_or(value, |bias| value + bias.get(row, 0));
        let activate = |activation| self.activate(activation, row, column, biased.re).into();
        times(self.activation.map_or(biased, activate), self.result_scale)
    }

    fn activate(&self, activation: Activation, row: usize, column: usize, x: f64) -> f64 {
        let auxiliary = self.auxiliary.as_ref();
        let (byte, bit) = (row / 8, 1 << (row % 8));
        match activation {
            Activation::Relu => {
                if let Some(mask) = auxiliary {
                    let others = mask.bits(byte, column) & !bit;
                    mask.set_bits(byte, column, if x >= 0.0 { others | bit } else { others });
                }
                if x < 0.0 { 0.0 } else { x }
            }
            Activation::Gelu => {
                auxiliary.inspect(|inputs| inputs.set(row, column, x.into()));
                0.5 * x * (1.0 + gelu_tanh(x))
            }
            Activation::ReluGradient => {
                if auxiliary.is_some_and(|mask| mask.bits(byte, column) & bit != 0) {
                    x
                } else {
                    0.0
                }
            }
            Activation::GeluGradient => {
                x * gelu_slope(auxiliary.map_or(0.0, |inputs| inputs.get(row, column).re))
            }
        }
    }
}

fn gelu_tanh(x: f64) -> f64 {
    (FRAC_2_PI.sqrt() * (x + GELU_CUBIC * x.powi(3))).tanh()
}

fn gelu_slope(x: f64) -> f64 {
    let tanh = gelu_tanh(x);
    let inner_slope = FRAC_2_PI.sqrt() * (1.0 + 3.0 * GELU_CUBIC * x * x);
    0.5 * (1.0 + tanh) + 0.5 * x * (1.0 - tanh * tanh) * inner_slope
}
