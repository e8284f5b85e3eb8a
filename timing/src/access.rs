//! From a warp's addresses to what the hardware does about them: passes over the banks, and
//! requests for the sectors of lines.

use warplift_events::WARP_SIZE;
pub(crate) use warplift_gpu::timing::SECTOR_BYTES;
use warplift_ir::Space;

use crate::footprint::{Footprint, Footprints, Touch};
use crate::program::{Atomic, Site, Usage};
use crate::tally::AccessCounters;

pub(crate) const LINE_BYTES: u64 = 128;

/// L1 looks up this many lines in a cycle, if they are in different banks of its tags.
const TAG_BANKS: usize = 4;

/// A store of more lines than this has left L1 before its warp's next can join it.
const MAX_MERGING_LINES: usize = 8;

/// Each round of a retried atomic is a load and a compare-and-swap, which is two passes.
pub(crate) const RETRY_PASSES: u32 = 3;

/// The number of a line, and a set of its sectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sectors {
    pub line: u32,
    pub mask: u8,
}

/// The size of a set of a line's sectors, from a table, since `popcnt` is not in the baseline.
#[inline]
pub(crate) fn count(mask: u8) -> u32 {
    (0x4332_3221_3221_2110_u64 >> (4 * (mask & 0xf)) & 0xf) as u32
}

impl Sectors {
    pub fn count(self) -> u32 {
        count(self.mask)
    }

    pub fn covers(self, other: Sectors) -> bool {
        self.line == other.line && other.mask & !self.mask == 0
    }

    /// The lines of a run of bytes.
    pub fn of_span(address: u64, bytes: u64) -> impl Iterator<Item = Sectors> {
        let (first, end) = (address / SECTOR_BYTES, (address + bytes).div_ceil(SECTOR_BYTES));
        (first / 4..end.div_ceil(4)).map(move |line| {
            let [low, high] = [first, end].map(|sector| sector.saturating_sub(4 * line).min(4));
            Sectors { line: line as u32, mask: (1 << high) - (1 << low) }
        })
    }
}

/// One step of a memory instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Passes over shared memory.
    Shared {
        passes: u8,
    },
    /// The same for an atomic that must be retried, with the row that it contends for.
    Retried {
        passes: u8,
        rounds: u8,
        row: u16,
    },
    /// What goes to the shared memory of other blocks: sectors, or the lanes of an atomic.
    Remote {
        packets: u8,
        is_atomic: bool,
    },
    /// Passes through L1, for the lines that follow.
    Lookup {
        passes: u8,
    },
    Read {
        line: u32,
        mask: u8,
        uses_l1: bool,
    },
    /// `bytes` is how much of each sector is written, on average.
    Write {
        line: u32,
        mask: u8,
        bytes: u8,
        stays_in_l1: bool,
    },
    /// `repeats` counts the further passes that lanes with one address need.
    Update {
        line: u32,
        mask: u8,
        repeats: u8,
        is_float: bool,
    },
    Constants {
        addresses: u8,
        first: u32,
    },
    Mbarrier {
        object: u32,
    },
    /// A bulk copy completes on an `mbarrier`, having brought so many lines to it.
    Signal {
        object: u32,
        lines: u16,
    },
    Sleep {
        nanoseconds: u32,
    },
}

pub(crate) fn members(mut lanes: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then_some(lanes.trailing_zeros() as usize % WARP_SIZE)?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

/// The addresses of one instruction.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub site: Site,
    pub lanes: u32,
    pub addresses: &'a [u64; WARP_SIZE],
}

