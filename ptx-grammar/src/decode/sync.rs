//! Barriers and warp collectives (PTX manual, section 9.7.13).

use warplift_ir::Type::{self, B32, B64, Pred, U32};
use warplift_ir::{
    Barrier, BarrierKind, Collective, Op, Operand, ReduceOp, Reg, ShuffleMode, VoteMode,
};

use super::operands::Dests;
use super::{Decoder, cluster};
use crate::error::Result;
use crate::types::WORDS;

const BARRIERS_PER_BLOCK: u64 = 16;
const WARP_SIZE: u64 = 32;

pub(super) fn bar(cx: &mut Decoder) -> Result<()> {
    if cx.take("warp") {
        cx.require("sync")?;
        return collective(cx, Collective::Sync, &[], &[]);
    }
    block_barrier(cx, true)
}

pub(super) fn barrier(cx: &mut Decoder) -> Result<()> {
    let is_aligned = cx.take("aligned");
    if cx.take("cluster") { cluster::barrier(cx) } else { block_barrier(cx, is_aligned) }
}

fn block_barrier(cx: &mut Decoder, is_aligned: bool) -> Result<()> {
    use BarrierKind::*;
    cx.take("cta");
    let (kind, result) =
        match cx.one_of(&[("sync", Some(Sync)), ("arrive", Some(Arrive)), ("red", None)])? {
            Some(kind) => (kind, None),
            None => {
                let (kind, ty) = cx.one_of(&[
                    ("popc", (Count, U32)),
                    ("and", (All, Pred)),
                    ("or", (Any, Pred)),
                ])?;
                (kind, Some(cx.ty(&[&[ty]])?))
            }
        };
    let dest = result.map(|ty| cx.dest(ty)).transpose()?;
    let has_count = kind == Arrive || cx.args.len() > 1 + usize::from(dest.is_some());
    let mut sources = cx.sources(if has_count { &[U32, U32] } else { &[U32] })?;
    match sources[..] {
        [Operand::Immediate(BARRIERS_PER_BLOCK..), ..] => {
            return Err(cx.invalid(format_args!("needs a barrier below {BARRIERS_PER_BLOCK}")));
        }
        [_, Operand::Immediate(count)] if count % WARP_SIZE != 0 => {
            return Err(cx.invalid(format_args!("needs a multiple of {WARP_SIZE} threads")));
        }
        _ => {}
    }
    if dest.is_some() {
        sources.push(cx.source(Pred)?);
    }
    cx.emit(Op::Barrier(Barrier { kind, has_count, is_aligned }), dest.as_slice(), &sources);
    Ok(())
}

/// Takes the sources and the member mask of a collective.
fn collective(cx: &mut Decoder, op: Collective, dests: &[Reg], sources: &[Type]) -> Result<()> {
    let mut sources = cx.sources(sources)?;
    sources.push(cx.source(B32)?);
    cx.emit(Op::Collective(op), dests, &sources);
    Ok(())
}

/// `shfl` and `vote` once had no `.sync` and no mask: the active lanes took part.
fn maybe_legacy(cx: &mut Decoder, op: Collective, dests: &[Reg], sources: &[Type]) -> Result<()> {
    if cx.take("sync") {
        return collective(cx, op, dests, sources);
    }
    let module = &cx.body.outline.module;
    if module.target.architecture >= 70 && module.version >= (6, 4) {
        return Err(cx.invalid("needs `.sync` on sm_70 and later"));
    }
    let (mut sources, members) = (cx.sources(sources)?, cx.temporary(B32));
    sources.push(Operand::Reg(members));
    cx.emit(Op::ActiveMask, &[members], &[]);
    cx.emit(Op::Collective(op), dests, &sources);
    Ok(())
}

/// Takes `d` or `d|p`.
fn word_and_predicate(cx: &mut Decoder) -> Result<Dests> {
    let (dest, predicate) = cx.dest_and_predicate(B32)?;
    Ok([dest].into_iter().chain(predicate).collect())
}

pub(super) fn shfl(cx: &mut Decoder) -> Result<()> {
    use ShuffleMode::*;
    let mode = cx.one_of(&[("up", Up), ("down", Down), ("bfly", Bfly), ("idx", Idx)])?;
    cx.ty(&[&[B32]])?;
    let dests = word_and_predicate(cx)?;
    maybe_legacy(cx, Collective::Shuffle(mode), &dests, &[B32; 3])
}

pub(super) fn vote(cx: &mut Decoder) -> Result<()> {
    use VoteMode::*;
    let mode = cx.one_of(&[("all", All), ("any", Any), ("uni", Uni), ("ballot", Ballot)])?;
    let ty = cx.ty(&[&[if mode == Ballot { B32 } else { Pred }]])?;
    let dest = cx.dest(ty)?;
    maybe_legacy(cx, Collective::Vote(mode), &[dest], &[Pred])
}

pub(super) fn match_(cx: &mut Decoder) -> Result<()> {
    cx.require("sync")?;
    let ty = cx.ty(&[&[B32, B64]])?;
    if cx.one_of(&[("all", true), ("any", false)])? {
        let dests = word_and_predicate(cx)?;
        return collective(cx, Collective::MatchAll(ty), &dests, &[ty]);
    }
    let dest = cx.dest(B32)?;
    collective(cx, Collective::MatchAny(ty), &[dest], &[ty])
}

pub(super) fn redux(cx: &mut Decoder) -> Result<()> {
    use ReduceOp::*;
    cx.require("sync")?;
    let op = cx.one_of(&[
        ("add", Add),
        ("min", Min),
        ("max", Max),
        ("and", And),
        ("or", Or),
        ("xor", Xor),
    ])?;
    let ty = cx.ty(&[if matches!(op, Add | Min | Max) { WORDS } else { &[B32] }])?;
    let dest = cx.dest(ty)?;
    collective(cx, Collective::Reduce(op, ty), &[dest], &[ty])
}

pub(super) fn elect(cx: &mut Decoder) -> Result<()> {
    cx.require("sync")?;
    let dests = word_and_predicate(cx)?;
    if dests.len() != 2 {
        return Err(cx.invalid("needs two destinations, as in `d|p`"));
    }
    collective(cx, Collective::Elect, &dests, &[])
}

pub(super) fn activemask(cx: &mut Decoder) -> Result<()> {
    cx.ty(&[&[B32]])?;
    let dest = cx.dest(B32)?;
    cx.emit(Op::ActiveMask, &[dest], &[]);
    Ok(())
}

pub(super) fn nanosleep(cx: &mut Decoder) -> Result<()> {
    cx.ty(&[&[U32]])?;
    let time = cx.source(U32)?;
    cx.emit(Op::Sleep, &[], &[time]);
    Ok(())
}
