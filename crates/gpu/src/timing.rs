//! The `[timing]` tables of a description. `configs/h100.toml` says what each value means.
//!
//! Times are cycles of a multiprocessor unless their names say otherwise. An interval is the time
//! for which one use keeps a resource busy, and may have a fraction.

#![expect(
    missing_docs,
    reason = "the fields are the keys of configs/h100.toml, which explains them"
)]

use serde::Deserialize;

/// The least that caches and DRAM move, on every GPU.
pub const SECTOR_BYTES: u64 = 32;

/// What the timing model needs to know besides a GPU's attributes.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    pub launch: LaunchTiming,
    pub core: CoreTiming,
    pub units: UnitTiming,
    pub tensor: TensorTiming,
    pub shared: SharedTiming,
    pub l1: L1Timing,
    pub interconnect: InterconnectTiming,
    pub l2: L2Timing,
    pub dram: DramTiming,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchTiming {
    pub overhead: u32,
    pub block_interval: f64,
    pub warp_interval: f64,
    pub block_latency: u32,
    pub drain_latency: u32,
    pub cold_latency: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CoreTiming {
    pub scheduler: Scheduler,
    pub switch_interval: f64,
    pub predicate_latency: u32,
    pub branch_latency: u32,
    pub taken_branch_latency: u32,
    pub divergence_latency: u32,
    pub barrier_latency: u32,
    pub barrier_interval: f64,
    pub cluster_barrier_latency: u32,
    pub instruction_cache_bytes: u32,
    pub fetch_interval: u32,
    pub fetch_latency: u32,
    pub constant_cache_bytes: u32,
    pub constant_miss_latency: u32,
}

/// How a sub-core chooses the warp to issue from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scheduler {
    GreedyThenOldest,
    GreedyThenYoungest,
    RoundRobin,
}

