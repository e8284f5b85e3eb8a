//! A multiprocessor's instruction cache, with a prefetcher that follows straight-line code.

use warplift_gpu::timing::CoreTiming;

pub(super) const LINE_INSTRUCTIONS: u32 = 8;
const LINE_BYTES: u32 = 128;

/// How many lines the prefetcher gets ahead while warps wait for something else.
const DEPTH: u64 = 4;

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
