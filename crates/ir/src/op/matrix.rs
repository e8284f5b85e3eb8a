//! The instructions of the tensor cores, and those that move their matrices.

use crate::{Rounding, Space};

/// An instruction on matrices that are spread over the registers of a whole warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixOp {
    /// `wmma.load`: `fragment... = address, stride`. The parser supplies a missing stride.
    Load(MatrixAccess),
    /// `wmma.store`: `= address, stride, fragment...`.
    Store(MatrixAccess),
    /// `ldmatrix`: `matrices... = address`.
    LoadRows(RowAccess),
    /// `stmatrix`: `= address, matrices...`.
    StoreRows(RowAccess),
    /// `movmatrix`: `d = a`.
    Transpose,
    /// `wmma.mma` and `mma`: `d... = a..., b..., c..., [metadata]`.
    Multiply(MatrixProduct),
    /// `wgmma.mma_async`: `d... = a..., b, c..., [metadata], uses_c`. A factor in shared memory is
    /// one descriptor.
    MultiplyShared {
        /// What the whole warpgroup computes.
        product: MatrixProduct,
        /// How A lies in shared memory, unless it is in registers.
        a: Option<MatrixMajor>,
        /// How B lies in shared memory.
        b: MatrixMajor,
    },
}

impl MatrixOp {
    /// The state space of the first source, if that is an address.
    pub fn space_mut(&mut self) -> Option<&mut Space> {
        match self {
            MatrixOp::Load(access) | MatrixOp::Store(access) => Some(&mut access.space),
            MatrixOp::LoadRows(access) | MatrixOp::StoreRows(access) => Some(&mut access.space),
            MatrixOp::Transpose | MatrixOp::Multiply(_) | MatrixOp::MultiplyShared { .. } => None,
        }
    }
}

/// A matrix of `wmma` in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixAccess {
    /// Its part in the product.
    pub role: MatrixRole,
    /// The sizes of the product's matrices.
    pub shape: MatrixShape,
    /// Whether it is `.row`, not `.col`.
    pub is_row_major: bool,
    /// The type of an element.
    pub ty: MatrixElement,
    /// The state space of the address.
    pub space: Space,
    /// Bytes added to the base address.
    pub offset: i64,
}

/// Matrices of 8 by 8 halves in memory. Each lane in turn has the address of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowAccess {
    /// `.trans`.
    pub transposes: bool,
    /// The state space of the addresses.
    pub space: Space,
    /// Bytes added to each base address.
    pub offset: i64,
}

/// `D = A B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixProduct {
    /// The instruction, which decides both layout and rounding.
    pub family: MatrixFamily,
    /// The sizes of the matrices. `k` counts the zeros of a sparse A too.
    pub shape: MatrixShape,
    /// The element type of D.
    pub d: MatrixElement,
    /// The element type of A.
    pub a: MatrixElement,
    /// The element type of B.
    pub b: MatrixElement,
    /// The element type of C.
    pub c: MatrixElement,
    /// Any change to the arithmetic.
    pub mode: ProductMode,
    /// If A is sparse: which lanes of every four hold its metadata.
    pub selector: Option<u8>,
}

impl MatrixProduct {
    /// The registers in which a thread holds its part of a matrix of type `ty`.
    pub fn registers(&self, role: MatrixRole, ty: MatrixElement) -> usize {
        let is_halved = role == MatrixRole::A && self.selector.is_some();
        self.family.registers(role, self.shape, ty) >> usize::from(is_halved)
    }
}

/// The instructions that multiply matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixFamily {
    /// `wmma.mma`.
    Wmma,
    /// `mma`, except for the next.
    Mma,
    /// `mma.m8n8k4` on `.f16`, in which every eight lanes compute a product of their own.
    Quarters {
        /// Whether A is `.row`.
        a_is_row_major: bool,
        /// Whether B is `.row`.
        b_is_row_major: bool,
    },
    /// `wgmma.mma_async`, in which each of four warps has a quarter of the rows.
    Wgmma,
}

impl MatrixFamily {
    /// The registers in which a thread holds its part of a dense matrix.
    pub fn registers(self, role: MatrixRole, shape: MatrixShape, ty: MatrixElement) -> usize {
        let threads = match (self, role) {
            // A small factor is repeated to fill them.
            (Self::Wmma, MatrixRole::A | MatrixRole::B) if ty == MatrixElement::F16 => return 8,
            (Self::Quarters { .. }, _) => 8,
            (Self::Wgmma, MatrixRole::A | MatrixRole::Accumulator) => 128,
            _ => 32,
        };
        let (rows, columns) = shape.of(role);
        rows * columns * ty.bits() / (threads * ty.register_bits())
    }
}

/// What a product does besides plain multiplication and addition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProductMode {
    /// Nothing. Integers wrap.
    Plain,
    /// Computes `C - A B`, in floating point.
    Negated,
    /// The rounding of each `.f64` step.
    Rounded(Rounding),
    /// `.satfinite`, for integers.
    Saturating,
    /// `.and.popc`, for bits.
    And,
    /// `.xor.popc`, for bits.
    Xor,
}

/// The dimension along which a factor's elements are adjacent in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixMajor {
    /// `k`.
    K,
    /// `m` for A, and `n` for B.
    Mn,
}

/// A matrix's part in `D = A B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixRole {
    /// The left factor, `m` by `k`.
    A,
    /// The right factor, `k` by `n`.
    B,
    /// C or D, `m` by `n`.
    Accumulator,
}

/// The `.m16n16k16` of a matrix instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are PTX's own names")]
pub struct MatrixShape {
    pub m: u16,
    pub n: u16,
    pub k: u16,
}

impl MatrixShape {
    /// The rows and the columns of one matrix.
    pub fn of(self, role: MatrixRole) -> (usize, usize) {
        let [m, n, k] = [self.m, self.n, self.k].map(usize::from);
        match role {
            MatrixRole::A => (m, k),
            MatrixRole::B => (k, n),
            MatrixRole::Accumulator => (m, n),
        }
    }
}

/// The type of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum MatrixElement {
    B1,
    S4,
    U4,
    S8,
    U8,
    S32,
    E4M3,
    E5M2,
    F16,
    BF16,
    TF32,
    F32,
    F64,
}

impl MatrixElement {
    /// The room that one element takes.
    #[inline]
    pub fn bits(self) -> usize {
        use MatrixElement::*;
        match self {
            B1 => 1,
            S4 | U4 => 4,
            S8 | U8 | E4M3 | E5M2 => 8,
            F16 | BF16 => 16,
            S32 | TF32 | F32 => 32,
            F64 => 64,
        }
    }

    /// The width of the registers that hold such elements.
    #[inline]
    pub fn register_bits(self) -> usize {
        self.bits().max(32)
    }

    /// Whether this is a floating-point format.
    pub fn is_float(self) -> bool {
        use MatrixElement::*;
        matches!(self, E4M3 | E5M2 | F16 | BF16 | TF32 | F32 | F64)
    }
}
