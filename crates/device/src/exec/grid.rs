//! Shares a grid's blocks among host threads, a whole cluster at a time.
//!
//! Blocks start in order, as on hardware. One that keeps polling is suspended and another starts,
//! until as many are resident as the GPU would hold, so blocks can wait for one another.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use parking_lot::Mutex;
use tracing::Level;
use warplift_check::{Moment, TaskId};
use warplift_lower::{Code, FaultKind, Host, Kernel};

use super::cluster::{Cluster, Outcome};
use super::machine::{Machine, Services};
use super::report::{self, KernelFault};
use super::shuffle::StartOrder;
use crate::checking::checker;
use crate::memory::DeviceScratch;

/// The most blocks that a thread claims at once.
const MAX_CLAIM: u64 = 32;

/// How long a thread goes round suspended blocks before it lets other streams run.
const POLLING_SLICE: Duration = Duration::from_millis(1);

/// How many finished blocks a thread keeps for later launches.
const SPARE_CLUSTERS: usize = 8;

/// The size of the memory in which cooperative groups keep a grid's barrier.
const WORKSPACE_BYTES: usize = 64;

/// A launch that the device has accepted.
pub struct Launch {
    pub kernel: Arc<Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The size of its clusters, which divides the grid.
    pub cluster: Option<[u32; 3]>,
    pub dynamic_shared_bytes: u32,
    pub params: Vec<u8>,
    /// How many of its blocks the GPU would hold at once.
    pub resident_blocks: u32,
    pub multiprocessors: u32,
    /// Different for every launch.
    pub id: u64,
    /// The seed by which the order of its blocks and warps varies, if it does.
    pub shuffle: Option<u64>,
    /// What answers its calls of the device runtime, if it makes any.
    pub runtime: Option<Arc<dyn Host + Send + Sync>>,
}

impl Launch {
    pub(super) fn cluster_shape(&self) -> [u32; 3] {
        self.cluster.unwrap_or([1; 3])
    }

    pub(super) fn grid_in_clusters(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid[axis] / self.cluster_shape()[axis])
    }

    pub(super) fn clusters(&self) -> u64 {
        self.grid_in_clusters().into_iter().map(u64::from).product()
    }

    pub(super) fn cluster_blocks(&self) -> u64 {
        self.cluster_shape().into_iter().map(u64::from).product()
    }
}

/// What a call of [`Grid::work`] came to.
pub enum Progress {
    /// The whole grid is done. Exactly one call says so.
    Finished(Result<(), KernelFault>),
    /// Other threads hold all that is left.
    Drained,
    /// Its blocks are waiting on memory: let other streams run, then call again.
    Polling,
}

/// What a host thread reuses from one block, and one launch, to the next.
#[derive(Default)]
pub struct Worker {
    pub(super) scratch: warplift_lower::Scratch,
    /// The most recently used is last.
    spare: Vec<Cluster>,
}

impl Worker {
    fn keep(&mut self, cluster: Cluster) {
        if self.spare.len() == SPARE_CLUSTERS {
            self.spare.remove(0);
        }
        self.spare.push(cluster);
    }
}

pub struct Grid {
    launch: Launch,
    /// The size of the grid in clusters.
    shape: [u32; 3],
    code: Arc<Code>,
    machine: Arc<Machine>,
    workspace: OnceLock<Option<DeviceScratch>>,
    /// Its place among the streams, if it is checked, and then its task.
    moment: OnceLock<Moment>,
    task: OnceLock<TaskId>,
    next_cluster: AtomicU64,
    is_stopped: AtomicBool,
    /// The length of [`State::suspended`], to be read without the lock.
    suspended: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    workers: usize,
    finished_clusters: u64,
    suspended: VecDeque<Cluster>,
    fault: Option<KernelFault>,
    has_finished: bool,
}

impl Grid {
    pub fn new(launch: Launch, machine: Arc<Machine>) -> Grid {
        Grid {
            shape: launch.grid_in_clusters(),
            code: launch.kernel.code(launch.block),
            launch,
            machine,
            workspace: OnceLock::new(),
            moment: OnceLock::new(),
            task: OnceLock::new(),
            next_cluster: AtomicU64::new(0),
            is_stopped: AtomicBool::new(false),
            suspended: AtomicUsize::new(0),
            state: Mutex::default(),
        }
    }

