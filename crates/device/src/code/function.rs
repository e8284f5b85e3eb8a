//! A kernel in one context: its resources, its settings and its occupancy.

use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use warplift_gpu::Attribute::*;
use warplift_gpu::{BlockNeeds, Gpu};
use warplift_ir::FunctionId;
use warplift_lower::Kernel;

use super::library::c_name;
use super::module::Instance;
use crate::error::ensure;
use crate::launch::volume;
use crate::{Context, Error, Id, Library, Result};

/// For a kernel that ptxas has not compiled for this GPU: the most that limits no occupancy.
const ASSUMED_REGISTERS: u32 = 32;

/// Something that a program can set for a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// The most dynamic shared memory that a launch may ask for.
    MaxDynamicSharedBytes,
    /// A hint for the percentage of L1 to use as shared memory, or -1.
    SharedCarveout,
    /// Whether clusters may be larger than every GPU allows.
    LargeClusters,
    /// A hint for how to place the blocks of a cluster.
    ClusterPolicy,
    /// The blocks of each cluster along `x`, or zero to leave that to the launch.
    ClusterWidth,
    /// Likewise along `y`.
    ClusterHeight,
    /// Likewise along `z`.
    ClusterDepth,
}

const CLUSTER_SIDES: [Setting; 3] =
    [Setting::ClusterWidth, Setting::ClusterHeight, Setting::ClusterDepth];

/// The value of each [`Setting`] that has been set.
pub(super) type Settings = Mutex<[Option<i32>; 7]>;

/// Where a setting applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// To this function, in place of the library's.
    Function,
    /// To this kernel in every context of the device, even after a reset.
    Library,
}

/// A kernel of a loaded module.
pub struct Function {
    id: Id,
    instance: Arc<Instance>,
    entry: FunctionId,
    name: CString,
    compiled_registers: Option<u32>,
    kernel: OnceLock<Result<Arc<Kernel>>>,
    own_settings: Settings,
    library_settings: Arc<Settings>,
}

impl Function {
    pub(super) fn new(instance: Arc<Instance>, entry: FunctionId) -> Function {
        let name = &instance.image.program.module().functions[entry.index()].name;
        Function {
            id: Id::fresh(),
            name: c_name(name),
            compiled_registers: instance.registers.get(name).copied(),
            kernel: OnceLock::new(),
            own_settings: Settings::default(),
            library_settings: instance.library.settings(entry, instance.device),
            instance,
            entry,
        }
    }

    /// Its id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The id of its module.
    pub fn module(&self) -> Id {
        self.instance.id
    }

    /// The id of its context.
    pub fn context(&self) -> Id {
        self.instance.context
    }

    pub(crate) fn live_context(&self) -> Result<Arc<Context>> {
        self.instance.owner.upgrade().ok_or(Error::InvalidHandle("the kernel's context has ended"))
    }

    /// The library that its module is an instance of.
    pub fn library(&self) -> &Arc<Library> {
        &self.instance.library
    }

    /// Its name in the PTX.
    pub fn name(&self) -> &CStr {
        &self.name
    }

    /// Its parameters and launch bounds.
    pub fn declaration(&self) -> &warplift_ir::Function {
        &self.instance.image.program.module().functions[self.entry.index()]
    }

    /// The architecture that its PTX was written for.
    pub fn target_architecture(&self) -> u32 {
        self.instance.image.program.module().target.architecture
    }

    /// Its code, which is parsed on first use. Unsupported PTX fails here, and so only this kernel.
    pub(crate) fn kernel(&self) -> Result<&Arc<Kernel>> {
        let parse = || Ok(Arc::new(Kernel::new(self.instance.image.clone(), self.entry)?));
        self.kernel.get_or_init(parse).as_ref().map_err(Error::clone)
    }

    /// Parses it now, and not at its first use.
    pub fn load(&self) -> Result<()> {
        self.kernel().map(drop)
    }

    /// Whether it has been parsed.
    pub fn is_loaded(&self) -> bool {
        self.kernel.get().is_some()
    }

    /// The shared memory that it declares.
    pub fn static_shared_bytes(&self) -> Result<u32> {
        Ok(self.kernel()?.static_shared_bytes())
    }

    /// The local memory of each thread.
    pub fn local_bytes(&self) -> Result<u32> {
        Ok(self.kernel()?.local_bytes())
    }

    /// The constant memory of its module.
    pub fn constant_bytes(&self) -> u64 {
        let bank = &self.instance.image.constant_bank;
        bank.end - bank.start
    }

    /// The registers of each thread: what ptxas gave it for this GPU, or else an assumption.
    pub fn registers(&self) -> u32 {
        let bound = self.declaration().bounds.max_registers.unwrap_or(u32::MAX);
        self.compiled_registers.unwrap_or(bound.min(ASSUMED_REGISTERS))
    }

    /// The most threads that a block may have.
    pub fn max_threads(&self, gpu: &Gpu) -> u32 {
        self.thread_bound(gpu).min(gpu.threads_with_registers(self.registers()))
    }

    /// The same, if there were registers enough.
    pub(crate) fn thread_bound(&self, gpu: &Gpu) -> u32 {
        let bound = self.declaration().bounds.max_threads.map_or(u64::MAX, volume);
        bound.min(gpu.limit(MaxThreadsPerBlock).into()) as u32
    }

