//! Removes the empty blocks, needless jumps and dead values that flattening leaves.

use rustc_hash::FxHashSet;
use warplift_ir::{BlockId, Reg};

use super::{Action, Block, End, Liveness, predecessors};

pub(super) fn run(blocks: &mut [Block]) {
    skip_empty_blocks(blocks);
    clear_unreachable(blocks);
    merge_chains(blocks);
    remove_dead_values(blocks);
}

fn skip_empty_blocks(blocks: &mut [Block]) {
    // Also bounds the walk around a cycle of empty blocks.
    const LONGEST_CHAIN: usize = 32;
    for index in 0..blocks.len() {
        let mut end = blocks[index].end;
        end.retarget(|target| {
            let forwards = |id: &BlockId| match &blocks[id.index()] {
                Block { insts, end: End::Jump(next), .. } if insts.is_empty() => Some(*next),
                _ => None,
            };
            let chain = std::iter::successors(Some(target), forwards);
            chain.take(LONGEST_CHAIN).last().unwrap_or(target)
        });
        blocks[index].end = match end {
            End::Jump(next) if blocks[next.index()].only_exits() => End::Exit,
            End::Branch { taken, otherwise, .. } if taken == otherwise => End::Jump(taken),
            end => end,
        };
    }
}

fn take(block: &mut Block) -> Block {
    std::mem::replace(block, Block::new(Vec::new(), End::Exit))
}

fn clear_unreachable(blocks: &mut [Block]) {
    let mut is_reached = vec![false; blocks.len()];
    let mut pending = vec![BlockId(0)];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_reached[id.index()], true) {
            pending.extend(blocks[id.index()].end.successors());
        }
    }
    for (block, _) in blocks.iter_mut().zip(is_reached).filter(|(_, is_reached)| !is_reached) {
        take(block);
    }
}

fn merge_chains(blocks: &mut [Block]) {
    let predecessors = predecessors(blocks);
    for index in 0..blocks.len() {
        while let End::Jump(next) = blocks[index].end
            && predecessors[next.index()].len() == 1
        {
            let tail = take(&mut blocks[next.index()]);
            blocks[index].insts.extend(tail.insts);
            blocks[index].end = tail.end;
        }
    }
}

fn remove_dead_values(blocks: &mut [Block]) {
    let liveness = Liveness::new(blocks);
    for (index, block) in blocks.iter_mut().enumerate() {
        let mut live: FxHashSet<Reg> =
            liveness.at_end(BlockId::new(index)).iter().copied().collect();
        block.insts.reverse();
        block.insts.retain_mut(|inst| {
            let is_used = inst.dests.iter().fold(false, |used, dest| live.remove(dest) | used);
            match inst.action {
                Action::Compute(_) | Action::ActiveMask if !is_used => return false,
                // An `atom` whose result is unused is a `red`, which no loop can be waiting on.
                Action::Atomic(..) if !is_used => inst.dests.clear(),
                _ => {}
            }
            live.extend(inst.uses());
            true
        });
        block.insts.reverse();
    }
}
