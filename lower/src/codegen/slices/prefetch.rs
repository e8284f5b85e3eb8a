//! Fetches ahead for the warps that will run next.
//!
//! A warp that touches a dense row of memory is usually followed, a few warps or blocks later, by
//! one that touches the next. The processor cannot see that pattern through the warps in between.

use crate::analysis::Pattern;
use crate::codegen::vector::{Address, Addresses};
use crate::lanes::{SLICE, SLICES};

const LINE_BYTES: i32 = 64;

/// How many rows ahead to fetch, counting a row as at least a line.
const DISTANCE: i32 = 4;

/// The lines to fetch beyond each group's row, if that has a size that warps read whole.
pub(super) fn beyond(at: &[Addresses; SLICES], pattern: &Pattern, lane_bytes: u32) -> Vec<Address> {
    let lines = match pattern.spread() + u64::from(lane_bytes) {
        32 => 1,
        bytes @ (64 | 128 | 256 | 512) => bytes as i32 / LINE_BYTES,
        _ => 0,
    };
    let ahead = |leader: usize| {
        let row = at[leader / SLICE].of(0).plus(pattern.least as i32);
        (0..lines).map(move |line| row.plus((DISTANCE * lines + line) * LINE_BYTES))
    };
    pattern.leaders().flat_map(ahead).collect()
}
