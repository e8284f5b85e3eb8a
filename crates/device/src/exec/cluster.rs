//! A resident cluster: blocks that one host thread runs, with their shared memories side by side.
//!
//! In a launch without clusters, each block is a cluster of one.

use std::sync::Arc;

use smallvec::SmallVec;
use warplift_check::{ClusterId, Turn};
use warplift_events::{Event, Pause};
use warplift_lower::{Bindings, Code, Host};

use super::block::{Activity, Block, BlockFault};
use super::{Launch, Machine, report, shuffle};
use crate::memory::DeviceScratch;

/// What a cluster may spend on rounds in which warps yield, before it makes way for another.
const PATIENCE: u32 = 4 * POLLING_COST;

/// What a round costs if a warp may be waiting for another cluster. A busy round costs one, as
/// does a wait on an `mbarrier`, since only the cluster itself can end that.
const POLLING_COST: u32 = 1024;

/// The alignment of each state space in a cluster's memory.
const SPACE_ALIGN: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Finished,
    Suspended,
}

/// It serves for one cluster of a grid after another, and for later launches of the same code.
pub(super) struct Cluster(Box<Resident>);

struct Resident {
    code: Arc<Code>,
    memory: DeviceScratch,
    dynamic_shared_bytes: u32,
    shape: [u32; 3],
    launch: Option<u64>,
    /// What the checker knows it as.
    checked: Option<ClusterId>,
    /// In order of rank, each with its place in the cluster.
    blocks: Vec<([u32; 3], Block)>,
}

/// Where things lie in a cluster's memory, which starts with the blocks' shared memories.
struct Layout {
    shared_stride: u64,
    local: u64,
    local_stride: u64,
    params: u64,
}

impl Layout {
    fn new(code: &Code, launch: &Launch) -> Layout {
        let (blocks, dynamic) = (launch.cluster_blocks(), launch.dynamic_shared_bytes);
        let shared_stride = code.cluster_stride(dynamic);
        let shared_bytes = (blocks - 1) * shared_stride + code.shared_bytes(dynamic);
        let local = shared_bytes.next_multiple_of(SPACE_ALIGN);
        let local_stride =
            (u64::from(code.warps()) * code.local_bytes()).next_multiple_of(SPACE_ALIGN);
        Layout { shared_stride, local, local_stride, params: local + blocks * local_stride }
    }
}

impl Cluster {
    pub fn new(code: &Arc<Code>, launch: &Launch, machine: &Machine) -> Option<Cluster> {
        let bytes = Layout::new(code, launch).params + launch.params.len() as u64;
        let shape = launch.cluster_shape();
        let block = |rank| (report::coordinates(rank, shape), Block::new(code, machine.tier()));
        Some(Cluster(Box::new(Resident {
            code: code.clone(),
            memory: machine.memory().allocate_scratch(bytes)?,
            dynamic_shared_bytes: launch.dynamic_shared_bytes,
            shape,
            launch: None,
            checked: None,
            blocks: (0..launch.cluster_blocks()).map(block).collect(),
        })))
    }

    pub fn suits(&self, code: &Arc<Code>, launch: &Launch) -> bool {
        Arc::ptr_eq(&self.0.code, code)
            && self.0.dynamic_shared_bytes == launch.dynamic_shared_bytes
            && self.0.shape == launch.cluster_shape()
    }

    pub fn is_bound_to(&self, launch: &Launch) -> bool {
        self.0.launch == Some(launch.id)
    }

    pub fn bind(&mut self, launch: &Launch, machine: &Machine, grid_workspace: u64) {
        let (cluster, map) = (&mut *self.0, machine.memory().map());
        let (start, layout) = (cluster.memory.address(), Layout::new(&cluster.code, launch));
        let params = start + layout.params;
        if !launch.params.is_empty() {
            map.write(params, &launch.params).expect("the cluster's memory is mapped");
        }
        for (rank, (_, block)) in (0..).zip(&mut cluster.blocks) {
            let bindings = Bindings {
                grid: launch.grid,
                cluster: launch.cluster,
                rank,
                launch: launch.id,
                multiprocessors: launch.multiprocessors,
                dynamic_shared_bytes: launch.dynamic_shared_bytes,
                shared: start + u64::from(rank) * layout.shared_stride,
                local: start + layout.local + u64::from(rank) * layout.local_stride,
                params,
                constants: launch.kernel.image().constant_bank.start,
                grid_workspace,
            };
            block.bind(map, &bindings);
        }
        cluster.launch = Some(launch.id);
    }

