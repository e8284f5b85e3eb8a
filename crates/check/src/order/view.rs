//! Whether an earlier access comes before one that a warp or a copy is making.

use warplift_events::check::Warp as WarpId;

use super::block::Block;
use super::clock::Row;
use super::{Actor, Clock, Cluster, Outlook, Stamp, Strength, Tasks};
use crate::WARP_SIZE;

/// The past, as one warp or one copy sees it.
pub(crate) struct View<'a> {
    horizon: u32,
    block: u32,
    floor: u32,
    warp: usize,
    warp_floor: u32,
    read_floor: u32,
    /// Whether anything is ordered that the numbers above do not tell.
    knows_more: bool,
    outlook: &'a Outlook,
    tasks: &'a Tasks,
    cluster: &'a [Block],
    clocks: [&'a Clock; 2],
    lanes: &'a [Clock],
}

impl<'a> View<'a> {
    pub fn of_warp(cluster: &'a Cluster, id: WarpId, tasks: &'a Tasks) -> View<'a> {
        let (block, outlook) = (&cluster.blocks[id.rank as usize], &cluster.outlook);
        let warp = &block.warps[id.number as usize];
        let clocks = [&block.knowledge.known, &warp.knowledge.known];
        View {
            block: block.number,
            floor: block.floor,
            warp: id.number as usize,
            warp_floor: warp.floor,
            read_floor: warp.read_floor,
            knows_more: outlook.horizon < outlook.blocks.start
                || !(warp.lanes.is_empty() && clocks[0].is_empty() && clocks[1].is_empty()),
            cluster: &cluster.blocks,
            clocks,
            lanes: &warp.lanes,
            ..View::of_call(outlook, tasks)
        }
    }

    pub fn of_call(outlook: &'a Outlook, tasks: &'a Tasks) -> View<'a> {
        View {
            horizon: outlook.horizon,
            block: outlook.blocks.start,
            floor: u32::MAX,
            warp: 0,
            warp_floor: 0,
            read_floor: 0,
            knows_more: true,
            outlook,
            tasks,
            cluster: &[],
            clocks: [&outlook.clock; 2],
            lanes: &[],
        }
    }

    /// The quick test, which is enough for nearly all stamps, and holds for every lane.
    #[inline(always)]
    pub fn surely_follows(&self, old: Stamp) -> bool {
        old.block < self.horizon
            || (old.block == self.block && old.time < self.floor && old.actor().is_thread())
    }

    #[inline(always)]
    pub fn follows(&self, old: Stamp, lane: usize) -> bool {
        let is_in_warp = || {
            let is_own = old.actor() == Actor::thread(self.warp * WARP_SIZE + lane);
            self.is_of_warp(old) && (is_own || old.time < self.warp_floor)
        };
        self.surely_follows(old) || is_in_warp() || (self.knows_more && self.has_learnt(old, lane))
    }

    #[inline(always)]
    pub fn follows_read(&self, old: Stamp, lane: usize) -> bool {
        self.follows(old, lane) || (self.is_of_warp(old) && old.time < self.read_floor)
    }

    #[inline(always)]
    pub fn is_of_warp(&self, old: Stamp) -> bool {
        old.block == self.block && old.actor().group() == self.warp
    }

    pub fn is_of_task(&self, old: Stamp) -> bool {
        self.outlook.blocks.contains(&old.block)
    }

    #[inline(never)]
    fn has_learnt(&self, old: Stamp, lane: usize) -> bool {
        let (actor, mut clocks) =
            (old.actor(), self.clocks.into_iter().chain(self.lanes.get(lane)));
        let task = (!self.is_of_task(old)).then(|| self.tasks.get(self.tasks.of_block(old.block)));
        task.is_some_and(|task| task.is_in(&self.outlook.clock))
            || clocks.any(|clock| {
                (actor.is_thread() && old.time < clock.time(Row::of_block(old.block), 0))
                    || old.time
                        < clock.time(Row::of_actors(old.block, actor.group()), actor.column())
                    || task.is_some_and(|task| task.is_in(clock))
            })
    }

    /// Whether both are strong, and each has the other's thread in its scope.
    #[inline(always)]
    pub fn are_morally_strong(&self, old: Stamp, new: Stamp) -> bool {
        match old.strength().min(new.strength()) {
            Strength::Weak => false,
            Strength::Block => old.block == self.block,
            Strength::Cluster => self.cluster.iter().any(|block| block.number == old.block),
            Strength::Device => true,
        }
    }
}
