//! Descriptions of GPUs: their limits, their attributes, and how many blocks fit on them.

mod attribute;
mod catalogue;
mod costs;
mod count;
mod description;
mod layer;
mod limits;
mod listing;
mod load;
mod occupancy;
pub mod timing;

pub use attribute::Attribute;
pub use catalogue::DEFAULT_GPU;
pub use costs::{Costs, Link};
pub use count::{BadDeviceCount, DeviceCount};
pub use description::Gpu;
pub use load::{DescriptionError, Draft, Provenance};
pub use occupancy::BlockNeeds;
