//! Everything beyond a multiprocessor's port: the interconnect, sliced L2 and DRAM.
//!
//! A request is answered when it is made. It joins the queue of each resource on its way, and
//! takes its unloaded latency plus the longest of those waits. Multiprocessors take turns, each
//! for a short window of cycles, so all of a window's requests join queues as of its start.

pub(crate) mod cache;
pub(crate) mod deal;
mod dram;

use std::ops::Range;

use warplift_gpu::{Attribute, Gpu};

use crate::access::{LINE_BYTES, SECTOR_BYTES, Sectors, count};
use crate::counters::{DramCounters, L2Counters};
use crate::pace::{Interval, Pace};
use cache::{Cache, Evicted, Way};
use deal::{Places, scramble};
use dram::{Direction, Dram};

/// The lines that lie together in one slice, and in one partition.
const SLICE_LINES: u32 = 2;
const PARTITION_LINES: u32 = 32;

/// What is asked of L2, and by whom.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub sectors: Sectors,
    /// The group of the multiprocessor.
    pub group: usize,
    pub sent: u64,
}

struct Partition {
    cache: Cache,
    slices: Vec<Pace>,
}

/// Multiprocessors that share a port of the interconnect.
#[derive(Clone)]
struct Group {
    port: Pace,
    /// The partition that it is joined to.
    near: usize,
    /// Recent reads, and when each is answered.
    in_flight: Vec<(Sectors, u64)>,
}

struct Intervals {
    group_read: Interval,
    request: Interval,
    read: Interval,
    fill: Interval,
    write_request: Interval,
    write: Interval,
    partial_write: Interval,
    atomic: Interval,
    float_atomic: Interval,
    write_traffic: Interval,
    atomic_traffic: Interval,
}

/// The mean busy cycles of each kind of resource.
pub(crate) struct Busy {
    pub interconnect: u64,
    pub l2: u64,
    pub writes: u64,
    pub dram: u64,
}

pub(crate) struct Memory {
    groups: Vec<Group>,
    partitions: Vec<Partition>,
    homes: Places,
    slices: Places,
    /// Writes and atomics share one way to the partitions that own their lines.
    traffic: Pace,
    last_updated: u32,
    dram: Dram,
    intervals: Intervals,
    latency: u64,
    far_latency: u64,
    coalescing: u64,
    bytes: u64,
    /// The start of the window in which multiprocessors are now running.
    window: u64,
    pub l2_counters: L2Counters,
    pub dram_counters: DramCounters,
}

impl Memory {
    pub fn new(gpu: &Gpu) -> Memory {
        let (l2, interconnect) = (&gpu.timing.l2, &gpu.timing.interconnect);
        let bytes = u64::from(gpu.limit(Attribute::L2CacheSize));
        let partition = |_| Partition {
            cache: Cache::new(
                bytes / LINE_BYTES / u64::from(l2.partitions),
                l2.ways,
                l2.replacement,
            ),
            slices: vec![Pace::default(); (l2.slices / l2.partitions) as usize],
        };
        let in_flight =
            vec![(Sectors { line: 0, mask: 0 }, 0); interconnect.coalescer_entries as usize];
        let group = |index: u32| Group {
            port: Pace::default(),
            near: (index % l2.partitions) as usize,
            in_flight: in_flight.clone(),
        };
        Memory {
            groups: (0..interconnect.groups).map(group).collect(),
            partitions: (0..l2.partitions).map(partition).collect(),
            homes: Places::new(l2.partitions),
            slices: Places::new(l2.slices / l2.partitions),
            traffic: Pace::default(),
            last_updated: 0,
            dram: Dram::new(gpu),
            intervals: Intervals {
                group_read: Interval::of(interconnect.group_read_interval),
                request: Interval::of(l2.request_interval),
                read: Interval::of(l2.read_interval),
                fill: Interval::of(l2.fill_interval),
                write_request: Interval::of(l2.write_request_interval),
                write: Interval::of(l2.write_interval),
                partial_write: Interval::of(l2.partial_write_interval),
                atomic: Interval::of(l2.atomic_interval),
                float_atomic: Interval::of(l2.float_atomic_interval),
                write_traffic: Interval::of(l2.write_traffic_interval),
                atomic_traffic: Interval::of(l2.atomic_traffic_interval),
            },
            latency: l2.latency.into(),
            far_latency: l2.far_latency.into(),
            coalescing: interconnect.coalescer_cycles.into(),
            bytes,
            window: 0,
            l2_counters: L2Counters::default(),
            dram_counters: DramCounters::default(),
        }
    }

