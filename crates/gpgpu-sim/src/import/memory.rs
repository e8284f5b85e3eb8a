//! Shared memory, the caches and DRAM.

use warplift_gpu::timing::SECTOR_BYTES;

use super::Translation;
use super::cache::Cache;
use super::config::{Fault, Setting};

const NO_CACHE: &str = "This cache cannot be turned off";

/// The fields of `-gpgpu_dram_timing_opt`, in their order when they have no names.
const DRAM_FIELDS: [&str; 8] = ["nbk", "CCD", "RRD", "RCD", "RAS", "RP", "RC", "CL"];

pub(super) fn carry(gpu: &mut Translation) -> Result<(), Fault> {
    carry_shared(gpu)?;
    carry_l1(gpu)?;
    carry_l2(gpu)?;
    carry_dram(gpu)?;
    for (key, name) in [
        ("timing.core.instruction_cache_bytes", "gpgpu_cache:il1"),
        ("timing.core.constant_cache_bytes", "gpgpu_const_cache:l1"),
    ] {
        let setting = gpu.get(name);
        match Cache::parse(setting)? {
            Some(cache) => gpu.put(key, cache.bytes, &[setting], &[]),
            None => gpu.refused.push((setting, NO_CACHE)),
        }
    }
    Ok(())
}

fn carry_shared(gpu: &mut Translation) -> Result<(), Fault> {
    let (size, of_block) = (gpu.get("gpgpu_shmem_size"), gpu.get("gpgpu_shmem_per_block"));
    let bytes = size.whole()?;
    gpu.put("attributes.max_shared_memory_per_multiprocessor", bytes, &[size], &[]);
    gpu.put("attributes.max_shared_memory_per_block_optin", bytes, &[size], &[]);
    gpu.put("attributes.reserved_shared_memory_per_block", 0, &[size], &[]);
    let most = of_block.whole()?.min(if size.is_given() { bytes } else { u128::MAX });
    gpu.put("attributes.max_shared_memory_per_block", most, &[of_block, size], &[]);
    gpu.copy("timing.shared.latency", "gpgpu_smem_latency")
}

/// Our L1 is what shared memory leaves of one array. With one size of that, the split is fixed.
fn carry_l1(gpu: &mut Translation) -> Result<(), Fault> {
    gpu.copy("timing.l1.latency", "gpgpu_l1_latency")?;
    let (l1, shared) = (gpu.get("gpgpu_cache:dl1"), gpu.get("gpgpu_shmem_size"));
    let Some(cache) = Cache::parse(l1)? else {
        gpu.refused.push((l1, NO_CACHE));
        return Ok(());
    };
    gpu.put("timing.l1.ways", cache.ways, &[l1], &[]);
    gpu.put("timing.l1.replacement", format!("{:?}", cache.replacement), &[l1], &[]);
    gpu.put("timing.l1.miss_entries", cache.misses, &[l1], &[]);

    let (adaptive, choices) =
        (gpu.get("gpgpu_adaptive_cache_config"), gpu.get("gpgpu_shmem_option"));
    let (unified, most_kib) = (gpu.get("gpgpu_unified_l1d_size"), shared.whole()? / 1024);
    let is_adaptive = adaptive.whole()? != 0;
    match unified.whole()? {
        kib @ 1.. if is_adaptive => gpu.put("timing.l1.bytes", kib * 1024, &[unified], &[]),
        _ => gpu.put("timing.l1.bytes", cache.bytes + shared.whole()?, &[l1], &[shared]),
    }
    let (mut sizes, mut sources) = (Vec::new(), vec![shared, adaptive]);
    if is_adaptive {
        sizes = choices.parts(',').into_iter().map(Setting::whole).collect::<Result<_, _>>()?;
        sizes.retain(|&kib| kib < most_kib);
        sources.push(choices);
    }
    sizes.push(most_kib);
    gpu.put("timing.l1.shared_sizes_kib", format!("{sizes:?}"), &[l1], &sources);
    Ok(())
}

