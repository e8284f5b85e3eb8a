//! A kernel's native code for one block size, compiled piece by piece on first use.

use std::sync::{Arc, OnceLock};

use warplift_ir::{Axis, BlockId, Reg, Space, Special};

use crate::analysis::{Affine, Analysis, Bits, Pattern, Point, Region, Shape, Version};
use crate::codegen::{self, CompileError, Native, Solo};
use crate::flat::{Flat, Preset, RESERVED_SHARED_BYTES};
use crate::frame::FrameLayout;
use crate::lanes::{WARP_SIZE, per_lane};

/// The most that a warp may assume. All tiers give the same results, and tests compare them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// A function for each block, with every register varying. It handles anything.
    Stepwise,
    /// One function, for any set of lanes.
    Masked,
    /// One function, for a whole warp that does not diverge.
    Converged,
}

/// The code of a kernel for one block size.
pub struct Code {
    pub(crate) flat: Arc<Flat>,
    pub(crate) layout: FrameLayout,
    /// Parallel to the kernel's presets.
    pub(crate) presets: Vec<(Reg, Shape)>,
    /// Where in a frame each axis of `%ctaid` goes.
    pub(crate) block_index_offsets: [u32; 3],
    block: [u32; 3],
    analyses: [OnceLock<Analysis>; 2],
    versions: [OnceLock<Result<Native, CompileError>>; 2],
    steps: Vec<OnceLock<Result<Native, CompileError>>>,
    /// For the start and the end of each block.
    detours: Vec<[Detours; 2]>,
}

/// The ways in which a warp can leave its version at one point.
#[derive(Default)]
struct Detours {
    region: OnceLock<Option<Region>>,
    solo: OnceLock<Box<Result<Solo, CompileError>>>,
    spreads: OnceLock<Option<Spreads>>,
}

type Spreads = Box<[(Reg, Affine)]>;

impl Code {
    pub(crate) fn new(flat: Arc<Flat>, block: [u32; 3]) -> Code {
        let shape = |&(reg, preset): &(Reg, Preset)| (reg, preset_shape(&flat, block, reg, preset));
        let layout = FrameLayout::new(&flat);
        let block_index_offsets = [Axis::X, Axis::Y, Axis::Z].map(|axis| {
            let wanted = Preset::Special(Special::Ctaid(axis));
            flat.presets
                .iter()
                .find(|(_, preset)| *preset == wanted)
                .map_or(FrameLayout::UNUSED, |&(reg, _)| layout.bases_offset(reg))
        });
        Code {
            layout,
            block_index_offsets,
            presets: flat.presets.iter().map(shape).collect(),
            block,
            analyses: Default::default(),
            versions: Default::default(),
            steps: flat.block_ids().map(|_| OnceLock::new()).collect(),
            detours: flat.block_ids().map(|_| Default::default()).collect(),
            flat,
        }
    }

    /// The size of its thread blocks.
    pub fn block(&self) -> [u32; 3] {
        self.block
    }

    /// The warps in a thread block.
    pub fn warps(&self) -> u32 {
        warps_in(self.block)
    }

    /// The size of a thread block's shared memory, which hardware allots in units of 128 bytes.
    pub fn shared_bytes(&self, dynamic_bytes: u32) -> u64 {
        let start = u64::from(self.flat.memory.dynamic_shared_start);
        (start + u64::from(dynamic_bytes) + self.flat.memory.gaps.after_shared)
            .next_multiple_of(128)
    }

    /// How far apart the shared memories of a cluster's blocks are. A pointer to the end of one
    /// is not a pointer into the next.
    pub fn cluster_stride(&self, dynamic_bytes: u32) -> u64 {
        (self.shared_bytes(dynamic_bytes) + 1).next_power_of_two()
    }

    /// The size of a warp's local memory.
    pub fn local_bytes(&self) -> u64 {
        self.flat.memory.lane_stride(Space::Local) * WARP_SIZE as u64
    }

    /// Whether it reads [`Bindings::grid_workspace`](crate::Bindings::grid_workspace).
    pub fn needs_grid_workspace(&self) -> bool {
        self.flat
            .presets
            .iter()
            .any(|(_, preset)| matches!(preset, Preset::Special(Special::EnvReg(_))))
    }

    pub(crate) fn compile(&self) -> Result<(), &CompileError> {
        self.version(Version::Converged).and(self.version(Version::Masked)).map(drop)
    }

    pub(crate) fn analysis(&self, version: Version) -> &Analysis {
        self.analyses[version as usize]
            .get_or_init(|| Analysis::new(&self.flat, &self.presets, version))
    }

    #[inline]
    pub(crate) fn version(&self, version: Version) -> Result<&Native, &CompileError> {
        let compile =
            || codegen::whole(&self.flat, &self.layout, self.analysis(version), version)?.finish();
        self.versions[version as usize].get_or_init(compile).as_ref()
    }