    /// Empties every queue, for a launch that is to owe nothing to the last but L2's contents.
    pub fn settle(&mut self) {
        for group in &mut self.groups {
            group.port = Pace::default();
            group.in_flight.iter_mut().for_each(|(sectors, _)| sectors.mask = 0);
        }
        self.partitions.iter_mut().for_each(|it| it.slices.fill(Pace::default()));
        self.traffic = Pace::default();
        self.dram.reset();
        (self.l2_counters, self.dram_counters) = Default::default();
    }

    pub fn open_window(&mut self, cycle: u64) {
        self.window = cycle;
        self.dram.advance(cycle);
    }

    pub fn window(&self) -> u64 {
        self.window
    }

    pub fn flush(&mut self) {
        self.partitions.iter_mut().for_each(|partition| partition.cache.clear());
    }

    /// Leaves in L2 what a copy engine has written, as far as it fits.
    pub fn preload(&mut self, addresses: Range<u64>) {
        let start = addresses.start.max(addresses.end.saturating_sub(self.bytes));
        for Sectors { line, mask } in Sectors::of_span(start, addresses.end - start) {
            let home = self.home(line);
            let cache = &mut self.partitions[home].cache;
            let (way, _) = cache.touch(line);
            cache.line(way).validate(mask);
        }
    }

    /// Leaves in L2 what a multiprocessor's access would, at no cost. Gives how many lines are new.
    pub fn warm(
        &mut self,
        Sectors { line, mask }: Sectors,
        multiprocessor: usize,
        writes: bool,
    ) -> u64 {
        let (near, home) = (self.groups[multiprocessor % self.groups.len()].near, self.home(line));
        let mut new_lines = 0;
        for partition in [near, home] {
            let cache = &mut self.partitions[partition].cache;
            let (way, evicted) = cache.touch(line);
            let mut line = cache.line(way);
            if !writes && mask & !line.valid() == 0 {
                break;
            }
            line.validate(mask);
            line.soil(if writes && partition == home { mask } else { 0 });
            new_lines += u64::from(evicted.is_some());
        }
        new_lines
    }

    /// How many lines L2 holds.
    pub fn lines(&self) -> u64 {
        self.bytes / LINE_BYTES
    }

    /// Asks the host to bring in what a group's request for a line will need.
    #[inline]
    pub fn prefetch(&self, line: u32, group: usize) {
        self.partitions[self.groups[group].near].cache.prefetch(line);
        self.partitions[self.home(line)].cache.prefetch(line);
    }

