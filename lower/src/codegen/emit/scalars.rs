//! Arithmetic for one lane, as Cranelift's instructions.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, Value, types};
use cranelift_frontend::FunctionBuilder;
use warplift_ir::{Rounding, Type};

use super::{Direction, Emitter, Lanes};
use crate::codegen::function::CHECKED;
use crate::codegen::half;
use crate::flat::Width;

pub fn scalar_type(width: Width) -> ir::Type {
    if width == Width::Wide { types::I64 } else { types::I32 }
}

/// A value is an integer or a float, as its last instruction left it, and is cast on demand.
pub struct Scalars<'a, 'f>(pub &'a mut FunctionBuilder<'f>);

impl Scalars<'_, '_> {
    pub fn float_type(width: Width) -> ir::Type {
        if width == Width::Wide { types::F64 } else { types::F32 }
    }

    pub fn cast(&mut self, value: Value, ty: ir::Type) -> Value {
        if self.0.func.dfg.value_type(value) == ty {
            return value;
        }
        self.0.ins().bitcast(ty, MemFlagsData::new(), value)
    }

    pub fn int(&mut self, x: Lanes) -> Value {
        self.cast(x.scalar(), scalar_type(self.width(x)))
    }

    fn float(&mut self, x: Lanes) -> Value {
        self.cast(x.scalar(), Self::float_type(self.width(x)))
    }

    /// A value that is zero when a predicate is: the comparison itself, if one made it.
    pub fn truth(&self, predicate: Value) -> Value {
        let dfg = &self.0.func.dfg;
        match dfg.value_def(predicate).inst().map(|inst| dfg.insts[inst]) {
            Some(ir::InstructionData::Unary { opcode: ir::Opcode::Bmask, arg }) => arg,
            _ => predicate,
        }
    }

    pub fn load(&mut self, ty: Type, pointer: Value, offset: i32) -> Value {
        let ins = self.0.ins();
        match ty.bytes() {
            1 => ins.uload8(types::I32, CHECKED, pointer, offset),
            2 => ins.uload16(types::I32, CHECKED, pointer, offset),
            _ if matches!(ty, Type::F32 | Type::F64) => {
                ins.load(Self::float_type(Width::of(ty)), CHECKED, pointer, offset)
            }
            _ => ins.load(scalar_type(Width::of(ty)), CHECKED, pointer, offset),
        }
    }

    pub fn store(&mut self, ty: Type, x: Lanes, pointer: Value, offset: i32) {
        let value = self.int(x);
        match ty.bytes() {
            1 => self.0.ins().istore8(CHECKED, value, pointer, offset),
            2 => self.0.ins().istore16(CHECKED, value, pointer, offset),
            _ => self.0.ins().store(CHECKED, value, pointer, offset),
        };
    }

    /// Cranelift takes the amount modulo the width.
    fn shift_in_range(&mut self, direction: Direction, x: Lanes, amount: Lanes) -> Lanes {
        let (x, amount) = (self.int(x), self.int(amount));
        Lanes::Scalar(match direction {
            Direction::Left => self.0.ins().ishl(x, amount),
            Direction::Right => self.0.ins().ushr(x, amount),
            Direction::RightSigned => self.0.ins().sshr(x, amount),
        })
    }
}

/// Defines operations that Cranelift has under the same names.
macro_rules! direct {
    ($view:ident: $($name:ident($($arg:ident),+)),+) => {$(
        fn $name(&mut self, $($arg: Lanes),+) -> Lanes {
            $(let $arg = self.$view($arg);)+
            Lanes::Scalar(self.0.ins().$name($($arg),+))
        }
    )+};
}

impl Emitter for Scalars<'_, '_> {
    direct!(int: iadd(x, y), isub(x, y), imul(x, y), iabs(x));
    direct!(int: band(x, y), bor(x, y), bxor(x, y));
    direct!(int: smin(x, y), smax(x, y), umin(x, y), umax(x, y));
    direct!(float: fadd(x, y), fsub(x, y), fmul(x, y), fdiv(x, y), fma(x, y, z), sqrt(x));

    fn width(&self, x: Lanes) -> Width {
        let is_wide = self.0.func.dfg.value_type(x.scalar()).bits() == 64;
        if is_wide { Width::Wide } else { Width::Narrow }
    }

    fn bits(&mut self, width: Width, bits: u64) -> Lanes {
        Lanes::Scalar(self.0.ins().iconst(scalar_type(width), bits.cast_signed()))
    }

    fn wide_product(&mut self, x: Lanes, y: Lanes, is_signed: bool) -> Lanes {
        let (x, y) = (self.widen(x, is_signed), self.widen(y, is_signed));
        self.imul(x, y)
    }