impl Access<'_> {
    /// `local_line` is the line at which the warp's local memory starts.
    pub fn digest(
        self,
        space: Space,
        local_line: u32,
        steps: &mut Vec<Step>,
        footprints: &mut Footprints,
        counters: &mut AccessCounters,
    ) {
        let first = self.addresses[self.lanes.trailing_zeros() as usize % WARP_SIZE];
        match (space, self.site.usage) {
            (_, Usage::Mbarrier) => steps.push(Step::Mbarrier { object: first as u32 }),
            (Space::Global, _) => {
                let (footprint, first_line) = footprints.of(self, space);
                self.global(footprint, first_line, steps, counters);
            }
            (Space::Local, _) => self.local(local_line, steps),
            (Space::Cluster, Usage::Atomic(_)) => {
                steps.push(Step::Remote { packets: self.lanes.count_ones() as u8, is_atomic: true })
            }
            (Space::Cluster, _) => {
                steps.push(Step::Remote { packets: self.distinct(SECTOR_BYTES), is_atomic: false })
            }
            (Space::Shared, Usage::Atomic(Atomic::Float)) => {
                let (passes, rounds) =
                    (footprints.of(self, space).0.passes, self.most_with_one_address(self.lanes));
                let retries = u32::from(passes) * u32::from(rounds) - 1;
                counters.bank_conflicts += u64::from(RETRY_PASSES * retries);
                steps.push(Step::Retried { passes, rounds, row: (first / LINE_BYTES) as u16 });
            }
            (Space::Shared, _) => {
                let &Footprint { passes, conflicts, .. } = footprints.of(self, space).0;
                counters.bank_conflicts += u64::from(conflicts);
                steps.push(Step::Shared { passes });
            }
            _ => steps.push(Step::Constants { addresses: self.distinct(1), first: first as u32 }),
        }
    }

    /// How many different cells of so many bytes it touches.
    #[inline(always)]
    fn distinct(self, bytes: u64) -> u8 {
        let (mut rest, mut cells) = (self.lanes, 0);
        while rest != 0 {
            (rest, cells) = (rest & !self.alike(rest, bytes), cells + 1);
        }
        cells
    }

    fn most_with_one_address(self, lanes: u32) -> u8 {
        let (mut rest, mut most) = (lanes, 0);
        while rest != 0 {
            let same = self.alike(rest, 1);
            (rest, most) = (rest & !same, most.max(same.count_ones()));
        }
        most as u8
    }

    /// Those of some lanes that are in the same cell, of so many bytes, as the first of them.
    #[inline(always)]
    fn alike(self, lanes: u32, bytes: u64) -> u32 {
        let cell = |lane: usize| self.addresses[lane] / bytes;
        let first = cell(lanes.trailing_zeros() as usize % WARP_SIZE);
        members(lanes).fold(0, |same, lane| same | u32::from(cell(lane) == first) << lane)
    }

    fn global(
        self,
        footprint: &Footprint,
        first_line: u32,
        steps: &mut Vec<Step>,
        counters: &mut AccessCounters,
    ) {
        counters.sectors += u64::from(footprint.sectors);
        counters.needed_sectors += u64::from(footprint.needed_sectors);
        let lines = || footprint.lines(first_line);
        let mut tags = [0; TAG_BANKS];
        if lines().len() > 1 {
            lines().for_each(|it| tags[tag_bank(it.line)] += 1);
        }
        steps.push(Step::Lookup { passes: tags.into_iter().fold(footprint.passes, u8::max) });
        let merges = lines().len() <= MAX_MERGING_LINES;
        if merges && self.site.usage == (Usage::Write { bytes: 0 }) {
            return;
        }
        steps.extend(lines().map(|Touch { line, mask, lanes }| match self.site.usage {
            Usage::Write { bytes } if merges => write(line, mask, lanes, bytes, false),
            Usage::Write { .. } | Usage::Rows { writes: true } => {
                write(line, mask, lanes, self.site.bytes, false)
            }
            Usage::Atomic(kind) => {
                let is_simple = kind == Atomic::Combined || lanes.is_power_of_two();
                let repeats = if is_simple { 0 } else { self.most_with_one_address(lanes) - 1 };
                Step::Update { line, mask, repeats, is_float: kind == Atomic::Float }
            }
            Usage::Copy => Step::Read { line, mask, uses_l1: self.site.bytes < 16 },
            usage => Step::Read { line, mask, uses_l1: usage != Usage::ReadPastL1 },
        }));
    }

    /// The lanes' words are interleaved, so each word of a frame is a line, and each lane a bank.
    fn local(self, first_line: u32, steps: &mut Vec<Step>) {
        let words = u32::from(self.site.bytes).div_ceil(4);
        let (lookup, mut rest) = (steps.len(), self.lanes);
        steps.push(Step::Lookup { passes: 0 });
        while rest != 0 {
            let word = self.addresses[rest.trailing_zeros() as usize] / 4;
            let lanes = self.alike(rest, 4);
            let mask =
                lanes.to_be_bytes().into_iter().fold(0, |mask, it| mask << 1 | u8::from(it != 0));
            rest &= !lanes;
            let first = first_line.wrapping_add(word as u32);
            steps.extend((0..words).map(|word| first.wrapping_add(word)).map(|line| {
                match self.site.usage {
                    Usage::Write { .. } => write(line, mask, lanes, self.site.bytes.min(4), true),
                    _ => Step::Read { line, mask, uses_l1: true },
                }
            }));
        }
        let lines = steps.len() - lookup - 1;
        steps[lookup] =
            Step::Lookup { passes: lines.div_ceil(TAG_BANKS).max(words as usize) as u8 };
    }
}

fn write(line: u32, mask: u8, lanes: u32, lane_bytes: u8, stays_in_l1: bool) -> Step {
    let bytes = lanes.count_ones() * u32::from(lane_bytes) / count(mask);
    Step::Write { line, mask, bytes: bytes.min(SECTOR_BYTES as u32) as u8, stays_in_l1 }
}

/// Spreads any stride that is a power of two over the banks.
fn tag_bank(line: u32) -> usize {
    let folded = [16, 8, 4, 2].into_iter().fold(line, |bits, shift| bits ^ bits >> shift);
    folded as usize % TAG_BANKS
}
