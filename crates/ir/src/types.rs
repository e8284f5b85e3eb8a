//! PTX's fundamental types and state spaces.

/// The type of a register, or the type that an instruction gives its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum Type {
    Pred,
    B8,
    B16,
    B32,
    B64,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    U16x2,
    S16x2,
    F16,
    F16x2,
    BF16,
    BF16x2,
    TF32,
    F32,
    F64,
    E4M3x2,
    E5M2x2,
}

impl Type {
    /// The width of a whole value, all its packed elements included.
    pub fn bits(self) -> u32 {
        use Type::*;
        match self {
            Pred => 1,
            B8 | U8 | S8 => 8,
            B16 | U16 | S16 | F16 | BF16 | E4M3x2 | E5M2x2 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | F16x2 | BF16x2 | TF32 | F32 => 32,
            B64 | U64 | S64 | F64 => 64,
        }
    }

    /// The size of a value in memory.
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// All ones in the low [`bits`](Self::bits) bits.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Whether this is `.s8` to `.s64`.
    pub fn is_signed(self) -> bool {
        matches!(self, Type::S8 | Type::S16 | Type::S32 | Type::S64)
    }

    /// Whether this is one integer: signed, unsigned or untyped bits.
    pub fn is_integer(self) -> bool {
        use Type::*;
        matches!(self, B8 | B16 | B32 | B64 | U8 | U16 | U32 | U64) || self.is_signed()
    }

    /// Whether this is a floating-point format, packed or not.
    pub fn is_float(self) -> bool {
        use Type::*;
        matches!(self, F16 | F16x2 | BF16 | BF16x2 | TF32 | F32 | F64 | E4M3x2 | E5M2x2)
    }

    /// The integer type of twice the width, as `mul.wide` gives.
    pub fn doubled(self) -> Option<Type> {
        match self {
            Type::U16 => Some(Type::U32),
            Type::U32 => Some(Type::U64),
            Type::S16 => Some(Type::S32),
            Type::S32 => Some(Type::S64),
            _ => None,
        }
    }

    /// The low bits of `value`, extended to 64 by this type's signedness.
    pub fn extend(self, value: u64) -> u64 {
        let spare = 64 - self.bits();
        if self.is_signed() {
            ((value << spare).cast_signed() >> spare).cast_unsigned()
        } else {
            value & self.mask()
        }
    }
}

/// Where a variable lives, or which addresses an instruction takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// An address that may point into any of the other spaces. No variable lives here.
    Generic,
    /// Device memory.
    Global,
    /// A module's read-only bank.
    Const,
    /// Memory of one thread block.
    Shared,
    /// The shared memory of all the blocks of a cluster. No variable lives here.
    Cluster,
    /// Memory of one thread.
    Local,
    /// The parameters of a kernel, a function or a call.
    Param,
}