    pub fn clusters(&self) -> u64 {
        self.shape.into_iter().map(u64::from).product()
    }

    /// Has it checked, as the task at `moment`.
    pub fn follow(&self, moment: &Moment) {
        self.moment.get_or_init(|| moment.clone());
    }

    fn checked_task(&self) -> Option<TaskId> {
        let (moment, checker) = (self.moment.get()?, checker()?);
        let Launch { ref kernel, grid, block, dynamic_shared_bytes, .. } = self.launch;
        let launch = || warplift_check::Launch {
            outline: kernel.outline().clone(),
            grid,
            block,
            dynamic_shared_bytes,
        };
        Some(*self.task.get_or_init(|| checker.begin_kernel(moment, launch())))
    }

    /// Runs blocks until there are none for this thread. Any number of threads may do so at once.
    pub fn work(&self, worker: &mut Worker) -> Progress {
        self.state.lock().workers += 1;
        let services = Services::new(&self.machine, &self.launch);
        let resident = u64::from(self.launch.resident_blocks) / self.launch.cluster_blocks();
        let order =
            self.launch.shuffle.map(|seed| StartOrder::new(seed, self.clusters(), resident));
        let mut shift =
            Shift { grid: self, worker, services, order, claimed: 0..0, idle: None, finished: 0 };
        let start = tracing::enabled!(Level::DEBUG).then(ThreadTime::now);
        if let Err(fault) = shift.run() {
            self.stop(fault);
        }
        if let Some(cluster) = shift.idle {
            shift.worker.keep(cluster);
        }
        if let Some(start) = start {
            let (kernel, time) = (&self.launch.kernel.function().name, start.elapsed());
            tracing::debug!(kernel, clusters = shift.finished, cpu_seconds = time.as_secs_f64());
        }

        let mut state = self.state.lock();
        state.workers -= 1;
        state.finished_clusters += shift.finished;
        let is_over = state.fault.is_some() || state.finished_clusters == self.clusters();
        if !is_over && !state.suspended.is_empty() {
            Progress::Polling
        } else if is_over && state.workers == 0 && !std::mem::replace(&mut state.has_finished, true)
        {
            Progress::Finished(state.fault.clone().map_or(Ok(()), Err))
        } else {
            Progress::Drained
        }
    }

    /// Makes the calls of [`work`](Self::work) end soon.
    pub fn cancel(&self) {
        self.stop(report::of_launch(&self.launch, FaultKind::Cancelled));
    }

    fn stop(&self, fault: KernelFault) {
        self.state.lock().fault.get_or_insert(fault);
        self.is_stopped.store(true, Relaxed);
    }

    /// Claims fewer blocks at a time towards the end, so that the threads finish together.
    fn claim(&self) -> Range<u64> {
        let unclaimed = self.clusters().saturating_sub(self.next_cluster.load(Relaxed));
        let resident = self.suspended.load(Relaxed) as u64 * self.launch.cluster_blocks();
        if unclaimed == 0 || resident >= self.launch.resident_blocks.max(1).into() {
            return 0..0;
        }
        let count = (unclaimed / (8 * self.machine.threads() as u64)).clamp(1, MAX_CLAIM);
        let first = self.next_cluster.fetch_add(count, Relaxed);
        first..(first + count).min(self.clusters())
    }

    fn suspend(&self, cluster: Cluster) {
        let mut state = self.state.lock();
        state.suspended.push_back(cluster);
        self.suspended.store(state.suspended.len(), Relaxed);
    }

    fn take_suspended(&self) -> Option<Cluster> {
        if self.suspended.load(Relaxed) == 0 {
            return None;
        }
        let mut state = self.state.lock();
        let cluster = state.suspended.pop_front();
        self.suspended.store(state.suspended.len(), Relaxed);
        cluster
    }

