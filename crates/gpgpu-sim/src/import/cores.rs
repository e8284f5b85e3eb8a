//! The multiprocessors: their number, limits, schedulers and pipelines.

use super::Translation;
use super::config::{Fault, Setting};

/// In a list of latencies or intervals, the places of these operations.
const ADD: usize = 0;
const MULTIPLY: usize = 2;
const SHUFFLE: usize = 5;

/// GPGPU-Sim's tensor instruction multiplies matrices of 16 by 16.
const TENSOR_PRODUCTS: u128 = 16 * 16 * 16;

pub(super) fn carry(gpu: &mut Translation) -> Result<(), Fault> {
    carry_capability(gpu)?;
    carry_limits(gpu)?;
    carry_pipelines(gpu)?;

    let (clusters, cores) = (gpu.get("gpgpu_n_clusters"), gpu.get("gpgpu_n_cores_per_cluster"));
    let count = clusters.whole()? * cores.whole()?;
    gpu.put("attributes.multiprocessor_count", count, &[clusters, cores], &[]);
    let clocks = gpu.get("gpgpu_clock_domains");
    clocks.parts(':').into_iter().try_for_each(|clock| clock.positive().map(drop))?;
    let megahertz = clocks.part(':', 0)?.positive()?;
    gpu.put("attributes.clock_rate", (megahertz * 1e3).round(), &[clocks], &[]);

    let schedulers = [("gto", "greedy-then-oldest"), ("lrr", "round-robin")];
    gpu.choose("timing.core.scheduler", "gpgpu_scheduler", &schedulers);
    gpu.copy("allocation.sub_cores", "gpgpu_num_sched_per_core")?;
    gpu.copy("timing.launch.overhead", "gpgpu_kernel_launch_latency")
}

/// The capability also picks the built-in GPU that is most like this one.
fn carry_capability(gpu: &mut Translation) -> Result<(), Fault> {
    let major = gpu.get("gpgpu_compute_capability_major");
    let minor = gpu.get("gpgpu_compute_capability_minor");
    if !major.is_given() && !minor.is_given() {
        gpu.advice = Some("The file gives no compute capability, so programs are told the H100's.");
        return Ok(());
    }
    let mut capability = (major.whole()?, minor.whole()?);
    if capability < (5, 0) {
        let reason = "warplift starts at compute capability 5.0, so programs are told 7.5";
        gpu.refused.extend([major, minor].map(|setting| (setting, reason)));
        capability = (7, 5);
    } else if capability < (7, 5) {
        gpu.advice = Some(
            "CUDA 13 cannot build for this compute capability. Build with CUDA 12, or raise \
             attributes.compute_capability_major and _minor to 7 and 5.",
        );
    }
    gpu.base = match capability {
        (..=7, _) => "v100",
        (8, 0) => "a100",
        (8, _) => "rtx4090",
        (9..=11, _) => "h100",
        _ => "rtx5090",
    };
    gpu.put("attributes.compute_capability_major", capability.0, &[major, minor], &[]);
    gpu.put("attributes.compute_capability_minor", capability.1, &[minor, major], &[]);
    Ok(())
}

fn carry_limits(gpu: &mut Translation) -> Result<(), Fault> {
    gpu.copy("attributes.max_blocks_per_multiprocessor", "gpgpu_shader_cta")?;
    gpu.copy("attributes.max_registers_per_multiprocessor", "gpgpu_shader_registers")?;

    let pipeline = gpu.get("gpgpu_shader_core_pipeline");
    let threads = pipeline.part(':', 0)?.whole()?;
    if pipeline.part(':', 1)?.whole()? != 32 {
        gpu.refused
            .push((pipeline, "A warp always has 32 threads; the number of threads was kept"));
    }
    gpu.put("attributes.max_threads_per_multiprocessor", threads, &[pipeline], &[]);

    // GPGPU-Sim does not mind a block's limits being above a multiprocessor's.
    let limits = [gpu.get("gpgpu_registers_per_block"), gpu.get("gpgpu_shader_registers")];
    let limits: Vec<_> = limits.into_iter().filter(|limit| limit.is_given()).collect();
    let registers =
        limits.iter().try_fold(u128::MAX, |least, it| it.whole().map(|it| least.min(it)))?;
    gpu.put("attributes.max_registers_per_block", registers, &limits, &[]);
    let largest_block = threads.min(registers / 32) / 32 * 32;
    if largest_block < 1024 {
        gpu.put(
            "attributes.max_threads_per_block",
            largest_block,
            &[&[pipeline], &limits[..]].concat(),
            &[],
        );
    }
    Ok(())
}

fn carry_pipelines(gpu: &mut Translation) -> Result<(), Fault> {
    let (single, special) = (gpu.get("gpgpu_num_sp_units"), gpu.get("gpgpu_num_sfu_units"));
    let integer = units_or(gpu.get("gpgpu_num_int_units"), single)?;
    let double = units_or(gpu.get("gpgpu_num_dp_units"), special)?;
    let schedulers = gpu.get("gpgpu_num_sched_per_core");
    for (ours, units, latencies, intervals, operation) in [
        ("fp32", vec![single], "ptx_opcode_latency_fp", "ptx_opcode_initiation_fp", ADD),
        ("fp64", double, "ptx_opcode_latency_dp", "ptx_opcode_initiation_dp", ADD),
        ("integer", integer.clone(), "ptx_opcode_latency_int", "ptx_opcode_initiation_int", ADD),
        ("multiply", integer, "ptx_opcode_latency_int", "ptx_opcode_initiation_int", MULTIPLY),
        ("special", vec![special], "ptx_opcode_latency_sfu", "ptx_opcode_initiation_sfu", 0),
    ] {
        let (latencies, intervals) = (gpu.get(latencies), gpu.get(intervals));
        let latency = latencies.part(',', operation)?.whole()?;
        gpu.put(&format!("timing.units.{ours}.latency"), latency, &[latencies], &[]);
        // Their units belong to the multiprocessor, and ours to one scheduler.
        let cycles = intervals.part(',', operation)?.positive()? * schedulers.positive()?;
        let interval = (cycles / units[0].positive()?).round().max(1.0);
        let main = [&[intervals], &units[..]].concat();
        gpu.put(&format!("timing.units.{ours}.interval"), interval, &main, &[schedulers]);
    }

    let latencies = gpu.get("ptx_opcode_latency_int");
    if let Ok(latency) = latencies.part(',', SHUFFLE) {
        gpu.put("timing.shared.shuffle_latency", latency.whole()?, &[latencies], &[]);
    }
    let (units, interval) =
        (gpu.get("gpgpu_num_tensor_core_units"), gpu.get("ptx_opcode_initiation_tensor"));
    match TENSOR_PRODUCTS * units.whole()? {
        0 => gpu.refused.push((units, "Tensor cores cannot be left out")),
        products => {
            let rate = products as f64 / interval.positive()? / schedulers.positive()?;
            gpu.put("timing.tensor.fp16_products", rate.ceil(), &[units, interval], &[schedulers]);
        }
    }
    Ok(())
}

/// The option that counts the units for some work, first, and any other that sent us to it.
fn units_or<'a>(own: Setting<'a>, substitute: Setting<'a>) -> Result<Vec<Setting<'a>>, Fault> {
    Ok(if own.whole()? == 0 { vec![substitute, own] } else { vec![own] })
}