    fn high_product(&mut self, x: Lanes, y: Lanes, is_signed: bool) -> Lanes {
        let product = self.wide_product(x, y, is_signed);
        self.high(product)
    }

    fn shift(&mut self, direction: Direction, x: Lanes, amount: Lanes) -> Lanes {
        let top_bit = self.bits(Width::Narrow, (self.width(x).ty().bits() - 1).into());
        let clamped = self.umin(amount, top_bit);
        let shifted = self.shift_in_range(direction, x, clamped);
        if direction == Direction::RightSigned {
            return shifted;
        }
        let (is_in_range, zero) = (self.icmp(IntCC::Equal, clamped, amount), self.like(x, 0));
        self.select(is_in_range, shifted, zero)
    }

    fn shift_by(&mut self, direction: Direction, x: Lanes, amount: u32) -> Lanes {
        if amount == 0 {
            return x;
        }
        let amount = self.bits(Width::Narrow, amount.into());
        self.shift_in_range(direction, x, amount)
    }

    fn round(&mut self, rounding: Rounding, x: Lanes) -> Lanes {
        let x = self.float(x);
        Lanes::Scalar(match rounding {
            Rounding::Nearest => self.0.ins().nearest(x),
            Rounding::Zero => self.0.ins().trunc(x),
            Rounding::Down => self.0.ins().floor(x),
            Rounding::Up => self.0.ins().ceil(x),
            Rounding::NearestAway => unreachable!("only tf32 rounds ties away"),
        })
    }

    fn icmp(&mut self, condition: IntCC, x: Lanes, y: Lanes) -> Lanes {
        let (x, y) = (self.int(x), self.int(y));
        let truth = self.0.ins().icmp(condition, x, y);
        Lanes::Scalar(self.0.ins().bmask(types::I32, truth))
    }

    fn fcmp(&mut self, condition: FloatCC, x: Lanes, y: Lanes) -> Lanes {
        let (x, y) = (self.float(x), self.float(y));
        let truth = self.0.ins().fcmp(condition, x, y);
        Lanes::Scalar(self.0.ins().bmask(types::I32, truth))
    }

    fn select(&mut self, predicate: Lanes, x: Lanes, y: Lanes) -> Lanes {
        let (holds, x, y) = (self.truth(predicate.scalar()), self.int(x), self.int(y));
        Lanes::Scalar(self.0.ins().select(holds, x, y))
    }

    fn widen(&mut self, x: Lanes, is_signed: bool) -> Lanes {
        let x = self.int(x);
        Lanes::Scalar(match is_signed {
            true => self.0.ins().sextend(types::I64, x),
            false => self.0.ins().uextend(types::I64, x),
        })
    }

    fn low(&mut self, x: Lanes) -> Lanes {
        let x = self.int(x);
        Lanes::Scalar(self.0.ins().ireduce(types::I32, x))
    }

    fn high(&mut self, x: Lanes) -> Lanes {
        let lowered = self.shift_by(Direction::Right, x, 32);
        self.low(lowered)
    }

    fn join(&mut self, low: Lanes, high: Lanes) -> Lanes {
        let (low, high) = (self.widen(low, false), self.widen(high, false));
        let high = self.shift_by(Direction::Left, high, 32);
        self.bor(low, high)
    }

    fn double_from_single(&mut self, x: Lanes) -> Lanes {
        let x = self.float(x);
        Lanes::Scalar(self.0.ins().fpromote(types::F64, x))
    }

    fn single_from_double(&mut self, x: Lanes) -> Lanes {
        let x = self.float(x);
        Lanes::Scalar(self.0.ins().fdemote(types::F32, x))
    }

    fn single_from_word(&mut self, x: Lanes, is_signed: bool) -> Lanes {
        let x = self.int(x);
        Lanes::Scalar(match is_signed {
            true => self.0.ins().fcvt_from_sint(types::F32, x),
            false => self.0.ins().fcvt_from_uint(types::F32, x),
        })
    }

    fn word_from_single(&mut self, x: Lanes, is_signed: bool) -> Lanes {
        let x = self.float(x);
        Lanes::Scalar(match is_signed {
            true => self.0.ins().fcvt_to_sint_sat(types::I32, x),
            false => self.0.ins().fcvt_to_uint_sat(types::I32, x),
        })
    }

    fn single_from_half(&mut self, x: Lanes) -> Lanes {
        half::widen_by_hand(self, x)
    }

    fn half_from_single(&mut self, x: Lanes) -> Lanes {
        half::round_by_hand(self, x)
    }
}
