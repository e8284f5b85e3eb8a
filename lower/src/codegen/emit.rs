//! Operations on a value in some lanes: one scalar, or the 128-bit vectors of a slice.
//!
//! Values of up to 32 bits are `i32` or `f32`. A predicate is an `i32` of all ones or all zeros,
//! except that scalar logic also serves for a mask of 32 lanes.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{
    self, ConstantData, Endianness, InstBuilder, MemFlagsData, Value, types,
};
use cranelift_frontend::FunctionBuilder;
use smallvec::SmallVec;

use crate::flat::Width;
use crate::lanes::SLICE;

const LITTLE_ENDIAN: MemFlagsData = MemFlagsData::new().with_endianness(Endianness::Little);

/// One scalar, two vectors of 32-bit lanes, or four of 64-bit lanes.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    parts: [Value; 4],
    len: usize,
}

impl Lanes {
    pub fn from_fn(len: usize, mut part: impl FnMut(usize) -> Value) -> Lanes {
        let mut parts = [part(0); 4];
        (1..len).for_each(|index| parts[index] = part(index));
        Lanes { parts, len }
    }

    pub fn scalar(value: Value) -> Lanes {
        Lanes::from_fn(1, |_| value)
    }

    pub fn parts(&self) -> &[Value] {
        &self.parts[..self.len]
    }
}

pub(super) fn scalar_type(width: Width) -> ir::Type {
    if width == Width::Wide { types::I64 } else { types::I32 }
}

pub(super) fn vector_type(width: Width) -> ir::Type {
    if width == Width::Wide { types::I64X2 } else { types::I32X4 }
}

/// The vectors in a slice.
pub(super) fn vector_count(width: Width) -> usize {
    SLICE / vector_type(width).lane_count() as usize
}

pub(super) struct Emitter<'a, 'f> {
    pub b: &'a mut FunctionBuilder<'f>,
    pub is_vector: bool,
}

/// Defines operations that Cranelift has for scalars and vectors alike.
macro_rules! lanewise {
    ($view:ident: $($name:ident($($arg:ident),+)),+) => {$(
        pub fn $name(&mut self, $($arg: Lanes),+) -> Lanes {
            let args = [$(self.$view($arg)),+];
            self.zip(args, |b, [$($arg),+]| b.ins().$name($($arg),+))
        }
    )+};
}

impl Emitter<'_, '_> {
    lanewise!(int: iadd(x, y), isub(x, y), imul(x, y), ineg(x), iabs(x));
    lanewise!(int: band(x, y), bor(x, y), bxor(x, y), bnot(x));
    lanewise!(int: smin(x, y), smax(x, y), umin(x, y), umax(x, y));
    lanewise!(float: fadd(x, y), fsub(x, y), fmul(x, y), fdiv(x, y), fma(x, y, z), sqrt(x));
    lanewise!(float: nearest(x), trunc(x), floor(x), ceil(x));

