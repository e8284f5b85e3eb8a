//! Virtual memory management: addresses and memory that a program gets apart, and joins itself.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::RawFd;
use std::sync::Arc;

use warplift_check::Origin;
use warplift_gpu::DeviceCount;
use warplift_lower::{MemoryMap, PAGE_BYTES};

use super::arena::Arena;
use super::ranges::FreeRanges;
use super::{Allocation, Entry, Holder, Memory, MemoryKind};
use crate::checking::tell;
use crate::error::ensure;
use crate::{DeviceId, Error, Id, Result, shared_file};

/// The unit of reserving, creating and mapping.
pub const MAPPING_GRANULE_BYTES: u64 = PAGE_BYTES;

/// Memory with no address of its own. It lasts while it is held or mapped.
pub struct PhysicalMemory {
    id: Id,
    device: DeviceId,
    arena: Arc<Arena>,
    file: File,
    bytes: u64,
    traits: Traits,
}

/// What a program asked of some physical memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// Whether other processes may be given it.
    pub is_shareable: bool,
    /// Whether the GPU may compress it, which no kernel can tell.
    pub is_compressible: bool,
}

impl PhysicalMemory {
    /// Its id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The device that it is on.
    pub fn device(&self) -> DeviceId {
        self.device
    }

    /// What was asked of it.
    pub fn traits(&self) -> Traits {
        self.traits
    }

    /// A new descriptor, from which another process can import it.
    pub fn export(&self) -> Result<File> {
        ensure(self.traits.is_shareable, "the memory was not made to be shared")?;
        self.file.try_clone().map_err(|_| Error::OutOfMemory(self.bytes))
    }
}

impl Drop for PhysicalMemory {
    fn drop(&mut self) {
        self.arena.refund(self.bytes);
    }
}

/// What a device may do with a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rights {
    /// Nothing, as at first.
    None,
    /// Read it.
    Read,
    /// Read and write it.
    ReadWrite,
}

/// Physical memory at an address.
#[derive(Clone)]
pub struct Mapping {
    /// What is mapped.
    pub physical: Arc<PhysicalMemory>,
    rights: [Rights; DeviceCount::MAX],
    range: Range<u64>,
}

impl Mapping {
    /// What a device may do with it.
    pub fn rights(&self, device: DeviceId) -> Rights {
        self.rights[device.index()]
    }

    /// Changes what the kernels of one device may do, in its map.
    fn change(&mut self, device: usize, map: &MemoryMap, rights: Rights) {
        let old = std::mem::replace(&mut self.rights[device], rights);
        if old == rights {
            return;
        }
        match rights {
            Rights::None => {}
            // SAFETY: the pages are in the arena, which stays readable and writable for good.
            Rights::Read => unsafe { map.register_read_only(self.range.clone()) },
            // SAFETY: as above.
            Rights::ReadWrite => unsafe { map.map(self.range.clone()) },
        }
        match old {
            Rights::None => {}
            Rights::Read => map.unregister(self.range.start),
            Rights::ReadWrite => map.unmap(self.range.clone()),
        }
    }
}

pub(super) struct AddressSpace {
    free: FreeRanges,
    /// The end of each reservation, by its start.
    reserved: BTreeMap<u64, u64>,
    mappings: BTreeMap<u64, Mapping>,
}

impl AddressSpace {
    pub fn new(range: Range<u64>) -> AddressSpace {
        let (reserved, mappings) = Default::default();
        AddressSpace { free: FreeRanges::new(range), reserved, mappings }
    }

    fn is_unmapped(&self, range: &Range<u64>) -> bool {
        let last = self.mappings.range(..range.end).next_back();
        last.is_none_or(|(_, mapping)| mapping.range.end <= range.start)
    }

    /// The ranges of the mappings that make up `range` exactly.
    fn tiling(&self, range: Range<u64>) -> Result<Vec<Range<u64>>> {
        let tiles: Vec<_> =
            self.mappings.range(range.clone()).map(|(_, m)| m.range.clone()).collect();
        let end =
            tiles.iter().try_fold(range.start, |at, tile| (tile.start == at).then_some(tile.end));
        ensure(end == Some(range.end), "the range is not made of whole mappings").map(|()| tiles)
    }
}

fn pages(start: u64, bytes: u64) -> Result<Range<u64>> {
    let is_whole = bytes > 0 && (start | bytes).is_multiple_of(PAGE_BYTES);
    let end = start.checked_add(bytes).filter(|_| is_whole);
    Ok(start..end.ok_or(Error::InvalidValue("the range is not whole pages of 2 MiB"))?)
}

