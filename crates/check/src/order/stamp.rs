//! What is remembered of one access.

use warplift_events::check::Site;
use warplift_ir::{GroupKind, Ordering, Scope};

use crate::WARP_SIZE;

/// The most threads that a block has.
const THREADS: u16 = 1024;

/// Something in a block that makes accesses in an order of its own: a thread, one of its queues
/// of asynchronous operations, or the copies that complete on an `mbarrier`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Actor(u16);

impl Actor {
    const BITS: u32 = 13;

    pub fn thread(index: usize) -> Actor {
        Actor(index as u16)
    }

    pub fn queue(queue: GroupKind, thread: usize) -> Actor {
        Actor((1 + queue as u16) * THREADS + thread as u16)
    }

    pub fn mbarrier(number: usize) -> Actor {
        Actor(4 * THREADS + number as u16 % (4 * THREADS))
    }

    pub fn is_thread(self) -> bool {
        self.0 < THREADS
    }

    /// The thread that it is, or that it works for.
    pub fn owner(self) -> Option<u32> {
        (self.0 < 4 * THREADS).then_some((self.0 % THREADS).into())
    }

    /// For a thread, its warp.
    pub fn group(self) -> usize {
        usize::from(self.0) / WARP_SIZE
    }

    pub fn column(self) -> usize {
        usize::from(self.0) % WARP_SIZE
    }
}

/// The threads whose strong accesses do not race with this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strength {
    Weak,
    Block,
    Cluster,
    Device,
}

impl From<Ordering> for Strength {
    fn from(ordering: Ordering) -> Strength {
        use Ordering::*;
        match ordering {
            Weak | ReadOnly => Strength::Weak,
            Volatile => Strength::Device,
            Relaxed(scope) | Acquire(scope) | Release(scope) | AcquireRelease(scope) => {
                scope.into()
            }
        }
    }
}

impl From<Scope> for Strength {
    fn from(scope: Scope) -> Strength {
        match scope {
            Scope::Cta => Strength::Block,
            Scope::Cluster => Strength::Cluster,
            Scope::Gpu | Scope::Sys => Strength::Device,
        }
    }
}

/// Who made an access, when, and where in the code. The default stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// Every block and every copy of the process has a number of its own, from 1.
    pub block: u32,
    /// The block's time, which each act of synchronisation in it advances.
    pub time: u32,
    pub site: Site,
    /// From the lowest bit: the actor, the strength, and [`Self::REPEATS`].
    who: u16,
}

impl Stamp {
    const REPEATS: u16 = 1 << 15;

    pub fn new(block: u32, time: u32, site: Site, actor: Actor, strength: Strength) -> Stamp {
        Stamp { block, time, site, who: actor.0 | (strength as u16) << Actor::BITS }
    }

    pub fn actor(self) -> Actor {
        Actor(self.who & ((1 << Actor::BITS) - 1))
    }

    pub fn strength(self) -> Strength {
        use Strength::*;
        [Weak, Block, Cluster, Device][usize::from(self.who >> Actor::BITS & 3)]
    }

    pub fn is_weak(self) -> bool {
        self.who >> Actor::BITS & 3 == 0
    }

    /// The same access by the actor so many lanes further on.
    pub fn shifted(self, lanes: usize) -> Stamp {
        Stamp { who: self.who + lanes as u16, ..self }
    }

    /// Marks a store of the value that another thread stored, unordered with it.
    pub fn repeating(self) -> Stamp {
        Stamp { who: self.who | Stamp::REPEATS, ..self }
    }

    pub fn repeats(self) -> bool {
        self.who & Stamp::REPEATS != 0
    }

    /// 0 within a warp, 1 within a block, and otherwise 2.
    pub fn distance(self, other: Stamp) -> u8 {
        if self.block == other.block {
            (self.actor().group() != other.actor().group()).into()
        } else {
            2
        }
    }
}
