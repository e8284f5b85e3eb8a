//! Checking a kernel launch, and handing it to the workers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use warplift_check::Moment;
use warplift_gpu::Attribute::*;
use warplift_gpu::Gpu;
use warplift_lower::Watch;

use crate::checking::checker;
use crate::error::ensure;
use crate::exec::{Grid, Launch, Progress, Worker};
use crate::runtime::Family;
use crate::scheduler::Job;
use crate::timeline::{Parentage, Ticket};
use crate::{Context, Error, Function, Limit, Result, params};

/// The threads and shared memory that a launch asks for.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Shared memory of a block beyond what the kernel declares.
    pub dynamic_shared_bytes: u64,
    /// Blocks of a cluster in each dimension.
    pub cluster: Option<[u32; 3]>,
    /// Whether all blocks must be resident at once, as a grid-wide barrier needs.
    pub is_cooperative: bool,
}

impl Shape {
    /// A launch with no clusters, whose blocks may run in any order.
    pub fn new(grid: [u32; 3], block: [u32; 3], dynamic_shared_bytes: u64) -> Shape {
        Shape { grid, block, dynamic_shared_bytes, cluster: None, is_cooperative: false }
    }
}

/// A launch that the device accepts.
#[derive(Clone)]
pub struct KernelLaunch {
    function: Arc<Function>,
    shape: Shape,
    /// The size of its clusters, whether the launch or the kernel gave it.
    cluster: Option<[u32; 3]>,
    params: Vec<u8>,
    resident_blocks: u32,
}

impl KernelLaunch {
    /// Checks a launch with `params` as its whole parameter buffer.
    pub fn new(
        gpu: &Gpu,
        function: Arc<Function>,
        shape: Shape,
        params: Vec<u8>,
    ) -> Result<KernelLaunch> {
        let Shape { block, dynamic_shared_bytes, .. } = shape;
        let declared = function.declaration();
        let cluster = function.cluster(gpu, shape.cluster)?;
        let grid = grid_in_blocks(declared, shape.grid);
        let max_grid = [MaxGridDimX, MaxGridDimY, MaxGridDimZ].map(|limit| gpu.limit(limit));
        ensure(is_within(grid, max_grid), "a side of the grid is zero or too long")?;
        let threads = block_threads(gpu, block)?;
        ensure(
            threads <= function.thread_bound(gpu),
            "the block is past the kernel's launch bounds",
        )?;
        let required = declared.bounds.required_threads;
        ensure(required.is_none_or(|sides| sides == block), "the kernel requires another block")?;
        ensure(params.len() as u64 == declared.param_bytes(), "the arguments have the wrong size")?;
        let fits = dynamic_shared_bytes <= function.max_dynamic_shared_bytes(gpu)?.into();
        ensure(fits, "the dynamic shared memory is more than the kernel has opted in to")?;

        let per_multiprocessor =
            function.blocks_per_multiprocessor(gpu, threads, dynamic_shared_bytes)?;
        if per_multiprocessor == 0 && threads > function.max_threads(gpu) {
            return Err(Error::TooFewRegisters { threads, registers: function.registers() });
        }
        let resident_blocks = per_multiprocessor * gpu.limit(MultiprocessorCount);
        let blocks = volume(grid);
        if shape.is_cooperative && blocks > resident_blocks.into() {
            return Err(Error::CooperativeLaunchTooLarge { blocks, resident: resident_blocks });
        }
        if let Some(cluster) = cluster {
            function.check_cluster(gpu, grid, cluster)?;
        }
        Ok(KernelLaunch { function, shape, cluster, params, resident_blocks })
    }

    pub(crate) fn reshaped(&self, shape: Shape) -> Result<KernelLaunch> {
        let context = self.function.live_context()?;
        KernelLaunch::new(context.device().gpu(), self.function.clone(), shape, self.params.clone())
    }

    /// The kernel.
    pub fn function(&self) -> &Arc<Function> {
        &self.function
    }

