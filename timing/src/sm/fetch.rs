//! A multiprocessor's caches of what kernels cannot write: instructions and constants.

use warplift_gpu::timing::CoreTiming;

use crate::program::LINE_INSTRUCTIONS;

const LINE_BYTES: u32 = 128;

/// How many lines the prefetcher gets ahead while warps wait for something else.
const DEPTH: u64 = 4;

const CONSTANT_LINE_BYTES: u32 = 64;

/// It has a prefetcher that follows straight-line code.
pub(super) struct InstructionCache {
    /// When each of the kernel's lines arrives, after an entry that is always zero.
    arrivals: Box<[u64]>,
    /// It is directly mapped, with this many places.
    places: usize,
}

const ABSENT: u64 = u64::MAX;

impl InstructionCache {
    pub fn new(timing: &CoreTiming, instructions: u32) -> InstructionCache {
        let lines = (0..=instructions / LINE_INSTRUCTIONS).map(|_| ABSENT);
        let places = (timing.instruction_cache_bytes / LINE_BYTES) as usize;
        InstructionCache { arrivals: [0].into_iter().chain(lines).collect(), places }
    }

    /// Whether a line, counted from 1, is there by a cycle. So is line 0.
    #[inline(always)]
    pub fn has(&self, line: u32, cycle: u64) -> bool {
        self.arrivals[line as usize] <= cycle
    }

    /// When a line that is wanted now is there.
    #[cold]
    pub fn fetch(&mut self, timing: &CoreTiming, line: u32, now: u64) -> u64 {
        let (line, interval) = (line as usize, u64::from(timing.fetch_interval));
        if self.arrivals[line] == ABSENT {
            let ready = match self.arrivals[line - 1] {
                // The launch has waited for the first.
                _ if line == 1 => now,
                ABSENT => now + u64::from(timing.fetch_latency),
                ready => ready.max(now.saturating_sub(DEPTH * interval)) + interval,
            };
            let rivals = &mut self.arrivals[1 + (line - 1) % self.places..];
            rivals.iter_mut().step_by(self.places).for_each(|it| *it = ABSENT);
            self.arrivals[line] = ready;
        }
        self.arrivals[line]
    }
}

pub(super) struct ConstantCache {
    /// As in the instruction cache.
    lines: Vec<(u32, u64)>,
}

impl ConstantCache {
    pub fn new(timing: &CoreTiming) -> ConstantCache {
        let lines = timing.constant_cache_bytes / CONSTANT_LINE_BYTES;
        ConstantCache { lines: vec![(u32::MAX, 0); lines as usize] }
    }

    /// When a constant that is wanted now is there.
    pub fn fetch(&mut self, timing: &CoreTiming, address: u32, now: u64) -> u64 {
        let line = address / CONSTANT_LINE_BYTES;
        let place = line as usize % self.lines.len();
        if self.lines[place].0 != line {
            self.lines[place] = (line, now + u64::from(timing.constant_miss_latency));
        }
        self.lines[place].1
    }
}
