//! A multiprocessor's one memory pipeline: shared memory, L1, and its port of the interconnect.

use std::collections::VecDeque;

use warplift_gpu::timing::Timing;
use warplift_gpu::{Attribute, Gpu};

use crate::Launch;
use crate::access::{LINE_BYTES, RETRY_PASSES, Sectors, Step, count};
use crate::memory::cache::Cache;
use crate::memory::{Memory, Request};
use crate::pace::{Interval, Pace};
use crate::tally::Tally;

/// The rows of shared memory that retried atomics are told apart by.
const CONTENDED_ROWS: usize = 64;

/// The lines of a longer instruction are scattered, and would each miss in the host's cache.
const MAX_UNPREFETCHED_STEPS: usize = 5;

/// What became of an instruction's steps.
#[derive(Clone, Copy)]
pub(super) struct Passage {
    /// When the pipeline reached its last step.
    pub start: u64,
    /// When its results are back.
    pub loaded: u64,
    /// When its writes can be seen.
    pub written: u64,
    /// Whether it went through L1.
    pub is_long: bool,
}

pub(super) struct MemoryPipeline {
    pub passes: Pace,
    l1: Cache,
    group: usize,
    cold_latency: u64,
    /// When each of its latest requests is answered.
    in_flight: VecDeque<u64>,
    requests: Pace,
    replies: Pace,
    rows: [u64; CONTENDED_ROWS],
    lookup: Interval,
    fill: Interval,
    remote: Interval,
    remote_atomic: Interval,
    request: Interval,
    read: Interval,
    write: Interval,
}

/// What the steps of one instruction reach.
pub(super) struct Reach<'a> {
    pub timing: &'a Timing,
    pub memory: &'a mut Memory,
    pub tally: &'a mut Tally,
}

/// What is left for L1 when the driver has set aside shared memory, with some to spare.
fn l1_bytes(gpu: &Gpu, launch: &Launch, blocks: u32) -> u64 {
    let reserved = u64::from(gpu.limit(Attribute::ReservedSharedMemoryPerBlock));
    let needed = (launch.shared_bytes + reserved) * u64::from(blocks);
    let l1 = &gpu.timing.l1;
    let sizes = || l1.shared_sizes_kib.iter().map(|&size| 1024 * u64::from(size));
    let wanted = needed + needed.min(24 * 1024);
    let shared = sizes().filter(|&size| size >= wanted).min().or(sizes().max());
    u64::from(l1.bytes) - shared.unwrap_or(0)
}

impl MemoryPipeline {
    pub fn new(gpu: &Gpu, launch: &Launch, index: u32, blocks: u32) -> MemoryPipeline {
        let Timing { l1, shared, interconnect, .. } = &gpu.timing;
        MemoryPipeline {
            passes: Pace::default(),
            l1: Cache::new(l1_bytes(gpu, launch, blocks) / LINE_BYTES, l1.ways, l1.replacement),
            group: (index % interconnect.groups) as usize,
            cold_latency: gpu.timing.launch.cold_latency.into(),
            in_flight: VecDeque::new(),
            requests: Pace::default(),
            replies: Pace::default(),

            rows: [0; CONTENDED_ROWS],
            lookup: Interval::of(l1.interval),
            fill: Interval::of(l1.fill_interval),
            remote: Interval::of(shared.remote_interval),
            remote_atomic: Interval::of(shared.remote_atomic_interval),
            request: Interval::of(interconnect.request_interval),
            read: Interval::of(interconnect.read_interval),
            write: Interval::of(interconnect.write_interval),
        }
    }

    #[inline]
    pub fn pass(&mut self, now: u64, passes: u32) -> u64 {
        self.passes.take(now, Interval::CYCLE.times(passes))
    }

    pub fn run(&mut self, reach: &mut Reach<'_>, steps: &[Step], now: u64) -> Passage {
        let Timing { shared, l1, .. } = reach.timing;
        let mut it = Passage { start: now, loaded: now, written: now, is_long: false };
        if steps.len() > MAX_UNPREFETCHED_STEPS {
            self.prefetch(reach.memory, steps);
        }
        for &step in steps {
            let (latency, further_passes) = match step {
                Step::Shared { passes } => {
                    it.start = self.pass(now, passes.into());
                    reach.tally.shared.add(passes.into());
                    (shared.latency + shared.conflict_latency * u32::from(passes - 1), 0)
                }
                Step::Retried { passes, rounds, row } => {
                    let rounds = u32::from(rounds);
                    let passes = RETRY_PASSES * u32::from(passes) * rounds;
                    reach.tally.shared.add(passes);
                    let turn = self.pass(now, passes);
                    let row = &mut self.rows[usize::from(row) % CONTENDED_ROWS];
                    *row = turn.max(*row) + u64::from(shared.retry_interval * rounds);
                    it.start = turn;
                    it.loaded = *row + u64::from(shared.latency);
                    (0, 0)
                }
                Step::Remote { packets, is_atomic } => {
                    let each = if is_atomic { self.remote_atomic } else { self.remote };
                    reach.tally.shared.add(1);
                    let turn = self.pass(now, 1);
                    it.start = self.requests.take(turn, each.times(packets.into()));
                    it.written = self.requests.free_at() + u64::from(shared.remote_latency);
                    it.loaded = it.written;
                    (0, 0)
                }
                Step::Lookup { passes } => {
                    let interval = Interval::CYCLE.times(passes.into()).max(self.lookup);
                    (it.start, it.is_long) = (self.passes.take(now, interval), true);
                    reach.tally.l1.accesses += 1;
                    (l1.latency - l1.latency.min(1), passes)
                }
                Step::Mbarrier { .. } => {
                    it.start = self.pass(now, 1);
                    (shared.latency, 0)
                }
                _ => {
                    self.line(reach, step, &mut it);
                    continue;
                }
            };
            it.loaded = it.loaded.max(it.start + u64::from(latency) + u64::from(further_passes));
        }
        it
    }

