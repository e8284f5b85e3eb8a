//! Statistics as GPGPU-Sim prints them after each kernel, for the scripts that read its output.
//!
//! Most of its counters run on from one kernel to the next. What we do not model is left out, and
//! names that start with `warplift_` qualify the rest.

use std::fmt::{Display, Write};
use std::time::Duration;

use warplift_gpu::timing::SECTOR_BYTES;
use warplift_stats::{Counters, GpuFacts, Record, Simulated, Source};

/// Scripts take output that lacks this line for a crash.
const END: &str = "GPGPU-Sim: *** exit detected ***\n";

const WARP_SIZE: u128 = 32;

/// The totals of a process so far.
pub struct Listing {
    gpu: GpuFacts,
    totals: Totals,
}

/// Wide, so that no file of statistics can overflow them.
#[derive(Default)]
struct Totals {
    simulated_cycles: u128,
    estimated_cycles: u128,
    thread_instructions: u128,
    warp_instructions: u128,
    blocks: u128,
    active_cycles: u128,
    occupied_cycles: f64,
    bank_conflicts: u128,
    l1: Accesses,
    l2: Accesses,
    dram_reads: u128,
    dram_writes: u128,
}

/// What a cache was asked for, in sectors.
#[derive(Default)]
struct Accesses {
    reads: u128,
    read_hits: u128,
    writes: u128,
}

impl Listing {
    /// For a process that has launched nothing yet.
    pub fn new(gpu: GpuFacts) -> Listing {
        Listing { gpu, totals: Totals::default() }
    }

    /// The lines for the next launch. `host_time` is how long the run has taken, if that is known.
    pub fn add(&mut self, record: &Record, host_time: Option<Duration>) -> String {
        // The program's own last line may not have ended.
        let mut lines = Lines("\n".to_owned());
        lines.put("kernel_name", record.kernel.escape_debug());
        lines.put("kernel_launch_uid", u128::from(record.launch) + 1);
        lines.put("warplift_gpu_validated", u8::from(self.gpu.is_validated));
        lines.put("gpu_sim_cycle", record.cycles());
        match &record.source {
            Source::Estimate { cycles } => {
                self.totals.estimated_cycles += u128::from(*cycles);
                lines.put("warplift_source", "estimate");
                self.totals.put_cycles(&mut lines);
            }
            Source::Simulation(launch) => {
                self.totals.add(launch);
                let source = if record.is_sampled() { "sampled" } else { "simulation" };
                lines.put("warplift_source", source);
                self.put_launch(&launch.counters, &mut lines);
                self.totals.put_memory(&mut lines);
            }
        }
        host_time.into_iter().for_each(|time| self.totals.put_speed(time, &mut lines));
        lines.0
    }

    /// The lines after the last launch.
    pub fn end(untimed_launches: u64) -> String {
        format!("\nwarplift_untimed_launches = {untimed_launches}\n{END}")
    }

    fn put_launch(&self, counters: &Counters, lines: &mut Lines) {
        let totals = &self.totals;
        let (cycles, instructions) = (counters.cycles.into(), counters.thread_instructions.into());
        lines.put("gpu_sim_insn", instructions);
        lines.put("gpu_ipc", format_args!("{:12.4}", ratio(instructions, cycles)));
        totals.put_cycles(lines);
        lines.put("gpu_tot_sim_insn", totals.thread_instructions);
        let ipc = ratio(totals.thread_instructions, totals.simulated_cycles);
        lines.put("gpu_tot_ipc", format_args!("{ipc:12.4}"));
        lines.put("gpu_tot_issued_cta", totals.blocks);
        lines.put("gpu_occupancy", format_args!("{:.4}%", 100.0 * counters.achieved_occupancy));
        let occupancy = totals.occupied_cycles / totals.active_cycles.max(1) as f64;
        lines.put("gpu_tot_occupancy", format_args!("{:.4}%", 100.0 * occupancy));

        let mut l2 = Accesses::default();
        l2.add_l2(counters);
        for (name, l2, cycles) in
            [("L2_BW ", &l2, cycles), ("L2_BW_total ", &totals.l2, totals.simulated_cycles)]
        {
            let bytes_per_cycle = SECTOR_BYTES as f64 * ratio(l2.reads + l2.writes, cycles);
            let rate = bytes_per_cycle * f64::from(self.gpu.clock_khz) / 1e6;
            lines.put(name, format_args!("{rate:12.4} GB/Sec"));
        }
        // GPGPU-Sim counts idle lanes too in this one.
        lines.put("gpgpu_n_tot_thrd_icount", totals.warp_instructions * WARP_SIZE);
        lines.put("gpgpu_n_tot_w_icount", totals.warp_instructions);
    }
}

