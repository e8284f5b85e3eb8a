//! NVML's questions about devices. They do not start CUDA, so a program may fork after them.

use std::ffi::{CStr, c_char};

use warplift_entry::stand_in;
use warplift_gpu::{Attribute, Gpu};

use super::super::device::{CUDA_VERSION, pci_address};
use super::super::prelude::*;
use crate::{machine, process};

/// The first driver that has the CUDA version which we report.
const DRIVER_VERSION: &str = "580.65.06";

/// NVML has a code for this, and CUDA has none, so one that NVML has no other use for stands in.
const INSUFFICIENT_SIZE: Status = Status::LAUNCH_OUT_OF_RESOURCES;

/// `nvmlDevice_t`: the device's number, plus one.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
struct DeviceHandle(u64);

impl DeviceHandle {
    fn all() -> Result<impl Iterator<Item = DeviceHandle>> {
        Ok((1..=process::machine()?.count.get().into()).map(DeviceHandle))
    }

    fn index(self) -> Result<u32> {
        ensure(DeviceHandle::all()?.any(|known| known.0 == self.0), "there is no such device")?;
        Ok(self.0 as u32 - 1)
    }

    fn gpu(self) -> Result<Gpu> {
        Ok(process::machine()?.gpu(self.index()? as u8))
    }

    fn uuid(self) -> Result<String> {
        Ok(machine::uuid_text(self.index()? as u8))
    }

    fn pci_address(self) -> Result<[u32; 3]> {
        Ok(pci_address(&self.gpu()?))
    }

    /// The device's memory, and how much of it is free.
    fn memory(self) -> Result<(u64, u64)> {
        let (total, number) = (self.gpu()?.memory_bytes, self.index()? as u8);
        let mut devices = process::started().into_iter().flatten();
        let device = devices.find(|device| process::number_of(device) == number);
        Ok((total, device.map_or(total, |device| device.memory().free_bytes())))
    }
}