    /// Applies `op` to each part of its arguments, once for parts that are the same values.
    pub fn zip<const N: usize>(
        &mut self,
        args: [Lanes; N],
        mut op: impl FnMut(&mut FunctionBuilder<'_>, [Value; N]) -> Value,
    ) -> Lanes {
        let mut previous = None;
        Lanes::from_fn(args[0].len, |part| {
            let values = args.map(|arg| arg.parts[part]);
            let repeated = previous.filter(|(earlier, _)| *earlier == values);
            previous.insert(repeated.unwrap_or_else(|| (values, op(self.b, values)))).1
        })
    }

    fn type_of(&self, x: Lanes) -> ir::Type {
        self.b.func.dfg.value_type(x.parts[0])
    }

    pub fn width(&self, x: Lanes) -> Width {
        if self.type_of(x).lane_bits() == 64 { Width::Wide } else { Width::Narrow }
    }

    /// The float type that holds a part of the given width.
    pub fn float_type(&self, width: Width) -> ir::Type {
        match (width, self.is_vector) {
            (Width::Wide, true) => types::F64X2,
            (Width::Wide, false) => types::F64,
            (_, true) => types::F32X4,
            (_, false) => types::F32,
        }
    }

    pub fn cast(&mut self, value: Value, ty: ir::Type) -> Value {
        if self.b.func.dfg.value_type(value) == ty {
            return value;
        }
        self.b.ins().bitcast(ty, LITTLE_ENDIAN, value)
    }

    fn view(&mut self, x: Lanes, ty: ir::Type) -> Lanes {
        if self.type_of(x) == ty {
            return x;
        }
        self.zip([x], |b, [x]| b.ins().bitcast(ty, LITTLE_ENDIAN, x))
    }

    pub fn int(&mut self, x: Lanes) -> Lanes {
        self.view(x, self.type_of(x).as_int())
    }

    pub fn float(&mut self, x: Lanes) -> Lanes {
        self.view(x, self.float_type(self.width(x)))
    }

    pub fn constant(&mut self, width: Width, bits: u64) -> Lanes {
        let bits = match width {
            Width::Bit => u64::from(0u32.wrapping_sub(u32::from(bits != 0))),
            _ => bits & width.ty().mask(),
        };
        if !self.is_vector {
            return Lanes::scalar(self.b.ins().iconst(scalar_type(width), bits.cast_signed()));
        }
        let part = self.vector_constant(width, &[bits; 4]);
        Lanes::from_fn(vector_count(width), |_| part)
    }

    /// A constant as wide as `x`.
    pub fn like(&mut self, x: Lanes, bits: u64) -> Lanes {
        self.constant(self.width(x), bits)
    }

    /// One vector, from as many of `lanes` as it holds.
    pub fn vector_constant(&mut self, width: Width, lanes: &[u64]) -> Value {
        let ty = vector_type(width);
        let lane_bytes =
            |lane: &u64| lane.to_le_bytes().into_iter().take(ty.lane_bits() as usize / 8);
        let data: ConstantData = lanes.iter().flat_map(lane_bytes).take(16).collect();
        let constant = self.b.func.dfg.constants.insert(data);
        self.b.ins().vconst(ty, constant)
    }

    pub fn and_constant(&mut self, x: Lanes, bits: u64) -> Lanes {
        let bits = self.like(x, bits);
        self.band(x, bits)
    }

    pub fn xor_constant(&mut self, x: Lanes, bits: u64) -> Lanes {
        let bits = self.like(x, bits);
        self.bxor(x, bits)
    }

    /// Shifts every lane by one amount, which Cranelift takes modulo the width.
    pub fn shift(&mut self, direction: Direction, x: Lanes, amount: Value) -> Lanes {
        let x = self.int(x);
        self.zip([x], |b, [x]| match direction {
            Direction::Left => b.ins().ishl(x, amount),
            Direction::Right => b.ins().ushr(x, amount),
            Direction::RightSigned => b.ins().sshr(x, amount),
        })
    }

    pub fn shift_by(&mut self, direction: Direction, x: Lanes, amount: u32) -> Lanes {
        if amount == 0 {
            return x;
        }
        let amount = self.b.ins().iconst(types::I32, i64::from(amount));
        self.shift(direction, x, amount)
    }

    /// Picks four 32-bit lanes from the eight of two vectors.
    pub fn pick(&mut self, a: Value, b: Value, lanes: [u8; 4]) -> Value {
        let bytes: ConstantData =
            lanes.into_iter().flat_map(|lane| 4 * lane..4 * lane + 4).collect();
        let mask = self.b.func.dfg.immediates.push(bytes);
        let (a, b) = (self.cast(a, types::I8X16), self.cast(b, types::I8X16));
        let picked = self.b.ins().shuffle(a, b, mask);
        self.cast(picked, types::I32X4)
    }

    /// Extends 32 bits to 64.
    pub fn widen(&mut self, x: Lanes, is_signed: bool) -> Lanes {
        let x = self.int(x);
        let len = if self.is_vector { vector_count(Width::Wide) } else { 1 };
        Lanes::from_fn(len, |part| {
            let (ins, whole) = (self.b.ins(), x.parts[part / 2]);
            match (self.is_vector, is_signed, part % 2) {
                (false, true, _) => ins.sextend(types::I64, whole),
                (false, false, _) => ins.uextend(types::I64, whole),
                (true, true, 0) => ins.swiden_low(whole),
                (true, true, _) => ins.swiden_high(whole),
                (true, false, 0) => ins.uwiden_low(whole),
                (true, false, _) => ins.uwiden_high(whole),
            }
        })
    }

    /// The low 32 bits of 64.
    pub fn low(&mut self, x: Lanes) -> Lanes {
        if self.is_vector {
            return self.pick_pairs(x, [0, 2, 4, 6]);
        }
        let x = self.int(x);
        self.zip([x], |b, [x]| b.ins().ireduce(types::I32, x))
    }

    /// The high 32 bits of 64.
    pub fn high(&mut self, x: Lanes) -> Lanes {
        if self.is_vector {
            return self.pick_pairs(x, [1, 3, 5, 7]);
        }
        let x = self.shift_by(Direction::Right, x, 32);
        self.low(x)
    }

    /// Picks the same lanes from each pair of a slice's four vectors.
    pub fn pick_pairs(&mut self, x: Lanes, lanes: [u8; 4]) -> Lanes {
        Lanes::from_fn(2, |part| self.pick(x.parts[2 * part], x.parts[2 * part + 1], lanes))
    }

    /// Joins two 32-bit halves.
    pub fn join(&mut self, low: Lanes, high: Lanes) -> Lanes {
        if self.is_vector {
            return Lanes::from_fn(4, |part| {
                let lanes = [[0, 4, 1, 5], [2, 6, 3, 7]][part % 2];
                let pairs = self.pick(low.parts[part / 2], high.parts[part / 2], lanes);
                self.cast(pairs, types::I64X2)
            });
        }
        let (low, high) = (self.widen(low, false), self.widen(high, false));
        let high = self.shift_by(Direction::Left, high, 32);
        self.bor(low, high)
    }

    pub fn icmp(&mut self, condition: IntCC, x: Lanes, y: Lanes) -> Lanes {
        let args = [self.int(x), self.int(y)];
        let truth = self.zip(args, |b, [x, y]| b.ins().icmp(condition, x, y));
        self.predicate(truth)
    }

    pub fn fcmp(&mut self, condition: FloatCC, x: Lanes, y: Lanes) -> Lanes {
        let args = [self.float(x), self.float(y)];
        let truth = self.zip(args, |b, [x, y]| b.ins().fcmp(condition, x, y));
        self.predicate(truth)
    }

    fn predicate(&mut self, truth: Lanes) -> Lanes {
        match (self.is_vector, self.width(truth)) {
            (false, _) => self.zip([truth], |b, [truth]| b.ins().bmask(types::I32, truth)),
            (true, Width::Wide) => self.low(truth),
            (true, _) => truth,
        }
    }

    /// A value that is zero when a scalar predicate is: the comparison itself, if one made it.
    pub fn truth(&self, predicate: Value) -> Value {
        let dfg = &self.b.func.dfg;
        match dfg.value_def(predicate).inst().map(|inst| dfg.insts[inst]) {
            Some(ir::InstructionData::Unary { opcode: ir::Opcode::Bmask, arg }) => arg,
            _ => predicate,
        }
    }

    pub fn select(&mut self, predicate: Lanes, x: Lanes, y: Lanes) -> Lanes {
        let (x, y) = (self.int(x), self.int(y));
        if !self.is_vector {
            let holds = self.truth(predicate.parts[0]);
            return self.zip([x, y], |b, [x, y]| b.ins().select(holds, x, y));
        }
        let predicate = match self.width(x) {
            Width::Wide => self.join(predicate, predicate),
            _ => predicate,
        };
        self.zip([predicate, x, y], |b, [p, x, y]| b.ins().blendv(p, x, y))
    }

    /// The value in one lane.
    pub fn lane(&mut self, x: Lanes, lane: usize) -> Value {
        let x = self.int(x);
        let count = self.type_of(x).lane_count() as usize;
        match self.is_vector {
            true => self.b.ins().extractlane(x.parts[lane / count], (lane % count) as u8),
            false => x.parts[0],
        }
    }

    /// Does on each lane's scalars what has no vector form. The result is as wide as `args[0]`.
    pub fn scalarized<const N: usize>(
        &mut self,
        args: [Lanes; N],
        op: impl Fn(&mut Emitter<'_, '_>, [Lanes; N]) -> Lanes,
    ) -> Lanes {
        let ty = vector_type(self.width(args[0]));
        let count = ty.lane_count() as usize;
        Lanes::from_fn(args[0].len, |part| {
            let results: SmallVec<[Value; 4]> = (part * count..(part + 1) * count)
                .map(|lane| {
                    let scalars = args.map(|arg| Lanes::scalar(self.lane(arg, lane)));
                    op(&mut Emitter { b: self.b, is_vector: false }, scalars).parts[0]
                })
                .collect();
            let first = self.b.ins().scalar_to_vector(ty, results[0]);
            (1..count)
                .fold(first, |vector, at| self.b.ins().insertlane(vector, results[at], at as u8))
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Left,
    Right,
    RightSigned,
}
