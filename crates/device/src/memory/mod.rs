//! Device memory. A device pointer is a host address, in the arena or in a registered range.

mod arena;
mod export;
mod graph;
mod heap;
mod host;
mod mapping;
mod placement;
mod pool;
mod ranges;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use warplift_check::Origin;
use warplift_lower::MemoryMap;

use self::arena::Arena;
use self::export::Import;
pub use self::export::{ExportedMemory, PoolName};
use self::graph::{GraphMemories, Ledger};
pub use self::graph::{GraphMemory, GraphUsage};
pub use self::heap::Block as DeviceScratch;
pub(crate) use self::heap::Grant;
use self::heap::{Block, Heap, Spacing};
use self::mapping::AddressSpace;
pub use self::mapping::{MAPPING_GRANULE_BYTES, Mapping, PhysicalMemory, Rights, Traits};
pub(crate) use self::placement::Placement;
pub use self::pool::{Pool, PoolUsage};
pub(crate) use self::ranges::FreeRanges;
use crate::checking::{checker, tell};
use crate::error::ensure;
use crate::saved::recorder;
use crate::{DeviceId, Error, Id, Result};

/// Where a GPU would keep some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// On the device.
    Device,
    /// On the host, where kernels can reach it.
    Pinned,
    /// Wherever it was last used.
    Managed,
}

/// Who decides when some memory ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// The program, by freeing it.
    Program,
    /// The program, by returning it to this pool.
    Pool(Id),
    /// The module that has it as a variable.
    Module,
    /// A graph's allocation node.
    Graph {
        /// Whether a launch has allocated it, and nothing has freed it since.
        is_live: bool,
    },
    /// The program, by unmapping it.
    Mapping,
    /// Another process. The program only closes it.
    Import,
    /// The program's own allocator: the memory is only registered.
    Host,
}

/// A range that kernels and copies may use.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    /// Tells it from earlier allocations at the same address.
    pub id: Id,
    /// Its first address.
    pub start: u64,
    /// The size that was asked for.
    pub bytes: u64,
    /// Where a GPU would keep it.
    pub kind: MemoryKind,
    /// Who decides when it ends.
    pub holder: Holder,
    /// The context that made it.
    pub context: Id,
    /// The device that it is on, or that was current when it was made.
    pub device: DeviceId,
}

impl Allocation {
    /// The address just past it.
    pub fn end(&self) -> u64 {
        self.start + self.bytes
    }
}

struct Entry {
    allocation: Allocation,
    /// None for registered and mapped memory.
    block: Option<Block>,
}

/// The address space of the process, as one device sees it.
///
/// Each use has its own part of the arena, so that the addresses a program gets depend only on
/// its own allocations, and not on when modules load or how many threads run.
pub struct Memory {
    device: DeviceId,
    device_heap: Arc<Heap>,
    graph_ledger: Mutex<Ledger>,
    // The rest is the same for every device.
    arena: Arc<Arena>,
    host_heap: Arc<Heap>,
    module_heap: Arc<Heap>,
    scratch_heap: Arc<Heap>,
    entries: Arc<RwLock<BTreeMap<u64, Entry>>>,
    address_space: Arc<Mutex<AddressSpace>>,
    imports: Arc<Mutex<Vec<Import>>>,
    pools: Arc<Mutex<Vec<Arc<Pool>>>>,
    graph_memories: Arc<Mutex<GraphMemories>>,
}

/// The part of the arena that holds the working memory of launches, in GiB.
const SCRATCH_PART: Range<u64> = 448..512;

/// The part of the arena that holds a device's own allocations, in GiB.
fn part_of(DeviceId(number): DeviceId) -> Range<u64> {
    let start = if number == 0 { 0 } else { 768 + 256 * u64::from(number) };
    start..start + 256
}

impl Memory {
    pub(crate) fn of_devices(count: u8, device_bytes: u64) -> Result<Vec<Memory>> {
        let end = part_of(DeviceId(count)).start;
        let arena = Arc::new(Arena::reserve(end << 30, count, device_bytes)?);
        let base = arena.range().start;
        let part = |gib: Range<u64>| base + (gib.start << 30)..base + (gib.end << 30);
        let spacing = if checker().is_some() { Spacing::Apart } else { Spacing::Packed };
        let [host_heap, module_heap] =
            [256..384, 384..448].map(|gib| Heap::new(&arena, part(gib), None, spacing));
        let scratch_heap = Heap::new(&arena, part(SCRATCH_PART), None, Spacing::Packed);
        // A timed launch has the stacks of a whole GPU here, and touches little of each.
        arena.expect_sparse_use(&part(SCRATCH_PART));
        tell(|checker| checker.exempt(part(SCRATCH_PART)));
        let address_space = Arc::new(Mutex::new(AddressSpace::new(part(512..1024))));
        let (entries, imports, pools, graph_memories): (Arc<_>, Arc<_>, Arc<_>, Arc<_>) =
            Default::default();
        let view = |device| Memory {
            device,
            device_heap: Heap::new(&arena, part(part_of(device)), Some(device), spacing),
            graph_ledger: Mutex::default(),
            arena: arena.clone(),
            host_heap: host_heap.clone(),
            module_heap: module_heap.clone(),
            scratch_heap: scratch_heap.clone(),
            entries: Arc::clone(&entries),
            address_space: address_space.clone(),
            imports: Arc::clone(&imports),
            pools: Arc::clone(&pools),
            graph_memories: Arc::clone(&graph_memories),
        };
        Ok((0..count).map(DeviceId).map(view).collect())
    }

