//! The operations in which arithmetic is lowered, once, for scalars and for vectors.
//!
//! A value has 32 bits or 64. A predicate is 32 bits of all ones or all zeros, except that scalar
//! logic also serves for a mask of 32 lanes.

mod scalars;

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use warplift_ir::Rounding;

pub(super) use self::scalars::{Scalars, scalar_type};
use super::vector::Node;
use crate::flat::Width;

/// A value in one lane, or in the eight lanes of a slice.
#[derive(Clone, Copy)]
pub(super) enum Lanes {
    Scalar(Value),
    Narrow(Node),
    /// The low four lanes, and the high four.
    Wide([Node; 2]),
}

impl Lanes {
    pub fn scalar(self) -> Value {
        let Lanes::Scalar(value) = self else { unreachable!("scalar code has no vectors") };
        value
    }

    pub fn narrow(self) -> Node {
        let Lanes::Narrow(node) = self else { unreachable!("it has 32 bits in each lane") };
        node
    }

    pub fn vectors(&self) -> &[Node] {
        match self {
            Lanes::Scalar(_) => unreachable!("vector code has no scalars"),
            Lanes::Narrow(node) => std::slice::from_ref(node),
            Lanes::Wide(nodes) => nodes,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Left,
    Right,
    RightSigned,
}

/// Sources and results are equally wide, except as stated.
pub(super) trait Emitter {
    fn width(&self, x: Lanes) -> Width;
    /// `bits` must fit the width.
    fn bits(&mut self, width: Width, bits: u64) -> Lanes;

    fn iadd(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn isub(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn imul(&mut self, x: Lanes, y: Lanes) -> Lanes;
    /// All 64 bits of the product of two words.
    fn wide_product(&mut self, x: Lanes, y: Lanes, is_signed: bool) -> Lanes;
    /// The high 32 of those bits.
    fn high_product(&mut self, x: Lanes, y: Lanes, is_signed: bool) -> Lanes;
    fn iabs(&mut self, x: Lanes) -> Lanes;
    fn smin(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn smax(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn umin(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn umax(&mut self, x: Lanes, y: Lanes) -> Lanes;

    fn band(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn bor(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn bxor(&mut self, x: Lanes, y: Lanes) -> Lanes;
    /// By a word, which may be so large that every bit is shifted out.
    fn shift(&mut self, direction: Direction, x: Lanes, amount: Lanes) -> Lanes;
    /// By less than the width.
    fn shift_by(&mut self, direction: Direction, x: Lanes, amount: u32) -> Lanes;

    fn fadd(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn fsub(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn fmul(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn fdiv(&mut self, x: Lanes, y: Lanes) -> Lanes;
    fn fma(&mut self, x: Lanes, y: Lanes, z: Lanes) -> Lanes;
    fn sqrt(&mut self, x: Lanes) -> Lanes;
    /// To a whole number.
    fn round(&mut self, rounding: Rounding, x: Lanes) -> Lanes;

    fn icmp(&mut self, condition: IntCC, x: Lanes, y: Lanes) -> Lanes;
    fn fcmp(&mut self, condition: FloatCC, x: Lanes, y: Lanes) -> Lanes;
    fn select(&mut self, predicate: Lanes, x: Lanes, y: Lanes) -> Lanes;

    /// Extends 32 bits to 64.
    fn widen(&mut self, x: Lanes, is_signed: bool) -> Lanes;
    /// The low 32 bits of 64.
    fn low(&mut self, x: Lanes) -> Lanes;
    fn high(&mut self, x: Lanes) -> Lanes;
    fn join(&mut self, low: Lanes, high: Lanes) -> Lanes;

    fn double_from_single(&mut self, x: Lanes) -> Lanes;
    fn single_from_double(&mut self, x: Lanes) -> Lanes;
    fn single_from_word(&mut self, x: Lanes, is_signed: bool) -> Lanes;
    /// Truncates and saturates. A NaN gives zero.
    fn word_from_single(&mut self, x: Lanes, is_signed: bool) -> Lanes;
    /// From the low 16 bits. A NaN gives some NaN.
    fn single_from_half(&mut self, x: Lanes) -> Lanes;
    /// Rounds to nearest. A NaN gives anything.
    fn half_from_single(&mut self, x: Lanes) -> Lanes;

    fn constant(&mut self, width: Width, bits: u64) -> Lanes {
        match width {
            Width::Bit => self.bits(Width::Narrow, if bits == 0 { 0 } else { u32::MAX.into() }),
            _ => self.bits(width, bits & width.ty().mask()),
        }
    }

    /// A constant as wide as `x`.
    fn like(&mut self, x: Lanes, bits: u64) -> Lanes {
        self.constant(self.width(x), bits)
    }

    fn and_constant(&mut self, x: Lanes, bits: u64) -> Lanes {
        let bits = self.like(x, bits);
        self.band(x, bits)
    }

    fn xor_constant(&mut self, x: Lanes, bits: u64) -> Lanes {
        let bits = self.like(x, bits);
        self.bxor(x, bits)
    }

    fn bnot(&mut self, x: Lanes) -> Lanes {
        self.xor_constant(x, u64::MAX)
    }

    fn ineg(&mut self, x: Lanes) -> Lanes {
        let zero = self.like(x, 0);
        self.isub(zero, x)
    }
}
