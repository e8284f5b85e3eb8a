//! The services that a kernel gets from outside.

use std::rc::Rc;

use warplift_events::{Cue, Event, check};
use warplift_ir::BlockId;
use warplift_texture::Texture;

use crate::{FaultKind, RuntimeCall};

/// The device on which a warp runs.
pub trait Host {
    /// Makes a system call for one thread, and gives its result.
    fn system_call(&self, call: SystemCall, args: &[u64], thread: Thread)
    -> Result<u64, FaultKind>;

    /// The texture or surface object that a handle names. By default there are none.
    fn texture(&self, _handle: u32) -> Option<Rc<Texture>> {
        None
    }

    /// Hears that lanes of a timed warp have come to a block. At a gate, others can tell when it runs.
    fn enter(&self, _block: BlockId, _lanes: u32, _is_gate: bool) -> Cue {
        Cue::Hush
    }

    /// Takes an event of a timed kernel.
    fn record(&self, _event: Event<'_>) {}

    /// Takes an event of a checked kernel. For a load that is in doubt, it gives the lanes that
    /// find no written bytes.
    fn check(&self, _warp: check::Warp, _event: &check::Event<'_>) -> u32 {
        0
    }

    /// The time, if it is simulated: in cycles, and in nanoseconds.
    fn clock(&self) -> Option<(u64, u64)> {
        None
    }
}

/// Which thread of a grid is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    /// Its `%ctaid`.
    pub block: [u32; 3],
    /// Its position in the block, with `x` counting fastest.
    pub index: u32,
}

/// A function that the driver supplies to every module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemCall {
    /// `vprintf(format, arguments)`.
    Printf,
    /// `malloc(bytes)`.
    Malloc,
    /// `__cuda_syscall_aligned_malloc(bytes, alignment)`.
    AlignedMalloc,
    /// `free(pointer)`.
    Free,
    /// `__assertfail(message, file, line, function, character size)`.
    AssertFail,
    /// A function of the device runtime.
    Runtime(RuntimeCall),
}

impl SystemCall {
    pub(crate) fn named(name: &str) -> Option<SystemCall> {
        match name {
            "vprintf" => Some(SystemCall::Printf),
            "malloc" => Some(SystemCall::Malloc),
            "__cuda_syscall_aligned_malloc" => Some(SystemCall::AlignedMalloc),
            "free" => Some(SystemCall::Free),
            "__assertfail" => Some(SystemCall::AssertFail),
            _ => RuntimeCall::named(name).map(SystemCall::Runtime),
        }
    }

    pub(crate) fn arguments(self) -> usize {
        match self {
            SystemCall::Malloc | SystemCall::Free => 1,
            SystemCall::Printf | SystemCall::AlignedMalloc => 2,
            SystemCall::AssertFail => 5,
            SystemCall::Runtime(call) => call.arguments(),
        }
    }
}
