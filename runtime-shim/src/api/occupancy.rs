//! The occupancy calculators.

use warplift_gpu::Attribute::MultiprocessorCount;

use super::function::FunctionHandle;
use super::launch::Config;
use super::prelude::*;

/// Global loads are cached in L1 or not whatever the occupancy, so this changes no answer.
const DISABLE_CACHING_OVERRIDE: u32 = 1;

fn count(value: i32) -> Result<u32> {
    u32::try_from(value).map_err(|_| invalid("a count is negative"))
}

#[entry(cudaOccupancyMaxActiveBlocksPerMultiprocessor, cuOccupancyMaxActiveBlocksPerMultiprocessor)]
fn blocks(
    call: Call,
    out: Out<u32>,
    function: FunctionHandle,
    threads: i32,
    shared_bytes: u64,
) -> Result {
    out.set(call.function(function)?.blocks_per_multiprocessor(
        call.gpu()?,
        count(threads)?,
        shared_bytes,
    )?)
}

#[entry(
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
)]
fn blocks_with_flags(
    call: Call,
    out: Out<u32>,
    function: FunctionHandle,
    threads: i32,
    shared_bytes: u64,
    flags: u32,
) -> Result {
    known_flags(flags, DISABLE_CACHING_OVERRIDE)?;
    blocks(call, out, function, threads, shared_bytes)
}

#[entry(cudaOccupancyAvailableDynamicSMemPerBlock, cuOccupancyAvailableDynamicSMemPerBlock)]
fn available_shared(
    call: Call,
    out: Out<u64>,
    function: FunctionHandle,
    blocks: i32,
    threads: i32,
) -> Result {
    let function = call.function(function)?;
    out.set(
        function
            .available_dynamic_shared_bytes(call.gpu()?, count(blocks)?, count(threads)?)?
            .into(),
    )
}

/// The dynamic shared memory that a block of so many threads needs.
type SharedBytesFn = Option<extern "C" fn(i32) -> u64>;

#[entry(cuOccupancyMaxPotentialBlockSize)]
fn best_block(
    call: Call,
    grid: Out<u32>,
    block: Out<u32>,
    function: FunctionHandle,
    shared_bytes_for: SharedBytesFn,
    shared_bytes: u64,
    limit: i32,
) -> Result {
    let (gpu, function) = (call.gpu()?, call.function(function)?);
    function.static_shared_bytes()?;
    let limit = if limit == 0 { u32::MAX } else { count(limit)? };
    let best = gpu.best_block_size(limit.min(function.max_threads(gpu)), |threads| {
        let bytes = shared_bytes_for.map_or(shared_bytes, |ask| ask(threads.cast_signed()));
        function.blocks_per_multiprocessor(gpu, threads, bytes).unwrap_or(0)
    });
    let (threads, blocks) = best.unwrap_or_default();
    grid.set(blocks * gpu.limit(MultiprocessorCount))?;
    block.set(threads)
}

#[entry(cuOccupancyMaxPotentialBlockSizeWithFlags)]
fn best_block_with_flags(
    call: Call,
    grid: Out<u32>,
    block: Out<u32>,
    function: FunctionHandle,
    shared_bytes_for: SharedBytesFn,
    shared_bytes: u64,
    limit: i32,
    flags: u32,
) -> Result {
    known_flags(flags, DISABLE_CACHING_OVERRIDE)?;
    best_block(call, grid, block, function, shared_bytes_for, shared_bytes, limit)
}

#[entry(cudaOccupancyMaxPotentialClusterSize, cuOccupancyMaxPotentialClusterSize)]
fn largest_cluster(
    call: Call,
    out: Out<u32>,
    function: FunctionHandle,
    config: In<Config>,
) -> Result {
    config.get()?.read(call)?;
    out.set(call.function(function)?.max_cluster_blocks(call.gpu()?)?)
}

/// An upper bound: a real chip's multiprocessors come in uneven groups, which clusters cannot span.
#[entry(cudaOccupancyMaxActiveClusters, cuOccupancyMaxActiveClusters)]
fn clusters(call: Call, out: Out<u32>, function: FunctionHandle, config: In<Config>) -> Result {
    let (gpu, function) = (call.gpu()?, call.function(function)?);
    let shape = config.get()?.read(call)?.shape;
    let cluster = function
        .cluster(gpu, shape.cluster)?
        .ok_or(invalid("the configuration has no cluster size"))?;
    function.check_cluster(gpu, shape.grid, cluster)?;
    let threads = warplift_device::block_threads(gpu, shape.block)?;
    let blocks = function.blocks_per_multiprocessor(gpu, threads, shape.dynamic_shared_bytes)?;
    out.set(blocks * gpu.limit(MultiprocessorCount) / cluster.iter().product::<u32>())
}
