//! Instructions that cannot change a result. They are checked, and leave little behind.

use warplift_ir::Type::{B32, B64, F32, U32};
use warplift_ir::{Compute, Op, Operand, Space};

use super::Decoder;
use crate::error::Result;

fn finish(cx: &mut Decoder) -> Result<()> {
    cx.emit(Op::Hint, &[], &[]);
    Ok(())
}

/// `prefetch` and `prefetchu`.
pub(super) fn prefetch(cx: &mut Decoder) -> Result<()> {
    let space = cx.space(&[Space::Global, Space::Local, Space::Const, Space::Param]);
    cx.one_of(&["L1", "L2", "L2::evict_last", "L2::evict_normal", "tensormap"].map(|it| (it, ())))?;
    cx.address(space)?;
    finish(cx)
}

/// `applypriority` and `discard`. Data that is discarded is undefined, so it may as well stay.
pub(super) fn cache_line(cx: &mut Decoder, level: &str) -> Result<()> {
    let space = cx.space(&[Space::Global]);
    cx.require(level)?;
    cx.address(space)?;
    cx.literal()?;
    finish(cx)
}

/// A policy is opaque, and only cache hints read it, so any value will do.
pub(super) fn createpolicy(cx: &mut Decoder) -> Result<()> {
    cx.ty(&[&[B64]])?;
    let dest = cx.dest(B64)?;
    if cx.take("cvt") {
        cx.require("L2")?;
        cx.source(B64)?;
    } else {
        let priorities =
            ["L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"];
        cx.one_of(&priorities.map(|it| (it, ())))?;
        cx.take_any(&priorities[2..]);
        if cx.one_of(&[("range", true), ("fractional", false)])? {
            let space = cx.space(&[Space::Global]);
            cx.address(space)?;
            cx.sources(&[B32, B32])?;
        } else if !cx.args.is_empty() {
            cx.source(F32)?;
        }
    }
    cx.assign(dest, Compute::Move(B64), &[Operand::Immediate(0)]);
    Ok(())
}

pub(super) fn pmevent(cx: &mut Decoder) -> Result<()> {
    cx.take("mask");
    cx.literal()?;
    finish(cx)
}

/// A kernel starts only after those before it have ended, so there is nothing to wait for.
pub(super) fn griddepcontrol(cx: &mut Decoder) -> Result<()> {
    cx.one_of(&[("launch_dependents", ()), ("wait", ())])?;
    finish(cx)
}

pub(super) fn setmaxnreg(cx: &mut Decoder) -> Result<()> {
    cx.one_of(&[("inc", ()), ("dec", ())])?;
    cx.require("sync")?;
    cx.require("aligned")?;
    cx.ty(&[&[U32]])?;
    cx.literal()?;
    finish(cx)
}
