//! The instructions for clusters of blocks.

use warplift_ir::Type::{self, B32, B64, Pred, U32, U64};
use warplift_ir::{
    Access, Barrier, BarrierKind, Compute, MbarrierOp, Op, Operand, Ordering, Space,
};

use super::address::Address;
use super::operands::Fit;
use super::{Decoder, mbarrier};
use crate::error::Result;

/// `barrier.cluster` (PTX manual, section 9.7.13.3).
pub(super) fn barrier(cx: &mut Decoder) -> Result<()> {
    let kind =
        cx.one_of(&[("arrive", BarrierKind::ClusterArrive), ("wait", BarrierKind::ClusterWait)])?;
    cx.take_any(match kind {
        BarrierKind::ClusterArrive => &["release", "relaxed"],
        _ => &["acquire"],
    });
    let number = Operand::Immediate(Barrier::OF_CLUSTER.into());
    cx.emit(Op::Barrier(Barrier { kind, has_count: false, is_aligned: false }), &[], &[number]);
    Ok(())
}

pub(super) fn mapa(cx: &mut Decoder) -> Result<()> {
    let (space, ty) = (cx.space(&[Space::Cluster]), cx.ty(&[&[U32, U64]])?);
    let dest = cx.dest(ty)?;
    let sources = [cluster_address(cx, space, ty)?, cx.source(U32)?];
    if space == Space::Cluster {
        cx.emit(Op::MapToBlock, &[dest], &sources);
    } else {
        let mapped = cx.temporary(U32);
        cx.emit(Op::MapToBlock, &[mapped], &sources);
        cx.emit(Op::ToGeneric(Space::Cluster, ty), &[dest], &[Operand::Reg(mapped)]);
    }
    Ok(())
}

pub(super) fn getctarank(cx: &mut Decoder) -> Result<()> {
    let (space, ty) = (cx.space(&[Space::Cluster]), cx.ty(&[&[U32, U64]])?);
    let (dest, address) = (cx.dest(U32)?, cluster_address(cx, space, ty)?);
    cx.emit(Op::BlockOfAddress, &[dest], &[address]);
    Ok(())
}

/// Takes the value of an address in `space`, and gives it in the cluster's.
fn cluster_address(cx: &mut Decoder, space: Space, ty: Type) -> Result<Operand> {
    if space == Space::Cluster {
        return cx.pointer(space, ty);
    }
    if ty == U32 {
        return Err(cx.mnemonic.unsupported("32-bit generic addresses"));
    }
    let (generic, address) = (cx.source(ty)?, cx.temporary(U32));
    cx.emit(Op::FromGeneric(Space::Cluster, U32), &[address], &[generic]);
    Ok(Operand::Reg(address))
}

/// `clusterlaunchcontrol`. A request to cancel a cluster may fail, and here it always does.
pub(super) fn launch_control(cx: &mut Decoder) -> Result<()> {
    cx.require("b128")?;
    if cx.one_of(&[("try_cancel", true), ("query_cancel", false)])? {
        cx.require("async")?;
        cx.require(mbarrier::COMPLETION)?;
        let space = cx.space(&[Space::Shared]);
        let (Address { space: own, base, offset }, zero) =
            (cx.address(space)?, Operand::Immediate(0));
        let access = Access { space: own, ty: B64, count: 2, offset, ordering: Ordering::Weak };
        let sources = [cx.generic_address(space)?, Operand::Immediate(access.bytes().into())];
        cx.emit(Op::Store(access), &[], &[base, zero, zero]);
        cx.emit(Op::Mbarrier(MbarrierOp::CompleteBytes), &[], &sources);
        return Ok(());
    }
    let (ty, count) = cx.one_of(&[
        ("is_canceled", (Pred, 1)),
        ("get_first_ctaid", (B32, 4)),
        ("get_first_ctaid::x", (B32, 1)),
        ("get_first_ctaid::y", (B32, 1)),
        ("get_first_ctaid::z", (B32, 1)),
    ])?;
    if count == 4 {
        cx.require("v4")?;
    }
    for dest in cx.ty(&[&[ty]]).and_then(|ty| cx.dest_vector(ty, count, Fit::Exact))? {
        cx.protect_guard(dest);
        cx.assign(dest, Compute::Move(ty), &[Operand::Immediate(0)]);
    }
    cx.source_vector(B64, 2, Fit::Exact).map(drop)
}