    pub(crate) fn device(&self) -> DeviceId {
        self.device
    }

    pub(crate) fn devices(&self) -> usize {
        self.arena.maps.len()
    }

    /// Which addresses this device's kernels may touch.
    pub(crate) fn map(&self) -> &Arc<MemoryMap> {
        self.arena.map(self.device)
    }

    /// Whether this device's kernels may read `address`.
    pub fn reaches(&self, address: u64) -> bool {
        self.map().contains(address, 1)
    }

    /// What this device's kernels may do at `address`.
    pub fn rights_to(&self, address: u64) -> Rights {
        match [false, true].map(|writes| self.map().allows(address, 1, writes)) {
            [_, true] => Rights::ReadWrite,
            [true, false] => Rights::Read,
            [false, false] => Rights::None,
        }
    }

    /// Lets the kernels of `peer` use this device's allocations.
    pub(crate) fn open_to(&self, peer: DeviceId) -> Grant {
        self.device_heap.open_to(peer)
    }

    /// Working memory for a launch, aligned to 1024 bytes. Its contents are arbitrary.
    pub(crate) fn allocate_scratch(self: &Arc<Self>, bytes: u64) -> Option<DeviceScratch> {
        self.scratch_heap.allocate(bytes, 1024).ok()
    }

    /// Room for the heap of device `malloc`. Unlike working memory, it is checked.
    pub(crate) fn allocate_heap(&self, bytes: u64) -> Option<DeviceScratch> {
        let block = self.module_heap.allocate(bytes, 1024).ok()?;
        if recorder().is_some() {
            // SAFETY: the block is new, writable and this long. A capture takes it to start so.
            unsafe { (block.address() as *mut u8).write_bytes(0, bytes as usize) };
        }
        Some(block)
    }

    /// How much more can be allocated.
    pub fn free_bytes(&self) -> u64 {
        self.device_heap.free_bytes()
    }

    /// The allocation that holds `address`.
    pub fn find(&self, address: u64) -> Option<Allocation> {
        let entries = self.entries.read();
        let (_, entry) = entries.range(..=address).next_back()?;
        Some(entry.allocation).filter(|allocation| address < allocation.end())
    }

    /// The allocations that this device's kernels can read, by address.
    pub(crate) fn reachable(&self) -> Vec<Allocation> {
        let entries = self.entries.read();
        let all = entries.values().map(|entry| entry.allocation);
        all.filter(|it| it.bytes > 0 && self.map().contains(it.start, it.bytes)).collect()
    }

    /// The kind of memory that a range lies in, or `None` for the program's own pageable memory.
    pub(crate) fn classify(&self, address: u64, bytes: u64) -> Result<Option<MemoryKind>> {
        ensure(address != 0, "the address is null")?;
        let Some(allocation) = self.find(address) else {
            ensure(!self.arena.range().contains(&address), "the address is not allocated")?;
            return Ok(None);
        };
        // Neighbouring mappings are one range to the program.
        let mut last = allocation;
        while last.end() - address < bytes {
            let next = self.find(last.end()).filter(|next| next.holder == Holder::Mapping);
            last = next.ok_or(Error::InvalidValue("the range runs past its allocation"))?;
        }
        Ok(Some(allocation.kind))
    }

    pub(crate) fn allocate(&self, context: Id, bytes: u64, kind: MemoryKind) -> Result<u64> {
        ensure(bytes > 0, "an allocation needs at least one byte")?;
        let heap = if kind == MemoryKind::Device { &self.device_heap } else { &self.host_heap };
        let address = self.enter(heap.allocate(bytes, 1)?, bytes, kind, Holder::Program, context);
        let origin = match kind {
            MemoryKind::Device => Origin::Device,
            MemoryKind::Pinned => Origin::Pinned,
            MemoryKind::Managed => Origin::Managed,
        };
        tell(|checker| checker.allocate(address..address + bytes, origin));
        Ok(address)
    }

