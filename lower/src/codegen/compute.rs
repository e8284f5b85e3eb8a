//! Chooses the inline lowering of an arithmetic instruction, and lowers moves and selects.

use smallvec::{SmallVec, smallvec};
use warplift_ir::{Compute, Type};

use super::emit::{Direction, Emitter, Lanes};
use super::{float, half, integer};
use crate::flat::Width;

/// A source, with what is known about it.
#[derive(Clone, Copy)]
pub(super) struct Arg {
    pub lanes: Lanes,
    pub constant: Option<u64>,
    /// Whether it is an `f32` that cannot be subnormal.
    pub is_flushed: bool,
}

/// Whether an instruction has an inline lowering. The math crate does the others.
pub(crate) fn is_inline(op: &Compute) -> bool {
    match *op {
        Compute::Move(_) | Compute::Pack(_) | Compute::Unpack(_) | Compute::Select(_) => true,
        Compute::Compare(c) => c.ty.is_integer() || matches!(c.ty, Type::F32 | Type::F64),
        Compute::Int(op, ty) => integer::is_inline(op, ty),
        Compute::Float(op, mode) => float::is_inline(op, mode),
        Compute::Convert(c) => integer::converts(c) || float::converts(c) || half::converts(c),
        Compute::Classify(..) => false,
    }
}

/// Lowers an instruction that [`is_inline`] and has `dests` destinations.
pub(super) fn lower(
    e: &mut dyn Emitter,
    op: Compute,
    args: &[Arg],
    dests: usize,
) -> SmallVec<[Lanes; 4]> {
    let arg = |index: usize| args[index].lanes;
    smallvec![match op {
        Compute::Move(_) => arg(0),
        Compute::Select(Type::Pred) => {
            let difference = e.bxor(arg(0), arg(1));
            let change = e.band(difference, arg(2));
            e.bxor(arg(1), change)
        }
        Compute::Select(_) => e.select(arg(2), arg(0), arg(1)),
        Compute::Pack(ty) => pack(e, ty.bits(), args),
        Compute::Unpack(ty) => return unpack(e, ty.bits() / dests as u32, arg(0), dests),
        Compute::Compare(c) if c.ty.is_integer() => integer::compare(e, c, arg(0), arg(1)),
        Compute::Compare(c) => float::compare(e, c, arg(0), arg(1)),
        Compute::Int(warplift_ir::IntOp::AddWithCarry, _) => {
            return integer::add_with_carry(e, arg(0), arg(1), arg(2))[..dests].into();
        }
        Compute::Int(op, ty) => integer::lower(e, op, ty, args),
        Compute::Float(op, mode) => float::lower(e, op, mode, args),
        Compute::Convert(c) if integer::converts(c) => integer::convert(e, c.from, c.to, arg(0)),
        Compute::Convert(c) if half::converts(c) => half::convert(e, c, args),
        Compute::Convert(c) => float::convert(e, c, args[0]),
        Compute::Classify(..) => unreachable!("`testp` is not inline"),
    }]
}

fn pack(e: &mut dyn Emitter, bits: u32, parts: &[Arg]) -> Lanes {
    if let [only] = parts {
        return only.lanes;
    }
    let (low, high) = parts.split_at(parts.len() / 2);
    let (low, high) = (pack(e, bits / 2, low), pack(e, bits / 2, high));
    if bits == 64 {
        return e.join(low, high);
    }
    let high = e.shift_by(Direction::Left, high, bits / 2);
    e.bor(low, high)
}

fn unpack(e: &mut dyn Emitter, bits: u32, whole: Lanes, count: usize) -> SmallVec<[Lanes; 4]> {
    if count == 1 {
        return smallvec![whole];
    }
    if e.width(whole) == Width::Wide {
        let halves = [e.low(whole), e.high(whole)];
        return halves.into_iter().flat_map(|half| unpack(e, bits, half, count / 2)).collect();
    }
    let part = |index| {
        let shifted = e.shift_by(Direction::Right, whole, index * bits);
        e.and_constant(shifted, (1 << bits) - 1)
    };
    (0..count as u32).map(part).collect()
}
