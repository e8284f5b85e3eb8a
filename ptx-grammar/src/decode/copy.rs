//! `cp` (PTX manual, section 9.7.9.25).

use warplift_ir::AtomicOp::{self, *};
use warplift_ir::Space::{self, Cluster, Global, Shared};
use warplift_ir::Type::{self, *};
use warplift_ir::{
    Compute, CopyOp, GroupKind, GroupOp, Op, Operand, Route, TensorCopy, TensorMode,
};

use super::atomic::REDUCTIONS;
use super::memory::cache_policy;
use super::modifiers::Choices;
use super::operands::{Fit, Sources, expected};
use super::{Decoder, mbarrier};
use crate::body::names::Binding;
use crate::error::Result;
use crate::syntax::operand::Form;

const RANKS: &[(&str, u8)] = &[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)];

const LOADS: &Choices<TensorMode> = &[
    ("tile", TensorMode::Tile),
    ("im2col", TensorMode::Im2col),
    ("tile::gather4", TensorMode::Gather),
];
const STORES: &Choices<TensorMode> =
    &[("tile", TensorMode::Tile), ("im2col_no_offs", TensorMode::Im2col)];

pub(super) fn cp(cx: &mut Decoder) -> Result<()> {
    cx.require("async")?;
    let is_bulk = cx.take("bulk");
    let kind = if is_bulk { GroupKind::Bulk } else { GroupKind::Small };
    if cx.take("wait_group") {
        let (is_read, pending) = (is_bulk && cx.take("read"), cx.literal()? as u32);
        let wait =
            if is_read { GroupOp::WaitForReads(pending) } else { GroupOp::Wait(kind, pending) };
        return group(cx, &[wait]);
    }
    if cx.take("commit_group") {
        return group(cx, &[GroupOp::Commit(kind)]);
    }
    if !is_bulk && cx.take("wait_all") {
        return group(cx, &[GroupOp::Commit(kind), GroupOp::Wait(kind, 0)]);
    }
    if !is_bulk {
        return if cx.take("mbarrier") { mbarrier::arrive_after_copies(cx) } else { small(cx) };
    }
    if cx.take("prefetch") {
        return prefetch(cx);
    }
    let reduction = cx.take("reduce").then(|| cx.one_of(REDUCTIONS)).transpose()?;
    if cx.take("tensor") { tensor(cx, reduction) } else { bulk(cx, reduction) }
}

pub(super) fn group(cx: &mut Decoder, steps: &[GroupOp]) -> Result<()> {
    steps.iter().for_each(|&step| cx.emit(Op::Group(step), &[], &[]));
    Ok(())
}

fn small(cx: &mut Decoder) -> Result<()> {
    let sizes = cx.one_of(&[("ca", &[4, 8, 16][..]), ("cg", &[16])])?;
    if (cx.space(&[Shared]), cx.space(&[Global])) != (Shared, Global) {
        return Err(cx.invalid("needs `.shared.global`"));
    }
    cx.take_any(&["L2::64B", "L2::128B", "L2::256B"]);
    let (to, from, bytes) = (cx.address(Shared)?, cx.address(Global)?, cx.literal()?);
    if !sizes.contains(&bytes) {
        return Err(cx.invalid(format_args!("cannot copy {bytes} bytes")));
    }
    let mut read = Operand::Immediate(bytes);
    if cx.args.len() > usize::from(cx.has("L2::cache_hint")) {
        read = match next_type(cx) {
            Some(Pred) => {
                let is_ignored = cx.source(Pred)?;
                cx.step(U32, Compute::Select(U32), &[Operand::Immediate(0), read, is_ignored])
            }
            _ => cx.source(U32)?,
        };
    }
    let op = CopyOp::Small { bytes: bytes as u8, offsets: [to.offset, from.offset] };
    cx.emit(Op::Copy(op), &[], &[to.base, from.base, read]);
    cache_policy(cx)
}

/// The type of the register that the next operand names.
fn next_type(cx: &mut Decoder) -> Option<Type> {
    let Form::Reference(reference) = cx.args.first()?.form else { return None };
    let Binding::Register(reg) = cx.body.names.find(reference.name)? else { return None };
    Some(cx.body.names.ty(reg))
}

fn prefetch(cx: &mut Decoder) -> Result<()> {
    cx.require("L2")?;
    cx.require("global")?;
    if cx.take("tensor") {
        let rank = cx.one_of(RANKS)?;
        let mode = mode(cx, rank, LOADS)?;
        map_and_coordinates(cx, rank, mode)?;
        offsets(cx, rank, mode)?;
    } else {
        cx.address(Global)?;
        cx.source(U32)?;
    }
    cx.emit(Op::Hint, &[], &[]);
    cache_policy(cx)
}