/// A pipeline of a sub-core, as one warp's instruction sees it.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    pub interval: u32,
    pub latency: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UnitTiming {
    pub fp32: Pipeline,
    pub integer: Pipeline,
    pub multiply: Pipeline,
    pub wide_multiply: Pipeline,
    pub fp16: Pipeline,
    pub fp64: Pipeline,
    pub special: Pipeline,
    pub vote: Pipeline,
    pub special_register: Pipeline,
    pub constant: Pipeline,
    pub texture: Pipeline,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorTiming {
    pub fp16_products: u32,
    pub fp64_products: u32,
    pub extra_interval: u32,
    pub latency: u32,
    pub warpgroup_latency: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SharedTiming {
    pub latency: u32,
    pub conflict_latency: u32,
    pub remote_latency: u32,
    pub remote_interval: f64,
    pub remote_atomic_interval: f64,
    pub retry_interval: u32,
    pub shuffle_latency: u32,
    pub reduce_latency: u32,
    pub match_latency: u32,
    pub match_interval: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct L1Timing {
    pub bytes: u32,
    pub ways: u32,
    pub replacement: Replacement,
    pub shared_sizes_kib: Vec<u32>,
    pub latency: u32,
    pub interval: f64,
    pub fill_interval: f64,
    pub issue_interval: u32,
    pub queue_entries: u32,
    pub miss_entries: u32,
    pub bulk_latency: u32,
}

/// Which line of a full set makes way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replacement {
    Lru,
    Fifo,
    Random,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InterconnectTiming {
    pub groups: u32,
    pub request_interval: f64,
    pub read_interval: f64,
    pub write_interval: f64,
    pub group_read_interval: f64,
    pub coalescer_entries: u32,
    pub coalescer_cycles: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct L2Timing {
    pub partitions: u32,
    pub slices: u32,
    pub ways: u32,
    pub replacement: Replacement,
    pub latency: u32,
    pub far_latency: u32,
    pub request_interval: f64,
    pub read_interval: f64,
    pub fill_interval: f64,
    pub write_request_interval: f64,
    pub write_interval: f64,
    pub partial_write_interval: f64,
    pub atomic_interval: f64,
    pub float_atomic_interval: f64,
    pub write_traffic_interval: f64,
    pub atomic_traffic_interval: f64,
    pub fence_latency: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DramTiming {
    pub scheduler: DramScheduler,
    pub channels: u32,
    pub banks: u32,
    pub row_bytes: u32,
    pub latency_ns: f64,
    pub loaded_latency_ns: f64,
    pub efficiency: f64,
    pub activate_ns: f64,
    pub turnaround_ns: f64,
}

/// The order in which a channel serves its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DramScheduler {
    /// Requests for a row that is open, or that a queued request will open, go first.
    FirstReady,
    FirstCome,
}

/// Lists keys with their values, under the range that they must be in.
macro_rules! within {
    ($timing:ident, $least:expr, $most:expr; $($($key:ident).+),+) => {
        [$((concat!("timing", $(".", stringify!($key)),+), f64::from($timing.$($key).+))),+]
            .map(|(key, value)| (key, value, f64::from($least), f64::from($most)))
    };
}

impl Timing {
    /// Finds a value that the model cannot work with, and gives its key and the reason.
    pub fn check(&self) -> Result<(), (&'static str, String)> {
        let it = self;
        let times = within!(it, 0, 60_000;
            launch.overhead, launch.block_interval, launch.warp_interval, launch.block_latency, launch.drain_latency, launch.cold_latency,
            core.switch_interval, core.predicate_latency, core.branch_latency, core.taken_branch_latency,
            core.divergence_latency, core.barrier_latency, core.barrier_interval,
            core.cluster_barrier_latency, core.fetch_interval, core.fetch_latency, core.constant_miss_latency,
            tensor.extra_interval, tensor.latency, tensor.warpgroup_latency,
            shared.latency, shared.conflict_latency, shared.remote_latency, shared.remote_interval, shared.remote_atomic_interval,
            shared.retry_interval, shared.shuffle_latency, shared.reduce_latency,
            shared.match_latency, shared.match_interval,
            l1.latency, l1.interval, l1.fill_interval, l1.issue_interval,  l1.bulk_latency,
            interconnect.request_interval, interconnect.read_interval, interconnect.write_interval,
            interconnect.group_read_interval, interconnect.coalescer_entries, interconnect.coalescer_cycles,
            l2.latency, l2.far_latency, l2.request_interval, l2.read_interval,
            l2.fill_interval, l2.write_request_interval, l2.write_interval, l2.partial_write_interval,
            l2.atomic_interval, l2.float_atomic_interval, l2.write_traffic_interval, l2.atomic_traffic_interval,
            l2.fence_latency, dram.latency_ns, dram.loaded_latency_ns, dram.activate_ns, dram.turnaround_ns);
        let pipelines = within!(it, 1, 10_000;
            units.fp32.interval, units.fp32.latency, units.integer.interval, units.integer.latency,
            units.multiply.interval, units.multiply.latency, units.wide_multiply.interval,
            units.wide_multiply.latency, units.fp16.interval, units.fp16.latency,
            units.fp64.interval, units.fp64.latency, units.special.interval, units.special.latency,
            units.vote.interval, units.vote.latency, units.special_register.interval,
            units.special_register.latency, units.constant.interval, units.constant.latency,
            units.texture.interval, units.texture.latency);
        let counts = within!(it, 1, 65_536;
            tensor.fp16_products, tensor.fp64_products, l1.queue_entries, l1.miss_entries);
        let parts = within!(it, 1, 1024;
            l1.ways, l2.ways, l2.partitions, l2.slices, interconnect.groups, dram.channels,
            dram.banks);
        let sizes = within!(it, 128, 1 << 24; core.instruction_cache_bytes, core.constant_cache_bytes, l1.bytes, dram.row_bytes);
        let shares = within!(it, 0.01, 1; dram.efficiency);

        let all = [&times[..], &pipelines, &counts, &parts, &sizes, &shares].concat();
        if let Some((key, _, least, most)) =
            all.into_iter().find(|&(_, value, least, most)| !(least..=most).contains(&value))
        {
            return Err((key, format!("must be from {least} to {most}")));
        }
        if !self.l2.slices.is_multiple_of(self.l2.partitions) {
            return Err(("timing.l2.slices", "must be a multiple of the partitions".into()));
        }
        if self.l1.shared_sizes_kib.iter().any(|&size| size > self.l1.bytes / 1024) {
            return Err(("timing.l1.shared_sizes_kib", "must fit in timing.l1.bytes".into()));
        }
        Ok(())
    }
}
