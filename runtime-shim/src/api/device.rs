//! Starting the driver, and finding out about the devices.

use warplift_device::Device;
use warplift_gpu::{Attribute, Gpu};

use super::prelude::*;
use crate::{contexts, machine, process};

/// The release of CUDA whose interfaces these are.
pub(super) const CUDA_VERSION: i32 = 13000;

pub(super) fn uuid_of(device: &Device) -> [u8; 16] {
    machine::uuid(process::number_of(device))
}

#[entry(cuInit)]
fn init(_: Call, flags: u32) -> Result {
    known_flags(flags, 0)?;
    process::start().map(drop)
}

#[entry(cudaRuntimeGetVersion, cudaDriverGetVersion, cuDriverGetVersion)]
fn version(_: Call, out: Out<i32>) -> Result {
    out.set(CUDA_VERSION)
}

#[entry(cudaGetDeviceCount, cuDeviceGetCount)]
fn count(call: Call, out: Out<i32>) -> Result {
    // Many programs ask this to learn whether there is a GPU, and ignore the status.
    let devices = call.devices().inspect_err(|error| {
        if error.status == Status::NO_DEVICE {
            let _ = out.set(0);
        }
    });
    out.set(devices?.len() as i32)
}

#[entry(cuDeviceGet)]
fn get(call: Call, out: Out<Ordinal>, device: Ordinal) -> Result {
    call.device_at(device)?;
    out.set(device)
}

#[entry(cudaGetDevice)]
fn current(call: Call, out: Out<Ordinal>) -> Result {
    out.set(call.device()?.id().into())
}

/// They are all alike.
#[entry(cudaChooseDevice)]
fn choose(call: Call, out: Out<Ordinal>, wanted: In<u8>) -> Result {
    wanted.get()?;
    get(call, out, Ordinal(0))
}

#[entry(cudaSetDevice)]
fn select(call: Call, device: Ordinal) -> Result {
    contexts::set_current(call.primary(device)?.handle);
    contexts::current(call).map(drop)
}

#[entry(cudaSetValidDevices)]
fn set_valid(call: Call, devices: In<Ordinal>, count: i32) -> Result {
    let count = usize::try_from(count).map_err(|_| invalid("the count is negative"))?;
    let devices = devices.array(count)?.iter().map(|&device| call.device_at(device));
    contexts::PREFERRED.set(devices.collect::<Result<Vec<_>>>()?.first().copied());
    Ok(())
}

#[entry(cuDeviceGetName)]
fn name(call: Call, out: Out<u8>, capacity: i32, device: Ordinal) -> Result {
    out.set_text(&call.device_at(device)?.gpu().name, capacity.max(0) as usize).map(drop)
}

#[entry(cuDeviceGetUuid, cuDeviceGetUuid_v2)]
fn uuid(call: Call, out: Out<[u8; 16]>, device: Ordinal) -> Result {
    out.set(uuid_of(call.device_at(device)?))
}

#[entry(cuDeviceTotalMem_v2)]
fn total_memory(call: Call, out: Out<u64>, device: Ordinal) -> Result {
    out.set(call.device_at(device)?.gpu().memory_bytes)
}

#[entry(cudaDeviceGetAttribute, cuDeviceGetAttribute)]
fn attribute(call: Call, out: Out<i32>, attribute: i32, device: Ordinal) -> Result {
    let value = call.device_at(device)?.gpu().numbered_attribute(attribute);
    out.set(value.ok_or(invalid("there is no such attribute"))?)
}

#[entry(cuDeviceComputeCapability)]
fn compute_capability(call: Call, major: Out<i32>, minor: Out<i32>, device: Ordinal) -> Result {
    let gpu = call.device_at(device)?.gpu();
    major.set(gpu.attribute(Attribute::ComputeCapabilityMajor))?;
    minor.set(gpu.attribute(Attribute::ComputeCapabilityMinor))
}

pub(super) fn pci_address(gpu: &Gpu) -> [u32; 3] {
    [Attribute::PciDomainId, Attribute::PciBusId, Attribute::PciDeviceId]
        .map(|part| gpu.limit(part))
}

#[entry(cudaDeviceGetPCIBusId, cuDeviceGetPCIBusId)]
fn pci_bus_id(call: Call, out: Out<u8>, capacity: i32, device: Ordinal) -> Result {
    let [domain, bus, slot] = pci_address(call.device_at(device)?.gpu());
    let id = format!("{domain:04X}:{bus:02X}:{slot:02X}.0");
    ensure(out.set_text(&id, capacity.max(0) as usize)? == id.len(), "the buffer is too short")
}

/// The id is `[domain:]bus:slot[.function]`, in hexadecimal.
#[entry(cudaDeviceGetByPCIBusId, cuDeviceGetByPCIBusId)]
fn by_pci_bus_id(call: Call, out: Out<Ordinal>, id: Text) -> Result {
    let id = id.get()?.to_string_lossy();
    let (address, function) = id.split_once('.').unwrap_or((&id, "0"));
    let parts = address.split(':').chain([function]).map(|part| u32::from_str_radix(part, 16).ok());
    let (address, function) = match parts.collect::<Option<Vec<_>>>().as_deref() {
        Some(&[bus, slot, function]) => ([0, bus, slot], function),
        Some(&[domain, bus, slot, function]) => ([domain, bus, slot], function),
        _ => return Err(invalid("the text is not a PCI bus id")),
    };
    let is_there = |device: &&Arc<Device>| (address, function) == (pci_address(device.gpu()), 0);
    let missing = Error::new(Status::INVALID_DEVICE, "no device has that PCI bus id");
    out.set(call.devices()?.iter().find(is_there).ok_or(missing)?.id().into())
}

#[entry(cudaProfilerStart, cuProfilerStart)]
fn start_profiling(call: Call) -> Result {
    set_profiling(call, true)
}

#[entry(cudaProfilerStop, cuProfilerStop)]
fn stop_profiling(call: Call) -> Result {
    set_profiling(call, false)
}

/// Without timing or capture this does nothing, as on a GPU with no profiler attached.
fn set_profiling(call: Call, is_on: bool) -> Result {
    call.context()?.device().timeline().inspect(|timeline| timeline.set_profiling(is_on));
    warplift_device::recorder().inspect(|recorder| recorder.set_profiling(is_on));
    Ok(())
}