pub(super) fn code_of(status: Status) -> i32 {
    match status {
        Status::SUCCESS => 0,
        Status::NOT_INITIALIZED => 1,
        Status::INVALID_VALUE => 2,
        Status::NOT_SUPPORTED => 3,
        Status::NOT_FOUND => 6,
        INSUFFICIENT_SIZE => 7,
        _ => 999,
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlErrorString(code: i32) -> *const c_char {
    let text: &CStr = match code {
        0 => c"Success",
        1 => c"Uninitialized",
        2 => c"Invalid Argument",
        3 => c"Not Supported",
        6 => c"Not Found",
        7 => c"Insufficient Size",
        _ => c"Unknown Error",
    };
    text.as_ptr()
}

fn set_text(out: Out<u8>, capacity: u32, text: &str) -> Result {
    if text.len() >= capacity as usize {
        return Err(Error::new(INSUFFICIENT_SIZE, "the buffer is too short"));
    }
    out.set_text(text, capacity as usize).map(drop)
}

fn find(is_wanted: impl Fn(DeviceHandle) -> bool) -> Result<DeviceHandle> {
    let found = DeviceHandle::all()?.find(|&device| is_wanted(device));
    found.ok_or(Error::new(Status::NOT_FOUND, "there is no such device"))
}

#[stand_in("nvml{Init,Init_v2,InitWithFlags,Shutdown}")]
fn start_or_stop(_: Call) -> Result {
    Ok(())
}

#[stand_in("nvmlSystemGetDriverVersion")]
fn driver_version(_: Call, out: Out<u8>, capacity: u32) -> Result {
    set_text(out, capacity, DRIVER_VERSION)
}

#[stand_in("nvmlSystemGetNVMLVersion")]
fn version(_: Call, out: Out<u8>, capacity: u32) -> Result {
    set_text(out, capacity, &format!("{}.{DRIVER_VERSION}", CUDA_VERSION / 1000))
}

#[stand_in("nvmlSystemGetCudaDriverVersion{,_v2}")]
fn cuda_version(_: Call, out: Out<i32>) -> Result {
    out.set(CUDA_VERSION)
}

#[stand_in("nvmlDeviceGetCount{,_v2}")]
fn count(_: Call, out: Out<u32>) -> Result {
    out.set(DeviceHandle::all()?.count() as u32)
}

#[stand_in("nvmlDeviceGetHandleByIndex{,_v2}")]
fn by_index(_: Call, index: u32, out: Out<DeviceHandle>) -> Result {
    out.set(DeviceHandle::all()?.nth(index as usize).ok_or(invalid("there is no such device"))?)
}

#[stand_in("nvmlDeviceGetHandleByUUID")]
fn by_uuid(_: Call, uuid: Text, out: Out<DeviceHandle>) -> Result {
    let wanted = uuid.get()?.to_string_lossy();
    out.set(find(|device| device.uuid().is_ok_and(|uuid| uuid == wanted))?)
}

#[stand_in("nvmlDeviceGetHandleByPciBusId{,_v2}")]
fn by_pci_bus_id(_: Call, id: Text, out: Out<DeviceHandle>) -> Result {
    let id = id.get()?.to_string_lossy();
    let parts = id.split([':', '.']).take(3).map_while(|part| u32::from_str_radix(part, 16).ok());
    let wanted: Vec<_> = parts.collect();
    out.set(find(|device| device.pci_address().is_ok_and(|address| wanted == address))?)
}

#[stand_in("nvmlDeviceGetIndex", "nvmlDeviceGetMinorNumber")]
fn index(_: Call, device: DeviceHandle, out: Out<u32>) -> Result {
    out.set(device.index()?)
}

#[stand_in("nvmlDeviceGetName")]
fn name(_: Call, device: DeviceHandle, out: Out<u8>, capacity: u32) -> Result {
    set_text(out, capacity, &device.gpu()?.name)
}

#[stand_in("nvmlDeviceGetUUID")]
fn uuid(_: Call, device: DeviceHandle, out: Out<u8>, capacity: u32) -> Result {
    set_text(out, capacity, &device.uuid()?)
}

#[stand_in("nvmlDeviceGetCudaComputeCapability")]
fn compute_capability(_: Call, device: DeviceHandle, major: Out<i32>, minor: Out<i32>) -> Result {
    let gpu = device.gpu()?;
    major.set(gpu.attribute(Attribute::ComputeCapabilityMajor))?;
    minor.set(gpu.attribute(Attribute::ComputeCapabilityMinor))
}

#[stand_in("nvmlDeviceGetMemoryInfo")]
fn memory(_: Call, device: DeviceHandle, out: Out<[u64; 3]>) -> Result {
    let (total, free) = device.memory()?;
    out.set([total, free, total - free])
}

/// The structure begins with its version, and has a reserved amount after the total.
#[stand_in("nvmlDeviceGetMemoryInfo_v2")]
fn versioned_memory(_: Call, device: DeviceHandle, out: Out<u64>) -> Result {
    let (total, free) = device.memory()?;
    out.at(1).set_all([total, 0, free, total - free])
}

/// `nvmlPciInfo_t`.
#[repr(C)]
struct PciInfo {
    short_id: [u8; 16],
    address: [u32; 3],
    product_ids: [u32; 2],
    id: [u8; 32],
}

#[stand_in("nvmlDeviceGetPciInfo_v3")]
fn pci_info(_: Call, device: DeviceHandle, out: Out<PciInfo>) -> Result {
    fn padded<const N: usize>(text: String) -> [u8; N] {
        std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0))
    }
    let address @ [domain, bus, slot] = device.pci_address()?;
    let short_id = padded(format!("{domain:04X}:{bus:02X}:{slot:02X}.0"));
    let id = padded(format!("{domain:08X}:{bus:02X}:{slot:02X}.0"));
    out.set(PciInfo { short_id, address, product_ids: [0; 2], id })
}

#[stand_in("nvmlDeviceGet{,Max}ClockInfo")]
fn clock(_: Call, device: DeviceHandle, domain: u32, megahertz: Out<u32>) -> Result {
    let rate = match domain {
        0 | 1 => Attribute::ClockRate,
        2 => Attribute::MemoryClockRate,
        _ => return sensor_or_link_missing(),
    };
    megahertz.set(device.gpu()?.limit(rate) / 1000)
}

/// NVML gives this answer for any GPU that lacks the sensor or the link, so programs expect it.
#[stand_in(
    "nvmlDeviceGet{Temperature,PowerUsage,PowerManagementLimit,EnforcedPowerLimit,FanSpeed}",
    "nvmlDeviceGet{UtilizationRates,TotalEnergyConsumption,PerformanceState,MigMode,Serial}",
    "nvmlDeviceGet{Compute,Graphics}RunningProcesses{,_v2,_v3}",
    "nvmlDeviceGet{NvLinkState,NvLinkRemoteDeviceType,NvLinkRemotePciInfo_v2,P2PStatus}",
    "nvmlDeviceGet{GpuFabricInfoV,CpuAffinity}"
)]
fn sensor_or_link(_: Call, device: DeviceHandle) -> Result {
    device.index().and_then(|_| sensor_or_link_missing())
}

fn sensor_or_link_missing() -> Result {
    Err(Error::new(Status::NOT_SUPPORTED, "the device has no such sensor or link"))
}
