//! Descriptions of GPUs: their limits, their attributes, and how many blocks fit on them.

mod attribute;
mod catalogue;
mod description;
mod occupancy;

pub use attribute::Attribute;
pub use catalogue::UnknownGpu;
pub use description::{DescriptionError, Gpu};
pub use occupancy::BlockNeeds;
