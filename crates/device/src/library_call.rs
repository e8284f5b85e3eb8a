//! Work that a library such as cuBLAS would launch kernels for, and that its stand-in does itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::time::Duration;

use parking_lot::Mutex;
use warplift_gpu::Gpu;
use warplift_lower::MemoryMap;

use crate::exec::{Progress, Worker};
use crate::scheduler::Job;
use crate::{FaultKind, KernelFault};

/// One call, in parts that the device's workers share out as they do a grid's blocks.
pub trait LibraryCall: Send + Sync {
    /// The function that the program called.
    fn name(&self) -> &str;

    /// The time that `gpu` would take, without the cost of a launch.
    fn estimate(&self, gpu: &Gpu) -> Duration;

    /// How many parts there are: at least one.
    fn parts(&self) -> usize;

    /// Does one part, or gives an address that a kernel could not have used.
    fn run(&self, memory: &MemoryMap, part: usize) -> Result<(), u64>;
}

/// One run of a call. A graph may run a call many times.
pub(crate) struct LibraryJob {
    call: Arc<dyn LibraryCall>,
    memory: Arc<MemoryMap>,
    claimed: AtomicUsize,
    ended: AtomicUsize,
    is_stopped: AtomicBool,
    bad_address: Mutex<Option<u64>>,
}

impl LibraryJob {
    pub fn new(call: Arc<dyn LibraryCall>, memory: Arc<MemoryMap>) -> LibraryJob {
        let (claimed, ended, is_stopped, bad_address) = Default::default();
        LibraryJob { call, memory, claimed, ended, is_stopped, bad_address }
    }

    fn outcome(&self) -> Result<(), KernelFault> {
        let Some(address) = *self.bad_address.lock() else { return Ok(()) };
        let message = format!(
            "illegal address in {}: the operand at {address:#x} is misaligned, or is not all in \
             memory that the device can use",
            self.call.name()
        );
        Err(KernelFault { kind: FaultKind::IllegalAddress, message })
    }
}

impl Job for LibraryJob {
    fn width(&self) -> u64 {
        self.call.parts() as u64
    }

    fn work(&self, _: &mut Worker) -> Progress {
        let parts = self.call.parts();
        loop {
            // After a fault, all that is left is claimed at once.
            let is_stopped = self.is_stopped.load(Relaxed);
            let claim = |next: usize| if is_stopped { parts } else { next + 1 };
            let unclaimed = |next: usize| (next < parts).then(|| claim(next));
            let Ok(part) = self.claimed.fetch_update(Relaxed, Relaxed, unclaimed) else {
                return Progress::Drained;
            };
            if !is_stopped && let Err(address) = self.call.run(&self.memory, part) {
                self.bad_address.lock().get_or_insert(address);
                self.cancel();
            }
            let count = claim(part) - part;
            if self.ended.fetch_add(count, AcqRel) + count == parts {
                return Progress::Finished(self.outcome());
            }
        }
    }

    fn cancel(&self) {
        self.is_stopped.store(true, Relaxed);
    }
}
