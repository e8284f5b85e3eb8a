//! The shape of an instruction's results, given the shapes of its sources.

use smallvec::SmallVec;
use warplift_ir::{
    Access, Clamp, Collective, Comparison, Compute, IntOp, ProductPart, Relation, ShuffleMode,
    Space, Type,
};

use super::assumed::assumed_result;
use super::shape::GROUPS;
use super::{Affine, Bits, Pattern, Shape, Version};
use crate::flat::{Action, Width};
use crate::lanes::WARP_SIZE;

/// A 32-bit value spread wider than this would too often fail the guard on its widening.
const MAX_WIDENED_SPREAD: u64 = 1 << 24;

/// The shape of each of an instruction's results, the widest of which has `width`.
pub(crate) fn result_shape(
    action: &Action,
    sources: &[Shape],
    width: Width,
    version: Version,
) -> Shape {
    let all_uniform = || sources.iter().all(Shape::is_uniform);
    let is_uniform = match action {
        Action::Compute(op) => {
            let assumed = || assumed_result(op, sources).filter(|_| version == Version::Converged);
            if let Some(affine) = affine_result(op, sources).or_else(assumed) {
                return Shape::Affine(affine);
            }
            all_uniform() || matches!(op, Compute::Compare(c) if is_unanimous(c, sources))
        }
        Action::Load(access) => {
            all_uniform() && access.space != Space::Local && fits_inline(access, &sources[0], 0)
        }
        Action::Collective(op) => {
            sources.last().is_some_and(Shape::is_uniform) && gives_one_answer(op, sources)
        }
        // Lanes that wait at different barrier instructions leave compiled code first.
        Action::ActiveMask | Action::Barrier(_) => true,
        _ => false,
    };
    if is_uniform { Shape::uniform(width) } else { Shape::Varying }
}

/// The sources that an instruction extends from 32 to 64 bits, and their type.
///
/// An affine result assumes that none of them wraps between lanes, which a guard must check.
pub(crate) fn widened_sources(op: &Compute) -> Option<(usize, Type)> {
    match *op {
        Compute::Int(IntOp::Mul(ProductPart::Wide) | IntOp::Mad(ProductPart::Wide), ty) => {
            (ty.bits() == 32).then_some((2, ty))
        }
        Compute::Convert(c) if is_resize(op) && c.from.bits() < c.to.bits() => Some((1, c.from)),
        _ => None,
    }
}

/// Whether an access can be plain loads or stores at fixed distances from each group's pointer.
///
/// `lane_stride` is how far apart the lanes' copies of the state space are.
pub(crate) fn fits_inline(access: &Access, address: &Shape, lane_stride: u64) -> bool {
    const MAX_DISTANCE: u64 = 1 << 28;
    let Some(Affine { pattern, .. }) = address.affine() else { return false };
    let is_aligned = |offset: i64| offset % i64::from(access.bytes()) == 0;
    pattern.spread() < MAX_DISTANCE
        && access.offset.unsigned_abs() < MAX_DISTANCE
        && is_aligned(lane_stride.cast_signed())
        && pattern.offsets.iter().all(|&offset| is_aligned(offset))
}

pub(super) fn is_word(ty: Type) -> bool {
    ty.is_integer() && ty.bits() >= 32
}

fn is_resize(op: &Compute) -> bool {
    matches!(op, Compute::Convert(c) if is_word(c.from) && is_word(c.to) && c.clamp == Clamp::None)
}

fn gives_one_answer(op: &Collective, sources: &[Shape]) -> bool {
    match op {
        Collective::Vote(_) | Collective::Reduce(..) | Collective::MatchAll(_) => true,
        Collective::Shuffle(ShuffleMode::Idx) => {
            sources[1].is_uniform() && sources[2].as_constant() == Some(WARP_SIZE as u64 - 1)
        }
        _ => false,
    }
}

/// Whether an ordering against a constant cannot fall between two lanes, as in `tid < 64`.
fn is_unanimous(comparison: &Comparison, sources: &[Shape]) -> bool {
    let (Some(a), Some(limit)) = (sources[0].affine(), sources[1].as_constant()) else {
        return false;
    };
    let first_above = match comparison.relation {
        Relation::Lt | Relation::Ge => limit,
        Relation::Le | Relation::Gt => limit.wrapping_add(1),
        _ => return false,
    };
    let below_step = !first_above & first_above.wrapping_sub(1);
    let low = a.bits.low_mask() & below_step & (comparison.ty.mask() >> 1);
    is_word(comparison.ty) && a.pattern.group == WARP_SIZE && a.stays_within(low)
}

