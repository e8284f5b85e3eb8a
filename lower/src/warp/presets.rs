//! Fills a warp's special registers and windows, once for a launch and once for each block.

use std::sync::Arc;

use warplift_ir::{Space, Special};

use super::{Warp, convert};
use crate::analysis::Shape;
use crate::code::thread_value;
use crate::flat::Preset;
use crate::frame::{Registers, WINDOWS, Window, window_index};
use crate::lanes::{FULL, WARP_SIZE, per_lane};
use crate::{Code, MemoryMap};

/// What a thread block's warps know about their launch and their memory.
#[derive(Clone, Debug, Default)]
pub struct Bindings {
    /// The size of the grid.
    pub grid: [u32; 3],
    /// The size of its clusters, if the launch has any.
    pub cluster: Option<[u32; 3]>,
    /// The block's place in its cluster, with `x` counting fastest.
    pub rank: u32,
    /// `%gridid`.
    pub launch: u64,
    /// `%nsmid`.
    pub multiprocessors: u32,
    /// The shared memory asked for at launch.
    pub dynamic_shared_bytes: u32,
    /// The address of the block's shared memory, of [`Code::shared_bytes`]. Those of a cluster
    /// are in order of rank, [`Code::cluster_stride`] apart.
    pub shared: u64,
    /// The address of the block's local memory: [`Code::local_bytes`] for each warp.
    pub local: u64,
    /// The address of the kernel's parameters.
    pub params: u64,
    /// The address of the module's constant bank.
    pub constants: u64,
    /// The address of the zeroed memory in which cooperative groups keep a grid's barrier.
    pub grid_workspace: u64,
}

impl Bindings {
    fn cluster_shape(&self) -> [u32; 3] {
        self.cluster.unwrap_or([1; 3])
    }
}

impl Warp {
    /// Ties the warp to a launch.
    ///
    /// # Panics
    ///
    /// If the memory that `bindings` names is not mapped.
    pub fn bind(&mut self, memory: &Arc<MemoryMap>, bindings: &Bindings) {
        let (code, first_thread) = (&*self.runner.code, self.runner.first_thread.index);
        let layout = &code.flat.memory;
        let registers = &mut Registers { frame: self.frame.bytes(), scratch: &mut [] };
        let number = u64::from(first_thread) / WARP_SIZE as u64;
        let windows = WINDOWS.map(|space| {
            let (base, size) = match space {
                Space::Shared => {
                    (bindings.shared, code.shared_bytes(bindings.dynamic_shared_bytes))
                }
                Space::Local => {
                    (bindings.local + number * code.local_bytes(), layout.assured_bytes(space))
                }
                Space::Param => (bindings.params, layout.assured_bytes(space)),
                _ => (bindings.constants, layout.assured_bytes(space)),
            };
            let reach = size + (WARP_SIZE as u64 - 1) * layout.lane_stride(space);
            assert!(size == 0 || memory.contains(base, reach), "{space:?} memory is not mapped");
            Window { base, size }
        });
        let stride = code.cluster_stride(bindings.dynamic_shared_bytes);
        let blocks = u64::from(bindings.cluster_shape().iter().product::<u32>());
        let cluster = Window {
            base: bindings.shared - u64::from(bindings.rank) * stride,
            size: (blocks - 1) * stride + code.shared_bytes(bindings.dynamic_shared_bytes),
        };
        assert!(memory.contains(cluster.base, cluster.size), "the cluster's memory is not mapped");
        let header = registers.header();
        [header.arena_start, header.run_starts, header.run_ends, header.last_page] = memory.table();
        header.recent_bytes = 0;
        (header.windows, header.cluster, header.cluster_stride) = (windows, cluster, stride);
        if !self.memory.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, memory)) {
            self.memory = Some(memory.clone());
        }

        let window = |space| window_index(space).map_or(cluster, |index| windows[index]);
        for (&(reg, preset), (_, shape)) in code.flat.presets.iter().zip(&code.presets) {
            let value = |lane: usize| match preset {
                Preset::WindowBase(space) => {
                    window(space).base + lane as u64 * layout.lane_stride(space)
                }
                Preset::WindowSize(space) => window(space).size,
                Preset::ClusterStrideBits => stride.ilog2().into(),
                Preset::Special(special) => {
                    thread_value(special, code.block(), first_thread + lane as u32)
                        .map_or_else(|| launch_value(special, code, bindings), u64::from)
                }
            };
            match shape {
                Shape::Affine(affine) => convert::write_bases(code, registers, reg, affine, value),
                _ => {
                    let values = per_lane(value);
                    registers
                        .set(&code.layout.held(&code.flat, reg, shape), FULL, |lane| values[lane]);
                }
            }
        }
    }
}

fn launch_value(special: Special, code: &Code, bindings: &Bindings) -> u64 {
    let reserved = u64::from(crate::flat::RESERVED_SHARED_BYTES);
    let gaps = &code.flat.memory.gaps;
    let (cluster @ [x, y, z], rank) = (bindings.cluster_shape(), bindings.rank);
    match special {
        Special::NClusterId(axis) => (bindings.grid[axis as usize] / cluster[axis as usize]).into(),
        Special::ClusterCtaid(axis) => {
            [rank % x, rank / x % y, rank / (x * y)][axis as usize].into()
        }
        Special::ClusterNctaid(axis) => cluster[axis as usize].into(),
        Special::ClusterCtaRank => rank.into(),
        Special::ClusterNctaRank => (x * y * z).into(),
        Special::IsExplicitCluster => bindings.cluster.is_some().into(),
        Special::AggrSmemSize => {
            let end = code.flat.memory.dynamic_shared_start + bindings.dynamic_shared_bytes;
            u64::from(end) + gaps.after_shared - gaps.all_shared
        }
        Special::Nctaid(axis) => bindings.grid[axis as usize].into(),
        Special::GridId => bindings.launch,
        Special::NSmId => bindings.multiprocessors.into(),
        Special::DynamicSmemSize => bindings.dynamic_shared_bytes.into(),
        Special::TotalSmemSize => {
            code.shared_bytes(bindings.dynamic_shared_bytes) - reserved - gaps.all_shared
        }
        Special::EnvReg(1) => bindings.grid_workspace >> 32,
        Special::EnvReg(2) => bindings.grid_workspace & u64::from(u32::MAX),
        // The other `%envreg`s are unset, and `%ctaid` comes later.
        _ => 0,
    }
}
