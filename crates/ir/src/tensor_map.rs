//! The contents of a `CUtensorMap`, which the driver API and `tensormap.replace` both write.

use bytemuck::{Pod, Zeroable};

/// The most dimensions that a tensor has.
pub const MAX_TENSOR_RANK: usize = 5;

/// A tensor in global memory, and the shape of the boxes in which it is copied.
///
/// The layout is warplift's own. A kernel can overwrite it, so no field is to be trusted. Triton
/// builds a map by replacing the fields of one that is all zeros.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct TensorMap {
    /// The global address of the first element.
    pub address: u64,
    /// Left unused, because CUTLASS and Triton clear a bit here to get round a driver's bug.
    pub patched: u64,
    /// The bytes between neighbours, in each dimension but the first.
    pub strides: [u64; MAX_TENSOR_RANK - 1],
    /// The length of each dimension, where zero stands for 2^32.
    pub sizes: [u32; MAX_TENSOR_RANK],
    /// The length of the box in each dimension. For im2col: the channels, then the pixels.
    pub box_sizes: [u16; MAX_TENSOR_RANK],
    /// For im2col, where the filter's positions start in each spatial dimension.
    pub lower_corner: [i16; MAX_TENSOR_RANK - 2],
    /// For im2col, where they end, counted from the end of the dimension.
    pub upper_corner: [i16; MAX_TENSOR_RANK - 2],
    /// The distance between the elements that are copied, in each dimension.
    pub steps: [u8; MAX_TENSOR_RANK],
    /// One less than the rank.
    pub last_dimension: u8,
    /// An index into [`TensorElement::ALL`].
    pub element: u8,
    /// 1 or 2 if the first dimension counts slices of 16 or 32 bytes.
    pub interleave: u8,
    /// 1, 2 or 3 to swizzle spans of 32, 64 or 128 bytes in shared memory.
    pub swizzle: u8,
    /// 1 if what is outside the tensor reads as NaN instead of zero.
    pub fills_with_nan: u8,
    /// 1 if `cuTensorMapEncodeIm2col` made it.
    pub is_im2col: u8,
    /// Fills the 128 bytes.
    pub padding: [u8; 27],
}

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum TensorElement {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Ftz,
    F64,
    BF16,
    TF32,
    TF32Ftz,
}

impl TensorElement {
    /// In the order in which `tensormap.replace` numbers them.
    pub const ALL: [TensorElement; 13] = {
        use TensorElement::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F32Ftz, F64, BF16, TF32, TF32Ftz]
    };

    /// How an element is held in memory.
    pub fn ty(self) -> crate::Type {
        use crate::Type;
        match self {
            Self::U8 => Type::U8,
            Self::U16 => Type::U16,
            Self::U32 => Type::U32,
            Self::S32 => Type::S32,
            Self::U64 => Type::U64,
            Self::S64 => Type::S64,
            Self::F16 => Type::F16,
            Self::BF16 => Type::BF16,
            Self::F32 | Self::F32Ftz | Self::TF32 | Self::TF32Ftz => Type::F32,
            Self::F64 => Type::F64,
        }
    }
}