    /// Starts it at a place in the grid of clusters.
    pub fn start(&mut self, index: [u32; 3]) {
        let Resident { shape, blocks, .. } = &mut *self.0;
        for (place, block) in blocks {
            block.start([0, 1, 2].map(|axis| index[axis] * shape[axis] + place[axis]));
        }
    }

    pub fn blocks(&mut self) -> impl Iterator<Item = &mut Block> {
        self.0.blocks.iter_mut().map(|(_, block)| block)
    }

    pub fn checked(&mut self) -> &mut Option<ClusterId> {
        &mut self.0.checked
    }

    /// Varies the order of the warps, once it has been started.
    pub fn shuffle(&mut self, seed: u64) {
        self.blocks().for_each(|it| it.shuffler = Some(shuffle::generator(seed, it.index())));
    }

    /// Runs the blocks in turn, until all have exited or some seem to be waiting for another cluster.
    pub fn run(
        &mut self,
        scratch: &mut warplift_lower::Scratch,
        host: &dyn Host,
        audit: Option<&Turn<'_>>,
    ) -> Result<Outcome, Box<BlockFault>> {
        let blocks = &mut self.0.blocks;
        let (mut patience, mut was_stuck) = (PATIENCE, false);
        loop {
            let mut activity = Activity::Stuck;
            for (_, block) in blocks.iter_mut() {
                activity = activity.max(block.run(scratch, host, audit)?);
            }
            if blocks.iter().all(|(_, block)| block.has_exited()) {
                return Ok(Outcome::Finished);
            }
            if blocks.iter().all(|(_, block)| block.has_reached_cluster_barrier()) {
                if let Some(turn) = audit {
                    turn.complete_cluster_phase();
                    blocks.iter().for_each(|(_, block)| block.announce_cluster_barrier(turn));
                }
                blocks.iter_mut().for_each(|(_, block)| block.complete_cluster_barrier());
                activity = activity.max(Activity::Moving);
            }
            // In the first such round, a warp may have ended another's wait on its way to its own.
            let is_stuck = activity == Activity::Stuck;
            if std::mem::replace(&mut was_stuck, is_stuck) && is_stuck {
                return Err(Block::deadlock(blocks.iter().map(|(_, block)| block).collect()));
            }
            let cost = if activity == Activity::Polling { POLLING_COST } else { 1 };
            patience = patience.saturating_sub(cost);
            if patience == 0 {
                return Ok(Outcome::Suspended);
            }
        }
    }

    /// Runs one timed warp until its next pause, and records whom that releases.
    pub fn step(
        &mut self,
        rank: usize,
        warp: usize,
        scratch: &mut warplift_lower::Scratch,
        host: &dyn Host,
    ) -> Result<Pause, Box<BlockFault>> {
        let blocks = &mut self.0.blocks;
        let turn = blocks[rank].1.step(warp, scratch, host)?;
        if turn.has_moved {
            blocks.iter_mut().for_each(|(_, block)| block.renew_hope());
        }
        if turn.pause == Pause::Before {
            return Ok(turn.pause);
        }
        let mut were_free: SmallVec<[u32; 4]> =
            blocks.iter().map(|(_, it)| it.runnable()).collect();
        were_free[rank] = turn.were_free;
        if blocks.iter().all(|(_, block)| block.has_reached_cluster_barrier()) {
            blocks.iter_mut().for_each(|(_, block)| block.complete_cluster_barrier());
        }
        for (rank, ((_, block), were_free)) in (0..).zip(blocks.iter().zip(were_free)) {
            let warps = block.runnable() & !were_free;
            if warps != 0 {
                host.record(Event::Release { rank, warps });
            }
        }
        let all = || blocks.iter().map(|(_, block)| block);
        if !all().any(Block::has_hope) && !all().all(Block::has_exited) {
            return Err(Block::deadlock(all().collect()));
        }
        Ok(turn.pause)
    }
}
