//! Accounts for each option that the description lacks, in whole or in part.

use std::fmt::Write;

use super::Translation;
use super::config::{Setting, default_of};

/// Reasons, each with the beginnings of the names that it is for.
type Reasons = &'static [(&'static str, &'static [&'static str])];

const IN_PART: Reasons = &[
    (
        "Lines are 128 bytes in 4 sectors, and the write and index policies and queues are the model's",
        &["gpgpu_cache:dl"],
    ),
    ("Only the size was kept", &["gpgpu_cache:il1", "gpgpu_const_cache"]),
    ("The interconnect runs at the cores' clock", &["gpgpu_clock_domains"]),
    ("Only nbk, RRD, RCD and CL were kept", &["gpgpu_dram_timing_opt"]),
    ("Only the size of a row was kept", &["gpgpu_mem_addr_mapping"]),
    (
        "A pipeline has one latency and interval, and division is a sequence of instructions",
        &[
            "ptx_opcode_latency_int",
            "ptx_opcode_latency_fp",
            "ptx_opcode_latency_dp",
            "ptx_opcode_initiation_int",
            "ptx_opcode_initiation_fp",
            "ptx_opcode_initiation_dp",
        ],
    ),
];

const NOT_AT_ALL: Reasons = &[
    (
        "Operand collectors and register banks are not modelled",
        &[
            "gpgpu_operand_collector",
            "gpgpu_enable_specialized_operand",
            "gpgpu_num_reg_banks",
            "gpgpu_reg_",
            "gpgpu_pipeline_widths",
        ],
    ),
    (
        "Each scheduler has its own pipelines, and issues one instruction a cycle",
        &[
            "gpgpu_sub_core_model",
            "gpgpu_max_insn_issue",
            "gpgpu_dual_issue",
            "gpgpu_inst_fetch",
            "gpgpu_simd_model",
            "gpgpu_simt_core",
            "gpgpu_num_mem_units",
            "gpgpu_mem_unit_ports",
        ],
    ),
    (
        "Tensor cores are always there, and an instruction's latency follows from its size",
        &["gpgpu_tensor_core_avail", "ptx_opcode_latency_te", "specialized_unit"],
    ),
    (
        "Banks and coalescing are always as on Volta and later",
        &[
            "gpgpu_shmem_num_banks",
            "gpgpu_shmem_limited",
            "gpgpu_shmem_warp_parts",
            "gpgpu_coalesce_arch",
            "gpgpu_l1_banks",
        ],
    ),
    (
        "The split between L1 and shared memory is chosen for each launch",
        &["gpgpu_shmem_size", "gpgpu_cache:dl1Pref"],
    ),
    (
        "Global, local and texture accesses all go through L1 and L2",
        &[
            "gpgpu_tex_cache",
            "gpgpu_gmem_skip",
            "gmem_skip",
            "gpgpu_cache:dl2_texture",
            "gpgpu_l1_cache_write",
            "gpgpu_local_mem_map",
        ],
    ),
    (
        "Each launch starts with an empty L1 and copies fill L2; --cold-caches empties L2 too",
        &["gpgpu_flush_", "gpgpu_perf_sim_memcpy"],
    ),
    (
        "There are no ideal memories; raise a size or lower a latency",
        &["gpgpu_perfect_", "l2_ideal", "gpgpu_simple_dram"],
    ),
    (
        "The interconnect is a set of ports, with no topology or buffers; see timing.interconnect",
        &[
            "icnt_",
            "inter_config_file",
            "network_mode",
            "gpgpu_n_cluster_ejection",
            "gpgpu_n_ldst_response",
        ],
    ),
    (
        "DRAM's queues, bursts and address hashes are the model's own; see timing.dram",
        &["dram_", "gpgpu_dram_", "gpgpu_frfcfs", "gpgpu_mem_addr", "gpgpu_memory_partition"],
    ),
    (
        "Kernels are timed one at a time, and blocks start as timing.launch says",
        &["gpgpu_max_concurrent", "gpgpu_concurrent_kernel", "gpgpu_TB_launch"],
    ),
    (
        "Power is not modelled",
        &[
            "power_",
            "gpuwattch",
            "accelwattch",
            "steady_",
            "gpgpu_clock_gated",
            "n_regfile_gating",
            "hw_perf",
            "dvfs",
            "aggregate_power",
        ],
    ),
    (
        "A program sets these limits with cudaDeviceSetLimit",
        &["gpgpu_stack_size", "gpgpu_heap_size", "gpgpu_runtime_sync", "gpgpu_runtime_pending"],
    ),
    (
        "Use --kernel and --launches to time a part of a run",
        &["gpgpu_max_", "checkpoint", "resume_"],
    ),
    (
        "These steer the simulator, and do not describe the GPU",
        &[
            "gpgpu_ptx_",
            "gpgpu_occupancy_sm",
            "gpgpu_ignore_resources",
            "gpgpu_memlatency_stat",
            "gpgpu_runtime_stat",
            "gpgpu_deadlock",
            "gpgpu_cdp",
            "enable_ptx_file",
            "ptx_line_stats",
            "visualizer",
            "trace",
            "liveness",
            "save_embedded",
        ],
    ),
    ("Other files are not read; join them into one and import that", &["config"]),
];

