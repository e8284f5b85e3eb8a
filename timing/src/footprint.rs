//! The lines and banks that a warp's addresses fall in.
//!
//! Working that out takes over a thousand of the host's instructions, but most kernels repeat a
//! few patterns at different places, so recent ones are remembered.

use warplift_events::WARP_SIZE;
use warplift_ir::Space;

use crate::access::{Access, LINE_BYTES, SECTOR_BYTES, count, members};
use crate::memory::deal::scramble;
use crate::program::{Atomic, Usage};

const REMEMBERED_BITS: u32 = 9;

/// The lanes that are in one line, and its sectors that they touch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Touch {
    pub line: u32,
    pub mask: u8,
    pub lanes: u32,
}

#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct Footprint {
    /// Over 32 banks of 4 bytes, and those of them that are due to conflicts.
    pub passes: u8,
    pub conflicts: u8,
    pub sectors: u8,
    pub needed_sectors: u8,
    count: u8,
    /// Only in global memory. Each is counted from the first lane's.
    touches: [Touch; WARP_SIZE],
}

/// All that a footprint depends on, besides the offsets.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Kind {
    lanes: u32,
    bytes: u8,
    usage: Usage,
    is_global: bool,
}

#[derive(Clone, Default)]
#[repr(C, align(64))]
struct Entry {
    /// Of each active lane, from the start of the first one's line or sector.
    offsets: [u32; WARP_SIZE],
    kind: Option<Kind>,
    footprint: Footprint,
}

pub(crate) struct Footprints {
    entries: Box<[Entry]>,
}

impl Default for Footprints {
    fn default() -> Footprints {
        Footprints { entries: vec![Entry::default(); 1 << REMEMBERED_BITS].into() }
    }
}

impl Footprints {
    /// An access's footprint, and the line of its first lane.
    pub fn of(&mut self, access: Access<'_>, space: Space) -> (&Footprint, u32) {
        let Access { site, lanes, addresses } = access;
        let kind =
            Kind { lanes, bytes: site.bytes, usage: site.usage, is_global: space == Space::Global };
        // Moving all lanes by some banks changes no conflict.
        let unit = if kind.is_global { LINE_BYTES } else { SECTOR_BYTES };
        let first = addresses[lanes.trailing_zeros() as usize % WARP_SIZE];
        let origin = (first & !(unit - 1)).wrapping_sub(1 << 31);
        let (offsets, beyond) = offsets(addresses, lanes, origin);
        let sum = offsets.into_iter().fold(site.bytes.into(), u32::wrapping_add);
        let hash = sum
            ^ lanes.rotate_left(9)
            ^ u32::from(kind.is_global) << 5
            ^ u32::from(site.usage == Usage::Read) << 6;
        let entry = &mut self.entries[(scramble(hash) >> (u32::BITS - REMEMBERED_BITS)) as usize];
        let difference =
            (0..WARP_SIZE).fold(beyond, |bits, it| bits | offsets[it] ^ entry.offsets[it]);
        let first_line = (first / LINE_BYTES) as u32;
        if difference != 0 || entry.kind != Some(kind) {
            (entry.offsets, entry.kind) = (offsets, (beyond == 0).then_some(kind));
            match kind.is_global {
                true => entry.footprint.work_out_global(access, first_line),
                false => entry.footprint.work_out_passes(access),
            }
        }
        (&entry.footprint, first_line)
    }
}

/// The low halves of the active lanes' distances from `origin`, and the union of the high ones.
#[inline(always)]
fn offsets(addresses: &[u64; WARP_SIZE], lanes: u32, origin: u64) -> ([u32; WARP_SIZE], u32) {
    let (mut offsets, mut all) = ([0; WARP_SIZE], 0);
    let mut add = |lane: usize| {
        let offset = addresses[lane].wrapping_sub(origin);
        (offsets[lane], all) = (offset as u32, all | offset);
    };
    match lanes {
        u32::MAX => (0..WARP_SIZE).for_each(add),
        _ => members(lanes).for_each(&mut add),
    }
    (offsets, (all >> 32) as u32)
}

/// Tells at little cost that most numbers have not been seen before.
#[derive(Default)]
struct Filter([u64; 8]);

