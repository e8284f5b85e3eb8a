//! Finds what a sample of a launch may leave out.

use std::ops::Range;

use warplift_events::Listing;
use warplift_ir::{Access, CopyOp, Instruction, Op, Operand, Space};

use super::regions::successors;
use crate::program::{Role, Skippable};

/// A run of trips has at least so many instructions, so that later ones reuse what earlier ones load.
const RUN_INSTRUCTIONS: usize = 256;

pub(super) struct Loop {
    blocks: Range<usize>,
    has_inner_loop: bool,
}

pub(super) fn outermost(listing: &Listing) -> Vec<Loop> {
    let mut loops: Vec<Loop> = Vec::new();
    for (last, block) in listing.blocks.iter().enumerate() {
        for head in successors(block).filter(|&to| to <= last) {
            let mut whole = Loop { blocks: head..last + 1, has_inner_loop: false };
            while let Some(part) = loops.pop_if(|it| it.blocks.end > head) {
                whole.has_inner_loop |= part.has_inner_loop || part.blocks.start != head;
                whole.blocks.start = whole.blocks.start.min(part.blocks.start);
            }
            loops.push(whole);
        }
    }
    loops
}

pub(super) fn roles(listing: &Listing, loops: &[Loop]) -> Vec<Role> {
    let mut roles = vec![Role::Outside; listing.blocks.len()];
    for Loop { blocks, has_inner_loop } in loops {
        let length: usize = listing.ptx_instructions[blocks.clone()].iter().map(Vec::len).sum();
        let trips = if *has_inner_loop { 1 } else { RUN_INSTRUCTIONS.div_ceil(length.max(1)) };
        roles[blocks.clone()].fill(Role::Inside);
        roles[blocks.start] = Role::Head { run_bits: trips.next_power_of_two().ilog2() as u8 };
    }
    roles
}

pub(super) fn skippable(listing: &Listing, loops: &[Loop]) -> Skippable {
    let within =
        |blocks: Range<usize>| listing.blocks[blocks].iter().flat_map(|it| &it.instructions);
    let in_loops = || loops.iter().flat_map(|it| within(it.blocks.clone()));
    let all = || within(0..listing.blocks.len());
    let is_global = |access: Access| matches!(access.space, Space::Global | Space::Generic);
    // Older code polls with a plain load and a fence.
    let is_fenced = in_loops().any(|it| matches!(it.op, Op::Fence(_)))
        && in_loops().any(|it| matches!(it.op, Op::Load(access) if is_global(access)));
    let reads_clock = |it: &Instruction| {
        it.sources.iter().any(|it| matches!(it, Operand::Special(it) if it.is_timer()))
    };
    if is_fenced || in_loops().filter_map(observation).any(is_global) || all().any(reads_clock) {
        return Skippable::Nothing;
    }
    let is_signalled = |it: &Instruction| match it.op {
        Op::Copy(op) => !matches!(op, CopyOp::Small { .. }),
        Op::Mbarrier(_) | Op::Fence(_) => true,
        _ => observation(it).is_some(),
    };
    match loops.is_empty() || in_loops().any(is_signalled) {
        true => Skippable::Blocks,
        false => Skippable::BlocksOrTrips,
    }
}

/// The access by which an instruction can see what other warps are doing.
fn observation(instruction: &Instruction) -> Option<Access> {
    match instruction.op {
        Op::Load(access) if access.ordering.is_strong() => Some(access),
        Op::Atomic(_, access) if !instruction.dests.is_empty() => Some(access),
        _ => None,
    }
}
