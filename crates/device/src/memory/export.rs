//! Device memory that other processes map.

use std::fs::File;
use std::os::fd::RawFd;
use std::os::unix::fs::FileExt;
use std::process;
use std::sync::Arc;

use warplift_check::Origin;
use warplift_lower::PAGE_BYTES;

use super::heap::Heap;
use super::{Allocation, Entry, Holder, Memory, MemoryKind};
use crate::checking::tell;
use crate::error::ensure;
use crate::{Error, Id, Result, SharedFile, shared_file};

/// What another process needs to map an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ExportedMemory {
    file: SharedFile,
    offset: u64,
    bytes: u64,
    allocation: u64,
}

/// Another process's allocation, mapped here.
pub(super) struct Import {
    source: ExportedMemory,
    address: u64,
    references: u32,
}

impl ExportedMemory {
    /// The offset and size of its whole pages in the file.
    fn pages(self) -> Option<(u64, u64)> {
        let start = self.offset / PAGE_BYTES * PAGE_BYTES;
        let end = self.offset.checked_add(self.bytes)?.checked_next_multiple_of(PAGE_BYTES)?;
        Some((start, end - start))
    }
}

/// Names a pool among those of all processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct PoolName(u64);

impl PoolName {
    /// The name of one of this process's pools. A process id has 22 bits.
    pub fn of(pool: Id) -> PoolName {
        PoolName(pool.0 << 22 | u64::from(process::id()))
    }

    /// A file that holds it, which is what another process imports a pool from.
    pub fn to_file(self) -> Result<File> {
        let file = shared_file::create(0)?;
        file.write_all_at(&self.0.to_le_bytes(), 0).map_err(|_| Error::OutOfMemory(8))?;
        Ok(file)
    }

    /// Reads such a file.
    pub fn from_descriptor(descriptor: RawFd) -> Result<PoolName> {
        let ((file, size), mut bytes) = (shared_file::reopen(descriptor)?, [0; 8]);
        let is_name = size == 8 && file.read_exact_at(&mut bytes, 0).is_ok();
        ensure(is_name, "the descriptor is not a pool's")?;
        Ok(PoolName(u64::from_le_bytes(bytes)))
    }
}

impl Memory {
    /// Moves the pages of the allocation at `address` to a shared file. No work may be running.
    pub(crate) fn export(&self, address: u64) -> Result<ExportedMemory> {
        let found = self.find(address).filter(|it| {
            it.kind == MemoryKind::Device && matches!(it.holder, Holder::Program | Holder::Pool(_))
        });
        let heap = found.and_then(|found| self.heap_of(found.start));
        let refusal = Error::InvalidValue("only allocated device memory can be exported");
        let (found, heap) = found.zip(heap).ok_or(refusal)?;
        let (file, offset) = heap.share(found.start..found.end())?;
        Ok(ExportedMemory { file, offset, bytes: found.bytes, allocation: found.id.0 })
    }

    fn heap_of(&self, start: u64) -> Option<Arc<Heap>> {
        Some(self.entries.read().get(&start)?.block.as_ref()?.heap().clone())
    }

    /// Maps another process's allocation, or counts one more reference to it.
    pub fn import(&self, context: Id, source: ExportedMemory) -> Result<u64> {
        let mut imports = self.imports.lock();
        if let Some(import) = imports.iter_mut().find(|import| import.source == source) {
            import.references += 1;
            return Ok(import.address);
        }
        let (offset, bytes) = source.pages().unwrap_or_default();
        let file = source.file.open(offset + bytes)?;
        let start = self.reserve(bytes, 0)?;
        self.arena.back_with(&(start..start + bytes), Some((&file, offset)))?;
        // SAFETY: the pages are in the arena, which stays readable and writable for good.
        self.arena.maps.iter().for_each(|map| unsafe { map.map(start..start + bytes) });

        let (address, kind, holder) =
            (start + source.offset - offset, MemoryKind::Device, Holder::Import);
        let allocation = Allocation {
            id: Id::fresh(),
            start: address,
            bytes: source.bytes,
            kind,
            holder,
            context,
            device: self.device,
        };
        self.entries.write().insert(address, Entry { allocation, block: None });
        tell(|checker| checker.allocate(address..address + source.bytes, Origin::Borrowed));
        imports.push(Import { source, address, references: 1 });
        Ok(address)
    }

    /// Drops one reference to an import, and unmaps it with the last.
    pub(crate) fn close_import(&self, address: u64) -> Result<()> {
        let mut imports = self.imports.lock();
        let index = imports.iter().position(|import| import.address == address);
        let index = index.ok_or(Error::InvalidValue("no handle was opened at the address"))?;
        imports[index].references -= 1;
        if imports[index].references > 0 {
            return Ok(());
        }
        let (_, bytes) = imports.remove(index).source.pages().unwrap_or_default();
        let start = address / PAGE_BYTES * PAGE_BYTES;
        self.take(address)?;
        tell(|checker| checker.free(address));
        self.arena.maps.iter().for_each(|map| map.unmap(start..start + bytes));
        self.arena.back_with(&(start..start + bytes), None)?;
        self.unreserve(start, bytes)
    }
}
