//! A cluster's barriers, and threads that wait for ever.

use warplift_events::check::{Cause, Wait};

use crate::checker::{State, World};
use crate::report::wording::{FIX_POLLING, FIX_SPLIT_BARRIER, FIX_STUCK, FIX_WIDE_MASK};
use crate::report::{Act, Story};
use crate::turn::Resident;
use crate::{Kind, Turn, WARP_SIZE};

/// The most places that a report of a deadlock lists.
const MAX_PLACES: usize = 8;

/// Some lanes of one of a cluster's warps, which cannot go on by themselves.
#[derive(Clone, Copy)]
pub struct Waiter {
    /// The rank of their block.
    pub rank: u32,
    /// Their warp's number in it.
    pub warp: usize,
    /// Where they are.
    pub wait: Wait,
}

impl Resident {
    fn act_of(&self, Waiter { rank, warp, wait }: Waiter) -> Act {
        self.act(rank, (warp * WARP_SIZE) as u32 + wait.lanes.trailing_zeros(), wait.location)
    }
}

impl Turn<'_> {
    /// Judges the instruction at which some lanes have reached one of their block's barriers.
    pub fn reach_barrier(&self, barrier: usize, waiter: Waiter) {
        if waiter.wait.cause != Cause::AlignedBarrier {
            return;
        }
        self.with(|World { tasks, log, .. }, resident| {
            let first = *resident.first_arrivals.entry((waiter.rank, barrier)).or_insert(waiter);
            if first.wait.location != waiter.wait.location {
                log.error(
                    Kind::Barrier,
                    &[first, waiter].map(|it| resident.act_of(it)),
                    tasks,
                    || Story {
                        summary: "the threads of a block wait at different barriers".to_owned(),
                        whats: vec!["wait".to_owned(); 2],
                        memory: None,
                        fix: FIX_SPLIT_BARRIER,
                    },
                );
            }
        });
    }

    /// Notes that a warp passes one of its block's barriers without waiting.
    pub fn arrive(&self, rank: u32, warp: usize, barrier: usize) {
        self.with(|_, resident| resident.order.arrive(rank, warp, barrier));
    }

    /// Notes that a barrier lets some `warps` go on, of those that are `alive`.
    pub fn release(&self, rank: u32, barrier: usize, warps: u32, alive: u32) {
        self.with(|_, resident| {
            resident.first_arrivals.remove(&(rank, barrier));
            resident.order.release(rank, barrier, warps, alive);
        });
    }

    /// Notes a warp's arrival at the cluster's barrier.
    pub fn arrive_in_cluster(&self, rank: u32, warp: usize) {
        self.with(|_, resident| resident.order.arrive_in_cluster(rank, warp));
    }

    /// Notes that all have arrived there.
    pub fn complete_cluster_phase(&self) {
        self.with(|_, resident| resident.order.complete_cluster_phase());
    }

    /// Notes that a warp's wait there is over.
    pub fn pass_in_cluster(&self, rank: u32, warp: usize) {
        self.with(|_, resident| resident.order.pass_in_cluster(rank, warp));
    }

    /// Reports a cluster none of whose threads can go on.
    pub fn deadlock(&self, waiters: Vec<Waiter>) {
        self.with(|world, resident| {
            resident.waiters = waiters;
            world.report_deadlock(&[resident]);
        });
    }

    /// Ends the turn of a cluster that will go on later. `waiters` has all its threads, unless
    /// some are working. Says whether it has reported that all clusters wait for ever.
    pub fn suspend(self, waiters: Option<Vec<Waiter>>) -> bool {
        let State { world, running, resting, .. } = &mut *self.0.borrow_mut();
        let mut resident = running.take().expect("a turn has a cluster");
        match waiters {
            Some(waiters) => {
                resident.waiters = waiters;
                world.stall.note_idle_turn(&mut resident.idleness);
            }
            None => world.stall.note_progress(),
        }
        resting.insert(resident.id(), resident);
        let is_final = world.stall.is_final(resting.values().map(|it| &it.idleness));
        if is_final {
            let mut residents: Vec<&Resident> = resting.values().map(Box::as_ref).collect();
            residents.sort_by_key(|resident| resident.order.block_number(0));
            world.report_deadlock(&residents);
        }
        is_final
    }
}

impl World {
    fn report_deadlock(&mut self, residents: &[&Resident]) {
        self.has_faulted = true;
        let mut places: Vec<(&Resident, Waiter, u32)> = Vec::new();
        for &resident in residents {
            for &waiter in &resident.waiters {
                let key = |resident: &Resident, it: Waiter| {
                    (resident.order.outlook.task, it.wait.location)
                };
                let (threads, own) = (waiter.wait.lanes.count_ones(), key(resident, waiter));
                match places.iter_mut().find(|place| key(place.0, place.1) == own) {
                    Some((_, _, count)) => *count += threads,
                    None => places.push((resident, waiter, threads)),
                }
            }
        }
        // A loop is the likeliest cause of the other waits.
        places.sort_by_key(|(_, waiter, _)| waiter.wait.cause);
        places.truncate(MAX_PLACES);
        let polls = |waiter: &Waiter| waiter.wait.cause == Cause::Loop;
        let what = |(_, waiter, count): &(&Resident, Waiter, u32)| match (polls(waiter), count) {
            (true, 1) => "poll".to_owned(),
            (false, 1) => "wait".to_owned(),
            (true, _) => format!("first of {count} polls"),
            (false, _) => format!("first of {count} waits"),
        };
        let acts: Vec<Act> = places.iter().map(|&(resident, it, _)| resident.act_of(it)).collect();
        for (_, act) in
            places.iter().zip(&acts).filter(|(place, _)| place.1.wait.cause == Cause::Collective)
        {
            if !places.iter().any(|place| polls(&place.1)) {
                self.log.error(Kind::Barrier, std::slice::from_ref(act), &self.tasks, || Story {
                    summary: "a call waits for lanes that are waiting elsewhere".to_owned(),
                    whats: vec!["call".to_owned()],
                    memory: None,
                    fix: FIX_WIDE_MASK,
                });
            }
        }
        self.log.error(Kind::Deadlock, &acts, &self.tasks, || Story {
            summary: "threads wait for something that no other thread will do".to_owned(),
            whats: places.iter().map(what).collect(),
            memory: None,
            fix: if places.iter().any(|place| polls(&place.1)) { FIX_POLLING } else { FIX_STUCK },
        });
    }
}
