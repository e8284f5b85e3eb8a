//! Puts blocks in the order in which divergent lanes are scheduled, and marks loops.
//!
//! This is a weak topological order (Bourdoncle, 1993): a block follows all that lead to it other
//! than by a back edge, and each loop is contiguous, even an irreducible one. Running the earliest
//! block that has lanes therefore reconverges them at every join and after every loop.

use rustc_hash::FxHashSet;
use warplift_ir::BlockId;

use super::components::strongly_connected;
use super::{Block, End, Inst, Loop};

pub(super) fn run(mut blocks: Vec<Block>) -> Vec<Block> {
    let mut order = Vec::new();
    let mut pending = strongly_connected([0], |index| successors(blocks[index].end));
    pending.reverse();
    while let Some(component) = pending.pop() {
        let (head, end) = (component[0], blocks[component[0]].end);
        order.push(head);
        if component.len() == 1 && successors(end).all(|next| next != head) {
            continue;
        }
        let polls = component.iter().any(|&index| blocks[index].insts.iter().any(Inst::may_poll));
        blocks[head].heads = Some(if polls { Loop::Polling } else { Loop::Working });
        blocks[head].loop_length = component.len();

        let body: FxHashSet<usize> = component[1..].iter().copied().collect();
        let inside = |end| successors(end).filter(|next| body.contains(next));
        let inner = strongly_connected(inside(end), |index| inside(blocks[index].end));
        pending.extend(inner.into_iter().rev());
    }

    let mut positions = vec![BlockId(0); blocks.len()];
    for (position, &index) in order.iter().enumerate() {
        positions[index] = BlockId::new(position);
    }
    let renumber = |index: usize| {
        let mut block = std::mem::replace(&mut blocks[index], Block::new(Vec::new(), End::Exit));
        block.end.retarget(|id| positions[id.index()]);
        block
    };
    order.into_iter().map(renumber).collect()
}

fn successors(end: End) -> impl Iterator<Item = usize> {
    end.successors().map(BlockId::index)
}
