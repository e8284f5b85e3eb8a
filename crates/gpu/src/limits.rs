//! The values that a GPU can have. Everything that uses a description relies on them.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::Attribute::{self, *};
use crate::{BlockNeeds, Gpu};

/// `cudaDeviceProp` has room for no more.
const MAX_NAME_BYTES: usize = 255;

/// Every GPU runs its largest block at this many registers a thread.
const LEAST_REGISTERS: u32 = 32;

/// The timing model keeps a sub-core's warps in a mask of 64 bits.
const MAX_SUB_CORE_THREADS: u32 = 2048;

/// A value that no GPU has, or several that none has together.
pub(crate) struct Impossible {
    pub keys: Vec<String>,
    pub reason: String,
}

type Verdict = Result<(), Impossible>;

pub(crate) fn check(gpu: &Gpu) -> Verdict {
    let is_printable = !gpu.name.chars().any(char::is_control);
    if !is_printable || !(1..=MAX_NAME_BYTES).contains(&gpu.name.len()) {
        return refuse("name", format!("must be 1 to {MAX_NAME_BYTES} bytes of printable text"));
    }
    within("memory_bytes", gpu.memory_bytes, 512 << 20..=512 << 30)?;
    within("greatest_stream_priority", gpu.greatest_stream_priority, -64..=0)?;
    within("portable_cluster_blocks", gpu.portable_cluster_blocks, 1..=16)?;
    within("max_cluster_blocks", gpu.max_cluster_blocks, 1..=16)?;
    within("allocation.shared_bytes", gpu.allocation.shared_bytes.get(), 1..=4096)?;
    within("allocation.warp_registers", gpu.allocation.warp_registers.get(), 1..=1024)?;
    within("allocation.sub_cores", gpu.allocation.sub_cores.get(), 1..=16)?;
    for (attribute, value) in gpu.attributes() {
        check_attribute(attribute, value)?;
    }
    gpu.costs.check()?;
    gpu.timing.check().or_else(|(key, reason)| refuse(key, reason))?;
    check_agreement(gpu)
}

fn check_attribute(attribute: Attribute, value: i32) -> Verdict {
    let key = attribute.key();
    let range = match attribute {
        WarpSize => 32..=32,
        MaxThreadsPerBlock => 32..=1024,
        MaxBlockDimX | MaxBlockDimY | MaxBlockDimZ | MultiprocessorCount => 1..=1024,
        MaxGridDimX | MaxPitch => 1..=i32::MAX,
        MaxGridDimY | MaxGridDimZ => 1..=65535,
        MaxThreadsPerMultiprocessor => 32..=8192,
        MaxBlocksPerMultiprocessor => 1..=128,
        MaxRegistersPerBlock | MaxRegistersPerMultiprocessor => 1024..=1 << 20,
        MaxSharedMemoryPerBlock
        | MaxSharedMemoryPerBlockOptin
        | MaxSharedMemoryPerMultiprocessor => 1024..=4 << 20,
        ReservedSharedMemoryPerBlock | TotalConstantMemory => 0..=64 << 10,
        ClockRate | MemoryClockRate => 1000..=100_000_000,
        GlobalMemoryBusWidth => 8..=1 << 16,
        L2CacheSize => 32 << 10..=1 << 30,
        ComputeCapabilityMajor => 5..=12,
        ComputeCapabilityMinor => 0..=9,
        TextureAlignment | TexturePitchAlignment | SurfaceAlignment => {
            if !value.cast_unsigned().is_power_of_two() {
                return refuse(&key, format!("must be a power of two, not {value}"));
            }
            1..=512
        }
        MaximumTexture1dLinearWidth => 1..=1 << 28,
        MaximumTexture2dLinearPitch => 1..=1 << 21,
        _ if key.starts_with("attributes.maximum_") => 1..=1 << 17,
        _ if key.ends_with("_supported") || key.starts_with("attributes.can_") => 0..=1,
        PciBusId => 0..=255,
        NumaId | HostNumaId => -1..=i32::MAX,
        GpuPciDeviceId | GpuPciSubsystemId => i32::MIN..=i32::MAX,
        _ => 0..=i32::MAX,
    };
    within(&key, value, range)
}

fn check_agreement(gpu: &Gpu) -> Verdict {
    if gpu.portable_cluster_blocks > gpu.max_cluster_blocks {
        let keys = ["portable_cluster_blocks", "max_cluster_blocks"].map(String::from);
        let reason = format!("{} cannot be more than {}", keys[0], keys[1]);
        return Err(Impossible { keys: keys.into(), reason });
    }
    at_most(gpu, &[MaxThreadsPerBlock], MaxThreadsPerMultiprocessor)?;
    at_most(gpu, &[MaxRegistersPerBlock], MaxRegistersPerMultiprocessor)?;
    at_most(gpu, &[MaxSharedMemoryPerBlock], MaxSharedMemoryPerBlockOptin)?;
    let shared = [MaxSharedMemoryPerBlockOptin, ReservedSharedMemoryPerBlock];
    at_most(gpu, &shared, MaxSharedMemoryPerMultiprocessor)?;

    if gpu.limit(MaxThreadsPerMultiprocessor) > MAX_SUB_CORE_THREADS * gpu.sub_cores() {
        let keys = vec![MaxThreadsPerMultiprocessor.key(), "allocation.sub_cores".to_owned()];
        let reason = format!("a sub-core cannot have more than {MAX_SUB_CORE_THREADS} threads");
        return Err(Impossible { keys, reason });
    }

    let threads = gpu.limit(MaxThreadsPerBlock);
    let shared_bytes = gpu.limit(MaxSharedMemoryPerBlockOptin).into();
    let largest = BlockNeeds { threads, registers: LEAST_REGISTERS, shared_bytes };
    if gpu.blocks_per_multiprocessor(largest) > 0 {
        return Ok(());
    }
    let sizes = [
        MaxRegistersPerMultiprocessor,
        MaxSharedMemoryPerMultiprocessor,
        MaxThreadsPerMultiprocessor,
        MaxThreadsPerBlock,
    ];
    let units =
        ["shared_bytes", "warp_registers", "sub_cores"].map(|it| format!("allocation.{it}"));
    Err(Impossible {
        keys: sizes.map(Attribute::key).into_iter().chain(units).collect(),
        reason: format!(
            "a multiprocessor could not hold the largest block: {threads} threads of \
             {LEAST_REGISTERS} registers, with {shared_bytes} bytes of shared memory"
        ),
    })
}

fn at_most(gpu: &Gpu, parts: &[Attribute], whole: Attribute) -> Verdict {
    if parts.iter().map(|&part| gpu.limit(part)).sum::<u32>() <= gpu.limit(whole) {
        return Ok(());
    }
    let describe = |&it: &Attribute| format!("{} ({})", it.key(), gpu.limit(it));
    let sum = parts.iter().map(describe).collect::<Vec<_>>().join(" plus ");
    Err(Impossible {
        keys: parts.iter().chain([&whole]).map(|it| it.key()).collect(),
        reason: format!("{sum} cannot be more than {}", describe(&whole)),
    })
}

pub(crate) fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Verdict {
    let (least, most) = (range.start(), range.end());
    match range.contains(&value) {
        true => Ok(()),
        false if least == most => refuse(key, format!("must be {least}, not {value}")),
        false => refuse(key, format!("must be from {least} to {most}, not {value}")),
    }
}

fn refuse(key: &str, reason: String) -> Verdict {
    Err(Impossible { keys: vec![key.to_owned()], reason })
}
