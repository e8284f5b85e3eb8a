//! Instructions whose results depend on one thread's operands alone.

use crate::Type;

/// A pure function of one thread's operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compute {
    /// `mov`: `d = a`. A move of a whole vector register is one of these for each element.
    Move(Type),
    /// `mov.b64 d, {a, b}`: `d = parts...`, lowest first. The type is that of `d`.
    Pack(Type),
    /// `mov.b64 {a, b}, d`: `parts... = a`. The type is that of the source.
    Unpack(Type),
    /// `selp`: `d = a, b, p`. `slct` and `set` are parsed into a comparison and one of these.
    Select(Type),
    /// `setp`: `p = a, b`, or `low, high = a, b` for a packed type. The parser makes
    /// [`IntOp`]s on predicates out of a boolean operation and a negated second destination.
    Compare(Comparison),
    /// Integer, bitwise and predicate arithmetic.
    Int(IntOp, Type),
    /// Floating-point arithmetic.
    Float(FloatOp, FloatMode),
    /// `testp`: `p = a`.
    Classify(FloatClass, Type),
    /// `cvt`: `d = a`, or `d = high, low` from `.f32` to a packed type.
    Convert(Conversion),
}

/// An operation on integers or bits. `And`, `Or`, `Xor` and `Not` also take predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntOp {
    /// `add`.
    Add,
    /// `sub`.
    Sub,
    /// `add.sat`.
    AddSaturating,
    /// `sub.sat`.
    SubSaturating,
    /// `mul`.
    Mul(ProductPart),
    /// `mad`.
    Mad(ProductPart),
    /// `mad.hi.sat`.
    MadHighSaturating,
    /// `mul24`, low or high.
    Mul24(ProductPart),
    /// `mad24`, low or high.
    Mad24(ProductPart),
    /// `mad24.hi.sat`.
    Mad24HighSaturating,
    /// The carry chain's addition: `d, carry = a, b, carry`, with predicates for the carry.
    ///
    /// The parser keeps the flag in a register, and builds `add.cc`, `subc`, `madc` and the rest
    /// from this, `Not` and `Mul`. Subtraction is `a + !b + carry`, as on hardware.
    AddWithCarry,
    /// `div`.
    Div,
    /// `rem`.
    Rem,
    /// `abs`.
    Abs,
    /// `neg`.
    Neg,
    /// `min`.
    Min,
    /// `max`.
    Max,
    /// `min.relu`.
    MinRelu,
    /// `max.relu`.
    MaxRelu,
    /// `sad`.
    Sad,
    /// `dp4a`. The instruction's type is that of `a`.
    Dot4 {
        /// Whether `b` is `.s32`.
        signed_b: bool,
    },
    /// `dp2a`. The instruction's type is that of `a`.
    Dot2 {
        /// Whether `b` is `.s32`.
        signed_b: bool,
        /// Whether it is `.hi`.
        high: bool,
    },
    /// `and`.
    And,
    /// `or`.
    Or,
    /// `xor`.
    Xor,
    /// `not`.
    Not,
    /// `cnot`.
    LogicalNot,
    /// `lop3`, with its table: `d = a, b, c`.
    Lookup(u8),
    /// `shl`.
    Shl,
    /// `shr`.
    Shr,
    /// `shf`.
    Funnel {
        /// Whether it is `.l`.
        left: bool,
        /// Whether it is `.clamp`.
        clamp: bool,
    },
    /// `popc`.
    PopCount,
    /// `clz`.
    LeadingZeros,
    /// `brev`.
    Reverse,
    /// `bfind`.
    FindHighest {
        /// Whether it is `.shiftamt`.
        as_shift: bool,
    },
    /// `fns`.
    FindNth,
    /// `bfe`.
    Extract,
    /// `bfi`.
    Insert,
    /// `bmsk`.
    BitMask {
        /// Whether it is `.clamp`.
        clamp: bool,
    },
    /// `szext`.
    Extend {
        /// Whether it is `.clamp`.
        clamp: bool,
    },
    /// `prmt`, with its mode if it has one.
    Permute(Option<PermuteMode>),
}

