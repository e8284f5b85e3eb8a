//! How many blocks of a kernel fit on one multiprocessor.

use crate::{Attribute, Gpu};

/// What one block takes from a multiprocessor.
#[derive(Clone, Copy, Debug)]
pub struct BlockNeeds {
    /// Its threads, at least one.
    pub threads: u32,
    /// The registers of each thread.
    pub registers: u32,
    /// Its static and dynamic shared memory together.
    pub shared_bytes: u64,
}

impl Gpu {
    /// How many such blocks one multiprocessor holds at once. Zero if a block is too large.
    pub fn blocks_per_multiprocessor(&self, needs: BlockNeeds) -> u32 {
        use Attribute::*;
        if needs.threads > self.limit(MaxThreadsPerBlock)
            || needs.shared_bytes > self.limit(MaxSharedMemoryPerBlockOptin).into()
        {
            return 0;
        }
        let units = self.allocation;
        let warp_size = self.limit(WarpSize);
        let warps = needs.threads.div_ceil(warp_size).max(1);
        let by_threads = self.limit(MaxThreadsPerMultiprocessor) / warp_size / warps;

        let by_registers = self.threads_with_registers(needs.registers) / warp_size / warps;

        let shared_bytes = (needs.shared_bytes as u32 + self.limit(ReservedSharedMemoryPerBlock))
            .next_multiple_of(units.shared_bytes.get());
        let by_shared = self.limit(MaxSharedMemoryPerMultiprocessor) / shared_bytes.max(1);

        by_threads.min(by_registers).min(by_shared).min(self.limit(MaxBlocksPerMultiprocessor))
    }

    /// How many threads one multiprocessor has registers for, if each needs this many.
    pub fn threads_with_registers(&self, registers: u32) -> u32 {
        let (units, warp_size) = (self.allocation, self.limit(Attribute::WarpSize));
        // A warp's registers all come from the one sub-core that runs it.
        let of_warp =
            registers.max(1).saturating_mul(warp_size).div_ceil(units.warp_registers.get());
        let of_sub_core = self.limit(Attribute::MaxRegistersPerMultiprocessor) / units.sub_cores;
        of_sub_core / units.warp_registers / of_warp * units.sub_cores.get() * warp_size
    }

    /// The largest block size up to `max_threads` that keeps the most threads resident, and its
    /// blocks per multiprocessor. `blocks_of` gives the latter for one size.
    pub fn best_block_size(
        &self,
        max_threads: u32,
        mut blocks_of: impl FnMut(u32) -> u32,
    ) -> Option<(u32, u32)> {
        let warp_size = self.limit(Attribute::WarpSize);
        (1..=max_threads.div_ceil(warp_size))
            .map(|warps| (warps * warp_size).min(max_threads))
            .map(|threads| (threads, blocks_of(threads)))
            .filter(|&(_, blocks)| blocks > 0)
            .max_by_key(|&(threads, blocks)| threads * blocks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(threads: u32, registers: u32, shared_bytes: u64) -> u32 {
        Gpu::h100().blocks_per_multiprocessor(BlockNeeds { threads, registers, shared_bytes })
    }

    #[test]
    fn threads_and_shared_memory_limit_blocks_as_on_an_h100() {
        for (threads, shared_bytes, recorded) in [
            (1, 0, 32),
            (65, 0, 21),
            (672, 0, 3),
            (673, 0, 2),
            (1025, 0, 0),
            (32, 6272, 32),
            (32, 6273, 31),
            (32, 45568, 5),
            (32, 45569, 4),
            (128, 232448, 1),
            (128, 232449, 0),
        ] {
            assert_eq!(blocks(threads, 16, shared_bytes), recorded, "{threads}, {shared_bytes}");
        }
    }

    #[test]
    fn registers_limit_blocks_in_units_of_256_a_warp() {
        // 65,536 registers hold 64 warps at 32 a thread, 48 at 33 (rounded to 40), and 32 at 64.
        assert_eq!([32, 33, 64].map(|registers| blocks(256, registers, 0)), [8, 6, 4]);
        assert_eq!(blocks(1024, 65, 0), 0);
    }

    #[test]
    fn the_best_block_size_is_the_one_an_h100_suggests() {
        for (limit, recorded) in [(1024, (1024, 2)), (700, (512, 4)), (100, (64, 32))] {
            let best = Gpu::h100().best_block_size(limit, |threads| blocks(threads, 16, 0));
            assert_eq!(best, Some(recorded), "at most {limit} threads");
        }
    }
}
