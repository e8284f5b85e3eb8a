//! A resident thread block: its warps and its barriers.

mod audit;

use std::sync::Arc;

use fastrand::Rng;
use warplift_events::Pause;
use warplift_ir::{BarrierKind, Location};
use warplift_lower::{
    Arrival, Bindings, Code, Fault, FaultKind, Host, MemoryMap, Stop, Tier, Wait, Warps,
};

use super::shuffle;

const WARP_SIZE: u32 = 32;
const BARRIERS: usize = 16;

/// Each warpgroup has a barrier of its own, after those that a kernel can name.
const WARPGROUPS: usize = 8;
const WARPGROUP_WARPS: usize = 4;

/// The most waiting warps that a report of a deadlock lists.
const MAX_REPORTED: usize = 32;

/// What became of a block's warps in one turn. The greatest stands for all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    /// None passed a barrier or an `mbarrier`, and none can until another does something.
    Stuck,
    /// Some got further, or may yet.
    Moving,
    /// Some have looped for a while, and may be waiting for anyone.
    Polling,
}

/// A fault, with the block and the warp that it happened in.
pub(super) struct BlockFault {
    pub block: [u32; 3],
    pub first_thread: u32,
    pub fault: Fault,
}

/// A set of a block's warps.
type WarpSet = u32;

#[derive(Clone, Copy, Default)]
struct Barrier {
    /// The threads that it waits for, if not all.
    expected: Option<u32>,
    /// The warps that have arrived, whether or not they wait.
    arrivals: u32,
    waiting: WarpSet,
    threads: u32,
    ayes: u32,
}

/// A block's part in the barrier of its cluster.
#[derive(Clone, Copy, Default)]
struct ClusterBarrier {
    arrived: WarpSet,
    waiting: WarpSet,
    /// Those whose arrival was in a phase that is complete, and that have yet to wait.
    cleared: WarpSet,
}

pub(super) struct Block {
    index: [u32; 3],
    /// Its place in its cluster.
    rank: u32,
    /// Picks the order of its warps, if that is to vary.
    pub shuffler: Option<Rng>,
    warps: Warps,
    /// What each warp last waited for, and where.
    waits: Vec<(BarrierKind, Location)>,
    /// The `mbarrier` that each warp last found incomplete.
    mbarrier_waits: Vec<Option<Wait>>,
    /// Whether one has just done so. The next round must then see every warp that gets further.
    has_waited: bool,
    alive: WarpSet,
    runnable: WarpSet,
    barriers: [Barrier; BARRIERS + WARPGROUPS],
    /// The barriers at which any warp has arrived.
    open_barriers: u32,
    cluster_barrier: ClusterBarrier,
    /// Of timed warps, those that cannot get past a test of an `mbarrier`.
    stuck: WarpSet,
    /// Those of them that have tried again since any other warp last ran.
    hopeless: WarpSet,
}

/// What came of running one timed warp.
pub(super) struct Turn {
    pub pause: Pause,
    /// The warps that could run before, less this one if it has arrived at a barrier.
    pub were_free: WarpSet,
    pub has_moved: bool,
}

fn members(mut set: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let member = (set != 0).then_some(set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(member)
    })
}

impl Block {
    pub fn new(code: &Arc<Code>, tier: Tier) -> Block {
        let warps = code.warps() as usize;
        Block {
            index: [0; 3],
            rank: 0,
            shuffler: None,
            warps: Warps::new(code, tier),
            waits: vec![(BarrierKind::Sync, Location::default()); warps],
            mbarrier_waits: vec![None; warps],
            has_waited: false,
            alive: 0,
            runnable: 0,
            barriers: Default::default(),
            open_barriers: 0,
            cluster_barrier: ClusterBarrier::default(),
            stuck: 0,
            hopeless: 0,
        }
    }

    pub fn bind(&mut self, map: &Arc<MemoryMap>, bindings: &Bindings) {
        self.rank = bindings.rank;
        self.warps.apart().iter_mut().for_each(|warp| warp.bind(map, bindings));
    }

    #[inline]
    pub fn start(&mut self, index: [u32; 3]) {
        self.index = index;
        self.warps.start(index);
        self.alive = !WarpSet::MAX.unbounded_shl(self.warps.len() as u32);
        self.runnable = self.alive;
        for barrier in members(std::mem::take(&mut self.open_barriers)) {
            self.barriers[barrier] = Barrier::default();
        }
        self.cluster_barrier = ClusterBarrier::default();
    }