/// Options by reason, in the order in which the reasons came up.
#[derive(Default)]
struct Losses<'a>(Vec<(&'static str, Vec<Setting<'a>>)>);

impl<'a> Losses<'a> {
    fn add(&mut self, reason: &'static str, setting: Setting<'a>) {
        match self.0.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, settings)) => settings.push(setting),
            None => self.0.push((reason, vec![setting])),
        }
    }

    fn write(&self, heading: &str, text: &mut String) {
        if !self.0.is_empty() {
            let _ = writeln!(text, "{heading}:");
        }
        for (reason, settings) in &self.0 {
            let _ = writeln!(text, "  {reason}:");
            text.extend(settings.iter().map(|setting| format!("    {setting}\n")));
        }
    }
}

/// A line that counts the options, and then those that were lost.
pub(super) fn list(gpu: &Translation) -> String {
    let mut settings: Vec<_> = gpu.config.given().collect();
    settings.sort_by_key(|setting| setting.line);
    let (mut in_part, mut not_at_all, mut whole) = (Losses::default(), Losses::default(), 0);
    for &setting in &settings {
        let is_used = gpu.entries.iter().any(|entry| entry.sources.contains(&setting));
        let refusal = gpu.refused.iter().find(|(it, _)| *it == setting).map(|(_, reason)| *reason);
        match (is_used, refusal.or(reason_for(setting, IN_PART).filter(|_| is_used))) {
            (true, None) => whole += 1,
            (true, Some(reason)) => in_part.add(reason, setting),
            (false, reason) => {
                not_at_all.add(reason.unwrap_or_else(|| why_unused(setting)), setting)
            }
        }
    }
    let mut text = format!("{whole} of {} options were carried over in full.\n", settings.len());
    in_part.write("Carried over in part", &mut text);
    not_at_all.write("Not carried over", &mut text);
    text.extend(gpu.advice.map(|advice| format!("{advice}\n")));
    text
}

fn why_unused(setting: Setting) -> &'static str {
    match default_of(setting.name) {
        Some(_) => "These count only with other options, which are absent or turned off",
        None => reason_for(setting, NOT_AT_ALL).unwrap_or("warplift does not know these"),
    }
}

fn reason_for(setting: Setting, reasons: Reasons) -> Option<&'static str> {
    let applies = |names: &[&str]| names.iter().any(|name| setting.name.starts_with(name));
    reasons.iter().find(|(_, names)| applies(names)).map(|(reason, _)| *reason)
}