    /// The value of a setting.
    pub fn get(&self, gpu: &Gpu, scope: Scope, setting: Setting) -> Result<i32> {
        let index = setting as usize;
        let own = self.own_settings.lock()[index].filter(|_| scope == Scope::Function);
        Ok(match (own.or(self.library_settings.lock()[index]), setting) {
            (Some(value), _) => value,
            (None, Setting::MaxDynamicSharedBytes) => {
                self.dynamic_room(gpu.limit(MaxSharedMemoryPerBlock))?
            }
            (None, Setting::SharedCarveout) => -1,
            (None, Setting::LargeClusters | Setting::ClusterPolicy) => 0,
            (None, side) => self.compiled_side(side).unwrap_or(0),
        })
    }

    /// Changes a setting.
    pub fn set(&self, gpu: &Gpu, scope: Scope, setting: Setting, value: i32) -> Result<()> {
        let allowed = match setting {
            Setting::MaxDynamicSharedBytes => {
                0..=self.dynamic_room(gpu.limit(MaxSharedMemoryPerBlockOptin))?
            }
            Setting::SharedCarveout => -1..=100,
            Setting::LargeClusters => 0..=i32::MAX,
            Setting::ClusterPolicy => 0..=2,
            side => self.compiled_side(side).map_or(0..=i32::MAX, |side| side..=side),
        };
        ensure(allowed.contains(&value), "the value is outside the attribute's range")?;
        let settings = match scope {
            Scope::Function => &self.own_settings,
            Scope::Library => &self.library_settings,
        };
        settings.lock()[setting as usize] = Some(value);
        Ok(())
    }

    fn compiled_side(&self, setting: Setting) -> Option<i32> {
        let axis = CLUSTER_SIDES.iter().position(|&side| side == setting)?;
        Some(self.declaration().bounds.required_cluster?[axis].cast_signed())
    }

    fn dynamic_room(&self, block_bytes: u32) -> Result<i32> {
        Ok(block_bytes.saturating_sub(self.static_shared_bytes()?).cast_signed())
    }

    pub(crate) fn max_dynamic_shared_bytes(&self, gpu: &Gpu) -> Result<u32> {
        Ok(self.get(gpu, Scope::Function, Setting::MaxDynamicSharedBytes)?.cast_unsigned())
    }

    /// How many blocks one multiprocessor holds at once.
    pub fn blocks_per_multiprocessor(
        &self,
        gpu: &Gpu,
        threads: u32,
        dynamic_shared_bytes: u64,
    ) -> Result<u32> {
        ensure(threads > 0, "a block needs a thread")?;
        if dynamic_shared_bytes > self.max_dynamic_shared_bytes(gpu)?.into() {
            return Ok(0);
        }
        let shared_bytes = dynamic_shared_bytes + u64::from(self.static_shared_bytes()?);
        let needs = BlockNeeds { threads, registers: self.registers(), shared_bytes };
        Ok(gpu.blocks_per_multiprocessor(needs))
    }

    /// The dynamic shared memory left for each of `blocks` on one multiprocessor. Like the
    /// driver's answer, it overlooks what the system reserves for a block.
    pub fn available_dynamic_shared_bytes(
        &self,
        gpu: &Gpu,
        blocks: u32,
        threads: u32,
    ) -> Result<u32> {
        let most = self.blocks_per_multiprocessor(gpu, threads, 0)?;
        ensure((1..=most).contains(&blocks), "that many blocks do not fit on a multiprocessor")?;
        let room = self.dynamic_room(gpu.limit(MaxSharedMemoryPerMultiprocessor) / blocks)?;
        Ok(room.cast_unsigned().min(self.max_dynamic_shared_bytes(gpu)?))
    }

    /// The most blocks that a cluster may have.
    pub fn max_cluster_blocks(&self, gpu: &Gpu) -> Result<u32> {
        let has_opted_in = self.get(gpu, Scope::Function, Setting::LargeClusters)? != 0;
        Ok(if has_opted_in { gpu.max_cluster_blocks } else { gpu.portable_cluster_blocks })
    }

    /// The size of the clusters in a launch that asks for `requested`.
    pub fn cluster(&self, gpu: &Gpu, requested: Option<[u32; 3]>) -> Result<Option<[u32; 3]>> {
        let [x, y, z] = CLUSTER_SIDES.map(|side| self.get(gpu, Scope::Function, side));
        let required = Some([x?, y?, z?].map(i32::cast_unsigned)).filter(|&sides| sides != [0; 3]);
        match (required, requested) {
            (Some(required), Some(requested)) if required != requested => {
                Err(Error::InvalidClusterSize("the kernel requires another cluster size"))
            }
            (None, None) if self.declaration().bounds.needs_cluster => {
                Err(Error::InvalidClusterSize("the kernel must be launched with a cluster size"))
            }
            _ => Ok(required.or(requested)),
        }
    }

    /// Checks that `grid` can be split into such clusters.
    pub fn check_cluster(&self, gpu: &Gpu, grid: [u32; 3], cluster: [u32; 3]) -> Result<()> {
        let bound = self.declaration().bounds.max_cluster_blocks.unwrap_or(u32::MAX);
        if !(1..=self.max_cluster_blocks(gpu)?.min(bound).into()).contains(&volume(cluster)) {
            return Err(Error::InvalidClusterSize("the cluster is empty or too large"));
        }
        if !grid.into_iter().zip(cluster).all(|(blocks, side)| blocks.is_multiple_of(side)) {
            return Err(Error::InvalidClusterSize("the cluster does not divide the grid"));
        }
        Ok(())
    }
}