fn affine_result(op: &Compute, sources: &[Shape]) -> Option<Affine> {
    let mut sources: SmallVec<[Affine; 3]> =
        sources.iter().map(|shape| shape.affine().cloned()).collect::<Option<_>>()?;
    if let Some((count, ty)) = widened_sources(op) {
        for source in &mut sources[..count] {
            let always_wraps = source.bits.as_constant().is_some() && source.may_wrap(ty);
            if always_wraps || source.pattern.spread() > MAX_WIDENED_SPREAD {
                return None;
            }
            source.bits = source.bits.extend(ty);
        }
    }
    let (op, ty) = match *op {
        Compute::Move(_) => return sources.pop(),
        Compute::Select(_) if sources[0].pattern == sources[1].pattern => {
            let bits = sources[0].bits.join(sources[1].bits);
            return sources[2].is_uniform().then(|| Affine { bits, ..sources[0].clone() });
        }
        Compute::Convert(c) if is_resize(op) => {
            sources.push(Affine::uniform(Bits::constant(0)));
            (IntOp::Add, c.to)
        }
        Compute::Int(op @ (IntOp::Mul(ProductPart::Wide) | IntOp::Mad(ProductPart::Wide)), ty) => {
            (op, ty.doubled().filter(|_| is_word(ty))?)
        }
        Compute::Int(op, ty) if is_word(ty) => (op, ty),
        _ => return None,
    };

    let largest = sources.iter().map(|source| source.pattern.group).min()?;
    GROUPS.into_iter().filter(|&group| group <= largest).find_map(|group| {
        let sources: SmallVec<[Affine; 3]> =
            sources.iter().map(|source| source.regroup(group, ty)).collect();
        let bits = evaluate(op, ty, sources.iter().map(|source| source.bits))?;
        let pattern = if sources.iter().all(|source| source.pattern.is_flat()) {
            sources[0].pattern.clone()
        } else if keeps_offsets_constant(op, ty, &sources) {
            let sample = |lane| sources.iter().map(move |s| Bits::constant(s.sample(lane)));
            Pattern::of(group, ty, |lane| evaluate(op, ty, sample(lane)).map_or(0, Bits::min))
        } else if matches!(op, IntOp::Or | IntOp::Xor) && share_no_bits(&sources, ty) {
            let offset = |index: usize, lane: usize| sources[index].pattern.offsets[lane] as u64;
            Pattern::of(group, ty, |lane| offset(0, lane).wrapping_add(offset(1, lane)))
        } else {
            return None;
        };
        Some(Affine { pattern, bits })
    })
}

/// Whether the differences between lanes' results are the same whatever the unknown bits are.
fn keeps_offsets_constant(op: IntOp, ty: Type, sources: &[Affine]) -> bool {
    let is_constant = |index: usize| sources[index].as_constant().is_some();
    let is_flat = |index: usize| sources[index].pattern.is_flat();
    // Bitwise operations keep the known low bits apart from the rest, if no carry joins them.
    let low = sources.iter().fold(u64::MAX, |low, source| low & source.bits.low_mask());
    let has_no_carry = || sources.iter().all(|source| source.stays_within(low));
    match op {
        IntOp::Add | IntOp::Sub | IntOp::Neg | IntOp::Not => true,
        IntOp::Mul(_) | IntOp::Mad(_) => {
            let is_known = |index: usize| sources[index].bits.as_constant().is_some();
            is_constant(0) || is_constant(1) || (0..2).all(is_flat) || (0..2).all(is_known)
        }
        IntOp::Shl => is_constant(1),
        IntOp::Shr => is_constant(1) && has_no_carry(),
        IntOp::And if is_constant(1) && sources[1].bits.min() & ty.mask() <= low => true,
        IntOp::And | IntOp::Or | IntOp::Xor => has_no_carry(),
        _ => false,
    }
}

fn share_no_bits(sources: &[Affine], ty: Type) -> bool {
    sources[0].bits_of_lanes(ty).max() & sources[1].bits_of_lanes(ty).max() == 0
}

/// The known bits of an operation that can have an affine result. Wide factors are extended already.
fn evaluate(op: IntOp, ty: Type, mut sources: impl Iterator<Item = Bits>) -> Option<Bits> {
    let a = sources.next()?;
    let mut next = || sources.next();
    let unknown = Bits::within(u64::MAX);
    let amount = |bits: Bits| bits.as_constant().filter(|&amount| amount < ty.bits().into());
    let result = match op {
        IntOp::Add => a.add(next()?),
        IntOp::Sub => a.sub(next()?),
        IntOp::Neg => Bits::constant(0).sub(a),
        IntOp::Not => a.not(),
        IntOp::Mul(ProductPart::Low | ProductPart::Wide) => a.mul(next()?),
        IntOp::Mad(ProductPart::Low | ProductPart::Wide) => a.mul(next()?).add(next()?),
        IntOp::And => a.and(next()?),
        IntOp::Or => a.or(next()?),
        IntOp::Xor => a.xor(next()?),
        IntOp::Shl => a.mul(Bits::constant(1 << amount(next()?)?)),
        IntOp::Shr => a.shr(amount(next()?)? as u32, ty),
        IntOp::Min | IntOp::Max | IntOp::Abs => unknown,
        _ => return None,
    };
    Some(result.truncate(ty))
}