    /// Allocates zeroed memory for a module.
    pub(crate) fn allocate_variable(
        self: &Arc<Self>,
        context: Id,
        name: &str,
        bytes: u64,
        align: u32,
        kind: MemoryKind,
    ) -> Result<Variable> {
        let block = self.module_heap.allocate(bytes, align.into())?;
        let address = self.enter(block, bytes, kind, Holder::Module, context);
        // SAFETY: the block is new, writable and at least this long.
        unsafe { (address as *mut u8).write_bytes(0, bytes as usize) };
        tell(|checker| {
            checker.allocate(address..address + bytes, Origin::Variable(name.to_owned()))
        });
        Ok(Variable { memory: self.clone(), range: address..address + bytes })
    }

    fn enter(
        &self,
        block: Block,
        bytes: u64,
        kind: MemoryKind,
        holder: Holder,
        context: Id,
    ) -> u64 {
        let (start, device) = (block.address(), block.owner().unwrap_or(self.device));
        let allocation =
            Allocation { id: Id::fresh(), start, bytes, kind, holder, context, device };
        self.entries.write().insert(start, Entry { allocation, block: Some(block) });
        start
    }

    /// # Safety
    ///
    /// The range must stay readable and writable until it is freed.
    pub(crate) unsafe fn register(&self, context: Id, start: u64, bytes: u64) -> Result<()> {
        let end = start.checked_add(bytes).filter(|_| start != 0 && bytes != 0);
        let end = end.ok_or(Error::InvalidValue("the range is null or empty"))?;
        let arena = self.arena.range();
        ensure(end <= arena.start || arena.end <= start, "the range is CUDA's own memory")?;
        ensure(arena::is_host_memory(&(start..end)), "part of the range is not mapped")?;
        let mut entries = self.entries.write();
        if entries.range(..end).next_back().is_some_and(|(_, last)| last.allocation.end() > start) {
            return Err(Error::AlreadyRegistered);
        }
        // SAFETY: the caller keeps the range valid until `take` unregisters it.
        self.arena.maps.iter().for_each(|map| unsafe { map.register(start..end) });
        let (kind, holder, device) = (MemoryKind::Pinned, Holder::Host, self.device);
        let allocation =
            Allocation { id: Id::fresh(), start, bytes, kind, holder, context, device };
        entries.insert(start, Entry { allocation, block: None });
        drop(entries);
        tell(|checker| checker.allocate(start..end, Origin::Borrowed));
        Ok(())
    }

    /// The allocation that starts at `address`, if the program may free it.
    pub fn freeable(&self, address: u64) -> Result<Allocation> {
        let allocation = self.find(address).filter(|allocation| allocation.start == address);
        let allocation = allocation.ok_or_else(|| {
            tell(|checker| checker.refuse_free(address));
            Error::InvalidValue("no allocation starts there")
        })?;
        match allocation.holder {
            Holder::Program | Holder::Pool(_) | Holder::Graph { .. } => Ok(allocation),
            _ => Err(Error::InvalidValue("a variable, a mapping or a registration is not freed")),
        }
    }

    pub(crate) fn free(&self, address: u64) -> Result<()> {
        self.take(address).map(drop)
    }

    pub(crate) fn free_all_of(&self, context: Id) {
        let ends_with_context = |allocation: &Allocation| {
            allocation.context == context
                && matches!(allocation.holder, Holder::Program | Holder::Host)
        };
        let all: Vec<_> = self.entries.read().values().map(|entry| entry.allocation).collect();
        for allocation in all.into_iter().filter(ends_with_context) {
            tell(|checker| checker.abandon(allocation.start));
            // Another thread may have freed it meanwhile, which is as good.
            let _ = self.free(allocation.start);
        }
    }

    /// Removes an allocation from the program's view. Kernels can use it until the block drops.
    fn take(&self, address: u64) -> Result<Entry> {
        let entry = self.entries.write().remove(&address);
        let entry = entry.ok_or(Error::InvalidValue("no allocation starts there"))?;
        match entry.allocation.holder {
            Holder::Host => {
                self.arena.maps.iter().for_each(|map| map.unregister(address));
                tell(|checker| checker.forget(address));
            }
            Holder::Pool(pool) => self.pool(pool).note_freed(entry.allocation.bytes),
            _ => {}
        }
        Ok(entry)
    }
}

/// A module's memory, which is freed when this is dropped.
pub(crate) struct Variable {
    memory: Arc<Memory>,
    range: Range<u64>,
}

impl Variable {
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Sets part of the first contents, before any kernel can see them.
    pub fn initialize(&self, offset: u64, bytes: &[u8]) {
        let start = self.range.start + offset;
        assert!(start + bytes.len() as u64 <= self.range.end, "an initialiser fits its variable");
        // SAFETY: the destination is inside this allocation, which no reference points into.
        unsafe { (start as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }
}

impl Drop for Variable {
    fn drop(&mut self) {
        self.memory.entries.write().remove(&self.range.start);
    }
}
