//! What is kept of a point's statistics: their sums over its launches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use warplift_stats::{Record, Source, Statistics};

/// A point's figures, or why it has none.
pub type Outcome = Result<Figures, String>;

#[derive(Default, Serialize, Deserialize)]
pub struct Figures {
    pub gpu: String,
    pub is_validated: bool,
    pub is_sampled: bool,
    /// Whether a process ended without counting its untimed launches.
    pub is_cut_short: bool,
    pub untimed_launches: u64,
    pub launches: u64,
    pub cycles: u64,
    pub seconds: f64,
    /// Those of the cycles that are estimates for a library's calls.
    pub estimated_cycles: u64,
    pub warp_instructions: u64,
    /// Achieved occupancy, summed over the cycles.
    pub occupied_cycles: f64,
    pub cycles_by_limiter: BTreeMap<String, u64>,
    pub bank_conflicts: u64,
    pub l1_load_sectors: u64,
    pub l1_load_hit_sectors: u64,
    pub l2_read_sectors: u64,
    pub l2_read_hit_sectors: u64,
    pub dram_read_bytes: u64,
    pub dram_write_bytes: u64,
}

impl Figures {
    /// Adds the launches of one process.
    pub fn add(&mut self, statistics: &Statistics) {
        self.gpu.clone_from(&statistics.gpu.description);
        self.is_validated = statistics.gpu.is_validated;
        self.is_sampled |= statistics.launches.iter().any(Record::is_sampled);
        self.is_cut_short |= statistics.untimed_launches.is_none();
        self.untimed_launches += statistics.untimed_launches.unwrap_or(0);
        for record in &statistics.launches {
            self.launches += 1;
            self.cycles += record.cycles();
            self.seconds += record.seconds;
            let Source::Simulation(launch) = &record.source else {
                self.estimated_cycles += record.cycles();
                continue;
            };
            let counters = &launch.counters;
            self.warp_instructions += counters.warp_instructions;
            self.occupied_cycles += counters.achieved_occupancy * counters.cycles as f64;
            *self.cycles_by_limiter.entry(counters.limiter.to_string()).or_default() +=
                counters.cycles;
            self.bank_conflicts += counters.shared.bank_conflicts;
            self.l1_load_sectors += counters.l1.load_sectors;
            self.l1_load_hit_sectors += counters.l1.load_hit_sectors;
            self.l2_read_sectors += counters.l2.read_sectors;
            self.l2_read_hit_sectors += counters.l2.read_hit_sectors;
            self.dram_read_bytes += counters.dram.read_bytes;
            self.dram_write_bytes += counters.dram.write_bytes;
        }
    }

    /// What limited the most cycles.
    pub fn limiter(&self) -> Option<&String> {
        self.cycles_by_limiter.iter().max_by_key(|&(_, cycles)| cycles).map(|(name, _)| name)
    }
}
