//! What the threads of one block know of one another and of the rest.

use std::mem::take;

use warplift_events::check::Warp as WarpId;
use warplift_ir::GroupKind;

use super::clock::{Row, Times};
use super::{Actor, Clock, Strength};
use crate::{WARP_SIZE, members};

/// A clock for each of the two reaches that are told apart: the cluster, and the whole device.
#[derive(Clone, Default)]
pub(super) struct Scoped {
    pub near: Clock,
    pub far: Clock,
}

impl Scoped {
    pub fn join(&mut self, other: &Scoped) {
        self.near.join(&other.near);
        self.far.join(&other.far);
    }

    /// Lets an operation of some scope pass on `clock`.
    pub fn include(&mut self, clock: &Clock, scope: Strength) {
        self.near.join(clock);
        if scope == Strength::Device {
            self.far.join(clock);
        }
    }

    /// What an operation of some scope receives.
    pub fn within(&self, scope: Strength) -> Clock {
        let mut clock = self.near.clone();
        if scope == Strength::Device {
            clock.join(&self.far);
        }
        clock
    }
}

/// What a warp or a block has learnt.
///
/// The halves of release and acquire patterns pass through barriers with the rest, since
/// `__threadfence()` is a `fence.sc`: one thread may then raise or read the flag for all.
#[derive(Clone, Default)]
pub(super) struct Knowledge {
    /// What comes before its next access.
    pub known: Clock,
    /// What came before its fences, which its next strong write will pass on.
    pub released: Scoped,
    /// What its strong reads have been offered, which its next fence will accept.
    pub observed: Scoped,
}

impl Knowledge {
    pub fn join(&mut self, other: &Knowledge) {
        self.known.join(&other.known);
        self.released.join(&other.released);
        self.observed.join(&other.observed);
    }
}

/// A group of asynchronous operations: all that some lanes queued before a time.
struct Commit {
    queue: GroupKind,
    lanes: u32,
    time: u32,
}

#[derive(Default)]
pub(super) struct Warp {
    /// Each lane is after all that the others did before this time.
    pub floor: u32,
    /// Likewise for their reads alone.
    pub read_floor: u32,
    pub knowledge: Knowledge,
    /// What each lane knows besides. It is empty while none knows anything.
    pub lanes: Vec<Clock>,
    /// Lanes whose `bar.warp.sync` has been dealt with, and that have yet to report it.
    excused: u32,
    commits: Vec<Commit>,
}

impl Warp {
    pub fn pool_knowledge(&mut self) {
        self.lanes.drain(..).for_each(|clock| self.knowledge.known.join(&clock));
    }
}

pub(super) struct Block {
    pub number: u32,
    pub now: u32,
    /// Each thread is after all that the others did before this time.
    pub floor: u32,
    pub knowledge: Knowledge,
    pub warps: Vec<Warp>,
}

impl Block {
    pub fn new(number: u32, warps: usize) -> Block {
        let warps = std::iter::repeat_with(Warp::default).take(warps).collect();
        Block { number, now: 0, floor: 0, knowledge: Knowledge::default(), warps }
    }

    /// A time that is after all its accesses so far, and after none to come.
    pub fn tick(&mut self) -> u32 {
        self.now += 1;
        self.now
    }

    /// All that comes before some lanes of a warp, as any other thread would need it said.
    pub fn past(&mut self, warp: usize, lanes: u32) -> Clock {
        let now = self.tick();
        let Warp { floor, knowledge, lanes: clocks, .. } = &self.warps[warp];
        let times = std::array::from_fn(|lane| if lanes >> lane & 1 != 0 { now } else { *floor });
        let mut past = Clock::of(Row::of_actors(self.number, warp), times);
        past.join(&Clock::of_one(Row::of_block(self.number), 0, self.floor));
        past.join(&self.knowledge.known);
        past.join(&knowledge.known);
        members(lanes).filter_map(|lane| clocks.get(lane)).for_each(|clock| past.join(clock));
        past
    }

    /// What a whole warp brings to a barrier that is not the whole block's.
    pub fn offer(&mut self, warp: usize) -> Knowledge {
        let mut offer = self.knowledge.clone();
        offer.join(&self.warps[warp].knowledge);
        Knowledge { known: self.past(warp, u32::MAX), ..offer }
    }

    pub fn learn(&mut self, id: WarpId, lanes: u32, news: &Clock) {
        let warp = &mut self.warps[id.number as usize];
        if lanes == 0 {
            return;
        }
        if id.alive & !lanes == 0 || news.is_empty() {
            return warp.knowledge.known.join(news);
        }
        warp.lanes.resize(WARP_SIZE, Clock::default());
        // Neighbours mostly know the same, and can share the result.
        let (mut before, mut after) = (Clock::default(), news.clone());
        for lane in members(lanes) {
            if !warp.lanes[lane].is(&before) {
                (before, after) = (warp.lanes[lane].clone(), warp.lanes[lane].clone());
                after.join(news);
            }
            warp.lanes[lane] = after.clone();
        }
    }

    pub fn sync_all(&mut self) {
        self.floor = self.tick();
        for warp in &mut self.warps {
            self.knowledge.join(&take(&mut warp.knowledge));
            warp.lanes.drain(..).for_each(|clock| self.knowledge.known.join(&clock));
        }
    }

    /// The first of a `bar.warp.sync`'s members to go on does so for all.
    pub fn sync_lanes(&mut self, id: WarpId, lanes: u32, members: u32) {
        let (number, members) = (id.number as usize, members | lanes);
        let excused = self.warps[number].excused;
        self.warps[number].excused =
            if lanes & !excused == 0 { excused } else { excused | members };
        self.warps[number].excused &= !lanes;
        if lanes & !excused == 0 {
            return;
        }
        if id.alive & !members != 0 {
            let past = self.past(number, members);
            return self.learn(id, members, &past);
        }
        let now = self.tick();
        let warp = &mut self.warps[number];
        warp.floor = now;
        warp.pool_knowledge();
    }

    pub fn commit(&mut self, warp: usize, lanes: u32, queue: GroupKind) {
        let time = self.tick();
        self.warps[warp].commits.push(Commit { queue, lanes, time });
    }

    /// Completes all but the latest `pending` groups of each lane.
    pub fn drain(&mut self, id: WarpId, lanes: u32, queue: GroupKind, pending: u32) {
        let commits = &mut self.warps[id.number as usize].commits;
        let (mut times, mut seen) = (Times::default(), [0; WARP_SIZE]);
        for commit in commits.iter_mut().rev().filter(|commit| commit.queue == queue) {
            for lane in members(commit.lanes & lanes) {
                seen[lane] += 1;
                if seen[lane] > pending {
                    times[lane] = times[lane].max(commit.time);
                    commit.lanes &= !(1 << lane);
                }
            }
        }
        commits.retain(|commit| commit.lanes != 0);
        self.learn(id, lanes, &self.queued_before(id, queue, times));
    }

    /// The operations that each lane queued before its time.
    pub fn queued_before(&self, id: WarpId, queue: GroupKind, times: Times) -> Clock {
        let first = Actor::queue(queue, id.number as usize * WARP_SIZE);
        Clock::of(Row::of_actors(self.number, first.group()), times)
    }
}
