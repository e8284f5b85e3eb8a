//! Products of general matrices, singly and in batches.

use super::operands::{listed, spaced};
use super::prelude::*;

/// `cublasComputeType_t`, or the `cudaDataType_t` that took its place before CUDA 11.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(super) struct Compute(pub u32);

impl Compute {
    /// The type of `alpha` and `beta`, if the combination is one of cuBLAS's.
    pub fn scalar_type(self, [a, b, c]: [Element; 3]) -> Result<Element> {
        use Element::*;
        let precision = match self.0 {
            64 | 65 => F16,
            68 | 69 | 74 | 75 | 77 | 78 => F32,
            70 | 71 | 79 => F64,
            72 | 73 => I32,
            old => DataType(old).get()?.real(),
        };
        match (precision, a, c) {
            (F32, E4m3 | E5m2, E4m3 | E5m2 | F16 | Bf16 | F32) if matches!(b, E4m3 | E5m2) => {
                Ok(F32)
            }
            (F16, F16, F16) | (I32, I8, I32 | I8) | (F64, F64, F64) if a == b => Ok(precision),
            (F32, F16, F16) | (F32, Bf16, Bf16) | (F32, F16 | Bf16 | I8 | F32, F32) if a == b => {
                Ok(F32)
            }
            (F32, C32, C32) | (F64, C64, C64) if a == b => Ok(a),
            _ => Err(lacking(&format!("a product of {a:?} and {b:?} into {c:?} in {precision:?}"))),
        }
    }

    pub fn allows_tf32(self) -> bool {
        matches!(self.0, 74 | 75 | 77)
    }
}

/// How the items of a batch are found, and how many there are.
#[derive(Clone, Copy)]
pub(super) enum Batch {
    Spaced([i64; 3], Int),
    Listed(Int),
}

impl Batch {
    pub const SINGLE: Batch = Batch::Spaced([0; 3], 1);

    pub fn multiply(self, blas: Blas, [alpha, beta]: [Factor; 2], matrices: [Matrix; 3]) -> Result {
        let ([a, b, c], count) = match self {
            Batch::Spaced(strides, count) => {
                ([0, 1, 2].map(|at| spaced(matrices[at], strides[at])), count)
            }
            Batch::Listed(count) => (matrices.map(listed), count),
        };
        let product = Product::new(blas.scalar(alpha)?, a, b, blas.scalar(beta)?, c);
        blas.multiply(Product { batch: size(count)?, ..product })
    }
}

/// The arguments that every matrix product has.
struct Gemm<M> {
    blas: Blas,
    operations: [Operation; 2],
    /// `m`, `n` and `k`.
    sizes: [Int; 3],
    factors: [Factor; 2],
    /// `a`, `b` and `c`.
    operands: [M; 3],
}

impl<M> Gemm<M> {
    fn with<N>(self, operands: impl FnOnce([M; 3]) -> [N; 3]) -> Gemm<N> {
        let Gemm { blas, operations, sizes, factors, .. } = self;
        Gemm { blas, operations, sizes, factors, operands: operands(self.operands) }
    }
}

impl<M: Copy> Gemm<(M, i64)> {
    /// Takes the stride from each operand.
    fn spaced(self, count: Int) -> (Gemm<M>, Batch) {
        let batch = Batch::Spaced(self.operands.map(|(_, stride)| stride), count);
        (self.with(|all| all.map(|(operand, _)| operand)), batch)
    }
}

impl Gemm<Operand> {
    fn run(self, batch: Batch) -> Result {
        let elements = [self.blas.element; 3];
        self.run_as(elements, batch)
    }

    fn run_as(self, elements: [Element; 3], batch: Batch) -> Result {
        let Gemm { blas, operations, sizes: [m, n, k], factors, operands: [a, b, c] } = self;
        let a = blas.of(elements[0]).operand(operations[0], a, [m, k])?;
        let b = blas.of(elements[1]).operand(operations[1], b, [k, n])?;
        batch.multiply(blas, factors, [a, b, blas.of(elements[2]).matrix(c, [m, n])?])
    }
}

impl Gemm<TypedOperand> {
    fn run(mut self, compute: Compute, batch: Batch) -> Result {
        let [a, b, c] = self.operands.map(|(_, data_type, _)| data_type.get());
        let elements = [a?, b?, c?];
        self.blas.element = compute.scalar_type(elements)?;
        self.blas.allows_tf32 |= compute.allows_tf32();
        self.with(|all| all.map(|(at, _, leading)| (at, leading))).run_as(elements, batch)
    }
}

/// Defines products that differ in how a matrix is passed, and in the arguments that come last.
/// The `Ex` forms end with an algorithm, which is only a hint.
macro_rules! products {
    ($(#[$names:meta] fn $name:ident($gemm:ident: Gemm<$operand:ty> $(, $more:ident: $type:ty)*) $body:block)*) => {$(
        #[$names]
        fn $name(
            blas: Blas,
            operations: [Operation; 2],
            sizes: [Int; 3],
            alpha: Factor,
            [a, b]: [$operand; 2],
            beta: Factor,
            c: $operand,
            $($more: $type),*
        ) -> Result {
            let $gemm = Gemm { blas, operations, sizes, factors: [alpha, beta], operands: [a, b, c] };
            $body
        }
    )*};
}

products! {
    #[stand_in("cublas{S,D,C,Z}gemm_v2{,_64}", "cublas{Hgemm,Cgemm3m,Zgemm3m}{,_64}")]
    fn single(gemm: Gemm<Operand>) {
        gemm.run(Batch::SINGLE)
    }

    #[stand_in("cublas{H,S,D,C,Z}gemmBatched{,_64}")]
    fn in_list(gemm: Gemm<Operand>, count: Int) {
        gemm.run(Batch::Listed(count))
    }

    #[stand_in("cublas{H,S,D,C,Z}gemmStridedBatched{,_64}")]
    fn in_series(gemm: Gemm<(Operand, i64)>, count: Int) {
        let (gemm, batch) = gemm.spaced(count);
        gemm.run(batch)
    }

    #[stand_in("cublas{S,C}gemmEx{,_64}")]
    fn typed_in_f32(gemm: Gemm<TypedOperand>) {
        const F32: Compute = Compute(68);
        gemm.run(F32, Batch::SINGLE)
    }

    #[stand_in("cublasGemmEx{,_64}")]
    fn typed(gemm: Gemm<TypedOperand>, compute: Compute) {
        gemm.run(compute, Batch::SINGLE)
    }

    #[stand_in("cublasGemmBatchedEx{,_64}")]
    fn typed_in_list(gemm: Gemm<TypedOperand>, count: Int, compute: Compute) {
        gemm.run(compute, Batch::Listed(count))
    }

    #[stand_in("cublasGemmStridedBatchedEx{,_64}")]
    fn typed_in_series(gemm: Gemm<(TypedOperand, i64)>, count: Int, compute: Compute) {
        let (gemm, batch) = gemm.spaced(count);
        gemm.run(compute, batch)
    }
}
