//! Which registers are live at the ends of each block.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use warplift_ir::{BlockId, Reg};

use super::Block;

/// Sorted lists of registers, for each block.
pub(crate) struct Liveness {
    starts: Vec<Vec<Reg>>,
    ends: Vec<Vec<Reg>>,
}

#[derive(Default)]
struct Mentions {
    /// Blocks that read the register before writing it.
    read: Vec<usize>,
    /// Blocks that branch on it.
    tested: Vec<usize>,
}

impl Liveness {
    /// Walks back from each register's uses, so the work is in step with the size of the answer.
    pub fn new(blocks: &[Block]) -> Liveness {
        let predecessors = predecessors(blocks);
        let mut mentions: BTreeMap<Reg, Mentions> = BTreeMap::new();
        let mut written = FxHashSet::default();
        for (index, block) in blocks.iter().enumerate() {
            for inst in &block.insts {
                for reg in inst.uses().filter(|&reg| !written.contains(&(index, reg))) {
                    mentions.entry(reg).or_default().read.push(index);
                }
                written.extend(inst.dests.iter().map(|&reg| (index, reg)));
            }
            if let Some(predicate) = block.end.predicate() {
                mentions.entry(predicate).or_default().tested.push(index);
            }
        }

        let (mut starts, mut ends) = (vec![vec![]; blocks.len()], vec![vec![]; blocks.len()]);
        for (reg, Mentions { mut read, mut tested }) in mentions {
            let is_new = |list: &mut Vec<Reg>| {
                let is_new = list.last() != Some(&reg);
                list.extend(is_new.then_some(reg));
                is_new
            };
            while !(read.is_empty() && tested.is_empty()) {
                for block in tested.drain(..) {
                    if is_new(&mut ends[block]) && !written.contains(&(block, reg)) {
                        read.push(block);
                    }
                }
                for block in read.drain(..).filter(|&block| is_new(&mut starts[block])) {
                    tested.extend(predecessors[block].iter().map(|id| id.index()));
                }
            }
        }
        Liveness { starts, ends }
    }

    pub fn at_start(&self, block: BlockId) -> &[Reg] {
        &self.starts[block.index()]
    }

    /// What is live after the block's instructions, its branch's predicate included.
    pub fn at_end(&self, block: BlockId) -> &[Reg] {
        &self.ends[block.index()]
    }
}

/// For each block, those that lead to it, once for each edge.
pub(crate) fn predecessors(blocks: &[Block]) -> Vec<Vec<BlockId>> {
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        for next in block.end.successors() {
            predecessors[next.index()].push(BlockId::new(index));
        }
    }
    predecessors
}