    pub fn take_busy(&mut self) -> Busy {
        fn mean<'a>(paces: impl Iterator<Item = &'a mut Pace>) -> u64 {
            let (sum, count) =
                paces.fold((0, 0), |(sum, count), it| (sum + it.take_busy(), count + 1));
            sum / count
        }
        Busy {
            interconnect: mean(self.groups.iter_mut().map(|group| &mut group.port)),
            l2: mean(self.partitions.iter_mut().flat_map(|partition| &mut partition.slices)),
            writes: self.traffic.take_busy(),
            dram: self.dram.take_busy(),
        }
    }

    fn home(&self, line: u32) -> usize {
        self.homes.deal(line / PARTITION_LINES)
    }

    fn near(&self, request: Request) -> usize {
        self.groups[request.group].near
    }

    #[inline]
    fn slice(&mut self, partition: usize, line: u32, interval: Interval) -> u64 {
        let slice = self.slices.deal(line / SLICE_LINES);
        self.partitions[partition].slices[slice].take(self.window, interval)
    }

    /// Gives the cycle in which the data is back at the multiprocessor.
    pub fn read(&mut self, request: Request) -> u64 {
        let Request { sectors, group, sent } = request;
        let group = &mut self.groups[group];
        let port = group.port.take(self.window, self.intervals.group_read.times(sectors.count()));
        let entry = (u64::from(scramble(sectors.line)) * group.in_flight.len() as u64) >> 32;
        if let Some(&(other, ready)) = group.in_flight.get(entry as usize)
            && other.covers(sectors)
            && ready + self.coalescing > sent
        {
            return ready.max(port.max(sent) + self.latency);
        }

        let interval = self.intervals.read.times(sectors.count()).max(self.intervals.request);
        let near = self.near(request);
        let start = self.slice(near, sectors.line, interval).max(sent);
        let (ready, missed, _) = self.fetch(near, sectors, start);
        self.l2_counters.read_sectors += u64::from(sectors.count());
        self.l2_counters.read_hit_sectors += u64::from(sectors.count() - count(missed));
        let ready = ready.max(port) + self.latency;
        if let Some(entry) = self.groups[request.group].in_flight.get_mut(entry as usize) {
            *entry = (sectors, ready);
        }
        ready
    }

    /// Brings sectors into a partition. Gives when they are there, those that DRAM supplied, and where.
    fn fetch(&mut self, partition: usize, sectors: Sectors, start: u64) -> (u64, u8, Way) {
        let cache = &mut self.partitions[partition].cache;
        let (way, evicted) = cache.touch(sectors.line);
        let mut line = cache.line(way);
        let ready = line.ready(sectors.mask, self.window).max(start);
        let missing = sectors.mask & !line.valid();
        if missing == 0 {
            return (ready, 0, way);
        }
        // DRAM gives two sectors at once.
        let paired = (missing | missing << 1 & 0b1010 | missing >> 1 & 0b0101) & !line.valid();
        self.write_back(evicted);
        self.slice(partition, sectors.line, self.intervals.fill.times(count(missing)));
        let home = self.home(sectors.line);
        let (mask, (arrival, missed)) = if home == partition {
            self.dram_counters.read_bytes += u64::from(count(paired)) * SECTOR_BYTES;
            let turn =
                self.dram.access(Sectors { mask: paired, ..sectors }, Direction::Read, self.window);
            (paired, (turn.max(start) + self.dram.latency, missing))
        } else {
            let sectors = Sectors { mask: missing, ..sectors };
            let turn = self.slice(home, sectors.line, self.intervals.read.times(sectors.count()));
            let (ready, missed, _) = self.fetch(home, sectors, turn.max(start));
            (missing, (ready + self.far_latency, missed))
        };
        self.partitions[partition].cache.line(way).fill(mask, start, arrival);
        (ready.max(arrival), missed, way)
    }

    /// Gives the cycle by which DRAM has room for a line that made way.
    fn write_back(&mut self, evicted: Option<Evicted>) -> u64 {
        let Some(Evicted { dirty, valid }) = evicted.filter(|it| it.dirty.mask != 0) else {
            return 0;
        };
        // A sector that is partly written must be read first, for its check bits.
        let partial = Sectors { mask: dirty.mask & !valid, ..dirty };
        if partial.mask != 0 {
            self.dram_counters.read_bytes += u64::from(partial.count()) * SECTOR_BYTES;
            self.dram.access(partial, Direction::Read, self.window);
        }
        self.dram_counters.write_bytes += u64::from(dirty.count()) * SECTOR_BYTES;
        self.dram.access(dirty, Direction::Write, self.window)
    }

    /// Writes `bytes` of each sector. Gives the cycle in which the writer hears that it is done.
    pub fn write(&mut self, request: Request, bytes: u8) -> u64 {
        let (sectors, intervals) = (request.sectors, &self.intervals);
        let each =
            if u64::from(bytes) < SECTOR_BYTES { intervals.partial_write } else { intervals.write };
        let interval = each.times(sectors.count()).max(intervals.write_request);
        let traffic = self.traffic.take(self.window, intervals.write_traffic);
        let (near, home) = (self.near(request), self.home(sectors.line));
        let start = self.slice(home, sectors.line, interval).max(traffic).max(request.sent);
        self.l2_counters.write_sectors += u64::from(sectors.count());
        start.max(self.store(request, bytes))
            + self.latency
            + if near == home { 0 } else { self.far_latency }
    }

    /// Puts written bytes in their own partition and the writer's. Gives when there is room.
    fn store(&mut self, request: Request, bytes: u8) -> u64 {
        let (sectors, mut room) = (request.sectors, 0);
        let (near, home) = (self.near(request), self.home(sectors.line));
        for partition in [Some(home), (near != home).then_some(near)].into_iter().flatten() {
            let cache = &mut self.partitions[partition].cache;
            let (way, evicted) = cache.touch(sectors.line);
            let mut line = cache.line(way);
            line.soil(if partition == home { sectors.mask } else { 0 });
            line.write(sectors.mask, bytes);
            room = self.write_back(evicted).max(room);
        }
        room
    }

    /// An atomic, which the line's own partition does. Gives the cycle in which its result is back.
    pub fn update(&mut self, request: Request, repeats: u8, is_float: bool) -> u64 {
        let (sectors, intervals) = (request.sectors, &self.intervals);
        let repeat = if is_float { intervals.float_atomic } else { intervals.atomic };
        // Additions of floating-point numbers to one line cannot overlap.
        let follows = std::mem::replace(&mut self.last_updated, sectors.line) == sectors.line;
        let first = if follows { repeat } else { intervals.atomic };
        let interval = first.plus(repeat.times(repeats.into())).times(sectors.count());
        let traffic =
            self.traffic.take(self.window, intervals.atomic_traffic.times(sectors.count()));
        let home = self.home(sectors.line);
        let start = self.slice(home, sectors.line, interval).max(traffic).max(request.sent);
        let (ready, _, way) = self.fetch(home, sectors, start);
        self.partitions[home].cache.line(way).soil(sectors.mask);
        self.l2_counters.atomic_sectors += u64::from(sectors.count());
        ready + self.latency + self.far_latency
    }
}