    pub(crate) fn step(&self, block: BlockId) -> Result<&Native, &CompileError> {
        let compile = || codegen::step(&self.flat, &self.layout, block)?.finish();
        self.steps[block.index()].get_or_init(compile).as_ref()
    }

    #[inline]
    fn detours(&self, point: Point) -> &Detours {
        match point {
            Point::Start(block) => &self.detours[block.index()][0],
            Point::End(block) => &self.detours[block.index()][1],
        }
    }

    /// What a converged warp should run solo when it splits at a block's branch.
    #[inline]
    pub(crate) fn solo_region(&self, split: BlockId) -> Option<Region> {
        let find = || self.analysis(Version::Masked).solo_region(&self.flat, split);
        *self.detours(Point::End(split)).region.get_or_init(find)
    }

    /// Only one version ever enters a region at any one point.
    pub(crate) fn solo(&self, version: Version, region: Region) -> Result<&Solo, &CompileError> {
        let compile = || codegen::solo(&self.flat, &self.layout, self.analysis(version), region);
        (**self.detours(region.entry).solo.get_or_init(|| Box::new(compile()))).as_ref()
    }

    /// What a converged warp must spread over lanes to enter the masked version at a point. `None`
    /// if that version cannot take it there.
    #[inline]
    pub(crate) fn spreads_for_masked(&self, point: Point) -> Option<&[(Reg, Affine)]> {
        let find = || {
            let (regs, before) = self.analysis(Version::Converged).live(&self.flat, point);
            let masked = self.analysis(Version::Masked);
            let pairs = || before.iter().zip(masked.live(&self.flat, point).1);
            let fits = pairs().all(|(before, after)| before.join(after) == *after);
            let has_entry = !matches!(point, Point::End(block) if !masked.may_split(block));
            let spreads = regs.iter().zip(pairs()).filter_map(|(&reg, shapes)| match shapes {
                (Shape::Affine(affine), Shape::Varying) => Some((reg, affine.clone())),
                _ => None,
            });
            (fits && has_entry).then(|| spreads.collect())
        };
        self.detours(point).spreads.get_or_init(find).as_deref()
    }
}

fn warps_in(block: [u32; 3]) -> u32 {
    block.iter().product::<u32>().div_ceil(WARP_SIZE as u32)
}

fn preset_shape(flat: &Flat, block: [u32; 3], reg: Reg, preset: Preset) -> Shape {
    let ty = flat.width(reg).ty();
    match preset {
        Preset::WindowBase(space) => {
            let stride = flat.memory.lane_stride(space);
            let pattern = Pattern::of(WARP_SIZE, ty, |lane| lane as u64 * stride);
            Shape::Affine(Affine { pattern, bits: Bits::within(!15) })
        }
        Preset::Special(Special::Ctaid(_) | Special::Nctaid(_)) => {
            Shape::Affine(Affine::uniform(Bits::within(i32::MAX as u64)))
        }
        Preset::Special(special) if thread_value(special, block, 0).is_some() => {
            let values = |warp| {
                let first = warp * WARP_SIZE as u32;
                per_lane(|lane| {
                    thread_value(special, block, first + lane as u32).unwrap_or(0).into()
                })
            };
            Shape::fitting(&(0..warps_in(block)).map(values).collect::<Vec<_>>(), ty)
        }
        Preset::Special(_) | Preset::WindowSize(_) | Preset::ClusterStrideBits => {
            Shape::uniform(flat.width(reg))
        }
    }
}

/// The value of a special register that depends only on a thread's place in its block.
///
/// The lanes that fill out a block's last warp carry on the pattern of the others.
pub(crate) fn thread_value(special: Special, block: [u32; 3], thread: u32) -> Option<u32> {
    let [x, y, z] = block;
    let lane = thread % WARP_SIZE as u32;
    let (own, below) = (1 << lane, (1 << lane) - 1);
    Some(match special {
        Special::Tid(axis) if block[axis as usize] == 1 => 0,
        Special::Tid(Axis::X) if y * z == 1 => thread,
        Special::Tid(Axis::X) => thread % x,
        Special::Tid(Axis::Y) if z == 1 => thread / x,
        Special::Tid(Axis::Y) => thread / x % y,
        Special::Tid(Axis::Z) => thread / (x * y),
        Special::Ntid(axis) => block[axis as usize],
        Special::LaneId => lane,
        Special::WarpId => thread / WARP_SIZE as u32,
        Special::NWarpId => 64,
        Special::LanemaskEq => own,
        Special::LanemaskLt => below,
        Special::LanemaskLe => below | own,
        Special::LanemaskGe => !below,
        Special::LanemaskGt => !(below | own),
        // As an H100 gives them.
        Special::ReservedSmemOffsetBegin | Special::ReservedSmemOffset(_) => 0,
        Special::ReservedSmemOffsetEnd => 288,
        Special::ReservedSmemOffsetCap => RESERVED_SHARED_BYTES,
        _ => return None,
    })
}
