//! Counts floating-point operations as a roofline does: sums and products, and nothing else.

use warplift_ir::{Block, Compute, FloatOp, MatrixFamily, MatrixOp, MatrixProduct, Op, Type};

use crate::counters::Flops;

const WARPGROUP_WARPS: u64 = 4;

/// Those of each lane, except that the tensor core's are the whole warp's.
pub(super) fn of(block: &Block) -> Flops {
    let mut flops = Flops::default();
    for instruction in &block.instructions {
        match instruction.op {
            Op::Compute(Compute::Float(op, mode)) => {
                let count = match op {
                    FloatOp::Add | FloatOp::Sub | FloatOp::Mul => 1,
                    FloatOp::Fma => 2,
                    _ => 0,
                };
                match mode.ty {
                    Type::F64 => flops.fp64 += count,
                    Type::F32 => flops.fp32 += count,
                    halves => flops.fp16 += count * u64::from(halves.bits() / 16),
                }
            }
            Op::Matrix(MatrixOp::Multiply(product)) => {
                flops.tensor += 2 * u64::from(multiplications(product));
            }
            Op::Matrix(MatrixOp::MultiplyShared { product, .. }) => {
                flops.tensor += 2 * u64::from(multiplications(product)) / WARPGROUP_WARPS;
            }
            _ => {}
        }
    }
    flops
}

/// The zeros of a sparse operand are skipped.
pub(super) fn multiplications(product: MatrixProduct) -> u32 {
    let [m, n, k] = [product.shape.m, product.shape.n, product.shape.k].map(u32::from);
    let quarters = if matches!(product.family, MatrixFamily::Quarters { .. }) { 4 } else { 1 };
    (quarters * m * n * k) >> u32::from(product.selector.is_some())
}