impl Filter {
    /// Adds a number, and tells whether it may have been there.
    #[inline(always)]
    fn add(&mut self, number: u32) -> bool {
        let hash = number.wrapping_mul(0x9e37_79b1) >> 23;
        let (word, bit) = (&mut self.0[hash as usize / 64], 1 << (hash % 64));
        std::mem::replace(word, *word | bit) & bit != 0
    }
}

impl Footprint {
    /// In the order of their first lanes.
    #[inline]
    pub fn lines(&self, first_line: u32) -> impl ExactSizeIterator<Item = Touch> {
        let moved = move |it: &Touch| Touch { line: it.line.wrapping_add(first_line), ..*it };
        self.touches[..self.count.into()].iter().map(moved)
    }

    #[inline(never)]
    fn work_out_global(&mut self, access: Access<'_>, first_line: u32) {
        let (touches, mut filter, mut used, mut at) = (&mut self.touches, Filter::default(), 0, 0);
        for lane in members(access.lanes) {
            let address = access.addresses[lane];
            let line = ((address / LINE_BYTES) as u32).wrapping_sub(first_line);
            if used == 0 || touches[at].line != line {
                let earlier = if filter.add(line) { &touches[..used] } else { &[] };
                at = earlier.iter().position(|it| it.line == line).unwrap_or(used);
                if at == used {
                    (touches[at], used) = (Touch { line, mask: 0, lanes: 0 }, used + 1);
                }
            }
            touches[at].mask |= 1 << (address / SECTOR_BYTES % 4);
            touches[at].lanes |= 1 << lane;
        }
        let bytes = access.lanes.count_ones() * u32::from(access.site.bytes);
        let sectors: u32 = touches[..used].iter().map(|it| count(it.mask)).sum();
        (self.count, self.sectors) = (used as u8, sectors as u8);
        self.needed_sectors = bytes.div_ceil(SECTOR_BYTES as u32).min(sectors) as u8;
        match (used, access.site.usage) {
            (1, _) if access.site.bytes <= 4 => self.passes = 1,
            (_, Usage::Atomic(_)) => self.passes = 1,
            _ => self.work_out_passes(access),
        }
    }

    #[inline(never)]
    fn work_out_passes(&mut self, Access { site, lanes, addresses }: Access<'_>) {
        let shift = site.bytes.clamp(4, 32).ilog2();
        let cells: [u32; WARP_SIZE] = std::array::from_fn(|lane| (addresses[lane] >> shift) as u32);
        let banks = (LINE_BYTES >> shift) as usize;
        // Wide accesses go a part of the warp at a time, or two parts if lanes read in pairs.
        let is_paired = |distance: usize| {
            let agrees = |lane: usize| {
                lanes >> (lane ^ distance) & 1 == 0 || cells[lane] == cells[lane ^ distance]
            };
            members(lanes).all(agrees)
        };
        let is_read = matches!(site.usage, Usage::Read | Usage::ReadPastL1);
        let together = if banks < WARP_SIZE && is_read && (is_paired(1) || is_paired(2)) {
            2 * banks
        } else {
            banks
        };
        let shares = !matches!(site.usage, Usage::Atomic(Atomic::Integer));
        let parts = (0..WARP_SIZE).step_by(together).map(|first| {
            busiest_bank(
                &cells,
                lanes & (u32::MAX >> (WARP_SIZE - together)) << first,
                banks,
                shares,
            )
        });
        (self.passes, self.conflicts) = parts.fold((0, 0), |(passes, conflicts), part| {
            (passes + part, conflicts + part.saturating_sub(1))
        });
    }
}

/// The most cells that lanes want of one bank. Lanes may `share` one reading of a cell.
fn busiest_bank(cells: &[u32; WARP_SIZE], lanes: u32, banks: usize, shares: bool) -> u8 {
    let (mut users, mut depths, mut filter) =
        ([0u32; WARP_SIZE], [0u8; WARP_SIZE], Filter::default());
    for lane in members(lanes) {
        let (cell, bank) = (cells[lane], cells[lane] as usize & (banks - 1) & (WARP_SIZE - 1));
        if !(shares && filter.add(cell) && members(users[bank]).any(|other| cells[other] == cell)) {
            users[bank] |= 1 << lane;
            depths[bank] += 1;
        }
    }
    depths.into_iter().fold(0, u8::max)
}
