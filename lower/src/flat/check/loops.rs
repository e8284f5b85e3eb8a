//! Finds the loops that a thread cannot leave until memory changes.

use rustc_hash::FxHashSet;
use warplift_ir::{BlockId, Location, Reg};

use crate::flat::{Action, End, Flat, Inst, Loop};

impl Flat {
    /// Where lanes that are at a block poll, if they are in such a loop.
    pub fn polled_at(&self, id: BlockId) -> Option<Location> {
        let holds = |head: &BlockId| id.index() < head.index() + self.block(*head).loop_length;
        for head in (0..=id.0).rev().map(BlockId).filter(holds) {
            if self.has_steady_exits(head) {
                return Some(self.poll_of(head));
            }
            // An inner loop that backs off is part of the wait, and one that works is not.
            if self.block(head).heads != Some(Loop::Polling) {
                break;
            }
        }
        None
    }

    fn loop_insts(&self, head: BlockId) -> impl Iterator<Item = &Inst> + Clone {
        let blocks = &self.blocks[head.index()..][..self.block(head).loop_length];
        blocks.iter().flat_map(|block| &block.insts)
    }

    /// Whether each way out depends on memory at fixed addresses alone: on no count and no timer.
    fn has_steady_exits(&self, head: BlockId) -> bool {
        let written = self.loop_insts(head).flat_map(|inst| &inst.dests);
        let mut changing: FxHashSet<Reg> = written.copied().collect();
        loop {
            let varies = |inst: &&Inst| match inst.action {
                Action::Timer(_) | Action::System(_) => true,
                Action::Atomic(..) => {
                    inst.sources[0].reg().is_some_and(|it| changing.contains(&it))
                }
                _ => inst.uses().any(|reg| changing.contains(&reg)),
            };
            let results = self.loop_insts(head).filter(varies).flat_map(|inst| &inst.dests);
            let fewer: FxHashSet<Reg> = results.copied().collect();
            if std::mem::replace(&mut changing, fewer).len() == changing.len() {
                break;
            }
        }
        let inside = head.index()..head.index() + self.block(head).loop_length;
        self.loop_blocks(head).all(|id| match self.block(id).end {
            end @ End::Branch { predicate, .. } if changing.contains(&predicate) => {
                end.successors().all(|next| inside.contains(&next.index()))
            }
            _ => true,
        })
    }

    /// The loop's read. If a compiler has hoisted that, the last read before it.
    fn poll_of(&self, head: BlockId) -> Location {
        let reads = |inst: &&Inst| {
            use Action::*;
            matches!(inst.action, Load(_) | Atomic(..) | Await(_) | Mbarrier(_))
        };
        let inside = self.loop_insts(head).filter(reads);
        let before =
            self.blocks[..head.index()].iter().flat_map(|block| &block.insts).filter(reads);
        let mut candidates =
            inside.clone().filter(|inst| inst.may_poll()).chain(inside).chain(before.rev());
        candidates.next().map(|inst| inst.location).unwrap_or_default()
    }
}
