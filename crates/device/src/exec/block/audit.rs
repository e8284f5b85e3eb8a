//! Tells the checker what happens at a block's barriers.

use warplift_check::{Turn, Waiter};
use warplift_events::check::{Cause, Wait};
use warplift_ir::BarrierKind;
use warplift_lower::{Fault, FaultKind, Stop};

use super::{BARRIERS, Block, BlockFault, WARPGROUP_WARPS, WarpSet, members};

/// The warps that a stop may leave waiting at each barrier, unless the barrier completes.
pub(super) type Waiting = Vec<(usize, WarpSet)>;

impl Block {
    pub fn index(&self) -> [u32; 3] {
        self.index
    }

    /// Tells of a warp's stop, before the block deals with it.
    pub(super) fn announce(&mut self, turn: &Turn<'_>, warp: usize, stop: &Stop) -> Waiting {
        let (rank, member) = (self.rank, 1 << warp);
        self.mbarrier_waits[warp] = None;
        let mut open: Waiting =
            members(self.open_barriers).map(|it| (it, self.barriers[it].waiting)).collect();
        let Stop::Barrier(arrival) = stop else { return open };
        let number = match arrival.kind {
            BarrierKind::ClusterArrive => {
                turn.arrive_in_cluster(rank, warp);
                return open;
            }
            BarrierKind::ClusterWait => {
                if self.cluster_barrier.cleared & member != 0 {
                    turn.pass_in_cluster(rank, warp);
                }
                return open;
            }
            BarrierKind::Warpgroup => BARRIERS + warp / WARPGROUP_WARPS,
            _ => arrival.barrier as usize,
        };
        let waiting = open.extract_if(.., |it| it.0 == number).last().map_or(0, |it| it.1);
        if arrival.kind == BarrierKind::Arrive {
            turn.arrive(rank, warp, number);
            open.push((number, waiting));
        } else {
            for wait in self.warps.apart()[warp].waits(true).into_iter().flatten() {
                turn.reach_barrier(number, Waiter { rank, warp, wait });
            }
            open.push((number, waiting | member));
        }
        open
    }

    /// Tells what has come of that stop.
    pub(super) fn account(&self, turn: &Turn<'_>, waiting: Waiting) {
        for (number, warps) in waiting.into_iter().filter(|it| self.open_barriers >> it.0 & 1 == 0)
        {
            turn.release(self.rank, number, warps, self.alive);
        }
        if self.has_exited() {
            turn.exit_block(self.rank);
        }
    }

    /// Tells who is let through as the cluster's barrier completes.
    pub fn announce_cluster_barrier(&self, turn: &Turn<'_>) {
        members(self.cluster_barrier.waiting)
            .for_each(|warp| turn.pass_in_cluster(self.rank, warp));
    }

    /// What holds each group of its lanes, or none for a group that will go on by itself.
    pub fn waiters(&mut self) -> Vec<Option<Waiter>> {
        let mut waiters = Vec::new();
        for warp in members(self.alive) {
            let waits = self.warps.apart()[warp].waits(self.runnable & 1 << warp == 0).into_iter();
            let stuck = self.mbarrier_waits[warp].filter(|wait| wait.is_stuck);
            let stuck =
                stuck.map(|it| Wait { lanes: 1, location: it.location, cause: Cause::Loop });
            let waiter = |wait| Waiter { rank: self.rank, warp, wait };
            waiters.extend(waits.map(|wait| wait.or(stuck).map(waiter)));
        }
        waiters
    }

    pub fn endless_wait(&self, Waiter { warp, wait, .. }: Waiter) -> Box<BlockFault> {
        let detail = "every thread waits or polls, and no memory changes".to_owned();
        let fault = Fault::at(FaultKind::Deadlock, wait.location, detail);
        self.fault(warp, Fault { lane: wait.lanes.trailing_zeros(), ..fault })
    }
}