fn carry_l2(gpu: &mut Translation) -> Result<(), Fault> {
    // Their latencies add up along the way, and each of ours is from the load to its use.
    let (further, l1) = (gpu.get("gpgpu_l2_rop_latency"), gpu.get("gpgpu_l1_latency"));
    gpu.put("timing.l2.latency", further.whole()? + l1.whole()?, &[further], &[l1]);

    let layout = [gpu.get("gpgpu_n_mem"), gpu.get("gpgpu_n_sub_partition_per_mchannel")];
    let slices = layout[0].whole()? * layout[1].whole()?;
    gpu.put("timing.l2.slices", slices, &layout, &[]);
    gpu.put("timing.l2.partitions", 1, &layout, &[]);

    let (l2, clocks) = (gpu.get("gpgpu_cache:dl2"), gpu.get("gpgpu_clock_domains"));
    let Some(slice) = Cache::parse(l2)? else {
        gpu.refused.push((l2, NO_CACHE));
        return Ok(());
    };
    gpu.put("attributes.l2_cache_size", slice.bytes * slices, &[l2], &layout);
    gpu.put("attributes.max_persisting_l2_cache_size", 0, &[l2], &[]);
    gpu.put("timing.l2.ways", slice.ways, &[l2], &[]);
    gpu.put("timing.l2.replacement", format!("{:?}", slice.replacement), &[l2], &[]);
    let slowness = clocks.part(':', 0)?.positive()? / clocks.part(':', 2)?.positive()?;
    let interval = (SECTOR_BYTES as f64 / slice.port_bytes).max(1.0) * slowness;
    for key in ["timing.l2.read_interval", "timing.l2.write_interval"] {
        gpu.put(key, format!("{interval:.3}"), &[l2], &[clocks]);
    }
    Ok(())
}

fn carry_dram(gpu: &mut Translation) -> Result<(), Fault> {
    gpu.copy("timing.dram.channels", "gpgpu_n_mem")?;
    let schedulers = [("0", "first-come"), ("1", "first-ready")];
    gpu.choose("timing.dram.scheduler", "gpgpu_dram_scheduler", &schedulers);

    let bus = ["gpgpu_n_mem", "gpgpu_n_mem_per_ctrlr", "gpgpu_dram_buswidth"].map(|it| gpu.get(it));
    let bits = bus[0].whole()? * bus[1].whole()? * bus[2].whole()? * 8;
    gpu.put("attributes.global_memory_bus_width", bits, &bus, &[]);

    let (clocks, ratio) = (gpu.get("gpgpu_clock_domains"), gpu.get("dram_data_command_freq_ratio"));
    let (core_mhz, dram_mhz) = (clocks.part(':', 0)?.positive()?, clocks.part(':', 3)?.positive()?);
    // CUDA states a clock that moves data on both edges.
    let kilohertz = dram_mhz * 1e3 * ratio.positive()? / 2.0;
    gpu.put("attributes.memory_clock_rate", kilohertz.round(), &[clocks], &[ratio]);

    let (times, delay) = (gpu.get("gpgpu_dram_timing_opt"), gpu.get("dram_latency"));
    let nanoseconds = |field| Ok(dram_field(times, field)? as f64 * 1e3 / dram_mhz);
    let latency = delay.whole()? as f64 * 1e3 / core_mhz + nanoseconds("RCD")? + nanoseconds("CL")?;
    gpu.put("timing.dram.latency_ns", format!("{latency:.1}"), &[delay], &[times, clocks]);
    gpu.put("timing.dram.activate_ns", format!("{:.2}", nanoseconds("RRD")?), &[times], &[clocks]);
    gpu.put("timing.dram.banks", dram_field(times, "nbk")?, &[times], &[]);

    // Each C is a bit of the column, and each S such a bit within one burst.
    let mapping = gpu.get("gpgpu_mem_addr_mapping");
    let bits = mapping.value.matches(['C', 'c', 'S', 's']).count();
    gpu.put("timing.dram.row_bytes", 1u64 << bits.min(32), &[mapping], &[]);
    Ok(())
}

fn dram_field(times: Setting, name: &str) -> Result<u128, Fault> {
    let mut fields = times.parts(':').into_iter().enumerate();
    let value = fields.find_map(|(place, field)| match field.value.split_once('=') {
        Some((key, value)) => (key.trim() == name).then_some(value.trim()),
        None => (DRAM_FIELDS.get(place) == Some(&name)).then_some(field.value),
    });
    let value = value.ok_or_else(|| times.refuse(format!("it has no {name}")))?;
    Setting { value, ..times }.whole()
}