impl Memory {
    /// Reserves addresses. An alignment of zero asks for the default.
    pub fn reserve(&self, bytes: u64, align: u64) -> Result<u64> {
        pages(0, bytes)?;
        ensure(align.count_ones() <= 1, "the alignment is not a power of two")?;
        let mut space = self.address_space.lock();
        let range =
            space.free.take(bytes, align.max(PAGE_BYTES)).ok_or(Error::OutOfMemory(bytes))?;
        space.reserved.insert(range.start, range.end);
        Ok(range.start)
    }

    /// Gives back a whole reservation, in which nothing is mapped.
    pub fn unreserve(&self, start: u64, bytes: u64) -> Result<()> {
        let range = pages(start, bytes)?;
        let mut space = self.address_space.lock();
        ensure(space.reserved.get(&start) == Some(&range.end), "the range is not a reservation")?;
        ensure(space.is_unmapped(&range), "part of the reservation is still mapped")?;
        space.reserved.remove(&start);
        space.free.give_back(range);
        Ok(())
    }

    /// Creates memory to map.
    pub fn create_physical(&self, bytes: u64, traits: Traits) -> Result<Arc<PhysicalMemory>> {
        self.physical(shared_file::create(bytes)?, bytes, traits)
    }

    /// The memory that a descriptor from [`PhysicalMemory::export`] stands for.
    pub fn import_physical(&self, descriptor: RawFd) -> Result<Arc<PhysicalMemory>> {
        let (file, bytes) = shared_file::reopen(descriptor)?;
        self.physical(file, bytes, Traits { is_shareable: true, ..Traits::default() })
    }

    fn physical(&self, file: File, bytes: u64, traits: Traits) -> Result<Arc<PhysicalMemory>> {
        pages(0, bytes)?;
        self.arena.charge(bytes)?;
        let (device, arena) = (self.device, self.arena.clone());
        Ok(Arc::new(PhysicalMemory { id: Id::fresh(), device, arena, file, bytes, traits }))
    }

    /// Maps the first `bytes` of `physical` at reserved addresses, with no rights yet.
    pub fn map_physical(
        &self,
        start: u64,
        bytes: u64,
        physical: Arc<PhysicalMemory>,
    ) -> Result<()> {
        let range = pages(start, bytes)?;
        if bytes != physical.bytes {
            return Err(Error::NotOnHardware("a mapping must cover its memory exactly"));
        }
        let mut space = self.address_space.lock();
        let reaching = space.reserved.range(..range.end).rev();
        let covered_from =
            reaching.fold(range.end, |at, (&low, &high)| if high >= at { low } else { at });
        ensure(covered_from <= start, "the range is not reserved")?;
        ensure(space.is_unmapped(&range), "part of the range is mapped already")?;
        self.arena.back_with(&range, Some((&physical.file, 0)))?;
        tell(|checker| checker.allocate(range.clone(), Origin::Borrowed));
        space.mappings.insert(start, Mapping { physical, rights: [Rights::None; _], range });
        Ok(())
    }

    /// Removes whole mappings.
    pub fn unmap_physical(&self, start: u64, bytes: u64) -> Result<()> {
        let mut space = self.address_space.lock();
        for tile in space.tiling(pages(start, bytes)?)? {
            let mut mapping = space.mappings.remove(&tile.start).expect("it is a mapping's range");
            for (device, map) in self.arena.maps.iter().enumerate() {
                mapping.change(device, map, Rights::None);
            }
            self.entries.write().remove(&tile.start);
            tell(|checker| checker.free(tile.start));
            self.arena.back_with(&tile, None)?;
        }
        Ok(())
    }

    /// Sets what this device may do with whole mappings.
    pub fn set_rights(&self, context: Id, start: u64, bytes: u64, rights: Rights) -> Result<()> {
        let mut space = self.address_space.lock();
        for tile in space.tiling(pages(start, bytes)?)? {
            let mapping = space.mappings.get_mut(&tile.start).expect("it is a mapping's range");
            mapping.change(self.device.index(), self.map(), rights);
            if mapping.rights == [Rights::None; _] {
                self.entries.write().remove(&tile.start);
                continue;
            }
            let (start, bytes, device) =
                (tile.start, tile.end - tile.start, mapping.physical.device);
            let (id, kind, holder) = (Id::fresh(), MemoryKind::Device, Holder::Mapping);
            let allocation = Allocation { id, start, bytes, kind, holder, context, device };
            self.entries.write().entry(start).or_insert(Entry { allocation, block: None });
        }
        Ok(())
    }

    /// The mapping that holds `address`.
    pub fn mapping(&self, address: u64) -> Result<Mapping> {
        let space = self.address_space.lock();
        let last = space.mappings.range(..=address).next_back().map(|(_, mapping)| mapping);
        let holding = last.filter(|mapping| mapping.range.contains(&address));
        holding.cloned().ok_or(Error::InvalidValue("nothing is mapped there"))
    }
}