/// Takes the destination's space, the source's, and the way in which the copy completes.
fn route(cx: &mut Decoder) -> Result<(Space, Space, Route)> {
    let [to, from] = [(); 2].map(|()| cx.space(&[Global, Shared, Cluster]));
    let route = match (to, from) {
        (Global, Shared) => Route::ToGlobal,
        (Cluster, Global) if cx.take("multicast::cluster") => Route::Multicast,
        (Shared | Cluster, Global) => Route::ToBlock,
        (Cluster, Shared) => Route::BetweenBlocks,
        _ => return Err(cx.invalid("cannot copy between these state spaces")),
    };
    cx.require(if route == Route::ToGlobal { "bulk_group" } else { mbarrier::COMPLETION })?;
    Ok((to, from, route))
}

fn bulk(cx: &mut Decoder, reduction: Option<AtomicOp>) -> Result<()> {
    let (to, from, route) = route(cx)?;
    let reduction = reduction.map(|op| Ok((op, reduced_type(cx, op, to, from)?))).transpose()?;
    let mut sources = vec![cx.generic_address(to)?, cx.generic_address(from)?, cx.source(U32)?];
    if route != Route::ToGlobal {
        sources.push(cx.generic_address(to)?);
    }
    if route == Route::Multicast {
        sources.push(cx.source(B16)?);
    }
    cache_policy(cx)?;
    let mut op = CopyOp::Bulk { route, reduction };
    if (route, reduction) == (Route::ToGlobal, None) && cx.take("cp_mask") {
        sources.push(cx.source(B16)?);
        op = CopyOp::Masked;
    }
    cx.emit(Op::Copy(op), &[], &sources);
    Ok(())
}

fn reduced_type(cx: &mut Decoder, op: AtomicOp, to: Space, from: Space) -> Result<Type> {
    let types: &[Type] = match (to, op) {
        _ if from != Shared => return Err(cx.invalid("needs a source in shared memory")),
        (Cluster, _) => mbarrier::remote_reduction_types(op),
        (_, Add) => &[U32, S32, U64, F32, F64, F16, BF16],
        (_, Min | Max) => &[U32, S32, U64, S64, F16, BF16],
        (_, Inc | Dec) => &[U32],
        _ => &[B32, B64],
    };
    let ty = cx.ty(&[types])?;
    if op == Add && matches!(ty, F16 | BF16) {
        cx.require("noftz")?;
    }
    Ok(ty)
}

fn tensor(cx: &mut Decoder, reduction: Option<AtomicOp>) -> Result<()> {
    let (rank, (to, from, route)) = (cx.one_of(RANKS)?, route(cx)?);
    let is_store = route == Route::ToGlobal;
    let mode = mode(cx, rank, if is_store { STORES } else { LOADS })?;
    if !is_store && (from != Global || reduction.is_some()) {
        return Err(cx.invalid("cannot copy between these state spaces"));
    }
    let mut sources;
    if is_store {
        sources = map_and_coordinates(cx, rank, mode)?;
        sources.insert(0, cx.generic_address(from)?);
    } else {
        sources = Sources::from_elem(cx.generic_address(to)?, 1);
        sources.extend(map_and_coordinates(cx, rank, mode)?);
        let mbarrier = cx.generic_address(to)?;
        sources.extend(offsets(cx, rank, mode)?);
        sources.push(mbarrier);
    }
    if route == Route::Multicast {
        sources.push(cx.source(B16)?);
    }
    let copy = TensorCopy { route, rank, mode, reduction };
    cx.emit(Op::Copy(CopyOp::Tensor(copy)), &[], &sources);
    cache_policy(cx)
}

fn mode(cx: &mut Decoder, rank: u8, modes: &Choices<TensorMode>) -> Result<TensorMode> {
    match cx.choice(modes).unwrap_or(TensorMode::Tile) {
        TensorMode::Im2col if rank < 3 => Err(cx.invalid("needs at least three dimensions")),
        TensorMode::Gather if rank != 2 => Err(cx.invalid("needs two dimensions")),
        mode => Ok(mode),
    }
}

/// Takes `[map, {x, y}]`.
fn map_and_coordinates(cx: &mut Decoder, rank: u8, mode: TensorMode) -> Result<Sources> {
    let arg = cx.arg()?;
    let (map, coordinates) = match &arg.form {
        Form::Address(parts) if parts.len() == 2 => (&parts[0], &parts[1..]),
        _ => return Err(expected("a tensor map and coordinates, as in `[map, {x, y}]`", arg)),
    };
    let map = cx.bracketed(map, Space::Generic)?;
    let later = std::mem::replace(&mut cx.args, coordinates);
    let mut sources =
        cx.source_vector(S32, if mode == TensorMode::Gather { 5 } else { rank }, Fit::Exact)?;
    cx.args = later;
    sources.insert(0, cx.generic(map));
    Ok(sources)
}

fn offsets(cx: &mut Decoder, rank: u8, mode: TensorMode) -> Result<Sources> {
    match mode {
        TensorMode::Im2col => cx.source_vector(U16, rank - 2, Fit::Exact),
        TensorMode::Tile | TensorMode::Gather => Ok(Sources::new()),
    }
}