    /// Runs the warps in turn, until none can run or a round ends in which one has yielded.
    #[inline]
    pub fn run(
        &mut self,
        scratch: &mut warplift_lower::Scratch,
        host: &dyn Host,
        audit: Option<&warplift_check::Turn<'_>>,
    ) -> Result<Activity, Box<BlockFault>> {
        let mut activity = Activity::Stuck;
        while self.runnable != 0 {
            let is_plain = self.open_barriers | self.cluster_barrier.waiting == 0;
            if is_plain
                && audit.is_none()
                && self.shuffler.is_none()
                && !std::mem::take(&mut self.has_waited)
                && self.warps.run_together(scratch, host)
            {
                (self.alive, self.runnable) = (0, 0);
                return Ok(Activity::Moving);
            }
            let (round, mut stuck, mut has_yielded) = (self.runnable, 0, false);
            let mut rest = round;
            while let Some(warp) = shuffle::take_next(&mut rest, self.shuffler.as_mut()) {
                let stop = self.warps.apart()[warp].run(scratch, host);
                let announced = audit.map(|turn| (turn, self.announce(turn, warp, &stop)));
                match stop {
                    Stop::Exited => self.exit(warp),
                    Stop::Barrier(arrival) => self.arrive(warp, &arrival)?,
                    Stop::Yielded | Stop::Paused { .. } => {
                        (activity, has_yielded) = (Activity::Polling, true)
                    }
                    Stop::Busy => has_yielded = true,
                    Stop::Waiting(wait) => {
                        stuck |= WarpSet::from(wait.is_stuck) << warp;
                        self.mbarrier_waits[warp] = Some(wait);
                        (self.has_waited, has_yielded) = (true, true);
                    }
                    Stop::Fault(fault) => return Err(self.fault(warp, *fault)),
                }
                if let Some((turn, waiting)) = announced {
                    self.account(turn, waiting);
                }
            }
            if stuck != round {
                activity = activity.max(Activity::Moving);
            }
            if has_yielded {
                break;
            }
        }
        Ok(activity)
    }

    /// Runs one timed warp until its next pause.
    pub fn step(
        &mut self,
        warp: usize,
        scratch: &mut warplift_lower::Scratch,
        host: &dyn Host,
    ) -> Result<Turn, Box<BlockFault>> {
        let (member, mut were_free) = (1 << warp, self.runnable);
        let was_stuck = self.stuck & member != 0;
        let (pause, is_stuck) = match self.warps.apart()[warp].run(scratch, host) {
            Stop::Paused { has_passed_wait } => (Pause::Before, was_stuck && !has_passed_wait),
            Stop::Yielded | Stop::Busy => (Pause::After, false),
            Stop::Waiting(wait) => {
                self.mbarrier_waits[warp] = Some(wait);
                self.hopeless |= member;
                (Pause::After, wait.is_stuck)
            }
            Stop::Barrier(arrival) => {
                self.arrive(warp, &arrival)?;
                let waits =
                    !matches!(arrival.kind, BarrierKind::Arrive | BarrierKind::ClusterArrive);
                were_free &= !(WarpSet::from(waits) << warp);
                (if waits { Pause::Blocked } else { Pause::After }, false)
            }
            Stop::Exited => {
                self.exit(warp);
                (Pause::Exited, false)
            }
            Stop::Fault(fault) => return Err(self.fault(warp, *fault)),
        };
        self.stuck = self.stuck & !member | WarpSet::from(is_stuck) << warp;
        Ok(Turn { pause, were_free, has_moved: !(was_stuck && is_stuck) })
    }

    pub fn runnable(&self) -> WarpSet {
        self.runnable
    }

    /// Gives its stuck warps another chance, since something has changed.
    pub fn renew_hope(&mut self) {
        self.hopeless = 0;
    }

    pub fn has_hope(&self) -> bool {
        self.runnable & !self.hopeless != 0
    }

    pub fn has_exited(&self) -> bool {
        self.alive == 0
    }

    pub fn has_reached_cluster_barrier(&self) -> bool {
        self.alive & !self.cluster_barrier.arrived == 0
    }

    pub fn complete_cluster_barrier(&mut self) {
        let ClusterBarrier { arrived, waiting, .. } = std::mem::take(&mut self.cluster_barrier);
        members(waiting).for_each(|warp| self.warps.apart()[warp].release(0));
        self.runnable |= waiting;
        self.cluster_barrier.cleared = arrived & !waiting;
    }

    fn exit(&mut self, warp: usize) {
        self.alive &= !(1 << warp);
        self.runnable &= !(1 << warp);
        members(self.open_barriers).for_each(|number| self.release_if_complete(number));
    }

