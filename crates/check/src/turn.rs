//! A cluster's turn on a host thread: the events of its warps, and how it ends.

use std::cell::RefCell;

use parking_lot::ReentrantMutexGuard;
use rustc_hash::FxHashMap;
use warplift_events::check::{Agent, Effect, Event, Site, Warp};
use warplift_ir::{Location, Space};

use crate::checker::{State, World};
use crate::judge::Unwritten;
use crate::memory::Shadow;
use crate::order::{Cluster, Outlook, Stamp};
use crate::report::wording::{self, FIX_GLOBAL_BOUNDS, FIX_MASK, FIX_MISALIGNED};
use crate::report::{Act, Story};
use crate::stall::Idleness;
use crate::{Kind, Launch, WARP_SIZE, Waiter, members};

/// A resident cluster. A block that is in none is a cluster of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClusterId(u32);

/// The right to run one cluster.
pub struct Turn<'a>(pub(crate) ReentrantMutexGuard<'a, RefCell<State>>);

/// An access at which a GPU would stop its kernel.
pub struct Fault {
    /// [`Kind::OutOfBounds`] or [`Kind::Misaligned`].
    pub kind: Kind,
    /// The rank of the block.
    pub rank: u32,
    /// The thread's number in it.
    pub thread: u32,
    /// The instruction.
    pub location: Location,
    /// The state space of the address.
    pub space: Space,
    /// The address.
    pub address: u64,
    /// The size of the access.
    pub bytes: u32,
    /// What it would have done.
    pub effect: Effect,
}

pub(crate) struct Resident {
    pub order: Cluster,
    /// For each block, until it exits.
    pub shared: Vec<Option<Shadow>>,
    /// By rank and number, the first to reach each open barrier that must be one instruction.
    pub first_arrivals: FxHashMap<(u32, usize), Waiter>,
    /// Where its threads were at the end of its last turn, if they all only waited.
    pub waiters: Vec<Waiter>,
    pub idleness: Idleness,
    /// By rank, thread and site, the latest loads in doubt that found no written bytes.
    pub doubted: FxHashMap<(u32, usize, Site), Unwritten>,
    /// The latest call of the system, and the lane that is being served.
    call: (Warp, Site, usize),
}

impl Resident {
    pub fn new(
        outlook: Outlook,
        launch: &Launch,
        blocks: impl Iterator<Item = [u32; 3]>,
    ) -> Resident {
        let ([width, height, _], first) = (launch.grid, outlook.blocks.start);
        let numbers: Vec<u32> =
            blocks.map(|[x, y, z]| first + (z * height + y) * width + x).collect();
        let warps = (launch.block.iter().product::<u32>() as usize).div_ceil(WARP_SIZE);
        Resident {
            shared: numbers.iter().map(|_| Some(Shadow::new(launch.shared_bytes()))).collect(),
            order: Cluster::new(outlook, numbers.into_iter(), warps),
            first_arrivals: FxHashMap::default(),
            doubted: FxHashMap::default(),
            waiters: Vec::new(),
            idleness: Idleness::default(),
            call: (Warp { rank: 0, number: 0, alive: 0 }, Site::default(), 0),
        }
    }

    pub fn id(&self) -> ClusterId {
        ClusterId(self.order.block_number(0))
    }

    pub fn act(&self, rank: u32, thread: u32, location: Location) -> Act {
        let (task, block) = (self.order.outlook.task, self.order.block_number(rank));
        Act::Kernel { task, location, block, thread: Some(thread) }
    }

    /// The stamp of the calling warp's first lane, that warp, and the calling lane.
    pub fn call_by_warp(&self) -> (Stamp, Warp, usize) {
        let (warp, site, lane) = self.call;
        (self.order.plain_stamp(warp, site), warp, lane)
    }

    pub fn call_by_thread(&self) -> Stamp {
        let (stamp, _, lane) = self.call_by_warp();
        stamp.shifted(lane)
    }
}

