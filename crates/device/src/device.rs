//! What all contexts share: the description, the memory and the worker threads.

use std::ffi::CStr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use warplift_gpu::Gpu;
use warplift_lower::Tier;

use crate::graph::Captures;
use crate::scheduler::Scheduler;
use crate::{KernelFault, Memory, Pool, Result};

/// Where a device's messages go.
#[derive(Clone, Copy)]
pub struct Console {
    /// Called on a worker thread with the first fault of each context.
    pub fault: fn(&KernelFault),
    /// Called at synchronisation with what kernels have printed.
    pub print: fn(&[u8]),
    /// Gives kernels the name and the description of a `cudaError_t`.
    pub word_status: fn(i32) -> [&'static CStr; 2],
}

/// One GPU.
pub struct Device {
    gpu: Gpu,
    memory: Arc<Memory>,
    default_pool: Arc<Pool>,
    pub(crate) scheduler: Scheduler,
    pub(crate) captures: Captures,
    pub(crate) console: Console,
    pub(crate) threads: NonZeroUsize,
    pub(crate) tier: Tier,
}

impl Device {
    /// A device that runs kernels on up to `threads` host threads, started as work needs them.
    pub fn new(
        gpu: Gpu,
        threads: NonZeroUsize,
        tier: Tier,
        console: Console,
    ) -> Result<Arc<Device>> {
        let memory = Arc::new(Memory::new(gpu.memory_bytes)?);
        let default_pool = memory.create_pool(None);
        let scheduler = Scheduler::new(threads, console.fault)?;
        let captures = Captures::default();
        Ok(Arc::new(Device {
            gpu,
            memory,
            default_pool,
            scheduler,
            captures,
            console,
            threads,
            tier,
        }))
    }

    /// Its description.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Its memory.
    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// The pool that serves stream-ordered allocations unless the program makes another.
    pub fn default_pool(&self) -> &Arc<Pool> {
        &self.default_pool
    }

    /// Gives work in flight `grace` to end, so that its faults are heard, and then cancels it.
    ///
    /// Host functions no longer start, because what they refer to may be gone. Returns whether
    /// everything ended by itself.
    pub fn prepare_for_exit(&self, grace: Duration) -> bool {
        self.scheduler.wind_down(grace)
    }
}