    fn prefetch(&self, memory: &Memory, steps: &[Step]) {
        for &step in steps {
            if let Step::Read { line, .. } | Step::Write { line, .. } | Step::Update { line, .. } =
                step
            {
                self.l1.prefetch(line);
                memory.prefetch(line, self.group);
            }
        }
    }

    #[inline(always)]
    fn line(&mut self, reach: &mut Reach<'_>, step: Step, it: &mut Passage) {
        match step {
            Step::Read { line, mask, uses_l1 } => {
                let ready = self.read(reach, Sectors { line, mask }, uses_l1, &mut it.start);
                it.loaded = it.loaded.max(ready);
            }
            Step::Write { line, mask, bytes, stays_in_l1 } => {
                reach.tally.l1.store_sectors += u64::from(count(mask));
                if stays_in_l1 {
                    let (way, _) = self.l1.touch(line);
                    self.l1.line(way).validate(mask);
                }
                let request =
                    self.send(reach.timing, Sectors { line, mask }, self.write, &mut it.start);
                it.written = it.written.max(self.expect(reach.memory.write(request, bytes)));
            }
            Step::Update { line, mask, repeats, is_float } => {
                let request =
                    self.send(reach.timing, Sectors { line, mask }, self.write, &mut it.start);
                let done = self.expect(reach.memory.update(request, repeats, is_float));
                (it.loaded, it.written) = (it.loaded.max(done), it.written.max(done));
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn read(
        &mut self,
        reach: &mut Reach<'_>,
        sectors: Sectors,
        uses_l1: bool,
        now: &mut u64,
    ) -> u64 {
        let counters = &mut reach.tally.l1;
        counters.load_sectors += u64::from(sectors.count());
        if !uses_l1 {
            return self.read_l2(reach, sectors, now);
        }
        let (way, _) = self.l1.touch(sectors.line);
        let mut line = self.l1.line(way);
        let (ready, missing) = (line.ready(sectors.mask, *now), sectors.mask & !line.valid());
        counters.load_hit_sectors += u64::from(sectors.count() - count(missing));
        if missing == 0 {
            return ready;
        }
        reach.memory.prefetch(sectors.line, self.group);
        self.passes.take(*now, self.fill);
        let arrival = self.read_l2(reach, Sectors { mask: missing, ..sectors }, now);
        self.l1.line(way).fill(missing, *now, arrival);
        ready.max(arrival)
    }

    fn read_l2(&mut self, reach: &mut Reach<'_>, sectors: Sectors, now: &mut u64) -> u64 {
        let request = self.send(reach.timing, sectors, Interval::default(), now);
        let ready = self.receive(reach, request);
        self.expect(ready)
    }

    fn receive(&mut self, reach: &mut Reach<'_>, request: Request) -> u64 {
        let turn = self.replies.take(request.sent, self.read.times(request.sectors.count()));
        reach.memory.read(request).max(turn + u64::from(reach.timing.l2.latency))
    }

    /// Sends a request, holding up the pipeline until there is room for another in flight.
    fn send(
        &mut self,
        timing: &Timing,
        sectors: Sectors,
        each: Interval,
        now: &mut u64,
    ) -> Request {
        if self.in_flight.len() >= timing.l1.miss_entries as usize {
            *now = self.in_flight.pop_front().unwrap_or(0).max(*now);
            self.passes.hold_until(*now);
        }
        self.request(sectors, each, *now)
    }

    fn request(&mut self, sectors: Sectors, each: Interval, now: u64) -> Request {
        // Its first request waits for its address to be translated.
        self.requests.hold_until(now + std::mem::take(&mut self.cold_latency));
        let sent = self.requests.take(now, each.times(sectors.count()).max(self.request));
        Request { sectors, group: self.group, sent }
    }

    fn expect(&mut self, answer: u64) -> u64 {
        self.in_flight.push_back(answer);
        answer
    }

    /// One line of a bulk copy, which has an engine of its own. Gives when it has been copied.
    pub fn copy_line(&mut self, reach: &mut Reach<'_>, step: Step, now: u64) -> u64 {
        match step {
            Step::Read { line, mask, .. } => {
                let request = self.request(Sectors { line, mask }, Interval::default(), now);
                self.receive(reach, request)
            }
            Step::Write { line, mask, bytes, .. } => {
                let request = self.request(Sectors { line, mask }, self.write, now);
                reach.memory.write(request, bytes)
            }
            _ => now,
        }
    }

    /// When everything that has been sent has left.
    pub fn sent_at(&self) -> u64 {
        self.requests.free_at()
    }
}