impl Totals {
    fn add(&mut self, Simulated { grid, counters, .. }: &Simulated) {
        self.simulated_cycles += u128::from(counters.cycles);
        self.thread_instructions += u128::from(counters.thread_instructions);
        self.warp_instructions += u128::from(counters.warp_instructions);
        self.blocks += grid.iter().map(|&size| u128::from(size)).product::<u128>();
        self.active_cycles += u128::from(counters.active_cycles);
        self.occupied_cycles += counters.achieved_occupancy * counters.active_cycles as f64;
        self.bank_conflicts += u128::from(counters.shared.bank_conflicts);
        self.l1.add(
            counters.l1.load_sectors,
            counters.l1.load_hit_sectors,
            counters.l1.store_sectors,
        );
        self.l2.add_l2(counters);
        self.dram_reads += u128::from(counters.dram.read_bytes / SECTOR_BYTES);
        self.dram_writes += u128::from(counters.dram.write_bytes / SECTOR_BYTES);
    }

    fn put_cycles(&self, lines: &mut Lines) {
        lines.put("gpu_tot_sim_cycle", self.simulated_cycles + self.estimated_cycles);
        if self.estimated_cycles > 0 {
            lines.put("warplift_tot_estimated_cycle", self.estimated_cycles);
        }
    }

    fn put_memory(&self, lines: &mut Lines) {
        // A write always goes through L1, and never waits for DRAM in L2.
        self.l1.put("\tL1D", "Total_core_cache", 0, lines);
        self.l2.put("L2", "L2_cache", self.l2.writes, lines);
        lines.put("gpgpu_n_shmem_bkconflict", self.bank_conflicts);
        lines.put("gpgpu_stall_shd_mem[s_mem][bk_conf]", self.bank_conflicts);
        lines.put("total dram reads", self.dram_reads);
        lines.put("total dram writes", self.dram_writes);
    }

    fn put_speed(&self, time: Duration, lines: &mut Lines) {
        let seconds = time.as_secs().max(1);
        let (days, hours, minutes) = (seconds / 86400, seconds / 3600 % 24, seconds / 60 % 60);
        let parts = format!("{days} days, {hours} hrs, {minutes} min, {} sec", seconds % 60);
        lines.put("gpgpu_simulation_time", format_args!("{parts} ({seconds} sec)"));
        for (count, unit) in [(self.thread_instructions, "inst"), (self.simulated_cycles, "cycle")]
        {
            let rate = count as f64 / time.as_secs_f64();
            lines.put("gpgpu_simulation_rate", format_args!("{rate:.0} ({unit}/sec)"));
        }
    }
}

impl Accesses {
    fn add(&mut self, reads: u64, read_hits: u64, writes: u64) {
        self.reads += u128::from(reads);
        self.read_hits += u128::from(read_hits.min(reads));
        self.writes += u128::from(writes);
    }

    fn add_l2(&mut self, Counters { l2, .. }: &Counters) {
        self.add(
            l2.read_sectors,
            l2.read_hit_sectors,
            l2.write_sectors.saturating_add(l2.atomic_sectors),
        );
    }

    fn put(&self, cache: &str, breakdown: &str, write_hits: u128, lines: &mut Lines) {
        let accesses = self.reads + self.writes;
        let misses = accesses - self.read_hits - write_hits;
        lines.put(&format!("{cache}_total_cache_accesses"), accesses);
        lines.put(&format!("{cache}_total_cache_misses"), misses);
        if accesses > 0 {
            let rate = ratio(misses, accesses);
            lines.put(&format!("{cache}_total_cache_miss_rate"), format_args!("{rate:.4}"));
        }
        for (kind, all, hits) in [("R", self.reads, self.read_hits), ("W", self.writes, write_hits)]
        {
            for (outcome, count) in [("HIT", hits), ("MISS", all - hits), ("TOTAL_ACCESS", all)] {
                lines.put(
                    &format!("\t{breakdown}_stats_breakdown[GLOBAL_ACC_{kind}][{outcome}]"),
                    count,
                );
            }
        }
    }
}

struct Lines(String);

impl Lines {
    fn put(&mut self, name: &str, value: impl Display) {
        let _ = writeln!(self.0, "{name} = {value}");
    }
}

fn ratio(part: u128, whole: u128) -> f64 {
    part as f64 / whole.max(1) as f64
}
