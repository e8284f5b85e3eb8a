//! Managed memory. The host and kernels use the same pages, so advice and prefetches move nothing,
//! and are only remembered for the program to ask about.

use warplift_device::{MemoryKind, Ordering};

use super::location::{HOST_DEVICE, Location, NO_DEVICE, Place};
use super::memory::allocate_kind;
use super::pointer;
use super::prelude::*;
use super::stream::StreamHandle;

const PAGE_BYTES: u64 = 4096;

const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
const ATTACH_SINGLE: u32 = 4;

/// What the program has said about one page.
#[derive(Clone, Copy, Default)]
pub(super) struct PageAdvice {
    is_read_mostly: bool,
    preferred: Option<Place>,
    last_prefetch: Option<Place>,
    /// The [`bit`] of each place that uses it.
    accessed_by: u32,
}

fn bit(place: Place) -> u32 {
    1 << (Location::from(place).id - HOST_DEVICE)
}

/// Works on the advice for the pages that a range of managed memory touches.
fn with_pages<R>(
    call: Call,
    start: Address,
    bytes: u64,
    work: impl FnOnce(&mut [PageAdvice]) -> R,
) -> Result<R> {
    let allocation = call.memory()?.find(start.0).filter(|found| found.kind == MemoryKind::Managed);
    let allocation = allocation.ok_or(invalid("the address is not in managed memory"))?;
    ensure((1..=allocation.end() - start.0).contains(&bytes), "the range is empty or too long")?;
    let page = |address: u64| (address / PAGE_BYTES - allocation.start / PAGE_BYTES) as usize;
    Ok(pointer::with_notes(&allocation, |notes| {
        notes.pages.resize(page(allocation.end()) + 1, PageAdvice::default());
        work(&mut notes.pages[page(start.0)..=page(start.0 + bytes - 1)])
    }))
}

#[entry(cudaMallocManaged, cuMemAllocManaged)]
fn allocate(call: Call, out: Out<Address>, bytes: u64, flags: u32) -> Result {
    ensure(matches!(flags, ATTACH_GLOBAL | ATTACH_HOST), "attach it globally or to the host")?;
    out.set_with(|| allocate_kind(call, bytes, MemoryKind::Managed))
}

#[entry(cudaStreamAttachMemAsync, cuStreamAttachMemAsync, ptsz)]
fn attach(call: Call, stream: StreamHandle, start: Address, bytes: u64, flags: u32) -> Result {
    ensure(matches!(flags, ATTACH_GLOBAL | ATTACH_HOST | ATTACH_SINGLE), "a flag is unknown")?;
    let is_legacy = call.stream(stream)?.ordering() == Ordering::Legacy;
    ensure(!(is_legacy && flags == ATTACH_SINGLE), "the legacy stream cannot have it alone")?;
    with_pages(call, start, bytes.max(1), |_| ())
}

#[entry(cudaMemAdvise_cuda13, cudaMemAdvise_v2, cuMemAdvise_v2)]
fn advise(call: Call, start: Address, bytes: u64, advice: u32, location: Location) -> Result {
    let place =
        || location.place(call).map_err(|error| Error::new(Status::INVALID_VALUE, error.reason));
    let change = |change: &dyn Fn(&mut PageAdvice)| {
        with_pages(call, start, bytes, |pages| pages.iter_mut().for_each(change))
    };
    // Each odd number sets something, and the next one unsets it.
    let is_set = advice % 2 == 1;
    match advice {
        1 | 2 => change(&|page| page.is_read_mostly = is_set),
        3 => place().and_then(|place| change(&|page| page.preferred = Some(place))),
        4 => change(&|page| page.preferred = None),
        5 => place().and_then(|place| change(&|page| page.accessed_by |= bit(place))),
        6 => place().and_then(|place| change(&|page| page.accessed_by &= !bit(place))),
        _ => Err(invalid("there is no such advice")),
    }
}

#[entry(cuMemAdvise, cudaMemAdvise_cuda12)]
fn advise_by_number(
    call: Call,
    start: Address,
    bytes: u64,
    advice: u32,
    device: Ordinal,
) -> Result {
    advise(call, start, bytes, advice, Location::numbered(device))
}

#[entry(cudaMemPrefetchAsync_cuda13, cudaMemPrefetchAsync_v2, cuMemPrefetchAsync_v2, ptsz)]
fn prefetch(
    call: Call,
    start: Address,
    bytes: u64,
    to: Location,
    flags: u32,
    stream: StreamHandle,
) -> Result {
    known_flags(flags, 0)?;
    call.stream(stream)?;
    let place = Some(to.place(call)?);
    with_pages(call, start, bytes, |pages| {
        pages.iter_mut().for_each(|page| page.last_prefetch = place)
    })
}

#[entry(cuMemPrefetchAsync, cudaMemPrefetchAsync_cuda12, ptsz)]
fn prefetch_by_number(
    call: Call,
    start: Address,
    bytes: u64,
    to: Ordinal,
    stream: StreamHandle,
) -> Result {
    prefetch(call, start, bytes, Location::numbered(to), 0, stream)
}

