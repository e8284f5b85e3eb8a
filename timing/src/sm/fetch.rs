//! A multiprocessor's caches of what kernels cannot write: instructions and constants.

use warplift_gpu::timing::CoreTiming;

use crate::program::LINE_INSTRUCTIONS;

const LINE_BYTES: u32 = 128;

/// How many lines the prefetcher gets ahead while warps wait for something else.
const DEPTH: u64 = 4;

const CONSTANT_LINE_BYTES: u32 = 64;

/// It has a prefetcher that follows straight-line code.
pub(super) struct InstructionCache {
    /// Directly mapped: each place's line, and when that arrives.
    lines: Vec<(u32, u64)>,
}

impl InstructionCache {
    pub fn new(timing: &CoreTiming, instructions: u32) -> InstructionCache {
        let lines =
            (timing.instruction_cache_bytes / LINE_BYTES).min(instructions / LINE_INSTRUCTIONS + 1);
        InstructionCache { lines: vec![(u32::MAX, 0); lines as usize] }
    }

    fn place(&self, line: u32) -> usize {
        let line = line as usize;
        if line < self.lines.len() { line } else { line % self.lines.len() }
    }

    /// When an instruction that is wanted now is there.
    #[inline]
    pub fn fetch(&mut self, timing: &CoreTiming, address: u32, now: u64) -> u64 {
        let line = address / LINE_INSTRUCTIONS;
        let place = self.place(line);
        if self.lines[place].0 != line {
            let interval = u64::from(timing.fetch_interval);
            let ready = match line.checked_sub(1).map(|it| (it, self.lines[self.place(it)])) {
                // The launch has waited for the first.
                None => now,
                Some((wanted, (found, ready))) if found == wanted => {
                    ready.max(now.saturating_sub(DEPTH * interval)) + interval
                }
                Some(_) => now + u64::from(timing.fetch_latency),
            };
            self.lines[place] = (line, ready);
        }
        self.lines[place].1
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
