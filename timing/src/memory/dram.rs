//! Channels of banks, each with an open row.

use warplift_gpu::Gpu;
use warplift_gpu::timing::DramScheduler;

use super::deal::Places;
use crate::access::{LINE_BYTES, SECTOR_BYTES, Sectors};
use crate::pace::{Interval, Pace};

/// How many rows of a bank a scheduler that reorders can have requests for.
const QUEUED_ROWS: usize = 4;

/// The time over which the load is averaged.
const LOAD_CYCLES: f64 = 1000.0;

/// The lines that lie together in one channel.
const STRIPE_LINES: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Read,
    Write,
}

/// The rows last asked for, the latest first, and when each is opened.
type Bank = [(u32, u64); QUEUED_ROWS];

#[derive(Clone)]
struct Channel {
    bus: Pace,
    direction: Direction,
    banks: Vec<Bank>,
}

pub(super) struct Dram {
    channels: Vec<Channel>,
    scheduler: DramScheduler,
    channel_places: Places,
    bank_places: Places,
    stripes_in_row: Places,
    sector: Interval,
    activation: Interval,
    turnaround: Interval,
    idle_latency: f64,
    loaded_latency: f64,
    /// The recent share of time in which channels were busy, and the work since `measured`.
    load: f64,
    work: Pace,
    measured: u64,
    pub latency: u64,
}

impl Dram {
    pub fn new(gpu: &Gpu) -> Dram {
        let timing = &gpu.timing.dram;
        let cycles = |nanoseconds: f64| nanoseconds * gpu.clock_rate() / 1e9;
        let channel_rate = gpu.peak_memory_rate() * timing.efficiency / f64::from(timing.channels);
        let banks = vec![[(u32::MAX, 0); QUEUED_ROWS]; timing.banks as usize];
        let channel = Channel { bus: Pace::default(), direction: Direction::Read, banks };
        Dram {
            channels: vec![channel; timing.channels as usize],
            scheduler: timing.scheduler,
            channel_places: Places::new(timing.channels),
            bank_places: Places::new(timing.banks),
            stripes_in_row: Places::new(
                timing.row_bytes.div_ceil(STRIPE_LINES * LINE_BYTES as u32),
            ),
            sector: Interval::of(SECTOR_BYTES as f64 * gpu.clock_rate() / channel_rate),
            activation: Interval::of(cycles(timing.activate_ns)),
            turnaround: Interval::of(cycles(timing.turnaround_ns)),
            idle_latency: cycles(timing.latency_ns),
            loaded_latency: cycles(timing.loaded_latency_ns),
            load: 0.0,
            work: Pace::default(),
            measured: 0,
            latency: 0,
        }
    }

    /// Queues an access, and gives the cycle in which its turn comes.
    pub fn access(&mut self, sectors: Sectors, direction: Direction, now: u64) -> u64 {
        let stripe = sectors.line / STRIPE_LINES;
        let channel = &mut self.channels[self.channel_places.deal(stripe)];
        let row = self.stripes_in_row.lap(self.channel_places.lap(stripe));
        let bank = &mut channel.banks[self.bank_places.deal(row)];
        let is_open = bank[0].0 == row
            || match self.scheduler {
                DramScheduler::FirstReady => {
                    bank.iter().any(|&(queued, at)| queued == row && at >= now)
                }
                DramScheduler::FirstCome => false,
            };
        let mut interval = self.sector.times(sectors.count());
        if !is_open {
            interval = interval.max(self.activation);
            bank.copy_within(..QUEUED_ROWS - 1, 1);
            bank[0] = (row, channel.bus.free_at().max(now));
        }
        if std::mem::replace(&mut channel.direction, direction) != direction {
            interval = interval.plus(self.turnaround);
        }
        self.work.take(0, interval);
        channel.bus.take(now, interval)
    }

    /// Lets latency follow the load, as refreshes and busy banks make it do.
    pub fn advance(&mut self, now: u64) {
        let elapsed = (now - std::mem::replace(&mut self.measured, now)) as f64;
        let busy = self.work.take_busy() as f64 / self.channels.len() as f64;
        self.load = (self.load * LOAD_CYCLES + busy) / (LOAD_CYCLES + elapsed);
        self.latency = (self.idle_latency + self.load.min(1.0) * self.loaded_latency) as u64;
    }

    /// Closes every row, and forgets the writes that are still queued.
    pub fn reset(&mut self) {
        (self.load, self.work) = Default::default();
        for channel in &mut self.channels {
            (channel.bus, channel.direction) = (Pace::default(), Direction::Read);
            channel.banks.fill([(u32::MAX, 0); QUEUED_ROWS]);
        }
    }

    /// The mean of the channels' busy cycles since it was last asked.
    pub fn take_busy(&mut self) -> u64 {
        let channels = self.channels.len() as u64;
        self.channels.iter_mut().map(|it| it.bus.take_busy()).sum::<u64>() / channels
    }
}