    /// The address of the grid's workspace, or zero if its kernel never asks for it.
    fn workspace(&self) -> Option<u64> {
        if !self.code.needs_grid_workspace() {
            return Some(0);
        }
        self.workspace
            .get_or_init(|| grid_workspace(&self.machine))
            .as_ref()
            .map(DeviceScratch::address)
    }
}

pub(super) fn grid_workspace(machine: &Machine) -> Option<DeviceScratch> {
    let memory = machine.memory();
    let workspace = memory.allocate_scratch(WORKSPACE_BYTES as u64)?;
    memory.map().write(workspace.address(), &[0; WORKSPACE_BYTES]).and(Some(workspace))
}

impl Drop for Grid {
    fn drop(&mut self) {
        if let Some((&task, checker)) = self.task.get().zip(checker()) {
            checker.end_kernel(task);
        }
    }
}

/// One thread's turn at a grid.
struct Shift<'a> {
    grid: &'a Grid,
    worker: &'a mut Worker,
    services: Services<'a>,
    order: Option<StartOrder>,
    /// Blocks that only this thread can start.
    claimed: Range<u64>,
    /// The cluster that it last finished, which is still bound to this launch.
    idle: Option<Cluster>,
    finished: u64,
}

impl Shift<'_> {
    /// Takes turns between the oldest suspended block and a new one.
    fn run(&mut self) -> Result<(), KernelFault> {
        let mut polling_since = None;
        while !self.grid.is_stopped.load(Relaxed) {
            let resumed =
                self.grid.take_suspended().map(|cluster| self.resume(cluster)).transpose()?;
            if resumed == Some(Outcome::Finished) {
                polling_since = None;
                continue;
            }
            if self.claimed.is_empty() {
                self.claimed = self.grid.claim();
            }
            if let Some(number) = self.claimed.next() {
                let cluster = self.start(number)?;
                self.resume(cluster)?;
            } else if resumed.is_none()
                || polling_since.get_or_insert_with(Instant::now).elapsed() > POLLING_SLICE
            {
                break;
            }
        }
        Ok(())
    }

    fn bound_cluster(&mut self) -> Result<Cluster, KernelFault> {
        let Grid { launch, code, machine, .. } = self.grid;
        let spare = &mut self.worker.spare;
        let reused = spare
            .iter()
            .rposition(|cluster| cluster.suits(code, launch))
            .map(|at| spare.remove(at));
        let out_of_memory = || report::of_launch(launch, FaultKind::OutOfMemory);
        let mut cluster =
            reused.or_else(|| Cluster::new(code, launch, machine)).ok_or_else(out_of_memory)?;
        if !cluster.is_bound_to(launch) {
            cluster.bind(launch, machine, self.grid.workspace().ok_or_else(out_of_memory)?);
        }
        Ok(cluster)
    }

    fn start(&mut self, number: u64) -> Result<Cluster, KernelFault> {
        let mut cluster = self.idle.take().map_or_else(|| self.bound_cluster(), Ok)?;
        let number = self.order.as_mut().map_or(number, |order| order.at(number));
        cluster.start(report::coordinates(number, self.grid.shape));
        if let Some(seed) = self.grid.launch.shuffle {
            cluster.shuffle(seed);
        }
        if let Some((task, checker)) = self.grid.checked_task().zip(checker()) {
            *cluster.checked() =
                Some(checker.start_cluster(task, cluster.blocks().map(|it| it.index())));
        }
        Ok(cluster)
    }

    fn resume(&mut self, mut cluster: Cluster) -> Result<Outcome, KernelFault> {
        let (scratch, host) = (&mut self.worker.scratch, &self.services);
        let outcome = match cluster.checked().zip(checker()) {
            Some((id, checker)) => cluster.run_audited(scratch, host, checker.resume(id)),
            None => cluster.run(scratch, host, None),
        };
        let outcome = outcome.map_err(|fault| {
            report::of_thread(&self.grid.launch, &fault, &self.services.failed_assertions())
        })?;
        if outcome == Outcome::Suspended {
            self.grid.suspend(cluster);
            return Ok(outcome);
        }
        self.finished += 1;
        if let Some(earlier) = self.idle.replace(cluster) {
            self.worker.keep(earlier);
        }
        Ok(outcome)
    }
}
