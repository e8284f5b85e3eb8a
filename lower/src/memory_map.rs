//! Which host addresses kernels may touch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::{Mutex, RwLock};

/// The granularity at which device memory is mapped, as on hardware.
pub const PAGE_BYTES: u64 = 2 << 20;

/// The mapped pages of the device's arena, and registered host memory.
///
/// Each page records the ends of the run of mapped pages around it, so one look-up checks an access
/// of any length, and no signal handler is needed.
pub struct MemoryMap {
    arena: Range<u64>,
    /// Offsets in the arena, with an end of zero if unmapped. A last entry stands for all outside.
    run_starts: Box<[AtomicU64]>,
    run_ends: Box<[AtomicU64]>,
    updating: Mutex<()>,
    /// By their starts.
    registered: RwLock<BTreeMap<u64, Registered>>,
}

#[derive(Clone, Copy)]
struct Registered {
    end: u64,
    is_writable: bool,
}

impl MemoryMap {
    /// A map of an arena of whole pages, none of which is mapped yet.
    pub fn new(arena: Range<u64>) -> MemoryMap {
        let entries = ((arena.end - arena.start) / PAGE_BYTES) as usize + 1;
        // SAFETY: zero is a valid `AtomicU64`. Memory from `calloc` costs nothing until touched.
        let zeros = || unsafe { Box::new_zeroed_slice(entries).assume_init() };
        let (updating, registered) = Default::default();
        MemoryMap { arena, run_starts: zeros(), run_ends: zeros(), updating, registered }
    }

    /// Lets kernels touch some whole pages of the arena.
    ///
    /// # Safety
    ///
    /// The pages must stay readable and writable for as long as kernels run, even once unmapped
    /// here, since an access may have passed its check just before. The page on either side must
    /// be readable too, for idle lanes.
    pub unsafe fn map(&self, pages: Range<u64>) {
        let _updating = self.updating.lock();
        let start =
            self.run_around(pages.start.wrapping_sub(1)).map_or(pages.start, |run| run.start);
        let end = self.run_around(pages.end).map_or(pages.end, |run| run.end);
        self.record_run(start..end);
    }

    /// Makes some whole pages of the arena illegal to touch.
    pub fn unmap(&self, pages: Range<u64>) {
        let _updating = self.updating.lock();
        if let Some(run) = self.run_around(pages.start.wrapping_sub(1)) {
            self.record_run(run.start..pages.start);
        }
        if let Some(run) = self.run_around(pages.end) {
            self.record_run(pages.end..run.end);
        }
        self.run_ends[self.indices(pages)].iter().for_each(|end| end.store(0, Release));
    }

    /// Lets kernels touch memory outside the arena, on a slower path.
    ///
    /// # Safety
    ///
    /// The memory must be readable and writable until it is unregistered and no kernel is running.
    pub unsafe fn register(&self, host: Range<u64>) {
        self.registered.write().insert(host.start, Registered { end: host.end, is_writable: true });
    }

    /// Lets kernels read memory that is not mapped here, on the same slower path.
    ///
    /// # Safety
    ///
    /// The memory must be readable until it is unregistered and no kernel is running.
    pub unsafe fn register_read_only(&self, range: Range<u64>) {
        let registered = Registered { end: range.end, is_writable: false };
        self.registered.write().insert(range.start, registered);
    }

    /// Forgets the registered range that begins at `start`.
    pub fn unregister(&self, start: u64) {
        self.registered.write().remove(&start);
    }

    /// Whether a kernel may read all of `bytes` bytes at `address`.
    pub fn contains(&self, address: u64, bytes: u64) -> bool {
        self.allows(address, bytes, false)
    }

    /// Whether a kernel may read them, and also write them if it `writes`.
    #[inline]
    pub fn allows(&self, address: u64, bytes: u64, writes: bool) -> bool {
        let end_of_run = self.run_around(address).map(|run| run.end);
        let limit = end_of_run.or_else(|| self.end_of_registered(address, writes));
        address.checked_add(bytes).zip(limit).is_some_and(|(end, limit)| end <= limit)
    }

