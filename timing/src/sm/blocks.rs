//! The blocks on a multiprocessor: their start, their release from barriers, and their end.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warplift_events::{Halted, Pause, WarpId};

use super::{Multiprocessor, World};
use crate::counters::Stall;
use crate::pace::Interval;

/// Where a block is resident.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub multiprocessor: usize,
    pub block: usize,
}

/// The places in which one cluster after another runs.
pub(crate) struct Seat {
    pub places: SmallVec<[Place; 1]>,
    running_blocks: usize,
    ended: u64,
    /// When all that has been done to each `mbarrier` so far takes effect.
    pub(super) mbarriers: FxHashMap<u32, u64>,
}

impl Seat {
    pub fn new(places: impl Iterator<Item = Place>) -> Seat {
        Seat {
            places: places.collect(),
            running_blocks: 0,
            ended: 0,
            mbarriers: FxHashMap::default(),
        }
    }

    pub fn occupy(&mut self) {
        self.running_blocks = self.places.len();
        self.mbarriers.clear();
    }
}

/// What a multiprocessor leaves for the simulation to do.
pub(crate) enum Message {
    Vacant { seat: u32, since: u64 },
    Ended { seat: u32, at: u64 },
    Release { place: Place, warps: u32, at: u64 },
}

#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    running_warps: usize,
    started: u64,
    ended: u64,
}

/// Warps are dealt in turn, and no two blocks in a row have their first on the same sub-core.
pub(super) fn sub_core_of(warp: u32, block_warps: u32, sub_cores: u32) -> u8 {
    let turn = if block_warps.is_multiple_of(sub_cores) { warp / block_warps } else { 0 };
    ((warp + turn) % sub_cores) as u8
}

impl Multiprocessor {
    pub fn start(
        &mut self,
        world: &mut World<'_>,
        block: usize,
        first: WarpId,
        at: u64,
    ) -> Result<(), Halted> {
        let (count, interval) =
            (self.block_warps, Interval::of(world.gpu.timing.launch.warp_interval));
        self.blocks[block] = Block { running_warps: count, started: at, ended: at };
        for (number, warp) in (0..).zip(block * count..(block + 1) * count) {
            self.warps[warp]
                .start(WarpId { warp: number, ..first }, self.launcher.take(at, interval));
            let sub_core = usize::from(self.warps[warp].sub_core);
            self.sub_cores[sub_core].add(warp);
            self.wake(world, warp)?;
        }
        self.deliver_releases(world)
    }

    pub fn release(
        &mut self,
        world: &mut World<'_>,
        block: usize,
        warps: u32,
        at: u64,
    ) -> Result<(), Halted> {
        self.releases.push((block, warps, at));
        self.deliver_releases(world)
    }

    pub(super) fn deliver_releases(&mut self, world: &mut World<'_>) -> Result<(), Halted> {
        while let Some((block, warps, at)) = self.releases.pop() {
            let count = self.block_warps;
            for index in
                (0..count).filter(|number| warps >> number & 1 != 0).map(|it| block * count + it)
            {
                let warp = &mut self.warps[index];
                warp.tape.pause = Pause::After;
                warp.wait.at_least(at, Stall::Barrier);
                if std::mem::take(&mut warp.is_parked) {
                    self.wake(world, index)?;
                }
            }
        }
        self.look_ahead();
        Ok(())
    }

    /// Finds the next operation of a warp that had none.
    fn wake(&mut self, world: &mut World<'_>, warp: usize) -> Result<(), Halted> {
        let sub_core = usize::from(self.warps[warp].sub_core);
        let (position, at) =
            (self.sub_cores[sub_core].position_of(warp), self.warps[warp].wait.until);
        self.sub_cores[sub_core].next = self.sub_cores[sub_core].next.min(at);
        self.enter_region(world, sub_core, position, at)
    }

    pub(super) fn retire(&mut self, world: &mut World<'_>, index: usize, now: u64) {
        let (warp, number) =
            (&self.warps[index], (index as u32 / self.block_warps as u32) as usize);
        let (block, at) = (
            &mut self.blocks[number],
            now.max(warp.accesses_done + u64::from(world.gpu.timing.launch.drain_latency)),
        );
        world.tally.warp_cycles += at.saturating_sub(warp.started);
        (block.running_warps, block.ended) = (block.running_warps - 1, block.ended.max(at));
        if block.running_warps > 0 {
            return;
        }
        self.active_cycles += block.ended.saturating_sub(block.started.max(self.last_exit));
        self.last_exit = self.last_exit.max(block.ended);
        let seat = &mut world.seats[warp.id.seat as usize];
        (seat.running_blocks, seat.ended) = (seat.running_blocks - 1, seat.ended.max(block.ended));
        if seat.running_blocks == 0 {
            world.mail.push(Message::Ended { seat: warp.id.seat, at: seat.ended });
        }
    }
}
