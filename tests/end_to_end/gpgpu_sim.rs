//! GPGPU-Sim's configurations, and statistics under its names.

use std::fs;
use std::path::Path;

use warplift_gpu::timing::{DramScheduler, Replacement, Scheduler};
use warplift_gpu::{Attribute, Draft, Gpu};

use crate::report::{doubtful_stats, report, saved};
use crate::support::{Finish, Outcome, fixture, scratch, warplift};
use crate::timed::{FIVE, column, scene, with_stats};

const CONFIG: &str = "gpgpu_sim/gpgpusim.config";

fn import(config: &Path) -> Outcome {
    warplift(["gpus", "import"]).arg(config).finish()
}

fn import_text(text: &str) -> Outcome {
    let folder = scratch();
    let path = folder.path().join("mine.config");
    fs::write(&path, text).unwrap();
    import(&path)
}

#[track_caller]
fn load(outcome: &Outcome) -> Gpu {
    let folder = scratch();
    let path = folder.path().join("imported.toml");
    fs::write(&path, &outcome.has_status(0).stdout).unwrap();
    Draft::open(&path).unwrap().finish().unwrap()
}

#[test]
fn a_configuration_is_carried_over_in_our_units() {
    let gpu = load(&import(&fixture(CONFIG)));
    assert_eq!(
        (gpu.name.as_str(), gpu.architecture(), gpu.sub_cores()),
        ("gpgpu_sim (imported)", 86, 2)
    );
    for (attribute, expected) in [
        (Attribute::MultiprocessorCount, 7 * 3),
        (Attribute::ClockRate, 1_250_000),
        (Attribute::MaxThreadsPerMultiprocessor, 1280),
        (Attribute::MaxBlocksPerMultiprocessor, 12),
        (Attribute::MaxRegistersPerMultiprocessor, 49152),
        (Attribute::MaxSharedMemoryPerMultiprocessor, 81920),
        (Attribute::L2CacheSize, 128 * 128 * 10 * 5 * 2),
    ] {
        assert_eq!(gpu.limit(attribute), expected, "{attribute:?}");
    }
    // Five channels move four bytes four times in a cycle of 2 GHz.
    assert_eq!(gpu.peak_memory_rate(), 160e9);

    let timing = &gpu.timing;
    assert_eq!((timing.core.scheduler, timing.launch.overhead), (Scheduler::RoundRobin, 3000));
    assert_eq!((timing.units.fp32.latency, timing.units.fp32.interval), (6, 3));
    // With no units of their own, doubles go to the one special unit, which two schedulers share.
    assert_eq!(timing.units.fp64.interval, 2 * 11);
    let (l1, l2, dram) = (&timing.l1, &timing.l2, &timing.dram);
    assert_eq!((l1.bytes, l1.ways, l1.replacement), (112 << 10, 12, Replacement::Fifo));
    assert_eq!(l1.shared_sizes_kib, [0, 24, 80]);
    assert_eq!((l2.slices, l2.latency, l2.read_interval), (10, 31 + 150, 2.0));
    assert_eq!((dram.scheduler, dram.channels, dram.banks), (DramScheduler::FirstCome, 5, 12));
    // 125 cycles at 1.25 GHz, and 22 and 18 at 2 GHz.
    assert_eq!((dram.latency_ns, dram.activate_ns), (100.0 + 20.0, 4.5));
}

#[test]
fn every_option_is_either_cited_by_a_value_or_listed_as_lost() {
    let outcome = import(&fixture(CONFIG));
    let (_, lost) = outcome.stderr.split_once("Not carried over:").unwrap();
    let lost: Vec<_> = lost.split_whitespace().filter(|word| word.starts_with('-')).collect();
    assert_eq!(lost, ["-gpgpu_num_reg_banks", "-power_simulation_enabled", "-my_prefetcher_depth"]);

    let values: String = outcome.stdout.lines().filter(|line| !line.starts_with('#')).collect();
    let config = fs::read_to_string(fixture(CONFIG)).unwrap();
    for option in
        config.lines().filter(|it| it.starts_with('-')).flat_map(|it| it.split(' ').next())
    {
        assert_ne!(values.contains(&format!("{option} ")), lost.contains(&option), "{option}");
    }
    outcome.prints_part("#     -my_prefetcher_depth 9\n");
}

#[test]
fn an_imported_gpu_runs_a_program_and_is_unvalidated() {
    let folder = scratch();
    let path = folder.path().join("mine.toml");
    warplift(["gpus", "import", "-o"]).arg(&path).arg(fixture(CONFIG)).finish().prints("");
    let (outcome, stats) = with_stats(scene("five", &format!("--gpu {}", path.display())));
    outcome.prints(FIVE).says("(unvalidated)");
    assert_eq!(stats["gpu"]["clock_khz"], 1_250_000);
}

#[test]
fn an_old_or_small_gpu_is_brought_as_near_as_it_can_be() {
    let outcome = import_text(
        "-gpgpu_compute_capability_major 1 -gpgpu_shader_core_pipeline 768:16 \
         -gpgpu_shader_registers 8192 -gpgpu_shmem_size 16384 -gpgpu_cache:dl1 none \
         -gpgpu_cache:dl2 16:256:8,L:B:m:W:L,A:16:4,4 -gpgpu_dram_timing_opt 4:2:8:12:21:13:34:9 \
         -gpgpu_scheduler two_level_active:6:0:1",
    );
    outcome.says("programs are told 7.5").says("32 threads").says("cannot be turned off");
    outcome.says("no such policy:\n    -gpgpu_scheduler two_level_active:6:0:1");
    let gpu = load(&outcome);
    assert_eq!(gpu.limit(Attribute::MaxThreadsPerBlock), 8192 / 32);
    // GPGPU-Sim has 8 channels unless it is told otherwise.
    assert_eq!((gpu.limit(Attribute::L2CacheSize), gpu.timing.dram.banks), (16 * 256 * 8 * 8, 4));
    import_text("-gpgpu_compute_capability_major 7").has_status(0).says("CUDA 13 cannot build");
}

