//! Whole-warp operations that generated code calls.
//!
//! They cover what is rare, heavy or irregular. Each is inlined into an AVX2 entry point of its own.

pub(crate) mod collective;
pub(crate) mod events;

mod address;
mod atomic;
mod bulk;
mod check;
mod copy;
mod gather;
mod math;
mod matrix;
mod mbarrier;
mod system;
mod tensor_copy;
mod texture;
mod wide_atomic;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use warplift_ir::Location;

pub(crate) use address::Index;

use crate::flat::{Action, Inst};
use crate::frame::{Held, Registers};
use crate::warp::Waits;
use crate::words::with_avx2;
use crate::{Fault, FaultKind, Host, MemoryMap, Thread, Watch};

/// What a helper can reach while a warp runs.
pub(crate) struct Context<'a> {
    pub registers: Registers<'a>,
    pub host: &'a dyn Host,
    pub memory: &'a MemoryMap,
    /// The thread in lane 0.
    pub first_thread: Thread,
    pub waits: Waits,
    /// Whether a timing model can do without the accesses of the block in hand.
    pub is_hushed: bool,
    /// Set by a helper that stops the warp for good.
    pub fault: Option<Box<Fault>>,
}

impl<'a> Context<'a> {
    /// Starts a warp's turn.
    #[inline(always)]
    pub fn turn_to(&mut self, frame: &'a mut [u8], first_thread: Thread) {
        (self.registers.frame, self.first_thread) = (frame, first_thread);
        self.waits = Waits::default();
    }

    /// Catches up with generated code, which may have gone on to another warp of the block.
    #[inline(always)]
    pub fn follow(&mut self, frame: &'a mut [u8]) {
        if frame.as_ptr() != self.registers.frame.as_ptr() {
            self.waits = Waits::default();
        }
        self.registers.frame = frame;
        self.first_thread.index = self.registers.header().first_thread;
    }
}

/// Why a helper did not do its work.
enum Refusal {
    Fault(Box<Fault>),
    /// Some lanes that it needs have not arrived, or its time has not come. Nothing has changed.
    Incomplete,
}

impl From<Box<Fault>> for Refusal {
    fn from(fault: Box<Fault>) -> Refusal {
        Refusal::Fault(fault)
    }
}

trait Helper: Any + Send + Sync {
    /// Does the work for the lanes of `mask`, and writes no other lanes.
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal>;
}

/// An instruction's operands, as generated code holds them.
pub(crate) struct Operands {
    pub dests: Vec<Held>,
    pub sources: Vec<Held>,
    /// What is to be added to an address in the first source, which is then uniform.
    pub index: Option<Index>,
    /// How far apart the lanes' local memories are.
    pub local_stride: u64,
}

/// A helper bound to one instruction: call `entry(data, context, mask, frame)`, for 0 on success.
pub(crate) struct Callout {
    pub entry: usize,
    pub data: Box<dyn Any + Send + Sync>,
}

impl Callout {
    pub fn new(inst: &Inst, operands: Operands) -> Callout {
        let at = inst.location;
        match inst.action {
            Action::Compute(op) => math::callout(&op, operands),
            Action::Load(access) => gather::load(access, operands, at),
            Action::Store(access) => gather::store(access, operands, at),
            Action::Atomic(op, access) if access.is_indivisible_pair() => {
                wide_atomic::callout(op, access, operands, at)
            }
            Action::Atomic(op, access) => atomic::callout(op, access, operands, at),
            Action::Collective(op) => collective::callout(op, operands),
            Action::Matrix(op) => matrix::callout(op, operands, at),
            Action::Copy(op) => copy::callout(op, operands, at),
            Action::Mbarrier(op) => mbarrier::callout(op, operands, at),
            Action::Await(name) => mbarrier::await_phase(name, operands, at),
            Action::Texture(op) => texture::callout(op, operands, at),
            Action::Timer(timer) => system::timer(timer, operands),
            Action::Check(probe) => check::callout(probe, operands, at),
            Action::System(call) => system::call(call, operands, at),
            action @ (Action::Fence(_)
            | Action::Barrier(_)
            | Action::ActiveMask
            | Action::Sleep
            | Action::Group(_)
            | Action::Tally { .. }
            | Action::Probe(_)) => {
                unreachable!("{action:?} needs no helper")
            }
        }
    }

    /// The helper that shows a watcher the instruction at a position of its block.
    pub fn probe(watch: Watch, inst: &Inst, position: u32, operands: Operands) -> Callout {
        match watch {
            Watch::Timing => events::probe(inst, position, operands),
            Watch::Check => unreachable!("its probes are instructions of their own"),
        }
    }

    fn of<H: Helper>(helper: H) -> Callout {
        Callout { entry: enter::<H> as *const () as usize, data: Box::new(helper) }
    }
}

/// # Safety
///
/// `frame` must be the context's, or one of those that it links to.
unsafe extern "C" fn enter<H: Helper>(
    helper: &H,
    cx: &mut Context<'_>,
    mask: u32,
    frame: *mut u8,
) -> u32 {
    if frame != cx.registers.frame.as_mut_ptr() {
        // SAFETY: linked frames are equally long, and are all borrowed while the code runs.
        cx.follow(unsafe { std::slice::from_raw_parts_mut(frame, cx.registers.frame.len()) });
    }
    let run = AssertUnwindSafe(|| {
        with_avx2(
            #[inline(always)]
            || helper.run(cx, mask),
        )
    });
    cx.fault = match catch_unwind(run) {
        Ok(Ok(())) => return 0,
        Ok(Err(Refusal::Incomplete)) => None,
        Ok(Err(Refusal::Fault(fault))) => Some(fault),
        Err(_) => Some(Fault::new(FaultKind::Internal, 0, Location::default())),
    };
    1
}
