//! How long a GPU would take, by a formula that `benches/cublas/fit.py` fits to an H100's times.

use std::time::Duration;

use crate::{Cost, Unit};

/// How many times faster than an H100 a GPU is.
#[derive(Clone, Copy, Debug)]
pub struct Speed {
    /// At arithmetic.
    pub arithmetic: f64,
    /// At moving memory.
    pub memory: f64,
}

impl Unit {
    /// An H100's microseconds for a call, an operation, a byte and a step of depth.
    fn prices(self) -> [f64; 4] {
        match self {
            Unit::Tensor16 => [1.60, 1.21e-09, 3.23e-07, 1.29e-03],
            Unit::Tensor32 => [2.50, 3.33e-09, 3.06e-07, 3.23e-03],
            Unit::Single => [3.33, 2.29e-08, 3.62e-07, 3.04e-03],
            Unit::Double => [2.14, 1.87e-08, 3.37e-07, 1.41e-03],
            Unit::Tensor8 => [1.90, 6.48e-10, 3.86e-07, 9.65e-04],
            Unit::Stream => [6.57e-01, 2.84e-07, 3.00e-07, 1.28e-03],
            Unit::Serial => [2.04e-02, 7.21e-08, 3.48e-06, 8.77e-02],
            Unit::Reduce => [2.48, 0.00, 3.24e-07, 0.00],
        }
    }
}

impl Cost {
    /// The time of the call's kernels. Arithmetic, memory and latency partly hide one another.
    pub fn time(&self, speed: Speed) -> Duration {
        let [call, operation, byte, step] = self.unit.prices();
        let arithmetic = operation * self.operations / speed.arithmetic;
        let memory = byte * self.bytes / speed.memory;
        let microseconds = call + arithmetic.hypot(memory).hypot(step * self.depth);
        Duration::try_from_secs_f64(microseconds / 1e6).unwrap_or(Duration::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::*;

    /// Between the nodes of the graph in which the calls were timed.
    const GAP_MICROSECONDS: f64 = 0.75;

    fn routine(function: &str, data_type: &str, [m, n, k, batch]: [usize; 4]) -> Routine {
        let [operand, result] = match data_type {
            "i8" => [Element::I8, Element::I32],
            "f16" | "bf16" => [Element::F16; 2],
            "f64" => [Element::F64; 2],
            _ => [Element::F32; 2],
        };
        let matrix = |element, size| Matrix::new(0, element, size, Storage::Strided([1, 1]));
        let (a, b, c) = (matrix(operand, [m, k]), matrix(operand, [k, n]), matrix(result, [m, n]));
        match function {
            "axpy" => add((Scalar::ONE, a), (Scalar::ONE, c), c),
            "dot" => reduce(Reduction::Dot(c), a, Answer::Stored(b)),
            "trsm" => solve(a, Scalar::ONE, c, batch),
            _ => {
                let product = Product::new(Scalar::ONE, a, b, Scalar::ZERO, c);
                Product { batch, allows_tf32: data_type == "tf32", ..product }.into_routine()
            }
        }
    }

    #[test]
    fn calls_that_were_not_fitted_are_estimated_within_a_fifth_on_average() {
        let rows = include_str!("../../../benches/cublas/h100.csv").lines().skip(1);
        let error = |row: &str| {
            let fields: Vec<_> = row.split(',').collect();
            let sizes = [2, 3, 4, 5].map(|at| fields[at].parse().unwrap());
            let cost = routine(fields[0], fields[1], sizes).cost();
            let time = cost.time(Speed { arithmetic: 1.0, memory: 1.0 }).as_secs_f64() * 1e6;
            ((time + GAP_MICROSECONDS) / fields[6].parse::<f64>().unwrap() - 1.0).abs()
        };
        let errors: Vec<_> = rows.skip(1).step_by(2).map(error).collect();
        let mean = errors.iter().sum::<f64>() / errors.len() as f64;
        assert!(errors.len() == 600 && mean < 0.2, "{mean} over {} calls", errors.len());
    }
}
