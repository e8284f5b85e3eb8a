//! Moves a warp's live registers between the shapes that different code expects.
//!
//! Bases and lanes have separate places in the frame, so writing one form never spoils the other.

use warplift_ir::{BlockId, Reg};

use crate::Code;
use crate::analysis::{Affine, Point, Shape, Version};
use crate::flat::Width;
use crate::frame::Registers;
use crate::lanes::{FULL, SLICE, WARP_SIZE, blend, first_lane, mask_where, per_lane};

/// Writes some lanes of a scalar register out one by one.
#[inline(always)]
fn spread(code: &Code, registers: &mut Registers<'_>, reg: Reg, shape: &Shape, lanes: u32) {
    let Shape::Affine(affine) = shape else { return };
    let (bases, place) = (code.layout.bases(reg), code.layout.place(reg, &Shape::Varying));
    match code.flat.width(reg) {
        Width::Bit => {
            let new: u32 = *registers.get(bases);
            let old: &mut u32 = registers.get_mut(place);
            *old = *old & !lanes | new & lanes;
        }
        Width::Narrow => {
            let values = registers.spread(bases, Width::Narrow, &affine.pattern);
            blend(registers.get_mut(place), &per_lane(|lane| values[lane] as u32), lanes);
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
    let (regs, shapes) = code.analysis(version).live(&code.flat, point);
    regs.iter().zip(shapes).for_each(|(&reg, shape)| spread(code, registers, reg, shape, lanes));
}

/// Gives the live registers the shapes that a version expects, if the values of `lanes` fit them.
pub(super) fn from_lanes(
    code: &Code,
    registers: &mut Registers<'_>,
    version: Version,
    point: Point,
    lanes: u32,
    may_have_changed: impl Fn(Reg) -> bool,
) -> bool {
    let (regs, shapes) = code.analysis(version).live(&code.flat, point);
    regs.iter().zip(shapes).all(|(&reg, shape)| match shape {
        Shape::Affine(affine) if may_have_changed(reg) => {
            gather(code, registers, reg, affine, lanes)
        }
        _ => true,
    })
}

/// Takes a whole warp from the converged version to the masked one at a branch, if that can be.
pub(super) fn to_masked(code: &Code, registers: &mut Registers<'_>, block: BlockId) -> bool {
    let (regs, shapes) = code.analysis(Version::Converged).live(&code.flat, Point::End(block));
    code.spread_on_split(block).is_some_and(|positions| {
        positions.iter().for_each(|&at| spread(code, registers, regs[at], &shapes[at], FULL));
        true
    })
}

/// Finds the bases of a varying register, if its active lanes have an affine shape.
fn gather(
    code: &Code,
    registers: &mut Registers<'_>,
    reg: Reg,
    affine: &Affine,
    lanes: u32,
) -> bool {
    let values = registers.wide(&code.layout.held(&code.flat, reg, &Shape::Varying));
    let (pattern, bits) = (&affine.pattern, code.flat.width(reg).ty().mask());
    let base_by =
        |lane: usize| values[lane].wrapping_sub(pattern.offsets[lane].cast_unsigned()) & bits;
    // A group with no active lane borrows another's base, which keeps its addresses plausible.
    let base_of = |lane: usize| {
        let own = lanes & FULL >> (WARP_SIZE - pattern.group) << (lane - lane % pattern.group);
        base_by(first_lane(if own == 0 { lanes } else { own }))
    };
    let bases: [u64; WARP_SIZE / SLICE] = std::array::from_fn(|slice| base_of(slice * SLICE));
    let misfits = mask_where(|lane| base_by(lane) != bases[lane / SLICE]);
    let fits = misfits & lanes == 0 && bases.iter().all(|&base| affine.bits.admits(base));
    if fits {
        write_bases(code, registers, reg, affine, |leader| bases[leader / SLICE]);
    }
    fits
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
        *registers.get_mut(place.of_slice(slice)) = value(slice * SLICE / group * group);
    }
}
