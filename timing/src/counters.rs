//! What the model counts. `docs/timing.md` gives each counter's unit and its Nsight counterpart.

#![expect(missing_docs, reason = "the fields are the counters that docs/timing.md explains")]

use std::fmt;

use serde::{Deserialize, Serialize};

/// The measurements of one launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub cycles: u64,
    pub warp_instructions: u64,
    pub thread_instructions: u64,
    pub machine_instructions: u64,
    pub flops: Flops,
    pub active_cycles: u64,
    pub registers: u32,
    pub blocks_per_multiprocessor: u32,
    pub achieved_occupancy: f64,
    pub limiter: Limiter,
    pub utilisation: Utilisation,
    pub stalls: Stalls,
    pub shared: SharedCounters,
    pub l1: L1Counters,
    pub l2: L2Counters,
    pub dram: DramCounters,
}

impl Counters {
    /// Those of a launch of the same kind that does so many times the `work`, in so many times the
    /// time. Its instructions and arithmetic are left as they are, since those are counted.
    pub(crate) fn scale(&mut self, work: f64, time: f64, overhead: u64) {
        let times = |count: u64, factor: f64| (count as f64 * factor).round() as u64;
        self.cycles = overhead + times(self.cycles - overhead, time);
        self.active_cycles = times(self.active_cycles, time);
        let Counters { stalls, shared, l1, l2, dram, utilisation: busy, .. } = self;
        for count in [
            &mut self.machine_instructions,
            &mut stalls.fixed_latency,
            &mut stalls.short_scoreboard,
            &mut stalls.long_scoreboard,
            &mut stalls.barrier,
            &mut stalls.fence,
            &mut stalls.sleep,
            &mut stalls.branch,
            &mut stalls.fetch,
            &mut stalls.memory_queue,
            &mut stalls.unit_busy,
            &mut stalls.not_selected,
            &mut shared.accesses,
            &mut shared.wavefronts,
            &mut shared.bank_conflicts,
            &mut l1.accesses,
            &mut l1.load_sectors,
            &mut l1.load_hit_sectors,
            &mut l1.store_sectors,
            &mut l2.read_sectors,
            &mut l2.read_hit_sectors,
            &mut l2.write_sectors,
            &mut l2.atomic_sectors,
            &mut dram.read_bytes,
            &mut dram.write_bytes,
        ] {
            *count = times(*count, work);
        }
        busy.shares().into_iter().for_each(|(share, _)| *share = (*share * work / time).min(1.0));
    }
}

/// Floating-point operations, by the pipeline that does them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flops<T = u64> {
    pub fp16: T,
    pub fp32: T,
    pub fp64: T,
    pub tensor: T,
}

/// What a launch's time is mostly due to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limiter {
    LaunchOverhead,
    BlockRate,
    Issue,
    Fp32,
    Integer,
    Fp16,
    Fp64,
    Special,
    Tensor,
    Constant,
    Texture,
    SharedAndL1,
    Interconnect,
    L2,
    WriteRequests,
    Dram,
    /// Nothing is near its peak, and some multiprocessors had no block.
    SmallGrid,
    /// Nothing is near its peak, and warps mostly wait for global memory.
    MemoryLatency,
    /// Nothing is near its peak, and warps mostly wait for one another.
    Barriers,
    /// Nothing is near its peak, and warps mostly wait for their own earlier instructions.
    Dependences,
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Limiter::LaunchOverhead => "launch overhead",
            Limiter::BlockRate => "starting blocks",
            Limiter::Issue => "instruction issue",
            Limiter::Fp32 => "FP32 units",
            Limiter::Integer => "integer units",
            Limiter::Fp16 => "FP16 units",
            Limiter::Fp64 => "FP64 units",
            Limiter::Special => "special-function units",
            Limiter::Tensor => "tensor cores",
            Limiter::Constant => "constant cache",
            Limiter::Texture => "texture units",
            Limiter::SharedAndL1 => "shared memory and L1",
            Limiter::Interconnect => "interconnect",
            Limiter::L2 => "L2 bandwidth",
            Limiter::WriteRequests => "scattered writes or atomics",
            Limiter::Dram => "DRAM bandwidth",
            Limiter::SmallGrid => "too few blocks",
            Limiter::MemoryLatency => "memory latency",
            Limiter::Barriers => "barriers",
            Limiter::Dependences => "dependent instructions",
        })
    }
}

