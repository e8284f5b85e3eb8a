//! The GPUs of the imitated machine, and which of them `CUDA_VISIBLE_DEVICES` shows to CUDA.
//!
//! A GPU's number, UUID and bus are the machine's, as NVML gives them. Its ordinal is the process's.

use std::env;

use warplift_gpu::{DeviceCount, Gpu};
use warplift_options::VISIBLE_DEVICES;

use crate::error::{Error, Result, Volume};
use crate::status::Status;

#[derive(Clone)]
pub(crate) struct Machine {
    pub model: Gpu,
    pub count: DeviceCount,
}

impl Machine {
    pub fn gpu(&self, number: u8) -> Gpu {
        self.model.on_later_bus(number)
    }

    /// The number of the GPU that has each ordinal.
    pub fn visible(&self) -> Result<Vec<u8>> {
        let count = self.count.get();
        let Some(list) = env::var_os(VISIBLE_DEVICES) else { return Ok((0..count).collect()) };
        let numbers = named_in(&list.to_string_lossy(), count);
        let refuse = |status, what: &str| {
            let reason = format!("{VISIBLE_DEVICES}={list:?} {what}");
            Err(Error::new(status, reason).at(Volume::Warning))
        };
        if numbers.is_empty() {
            let what = format!("hides every GPU of the {count} that `--devices` gives");
            return refuse(Status::NO_DEVICE, &what);
        }
        if (1..numbers.len()).any(|place| numbers[..place].contains(&numbers[place])) {
            return refuse(Status::INVALID_DEVICE, "names a GPU twice");
        }
        Ok(numbers)
    }
}

/// An entry is a number, or the start of just one UUID. The list ends at one that names no GPU.
fn named_in(list: &str, count: u8) -> Vec<u8> {
    let find = |entry: &str| {
        if entry.starts_with("GPU-") {
            let mut matches = (0..count).filter(|&number| uuid_text(number).starts_with(entry));
            return matches.next().filter(|_| matches.next().is_none());
        }
        let digits = entry.split(|it: char| !it.is_ascii_digit()).next()?;
        digits.parse().ok().filter(|&number| number < count)
    };
    list.split(',').map(str::trim).map_while(find).collect()
}

pub(crate) fn uuid(number: u8) -> [u8; 16] {
    let text = format!("warplift-gpu-{number:03}");
    *text.as_bytes().first_chunk().expect("the text is that long")
}

pub(crate) fn uuid_text(number: u8) -> String {
    let hex: String = uuid(number).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("GPU-{}", [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &hex[digits]).join("-"))
}
