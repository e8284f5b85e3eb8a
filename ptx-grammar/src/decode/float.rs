//! Floating-point arithmetic in every precision (PTX manual, sections 9.7.3 to 9.7.5).

use warplift_ir::Type::{self, BF16, BF16x2, F16, F16x2, F32, F64, Pred};
use warplift_ir::{Clamp, Compute, Extremum, FloatClass, FloatMode, FloatOp, Rounding};

use super::modifiers::{Choices, ROUNDINGS};
use super::{Decoder, float_sequences};
use crate::error::Result;
use crate::types::{self, FLOATS};

/// A mode with no modifiers.
fn exact(ty: Type) -> FloatMode {
    FloatMode { ty, rounding: Rounding::Nearest, flushes: false, clamp: Clamp::None }
}

/// Takes a type and, if that type has it, `.ftz`.
fn mode(cx: &mut Decoder, types: &[Type]) -> Result<FloatMode> {
    let ty = cx.ty(&[types])?;
    Ok(FloatMode { flushes: types::can_flush(ty) && cx.take("ftz"), ..exact(ty) })
}

/// The half precisions round only to nearest.
fn roundings(ty: Type) -> &'static Choices<Rounding> {
    if matches!(ty, F32 | F64) { ROUNDINGS } else { &ROUNDINGS[..1] }
}

fn finish(cx: &mut Decoder, op: FloatOp, mode: FloatMode, arity: usize) -> Result<()> {
    cx.simple(Compute::Float(op, mode), mode.ty, &[mode.ty; 3][..arity])
}

/// How `add`, `sub`, `mul` and `fma` hold their operands.
#[derive(Clone, Copy)]
enum Form {
    Plain,
    /// `.f32x2`.
    Pairs,
    /// `.f32.f16` and `.f32.bf16`.
    Mixed(Type),
}

/// The types, `.ftz` and `.sat` of `add`, `sub`, `mul` and `fma`.
fn saturating_mode(cx: &mut Decoder, op: FloatOp) -> Result<(FloatMode, Form)> {
    if cx.take("f32x2") {
        return Ok((FloatMode { flushes: cx.take("ftz"), ..exact(F32) }, Form::Pairs));
    }
    let mut mode = mode(cx, FLOATS)?;
    if types::can_flush(mode.ty) && cx.take("sat") {
        mode.clamp = Clamp::Saturate;
    }
    let may_mix = mode.ty == F32 && !mode.flushes && op != FloatOp::Mul;
    let half = cx.choice(if may_mix { &[("f16", F16), ("bf16", BF16)] } else { &[] });
    Ok((mode, half.map_or(Form::Plain, Form::Mixed)))
}

impl Form {
    fn finish(self, cx: &mut Decoder, op: FloatOp, mode: FloatMode, arity: usize) -> Result<()> {
        match self {
            Form::Plain => finish(cx, op, mode, arity),
            Form::Pairs => float_sequences::pairs(cx, op, mode, arity),
            Form::Mixed(half) => float_sequences::mixed(cx, op, mode, half, arity),
        }
    }
}

/// `add`, `sub` and `mul`.
pub(super) fn arithmetic(cx: &mut Decoder, op: FloatOp) -> Result<()> {
    let (mode, form) = saturating_mode(cx, op)?;
    let rounding = cx.choice(roundings(mode.ty)).unwrap_or(Rounding::Nearest);
    form.finish(cx, op, FloatMode { rounding, ..mode }, 2)
}

pub(super) fn fma(cx: &mut Decoder) -> Result<()> {
    let (mut mode, form) = saturating_mode(cx, FloatOp::Fma)?;
    mode.rounding = cx.one_of(roundings(mode.ty))?;
    if !matches!(mode.ty, F32 | F64) && mode.clamp == Clamp::None && cx.take("relu") {
        mode.clamp = Clamp::Relu;
    }
    if !matches!(mode.ty, F32 | F64) && cx.take("oob") {
        return float_sequences::bounded_fma(cx, mode);
    }
    form.finish(cx, FloatOp::Fma, mode, 3)
}

/// The rounded forms of `div`, `rcp` and `sqrt`.
fn rounded(cx: &mut Decoder, op: FloatOp, mode: FloatMode, arity: usize) -> Result<()> {
    let rounding = cx.one_of(ROUNDINGS)?;
    finish(cx, op, FloatMode { rounding, ..mode }, arity)
}