impl Turn<'_> {
    #[inline]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut World, &mut Resident) -> R) -> R {
        let State { world, running, .. } = &mut *self.0.borrow_mut();
        work(world, running.as_mut().expect("a turn has a cluster"))
    }

    /// Judges what a warp is about to do. For a load that is in doubt, it gives the lanes that find
    /// no written bytes.
    pub fn observe(&self, warp: Warp, event: &Event<'_>) -> u32 {
        let Event::Access(access) = event else {
            self.note(warp, event);
            return 0;
        };
        self.with(|world, resident| {
            if world.stall.is_suspected()
                && access.effect != Effect::Load
                && members(access.lanes).any(access.changes)
            {
                world.stall.note_progress();
            }
            world.access(resident, warp, access)
        })
    }

    fn note(&self, warp: Warp, event: &Event<'_>) {
        self.with(|world, resident| match *event {
            Event::Access(_) => unreachable!("it has been judged"),
            Event::Use(site, lane) => world.use_unwritten(resident, warp, site, lane as usize),
            Event::Fence(lanes, scope) => resident.order.fence(warp, lanes, scope.into()),
            Event::Synced { lanes, members } => resident.order.sync_lanes(warp, lanes, members),
            Event::Exchange => resident.order.exchange(warp),
            Event::Absent { site, lane, members, needed } => {
                let stamp = resident.order.plain_stamp(warp, site).shifted(lane as usize);
                let acts = [Act::of_stamp(stamp, &world.tasks)];
                world
                    .log
                    .error(Kind::Barrier, &acts, &world.tasks, || absence(lane, members, needed));
            }
            Event::Mbarrier(lanes, mbarrier, how) => {
                resident.order.use_mbarrier(warp, lanes, mbarrier, how)
            }
            Event::Commit(lanes, queue) => resident.order.commit(warp, lanes, queue),
            Event::Drain(lanes, queue, pending) => {
                resident.order.drain(warp, lanes, queue, pending)
            }
            Event::Call(site) => resident.call = (warp, site, 0),
        });
    }

    /// Notes which thread the system is about to serve, of the warp that has called it.
    pub fn serve(&self, thread: u32) {
        self.with(|_, resident| resident.call.2 = thread as usize % WARP_SIZE);
    }

    /// Notes that all of a block's threads have exited.
    pub fn exit_block(&self, rank: u32) {
        self.with(|world, resident| {
            let Some(shadow) = resident.shared[rank as usize].take() else { return };
            world.stall.note_progress();
            if resident.shared.len() > 1 {
                world.give_up_shared(resident, rank, &shadow);
            }
        });
    }

    /// Notes that the kernel stops, and reports the access at fault unless it has been.
    pub fn fail(&self, fault: Option<Fault>) {
        self.with(|world, resident| {
            let World { allocations, tasks, log, has_faulted, .. } = world;
            *has_faulted = true;
            let Some(Fault { kind, rank, thread, location, space, address, bytes, effect }) = fault
            else {
                return;
            };
            let act = resident.act(rank, thread, location);
            if [kind, Kind::UseAfterFree].into_iter().any(|kind| log.has(kind, &act, tasks)) {
                return;
            }
            let memory = match space {
                Space::Global | Space::Generic => {
                    wording::global(address, allocations.nearest(address), tasks)
                }
                Space::Shared => tasks.grid(resident.order.outlook.task).describe_shared(address),
                _ => {
                    wording::within(address, format!("the state space `.{space:?}`").to_lowercase())
                }
            };
            let (summary, fix) = match kind {
                Kind::Misaligned => ("an access at a misaligned address", FIX_MISALIGNED),
                _ => ("an access at an illegal address", FIX_GLOBAL_BOUNDS),
            };
            let whats = vec![wording::access(effect, Agent::Thread, bytes.into())];
            log.error(kind, &[act], tasks, || Story {
                summary: summary.to_owned(),
                whats,
                memory: Some(memory),
                fix,
            });
        });
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.borrow_mut().running = None;
    }
}

fn absence(lane: u32, members: u32, needed: u32) -> Story {
    let summary = match members >> needed & 1 {
        _ if needed == lane => {
            format!("lane {lane} calls with the mask {members:#010x}, which omits it")
        }
        0 => format!("lane {lane} reads lane {needed}, which the mask {members:#010x} omits"),
        _ => format!("lane {lane} reads lane {needed}, which has exited or does not exist"),
    };
    Story { summary, whats: vec!["call".to_owned()], memory: None, fix: FIX_MASK }
}
