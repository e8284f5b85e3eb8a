//! Groups a warp's addresses, so that the shadow is visited a row at a time.

use std::ops::Range;

use warplift_events::check::{Access, Effect};

use crate::memory::Run;
use crate::{WARP_SIZE, members};

/// Those of `lanes` whose whole access is within `range`.
#[inline(always)]
pub(super) fn lanes_within(access: &Access<'_>, lanes: u32, range: &Range<u64>) -> u32 {
    let Some(room) = (range.end - range.start).checked_sub(access.bytes.into()) else { return 0 };
    let is_within = |lane: usize| access.addresses[lane].wrapping_sub(range.start) <= room;
    lanes & (0..WARP_SIZE).fold(0, |set, lane| set | u32::from(is_within(lane)) << lane)
}

/// Visits the runs of some lanes, with offsets from `base`.
///
/// Of neighbours that read or update the very same bytes, the first and the last stand for all.
/// It gives those between them.
#[inline(always)]
pub(super) fn runs(
    access: &Access<'_>,
    base: u64,
    mut lanes: u32,
    mut visit: impl FnMut(&Run),
) -> u32 {
    let (addresses, bytes) = (access.addresses, u64::from(access.bytes));
    let steps_by = |step: u64| {
        let follows = |lane: usize| addresses[lane] == addresses[lane - 1].wrapping_add(step);
        (1..WARP_SIZE).fold(0, |set, lane| set | u32::from(follows(lane)) << lane)
            & lanes
            & lanes << 1
    };
    let is_aligned = |lane: usize| (addresses[lane] - base).is_multiple_of(bytes);
    let continuing = if bytes.is_power_of_two() { steps_by(bytes) } else { 0 };
    let mut skipped = 0;
    if access.effect != Effect::Store && continuing != u32::MAX << 1 {
        let repeating = steps_by(0);
        skipped = repeating & repeating >> 1;
    }
    lanes &= !skipped;
    while let Some(first_lane) = members(lanes).next() {
        let start = addresses[first_lane] - base;
        let more = (continuing >> first_lane >> 1).trailing_ones();
        if more == 0 || !is_aligned(first_lane) {
            lanes &= lanes - 1;
            visit(&Run::of_lane(first_lane, start, bytes));
        } else {
            lanes &= !(u32::MAX >> (u32::BITS - 1 - more) << first_lane);
            let (bytes, lane_bits) = (bytes * u64::from(more + 1), bytes.ilog2());
            visit(&Run { start, bytes, first_lane, lane_bits });
        }
    }
    skipped
}
