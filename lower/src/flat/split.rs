//! Cuts blocks so that each can run its scalar work first.
//!
//! Code generation moves a block's uniform loads ahead of all its side effects, so no load may
//! follow a store that it could see. Lanes can only wait between blocks, so a meeting stands alone,
//! and what a timed warp must wait for comes first.

use warplift_ir::{BlockId, Space};

use super::{Block, End, Inst, may_alias};
use crate::watch::{Watch, is_gate};

/// Bounds a block's scratch memory, and the superlinear costs of allocating its registers.
const MAX_BLOCK_INSTRUCTIONS: usize = 256;

pub(super) fn run(blocks: &mut Vec<Block>, watch: Option<Watch>) {
    let is_awaited = |inst: &Inst| watch == Some(Watch::Timing) && is_gate(inst);
    for index in 0..blocks.len() {
        let (insts, end) = (std::mem::take(&mut blocks[index].insts), blocks[index].end);
        let mut current = index;
        let mut ordered: Vec<Space> = Vec::new();
        for inst in insts {
            let earlier = &blocks[current].insts;
            if !earlier.is_empty()
                && (is_awaited(&inst) || must_start_block(&inst, earlier, &ordered))
            {
                blocks[current].end = End::Jump(BlockId::new(blocks.len()));
                current = blocks.len();
                blocks.push(Block::new(Vec::new(), end));
                ordered.clear();
            }
            ordered.extend(inst.action.orders().filter(|space| !ordered.contains(space)));
            blocks[current].insts.push(inst);
        }
        // Lanes that meet at different instructions must all have somewhere to go next.
        if blocks[current].meeting().is_some() && !matches!(end, End::Jump(_)) {
            blocks[current].end = End::Jump(BlockId::new(blocks.len()));
            blocks.push(Block::new(Vec::new(), end));
        }
    }
}

fn must_start_block(inst: &Inst, earlier: &[Inst], ordered: &[Space]) -> bool {
    let could_see = |read| ordered.iter().any(|&space| may_alias(space, read));
    inst.action.is_meeting()
        || earlier[0].action.is_meeting()
        || inst.action.reads().is_some_and(could_see)
        || earlier.len() >= MAX_BLOCK_INSTRUCTIONS
}
