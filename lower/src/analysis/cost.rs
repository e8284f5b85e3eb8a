//! Weighs a loop's vector code against running its lanes one at a time.
//!
//! The costs are rough counts of host instructions.

use rustc_hash::FxHashSet;
use warplift_ir::{BlockId, Space};

use super::{Analysis, Shape, fits_inline};
use crate::codegen::is_inline;
use crate::flat::{Action, Flat, Inst, Loop, Width, may_alias};

/// Most of this is waiting for the loads, which one lane alone would find in the cache.
const GATHER: u32 = 200;
const SCALAR_ACCESS: u32 = 4;

/// The cost of an instruction for a whole warp.
pub(super) fn of_vector_code(flat: &Flat, inst: &Inst, sources: &[Shape], result: &Shape) -> Cost {
    let cost = |instructions| Cost { instructions, has_gather: false };
    match inst.action {
        Action::Load(access) | Action::Store(access)
            if !fits_inline(&access, &sources[0], flat.memory.lane_stride(access.space)) =>
        {
            Cost { instructions: GATHER, has_gather: true }
        }
        _ if *result != Shape::Varying => cost(1),
        _ if super::result_width(flat, inst) == Width::Wide => cost(16),
        _ => cost(4),
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    instructions: u32,
    has_gather: bool,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        self.instructions += other.instructions;
        self.has_gather |= other.has_gather;
    }
}

impl Analysis {
    /// The most lanes for which the loop that a block heads should run solo, if it ever should.
    pub fn solo_limit(&self, flat: &Flat, head: BlockId) -> Option<u32> {
        const MAX_BLOCKS: usize = 64;
        let blocks: Vec<BlockId> = flat.loop_blocks(head).take(MAX_BLOCKS + 1).collect();
        if flat.watch.is_some()
            || flat.block(head).heads != Some(Loop::Working)
            || blocks.len() > MAX_BLOCKS
        {
            return None;
        }
        // The masked version must find its lanes afterwards as it would have left them itself.
        let holds_all_its_lanes = self.frontier(head).first().is_none_or(|at| !blocks.contains(at));
        let leads_on =
            blocks.iter().flat_map(|&id| flat.block(id).end.successors()).all(|to| to >= head);

        let actions =
            || blocks.iter().flat_map(|&id| &flat.block(id).insts).map(|inst| inst.action);
        // Lanes that take turns must not see one another's stores. Local memory is their own.
        let shared_with_others = |space: &Space| *space != Space::Local;
        let written: FxHashSet<Space> =
            actions().filter_map(|action| action.orders()).filter(shared_with_others).collect();
        let reads_its_stores = (actions().filter_map(|action| action.reads()))
            .any(|read| written.iter().any(|&space| may_alias(space, read)));

        let scalar_cost = |action| match action {
            Action::Compute(op) if is_inline(&op) => Some(1),
            Action::Load(_) | Action::Store(_) => Some(SCALAR_ACCESS),
            _ => None,
        };
        let scalar: u32 = actions().map(scalar_cost).sum::<Option<u32>>()?;
        let mut vector = Cost::default();
        blocks.iter().for_each(|id| vector += self.costs[id.index()]);
        (holds_all_its_lanes && leads_on && !reads_its_stores && vector.has_gather)
            .then(|| vector.instructions / (scalar + 1))
    }
}
