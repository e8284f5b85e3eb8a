//! Arithmetic for a slice, as AVX2 instructions.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use iced_x86::Code::{self, *};
use warplift_ir::Rounding;

use super::graph::{Form, Graph, Node};
use crate::codegen::emit::{Direction, Emitter, Lanes};
use crate::flat::Width;
use crate::lanes::SLICE;

/// An instruction for 32-bit lanes, and its counterpart for 64-bit ones.
type Pair = [Code; 2];

impl Graph<'_> {
    /// A constant that differs from lane to lane.
    pub fn lane_constants(&mut self, width: Width, lanes: [u64; SLICE]) -> Lanes {
        if width != Width::Wide {
            return Lanes::Narrow(self.words(lanes.map(|bits| bits as u32)));
        }
        Lanes::Wide(bytemuck::must_cast::<_, [[u32; 8]; 2]>(lanes).map(|half| self.words(half)))
    }

    pub(super) fn zip<const N: usize>(
        &mut self,
        args: [Lanes; N],
        mut op: impl FnMut(&mut Self, [Node; N]) -> Node,
    ) -> Lanes {
        let mut part = |index: usize| op(self, args.map(|arg| arg.vectors()[index]));
        match args[0] {
            Lanes::Wide(_) => Lanes::Wide([part(0), part(1)]),
            _ => Lanes::Narrow(part(0)),
        }
    }

    fn suited(&self, [narrow, wide]: Pair, x: Lanes) -> Code {
        if self.width(x) == Width::Wide { wide } else { narrow }
    }

    pub(super) fn each<const N: usize>(
        &mut self,
        form: Form,
        code: Code,
        args: [Lanes; N],
    ) -> Lanes {
        self.zip(args, |g, nodes| g.apply(form, code, &nodes))
    }

    /// Like [`Emitter::icmp`], but as wide as the sources.
    fn compare(&mut self, condition: IntCC, x: Lanes, y: Lanes) -> Lanes {
        match condition {
            IntCC::Equal => {
                let codes = [VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256];
                self.each(Form::Commutative, self.suited(codes, x), [x, y])
            }
            IntCC::SignedGreaterThan => {
                let codes = [VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256];
                self.each(Form::Binary, self.suited(codes, x), [x, y])
            }
            IntCC::UnsignedGreaterThan => {
                let sign = 1 << (self.width(x).ty().bits() - 1);
                let (x, y) = (self.xor_constant(x, sign), self.xor_constant(y, sign));
                self.compare(IntCC::SignedGreaterThan, x, y)
            }
            IntCC::UnsignedLessThanOrEqual if self.width(x) == Width::Narrow => {
                let least = self.umin(x, y);
                self.compare(IntCC::Equal, least, x)
            }
            IntCC::SignedLessThan | IntCC::UnsignedLessThan | IntCC::UnsignedGreaterThanOrEqual => {
                self.compare(condition.swap_args(), y, x)
            }
            _ => {
                let fails = self.compare(condition.complement(), x, y);
                self.bnot(fails)
            }
        }
    }

    fn as_predicate(&mut self, truth: Lanes) -> Lanes {
        if self.width(truth) == Width::Wide { self.low(truth) } else { truth }
    }

    fn blend(&mut self, truth: Lanes, x: Lanes, y: Lanes) -> Lanes {
        self.each(Form::Binary, VEX_Vblendvps_ymm_ymm_ymmm256_ymm, [y, x, truth])
    }

    /// AVX2 has these for words only.
    fn extremum(&mut self, for_words: Code, is_first: IntCC, x: Lanes, y: Lanes) -> Lanes {
        if self.width(x) == Width::Narrow {
            return self.each(Form::Commutative, for_words, [x, y]);
        }
        let takes_first = self.compare(is_first, x, y);
        self.blend(takes_first, x, y)
    }

    fn signs(&mut self, x: Lanes) -> Lanes {
        let zero = self.like(x, 0);
        self.compare(IntCC::SignedLessThan, x, zero)
    }

    /// AVX2 has no signed shift of 64 bits, so a negative value is inverted around an unsigned one.
    fn shift_signed(&mut self, x: Lanes, shift: impl FnOnce(&mut Self, Lanes) -> Lanes) -> Lanes {
        let signs = self.signs(x);
        let positive = self.bxor(x, signs);
        let shifted = shift(self, positive);
        self.bxor(shifted, signs)
    }

    /// The whole product of the low words of 64-bit parts.
    fn low_product(&mut self, x: Lanes, y: Lanes, is_signed: bool) -> Lanes {
        let code =
            if is_signed { VEX_Vpmuldq_ymm_ymm_ymmm256 } else { VEX_Vpmuludq_ymm_ymm_ymmm256 };
        self.each(Form::Commutative, code, [x, y])
    }

    /// Moves the high word of each 64-bit part down.
    fn lower_odd_words(&mut self, x: Lanes) -> Lanes {
        self.zip([x], |g, x| g.apply_with(Form::Shift, VEX_Vpsrlq_ymm_ymm_imm8, &x, 32))
    }
}

