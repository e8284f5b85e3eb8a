//! `atom` and `red` (PTX manual, sections 9.7.13.5 and 9.7.13.6).

use warplift_ir::AtomicOp::{self, *};
use warplift_ir::Type::{self, *};
use warplift_ir::{Access, Op, Ordering, Reg, Scope, Space};

use super::address::Address;
use super::memory::cache_policy;
use super::modifiers::{Choices, SCOPES};
use super::operands::Fit;
use super::{Decoder, mbarrier};
use crate::error::Result;
use crate::syntax::operand::{Arg, Form};
use crate::types::WORDS_AND_LONGS;

const HALVES: &[Type] = &[F16, BF16, F16x2, BF16x2];

/// `red` has all but the last two.
#[rustfmt::skip]
const OPERATIONS: &Choices<AtomicOp> = &[
    ("add", Add), ("min", Min), ("max", Max), ("inc", Inc), ("dec", Dec),
    ("and", And), ("or", Or), ("xor", Xor), ("exch", Exch), ("cas", Cas),
];

pub(super) const REDUCTIONS: &Choices<AtomicOp> = OPERATIONS.split_at(OPERATIONS.len() - 2).0;

/// `red` has the first two.
const ORDERINGS: &Choices<fn(Scope) -> Ordering> = &[
    ("relaxed", Ordering::Relaxed),
    ("release", Ordering::Release),
    ("acquire", Ordering::Acquire),
    ("acq_rel", Ordering::AcquireRelease),
];

pub(super) fn atom(cx: &mut Decoder) -> Result<()> {
    let op = cx.one_of(OPERATIONS)?;
    let access = access(cx, op, ORDERINGS)?;
    let dests = if let [Arg { form: Form::Sink, .. }, rest @ ..] = cx.args {
        cx.args = rest;
        (0..access.count).map(|_| cx.temporary(access.ty)).collect()
    } else {
        cx.dest_vector(access.ty, access.count, Fit::Exact)?
    };
    update(cx, op, access, &dests)
}

pub(super) fn red(cx: &mut Decoder) -> Result<()> {
    let op = cx.one_of(REDUCTIONS)?;
    if cx.take("async") {
        return if cx.take("release") { red_global(cx, op) } else { mbarrier::red_async(cx, op) };
    }
    let access = access(cx, op, &ORDERINGS[..2])?;
    update(cx, op, access, &[])
}

/// `red.async` to global memory, which is complete at once.
fn red_global(cx: &mut Decoder, op: AtomicOp) -> Result<()> {
    cx.take("mmio");
    let (ordering, space) = (Ordering::Release(cx.one_of(SCOPES)?), cx.space(&[Space::Global]));
    let ty = cx.ty(&[mbarrier::remote_reduction_types(op)])?;
    update(cx, op, Access { space, ty, count: 1, offset: 0, ordering }, &[])
}

/// The access that the modifiers describe, before its address is known.
fn access(
    cx: &mut Decoder,
    op: AtomicOp,
    orderings: &Choices<fn(Scope) -> Ordering>,
) -> Result<Access> {
    let scope = cx.choice(SCOPES).unwrap_or(Scope::Gpu);
    let ordering = cx.choice(orderings).unwrap_or(Ordering::Relaxed)(scope);
    let lanes = cx.lanes();
    let space = cx.space(if lanes == 1 {
        &[Space::Global, Space::Shared, Space::Cluster]
    } else {
        &[Space::Global]
    });
    let (ty, count) = match (op, lanes) {
        (Exch | Cas, 1) if cx.take("b128") => (B64, 2),
        (Add, 1) => (cx.ty(&[&[U32, S32, U64, F32, F64], HALVES])?, 1),
        (Min | Max, 1) => (cx.ty(&[WORDS_AND_LONGS])?, 1),
        (Inc | Dec, 1) => (cx.ty(&[&[U32]])?, 1),
        (Cas, 1) => (cx.ty(&[&[B16, B32, B64]])?, 1),
        (And | Or | Xor | Exch, 1) => (cx.ty(&[&[B32, B64]])?, 1),
        (Add, _) => (cx.ty(&[&[F32], HALVES])?, lanes),
        (Min | Max, _) => (cx.ty(&[HALVES])?, lanes),
        _ => return Err(cx.invalid("has no vector form")),
    };
    if HALVES.contains(&ty) {
        cx.require("noftz")?;
    }
    let access = Access { space, ty, count, offset: 0, ordering };
    if access.bytes() > 16 {
        return Err(cx.invalid("updates more than 128 bits"));
    }
    Ok(access)
}

/// For `cas`, all the elements that are compared come before all the new ones.
fn update(cx: &mut Decoder, op: AtomicOp, access: Access, dests: &[Reg]) -> Result<()> {
    let Address { space, base, offset } = cx.address(access.space)?;
    if !matches!(space, Space::Generic | Space::Global | Space::Shared | Space::Cluster) {
        return Err(cx.invalid("needs global or shared memory"));
    }
    let mut sources = cx.source_vector(access.ty, access.count, Fit::Exact)?;
    sources.insert(0, base);
    if op == Cas {
        sources.extend(cx.source_vector(access.ty, access.count, Fit::Exact)?);
    }
    cx.emit(Op::Atomic(op, Access { space, offset, ..access }), dests, &sources);
    cache_policy(cx)
}
