//! The memory in which a warp keeps its state, shared by generated code and Rust.
//!
//! Nothing stays in machine registers from one block to the next, so a warp can stop, resume or
//! change version at any block, at no cost beyond a return.

mod registers;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use warplift_ir::{BlockId, Reg, Space};

pub(crate) use registers::Registers;

use crate::analysis::{Pattern, Shape};
use crate::codegen::Resume;
use crate::flat::{Flat, Width};
use crate::lanes::{SLICE, WARP_SIZE};

/// The start of a frame. A mask of waiting lanes for each block follows it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    /// The lanes that were running when the code returned, and that run when it is entered.
    pub active: u32,
    /// The lanes that have not exited.
    pub alive: u32,
    /// Spent at the head of each loop. The warp yields when it runs out.
    pub budget: i64,
    /// The frame to go on with when this warp parks, or zero to return.
    pub next: u64,
    /// Where a parked warp goes on.
    pub resume: Resume,
    /// The index in its block of the thread in lane 0.
    pub first_thread: u32,
    /// The run of mapped pages that was last looked up, less a margin at its end.
    pub recent_start: u64,
    pub recent_bytes: u64,
    /// The answer to that look-up.
    pub is_mapped: u32,
    unused: u32,
    pub arena_start: u64,
    pub run_starts: u64,
    pub run_ends: u64,
    pub last_page: u64,
    /// In the order of [`WINDOWS`].
    pub windows: [Window; 4],
    /// The shared memories of the cluster's blocks, with the gaps between them.
    pub cluster: Window,
    /// How far apart they are: a power of two.
    pub cluster_stride: u64,
    /// One more than a block that a timed warp has announced and has yet to run, or zero.
    announced: u64,
}

impl Header {
    pub fn announce(&mut self, block: BlockId) {
        self.announced = u64::from(block.0) + 1;
    }

    #[inline(always)]
    pub fn take_announcement(&mut self, block: BlockId) -> bool {
        std::mem::take(&mut self.announced) == u64::from(block.0) + 1
    }
}

/// Where a state space lies in device memory. For local memory, that of lane 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Window {
    pub base: u64,
    pub size: u64,
}

pub(crate) const WINDOWS: [Space; 4] = [Space::Shared, Space::Local, Space::Param, Space::Const];

#[inline(always)]
pub(crate) fn window_index(space: Space) -> Option<usize> {
    WINDOWS.iter().position(|&window| window == space)
}

/// The bytes that hold an affine value: a 64-bit base for each slice, or just one for the warp.
pub(crate) const BASES_BYTES: u32 = (WARP_SIZE / SLICE * 8) as u32;

/// The bytes that hold a varying value.
pub(crate) fn lanes_bytes(width: Width) -> u32 {
    (WARP_SIZE as u32 * width.ty().bits()) / 8
}

/// A place in a warp's frame, or in the scratch memory that lasts for one block.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Frame(u32),
    Scratch(u32),
}

impl Place {
    /// The place of one slice's base, among those that start here.
    pub fn of_slice(self, slice: usize) -> Place {
        match self {
            Place::Frame(offset) => Place::Frame(offset + 8 * slice as u32),
            Place::Scratch(offset) => Place::Scratch(offset + 8 * slice as u32),
        }
    }
}

/// How a value is held. A predicate is always a mask.
#[derive(Clone, Debug)]
#[repr(u8)]
pub(crate) enum Held {
    Constant(u64, Width),
    Bases(Place, Width, Arc<Pattern>),
    Lanes(Place, Width),
}

/// The places of the registers that outlive a block. Each has one for bases and one for lanes.
pub(crate) struct FrameLayout {
    slots: Vec<(u32, u32)>,
    bytes: u32,
}

impl FrameLayout {
    /// Where a word goes that nothing reads.
    pub const UNUSED: u32 = std::mem::offset_of!(Header, unused) as u32;

    pub fn new(flat: &Flat) -> FrameLayout {
        let mut is_kept = vec![false; flat.widths.len()];
        for id in flat.block_ids() {
            let results = flat.block(id).meeting().into_iter().flat_map(|inst| &inst.dests);
            for reg in
                flat.liveness.at_end(id).iter().chain(flat.liveness.at_start(id)).chain(results)
            {
                is_kept[reg.index()] = true;
            }
        }
        let kept = || (0..is_kept.len()).filter(|&index| is_kept[index]);

        // Scalars come first and together, so that a converged warp touches few cache lines.
        let mut slots = vec![(0, 0); is_kept.len()];
        let mut bytes = Self::waiting(BlockId::new(flat.blocks.len())).next_multiple_of(LINE);
        for index in kept() {
            slots[index] = (bytes, bytes + 8);
            bytes += BASES_BYTES;
        }
        bytes = bytes.next_multiple_of(LINE);
        for index in kept().filter(|&index| flat.widths[index] != Width::Bit) {
            slots[index].1 = bytes;
            bytes += lanes_bytes(flat.widths[index]);
        }
        FrameLayout { slots, bytes }
    }

    /// The offset of the mask of lanes that wait at a block.
    pub fn waiting(block: BlockId) -> u32 {
        size_of::<Header>() as u32 + 4 * block.0
    }

    pub fn bases_offset(&self, reg: Reg) -> u32 {
        self.slots[reg.index()].0
    }

    pub fn bases(&self, reg: Reg) -> Place {
        self.place(reg, &Shape::Undefined)
    }

    pub fn place(&self, reg: Reg, shape: &Shape) -> Place {
        let (bases, lanes) = self.slots[reg.index()];
        debug_assert_ne!(bases, 0, "{reg:?} does not outlive its block");
        Place::Frame(if *shape == Shape::Varying { lanes } else { bases })
    }

    pub fn held(&self, flat: &Flat, reg: Reg, shape: &Shape) -> Held {
        Held::new(self.place(reg, shape), flat.width(reg), shape)
    }

    pub fn allocate(&self) -> Buffer {
        Buffer::new(self.bytes)
    }
}

impl Held {
    pub fn new(place: Place, width: Width, shape: &Shape) -> Held {
        match shape {
            Shape::Undefined => Held::Constant(0, width),
            Shape::Affine(affine) => Held::Bases(place, width, affine.pattern.clone()),
            Shape::Varying => Held::Lanes(place, width),
        }
    }

    #[inline(always)]
    pub fn width(&self) -> Width {
        match self {
            Held::Constant(_, width) | Held::Bases(_, width, _) | Held::Lanes(_, width) => *width,
        }
    }
}

const LINE: u32 = 64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; LINE as usize]);

/// Zeroed bytes that start on a cache line.
pub(crate) struct Buffer(Box<[Line]>);

impl Buffer {
    fn new(size: u32) -> Buffer {
        Buffer(vec![Line::zeroed(); size.div_ceil(LINE) as usize].into())
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> &mut [u8] {
        bytemuck::must_cast_slice_mut(&mut self.0)
    }

    /// The start of a frame.
    #[inline(always)]
    pub fn header(&mut self) -> &mut Header {
        bytemuck::from_bytes_mut(&mut self.bytes()[..size_of::<Header>()])
    }
}

/// Memory for the temporaries of whichever warp a host thread is running.
pub struct Scratch(pub(crate) Buffer);

impl Scratch {
    /// Enough for a block of the greatest length in which every instruction has the most results.
    pub(crate) const BYTES: u32 = 1 << 20;
}

impl Default for Scratch {
    fn default() -> Scratch {
        Scratch(Buffer::new(Scratch::BYTES))
    }
}