#[test]
fn a_bad_configuration_is_refused_with_its_line_and_option() {
    for (text, message) in [
        (
            "\n-gpgpu_n_clusters many",
            "mine.config:2: -gpgpu_n_clusters many: expected a whole number",
        ),
        ("-gpgpu_n_clusters 0", "mine.config:1: from -gpgpu_n_clusters 0,"),
        ("-gpgpu_n_mem 4294967295", "mine.config:1: from -gpgpu_n_mem 4294967295"),
        ("-gpgpu_clock_domains 1:nan:0:1", "expected a number above 0"),
        ("-gpgpu_clock_domains 900", "expected 4 values"),
        ("-gpgpu_cache:dl2 S:1", "-gpgpu_cache:dl2 S:1: expected it to start with"),
        ("-gpgpu_dram_timing_opt \"nbk=4", "a quote is not closed"),
        ("version = 1", "expected an option, not \"version\""),
        ("# nothing", "is it a gpgpusim.config?"),
    ] {
        import_text(text).has_status(1).prints("").says(message);
    }
    import_text(&" ".repeat((1 << 20) + 1)).has_status(1).says("over 1 MiB");
}

#[test]
fn an_import_does_not_replace_its_input() {
    let folder = scratch();
    let path = folder.path().join("mine.config");
    fs::write(&path, "-gpgpu_n_mem 3").unwrap();
    warplift(["gpus", "import", "-o"]).args([&path, &path]).finish().has_status(1).says("an input");
    assert_eq!(fs::read_to_string(path).unwrap(), "-gpgpu_n_mem 3");
}

/// The values of each line that has `name`, as a script would take them.
fn values<'a>(output: &'a str, name: &str) -> Vec<&'a str> {
    let pairs = output.lines().filter_map(|line| line.split_once(" = "));
    pairs.filter(|(it, _)| it.trim() == name).map(|(_, value)| value.trim()).collect()
}

fn numbers(output: &str, name: &str) -> Vec<u64> {
    values(output, name).iter().map(|value| value.parse().unwrap()).collect()
}

#[test]
fn counters_are_printed_under_its_names_and_in_its_units() {
    let (outcome, stats) = with_stats(scene("five", "--gpgpusim-stats --cold-caches"));
    let output = &outcome.prints_part(&format!("\n{FIVE}")).stdout;
    let running =
        |each: &[u64]| (1..=5).map(|count| each[..count].iter().sum()).collect::<Vec<u64>>();
    assert_eq!(values(output, "kernel_name")[..2], ["_Z5scalePf", "_Z5shiftPf"]);
    assert_eq!(numbers(output, "kernel_launch_uid"), [1, 2, 3, 4, 5]);

    let (cycles, by_warps) = (column(&stats, "/cycles"), column(&stats, "/warp_instructions"));
    let by_threads: Vec<_> = by_warps.iter().map(|count| 32 * count).collect();
    assert_eq!(
        [numbers(output, "gpu_sim_cycle"), numbers(output, "gpu_sim_insn")],
        [&cycles[..], &by_threads]
    );
    // Each launch has 64 blocks, and loads and stores 2,048 sectors that no cache holds.
    for (name, each) in [
        ("gpu_tot_sim_cycle", &cycles[..]),
        ("gpu_tot_sim_insn", &by_threads),
        ("gpgpu_n_tot_w_icount", &by_warps),
        ("gpu_tot_issued_cta", &[64; 5]),
        ("L1D_total_cache_accesses", &[4096; 5]),
        ("L2_total_cache_misses", &[2048; 5]),
        ("L2_cache_stats_breakdown[GLOBAL_ACC_W][TOTAL_ACCESS]", &[2048; 5]),
        ("total dram reads", &[2048; 5]),
    ] {
        assert_eq!(numbers(output, name), running(each), "{name}");
    }
    assert_eq!(
        values(output, "gpu_ipc")[0],
        format!("{:.4}", by_threads[0] as f64 / cycles[0] as f64)
    );
    let rate = 4096.0 * 32.0 / stats["launches"][0]["seconds"].as_f64().unwrap() / 1e9;
    assert_eq!(values(output, "L2_BW")[0], format!("{rate:.4} GB/Sec"));
    assert!(output.ends_with("\nGPGPU-Sim: *** exit detected ***\n"));
}

#[test]
fn saved_statistics_are_listed_too_with_what_is_doubtful_marked() {
    let stats = doubtful_stats();
    let output = &report(&saved(&stats), "s.json --format gpgpusim").stdout;
    assert_eq!(
        values(output, "warplift_source"),
        ["simulation", "estimate", "sampled", "simulation"]
    );
    assert_eq!(numbers(output, "warplift_gpu_validated"), [0; 4]);
    assert_eq!(numbers(output, "warplift_untimed_launches"), [1]);
    let cycles = column(&stats, "/cycles");
    assert_eq!(numbers(output, "gpu_tot_sim_cycle")[3], cycles.iter().sum::<u64>());
    assert_eq!(numbers(output, "warplift_tot_estimated_cycle"), [cycles[1]; 3]);
    // An estimate has no instructions, rather than none counted.
    assert_eq!(numbers(output, "gpu_sim_insn").len(), 3);
}
