//! Reading and checking a GPU's TOML file.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::Deserialize;

use crate::Attribute;

const FORMAT_VERSION: u32 = 1;

/// Why a description was refused.
#[derive(Debug, thiserror::Error)]
pub enum DescriptionError {
    /// It is not TOML, or has a key that is unknown, missing or of the wrong type.
    #[error(transparent)]
    Malformed(#[from] toml::de::Error),
    /// It was written for another release.
    #[error("the description has version {0}, and this warplift reads version {FORMAT_VERSION}")]
    Version(u32),
    /// An attribute has no value.
    #[error("the description leaves out device attribute {0}")]
    MissingAttribute(usize),
    /// A limit that other values are divided by is zero or negative.
    #[error("{0:?} must be positive")]
    NotPositive(Attribute),
}

/// One model of GPU.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    version: u32,
    /// Whether its values were read from the real GPU.
    pub(crate) is_validated: bool,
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
    /// Reads a description.
    pub fn parse(text: &str) -> Result<Gpu, DescriptionError> {
        let gpu: Gpu = toml::from_str(text)?;
        if gpu.version != FORMAT_VERSION {
            return Err(DescriptionError::Version(gpu.version));
        }
        let mut given = gpu.attributes.keys().map(|&attribute| attribute as usize);
        if let Some(number) = (1..=Attribute::COUNT).find(|&number| given.next() != Some(number)) {
            return Err(DescriptionError::MissingAttribute(number));
        }
        let divisors =
            [Attribute::WarpSize, Attribute::MultiprocessorCount, Attribute::TextureAlignment];
        match divisors.into_iter().find(|&attribute| gpu.attribute(attribute) <= 0) {
            Some(attribute) => Err(DescriptionError::NotPositive(attribute)),
            None => Ok(gpu),
        }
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
}

#[cfg(test)]
mod tests {
    use super::*;

    const H100: &str = crate::catalogue::BUILT_IN[0].1;

    #[test]
    fn attributes_answer_to_their_cuda_numbers() {
        let gpu = Gpu::h100();
        assert_eq!(gpu.architecture(), 90);
        let answers = [0, 10, 16, 147, 148].map(|number| gpu.numbered_attribute(number));
        assert_eq!(answers, [None, Some(32), Some(132), Some(0), None]);
    }

    #[test]
    fn a_faulty_description_is_refused_with_its_cause() {
        for (original, edited, cause) in [
            ("version = 1", "version = 2", "version 2"),
            ("warp_size = 32\n", "", "leaves out device attribute 10"),
            ("warp_size = 32", "warp_size = 0", "WarpSize must be positive"),
            ("warp_size", "wrap_size", "wrap_size"),
            ("sub_cores = 4", "sub_cores = 0", "nonzero"),
        ] {
            let error = Gpu::parse(&H100.replace(original, edited)).unwrap_err().to_string();
            assert!(error.contains(cause), "{edited:?} gave {error:?}");
        }
    }
}
