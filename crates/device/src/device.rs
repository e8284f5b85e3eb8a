//! What all contexts share: the description, the memory and the worker threads.

use std::ffi::CStr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use warplift_gpu::{DeviceCount, Gpu};
use warplift_lower::Tier;

use crate::checking::checker;
use crate::error::ensure;
use crate::graph::Captures;
use crate::scheduler::Scheduler;
use crate::{KernelFault, Memory, Pool, Result, Timeline};

/// Where a device's messages go.
#[derive(Clone, Copy)]
pub struct Console {
    /// Called on a worker thread with the first fault of each context.
    pub fault: fn(&KernelFault),
    /// Called with what kernels have printed, at synchronisation or when their buffer is full.
    pub print: fn(&[u8]),
    /// Gives kernels the name and the description of a `cudaError_t`.
    pub word_status: fn(i32) -> [&'static CStr; 2],
}

/// Which of the process's GPUs is meant, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeviceId(pub(crate) u8);

impl DeviceId {
    /// Its place among them.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// One GPU.
pub struct Device {
    gpu: Gpu,
    memory: Arc<Memory>,
    default_pool: Arc<Pool>,
    timeline: Option<Arc<Timeline>>,
    pub(crate) scheduler: Arc<Scheduler>,
    pub(crate) captures: Arc<Captures>,
    pub(crate) console: Console,
    pub(crate) threads: NonZeroUsize,
    pub(crate) tier: Tier,
    pub(crate) shuffle: Option<u64>,
}

impl Device {
    /// A device for each of `gpus`, which are of one model. They have one address space, and run
    /// kernels on up to `threads` host threads between them, which are started as work needs them.
    /// `shuffle` is a seed by which to vary the order of blocks and warps.
    pub fn start_all(
        gpus: &[Gpu],
        threads: NonZeroUsize,
        tier: Tier,
        shuffle: Option<u64>,
        console: Console,
        timeline: Option<Arc<Timeline>>,
    ) -> Result<Vec<Arc<Device>>> {
        ensure((1..=DeviceCount::MAX).contains(&gpus.len()), "there are too few or too many GPUs")?;
        // Either needs blocks to take their turns one at a time.
        let threads =
            if shuffle.is_some() || checker().is_some() { NonZeroUsize::MIN } else { threads };
        let memories = Memory::of_devices(gpus.len() as u8, gpus[0].memory_bytes)?;
        let scheduler = Arc::new(Scheduler::new(threads, console.fault)?);
        let captures = Arc::new(Captures::default());
        let device = |memory: Memory| Device {
            gpu: gpus[memory.device().index()].clone(),
            default_pool: memory.create_pool(None),
            memory: Arc::new(memory),
            scheduler: scheduler.clone(),
            captures: captures.clone(),
            timeline: timeline.clone(),
            console,
            threads,
            tier,
            shuffle,
        };
        Ok(memories.into_iter().map(device).map(Arc::new).collect())
    }

    /// Which one it is.
    pub fn id(&self) -> DeviceId {
        self.memory.device()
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

    /// The timeline of a timed run.
    pub fn timeline(&self) -> Option<&Arc<Timeline>> {
        self.timeline.as_ref()
    }

    /// Tells the timeline something about this device, if the run is timed.
    pub(crate) fn on_timeline(&self, tell: impl FnOnce(&Timeline, DeviceId)) {
        if let Some(timeline) = &self.timeline {
            tell(timeline, self.id());
        }
    }

    /// Gives the work that is queued on any device `grace` to end, and then fails the contexts
    /// that are busy. Returns whether it ended by itself.
    pub fn interrupt(&self, grace: Duration) -> bool {
        self.scheduler.cancel_after(grace, || false, "the work was interrupted")
    }

    /// Gives every device's work `grace` to end, so that its faults are heard, and then cancels it.
    ///
    /// Host functions no longer start, because what they refer to may be gone. Timed launches
    /// go on for as long as they make headway. Returns whether everything ended by itself.
    pub fn prepare_for_exit(&self, grace: Duration) -> bool {
        self.scheduler.wind_down(grace, || self.timeline().is_some_and(|it| it.is_advancing()))
    }
}
