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

/// The arguments that every matrix product has. Each array is for `a`, `b` and `c`.
struct Gemm {
    operations: [Operation; 2],
    /// `m`, `n` and `k`.
    sizes: [Int; 3],
    scalars: [In<u8>; 2],
    addresses: [Address; 3],
    leading: [Int; 3],
}

/// How the items of a batch are found, and how many there are.
#[derive(Clone, Copy)]
pub(super) enum Batch {
    Spaced([i64; 3], Int),
    Listed(Int),
}

impl Batch {
    pub const SINGLE: Batch = Batch::Spaced([0; 3], 1);

    pub fn multiply(self, blas: Blas, [alpha, beta]: [In<u8>; 2], matrices: [Matrix; 3]) -> Result {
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

impl Gemm {
    fn run(self, blas: Blas, batch: Batch) -> Result {
        self.run_as(blas, [blas.element; 3], batch)
    }

    fn run_typed(self, blas: Blas, types: [DataType; 3], compute: Compute, batch: Batch) -> Result {
        let elements = [types[0].get()?, types[1].get()?, types[2].get()?];
        let blas = Blas { allows_tf32: blas.allows_tf32 || compute.allows_tf32(), ..blas };
        self.run_as(blas.of(compute.scalar_type(elements)?), elements, batch)
    }

    fn run_as(self, blas: Blas, elements: [Element; 3], batch: Batch) -> Result {
        let Gemm { operations, sizes: [m, n, k], scalars, addresses: [a, b, c], leading } = self;
        let a = blas.of(elements[0]).operand(operations[0], a, [m, k], leading[0])?;
        let b = blas.of(elements[1]).operand(operations[1], b, [k, n], leading[1])?;
        batch.multiply(blas, scalars, [a, b, blas.of(elements[2]).matrix(c, [m, n], leading[2])?])
    }
}

/// Gathers the arguments.
macro_rules! gemm {
    ($op_a:ident $op_b:ident $m:ident $n:ident $k:ident, $alpha:ident $beta:ident,
     $a:ident $lda:ident, $b:ident $ldb:ident, $c:ident $ldc:ident) => {
        Gemm {
            operations: [$op_a, $op_b],
            sizes: [$m, $n, $k],
            scalars: [$alpha, $beta],
            addresses: [$a, $b, $c],
            leading: [$lda, $ldb, $ldc],
        }
    };
}

#[stand_in("cublas{S,D,C,Z}gemm_v2{,_64}", "cublas{Hgemm,Cgemm3m,Zgemm3m}{,_64}")]
fn gemm(
    call: Call,
    handle: BlasHandle,
    op_a: Operation,
    op_b: Operation,
    m: Int,
    n: Int,
    k: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    b: Address,
    ldb: Int,
    beta: In<u8>,
    c: Address,
    ldc: Int,
) -> Result {
    gemm!(op_a op_b m n k, alpha beta, a lda, b ldb, c ldc)
        .run(Blas::open(call, handle)?, Batch::SINGLE)
}

#[stand_in("cublas{H,S,D,C,Z}gemmBatched{,_64}")]
fn gemm_listed(
    call: Call,
    handle: BlasHandle,
    op_a: Operation,
    op_b: Operation,
    m: Int,
    n: Int,
    k: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    b: Address,
    ldb: Int,
    beta: In<u8>,
    c: Address,
    ldc: Int,
    count: Int,
) -> Result {
    gemm!(op_a op_b m n k, alpha beta, a lda, b ldb, c ldc)
        .run(Blas::open(call, handle)?, Batch::Listed(count))
}

#[stand_in("cublas{H,S,D,C,Z}gemmStridedBatched{,_64}")]
fn gemm_spaced(
    call: Call,
    handle: BlasHandle,
    op_a: Operation,
    op_b: Operation,
    m: Int,
    n: Int,
    k: Int,
    alpha: In<u8>,
    a: Address,
    lda: Int,
    stride_a: i64,
    b: Address,
    ldb: Int,
    stride_b: i64,
    beta: In<u8>,
    c: Address,
    ldc: Int,
    stride_c: i64,
    count: Int,
) -> Result {
    let batch = Batch::Spaced([stride_a, stride_b, stride_c], count);
    gemm!(op_a op_b m n k, alpha beta, a lda, b ldb, c ldc).run(Blas::open(call, handle)?, batch)
}

#[stand_in("cublas{S,C}gemmEx{,_64}")]
fn gemm_in_single(
    call: Call,
    handle: BlasHandle,
    op_a: Operation,
    op_b: Operation,
    m: Int,
    n: Int,
    k: Int,
    alpha: In<u8>,
    a: Address,
    a_type: DataType,
    lda: Int,
    b: Address,
    b_type: DataType,
    ldb: Int,
    beta: In<u8>,
    c: Address,
    c_type: DataType,
    ldc: Int,
) -> Result {
    const SINGLE: Compute = Compute(68);
    let (blas, types) = (Blas::open(call, handle)?, [a_type, b_type, c_type]);
    gemm!(op_a op_b m n k, alpha beta, a lda, b ldb, c ldc).run_typed(
        blas,
        types,
        SINGLE,
        Batch::SINGLE,
    )
}

#[stand_in("cublasGemmEx{,_64}")]
fn gemm_typed(
    call: Call,
    handle: BlasHandle,
    op_a: Operation,
    op_b: Operation,
    m: Int,
    n: Int,
    k: Int,
    alpha: In<u8>,
    a: Address,
    a_type: DataType,
    lda: Int,
    b: Address,
    b_type: DataType,
    ldb: Int,
    beta: In<u8>,
    c: Address,
    c_type: DataType,
    ldc: Int,
    compute: Compute,
) -> Result {
    let (blas, types) = (Blas::open(call, handle)?, [a_type, b_type, c_type]);
    gemm!(op_a op_b m n k, alpha beta, a lda, b ldb, c ldc).run_typed(
        blas,
        types,
        compute,
        Batch::SINGLE,
    )
}

#[stand_in("cublasGemmBatchedEx{,_64}")]
fn gemm_typed_listed(
    call: Call,
    handle: BlasHandle,
    op_a: Operation,
    op_b: Operation,
    m: Int,
    n: Int,
    k: Int,
    alpha: In<u8>,
    a: Address,
    a_type: DataType,
    lda: Int,
    b: Address,
    b_type: DataType,
    ldb: Int,
    beta: In<u8>,
    c: Address,
    c_type: DataType,
    ldc: Int,
    count: Int,
    compute: Compute,
) -> Result {
    let (blas, types) = (Blas::open(call, handle)?, [a_type, b_type, c_type]);
    gemm!(op_a op_b m n k, alpha beta, a lda, b ldb, c ldc).run_typed(
        blas,
        types,
        compute,
        Batch::Listed(count),
    )
}

#[stand_in("cublasGemmStridedBatchedEx{,_64}")]
fn gemm_typed_spaced(
    call: Call,
    handle: BlasHandle,
    op_a: Operation,
    op_b: Operation,
    m: Int,
    n: Int,
    k: Int,
    alpha: In<u8>,
    a: Address,
    a_type: DataType,
    lda: Int,
    stride_a: i64,
    b: Address,
    b_type: DataType,
    ldb: Int,
    stride_b: i64,
    beta: In<u8>,
    c: Address,
    c_type: DataType,
    ldc: Int,
    stride_c: i64,
    count: Int,
    compute: Compute,
) -> Result {
    let (blas, types) = (Blas::open(call, handle)?, [a_type, b_type, c_type]);
    let batch = Batch::Spaced([stride_a, stride_b, stride_c], count);
    gemm!(op_a op_b m n k, alpha beta, a lda, b ldb, c ldc).run_typed(blas, types, compute, batch)
}
