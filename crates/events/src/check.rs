//! What a checker is told: every access and every act of synchronisation, as it happens.

use std::ops::Range;
use std::sync::Arc;

use warplift_ir::{GroupKind, Location, Ordering, Program, Scope};

use crate::WARP_SIZE;

/// What a checker needs to know of a kernel's code.
pub struct Outline {
    /// The kernel's name in the PTX.
    pub name: String,
    /// Its module.
    pub program: Arc<dyn Program>,
    /// The instruction that each [`Site`] stands for.
    pub sites: Vec<Instruction>,
    /// The size of the shared memory that belongs to the system, and comes first.
    pub reserved_shared_bytes: u64,
    /// Its `.shared` variables, in order of address.
    pub shared: Vec<Variable>,
    /// Where its dynamic shared memory starts.
    pub dynamic_shared_start: u64,
    /// The frames of a thread's local memory and then any stack, in order of address.
    pub local: Vec<Variable>,
}

/// An instruction that has events.
#[derive(Clone, Copy, Debug, Default)]
pub struct Instruction {
    /// Where it was written.
    pub location: Location,
    /// Whether it is a store that only marks what its thread has found unmarked, with a value
    /// that is the same in every thread.
    pub only_marks: bool,
}

/// A named part of shared or local memory.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its name in the PTX.
    pub name: String,
    /// Its offsets in its state space.
    pub range: Range<u64>,
}

/// An index into [`Outline::sites`]. The instructions that are past the last index share it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site(pub u16);

/// The warp that an event is about.
#[derive(Clone, Copy, Debug)]
pub struct Warp {
    /// The rank of its block in the cluster.
    pub rank: u32,
    /// Its number in the block.
    pub number: u32,
    /// Its lanes that have not exited.
    pub alive: u32,
}

/// What some lanes of a warp are about to do.
pub enum Event<'a> {
    /// They touch memory.
    Access(Access<'a>),
    /// A lane uses the unwritten bytes that it loaded at a site.
    Use(Site, u32),
    /// They execute a fence.
    Fence(u32, Scope),
    /// They have passed a `bar.warp.sync`. Other members may be told of apart, before they go on.
    Synced {
        /// The lanes.
        lanes: u32,
        /// All that took part.
        members: u32,
    },
    /// The whole warp exchanges values. Its loads have delivered, and may have told of a flag.
    Exchange,
    /// A lane's collective needs a lane that its mask leaves out, or that has exited.
    Absent {
        /// The collective.
        site: Site,
        /// The lane that executes it.
        lane: u32,
        /// Its mask.
        members: u32,
        /// The lane itself, or the one that it reads.
        needed: u32,
    },
    /// They use an `mbarrier`.
    Mbarrier(u32, Mbarrier, MbarrierUse),
    /// They close a group of asynchronous operations.
    Commit(u32, GroupKind),
    /// They wait until no more than so many of their groups are pending.
    Drain(u32, GroupKind, u32),
    /// They call the system here, which may allocate or free for them.
    Call(Site),
}

/// The same access by several lanes, each at its own address.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    /// The instruction.
    pub site: Site,
    /// The lanes.
    pub lanes: u32,
    /// The kind of memory.
    pub area: Area,
    /// Where each lane starts. Nothing has checked them yet.
    pub addresses: &'a [u64; WARP_SIZE],
    /// How much each touches.
    pub bytes: u32,
    /// What it does there.
    pub effect: Effect,
    /// Its strength and scope.
    pub ordering: Ordering,
    /// Who does it for the lane.
    pub agent: Agent,
    /// What becomes of the bytes read.
    pub need: Need,
    /// Whether a lane's write will leave other bytes than it finds. This is slow.
    pub changes: &'a dyn Fn(usize) -> bool,
}

/// Where an [`Access`] is, and what its addresses count from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// Anywhere that has a generic address, and is not one of the others.
    Global,
    /// The shared memory of the block with this rank.
    Shared(u32),
    /// The lane's own local memory.
    Local,
}

/// What an [`Access`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It reads.
    Load,
    /// It writes.
    Store,
    /// It does both at once.
    Update,
}

/// Who makes an [`Access`], which decides when it is known to be complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    /// The thread itself.
    Thread,
    /// An operation that completes with its group.
    Group(GroupKind),
    /// An operation that completes with the current phase of an `mbarrier`.
    Mbarrier(Mbarrier),
}

/// What a thread does with the elements that it reads, each of which has a bit in the masks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Need {
    /// The size of an element.
    pub element_bytes: u8,
    /// Those that it computes with.
    pub computed: u8,
    /// Those that it only stores again, and that may be a structure's padding.
    pub copied: u8,
    /// Whether it may drop them after all. Unwritten bytes are then no bug until an [`Event::Use`].
    pub is_in_doubt: bool,
}

/// An `mbarrier`, as an operation finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mbarrier {
    /// The rank of the block that has it.
    pub rank: u32,
    /// Its offset in that block's shared memory.
    pub offset: u32,
    /// The parity of its current phase.
    pub is_odd_phase: bool,
}

/// What an operation on an `mbarrier` means for the order of memory accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MbarrierUse {
    /// It starts afresh.
    Init,
    /// The phase completes after all that the threads have done.
    Arrive,
    /// The phase completes after the threads' `cp.async`s.
    ArriveAfterCopies,
    /// A test succeeds.
    Pass,
}

/// Lanes that cannot go on by themselves.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// The lanes.
    pub lanes: u32,
    /// Where they are.
    pub location: Location,
    /// What holds them.
    pub cause: Cause,
}

/// What holds the lanes of a [`Wait`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A loop that ends only if memory changes.
    Loop,
    /// A collective or a matrix instruction.
    Collective,
    /// A barrier that the whole block must reach at this one instruction.
    AlignedBarrier,
    /// Any other barrier.
    Barrier,
}
