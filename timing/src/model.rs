//! What lasts from one launch to the next: the time, L2's contents and the mapped kernels.

use std::ops::Range;
use std::sync::{Arc, Weak};

use warplift_events::Listing;
use warplift_gpu::{Attribute, Gpu};

use crate::footprint::Footprints;
use crate::memory::Memory;
use crate::program::Program;
use crate::sample::Precedents;
use crate::{Simulation, map};

/// The most registers that a thread can have.
const MAX_REGISTERS: u32 = 255;

/// A launch that the GPU has accepted.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Its code.
    pub listing: Arc<Listing>,
    /// The size of its grid. Without clusters, each block is one.
    pub clusters: u64,
    /// The blocks in a cluster.
    pub cluster_blocks: u32,
    /// The threads in a block.
    pub threads: u32,
    /// The static and dynamic shared memory of a block.
    pub shared_bytes: u64,
    /// The local memory of a thread.
    pub local_bytes: u64,
    /// The most registers that the kernel allows itself.
    pub max_registers: Option<u32>,
    /// How many blocks the program was told could be resident, and so may have wait for one another.
    pub promised_blocks: u32,
    /// How much of it must be simulated.
    pub detail: Detail,
}

/// How much of a launch the model sees. All of it runs in either case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Every instruction.
    Full,
    /// As little as seems enough.
    Sampled {
        /// The same for launches of one listing that are likely to take the same time.
        likeness: u64,
    },
}

/// A GPU's timing.
pub struct Model {
    pub(crate) gpu: Gpu,
    pub(crate) memory: Memory,
    pub(crate) now: u64,
    /// Whether L2 has been flushed for the next launch.
    pub(crate) is_cold: bool,
    pub(crate) footprints: Footprints,
    pub(crate) precedents: Precedents,
    /// Each with the limit on registers that it was mapped for.
    programs: Vec<(Weak<Listing>, u32, Arc<Program>)>,
}

impl Model {
    /// A GPU with empty caches, at cycle zero.
    pub fn new(gpu: &Gpu) -> Model {
        Model {
            gpu: gpu.clone(),
            memory: Memory::new(gpu),
            now: 0,
            is_cold: false,
            footprints: Footprints::default(),
            precedents: Precedents::default(),
            programs: Vec::new(),
        }
    }

    /// Empties L2. The other caches start every launch empty.
    pub fn flush_caches(&mut self) {
        self.memory.flush();
        self.is_cold = true;
    }

    /// Notes that a copy or a fill has written through L2.
    pub fn note_written(&mut self, addresses: Range<u64>) {
        self.memory.preload(addresses);
    }

    /// Starts a launch, when the one before it has ended or been dropped.
    pub fn begin(&mut self, launch: Launch) -> Simulation {
        let program = self.program(&launch);
        self.memory.settle();
        Simulation::new(self, launch, program)
    }

    fn program(&mut self, launch: &Launch) -> Arc<Program> {
        // The launch was accepted, so one block's registers fit.
        let threads = launch.threads.next_multiple_of(128);
        let fitting = self.gpu.limit(Attribute::MaxRegistersPerBlock) / threads / 8 * 8;
        let limit =
            launch.max_registers.unwrap_or(MAX_REGISTERS).min(fitting).clamp(1, MAX_REGISTERS);
        self.programs.retain(|(listing, ..)| listing.strong_count() > 0);
        let is_wanted = |it: &&(Weak<Listing>, u32, _)| {
            it.0.as_ptr() == Arc::as_ptr(&launch.listing) && it.1 == limit
        };
        if let Some((.., program)) = self.programs.iter().find(is_wanted) {
            return program.clone();
        }
        let program = Arc::new(map::run(&launch.listing, &self.gpu.timing, limit));
        self.programs.push((Arc::downgrade(&launch.listing), limit, program.clone()));
        program
    }
}