/// Which bits of a product an instruction keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProductPart {
    /// `.lo`.
    Low,
    /// `.hi`.
    High,
    /// `.wide`: the result, and the addend of `mad`, have twice the width.
    Wide,
}

/// A fixed pattern of `prmt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum PermuteMode {
    F4e,
    B4e,
    Rc8,
    Ecl,
    Ecr,
    Rc16,
}

/// A floating-point operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    /// `add`.
    Add,
    /// `sub`.
    Sub,
    /// `mul`.
    Mul,
    /// `fma` and `mad`.
    Fma,
    /// `div` with a rounding mode, and `div.full`.
    Div,
    /// `div.approx`, which gives zero for a huge divisor.
    DivApprox,
    /// `rcp` with a rounding mode.
    Rcp,
    /// `rcp.approx`.
    RcpApprox,
    /// `sqrt`, exact or `.approx`.
    Sqrt,
    /// `rsqrt.approx`.
    Rsqrt,
    /// `sin.approx`.
    Sin,
    /// `cos.approx`.
    Cos,
    /// `lg2.approx`.
    Log2,
    /// `ex2.approx`.
    Exp2,
    /// `tanh.approx`.
    Tanh,
    /// `abs`.
    Abs,
    /// `neg`.
    Neg,
    /// `copysign`: the sign of `a` on the magnitude of `b`.
    CopySign,
    /// `min`.
    Min(Extremum),
    /// `max`.
    Max(Extremum),
}

/// The modifiers of `min` and `max`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extremum {
    /// `.NaN`: one NaN operand makes the result NaN.
    pub propagates_nan: bool,
    /// `.xorsign.abs`.
    pub xor_sign_abs: bool,
}

/// The type and modifiers of a [`FloatOp`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    /// The type of the operands and the result.
    pub ty: Type,
    /// How the result is rounded: to nearest where the instruction does not say.
    pub rounding: Rounding,
    /// `.ftz`.
    pub flushes: bool,
    /// `.sat` or `.relu`.
    pub clamp: Clamp,
}

/// A rounding direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// `.rn` and `.rni`: ties go to even.
    Nearest,
    /// `.rna`: ties go away from zero.
    NearestAway,
    /// `.rz` and `.rzi`.
    Zero,
    /// `.rm` and `.rmi`.
    Down,
    /// `.rp` and `.rpi`.
    Up,
}

/// A limit put on a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clamp {
    /// None.
    None,
    /// `.sat`: 0 to 1 for a float, the type's range for an integer.
    Saturate,
    /// `.relu`.
    Relu,
}

/// A `cvt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    /// The type of the result.
    pub to: Type,
    /// The type of the sources.
    pub from: Type,
    /// The rounding direction: to nearest where the instruction does not say.
    pub rounding: Rounding,
    /// Whether it rounds to a whole number (`.rni` and the like).
    pub to_whole: bool,
    /// `.ftz`.
    pub flushes: bool,
    /// `.sat` or `.relu`.
    pub clamp: Clamp,
    /// `.satfinite`.
    pub stays_finite: bool,
}

/// A comparison. The type decides whether integers are signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// What is tested.
    pub relation: Relation,
    /// The type of the operands.
    pub ty: Type,
    /// `.ftz`.
    pub flushes: bool,
}

/// A comparison operator. `.lo`, `.ls`, `.hi` and `.hs` are `Lt` to `Ge` on an unsigned type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Equ,
    Neu,
    Ltu,
    Leu,
    Gtu,
    Geu,
    Num,
    Nan,
}

/// A property that `testp` tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum FloatClass {
    Finite,
    Infinite,
    Number,
    NotANumber,
    Normal,
    Subnormal,
}
