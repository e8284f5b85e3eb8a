//! A set-associative cache of sectored lines. It keeps tags and times, and no data.
//!
//! A GPU's caches are larger than the host's, so all that most requests need of eight ways is in
//! one line of the host's cache, and is searched with vector instructions.

use safe_arch::{
    add_i16_m128i, cmp_eq_mask_i32_m128i, cmp_gt_mask_i16_m128i, m128i, move_mask_i8_m128i,
    pack_i32_to_i16_m128i, prefetch_t0, set_splat_i16_m128i, set_splat_i32_m128i,
};
use warplift_gpu::timing::Replacement;

use super::deal::{Places, scramble};
use crate::access::{SECTOR_BYTES, Sectors};

/// No line has this number, short of half a terabyte.
const EMPTY: u32 = u32::MAX;

const WAYS: usize = 8;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Ways {
    numbers: [[u32; WAYS / 2]; 2],
    /// Within a set, the newest line has the number of its ways, the next one less, and so on.
    /// An empty way has zero.
    newness: [i16; WAYS],
    states: [State; WAYS],
}

/// Sets of a line's sectors.
#[derive(Clone, Copy)]
struct State {
    valid: u8,
    /// The dirty ones, and above them those that may still be on their way.
    marks: u8,
}

/// What only a line that is changing needs.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// When the sectors that are on their way arrive.
    ready: u64,
    /// For each sector that is not valid, how many of its bytes have been written.
    written: [u8; 4],
}

pub(crate) struct Line<'a> {
    state: &'a mut State,
    progress: &'a mut Progress,
}

/// Where a line is, until the cache is next touched.
#[derive(Clone, Copy)]
pub(crate) struct Way(usize);

/// What a new line has replaced.
#[derive(Clone, Copy)]
pub(crate) struct Evicted {
    pub dirty: Sectors,
    pub valid: u8,
}

pub(crate) struct Cache {
    groups: Vec<Ways>,
    progress: Vec<Progress>,
    sets: Places,
    ways: usize,
    replacement: Replacement,
    insertions: u32,
}

impl Line<'_> {
    #[inline]
    pub fn valid(&self) -> u8 {
        self.state.valid
    }

    /// When those of some sectors that are valid can be read. No one will ask of a time before `past`.
    #[inline]
    pub fn ready(&mut self, sectors: u8, past: u64) -> u64 {
        if self.state.marks >> 4 & sectors == 0 {
            return 0;
        }
        if self.progress.ready <= past {
            self.state.marks &= 0xf;
        }
        self.progress.ready
    }

    #[inline]
    pub fn fill(&mut self, sectors: u8, now: u64, ready: u64) {
        let earlier = if self.state.marks >> 4 == 0 { 0 } else { self.progress.ready };
        self.state.marks = sectors << 4 | self.state.marks & if earlier > now { 0xff } else { 0xf };
        self.progress.ready = earlier.max(ready);
        self.validate(sectors);
    }

    #[inline]
    pub fn validate(&mut self, sectors: u8) {
        self.state.valid |= sectors;
    }

    #[inline]
    pub fn soil(&mut self, sectors: u8) {
        self.state.marks |= sectors;
    }

    /// A sector becomes valid once it has been written all over.
    #[inline]
    pub fn write(&mut self, sectors: u8, bytes: u8) {
        if u64::from(bytes) >= SECTOR_BYTES {
            return self.validate(sectors);
        }
        let partial = sectors & !self.valid();
        for sector in (0..4).filter(|sector| partial >> sector & 1 != 0) {
            self.progress.written[sector] += bytes;
            self.validate(
                u8::from(u64::from(self.progress.written[sector]) >= SECTOR_BYTES) << sector,
            );
        }
    }
}

impl Ways {
    const EMPTY: Ways = Ways {
        numbers: [[EMPTY; _]; _],
        newness: [0; _],
        states: [State { valid: 0, marks: 0 }; _],
    };

    #[inline(always)]
    fn holding(&self, number: u32) -> m128i {
        let number = set_splat_i32_m128i(number as i32);
        let [low, high] = self.numbers.map(|it| cmp_eq_mask_i32_m128i(it.into(), number));
        pack_i32_to_i16_m128i(low, high)
    }

    /// Those that are empty, or the oldest of a full set.
    #[inline(always)]
    fn dispensable(&self) -> m128i {
        cmp_gt_mask_i16_m128i(set_splat_i16_m128i(2), self.newness.into())
    }
}

