//! How order passes between threads: by barriers, `mbarrier`s, fences and flags in memory.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warplift_events::check::{
    Access, Agent, Area, Effect, Mbarrier, MbarrierUse, Site, Warp as WarpId,
};
use warplift_ir::{GroupKind, Ordering};

use super::block::{Block, Knowledge, Scoped};
use super::clock::Row;
use super::{Actor, Clock, Outlook, Stamp, Strength};
use crate::{WARP_SIZE, members};

/// Strong accesses to the bytes of one word are taken to be to one flag.
const FLAG_BYTES: u64 = 4;

/// What has been released to the whole device, at each address of global memory.
#[derive(Default)]
pub(crate) struct Flags(BTreeMap<u64, Flag>);

#[derive(Default)]
struct Flag {
    clock: Clock,
    /// The greatest number of a block that has released here.
    latest_block: u32,
}

impl Flags {
    pub fn forget(&mut self, range: Range<u64>) {
        self.0.extract_if(range, |_, _| true).for_each(drop);
    }
}

/// What the phases of an `mbarrier` pass on.
#[derive(Default)]
struct Phases {
    number: usize,
    is_odd: bool,
    current: Clock,
    complete: Clock,
}

/// The order among the threads of a resident cluster, and between them and the rest.
pub(crate) struct Cluster {
    pub outlook: Outlook,
    pub(super) blocks: Vec<Block>,
    /// What has been released to the cluster, by rank and offset or else by global address.
    flags: FxHashMap<(Option<u32>, u64), Clock>,
    mbarriers: FxHashMap<(u32, u32), Phases>,
    /// What the warps that did not wait have brought to each block's barriers.
    barriers: FxHashMap<(u32, usize), Knowledge>,
    /// The same for the cluster's own barrier: its current phase, and those that are complete.
    arrived: Knowledge,
    passed: Knowledge,
}

impl Cluster {
    pub fn new(outlook: Outlook, blocks: impl Iterator<Item = u32>, warps: usize) -> Cluster {
        let blocks = blocks.map(|number| Block::new(number, warps)).collect();
        let (flags, mbarriers, barriers, arrived, passed) = Default::default();
        Cluster { outlook, blocks, flags, mbarriers, barriers, arrived, passed }
    }

    pub fn block_number(&self, rank: u32) -> u32 {
        self.blocks[rank as usize].number
    }

    fn block(&mut self, warp: WarpId) -> &mut Block {
        &mut self.blocks[warp.rank as usize]
    }

    fn past(&mut self, warp: WarpId, lanes: u32) -> Clock {
        let mut past = self.block(warp).past(warp.number as usize, lanes);
        past.join(&self.outlook.clock);
        past
    }

    /// The stamp of a weak access by a warp's first lane.
    pub fn plain_stamp(&self, warp: WarpId, site: Site) -> Stamp {
        let (block, thread) = (&self.blocks[warp.rank as usize], warp.number as usize * WARP_SIZE);
        Stamp::new(block.number, block.now, site, Actor::thread(thread), Strength::Weak)
    }

    /// The stamp of an access by a warp's first lane. That of an `mbarrier` is every lane's.
    pub fn stamp(&mut self, warp: WarpId, access: &Access<'_>) -> Stamp {
        let &mut Block { number, now, .. } = self.block(warp);
        let thread = warp.number as usize * WARP_SIZE;
        let actor = match access.agent {
            Agent::Thread => Actor::thread(thread),
            Agent::Group(queue) => Actor::queue(queue, thread),
            Agent::Mbarrier(mbarrier) => {
                let end = self.block(warp).tick();
                let phases = self.phases(mbarrier);
                let actor = Actor::mbarrier(phases.number);
                let row = Row::of_actors(number, actor.group());
                phases.current.join(&Clock::of_one(row, actor.column(), end));
                actor
            }
        };
        Stamp::new(number, now, access.site, actor, access.ordering.into())
    }

    pub fn fence(&mut self, warp: WarpId, lanes: u32, scope: Strength) {
        let (block, number) = (self.block(warp), warp.number as usize);
        let mut accepted = block.knowledge.observed.within(scope);
        accepted.join(&block.warps[number].knowledge.observed.within(scope));
        block.learn(warp, lanes, &accepted);
        let past = self.past(warp, lanes);
        self.block(warp).warps[number].knowledge.released.include(&past, scope);
    }