/// Each location is for the ranges from its index up to the next location's.
#[entry(
    cudaMemPrefetchBatchAsync,
    cudaMemDiscardAndPrefetchBatchAsync,
    cuMemPrefetchBatchAsync,
    cuMemDiscardAndPrefetchBatchAsync,
    ptsz
)]
fn prefetch_batch(
    call: Call,
    starts: In<Address>,
    sizes: In<u64>,
    count: usize,
    locations: In<Location>,
    first_range_of_each: In<usize>,
    location_count: usize,
    flags: u64,
    stream: StreamHandle,
) -> Result {
    discard_batch(call, starts, sizes, count, flags, stream)?;
    let firsts = first_range_of_each.array(location_count)?;
    ensure(firsts.first() == Some(&0) && firsts.is_sorted(), "the indices must rise from zero")?;
    let (starts, sizes) = (starts.array(count)?, sizes.array(count)?);
    (0..count).try_for_each(|range| {
        let to = locations.array(location_count)?[firsts.partition_point(|&it| it <= range) - 1];
        prefetch(call, starts[range], sizes[range], to, 0, stream)
    })
}

/// What is discarded may have any contents afterwards, so it may keep those that it has.
#[entry(cudaMemDiscardBatchAsync, cuMemDiscardBatchAsync, ptsz)]
fn discard_batch(
    call: Call,
    starts: In<Address>,
    sizes: In<u64>,
    count: usize,
    flags: u64,
    stream: StreamHandle,
) -> Result {
    known_flags(flags, 0).and(call.stream(stream))?;
    let mut ranges = starts.array(count)?.iter().zip(sizes.array(count)?);
    ranges.try_for_each(|(&start, &bytes)| with_pages(call, start, bytes, |_| ()))
}

#[entry(cudaMemRangeGetAttribute, cuMemRangeGetAttribute)]
fn range_attribute(
    call: Call,
    out: Out<i32>,
    out_bytes: usize,
    which: u32,
    start: Address,
    bytes: u64,
) -> Result {
    const READ_MOSTLY: u32 = 1;
    const PREFERRED: u32 = 2;
    const ACCESSED_BY: u32 = 3;
    const LAST_PREFETCH: u32 = 4;
    const PREFERRED_TYPE: u32 = 5;
    const PREFERRED_ID: u32 = 6;
    const LAST_PREFETCH_TYPE: u32 = 7;
    const LAST_PREFETCH_ID: u32 = 8;

    let common = with_pages(call, start, bytes, |pages| pages.iter().copied().reduce(in_common))?;
    let common = common.unwrap_or_default();
    let number = |place: Option<Place>| place.map_or(NO_DEVICE, |place| Location::from(place).id);
    let kind = |place: Option<Place>| place.map_or(0, |place| Location::from(place).kind as i32);
    let count = out_bytes / size_of::<i32>();
    let is_list = which == ACCESSED_BY && count > 0 && out_bytes.is_multiple_of(size_of::<i32>());
    ensure(is_list || out_bytes == size_of::<i32>(), "the result has the wrong size")?;
    match which {
        READ_MOSTLY => out.set(common.is_read_mostly.into()),
        PREFERRED | PREFERRED_ID => out.set(number(common.preferred)),
        PREFERRED_TYPE => out.set(kind(common.preferred)),
        LAST_PREFETCH | LAST_PREFETCH_ID => out.set(number(common.last_prefetch)),
        LAST_PREFETCH_TYPE => out.set(kind(common.last_prefetch)),
        ACCESSED_BY => {
            let devices = call.devices()?.iter().map(|device| Place::Device(device.id()));
            let places = devices.chain([Place::Host]);
            let users = places.filter(|&place| common.accessed_by & bit(place) != 0).map(Some);
            out.set_all(users.chain(std::iter::repeat(None)).take(count).map(number))
        }
        _ => Err(invalid("there is no such attribute")),
    }
}

fn in_common(a: PageAdvice, b: PageAdvice) -> PageAdvice {
    PageAdvice {
        is_read_mostly: a.is_read_mostly && b.is_read_mostly,
        preferred: a.preferred.filter(|_| a.preferred == b.preferred),
        last_prefetch: a.last_prefetch.filter(|_| a.last_prefetch == b.last_prefetch),
        accessed_by: a.accessed_by & b.accessed_by,
    }
}

#[entry(cudaMemRangeGetAttributes, cuMemRangeGetAttributes)]
fn range_attributes(
    call: Call,
    outs: In<Out<i32>>,
    sizes: In<usize>,
    which: In<u32>,
    count: usize,
    start: Address,
    bytes: u64,
) -> Result {
    let (outs, sizes, which) = (outs.array(count)?, sizes.array(count)?, which.array(count)?);
    (0..count).try_for_each(|i| range_attribute(call, outs[i], sizes[i], which[i], start, bytes))
}
