//! Why a warp cannot go on.

use warplift_ir::{Location, Space};

/// What went wrong, in terms that map onto CUDA's errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An access outside the memory of its state space.
    IllegalAddress,
    /// An access at an address that is not a multiple of its size.
    MisalignedAddress,
    /// A `trap` instruction.
    Trap,
    /// A failed `assert`.
    Assert,
    /// Recursion deeper than a thread's stack.
    StackOverflow,
    /// A call or `brx.idx` to nowhere.
    InvalidPc,
    /// An instruction with operands that hardware refuses.
    IllegalInstruction,
    /// Threads that wait for one another, none of which can proceed.
    Deadlock,
    /// The host cannot give a block its memory.
    OutOfMemory,
    /// The host cannot run warplift's code.
    Unsupported,
    /// A bug in warplift.
    Internal,
    /// The launch was stopped from outside.
    Cancelled,
}

/// A fault of one thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The lowest lane at fault.
    pub lane: u32,
    /// The instruction at fault.
    pub location: Location,
    /// The access, for a fault of memory.
    pub access: Option<BadAccess>,
    /// Anything more that a message should say.
    pub detail: String,
}

/// A memory access that faulted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadAccess {
    /// The state space of the address.
    pub space: Space,
    /// The address in that space.
    pub address: u64,
    /// The size of the access.
    pub bytes: u32,
    /// Whether it would have written.
    pub writes: bool,
}

impl Fault {
    /// A fault of a warp's first lane, other than one of memory.
    pub fn at(kind: FaultKind, location: Location, detail: String) -> Fault {
        Fault { kind, lane: 0, location, access: None, detail }
    }

    #[cold]
    pub(crate) fn new(kind: FaultKind, lane: usize, location: Location) -> Box<Fault> {
        Box::new(Fault { lane: lane as u32, ..Fault::at(kind, location, String::new()) })
    }

    #[cold]
    pub(crate) fn explained(mut self: Box<Self>, detail: impl Into<String>) -> Box<Fault> {
        self.detail = detail.into();
        self
    }
}
