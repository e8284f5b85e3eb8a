//! Moves a warp's live registers between the shapes that different code expects.
//!
//! Bases and lanes have separate places in the frame, so writing one form never spoils the other.

use warplift_ir::Reg;

use crate::Code;
use crate::analysis::{Affine, Pattern, Point, Shape, Version};
use crate::flat::Width;
use crate::frame::Registers;
use crate::lanes::{FULL, SLICE, WARP_SIZE, blend, first_lane, mask_where, per_lane};
use crate::words::with_avx2;

/// Writes some lanes of a scalar register out one by one.
#[inline(always)]
pub(super) fn spread(
    code: &Code,
    registers: &mut Registers<'_>,
    reg: Reg,
    affine: &Affine,
    lanes: u32,
) {
    let (bases, place) = (code.layout.bases(reg), code.layout.place(reg, &Shape::Varying));
    match code.flat.width(reg) {
        Width::Bit => {
            let new: u32 = *registers.get(bases);
            let old: &mut u32 = registers.get_mut(place);
            *old = *old & !lanes | new & lanes;
        }
        Width::Narrow => {
            let bases = registers.bases(bases, Width::Narrow, &affine.pattern);
            let offsets = &affine.pattern.low_words;
            let values = per_lane(|lane| offsets[lane].wrapping_add(bases[lane / SLICE] as u32));
            blend(registers.get_mut(place), &values, lanes);
        }
        Width::Wide => {
            let values = registers.spread(bases, Width::Wide, &affine.pattern);
            blend(registers.get_mut(place), &values, lanes);
        }
    }
}

/// Makes every live register varying, for some lanes that are at a point of a version.
pub(super) fn to_lanes(
    code: &Code,
    registers: &mut Registers<'_>,
    version: Version,
    point: Point,
    lanes: u32,
) {
    some_to_lanes(code, registers, version, point, lanes, |_| true);
}

pub(super) fn some_to_lanes(
    code: &Code,
    registers: &mut Registers<'_>,
    version: Version,
    point: Point,
    lanes: u32,
    is_wanted: impl Fn(Reg) -> bool,
) {
    let (regs, shapes) = code.analysis(version).live(&code.flat, point);
    for (&reg, shape) in regs.iter().zip(shapes).filter(|&(&reg, _)| is_wanted(reg)) {
        if let Shape::Affine(affine) = shape {
            spread(code, registers, reg, affine, lanes);
        }
    }
}

/// Gives the live registers the shapes that a version expects, if the values of `lanes` fit them.
pub(super) fn from_lanes(
    code: &Code,
    registers: &mut Registers<'_>,
    version: Version,
    point: Point,
    lanes: u32,
) -> bool {
    let (regs, shapes) = code.analysis(version).live(&code.flat, point);
    regs.iter().zip(shapes).all(|(&reg, shape)| match shape {
        Shape::Affine(affine) if !code.flat.is_preset(reg) => {
            gather(code, registers, reg, affine, lanes)
        }
        _ => true,
    })
}

/// Takes a whole warp from the converged version to the masked one at a point, if that can be.
pub(super) fn to_masked(code: &Code, registers: &mut Registers<'_>, point: Point) -> bool {
    code.spreads_for_masked(point).is_some_and(|spreads| {
        spreads.iter().for_each(|(reg, affine)| spread(code, registers, *reg, affine, FULL));
        true
    })
}

/// Finds the bases of a varying register, if its active lanes have an affine shape.
pub(super) fn gather(
    code: &Code,
    registers: &mut Registers<'_>,
    reg: Reg,
    affine: &Affine,
    lanes: u32,
) -> bool {
    let held = code.layout.held(&code.flat, reg, &Shape::Varying);
    let bases = with_avx2(
        #[inline(always)]
        || fitting_bases(&registers.wide(&held), affine, held.width().ty().mask(), lanes),
    );
    bases
        .inspect(|bases| write_bases(code, registers, reg, affine, |lane| bases[lane / SLICE]))
        .is_some()
}

/// Each slice's base, for values that have only some `bits`.
#[inline(always)]
fn fitting_bases(
    values: &[u64; WARP_SIZE],
    affine: &Affine,
    bits: u64,
    lanes: u32,
) -> Option<[u64; WARP_SIZE / SLICE]> {
    let Pattern { group, offsets, .. } = &*affine.pattern;
    let implied = per_lane(|lane| values[lane].wrapping_sub(offsets[lane].cast_unsigned()) & bits);
    let mut bases = [0; WARP_SIZE / SLICE];
    for (slice, base) in bases.iter_mut().enumerate() {
        let own = lanes & FULL >> (WARP_SIZE - group) << ((slice * SLICE) & !(group - 1));
        // A group with no active lane borrows another's base, which keeps its addresses plausible.
        *base = implied[first_lane(if own == 0 { lanes } else { own })];
    }
    let misfits = mask_where(|lane| implied[lane] != bases[lane / SLICE]);
    (misfits & lanes == 0 && bases.iter().all(|&base| affine.bits.admits(base))).then_some(bases)
}

/// Sets an affine register from the values of its groups' first lanes.
pub(super) fn write_bases(
    code: &Code,
    registers: &mut Registers<'_>,
    reg: Reg,
    affine: &Affine,
    value: impl Fn(usize) -> u64,
) {
    let place = code.layout.bases(reg);
    if code.flat.width(reg) == Width::Bit {
        *registers.get_mut(place) = if value(0) == 0 { 0 } else { FULL };
        return;
    }
    let group = affine.pattern.group;
    for slice in 0..if group == WARP_SIZE { 1 } else { WARP_SIZE / SLICE } {
        *registers.get_mut(place.of_slice(slice)) = value((slice * SLICE) & !(group - 1));
    }
}
