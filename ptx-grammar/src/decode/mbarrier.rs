//! `mbarrier` (PTX manual, section 9.7.13.15), and the stores that complete on one.

use warplift_ir::AtomicOp::{self, *};
use warplift_ir::Type::{self, *};
use warplift_ir::{
    Access, GroupOp, MbarrierOp, Op, Operand, Ordering, PhaseName, Reg, Scope, Space,
};

use super::Decoder;
use super::address::Address;
use super::operands::Fit;
use crate::error::Result;
use crate::syntax::operand::{Arg, Form};
use crate::types::{WORDS, WORDS_AND_LONGS};

pub(super) const COMPLETION: &str = "mbarrier::complete_tx::bytes";

const OWN: &[Space] = &[Space::Shared];
const ANY: &[Space] = &[Space::Shared, Space::Cluster];

type Decode = fn(&mut Decoder) -> Result<()>;

pub(super) fn mbarrier(cx: &mut Decoder) -> Result<()> {
    // An arrival may expect bytes too, so its own word must be found first.
    let arrival = cx.choice::<Decode>(&[
        ("arrive", |cx| arrive(cx, MbarrierOp::Arrive)),
        ("arrive_drop", |cx| arrive(cx, MbarrierOp::ArriveAndDrop)),
    ]);
    let decode = match arrival {
        Some(decode) => decode,
        None => cx.one_of::<Decode>(&[
            ("init", init),
            ("inval", inval),
            ("expect_tx", |cx| count_bytes(cx, MbarrierOp::ExpectBytes)),
            ("complete_tx", |cx| count_bytes(cx, MbarrierOp::CompleteBytes)),
            ("test_wait", test),
            ("try_wait", try_wait),
            ("pending_count", pending_count),
        ])?,
    };
    cx.ty(&[&[B64]])?;
    decode(cx)
}

fn address(cx: &mut Decoder, allowed: &[Space]) -> Result<Operand> {
    let space = cx.space(allowed);
    cx.generic_address(space)
}

/// Takes the semantics and the scope. A cluster's threads see all its accesses in order anyway.
fn ordering(cx: &mut Decoder, semantics: &[&str]) {
    cx.take_any(semantics);
    cx.take_any(&["cta", "cluster"]);
}

fn emit(cx: &mut Decoder, op: MbarrierOp, dest: Option<Reg>, sources: &[Operand]) -> Result<()> {
    cx.emit(Op::Mbarrier(op), dest.as_slice(), sources);
    Ok(())
}

fn init(cx: &mut Decoder) -> Result<()> {
    let sources = [address(cx, OWN)?, cx.source(U32)?];
    emit(cx, MbarrierOp::Init, None, &sources)
}

/// An invalid object may hold anything, so it can stay as it is.
fn inval(cx: &mut Decoder) -> Result<()> {
    address(cx, OWN).map(drop)
}

fn count_bytes(cx: &mut Decoder, op: MbarrierOp) -> Result<()> {
    ordering(cx, &["relaxed"]);
    let sources = [address(cx, ANY)?, cx.source(U32)?];
    emit(cx, op, None, &sources)
}

fn arrive(cx: &mut Decoder, op: MbarrierOp) -> Result<()> {
    ordering(cx, &["release", "relaxed"]);
    let state = if let [Arg { form: Form::Sink, .. }, rest @ ..] = cx.args {
        cx.args = rest;
        None
    } else {
        Some(cx.dest(B64)?)
    };
    let address = address(cx, if state.is_some() { OWN } else { ANY })?;
    let mut count = Operand::Immediate(1);
    if cx.take("expect_tx") {
        let bytes = cx.source(U32)?;
        emit(cx, MbarrierOp::ExpectBytes, None, &[address, bytes])?;
    } else if cx.take("noComplete") || !cx.args.is_empty() {
        count = cx.source(U32)?;
    }
    emit(cx, op, state, &[address, count])
}

fn test(cx: &mut Decoder) -> Result<()> {
    ordering(cx, &["acquire", "relaxed"]);
    let (name, ty) =
        if cx.take("parity") { (PhaseName::Parity, U32) } else { (PhaseName::State, B64) };
    let dest = cx.dest(Pred)?;
    let sources = [address(cx, OWN)?, cx.source(ty)?];
    emit(cx, MbarrierOp::Test(name), Some(dest), &sources)
}

/// It may give up at once, whatever time it suggests.
fn try_wait(cx: &mut Decoder) -> Result<()> {
    test(cx)?;
    if cx.args.is_empty() { Ok(()) } else { cx.source(U32).map(drop) }
}

fn pending_count(cx: &mut Decoder) -> Result<()> {
    let (dest, state) = (cx.dest(U32)?, cx.source(B64)?);
    emit(cx, MbarrierOp::PendingCount, Some(dest), &[state])
}

/// `cp.async.mbarrier.arrive`. The copies are done, so it arrives at once. Without `.noinc` that
/// only undoes its own increment.
pub(super) fn arrive_after_copies(cx: &mut Decoder) -> Result<()> {
    cx.require("arrive")?;
    cx.ty(&[&[B64]])?;
    let (op, amount) =
        if cx.take("noinc") { (MbarrierOp::Arrive, 1) } else { (MbarrierOp::ExpectBytes, 0) };
    let sources = [address(cx, OWN)?, Operand::Immediate(amount)];
    cx.emit(Op::Group(GroupOp::Attach), &[], &[]);
    emit(cx, op, None, &sources)
}

/// `st.async` to shared memory.
pub(super) fn st_async(cx: &mut Decoder) -> Result<()> {
    cx.take(COMPLETION);
    cx.take_any(&["weak", "cluster"]);
    let count = cx.choice(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    let ty = cx.ty(&[&[B32, B64, F32, F64], WORDS_AND_LONGS])?;
    write_and_complete(cx, ty, count, Op::Store)
}

/// `red.async` to shared memory.
pub(super) fn red_async(cx: &mut Decoder, op: AtomicOp) -> Result<()> {
    cx.take(COMPLETION);
    cx.require("relaxed")?;
    cx.require("cluster")?;
    let ty = cx.ty(&[remote_reduction_types(op)])?;
    write_and_complete(cx, ty, 1, |access| Op::Atomic(op, access))
}

/// The types on which another block's shared memory can be reduced asynchronously.
pub(super) fn remote_reduction_types(op: AtomicOp) -> &'static [Type] {
    match op {
        Add => &[U32, S32, U64, S64],
        Min | Max => WORDS,
        Inc | Dec => &[U32],
        _ => &[B32],
    }
}

fn write_and_complete(
    cx: &mut Decoder,
    ty: Type,
    count: u8,
    write: impl Fn(Access) -> Op,
) -> Result<()> {
    let named = cx.space(ANY);
    let Address { space, base, offset } = cx.address(named)?;
    let access = Access { space, ty, count, offset, ordering: Ordering::Relaxed(Scope::Cluster) };
    let mut sources = cx.source_vector(ty, count, Fit::Exact)?;
    sources.insert(0, base);
    let completion = [cx.generic_address(named)?, Operand::Immediate(access.bytes().into())];
    cx.emit(write(access), &[], &sources);
    emit(cx, MbarrierOp::CompleteBytes, None, &completion)
}
