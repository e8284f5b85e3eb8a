//! The memory of a graph's allocation nodes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::{Grant, Holder, Memory, MemoryKind};
use crate::error::ensure;
use crate::{DeviceId, Error, Id, Result};

/// Memory whose address is the same in every launch, so it is held for as long as its node exists.
pub struct GraphMemory {
    memory: Arc<Memory>,
    range: Range<u64>,
    _peers: Vec<Grant>,
}

/// How much memory a device's graphs have launched with since it was last trimmed, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct GraphUsage {
    /// Now.
    pub current: u64,
    /// The most that has been in use.
    pub used_peak: u64,
    /// The same, but reset on its own.
    pub reserved_peak: u64,
}

/// The graph memory of one device.
#[derive(Default)]
pub(super) struct Ledger {
    usage: GraphUsage,
    /// The size of each allocation that `usage` counts, by its start.
    counted: BTreeMap<u64, u64>,
}

impl GraphMemory {
    /// Its addresses.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// The device that it is on.
    pub fn device(&self) -> DeviceId {
        self.memory.device
    }

    /// Whether a launch has allocated it, and nothing has freed it since.
    pub(crate) fn is_live(&self) -> bool {
        self.memory.is_live(self.range.start)
    }

    pub(crate) fn bring_to_life(&self) {
        self.memory.set_holder(self.range.start, Holder::Graph { is_live: true });
        let Ledger { usage, counted } = &mut *self.memory.graph_ledger.lock();
        let bytes = self.range.end - self.range.start;
        usage.current =
            usage.current + bytes - counted.insert(self.range.start, bytes).unwrap_or(0);
        usage.used_peak = usage.used_peak.max(usage.current);
        usage.reserved_peak = usage.reserved_peak.max(usage.current);
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        self.memory.graph_memories.lock().remove(&self.range.start);
        // What a launch allocated and nothing has freed outlives its graph.
        if self.is_live() {
            self.memory.set_holder(self.range.start, Holder::Program);
        } else {
            let _ = self.memory.take(self.range.start);
        }
    }
}

/// Every graph's memory, by its start.
pub(super) type GraphMemories = BTreeMap<u64, Weak<GraphMemory>>;

impl Memory {
    /// Allocates for a graph's node. The kernels of `peers` may use it too.
    pub fn allocate_for_graph(
        self: &Arc<Self>,
        context: Id,
        bytes: u64,
        peers: &[DeviceId],
    ) -> Result<Arc<GraphMemory>> {
        ensure(bytes > 0, "an allocation needs at least one byte")?;
        let block = self.device_heap.allocate(bytes, 1)?;
        let holder = Holder::Graph { is_live: false };
        let start = self.enter(block, bytes, MemoryKind::Device, holder, context);
        let _peers = peers.iter().map(|&peer| self.open_to(peer)).collect();
        let new =
            Arc::new(GraphMemory { memory: self.clone(), range: start..start + bytes, _peers });
        self.graph_memories.lock().insert(start, Arc::downgrade(&new));
        Ok(new)
    }

    /// Frees memory if it is a graph's, which only ends its life, and then gives it.
    pub(crate) fn free_if_of_graph(&self, address: u64) -> Result<Option<Arc<GraphMemory>>> {
        let Holder::Graph { is_live } = self.freeable(address)?.holder else { return Ok(None) };
        let memory = self.graph_memories.lock().get(&address).and_then(Weak::upgrade);
        let refusal = Error::InvalidValue("no launch of its graph has allocated the memory");
        let memory = memory.filter(|_| is_live).ok_or(refusal)?;
        self.set_holder(address, Holder::Graph { is_live: false });
        Ok(Some(memory))
    }

    /// Reads or changes the counters of this device's graph memory.
    pub fn with_graph_usage<R>(&self, work: impl FnOnce(&mut GraphUsage) -> R) -> R {
        work(&mut self.graph_ledger.lock().usage)
    }

    /// Stops counting the graph memory that is not live. A node keeps its pages while it exists.
    pub fn trim_graph_memory(&self) {
        let Ledger { usage, counted } = &mut *self.graph_ledger.lock();
        counted.retain(|&start, _| self.is_live(start));
        usage.current = counted.values().sum();
    }

    fn is_live(&self, start: u64) -> bool {
        self.find(start).is_some_and(|found| found.holder == Holder::Graph { is_live: true })
    }

    fn set_holder(&self, start: u64, holder: Holder) {
        self.entries.write().entry(start).and_modify(|entry| entry.allocation.holder = holder);
    }
}
