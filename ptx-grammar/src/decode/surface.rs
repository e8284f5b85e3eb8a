//! `suld`, `sust` and `sured` (PTX manual, section 9.7.11).
//!
//! All but `sust.p` find an address, and then make a plain access under a guard of their own.

use warplift_ir::Type::{self, B8, B16, B32, B64, Pred, S32, S64, U32, U64};
use warplift_ir::{
    Access, AtomicOp, Boundary, Compute, Guard, IntOp, Op, Operand, Ordering, Reg, Scope, Space,
    Step, SurfaceAccess, TextureOp,
};

use super::Decoder;
use super::modifiers::Choices;
use super::operands::Fit;
use super::texture::{SHAPES, Shape, ZERO, place};
use crate::error::Result;

const BOUNDARIES: &Choices<Boundary> =
    &[("trap", Boundary::Trap), ("clamp", Boundary::Clamp), ("zero", Boundary::Zero)];

/// Whether `x` counts samples and not bytes.
const ADDRESSING: &Choices<bool> = &[("b", false), ("p", true)];

pub(super) fn suld(cx: &mut Decoder) -> Result<()> {
    cx.require("b")?;
    let access = plain(cx, &["ca", "cs"], &["cg", "cv"])?;
    let dests = cx.dest_vector(access.ty, access.count, Fit::OrWider)?;
    let shape = cx.one_of(&SHAPES[..5])?;
    let found = locate(cx, shape, Step::Byte(access.bytes() as u8))?;
    for &dest in &dests {
        cx.assign(dest, Compute::Move(cx.body.names.ty(dest)), &[ZERO]);
    }
    found.emit(cx, Op::Load(access), &dests, &[]);
    Ok(())
}

pub(super) fn sust(cx: &mut Decoder) -> Result<()> {
    if cx.one_of(ADDRESSING)? {
        return store_texel(cx);
    }
    let (access, shape) = (plain(cx, &["wb", "cs"], &["cg", "wt"])?, cx.one_of(&SHAPES[..5])?);
    let found = locate(cx, shape, Step::Byte(access.bytes() as u8))?;
    let values = cx.source_vector(access.ty, access.count, Fit::OrWider)?;
    found.emit(cx, Op::Store(access), &[], &values);
    Ok(())
}

fn store_texel(cx: &mut Decoder) -> Result<()> {
    let (shape, boundary) = (cx.one_of(&SHAPES[..5])?, boundary(cx));
    let (count, ty) = (count(cx), cx.ty(&[&[B32]])?);
    cx.take_any(&["wb", "cs", "cg", "wt"]);
    let mut sources = place(cx, shape, S32)?;
    sources.extend(cx.source_vector(ty, count, Fit::Exact)?);
    sources.resize(9, ZERO);
    let access = SurfaceAccess { geometry: shape.0, step: Step::Texel, boundary };
    cx.emit(Op::Texture(TextureOp::StoreTexel(access)), &[], &sources);
    Ok(())
}

pub(super) fn sured(cx: &mut Decoder) -> Result<()> {
    use AtomicOp::{Add, And, Max, Min, Or};
    let counts_samples = cx.one_of(ADDRESSING)?;
    let op = cx.one_of(&[("add", Add), ("min", Min), ("max", Max), ("and", And), ("or", Or)])?;
    let ty = cx.ty(&[match (counts_samples, op) {
        (_, And | Or) | (true, Add) => &[B32],
        (true, _) => &[B32, B64],
        (false, Add) => &[U32, S32, U64],
        (false, _) => &[U32, S32, U64, S64],
    }])?;
    let (shape, bytes) = (cx.one_of(&SHAPES[..3])?, ty.bytes() as u8);
    let found =
        locate(cx, shape, if counts_samples { Step::Value(bytes) } else { Step::Byte(bytes) })?;
    let value = cx.source(ty)?;
    let reduce = |ty| Op::Atomic(op, global(ty, 1, Ordering::Relaxed(Scope::Sys)));
    if !counts_samples {
        found.emit(cx, reduce(ty), &[], &[value]);
        return Ok(());
    }
    // The surface's format says whether the values are signed.
    let (signed, unsigned) = if ty == B32 { (S32, U32) } else { (S64, U64) };
    for (ty, applies) in
        [(signed, Operand::Reg(found.signed)), (unsigned, Operand::Not(found.signed))]
    {
        let inside = cx.temporary(Pred);
        unguarded(cx, |cx| {
            cx.assign(
                inside,
                Compute::Int(IntOp::And, Pred),
                &[Operand::Reg(found.inside), applies],
            );
        });
        Found { inside, ..found }.emit(cx, reduce(ty), &[], &[value]);
    }
    Ok(())
}

fn count(cx: &mut Decoder) -> u8 {
    cx.choice(&[("v2", 2), ("v4", 4)]).unwrap_or(1)
}

fn boundary(cx: &mut Decoder) -> Boundary {
    cx.choice(BOUNDARIES).unwrap_or(Boundary::Trap)
}

fn global(ty: Type, count: u8, ordering: Ordering) -> Access {
    Access { space: Space::Global, ty, count, offset: 0, ordering }
}

/// Takes the modifiers of an unformatted load or store, given its two kinds of cache operator.
fn plain(cx: &mut Decoder, caching: &[&str], bypassing: &[&str]) -> Result<Access> {
    let is_volatile = !cx.take_any(caching) && cx.take_any(bypassing);
    let ordering = if is_volatile { Ordering::Volatile } else { Ordering::Weak };
    let access = global(cx.ty(&[&[B8, B16, B32, B64]])?, count(cx), ordering);
    if access.bytes() > 16 { Err(cx.invalid("moves more than 128 bits")) } else { Ok(access) }
}

/// The results of [`TextureOp::Locate`].
#[derive(Clone, Copy)]
struct Found {
    address: Reg,
    /// False too where the instruction's own guard is.
    inside: Reg,
    signed: Reg,
}

impl Found {
    fn emit(self, cx: &mut Decoder, op: Op, dests: &[Reg], values: &[Operand]) {
        cx.guard = Some(Guard { predicate: self.inside, negated: false });
        cx.emit(op, dests, &[&[Operand::Reg(self.address)], values].concat());
    }
}

fn locate(cx: &mut Decoder, shape: Shape, step: Step) -> Result<Found> {
    let (boundary, sources) = (boundary(cx), place(cx, shape, S32)?);
    let dests @ [address, inside, signed] = [U64, Pred, Pred].map(|ty| cx.temporary(ty));
    if cx.guard.is_some() {
        unguarded(cx, |cx| cx.assign(inside, Compute::Move(Pred), &[ZERO]));
    }
    let access = SurfaceAccess { geometry: shape.0, step, boundary };
    cx.emit(Op::Texture(TextureOp::Locate(access)), &dests, &sources);
    Ok(Found { address, inside, signed })
}

fn unguarded(cx: &mut Decoder, emit: impl FnOnce(&mut Decoder)) {
    let guard = cx.guard.take();
    emit(cx);
    cx.guard = guard;
}
