//! Memory at addresses that a saved launch dictates, on a device that allocates none of its own.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use warplift_capture::{Buffer, BufferKind, Launch, Refusal};
use warplift_check::Origin;
use warplift_lower::PAGE_BYTES;

use super::arena::{self, HOST_PAGE_BYTES};
use super::{Allocation, Entry, Holder, Memory, MemoryKind, SCRATCH_PART};
use crate::checking::tell;
use crate::{Error, Id};

/// The buffers of one launch at a time.
pub(crate) struct Placement {
    memory: Arc<Memory>,
    /// Runs of pages in the arena.
    inside: Vec<Range<u64>>,
    /// Runs of the host's pages, for what the program had registered.
    outside: Vec<Range<u64>>,
    /// Where each thing starts that the checker was told of.
    told: Vec<u64>,
    charged_bytes: u64,
}

impl Placement {
    pub fn new(memory: Arc<Memory>) -> Placement {
        let (inside, outside, told) = Default::default();
        Placement { memory, inside, outside, told, charged_bytes: 0 }
    }

    /// Puts the buffers of `launch` in the place of the last one's. Where both have memory in the
    /// arena, it keeps its contents.
    pub fn replace(&mut self, launch: &Launch, context: Id) -> Result<(), Refusal> {
        let arena = self.memory.arena.clone();
        let is_inside = |pages: &Range<u64>| {
            arena.range().contains(&pages.start) && pages.end <= arena.range().end
        };
        let [mut inside, mut outside] =
            [PAGE_BYTES, HOST_PAGE_BYTES].map(|bytes| launch.runs_of_pages(bytes));
        inside.retain(is_inside);
        outside.retain(|pages| !is_inside(pages));
        self.check_addresses(launch, &inside)?;

        self.clear(&inside);
        let bytes = inside.iter().chain(&outside).map(|pages| pages.end - pages.start).sum();
        arena.charge(bytes)?;
        self.charged_bytes = bytes;
        let map = self.memory.map();
        // SAFETY: the pages are in the arena, which stays readable and writable for good.
        inside.iter().for_each(|pages| unsafe { map.map(pages.clone()) });
        self.inside = inside;
        for pages in outside {
            arena::map_outside(&pages).map_err(|error| {
                format!("this process cannot have host memory at {:#x}: {error}", pages.start)
            })?;
            // SAFETY: the pages are new, and stay mapped until `clear` unregisters them.
            unsafe { map.register(pages.clone()) };
            self.outside.push(pages);
        }
        launch.buffers.iter().for_each(|buffer| self.enter(buffer, context));
        for block in launch.heap.iter().flat_map(|heap| &heap.blocks) {
            self.tell_checker(block.clone(), Origin::Heap);
        }
        Ok(())
    }

    fn check_addresses(&self, launch: &Launch, inside: &[Range<u64>]) -> Result<(), Error> {
        let arena = self.memory.arena.range();
        let [start, end] =
            [SCRATCH_PART.start, SCRATCH_PART.end].map(|it| arena.start + (it << 30));
        let constants = &launch.module.constants;
        let is_sound = inside.iter().all(|pages| pages.end <= start || end <= pages.start)
            && arena.contains(&constants.start)
            && arena.contains(&constants.end);
        crate::error::ensure(is_sound, "it has memory at addresses that warplift never gives")
    }

    fn enter(&mut self, buffer: &Buffer, context: Id) {
        let name = || buffer.name.clone().unwrap_or_else(|| "of another module".to_owned());
        let (kind, holder, origin) = match buffer.kind {
            BufferKind::Device => (MemoryKind::Device, Holder::Program, Origin::Device),
            BufferKind::Pinned => (MemoryKind::Pinned, Holder::Program, Origin::Pinned),
            BufferKind::Managed => (MemoryKind::Managed, Holder::Program, Origin::Managed),
            BufferKind::Variable => (MemoryKind::Device, Holder::Module, Origin::Variable(name())),
            BufferKind::Heap => return,
        };
        let (id, start, bytes, device) =
            (Id::fresh(), buffer.address, buffer.bytes, self.memory.device);
        let allocation = Allocation { id, start, bytes, kind, holder, context, device };
        self.memory.entries.write().insert(start, Entry { allocation, block: None });
        self.tell_checker(buffer.range(), origin);
    }

    /// A capture does not say which bytes had been written.
    fn tell_checker(&mut self, range: Range<u64>, origin: Origin) {
        tell(|checker| {
            checker.allocate(range.clone(), origin);
            checker.assume_written(range.start);
            self.told.push(range.start);
        });
    }

    /// Takes everything away, and gives the host back the pages that are not `kept`.
    fn clear(&mut self, kept: &[Range<u64>]) {
        let (arena, map) = (&self.memory.arena, self.memory.map());
        self.told.drain(..).for_each(|start| tell(|checker| checker.forget(start)));
        self.memory.entries.write().clear();
        let starts = |pages: &Range<u64>| pages.clone().step_by(PAGE_BYTES as usize);
        let kept: BTreeSet<u64> = kept.iter().flat_map(starts).collect();
        for pages in self.inside.drain(..) {
            let unused = starts(&pages).filter(|start| !kept.contains(start));
            unused.for_each(|start| arena.discard(&(start..start + PAGE_BYTES)));
            map.unmap(pages);
        }
        for pages in self.outside.drain(..) {
            map.unregister(pages.start);
            // SAFETY: `replace` mapped these pages, and no launch is running.
            unsafe { libc::munmap(pages.start as *mut _, (pages.end - pages.start) as usize) };
        }
        arena.refund(std::mem::take(&mut self.charged_bytes));
    }
}

impl Drop for Placement {
    fn drop(&mut self) {
        self.clear(&[]);
    }
}
