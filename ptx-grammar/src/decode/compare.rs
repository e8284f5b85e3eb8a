//! Comparison and selection (PTX manual, sections 9.7.6 and 9.7.7).

use smallvec::{SmallVec, smallvec};
use warplift_ir::Relation::{self, *};
use warplift_ir::Type::{self, B16, B32, BF16, BF16x2, F16, F16x2, F32, Pred, S16, S32, U16, U32};
use warplift_ir::{Comparison, Compute, IntOp, Op, Operand, Reg};

use super::Decoder;
use super::modifiers::Choices;
use super::operands::Sources;
use crate::error::Result;
use crate::types::{self, SCALARS};

const HALVES: &[Type] = &[F16, BF16, F16x2, BF16x2];
const BOOLEANS: &Choices<IntOp> = &[("and", IntOp::And), ("or", IntOp::Or), ("xor", IntOp::Xor)];

/// Each kind of type takes a run of these.
#[rustfmt::skip]
const RELATIONS: &Choices<Relation> = &[
    ("lo", Lt), ("ls", Le), ("hi", Gt), ("hs", Ge),
    ("eq", Eq), ("ne", Ne),
    ("lt", Lt), ("le", Le), ("gt", Gt), ("ge", Ge),
    ("equ", Equ), ("neu", Neu), ("ltu", Ltu), ("leu", Leu), ("gtu", Gtu), ("geu", Geu),
    ("num", Num), ("nan", Nan),
];

pub(super) fn relations(ty: Type) -> &'static Choices<Relation> {
    match ty {
        _ if ty.is_float() => &RELATIONS[4..],
        _ if ty.is_signed() => &RELATIONS[4..10],
        _ if types::is_untyped(ty) => &RELATIONS[4..6],
        _ => &RELATIONS[..10],
    }
}

fn comparison(cx: &mut Decoder) -> Result<Comparison> {
    let ty = cx.ty(&[SCALARS, HALVES])?;
    let relation = cx.one_of(relations(ty))?;
    Ok(Comparison { relation, ty, flushes: types::can_flush(ty) && cx.take("ftz") })
}

fn is_packed(ty: Type) -> bool {
    matches!(ty, F16x2 | BF16x2)
}

/// Compares into new predicates: one, or one for each half of a packed type.
fn test(cx: &mut Decoder, comparison: Comparison, sources: &[Operand]) -> SmallVec<[Reg; 2]> {
    let mut results = smallvec![cx.temporary(Pred)];
    results.extend(is_packed(comparison.ty).then(|| cx.temporary(Pred)));
    cx.emit(Op::Compute(Compute::Compare(comparison)), &results, sources);
    results
}

/// Takes the boolean operation, if there is one, and its predicate.
fn boolean(cx: &mut Decoder) -> Result<Option<(Compute, Operand)>> {
    cx.choice(BOOLEANS).map(|op| Ok((Compute::Int(op, Pred), cx.source(Pred)?))).transpose()
}

pub(super) fn setp(cx: &mut Decoder) -> Result<()> {
    let comparison = comparison(cx)?;
    let (p, q) = cx.dest_and_predicate(Pred)?;
    let sources = cx.sources(&[comparison.ty; 2])?;
    let mut boolean = boolean(cx)?;
    if boolean.is_none() && q.is_some() == is_packed(comparison.ty) {
        let dests: SmallVec<[Reg; 2]> = [p].into_iter().chain(q).collect();
        cx.emit(Op::Compute(Compute::Compare(comparison)), &dests, &sources);
        return Ok(());
    }
    let results = test(cx, comparison, &sources);
    if q.is_some() {
        cx.protect_guard(p);
        if let Some((_, other)) = boolean.as_mut().filter(|(_, other)| other.reg() == Some(p)) {
            *other = cx.step(Pred, Compute::Move(Pred), &[*other]);
        }
    }
    let second = results.get(1).map_or(Operand::Not(results[0]), |&high| Operand::Reg(high));
    for (dest, value) in [(p, Operand::Reg(results[0]))].into_iter().chain(q.map(|q| (q, second))) {
        match boolean {
            Some((compute, other)) => cx.assign(dest, compute, &[value, other]),
            None => cx.assign(dest, Compute::Move(Pred), &[value]),
        }
    }
    Ok(())
}

pub(super) fn set(cx: &mut Decoder) -> Result<()> {
    let result = cx.ty(&[&[U16, S16, U32, S32, F32], HALVES])?;
    let comparison = comparison(cx)?;
    let truth: u64 = match (result, comparison.ty) {
        (F16x2, F16x2) => 0x3c00,
        (BF16x2, BF16x2) => 0x3f80,
        (U32 | S32, F16x2 | BF16x2) | (U16 | S16, F16 | BF16) => 0xffff,
        (U32 | S32, _) => 0xffff_ffff,
        (F32, ty) if !HALVES.contains(&ty) => 1f32.to_bits().into(),
        (F16, ty) if !is_packed(ty) => 0x3c00,
        (BF16, ty) if !is_packed(ty) => 0x3f80,
        _ => return Err(cx.invalid("cannot give this type of result for this type of source")),
    };
    let ty = if result.bits() == 16 { B16 } else { B32 };
    let (dest, sources) = (cx.dest(ty)?, cx.sources(&[comparison.ty; 2])?);
    let boolean = boolean(cx)?;
    let mut outcomes: Sources =
        test(cx, comparison, &sources).into_iter().map(Operand::Reg).collect();
    if let Some((compute, other)) = boolean {
        outcomes.iter_mut().for_each(|it| *it = cx.step(Pred, compute, &[*it, other]));
    }
    let choice = |outcome| [Operand::Immediate(truth), Operand::Immediate(0), outcome];
    if let [low, high] = outcomes[..] {
        let halves = [low, high].map(|half| cx.step(B16, Compute::Select(B16), &choice(half)));
        cx.assign(dest, Compute::Pack(B32), &halves);
    } else {
        cx.assign(dest, Compute::Select(ty), &choice(outcomes[0]));
    }
    Ok(())
}

pub(super) fn selp(cx: &mut Decoder) -> Result<()> {
    let ty = cx.ty(&[SCALARS])?;
    cx.simple(Compute::Select(ty), ty, &[ty, ty, Pred])
}

pub(super) fn slct(cx: &mut Decoder) -> Result<()> {
    let (ty, tested) = (cx.ty(&[SCALARS])?, cx.ty(&[&[S32, F32]])?);
    let comparison =
        Comparison { relation: Ge, ty: tested, flushes: tested == F32 && cx.take("ftz") };
    let (dest, a, b, c) = (cx.dest(ty)?, cx.source(ty)?, cx.source(ty)?, cx.source(tested)?);
    let picks_a = cx.step(Pred, Compute::Compare(comparison), &[c, Operand::Immediate(0)]);
    cx.assign(dest, Compute::Select(ty), &[a, b, picks_a]);
    Ok(())
}
