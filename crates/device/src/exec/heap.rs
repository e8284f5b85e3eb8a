//! The heap of device `malloc`.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplift_capture::Heap as SavedHeap;
use warplift_check::Origin;
use warplift_lower::FaultKind;

use crate::Memory;
use crate::checking::{checker, tell};
use crate::memory::{DeviceScratch, FreeRanges};

/// Its size until a program sets it, as on hardware.
const DEFAULT_BYTES: u64 = 8 << 20;

/// The alignment of what `malloc` returns.
pub(super) const ALIGN: u64 = 16;

/// A checked heap has this much more room, for gaps and for blocks that are not reused yet.
const CHECKED_SPARE_BYTES: u64 = 128 << 20;

/// The least and the most that a checked block has after it, for stray accesses to land in.
const GAPS: [u64; 2] = [128, 4096];

pub(super) struct Heap {
    bytes: u64,
    used: u64,
    /// Allocated by the first `malloc`.
    room: Option<Range<u64>>,
    /// None for a heap that was restored, whose room is a saved buffer.
    memory: Option<DeviceScratch>,
    free: FreeRanges,
    /// By the start of each block: its size, and the end of its gap.
    blocks: FxHashMap<u64, (u64, u64)>,
    /// The blocks of a checked heap that have been freed.
    retired: Vec<Range<u64>>,
}

impl Heap {
    pub fn new() -> Heap {
        let (free, blocks, retired) = Default::default();
        Heap { bytes: DEFAULT_BYTES, used: 0, room: None, memory: None, free, blocks, retired }
    }

    /// A heap of `bytes` as it was saved. With nothing saved, it has no room.
    pub fn restore(bytes: u64, saved: Option<&SavedHeap>) -> Heap {
        let mut heap = Heap { bytes: 0, room: Some(0..0), ..Heap::new() };
        let Some(SavedHeap { room, blocks }) = saved else { return heap };
        let ends = [room.start].into_iter().chain(blocks.iter().map(|block| block.end));
        let gaps = ends.zip(blocks.iter().map(|block| block.start).chain([room.end]));
        gaps.filter(|(start, end)| start < end).for_each(|it| heap.free.give_back(it.0..it.1));
        heap.blocks = blocks.iter().map(|it| (it.start, (it.end - it.start, it.end))).collect();
        heap.used = blocks.iter().map(|block| block.end - block.start).sum();
        Heap { bytes: bytes.max(heap.used), room: Some(room.clone()), ..heap }
    }

    /// `None` until it has room.
    pub fn save(&self) -> Option<SavedHeap> {
        let mut blocks: Vec<_> =
            self.blocks.iter().map(|(&at, &(size, _))| at..at + size).collect();
        blocks.sort_unstable_by_key(|block| block.start);
        Some(SavedHeap { room: self.room.clone().filter(|room| !room.is_empty())?, blocks })
    }

    /// Sets its size, unless it has been used.
    pub fn resize(&mut self, bytes: u64) -> bool {
        if self.room.is_none() {
            self.bytes = bytes;
        }
        self.room.is_none()
    }

    pub fn allocate(&mut self, memory: &Arc<Memory>, bytes: u64, align: u64) -> Option<u64> {
        if self.room.is_none() {
            let room = self.bytes.checked_add(checker().map_or(0, |_| CHECKED_SPARE_BYTES))?;
            let start = self.memory.insert(memory.allocate_heap(room)?).address();
            self.free = FreeRanges::new(start..start + room);
            self.room = Some(start..start + room);
        }
        let size = bytes
            .max(1)
            .checked_next_multiple_of(ALIGN)
            .filter(|&it| it <= self.bytes - self.used)?;
        let gap = checker().map_or(0, |_| size.clamp(GAPS[0], GAPS[1]));
        let (align, Heap { free, retired, .. }) = (align.max(ALIGN), &mut *self);
        let range = free.take(size + gap, align).or_else(|| {
            retired.drain(..).for_each(|range| free.give_back(range));
            free.take(size + gap, align).or_else(|| free.take(size, align))
        })?;
        self.used += size;
        self.blocks.insert(range.start, (size, range.end));
        tell(|checker| checker.allocate(range.start..range.start + bytes.max(1), Origin::Heap));
        Some(range.start)
    }

    pub fn free(&mut self, address: u64) -> Result<(), FaultKind> {
        let Some((size, end)) = self.blocks.remove(&address) else {
            tell(|checker| checker.refuse_free(address));
            return if address == 0 { Ok(()) } else { Err(FaultKind::IllegalAddress) };
        };
        self.used -= size;
        match checker() {
            Some(checker) => {
                checker.free_in_kernel(address);
                self.retired.push(address..end);
            }
            None => self.free.give_back(address..end),
        }
        Ok(())
    }

    /// Where its blocks start.
    pub fn addresses(&self) -> Vec<u64> {
        self.blocks.keys().copied().collect()
    }
}