/// The first way of a set that passes a test.
#[inline(always)]
fn find(set: &[Ways], test: impl Fn(&Ways) -> m128i) -> Option<usize> {
    // The host could not predict which of two groups has it.
    let bits = |ways: &Ways| move_mask_i8_m128i(test(ways)) as u32;
    set.chunks(2).enumerate().find_map(|(index, pair)| {
        let found = bits(&pair[0]) | pair.get(1).map_or(0, bits) << (2 * WAYS);
        (found != 0).then(|| 2 * WAYS * index + found.trailing_zeros() as usize / 2)
    })
}

#[inline(always)]
fn promote(set: &mut [Ways], way: usize, ways: usize) {
    let old = set_splat_i16_m128i(set[way / WAYS].newness[way % WAYS]);
    for group in &mut *set {
        let newness = group.newness.into();
        group.newness = add_i16_m128i(newness, cmp_gt_mask_i16_m128i(newness, old)).into();
    }
    set[way / WAYS].newness[way % WAYS] = ways as i16;
}

impl Cache {
    /// Its size is rounded down to whole sets, of which it has at least one.
    pub fn new(lines: u64, ways: u32, replacement: Replacement) -> Cache {
        let (sets, ways) = ((lines / u64::from(ways)).max(1) as u32, ways as usize);
        let groups = vec![Ways::EMPTY; sets as usize * ways.div_ceil(WAYS)];
        let progress = vec![Progress::default(); groups.len() * WAYS];
        Cache { groups, progress, sets: Places::new(sets), ways, replacement, insertions: 0 }
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.insertions) != 0 {
            self.groups.fill(Ways::EMPTY);
        }
    }

    #[inline(always)]
    fn set_of(&self, number: u32) -> std::ops::Range<usize> {
        let groups = self.ways.div_ceil(WAYS);
        let first = self.sets.deal(number) * groups;
        first..first + groups
    }

    /// Asks the host to bring in what touching a line will need.
    #[inline]
    pub fn prefetch(&self, number: u32) {
        self.groups[self.set_of(number)].iter().for_each(prefetch_t0);
    }

    /// Finds a line, or else makes room for it.
    #[inline(always)]
    pub fn touch(&mut self, number: u32) -> (Way, Option<Evicted>) {
        let groups = self.set_of(number);
        let (first, set) = (groups.start * WAYS, &mut self.groups[groups]);
        if let Some(way) = find(set, |ways| ways.holding(number)) {
            if self.replacement == Replacement::Lru {
                promote(set, way, self.ways);
            }
            return (Way(first + way), None);
        }
        self.insertions = self.insertions.wrapping_add(1).max(1);
        let mut way = find(set, Ways::dispensable).expect("a set has a way");
        if self.replacement == Replacement::Random && set[way / WAYS].newness[way % WAYS] != 0 {
            way = (scramble(self.insertions) >> 8) as usize % self.ways;
        }
        promote(set, way, self.ways);
        let group = &mut set[way / WAYS];
        let line = std::mem::replace(&mut group.numbers.as_flattened_mut()[way % WAYS], number);
        let State { valid, marks } =
            std::mem::replace(&mut group.states[way % WAYS], Ways::EMPTY.states[0]);
        self.progress[first + way].written = [0; 4];
        (Way(first + way), Some(Evicted { dirty: Sectors { line, mask: marks & 0xf }, valid }))
    }

    #[inline(always)]
    pub fn line(&mut self, Way(way): Way) -> Line<'_> {
        Line {
            state: &mut self.groups[way / WAYS].states[way % WAYS],
            progress: &mut self.progress[way],
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    proptest::proptest! {
        #[test]
        fn a_set_keeps_what_a_queue_of_its_lines_would(
            ways in 1..40u32,
            is_lru: bool,
            numbers in proptest::collection::vec(0..48u32, 300),
        ) {
            let replacement = if is_lru { Replacement::Lru } else { Replacement::Fifo };
            let (mut cache, mut queue) = (Cache::new(ways.into(), ways, replacement), VecDeque::new());
            for number in numbers {
                let position = queue.iter().position(|&it| it == number);
                assert_eq!(cache.touch(number).1.is_none(), position.is_some());
                if position.is_none() || is_lru {
                    queue.retain(|&it| it != number);
                    queue.push_front(number);
                    queue.truncate(ways as usize);
                }
            }
        }
    }
}