pub(super) fn div(cx: &mut Decoder) -> Result<()> {
    let mode = mode(cx, &[F32, F64])?;
    let inexact = [("approx", FloatOp::DivApprox), ("full", FloatOp::Div)];
    match cx.choice(if mode.ty == F32 { &inexact } else { &[] }) {
        Some(op) => finish(cx, op, mode, 2),
        None => rounded(cx, FloatOp::Div, mode, 2),
    }
}

pub(super) fn rcp(cx: &mut Decoder) -> Result<()> {
    let mut mode = mode(cx, &[F32, F64])?;
    if !cx.take("approx") {
        // The manual has no `rcp.rn.ftz.f64`. ptxas takes it, and an H100 then flushes nothing.
        cx.take("ftz");
        return rounded(cx, FloatOp::Rcp, mode, 1);
    }
    if mode.ty == F64 {
        cx.require("ftz")?;
        mode.flushes = true;
    }
    finish(cx, FloatOp::RcpApprox, mode, 1)
}

pub(super) fn sqrt(cx: &mut Decoder) -> Result<()> {
    let mode = mode(cx, &[F32, F64])?;
    if mode.ty == F32 && cx.take("approx") {
        return finish(cx, FloatOp::Sqrt, mode, 1);
    }
    rounded(cx, FloatOp::Sqrt, mode, 1)
}

/// `rsqrt`, `sin`, `cos`, `lg2`, `ex2` and `tanh`, which have only `.approx` forms.
pub(super) fn approximation(cx: &mut Decoder, op: FloatOp) -> Result<()> {
    let ty = cx.ty(&[match op {
        FloatOp::Rsqrt => &[F32, F64],
        FloatOp::Exp2 | FloatOp::Tanh => &[F32, F16, F16x2, BF16, BF16x2],
        _ => &[F32],
    }])?;
    cx.require("approx")?;
    let flushes = match (op, ty) {
        (FloatOp::Tanh, _) | (_, F16 | F16x2) => false,
        (_, BF16 | BF16x2) => cx.require("ftz").map(|()| true)?,
        _ => cx.take("ftz"),
    };
    finish(cx, op, FloatMode { flushes, ..exact(ty) }, 1)
}

/// `abs` and `neg`.
pub(super) fn sign(cx: &mut Decoder, op: FloatOp) -> Result<()> {
    let mode = mode(cx, FLOATS)?;
    finish(cx, op, mode, 1)
}

pub(super) fn copysign(cx: &mut Decoder) -> Result<()> {
    let ty = cx.ty(&[&[F32, F64]])?;
    finish(cx, FloatOp::CopySign, exact(ty), 2)
}

/// `min` and `max`, of two values or three.
pub(super) fn extremum(cx: &mut Decoder, op: fn(Extremum) -> FloatOp) -> Result<()> {
    let mode = mode(cx, FLOATS)?;
    let propagates_nan = mode.ty != F64 && cx.take("NaN");
    if mode.ty != F32 || cx.args.len() != 4 {
        let xor_sign_abs = mode.ty != F64 && cx.take("xorsign");
        if xor_sign_abs {
            cx.require("abs")?;
        }
        return finish(cx, op(Extremum { propagates_nan, xor_sign_abs }), mode, 2);
    }
    let (dest, mut values) = (cx.dest(F32)?, cx.sources(&[F32; 3])?);
    if cx.take("abs") {
        for value in &mut values {
            *value = cx.step(F32, Compute::Float(FloatOp::Abs, mode), &[*value]);
        }
    }
    let pick = Compute::Float(op(Extremum { propagates_nan, xor_sign_abs: false }), mode);
    let first_two = cx.step(F32, pick, &values[..2]);
    cx.assign(dest, pick, &[first_two, values[2]]);
    Ok(())
}

pub(super) fn testp(cx: &mut Decoder) -> Result<()> {
    let class = cx.one_of(&[
        ("finite", FloatClass::Finite),
        ("infinite", FloatClass::Infinite),
        ("number", FloatClass::Number),
        ("notanumber", FloatClass::NotANumber),
        ("normal", FloatClass::Normal),
        ("subnormal", FloatClass::Subnormal),
    ])?;
    let ty = cx.ty(&[&[F32, F64]])?;
    cx.simple(Compute::Classify(class, ty), Pred, &[ty])
}
