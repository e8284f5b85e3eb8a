//! Finds where lanes should run solo: one at a time, in scalar code.

use rustc_hash::FxHashSet;
use warplift_ir::{BlockId, Reg, Space};

use super::cost::{self, Cost};
use super::{Analysis, Point};
use crate::flat::{Action, Flat, Inst, Loop, may_alias};
use crate::lanes::WARP_SIZE;

const MAX_BLOCKS: usize = 64;

/// The most that a region may cost a lane outside its loops.
const MAX_COST_BETWEEN_LOOPS: u32 = 64;

/// About half of a warp's lanes take an average trip of a divergent loop.
const USUAL_LANES: u32 = WARP_SIZE as u32 / 2;

/// Consecutive blocks that have only loads, stores and inline arithmetic.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub entry: Point,
    first: usize,
    end: usize,
    /// The block that every lane reaches next, if there is one.
    pub join: Option<BlockId>,
}

impl Region {
    pub fn of_loop(flat: &Flat, head: BlockId) -> Region {
        let (first, length) = (head.index(), flat.block(head).loop_length);
        Region { entry: Point::Start(head), first, end: first + length, join: None }
    }

    pub fn blocks(self) -> impl Iterator<Item = BlockId> + Clone {
        (self.first..self.end).map(BlockId::new)
    }

    fn insts(self, flat: &Flat) -> impl Iterator<Item = &Inst> {
        self.blocks().flat_map(|id| &flat.block(id).insts)
    }

    /// Whether lanes that take turns could tell that from running in lockstep.
    ///
    /// Local memory is their own. In global memory they may leave marks for one another, as in a
    /// graph search, since other warps race with them there in any case.
    fn needs_lockstep(self, flat: &Flat) -> bool {
        let written = self.insts(flat).filter_map(|inst| inst.action.orders());
        let written: FxHashSet<Space> = written.filter(|&space| space != Space::Local).collect();
        let may_see_stores = |inst: &&Inst| {
            inst.action.reads().is_some_and(|read| written.iter().any(|&it| may_alias(it, read)))
        };
        let loaded = self.insts(flat).filter(may_see_stores).flat_map(|inst| &inst.dests);
        let mut derived: FxHashSet<Reg> = loaded.copied().collect();
        if derived.is_empty() || written.iter().any(|&space| space != Space::Global) {
            return !derived.is_empty();
        }
        let mut count = 0;
        while std::mem::replace(&mut count, derived.len()) != derived.len() {
            for inst in self.insts(flat) {
                if inst.uses().any(|reg| derived.contains(&reg)) {
                    derived.extend(&inst.dests);
                }
            }
        }
        let stores = self.insts(flat).filter(|inst| matches!(inst.action, Action::Store(_)));
        let mut stored = stores.flat_map(|inst| &inst.sources[1..]).filter_map(|it| it.reg());
        stored.any(|reg| derived.contains(&reg))
    }

    fn can_run_solo(self, flat: &Flat) -> bool {
        let leads_on = |id| flat.block(id).end.successors().next().is_some();
        flat.watch.is_none()
            && self.end - self.first <= MAX_BLOCKS
            && self.blocks().all(|id| leads_on(id) && flat.block(id).heads != Some(Loop::Polling))
            && self.insts(flat).all(|inst| cost::of_scalar_code(inst.action).is_some())
            && !self.needs_lockstep(flat)
    }

    /// The same with all that lanes pass between a block and the next place where they all meet.
    fn grown(mut self, flat: &Flat, from: BlockId) -> Option<Region> {
        let (mut pending, mut reach) = (vec![from], self.end);
        while let Some(id) = pending.pop() {
            for next in flat.block(id).end.successors().map(BlockId::index) {
                pending.extend((next..self.first).chain(reach..next).map(BlockId::new));
                (self.first, reach) = (self.first.min(next), reach.max(next));
            }
            if reach - self.first > MAX_BLOCKS {
                return None;
            }
        }
        let grown = Region { end: reach, join: Some(BlockId::new(reach)), ..self };
        (reach < flat.blocks.len() && grown.can_run_solo(flat)).then_some(grown)
    }
}

fn scalar_cost(flat: &Flat, blocks: impl Iterator<Item = BlockId>) -> u32 {
    let insts = blocks.flat_map(|id| &flat.block(id).insts);
    insts.filter_map(|inst| cost::of_scalar_code(inst.action)).sum()
}

impl Analysis {
    /// The most lanes for which the loop that a block heads should run solo, if it ever should.
    pub fn solo_limit(&self, flat: &Flat, head: BlockId) -> Option<u32> {
        let region = Region::of_loop(flat, head);
        // The masked version must find its lanes afterwards as it would have left them itself.
        let holds_all_its_lanes =
            self.frontier(head).first().is_none_or(|at| at.index() >= region.end);
        let leads_on =
            || region.blocks().flat_map(|id| flat.block(id).end.successors()).all(|to| to >= head);
        (holds_all_its_lanes && region.can_run_solo(flat) && leads_on())
            .then(|| self.break_even(flat, head))?
    }

    /// The lanes at which a loop of gathers costs the same either way.
    fn break_even(&self, flat: &Flat, head: BlockId) -> Option<u32> {
        let mut vector = Cost::default();
        flat.loop_blocks(head).for_each(|id| vector += self.costs[id.index()]);
        let scalar = scalar_cost(flat, flat.loop_blocks(head));
        vector.has_gather.then(|| vector.instructions / (scalar + 1))
    }

    /// The divergent loops of gathers that follow a split, up to where all lanes meet after them.
    ///
    /// Compilers unroll a loop into two, so a region goes on for as long as it finds more.
    pub fn solo_region(&self, flat: &Flat, split: BlockId) -> Option<Region> {
        let after = split.index() + 1;
        let empty = Region { entry: Point::End(split), first: after, end: after, join: None };
        let extended = |region: &Region| {
            Region { end: region.end + 1, ..*region }.grown(flat, BlockId::new(region.end))
        };
        let heads = |region: Region| region.blocks().filter(|&id| flat.block(id).heads.is_some());
        let pays = |region: &Region| {
            let suits = |head| {
                flat.loop_blocks(head).all(|id| id.index() < region.end)
                    && flat.loop_blocks(head).any(|id| self.may_split(id))
                    && self.break_even(flat, head).is_some_and(|lanes| lanes >= USUAL_LANES)
            };
            let is_looped =
                |id| heads(*region).any(|head| flat.loop_blocks(head).any(|it| it == id));
            let between = region.blocks().filter(|&id| !is_looped(id));
            heads(*region).all(suits) && scalar_cost(flat, between) <= MAX_COST_BETWEEN_LOOPS
        };
        let candidates = std::iter::successors(empty.grown(flat, split), extended).take_while(pays);
        let best = candidates.min_by_key(|&region| std::cmp::Reverse(heads(region).count()));
        best.filter(|&region| heads(region).next().is_some())
    }
}