/// For each resource, the share of the launch, less its overhead, for which it was busy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Utilisation {
    pub block_rate: f64,
    pub issue: f64,
    pub fp32: f64,
    pub integer: f64,
    pub fp16: f64,
    pub fp64: f64,
    pub special: f64,
    pub tensor: f64,
    pub constant: f64,
    pub texture: f64,
    pub shared_and_l1: f64,
    pub interconnect: f64,
    pub l2: f64,
    pub write_requests: f64,
    pub dram: f64,
}

impl Utilisation {
    fn shares(&mut self) -> [(&mut f64, Limiter); 15] {
        [
            (&mut self.block_rate, Limiter::BlockRate),
            (&mut self.issue, Limiter::Issue),
            (&mut self.fp32, Limiter::Fp32),
            (&mut self.integer, Limiter::Integer),
            (&mut self.fp16, Limiter::Fp16),
            (&mut self.fp64, Limiter::Fp64),
            (&mut self.special, Limiter::Special),
            (&mut self.tensor, Limiter::Tensor),
            (&mut self.constant, Limiter::Constant),
            (&mut self.texture, Limiter::Texture),
            (&mut self.shared_and_l1, Limiter::SharedAndL1),
            (&mut self.interconnect, Limiter::Interconnect),
            (&mut self.l2, Limiter::L2),
            (&mut self.write_requests, Limiter::WriteRequests),
            (&mut self.dram, Limiter::Dram),
        ]
    }

    pub(crate) fn busiest(mut self) -> (f64, Limiter) {
        let all = self.shares().map(|(share, limiter)| (*share, limiter));
        all.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are some")
    }
}

/// Why a warp did not issue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stall {
    #[default]
    FixedLatency,
    ShortScoreboard,
    LongScoreboard,
    Barrier,
    Fence,
    Sleep,
    Branch,
    Fetch,
    MemoryQueue,
    UnitBusy,
    NotSelected,
}

pub(crate) const STALLS: usize = Stall::NotSelected as usize + 1;

/// For each reason, the cycles that warps spent waiting, summed over warps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stalls {
    pub fixed_latency: u64,
    pub short_scoreboard: u64,
    pub long_scoreboard: u64,
    pub barrier: u64,
    pub fence: u64,
    pub sleep: u64,
    pub branch: u64,
    pub fetch: u64,
    pub memory_queue: u64,
    pub unit_busy: u64,
    pub not_selected: u64,
}

impl From<[u64; STALLS]> for Stalls {
    fn from(cycles: [u64; STALLS]) -> Stalls {
        let of = |stall: Stall| cycles[stall as usize];
        Stalls {
            fixed_latency: of(Stall::FixedLatency),
            short_scoreboard: of(Stall::ShortScoreboard),
            long_scoreboard: of(Stall::LongScoreboard),
            barrier: of(Stall::Barrier),
            fence: of(Stall::Fence),
            sleep: of(Stall::Sleep),
            branch: of(Stall::Branch),
            fetch: of(Stall::Fetch),
            memory_queue: of(Stall::MemoryQueue),
            unit_busy: of(Stall::UnitBusy),
            not_selected: of(Stall::NotSelected),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedCounters {
    pub accesses: u64,
    pub wavefronts: u64,
    pub bank_conflicts: u64,
}

impl SharedCounters {
    pub(crate) fn add(&mut self, passes: u32) {
        self.accesses += 1;
        self.wavefronts += u64::from(passes);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct L1Counters {
    pub accesses: u64,
    pub load_sectors: u64,
    pub load_hit_sectors: u64,
    pub store_sectors: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct L2Counters {
    pub read_sectors: u64,
    pub read_hit_sectors: u64,
    pub write_sectors: u64,
    pub atomic_sectors: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DramCounters {
    pub read_bytes: u64,
    pub write_bytes: u64,
}
