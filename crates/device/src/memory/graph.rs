//! The memory of a graph's allocation nodes.

use std::ops::Range;
use std::sync::Arc;

use super::{Holder, Memory, MemoryKind};
use crate::error::ensure;
use crate::{DeviceId, Id, Result};

/// Memory whose address is the same in every launch, so it is held for as long as its node exists.
pub struct GraphMemory {
    memory: Arc<Memory>,
    range: Range<u64>,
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

    pub(crate) fn bring_to_life(&self) {
        self.memory.set_holder(self.range.start, Holder::Graph { is_live: true });
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        let start = self.range.start;
        match self.memory.find(start).map(|allocation| allocation.holder) {
            // A launch allocated it and nothing has freed it, so it outlives its graph.
            Some(Holder::Graph { is_live: true }) => self.memory.set_holder(start, Holder::Program),
            _ => _ = self.memory.take(start),
        }
    }
}

impl Memory {
    /// Allocates for a graph's node.
    pub fn allocate_for_graph(
        self: &Arc<Self>,
        context: Id,
        bytes: u64,
    ) -> Result<Arc<GraphMemory>> {
        ensure(bytes > 0, "an allocation needs at least one byte")?;
        let block = self.device_heap.allocate(bytes, 1)?;
        let holder = Holder::Graph { is_live: false };
        let start = self.enter(block, bytes, MemoryKind::Device, holder, context);
        Ok(Arc::new(GraphMemory { memory: self.clone(), range: start..start + bytes }))
    }

    /// Frees memory if it is a graph's, which only ends its life. Says whether it is.
    pub(crate) fn free_if_of_graph(&self, address: u64) -> Result<bool> {
        let Holder::Graph { is_live } = self.freeable(address)?.holder else { return Ok(false) };
        ensure(is_live, "no launch of its graph has allocated the memory")?;
        self.set_holder(address, Holder::Graph { is_live: false });
        Ok(true)
    }

    fn set_holder(&self, start: u64, holder: Holder) {
        self.entries.write().entry(start).and_modify(|entry| entry.allocation.holder = holder);
    }
}