/// Defines operations that are one instruction at either width. Those on floats keep their order,
/// since of two NaNs the host gives the first.
macro_rules! direct {
    ($($name:ident($($arg:ident),*): $form:ident, $narrow:ident, $wide:ident;)+) => {$(
        fn $name(&mut self, x: Lanes, $($arg: Lanes),*) -> Lanes {
            self.each(Form::$form, self.suited([$narrow, $wide], x), [x, $($arg),*])
        }
    )+};
}

impl Emitter for Graph<'_> {
    direct! {
        iadd(y): Commutative, VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256;
        isub(y): Binary, VEX_Vpsubd_ymm_ymm_ymmm256, VEX_Vpsubq_ymm_ymm_ymmm256;
        band(y): Commutative, VEX_Vpand_ymm_ymm_ymmm256, VEX_Vpand_ymm_ymm_ymmm256;
        bor(y): Commutative, VEX_Vpor_ymm_ymm_ymmm256, VEX_Vpor_ymm_ymm_ymmm256;
        bxor(y): Commutative, VEX_Vpxor_ymm_ymm_ymmm256, VEX_Vpxor_ymm_ymm_ymmm256;
        fadd(y): Binary, VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256;
        fsub(y): Binary, VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256;
        fmul(y): Binary, VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256;
        fdiv(y): Binary, VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256;
        sqrt(): Unary, VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256;
    }

    fn width(&self, x: Lanes) -> Width {
        if x.vectors().len() == 2 { Width::Wide } else { Width::Narrow }
    }

    fn bits(&mut self, width: Width, bits: u64) -> Lanes {
        self.lane_constants(width, [bits; SLICE])
    }

    fn imul(&mut self, x: Lanes, y: Lanes) -> Lanes {
        if self.width(x) == Width::Narrow {
            return self.each(Form::Commutative, VEX_Vpmulld_ymm_ymm_ymmm256, [x, y]);
        }
        let (high_x, high_y) = (self.lower_odd_words(x), self.lower_odd_words(y));
        let (first, second) =
            (self.low_product(high_x, y, false), self.low_product(x, high_y, false));
        let middle = self.iadd(first, second);
        let (high, low) =
            (self.shift_by(Direction::Left, middle, 32), self.low_product(x, y, false));
        self.iadd(high, low)
    }

    fn wide_product(&mut self, x: Lanes, y: Lanes, is_signed: bool) -> Lanes {
        let (x, y) = (self.widen(x, is_signed), self.widen(y, is_signed));
        self.low_product(x, y, is_signed)
    }

    fn high_product(&mut self, x: Lanes, y: Lanes, is_signed: bool) -> Lanes {
        let (odd_x, odd_y) = (self.lower_odd_words(x), self.lower_odd_words(y));
        let (even, odd) =
            (self.low_product(x, y, is_signed), self.low_product(odd_x, odd_y, is_signed));
        let both = [self.lower_odd_words(even).narrow(), odd.narrow()];
        let code = VEX_Vpblendd_ymm_ymm_ymmm256_imm8;
        Lanes::Narrow(self.apply_with(Form::Binary, code, &both, 0b1010_1010))
    }

    fn iabs(&mut self, x: Lanes) -> Lanes {
        if self.width(x) == Width::Narrow {
            return self.each(Form::Unary, VEX_Vpabsd_ymm_ymmm256, [x]);
        }
        let signs = self.signs(x);
        let inverted = self.bxor(x, signs);
        self.isub(inverted, signs)
    }

    fn smin(&mut self, x: Lanes, y: Lanes) -> Lanes {
        self.extremum(VEX_Vpminsd_ymm_ymm_ymmm256, IntCC::SignedLessThan, x, y)
    }

    fn smax(&mut self, x: Lanes, y: Lanes) -> Lanes {
        self.extremum(VEX_Vpmaxsd_ymm_ymm_ymmm256, IntCC::SignedGreaterThan, x, y)
    }

    fn umin(&mut self, x: Lanes, y: Lanes) -> Lanes {
        self.extremum(VEX_Vpminud_ymm_ymm_ymmm256, IntCC::UnsignedLessThan, x, y)
    }

    fn umax(&mut self, x: Lanes, y: Lanes) -> Lanes {
        self.extremum(VEX_Vpmaxud_ymm_ymm_ymmm256, IntCC::UnsignedGreaterThan, x, y)
    }

    fn shift(&mut self, direction: Direction, x: Lanes, amount: Lanes) -> Lanes {
        let code = match (direction, self.width(x)) {
            (Direction::Left, Width::Wide) => VEX_Vpsllvq_ymm_ymm_ymmm256,
            (Direction::Left, _) => VEX_Vpsllvd_ymm_ymm_ymmm256,
            (Direction::Right, Width::Wide) => VEX_Vpsrlvq_ymm_ymm_ymmm256,
            (Direction::Right, _) => VEX_Vpsrlvd_ymm_ymm_ymmm256,
            (_, Width::Wide) => {
                return self.shift_signed(x, |g, x| g.shift(Direction::Right, x, amount));
            }
            _ => VEX_Vpsravd_ymm_ymm_ymmm256,
        };
        let amount = if self.width(x) == Width::Wide { self.widen(amount, false) } else { amount };
        self.each(Form::Binary, code, [x, amount])
    }

    fn shift_by(&mut self, direction: Direction, x: Lanes, amount: u32) -> Lanes {
        let code = match (direction, self.width(x)) {
            _ if amount == 0 => return x,
            (Direction::Left, Width::Wide) => VEX_Vpsllq_ymm_ymm_imm8,
            (Direction::Left, _) => VEX_Vpslld_ymm_ymm_imm8,
            (Direction::Right, Width::Wide) => VEX_Vpsrlq_ymm_ymm_imm8,
            (Direction::Right, _) => VEX_Vpsrld_ymm_ymm_imm8,
            (_, Width::Wide) => {
                return self.shift_signed(x, |g, x| g.shift_by(Direction::Right, x, amount));
            }
            _ => VEX_Vpsrad_ymm_ymm_imm8,
        };
        self.zip([x], |g, x| g.apply_with(Form::Shift, code, &x, amount as u8))
    }

    fn fma(&mut self, x: Lanes, y: Lanes, z: Lanes) -> Lanes {
        let (code, to_first, to_second) = match self.width(x) {
            Width::Wide => (
                VEX_Vfmadd231pd_ymm_ymm_ymmm256,
                VEX_Vfmadd132pd_ymm_ymm_ymmm256,
                VEX_Vfmadd213pd_ymm_ymm_ymmm256,
            ),
            _ => (
                VEX_Vfmadd231ps_ymm_ymm_ymmm256,
                VEX_Vfmadd132ps_ymm_ymm_ymmm256,
                VEX_Vfmadd213ps_ymm_ymm_ymmm256,
            ),
        };
        // As in Cranelift's scalar code, the second factor's NaN wins.
        self.each(Form::MultiplyAdd { to_first, to_second }, code, [y, x, z])
    }

    fn round(&mut self, rounding: Rounding, x: Lanes) -> Lanes {
        let mode = match rounding {
            Rounding::Nearest => 0,
            Rounding::Down => 1,
            Rounding::Up => 2,
            Rounding::Zero => 3,
            Rounding::NearestAway => unreachable!("only tf32 rounds ties away"),
        };
        let code = self.suited([VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8], x);
        self.zip([x], |g, x| g.apply_with(Form::Unary, code, &x, mode))
    }

    fn icmp(&mut self, condition: IntCC, x: Lanes, y: Lanes) -> Lanes {
        let truth = self.compare(condition, x, y);
        self.as_predicate(truth)
    }

    fn fcmp(&mut self, condition: FloatCC, x: Lanes, y: Lanes) -> Lanes {
        let test = match condition {
            FloatCC::Equal => 0x0,
            FloatCC::LessThan => 0x1,
            FloatCC::LessThanOrEqual => 0x2,
            FloatCC::Unordered => 0x3,
            FloatCC::NotEqual => 0x4,
            FloatCC::UnorderedOrGreaterThanOrEqual => 0x5,
            FloatCC::UnorderedOrGreaterThan => 0x6,
            FloatCC::Ordered => 0x7,
            FloatCC::UnorderedOrEqual => 0x8,
            FloatCC::UnorderedOrLessThan => 0x9,
            FloatCC::UnorderedOrLessThanOrEqual => 0xa,
            FloatCC::OrderedNotEqual => 0xc,
            FloatCC::GreaterThanOrEqual => 0xd,
            FloatCC::GreaterThan => 0xe,
        };
        let codes = [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8];
        let code = self.suited(codes, x);
        let truth = self.zip([x, y], |g, both| g.apply_with(Form::Binary, code, &both, test));
        self.as_predicate(truth)
    }

    fn select(&mut self, predicate: Lanes, x: Lanes, y: Lanes) -> Lanes {
        let is_wide = self.width(x) == Width::Wide;
        let truth = if is_wide { self.widen(predicate, true) } else { predicate };
        self.blend(truth, x, y)
    }

    fn widen(&mut self, x: Lanes, is_signed: bool) -> Lanes {
        let code = if is_signed { VEX_Vpmovsxdq_ymm_xmmm128 } else { VEX_Vpmovzxdq_ymm_xmmm128 };
        self.widen_with(code, x)
    }

    fn low(&mut self, x: Lanes) -> Lanes {
        self.alternate_words(x, 0b10_00_10_00)
    }

    fn high(&mut self, x: Lanes) -> Lanes {
        self.alternate_words(x, 0b11_01_11_01)
    }

    fn join(&mut self, low: Lanes, high: Lanes) -> Lanes {
        let (low, high) = (self.swap_middle(low.narrow()), self.swap_middle(high.narrow()));
        let codes = [VEX_Vpunpckldq_ymm_ymm_ymmm256, VEX_Vpunpckhdq_ymm_ymm_ymmm256];
        Lanes::Wide(codes.map(|code| self.binary(code, low, high)))
    }

    fn double_from_single(&mut self, x: Lanes) -> Lanes {
        self.widen_with(VEX_Vcvtps2pd_ymm_xmmm128, x)
    }

    fn single_from_double(&mut self, x: Lanes) -> Lanes {
        let halves = self.each(Form::Narrowing, VEX_Vcvtpd2ps_xmm_ymmm256, [x]);
        Lanes::Narrow(self.halves(halves.vectors()[0], halves.vectors()[1]))
    }

    fn single_from_word(&mut self, x: Lanes, is_signed: bool) -> Lanes {
        if is_signed { self.single_from_signed(x) } else { self.single_from_unsigned(x) }
    }

    fn word_from_single(&mut self, x: Lanes, is_signed: bool) -> Lanes {
        if is_signed { self.signed_from_single(x) } else { self.unsigned_from_single(x) }
    }

    fn single_from_half(&mut self, x: Lanes) -> Lanes {
        let packed = self.pack(x.narrow(), 2);
        Lanes::Narrow(self.apply(Form::Widening, VEX_Vcvtph2ps_ymm_xmmm128, &[packed]))
    }

    fn half_from_single(&mut self, x: Lanes) -> Lanes {
        let packed = self.apply_with(Form::Extract, VEX_Vcvtps2ph_xmmm128_ymm_imm8, x.vectors(), 0);
        Lanes::Narrow(self.apply(Form::Widening, VEX_Vpmovzxwd_ymm_xmmm128, &[packed]))
    }
}