    /// Takes and leaves what a strong access does. Says whether it released to the whole device.
    pub fn communicate(&mut self, warp: WarpId, access: &Access<'_>, flags: &mut Flags) -> bool {
        use Ordering::{Acquire, AcquireRelease, Release};
        let (scope, number) = (Strength::from(access.ordering), warp.number as usize);
        let rank = if let Area::Shared(rank) = access.area { Some(rank) } else { None };
        let reaches_far = scope == Strength::Device && rank.is_none();

        let mut released = Scoped::default();
        if access.effect != Effect::Load {
            let block = self.block(warp);
            released = block.knowledge.released.clone();
            released.join(&block.warps[number].knowledge.released);
            if matches!(access.ordering, Release(_) | AcquireRelease(_)) {
                released.include(&self.past(warp, access.lanes), scope);
            }
        }
        let (releases_far, mut lanes) = (reaches_far && !released.far.is_empty(), access.lanes);
        if released.near.is_empty() && self.flags.is_empty() && flags.0.is_empty() {
            return false;
        }
        while let Some(first) = members(lanes).next() {
            let word = |lane: usize| access.addresses[lane] / FLAG_BYTES * FLAG_BYTES;
            let alike = members(lanes).take_while(|&lane| word(lane) == word(first));
            let (alike, address) = (alike.fold(0, |set, lane| set | 1 << lane), word(first));
            lanes &= !alike;

            // Lanes that update one word take turns, so each may see what the others release.
            if !released.near.is_empty() {
                self.flags.entry((rank, address)).or_default().join(&released.near);
            }
            if releases_far {
                self.release_far(warp, flags.0.entry(address).or_default(), &released.far);
            }
            if access.effect == Effect::Store {
                continue;
            }
            let near = self.flags.get(&(rank, address)).cloned().unwrap_or_default();
            let far = flags.0.get(&address).filter(|_| reaches_far).map(|flag| flag.clock.clone());
            let offered = Scoped { near, far: far.unwrap_or_default() };
            let block = self.block(warp);
            match access.ordering {
                Acquire(_) | AcquireRelease(_) => block.learn(warp, alike, &offered.within(scope)),
                _ => block.warps[number].knowledge.observed.join(&offered),
            }
        }
        releases_far
    }

    fn release_far(&self, warp: WarpId, flag: &mut Flag, released: &Clock) {
        // What earlier launches left is implied, and would otherwise pile up.
        if flag.latest_block < self.outlook.horizon {
            flag.clock = Clock::default();
        }
        flag.clock.join(released);
        flag.latest_block = flag.latest_block.max(self.block_number(warp.rank));
    }

    /// An `mbarrier`'s clocks, brought up to the phase that it is found in.
    fn phases(&mut self, mbarrier: Mbarrier) -> &mut Phases {
        let fresh = Phases { number: self.mbarriers.len(), ..Phases::default() };
        let phases = self.mbarriers.entry((mbarrier.rank, mbarrier.offset)).or_insert(fresh);
        if phases.is_odd != mbarrier.is_odd_phase {
            (phases.is_odd, phases.complete) = (mbarrier.is_odd_phase, phases.current.clone());
        }
        phases
    }

    pub fn use_mbarrier(&mut self, warp: WarpId, lanes: u32, mbarrier: Mbarrier, how: MbarrierUse) {
        let arrival = match how {
            MbarrierUse::Init => {
                let phases = self.phases(mbarrier);
                return *phases = Phases { number: phases.number, ..Phases::default() };
            }
            MbarrierUse::Pass => {
                let complete = self.phases(mbarrier).complete.clone();
                return self.block(warp).learn(warp, lanes, &complete);
            }
            MbarrierUse::Arrive => self.past(warp, lanes),
            MbarrierUse::ArriveAfterCopies => {
                let now = self.block(warp).tick();
                let times = std::array::from_fn(|lane| now * (lanes >> lane & 1));
                self.block(warp).queued_before(warp, GroupKind::Small, times)
            }
        };
        self.phases(mbarrier).current.join(&arrival);
    }

    pub fn sync_lanes(&mut self, warp: WarpId, lanes: u32, members: u32) {
        self.block(warp).sync_lanes(warp, lanes, members);
    }

    pub fn exchange(&mut self, warp: WarpId) {
        let block = self.block(warp);
        let (now, warp) = (block.tick(), &mut block.warps[warp.number as usize]);
        warp.read_floor = now;
        warp.pool_knowledge();
    }

    pub fn commit(&mut self, warp: WarpId, lanes: u32, queue: GroupKind) {
        self.block(warp).commit(warp.number as usize, lanes, queue);
    }

    pub fn drain(&mut self, warp: WarpId, lanes: u32, queue: GroupKind, pending: u32) {
        self.block(warp).drain(warp, lanes, queue, pending);
    }

    /// A warp passes one of its block's barriers without waiting.
    pub fn arrive(&mut self, rank: u32, warp: usize, barrier: usize) {
        let offer = self.blocks[rank as usize].offer(warp);
        self.barriers.entry((rank, barrier)).or_default().join(&offer);
    }

    pub fn release(&mut self, rank: u32, barrier: usize, warps: u32, alive: u32) {
        let block = &mut self.blocks[rank as usize];
        let mut offers = self.barriers.remove(&(rank, barrier)).unwrap_or_default();
        if warps == alive {
            block.knowledge.join(&offers);
            return block.sync_all();
        }
        members(warps).for_each(|warp| offers.join(&block.offer(warp)));
        members(warps).for_each(|warp| block.warps[warp].knowledge.join(&offers));
    }

    pub fn arrive_in_cluster(&mut self, rank: u32, warp: usize) {
        self.arrived.join(&self.blocks[rank as usize].offer(warp));
    }

    pub fn complete_cluster_phase(&mut self) {
        self.passed = self.arrived.clone();
    }

    pub fn pass_in_cluster(&mut self, rank: u32, warp: usize) {
        self.blocks[rank as usize].warps[warp].knowledge.join(&self.passed);
    }
}