    /// Its threads and shared memory.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub(crate) fn cluster(&self) -> Option<[u32; 3]> {
        self.cluster
    }

    /// Its parameter buffer.
    pub fn params(&self) -> &[u8] {
        &self.params
    }

    pub(crate) fn into_job(
        self,
        context: &Arc<Context>,
        ticket: Option<Arc<Ticket>>,
    ) -> Result<Arc<dyn Job>> {
        let function = self.function.clone();
        let launch = self.into_launch(context)?;
        if launch.kernel.calls_runtime() {
            return Ok(Family::new(context, &function, launch, ticket)?);
        }
        let machine = context.machine.clone();
        let grid = match ticket {
            Some(ticket) => ticket.job(launch, machine, Parentage::Program),
            None => Arc::new(Grid::new(launch, machine)),
        };
        Ok(Arc::new(GridJob { grid, _function: function }))
    }

    pub(crate) fn into_launch(self, context: &Context) -> Result<Launch> {
        static LAUNCHES: AtomicU64 = AtomicU64::new(1);
        let KernelLaunch { function, shape, cluster, params, resident_blocks } = self;
        if function.context() != context.id() {
            return Err(Error::InvalidHandle("the kernel was loaded in another context"));
        }
        let Shape { grid, block, dynamic_shared_bytes, .. } = shape;
        tracing::info!(
            "launch {}<<<{grid:?}, {block:?}, {dynamic_shared_bytes}>>>({})",
            function.declaration().name,
            params::describe(function.declaration(), &params),
        );
        let mut kernel = function.kernel()?.with_stack(context.limit(Limit::Stack) as u32)?;
        if checker().is_some() {
            kernel = kernel.watched(Watch::Check)?;
        }
        let id = LAUNCHES.fetch_add(1, Ordering::Relaxed);
        Ok(Launch {
            kernel,
            grid: grid_in_blocks(function.declaration(), grid),
            block,
            cluster,
            dynamic_shared_bytes: dynamic_shared_bytes as u32,
            params,
            resident_blocks,
            multiprocessors: context.device().gpu().limit(MultiprocessorCount),
            id,
            shuffle: context.device().shuffle.map(|seed| seed.rotate_left(32) ^ id),
            runtime: None,
        })
    }
}

/// The grid of a kernel that has `.blocksareclusters` is given in clusters.
fn grid_in_blocks(kernel: &warplift_ir::Function, grid: [u32; 3]) -> [u32; 3] {
    let unit = kernel.bounds.required_cluster.filter(|_| kernel.bounds.grid_counts_clusters);
    unit.map_or(grid, |unit| [0, 1, 2].map(|axis| grid[axis].saturating_mul(unit[axis])))
}

/// The threads of a block of this shape, if the GPU allows it.
pub fn block_threads(gpu: &Gpu, block: [u32; 3]) -> Result<u32> {
    let max_block = [MaxBlockDimX, MaxBlockDimY, MaxBlockDimZ].map(|limit| gpu.limit(limit));
    ensure(is_within(block, max_block), "a side of the block is zero or too long")?;
    ensure(
        volume(block) <= gpu.limit(MaxThreadsPerBlock).into(),
        "the block has too many threads",
    )?;
    Ok(volume(block) as u32)
}

pub(crate) fn volume(sides: [u32; 3]) -> u64 {
    sides.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

fn is_within(sides: [u32; 3], limits: [u32; 3]) -> bool {
    sides.into_iter().zip(limits).all(|(side, limit)| (1..=limit).contains(&side))
}

struct GridJob {
    grid: Arc<dyn Job>,
    /// Keeps the module's variables, even if it is unloaded meanwhile.
    _function: Arc<Function>,
}

impl Job for GridJob {
    fn width(&self) -> u64 {
        self.grid.width()
    }

    fn work(&self, worker: &mut Worker) -> Progress {
        self.grid.work(worker)
    }

    fn follow(&self, moment: &Moment) {
        self.grid.follow(moment);
    }

    fn cancel(&self) {
        self.grid.cancel();
    }
}

impl Job for Grid {
    fn width(&self) -> u64 {
        self.clusters()
    }

    fn work(&self, worker: &mut Worker) -> Progress {
        Grid::work(self, worker)
    }

    fn cancel(&self) {
        Grid::cancel(self);
    }

    fn follow(&self, moment: &Moment) {
        Grid::follow(self, moment);
    }
}
