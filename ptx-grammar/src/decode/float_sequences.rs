//! Floating-point forms that are exactly a sequence of simpler instructions.

use warplift_ir::Type::{self, B16, B32, B64, F32, Pred};
use warplift_ir::{Comparison, Compute, FloatMode, FloatOp, IntOp, Op, Operand, Relation};

use super::Decoder;
use super::convert::widening;
use super::operands::Sources;
use crate::error::Result;

/// What a tensor copy fills in beyond the tensor's edge. An H100 knows it with either sign.
const OUT_OF_BOUNDS_NAN: Operand = Operand::Immediate(0x7ff7);

/// `.f32x2`: the operation on each half of 64-bit operands.
pub(super) fn pairs(cx: &mut Decoder, op: FloatOp, mode: FloatMode, arity: usize) -> Result<()> {
    let dest = cx.dest(B64)?;
    let (mut lows, mut highs) = (Sources::new(), Sources::new());
    for pair in cx.sources(&[B64; 3][..arity])? {
        let [low, high] = halves(cx, pair, B64, B32);
        lows.push(low);
        highs.push(high);
    }
    let results = [lows, highs].map(|halves| cx.step(F32, Compute::Float(op, mode), &halves));
    cx.assign(dest, Compute::Pack(B64), &results);
    Ok(())
}

/// `.f32.f16` and `.f32.bf16`: every source but the last is of type `half`, and is widened first.
pub(super) fn mixed(
    cx: &mut Decoder,
    op: FloatOp,
    mode: FloatMode,
    half: Type,
    arity: usize,
) -> Result<()> {
    let (dest, mut sources) = (cx.dest(F32)?, cx.sources(&[half; 2][..arity - 1])?);
    for source in &mut sources {
        *source = cx.step(F32, widening(half), &[*source]);
    }
    sources.push(cx.source(F32)?);
    cx.assign(dest, Compute::Float(op, mode), &sources);
    Ok(())
}

/// `fma.oob`, which gives zero for each element in which a factor is out of bounds.
pub(super) fn bounded_fma(cx: &mut Decoder, mode: FloatMode) -> Result<()> {
    let (dest, sources) = (cx.dest(mode.ty)?, cx.sources(&[mode.ty; 3])?);
    let result = cx.step(mode.ty, Compute::Float(FloatOp::Fma, mode), &sources);
    let values = [sources[0], sources[1], result];
    if mode.ty.bits() == 16 {
        let bounded = unless_out_of_bounds(cx, values);
        cx.assign(dest, Compute::Move(B16), &[bounded]);
    } else {
        let values = values.map(|value| halves(cx, value, B32, B16));
        let bounded = [0, 1].map(|half| unless_out_of_bounds(cx, values.map(|it| it[half])));
        cx.assign(dest, Compute::Pack(B32), &bounded);
    }
    Ok(())
}

fn unless_out_of_bounds(cx: &mut Decoder, [a, b, result]: [Operand; 3]) -> Operand {
    let equal = Compute::Compare(Comparison { relation: Relation::Eq, ty: B16, flushes: false });
    [a, b].into_iter().fold(result, |result, factor| {
        let magnitude = cx.int_step(IntOp::And, B16, &[factor, Operand::Immediate(0x7fff)]);
        let is_outside = cx.step(Pred, equal, &[magnitude, OUT_OF_BOUNDS_NAN]);
        cx.step(B16, Compute::Select(B16), &[Operand::Immediate(0), result, is_outside])
    })
}

fn halves(cx: &mut Decoder, value: Operand, whole: Type, half: Type) -> [Operand; 2] {
    let halves = [cx.temporary(half), cx.temporary(half)];
    cx.emit(Op::Compute(Compute::Unpack(whole)), &halves, &[value]);
    halves.map(Operand::Reg)
}
