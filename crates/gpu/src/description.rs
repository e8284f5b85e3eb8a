//! What a GPU's TOML file holds.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::Deserialize;

use crate::timing::Timing;
use crate::{Attribute, Costs, Provenance};

/// One model of GPU.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    #[serde(rename = "version")]
    _version: u32,
    /// Where its values came from.
    #[serde(skip)]
    pub provenance: Provenance,
    /// The name that programs see.
    pub name: String,
    /// The size of its memory.
    pub memory_bytes: u64,
    /// The most urgent stream priority. The least urgent is 0.
    pub greatest_stream_priority: i32,
    /// The largest cluster that a kernel gets without opting in to more.
    pub portable_cluster_blocks: u32,
    /// The largest cluster of all.
    pub max_cluster_blocks: u32,
    /// What launches, copies and waits cost.
    pub costs: Costs,
    /// What the timing model needs to know besides.
    pub timing: Timing,
    pub(crate) allocation: AllocationUnits,
    attributes: BTreeMap<Attribute, i32>,
}

/// The units in which a multiprocessor hands out its resources.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AllocationUnits {
    pub shared_bytes: NonZeroU32,
    pub warp_registers: NonZeroU32,
    pub sub_cores: NonZeroU32,
}

impl Gpu {
    /// What messages call it, with a mark if it was not checked on hardware.
    pub fn label(&self) -> String {
        let Provenance { source, settings, is_validated } = &self.provenance;
        let with = if settings.is_empty() { "" } else { " with " };
        let mark = if *is_validated { "" } else { " (unvalidated)" };
        format!("{source}{with}{}{mark}", settings.join(", "))
    }

    pub(crate) fn attributes(&self) -> impl Iterator<Item = (Attribute, i32)> {
        self.attributes.iter().map(|(&attribute, &value)| (attribute, value))
    }

    pub(crate) fn has_every_attribute(&self) -> bool {
        self.attributes.len() == Attribute::COUNT
    }

    /// The same model, so many PCI buses further on.
    pub fn on_later_bus(&self, buses: u8) -> Gpu {
        let mut gpu = self.clone();
        let bus = self.attribute(Attribute::PciBusId).saturating_add(buses.into());
        gpu.attributes.insert(Attribute::PciBusId, bus);
        gpu
    }

    /// The value of an attribute.
    pub fn attribute(&self, attribute: Attribute) -> i32 {
        self.attributes[&attribute]
    }

    /// The value of the attribute that CUDA gives this number, if there is one.
    pub fn numbered_attribute(&self, number: i32) -> Option<i32> {
        self.attributes.iter().find(|(key, _)| **key as i32 == number).map(|(_, value)| *value)
    }

    /// The value of an attribute that is a size or a count.
    pub fn limit(&self, attribute: Attribute) -> u32 {
        self.attribute(attribute).max(0).cast_unsigned()
    }

    /// The compute capability as one number: 90 for 9.0.
    pub fn architecture(&self) -> u32 {
        self.limit(Attribute::ComputeCapabilityMajor) * 10
            + self.limit(Attribute::ComputeCapabilityMinor)
    }

    /// The schedulers of a multiprocessor.
    pub fn sub_cores(&self) -> u32 {
        self.allocation.sub_cores.get()
    }

    /// The cycles of a multiprocessor in a second.
    pub fn clock_rate(&self) -> f64 {
        f64::from(self.limit(Attribute::ClockRate)) * 1e3
    }

    /// The most bytes that its memory moves in a second, on both edges of its clock.
    pub fn peak_memory_rate(&self) -> f64 {
        let bytes = f64::from(self.limit(Attribute::GlobalMemoryBusWidth)) / 8.0;
        2.0 * bytes * f64::from(self.limit(Attribute::MemoryClockRate)) * 1e3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_answer_to_their_cuda_numbers() {
        let gpu = Gpu::h100();
        assert_eq!(gpu.architecture(), 90);
        let answers = [0, 10, 16, 147, 148].map(|number| gpu.numbered_attribute(number));
        assert_eq!(answers, [None, Some(32), Some(132), Some(0), None]);
    }
}
