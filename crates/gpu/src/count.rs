//! How many GPUs a program sees.

use std::str::FromStr;

/// A number of GPUs, from 1 to [`MAX`](Self::MAX).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceCount(u8);

/// The text is not a number of GPUs.
#[derive(Debug, thiserror::Error)]
#[error("expected a whole number from 1 to {}", DeviceCount::MAX)]
pub struct BadDeviceCount;

impl DeviceCount {
    /// The default.
    pub const ONE: DeviceCount = DeviceCount(1);

    /// As many as the largest single machines have.
    pub const MAX: usize = 16;

    /// The number.
    pub fn get(self) -> u8 {
        self.0
    }
}

impl FromStr for DeviceCount {
    type Err = BadDeviceCount;

    fn from_str(text: &str) -> Result<DeviceCount, BadDeviceCount> {
        let is_allowed = |&count: &u8| (1..=DeviceCount::MAX).contains(&count.into());
        text.parse().ok().filter(is_allowed).map(DeviceCount).ok_or(BadDeviceCount)
    }
}
