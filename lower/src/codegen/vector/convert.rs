//! The changes of width and type that take AVX2 several instructions.

use cranelift_codegen::ir::condcodes::FloatCC;
use iced_x86::Code::{self, *};

use super::graph::{Form, Graph, Node};
use crate::codegen::emit::{Direction, Emitter, Lanes};
use crate::flat::Width;

impl Graph<'_> {
    /// Applies an instruction that doubles the width of four lanes.
    pub(super) fn widen_with(&mut self, code: Code, x: Lanes) -> Lanes {
        let halves = [x.narrow(), self.high_half(x.narrow())];
        Lanes::Wide(halves.map(|half| self.apply(Form::Widening, code, &[half])))
    }

    /// One word of each 64-bit lane.
    pub(super) fn alternate_words(&mut self, x: Lanes, choice: u8) -> Lanes {
        let code = VEX_Vshufps_ymm_ymm_ymmm256_imm8;
        let words = self.apply_with(Form::Binary, code, x.vectors(), choice);
        Lanes::Narrow(self.swap_middle(words))
    }

    /// The low one or two bytes of each word, side by side.
    pub(super) fn pack(&mut self, x: Node, bytes: usize) -> Node {
        let source = |byte: usize| (byte % 16 / bytes * 4 + byte % bytes) as u8 % 16;
        let in_halves = self.pick_bytes(x, |byte| Some(source(byte)));
        if bytes == 2 {
            self.swap_middle(in_halves)
        } else {
            self.permute(in_halves, [0, 4, 0, 0, 0, 0, 0, 0])
        }
    }

    fn single(&mut self, value: f32) -> Lanes {
        self.bits(Width::Narrow, value.to_bits().into())
    }

    pub(super) fn single_from_signed(&mut self, x: Lanes) -> Lanes {
        self.each(Form::Unary, VEX_Vcvtdq2ps_ymm_ymmm256, [x])
    }

    /// Each half converts exactly, so only their sum rounds.
    pub(super) fn single_from_unsigned(&mut self, x: Lanes) -> Lanes {
        let halves = [self.shift_by(Direction::Right, x, 16), self.and_constant(x, 0xffff)];
        let ([high, low], scale) =
            (halves.map(|it| self.single_from_signed(it)), self.single(65536.0));
        self.fma(high, scale, low)
    }

    /// Gives the sign bit alone for whatever does not fit.
    fn truncate(&mut self, x: Lanes) -> Lanes {
        self.each(Form::Unary, VEX_Vcvttps2dq_ymm_ymmm256, [x])
    }

    fn reaches(&mut self, x: Lanes, power: i32) -> Lanes {
        let limit = self.single(2f32.powi(power));
        self.fcmp(FloatCC::GreaterThanOrEqual, x, limit)
    }

    pub(super) fn signed_from_single(&mut self, x: Lanes) -> Lanes {
        let (word, overflows) = (self.truncate(x), self.reaches(x, 31));
        let (saturated, is_number) =
            (self.bxor(word, overflows), self.fcmp(FloatCC::Ordered, x, x));
        self.band(saturated, is_number)
    }

    pub(super) fn unsigned_from_single(&mut self, x: Lanes) -> Lanes {
        let (zero, half_range) = (self.single(0.0), self.single(2f32.powi(31)));
        // With a NaN, the maximum is the second operand.
        let x = self.each(Form::Binary, VEX_Vmaxps_ymm_ymm_ymmm256, [x, zero]);
        let (small, excess) = (self.truncate(x), self.fsub(x, half_range));
        let (excess, is_large) =
            (self.truncate(excess), self.shift_by(Direction::RightSigned, small, 31));
        let (excess, overflows) = (self.band(excess, is_large), self.reaches(x, 32));
        let word = self.bor(small, excess);
        self.bor(word, overflows)
    }
}
