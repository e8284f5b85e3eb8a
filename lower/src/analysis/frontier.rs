//! Where a warp's other lanes may be waiting while a block runs.
//!
//! These are the thread frontiers of Diamos et al. (MICRO 2011) for earliest-first scheduling.

use std::collections::BTreeSet;

use warplift_ir::BlockId;

use crate::flat::Flat;

/// For each block, later blocks in order.
pub(crate) struct Frontiers(Vec<BTreeSet<BlockId>>);

impl Frontiers {
    /// The frontiers when only the branches marked in `may_split` can divide a warp.
    pub fn new(flat: &Flat, may_split: &[bool]) -> Frontiers {
        let mut sets = vec![BTreeSet::<BlockId>::new(); flat.blocks.len()];
        let mut pending: BTreeSet<BlockId> =
            flat.block_ids().filter(|id| may_split[id.index()]).collect();
        while let Some(id) = pending.pop_first() {
            let waiting = sets[id.index()].clone();
            let mut run_earliest = |arrivals: &[BlockId]| {
                let mut places = waiting.clone();
                places.extend(arrivals.iter().filter(|&&next| !flat.block(next).only_exits()));
                let Some(earliest) = places.pop_first() else { return };
                if !places.is_subset(&sets[earliest.index()]) {
                    sets[earliest.index()].append(&mut places);
                    pending.insert(earliest);
                }
            };
            // The block may turn out to have no lanes, and is then passed over.
            run_earliest(&[]);
            let successors: Vec<BlockId> = flat.block(id).end.successors().collect();
            let together = if may_split[id.index()] { 2 } else { 1 };
            successors.chunks(together).for_each(run_earliest);
        }
        Frontiers(sets)
    }

    pub fn of(&self, block: BlockId) -> &BTreeSet<BlockId> {
        &self.0[block.index()]
    }
}