    #[inline]
    fn arrive(&mut self, warp: usize, arrival: &Arrival) -> Result<(), Box<BlockFault>> {
        let number = arrival.barrier as usize;
        if number >= BARRIERS || arrival.expected.is_some_and(|count| count % WARP_SIZE != 0) {
            return self.arrive_elsewhere(warp, arrival);
        }
        let (number, expected) = match arrival.kind {
            BarrierKind::Warpgroup => {
                (BARRIERS + warp / WARPGROUP_WARPS, Some(WARPGROUP_WARPS as u32 * WARP_SIZE))
            }
            _ => (number, arrival.expected.filter(|&count| count != 0)),
        };
        let barrier = &mut self.barriers[number];
        barrier.expected = expected;
        barrier.arrivals += 1;
        barrier.threads += arrival.threads;
        barrier.ayes += arrival.ayes;
        self.open_barriers |= 1 << number;
        if arrival.kind == BarrierKind::Arrive {
            self.warps.apart()[warp].release(0);
        } else {
            barrier.waiting |= 1 << warp;
            self.runnable &= !(1 << warp);
            self.waits[warp] = (arrival.kind, arrival.location);
        }
        self.release_if_complete(number);
        Ok(())
    }

    /// An arrival at the cluster's barrier, or at one that does not exist.
    #[cold]
    fn arrive_elsewhere(&mut self, warp: usize, arrival: &Arrival) -> Result<(), Box<BlockFault>> {
        let (barrier, member) = (&mut self.cluster_barrier, 1 << warp);
        match arrival.kind {
            BarrierKind::ClusterArrive => barrier.arrived |= member,
            BarrierKind::ClusterWait if barrier.cleared & member != 0 => barrier.cleared &= !member,
            BarrierKind::ClusterWait => {
                barrier.waiting |= member;
                self.runnable &= !member;
                self.waits[warp] = (arrival.kind, arrival.location);
                return Ok(());
            }
            _ => {
                let detail = "a barrier's number must be below 16, and its count a multiple of 32";
                let fault =
                    Fault::at(FaultKind::IllegalInstruction, arrival.location, detail.to_owned());
                return Err(self.fault(warp, fault));
            }
        }
        self.warps.apart()[warp].release(0);
        Ok(())
    }

    /// A barrier counts whole warps, however many of their threads have exited.
    #[inline]
    fn release_if_complete(&mut self, number: usize) {
        let Barrier { expected, arrivals, waiting, threads, ayes } = self.barriers[number];
        let awaits_only_exited =
            || waiting == self.alive && (waiting.count_ones() as usize) < self.warps.len();
        let is_complete = expected.map_or(waiting == self.alive, |count| {
            arrivals * WARP_SIZE >= count || awaits_only_exited()
        });
        if !is_complete {
            return;
        }
        for warp in members(waiting) {
            self.warps.apart()[warp].release(match self.waits[warp].0 {
                BarrierKind::All => u32::from(ayes == threads),
                BarrierKind::Any => u32::from(ayes != 0),
                _ => ayes,
            });
        }
        self.runnable |= waiting;
        self.barriers[number] = Barrier::default();
        self.open_barriers &= !(1 << number);
    }

    #[cold]
    fn fault(&self, warp: usize, fault: Fault) -> Box<BlockFault> {
        Box::new(BlockFault { block: self.index, first_thread: warp as u32 * WARP_SIZE, fault })
    }

    /// Says who waits where, in a cluster that has warps left and none that can go on.
    #[cold]
    pub fn deadlock(blocks: Vec<&Block>) -> Box<BlockFault> {
        let warps = blocks
            .iter()
            .enumerate()
            .flat_map(|(rank, &block)| members(block.alive).map(move |warp| (rank, block, warp)));
        let describe = |(rank, block, warp): (usize, &Block, usize)| {
            let owner =
                if blocks.len() > 1 { format!(" of block rank {rank}") } else { String::new() };
            let (place, Location { line, .. }) = block.awaited_by(warp);
            format!("warp {warp}{owner} waits {place} on PTX line {line}")
        };
        let mut waits: Vec<String> = warps.clone().take(MAX_REPORTED).map(describe).collect();
        let others = warps.clone().count() - waits.len();
        waits.extend((others > 0).then(|| format!("{others} more warps wait")));

        // A wait on an `mbarrier` is the likeliest cause of the others.
        let culprit = warps.min_by_key(|&(_, block, warp)| block.runnable & 1 << warp == 0);
        let (_, block, warp) = culprit.expect("some warp has not exited");
        block
            .fault(warp, Fault::at(FaultKind::Deadlock, block.awaited_by(warp).1, waits.join("; ")))
    }

    fn awaited_by(&self, warp: usize) -> (String, Location) {
        if let Some(wait) = self.mbarrier_waits[warp].filter(|_| self.runnable & 1 << warp != 0) {
            let Wait { location, mbarrier, arrivals, bytes, .. } = wait;
            let lacks = format!("{arrivals} arrivals and {bytes} bytes");
            return (format!("at the mbarrier at {mbarrier:#x}, which lacks {lacks},"), location);
        }
        let number = self.barriers.iter().position(|barrier| barrier.waiting & 1 << warp != 0);
        let place = match number {
            None => "at the cluster's barrier".to_owned(),
            Some(BARRIERS..) => "for its warpgroup".to_owned(),
            Some(number) => format!("at barrier {number}"),
        };
        (place, self.waits[warp].1)
    }
}
