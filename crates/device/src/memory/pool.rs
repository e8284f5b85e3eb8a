//! Allocating and freeing in stream order.

use std::sync::Arc;

use parking_lot::Mutex;

use super::heap::{Block, Grant, Heap};
use super::{Holder, Memory, MemoryKind};
use crate::error::ensure;
use crate::scheduler::Fence;
use crate::{DeviceId, Error, Id, Result};

/// A cache of device memory that streams allocate from and free to without waiting.
///
/// A freed block is reused only by the stream that freed it, and otherwise goes back to the heap
/// at a synchronisation. Addresses therefore do not depend on how far the streams have got.
pub struct Pool {
    id: Id,
    device: DeviceId,
    heap: Arc<Heap>,
    max_bytes: Option<u64>,
    state: Mutex<State>,
}

/// A pool's counters and its one setting, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct PoolUsage {
    /// What the program holds.
    pub used: u64,
    /// The most that it has held.
    pub used_peak: u64,
    /// What it holds, and what the pool keeps for it.
    pub reserved: u64,
    /// The most that has been reserved.
    pub reserved_peak: u64,
    /// How much stays reserved across a synchronisation.
    pub release_threshold: u64,
}

#[derive(Default)]
struct State {
    usage: PoolUsage,
    idle: Vec<Idle>,
    peers: Vec<Grant>,
}

struct Idle {
    block: Block,
    stream: Id,
    /// Done once the work that was queued before the free has ended.
    unused: Arc<Fence>,
}

impl Pool {
    /// Its id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The device that its memory is on.
    pub fn device(&self) -> DeviceId {
        self.device
    }

    /// Whether a device's kernels may use its memory.
    pub fn is_open_to(&self, device: DeviceId) -> bool {
        device == self.device || self.state.lock().peers.iter().any(|peer| peer.device == device)
    }

    pub(crate) fn peers(&self) -> Vec<DeviceId> {
        self.state.lock().peers.iter().map(|peer| peer.device).collect()
    }

    /// Lets another device's kernels use its memory, or stops them.
    pub fn set_open_to(&self, device: DeviceId, is_open: bool) -> Result<()> {
        ensure(is_open || device != self.device, "a pool's own device keeps full access")?;
        let grant = is_open.then(|| self.heap.open_to(device));
        let peers = &mut self.state.lock().peers;
        peers.retain(|peer| peer.device != device);
        peers.extend(grant);
        Ok(())
    }

    /// Its counters.
    pub fn usage(&self) -> PoolUsage {
        self.state.lock().usage
    }

    /// Sets how much stays reserved across a synchronisation.
    pub fn set_release_threshold(&self, bytes: u64) {
        self.state.lock().usage.release_threshold = bytes;
    }

    /// Starts the peak of use again from its present value.
    pub fn reset_used_peak(&self) {
        let usage = &mut self.state.lock().usage;
        usage.used_peak = usage.used;
    }

    /// Starts the peak of reservation again from its present value.
    pub fn reset_reserved_peak(&self) {
        let usage = &mut self.state.lock().usage;
        usage.reserved_peak = usage.reserved;
    }

    /// Releases unused blocks while more than `keep_bytes` are reserved.
    pub fn trim_to(&self, keep_bytes: u64) {
        let State { usage, idle, .. } = &mut *self.state.lock();
        idle.retain(|idle| {
            let release = usage.reserved > keep_bytes && idle.unused.is_done();
            usage.reserved -= if release { idle.block.bytes() } else { 0 };
            !release
        });
    }

    pub(super) fn note_freed(&self, bytes: u64) {
        let usage = &mut self.state.lock().usage;
        usage.used -= bytes;
        usage.reserved -= Heap::block_bytes(bytes).expect("it was allocated");
    }

    fn take_block(&self, stream: Id, bytes: u64) -> Result<Block> {
        let size = Heap::block_bytes(bytes)?;
        let State { usage, idle, .. } = &mut *self.state.lock();
        let fits = |idle: &Idle| idle.stream == stream && idle.block.bytes() == size;
        let block = match idle.iter().rposition(fits) {
            Some(index) => idle.remove(index).block,
            None if self.max_bytes.is_some_and(|max| usage.reserved.saturating_add(size) > max) => {
                return Err(Error::OutOfMemory(bytes));
            }
            None => self.heap.allocate(bytes, 1).inspect(|_| usage.reserved += size)?,
        };
        usage.used += bytes;
        usage.used_peak = usage.used_peak.max(usage.used);
        usage.reserved_peak = usage.reserved_peak.max(usage.reserved);
        Ok(block)
    }
}

impl Memory {
    /// A new pool that reserves at most `max_bytes`.
    pub fn create_pool(&self, max_bytes: Option<u64>) -> Arc<Pool> {
        let (device, heap) = (self.device, self.device_heap.clone());
        let pool =
            Arc::new(Pool { id: Id::fresh(), device, heap, max_bytes, state: Mutex::default() });
        self.pools.lock().push(pool.clone());
        pool
    }

    pub(super) fn pool(&self, id: Id) -> Arc<Pool> {
        let pools = self.pools.lock();
        pools.iter().find(|pool| pool.id == id).expect("a pool outlasts its memory").clone()
    }

    pub(crate) fn trim_pools(&self) {
        self.pools.lock().retain(|pool| {
            // A pool that the program has destroyed lasts until its memory has been freed.
            let is_wanted = Arc::strong_count(pool) > 1;
            pool.trim_to(if is_wanted { pool.usage().release_threshold } else { 0 });
            is_wanted || pool.usage().reserved > 0
        });
    }

    pub(crate) fn allocate_from(
        &self,
        pool: &Pool,
        context: Id,
        stream: Id,
        bytes: u64,
    ) -> Result<u64> {
        ensure(bytes > 0, "an allocation needs at least one byte")?;
        let block = pool.take_block(stream, bytes).or_else(|_| {
            pool.trim_to(0);
            pool.take_block(stream, bytes)
        })?;
        Ok(self.enter(block, bytes, MemoryKind::Device, Holder::Pool(pool.id), context))
    }

    /// Frees memory that `stream` may use until `unused` is done. Memory of no pool goes to
    /// `default`.
    pub(crate) fn free_after(
        &self,
        address: u64,
        default: &Arc<Pool>,
        stream: Id,
        unused: Arc<Fence>,
    ) -> Result<()> {
        let pool = match self.freeable(address)?.holder {
            Holder::Pool(pool) => self.pool(pool),
            _ => default.clone(),
        };
        if let Some(block) = self.take(address)?.block {
            // Another device's block must not serve this pool's requests, so no stream gets it.
            let stream = if block.owner() == Some(pool.device) { stream } else { Id::fresh() };
            let mut state = pool.state.lock();
            state.usage.reserved += block.bytes();
            state.idle.push(Idle { block, stream, unused });
        }
        Ok(())
    }
}
