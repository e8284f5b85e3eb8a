//! Blocks of one part of the arena, and the pages that they keep valid.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplift_lower::{MemoryMap, PAGE_BYTES};

use super::arena::{Arena, HOST_PAGE_BYTES};
use super::ranges::FreeRanges;
use crate::{DeviceId, Error, Result, SharedFile, shared_file};

/// As on an H100, every block is aligned to this.
const GRANULE_BYTES: u64 = 512;

/// A block above this size gets whole pages to itself.
const SMALL_BYTES: u64 = PAGE_BYTES / 2;

/// This much at the start of a heap stays backed when it is freed, because a program that
/// allocates in a loop would otherwise have the host clear the same pages each time.
const RETAINED_BYTES: u64 = 64 << 20;

/// The least and the most that a block has on each side of it, where blocks are apart.
const MARGINS: [u64; 2] = [256 << 10, 64 << 20];

/// How much of a heap's addresses freed blocks may hold, where blocks are apart.
const RETIRED_BYTES: u64 = 16 << 30;

/// How a heap places its blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spacing {
    /// As a GPU does.
    Packed,
    /// With margins, and not where a block has lately been, so that a stray access is in none.
    Apart,
}

pub(super) struct Heap {
    arena: Arc<Arena>,
    range: Range<u64>,
    pub owner: Option<DeviceId>,
    capacity: u64,
    spacing: Spacing,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    free: FreeRanges,
    used: u64,
    /// Freed blocks with their margins, from the oldest, whose pages are still valid.
    retired: VecDeque<Range<u64>>,
    retired_bytes: u64,
    /// For each device, how many reasons it has to see the heap's pages.
    viewers: Vec<u32>,
    blocks_in_page: FxHashMap<u64, u32>,
    /// A sparse image of the whole heap, which holds the pages that other processes may map.
    file: Option<File>,
    pages_in_file: BTreeSet<u64>,
}

/// Memory that kernels may use until this is dropped.
pub struct Block {
    heap: Arc<Heap>,
    range: Range<u64>,
    margin: u64,
}

/// Lets a device's kernels use a heap of another's, until this is dropped.
pub(crate) struct Grant {
    heap: Arc<Heap>,
    pub device: DeviceId,
}

impl Heap {
    /// A heap that is `owner`'s alone, or else that every device sees.
    pub fn new(
        arena: &Arc<Arena>,
        range: Range<u64>,
        owner: Option<DeviceId>,
        spacing: Spacing,
    ) -> Arc<Heap> {
        if spacing == Spacing::Apart {
            arena.expect_sparse_use(&range);
        }
        let sees_it = |index| owner.is_none_or(|owner| owner.index() == index).into();
        let viewers = (0..arena.maps.len()).map(sees_it).collect();
        let state = State { free: FreeRanges::new(range.clone()), viewers, ..State::default() };
        let capacity = owner.map_or(u64::MAX, |_| arena.device_capacity);
        Arc::new(Heap {
            arena: arena.clone(),
            range,
            owner,
            capacity,
            spacing,
            state: Mutex::new(state),
        })
    }

    /// The size of the block that serves a request for `bytes`.
    pub fn block_bytes(bytes: u64) -> Result<u64> {
        let unit = if bytes > SMALL_BYTES { PAGE_BYTES } else { GRANULE_BYTES };
        bytes.max(1).checked_next_multiple_of(unit).ok_or(Error::OutOfMemory(bytes))
    }

    pub fn allocate(self: &Arc<Self>, bytes: u64, align: u64) -> Result<Block> {
        let size = Heap::block_bytes(bytes)?;
        let align = align.max(if size > SMALL_BYTES { PAGE_BYTES } else { GRANULE_BYTES });
        let (align, margin) = match self.spacing {
            Spacing::Packed => (align, 0),
            Spacing::Apart => {
                let align = align.max(HOST_PAGE_BYTES);
                (align, size.clamp(MARGINS[0], MARGINS[1]).next_multiple_of(align))
            }
        };
        self.arena.charge(size)?;
        let mut state = self.state.lock();
        let has_room = size <= self.capacity - state.used;
        let Some(range) = has_room.then(|| state.free.take(size + 2 * margin, align)).flatten()
        else {
            self.arena.refund(size);
            return Err(Error::OutOfMemory(bytes));
        };
        state.used += size;
        let is_first_in = |page: &Range<u64>| {
            let blocks = state.blocks_in_page.entry(page.start).or_default();
            *blocks += 1;
            *blocks == 1
        };
        if let Some(pages) = span(pages_of(&range).filter(is_first_in)) {
            // SAFETY: the pages are in the arena, which stays readable and writable for good.
            self.maps(&state).for_each(|map| unsafe { map.map(pages.clone()) });
        }
        Ok(Block { heap: self.clone(), range: range.start + margin..range.end - margin, margin })
    }

