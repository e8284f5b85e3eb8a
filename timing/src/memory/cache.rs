//! A set-associative cache of sectored lines. It keeps tags and times, and no data.

use warplift_gpu::timing::Replacement;

/// No line has this number, short of half a terabyte.
const EMPTY: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Line {
    /// When the `pending` sectors arrive.
    ready: u64,
    pending: u8,
    pub valid: u8,
    pub dirty: u8,
    /// For each sector that is not valid, how many of its bytes have been written.
    pub written: [u8; 4],
}

impl Line {
    /// When those of some sectors that are valid can be read.
    #[inline]
    pub fn ready(&self, sectors: u8) -> u64 {
        if self.pending & sectors == 0 { 0 } else { self.ready }
    }

    #[inline]
    pub fn fill(&mut self, sectors: u8, now: u64, ready: u64) {
        self.pending = sectors | if self.ready > now { self.pending } else { 0 };
        (self.ready, self.valid) = (self.ready.max(ready), self.valid | sectors);
    }
}

#[derive(Clone, Copy)]
struct Tag {
    number: u32,
    /// The line with the oldest makes way.
    stamp: u32,
}

pub(crate) struct Cache {
    tags: Vec<Tag>,
    lines: Vec<Line>,
    sets: u32,
    ways: usize,
    replacement: Replacement,
    uses: u32,
}

impl Cache {
    /// Its size is rounded down to whole sets, of which it has at least one.
    pub fn new(lines: u64, ways: u32, replacement: Replacement) -> Cache {
        let (sets, ways) = ((lines / u64::from(ways)).max(1) as u32, ways as usize);
        let tags = vec![Tag { number: EMPTY, stamp: 0 }; sets as usize * ways];
        Cache { lines: vec![Line::default(); tags.len()], tags, sets, ways, replacement, uses: 0 }
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.uses) != 0 {
            self.tags.fill(Tag { number: EMPTY, stamp: 0 });
        }
    }

    /// Finds a line or makes room for it. Any line that made way comes with its number.
    #[inline]
    pub fn touch(&mut self, number: u32) -> (&mut Line, Option<(u32, Line)>) {
        let first = deal(number, self.sets) * self.ways;
        self.uses = self.uses.wrapping_add(1).max(1);
        let (set, uses) = (&mut self.tags[first..first + self.ways], self.uses);
        if let Some(way) = set.iter().position(|tag| tag.number == number) {
            if self.replacement == Replacement::Lru {
                set[way].stamp = uses;
            }
            return (&mut self.lines[first + way], None);
        }
        let age = |way: &usize| {
            if set[*way].number == EMPTY { u32::MAX } else { uses.wrapping_sub(set[*way].stamp) }
        };
        let mut way = (0..set.len()).max_by_key(age).expect("a set has a way");
        if self.replacement == Replacement::Random && set[way].number != EMPTY {
            way = (scramble(uses) >> 8) as usize % set.len();
        }
        let old = std::mem::replace(&mut set[way], Tag { number, stamp: uses }).number;
        let line = &mut self.lines[first + way];
        let evicted = std::mem::take(line);
        (line, (old != EMPTY).then_some((old, evicted)))
    }
}

/// A hash, of which the top bits are best.
#[inline]
pub(crate) fn scramble(bits: u32) -> u32 {
    let bits = bits.wrapping_mul(0x9e37_79b1);
    (bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b)
}

/// Deals numbers among `count` places. Neighbours go to neighbouring places, and each lap starts
/// somewhere else, so that neither a run of numbers nor a stride crowds one place.
#[inline]
pub(crate) fn deal(number: u32, count: u32) -> usize {
    let start = (u64::from(scramble(number / count)) * u64::from(count)) >> 32;
    let place = number % count + start as u32;
    place.checked_sub(count).unwrap_or(place) as usize
}
