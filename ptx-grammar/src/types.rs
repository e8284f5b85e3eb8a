//! How types are spelled, and the groups of them that instructions take.

use warplift_ir::Type::{self, *};

pub(crate) const BITS: &[Type] = &[B16, B32, B64];
pub(crate) const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
pub(crate) const WORDS: &[Type] = &[U32, S32];
pub(crate) const WORDS_AND_LONGS: &[Type] = &[U32, S32, U64, S64];
pub(crate) const FLOATS: &[Type] = &[F32, F64, F16, F16x2, BF16, BF16x2];
pub(crate) const SCALARS: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];

macro_rules! spellings {
    ($($name:literal => $ty:ident,)*) => {
        /// The type that is spelled `name`, with no dot.
        pub(crate) fn parse(name: &str) -> Option<Type> {
            match name {
                $($name => Some($ty),)*
                _ => None,
            }
        }

        pub(crate) fn name(ty: Type) -> &'static str {
            match ty {
                $($ty => $name,)*
            }
        }
    };
}

spellings! {
    "pred" => Pred, "b8" => B8, "b16" => B16, "b32" => B32, "b64" => B64,
    "u8" => U8, "u16" => U16, "u32" => U32, "u64" => U64,
    "s8" => S8, "s16" => S16, "s32" => S32, "s64" => S64,
    "u16x2" => U16x2, "s16x2" => S16x2,
    "f16" => F16, "f16x2" => F16x2, "bf16" => BF16, "bf16x2" => BF16x2,
    "tf32" => TF32, "f32" => F32, "f64" => F64,
    "e4m3x2" => E4M3x2, "e5m2x2" => E5M2x2,
}

/// The untyped type of a width.
pub(crate) fn untyped(bits: u32) -> Option<Type> {
    [B8, B16, B32, B64].into_iter().find(|ty| ty.bits() == bits)
}

/// The unsigned type as wide as `ty`.
pub(crate) fn unsigned(ty: Type) -> Type {
    [U8, U16, U32].into_iter().find(|it| it.bits() == ty.bits()).unwrap_or(U64)
}

pub(crate) fn is_untyped(ty: Type) -> bool {
    matches!(ty, B8 | B16 | B32 | B64)
}

/// Whether arithmetic on `ty` takes `.ftz` and `.sat`.
pub(crate) fn can_flush(ty: Type) -> bool {
    matches!(ty, F32 | F16 | F16x2)
}