    pub fn free_bytes(&self) -> u64 {
        (self.capacity - self.state.lock().used).min(self.arena.free_bytes())
    }

    pub fn open_to(self: &Arc<Self>, device: DeviceId) -> Grant {
        let mut state = self.state.lock();
        state.viewers[device.index()] += 1;
        // SAFETY: as in `allocate`.
        state.runs().into_iter().for_each(|pages| unsafe { self.arena.map(device).map(pages) });
        Grant { heap: self.clone(), device }
    }

    /// The maps of the devices that see it.
    fn maps<'a>(&'a self, state: &'a State) -> impl Iterator<Item = &'a MemoryMap> {
        let maps = self.arena.maps.iter().zip(&state.viewers);
        maps.filter_map(|(map, &reasons)| (reasons > 0).then_some(&**map))
    }

    /// Moves the pages of a block to the heap's file, and gives that with the block's offset.
    ///
    /// A write to one of those pages meanwhile could be lost.
    pub fn share(&self, block: Range<u64>) -> Result<(SharedFile, u64)> {
        let State { file, pages_in_file, .. } = &mut *self.state.lock();
        let file = match file {
            Some(file) => file,
            None => file.insert(shared_file::create(self.range.end - self.range.start)?),
        };
        for page in pages_of(&block) {
            if !pages_in_file.contains(&page.start) {
                self.arena.move_to_file(&page, file, page.start - self.range.start)?;
                pages_in_file.insert(page.start);
            }
        }
        Ok((SharedFile::of(file), block.start - self.range.start))
    }

    fn free(&self, block: Range<u64>, margin: u64) {
        let state = &mut *self.state.lock();
        self.arena.refund(block.end - block.start);
        state.used -= block.end - block.start;
        if self.spacing == Spacing::Packed {
            return self.release(state, block);
        }
        self.arena.discard(&block);
        state.retired_bytes += block.end - block.start + 2 * margin;
        state.retired.push_back(block.start - margin..block.end + margin);
        while let Some(oldest) = state.retired.pop_front_if(|_| state.retired_bytes > RETIRED_BYTES)
        {
            state.retired_bytes -= oldest.end - oldest.start;
            self.release(state, oldest);
        }
    }

    fn release(&self, state: &mut State, range: Range<u64>) {
        let was_last_in = |page: &Range<u64>| {
            let blocks = state.blocks_in_page.entry(page.start).or_default();
            *blocks -= 1;
            *blocks == 0
        };
        if let Some(pages) = span(pages_of(&range).filter(was_last_in)) {
            self.maps(state).for_each(|map| map.unmap(pages.clone()));
            for start in state.pages_in_file.extract_if(pages.clone(), |_| true) {
                self.arena.detach_from_file(&(start..start + PAGE_BYTES));
            }
            let retained_end = self.range.start + RETAINED_BYTES;
            if pages.end > retained_end {
                self.arena.discard(&(pages.start.max(retained_end)..pages.end));
            }
        }
        state.free.give_back(range);
    }
}

impl State {
    /// The runs of pages that have blocks.
    fn runs(&self) -> Vec<Range<u64>> {
        let used = self.blocks_in_page.iter().filter(|&(_, &blocks)| blocks > 0);
        let mut pages: Vec<u64> = used.map(|(&page, _)| page).collect();
        pages.sort_unstable();
        let runs = pages.chunk_by(|page, next| page + PAGE_BYTES == *next);
        runs.map(|run| run[0]..run[0] + run.len() as u64 * PAGE_BYTES).collect()
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        let mut state = self.heap.state.lock();
        state.viewers[self.device.index()] -= 1;
        if state.viewers[self.device.index()] == 0 {
            let map = self.heap.arena.map(self.device);
            state.runs().into_iter().for_each(|pages| map.unmap(pages));
        }
    }
}

fn pages_of(range: &Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
    let numbers = range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES);
    numbers.map(|number| number * PAGE_BYTES..(number + 1) * PAGE_BYTES)
}

/// Only a block's first and last pages can be shared, so those that it has alone are contiguous.
fn span(pages: impl Iterator<Item = Range<u64>>) -> Option<Range<u64>> {
    pages.reduce(|first, last| first.start..last.end)
}

impl Block {
    /// Where it starts.
    pub fn address(&self) -> u64 {
        self.range.start
    }

    pub(super) fn owner(&self) -> Option<DeviceId> {
        self.heap.owner
    }

    pub(super) fn heap(&self) -> &Arc<Heap> {
        &self.heap
    }

    pub(super) fn bytes(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.heap.free(self.range.clone(), self.margin);
    }
}
