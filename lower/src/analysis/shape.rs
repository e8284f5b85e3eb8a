//! How a value differs from lane to lane.

use std::sync::{Arc, LazyLock};

use warplift_ir::Type;

use super::Bits;
use crate::flat::Width;
use crate::lanes::{SLICE, WARP_SIZE};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// No path has written it yet.
    Undefined,
    /// Held as scalars.
    Affine(Affine),
    /// Held lane by lane.
    Varying,
}

/// A base for each group of lanes, plus a constant offset for each lane.
///
/// The base is the value in the group's first lane, whether or not that lane is active. An
/// operation with an affine result is therefore just the scalar operation on the bases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Affine {
    pub pattern: Arc<Pattern>,
    /// What holds for every base.
    pub bits: Bits,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Pattern {
    /// The lanes in a group. Fewer than a warp when rows of a thread block differ by a variable.
    pub group: usize,
    /// Each lane's value less its base, sign-extended from the value's width.
    pub offsets: [i64; WARP_SIZE],
    /// The same, truncated.
    pub low_words: [u32; WARP_SIZE],
    pub least: i64,
    pub greatest: i64,
}

/// The sizes of groups, cheapest first.
pub(crate) const GROUPS: [usize; 3] = [WARP_SIZE, 2 * SLICE, SLICE];

static UNIFORM: LazyLock<Arc<Pattern>> = LazyLock::new(|| Pattern::of(WARP_SIZE, Type::B64, |_| 0));

impl Pattern {
    /// The pattern of some values of type `ty`.
    pub fn of(group: usize, ty: Type, value: impl Fn(usize) -> u64) -> Arc<Pattern> {
        let signed = if ty.bits() == 64 { Type::S64 } else { Type::S32 };
        let values: [u64; WARP_SIZE] = std::array::from_fn(value);
        let offsets: [i64; WARP_SIZE] = std::array::from_fn(|lane| {
            signed.extend(values[lane].wrapping_sub(values[lane - lane % group])).cast_signed()
        });
        let least = offsets.iter().fold(0, |least, &offset| offset.min(least));
        let greatest = offsets.iter().fold(0, |greatest, &offset| offset.max(greatest));
        let low_words = offsets.map(|offset| offset as u32);
        Arc::new(Pattern { group, offsets, low_words, least, greatest })
    }

    /// Whether the lanes of each group are equal.
    pub fn is_flat(&self) -> bool {
        self.least == self.greatest
    }

    /// The distance between the least and the greatest offset.
    pub fn spread(&self) -> u64 {
        self.greatest.abs_diff(self.least)
    }

    /// The first lane of each group.
    pub fn leaders(&self) -> impl Iterator<Item = usize> + use<> {
        (0..WARP_SIZE).step_by(self.group)
    }
}

impl Affine {
    pub fn uniform(bits: Bits) -> Affine {
        Affine { pattern: UNIFORM.clone(), bits }
    }

    pub fn is_uniform(&self) -> bool {
        self.pattern.group == WARP_SIZE && self.pattern.is_flat()
    }

    pub fn as_constant(&self) -> Option<u64> {
        self.bits.as_constant().filter(|_| self.pattern.is_flat())
    }

    /// What holds for the value in a lane.
    fn bits_in(&self, lane: usize, ty: Type) -> Bits {
        self.bits.add(Bits::constant(self.pattern.offsets[lane].cast_unsigned())).truncate(ty)
    }

    /// What holds in every lane.
    pub fn bits_of_lanes(&self, ty: Type) -> Bits {
        (1..WARP_SIZE).fold(self.bits, |bits, lane| bits.join(self.bits_in(lane, ty)))
    }

    /// The same value, with smaller groups.
    pub fn regroup(&self, group: usize, ty: Type) -> Affine {
        if group == self.pattern.group {
            return self.clone();
        }
        let pattern = Pattern::of(group, ty, |lane| self.pattern.offsets[lane].cast_unsigned());
        let bits =
            pattern.leaders().fold(self.bits, |bits, lane| bits.join(self.bits_in(lane, ty)));
        Affine { pattern, bits }
    }

    /// A lane's value if the unknown bits of its base were zero.
    pub fn sample(&self, lane: usize) -> u64 {
        self.bits.min().wrapping_add_signed(self.pattern.offsets[lane])
    }

    /// Whether adding the offsets changes only the bits in `low`, all of which must be known.
    pub fn stays_within(&self, low: u64) -> bool {
        let base = i128::from(self.bits.min() & low);
        let Pattern { least, greatest, .. } = *self.pattern;
        low == u64::MAX
            || (base + i128::from(least) >= 0 && base + i128::from(greatest) <= low.into())
    }

    /// Whether a lane's value may wrap around the range of `ty` when its base does not.
    pub fn may_wrap(&self, ty: Type) -> bool {
        let sign = if ty.is_signed() { 1 << (ty.bits() - 1) } else { 0 };
        let biased = self.bits.xor(Bits::constant(sign));
        i128::from(biased.min()) + i128::from(self.pattern.least) < 0
            || i128::from(biased.max()) + i128::from(self.pattern.greatest) > ty.mask().into()
    }
}

impl Shape {
    pub fn constant(value: u64) -> Shape {
        Shape::Affine(Affine::uniform(Bits::constant(value)))
    }

    pub fn uniform(width: Width) -> Shape {
        Shape::Affine(Affine::uniform(Bits::within(width.ty().mask())))
    }

    /// The tightest shape of the values that some warps hold.
    pub fn fitting(warps: &[[u64; WARP_SIZE]], ty: Type) -> Shape {
        let fit = |group| {
            let pattern = Pattern::of(group, ty, |lane| warps[0][lane]);
            let bases = warps.iter().flat_map(|warp| pattern.leaders().map(|lane| warp[lane]));
            let bits = bases.map(Bits::constant).reduce(Bits::join)?;
            let all_fit = warps.iter().all(|warp| Pattern::of(group, ty, |l| warp[l]) == pattern);
            all_fit.then_some(Shape::Affine(Affine { pattern, bits }))
        };
        GROUPS.into_iter().find_map(fit).unwrap_or(Shape::Varying)
    }

    pub fn affine(&self) -> Option<&Affine> {
        match self {
            Shape::Affine(affine) => Some(affine),
            Shape::Undefined | Shape::Varying => None,
        }
    }

    pub fn is_uniform(&self) -> bool {
        self.affine().is_some_and(Affine::is_uniform)
    }

    pub fn as_constant(&self) -> Option<u64> {
        self.affine()?.as_constant()
    }

    /// The shape that an instruction sees: an undefined register reads as zero.
    pub fn as_read(&self) -> Shape {
        if *self == Shape::Undefined { Shape::constant(0) } else { self.clone() }
    }

    pub fn join(&self, other: &Shape) -> Shape {
        match (self, other) {
            (Shape::Undefined, shape) | (shape, Shape::Undefined) => shape.clone(),
            (Shape::Affine(a), Shape::Affine(b)) if a.pattern == b.pattern => {
                Shape::Affine(Affine { pattern: a.pattern.clone(), bits: a.bits.join(b.bits) })
            }
            _ => Shape::Varying,
        }
    }
}