    #[cold]
    fn end_of_registered(&self, address: u64, writes: bool) -> Option<u64> {
        let range = *self.registered.read().range(..=address).next_back()?.1;
        (range.is_writable || !writes).then_some(range.end)
    }

    /// Copies device memory to `buffer`, if it is all legal to touch.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        self.contains(address, buffer.len() as u64).then(|| {
            // SAFETY: the range was mapped or registered, and `buffer` is not device memory.
            unsafe { buffer.as_mut_ptr().copy_from(address as *const u8, buffer.len()) }
        })
    }

    /// Copies `bytes` to device memory, if it is all legal to touch.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Option<()> {
        self.allows(address, bytes.len() as u64, true).then(|| {
            // SAFETY: the range was mapped or registered, so it is for kernels to overwrite.
            unsafe { bytes.as_ptr().copy_to(address as *mut u8, bytes.len()) }
        })
    }

    /// The mapped pages around an address.
    #[inline(always)]
    pub(crate) fn run_around(&self, address: u64) -> Option<Range<u64>> {
        let page = (address.wrapping_sub(self.arena.start) / PAGE_BYTES) as usize;
        let end = self.run_ends.get(page)?.load(Acquire);
        let start = self.run_starts[page].load(Relaxed);
        (start < end).then(|| self.arena.start + start..self.arena.start + end)
    }

    /// For generated code: the arena's start, the tables of run starts and ends, and their last index.
    pub(crate) fn table(&self) -> [u64; 4] {
        let [starts, ends] = [&self.run_starts, &self.run_ends].map(|table| table.as_ptr() as u64);
        [self.arena.start, starts, ends, self.run_ends.len() as u64 - 1]
    }

    fn record_run(&self, run: Range<u64>) {
        for page in self.indices(run.clone()) {
            self.run_starts[page].store(run.start - self.arena.start, Relaxed);
            self.run_ends[page].store(run.end - self.arena.start, Release);
        }
    }

    fn indices(&self, pages: Range<u64>) -> Range<usize> {
        assert!(
            self.arena.start <= pages.start && pages.end <= self.arena.end,
            "outside the arena"
        );
        let index = |address: u64| ((address - self.arena.start) / PAGE_BYTES) as usize;
        index(pages.start)..index(pages.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn page(number: u64) -> u64 {
        (100 + number) * PAGE_BYTES
    }

    fn map_of(runs: &[Range<u64>]) -> MemoryMap {
        let map = MemoryMap::new(page(0)..page(10));
        for run in runs {
            // SAFETY: no kernel runs on this map, and nothing is read through it.
            unsafe { map.map(page(run.start)..page(run.end)) };
        }
        map
    }

    #[test]
    fn an_access_may_cross_pages_that_were_mapped_apart() {
        let map = map_of(&[1..2, 3..4, 2..3]);
        assert!(map.contains(page(1), 3 * PAGE_BYTES));
        assert!(!map.contains(page(1), 3 * PAGE_BYTES + 1));
        assert!(!map.contains(page(1) - 1, 2));
    }

    #[test]
    fn unmapping_leaves_a_hole() {
        let map = map_of(&[0..5, 5..10]);
        map.unmap(page(4)..page(6));
        assert!(map.contains(page(4) - 4, 4) && map.contains(page(6), 4 * PAGE_BYTES));
        assert!(!map.contains(page(4) - 4, 8) && !map.contains(page(5), 1));
    }

    #[test]
    fn nothing_outside_the_arena_is_legal_unless_registered() {
        let map = map_of(&[0..5, 5..10]);
        assert!([0, page(0) - 1, page(10), u64::MAX].iter().all(|&at| !map.contains(at, 1)));
        // SAFETY: as in `map_of`.
        unsafe { map.register(0x1000..0x1010) };
        assert!(map.contains(0x1008, 8) && !map.contains(0x1009, 8));
        map.unregister(0x1000);
        assert!(!map.contains(0x1008, 8));
    }

    #[test]
    fn a_read_only_range_refuses_writes() {
        let map = map_of(&[]);
        // SAFETY: as in `map_of`.
        unsafe { map.register_read_only(page(1)..page(2)) };
        assert!(map.allows(page(1), 8, false) && !map.allows(page(1), 8, true));
    }
}
