//! The shadow of one page, and the test of an access against it.

use std::ops::Range;

use warplift_events::check::Effect;

use super::PAGE_BYTES;
use super::history::{History, Plane};
use crate::order::{Stamp, View};

const WORD_BITS: usize = u64::BITS as usize;

/// Neighbouring lanes that touch neighbouring bytes.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    /// An offset in the memory of one [`Shadow`](super::Shadow).
    pub start: u64,
    pub bytes: u64,
    pub first_lane: usize,
    /// The base 2 logarithm of what each lane touches.
    pub lane_bits: u32,
}

impl Run {
    pub fn of_lane(lane: usize, start: u64, bytes: u64) -> Run {
        Run { start, bytes, first_lane: lane, lane_bits: u64::BITS - 1 }
    }

    #[inline(always)]
    fn lane_at(&self, offset: u64) -> usize {
        self.first_lane + ((offset - self.start) >> self.lane_bits) as usize
    }
}

/// An earlier access that is not ordered before the present one.
#[derive(Clone, Copy)]
pub(crate) struct Clash {
    pub old: Stamp,
    pub old_wrote: bool,
    pub new: Stamp,
    pub new_wrote: bool,
    pub offset: u64,
    /// Whether it is among stores of one value, so that no order could change a result.
    pub is_harmless: bool,
    /// How many lanes clashed with this instruction.
    pub count: u64,
}

/// An access as it goes over the shadow.
pub(crate) struct Touch<'a> {
    pub view: &'a View<'a>,
    pub effect: Effect,
    /// That of lane 0.
    pub stamp: Stamp,
    /// 1 if each lane has its own actor, and otherwise 0.
    pub actor_step: usize,
    pub changes: &'a dyn Fn(usize) -> bool,
    pub clashes: &'a mut Vec<Clash>,
}

impl Touch<'_> {
    #[inline(always)]
    pub fn stamp_of(&self, lane: usize) -> Stamp {
        self.stamp.shifted(lane * self.actor_step)
    }

    fn note(&mut self, clash: Clash) {
        let key =
            |it: &Clash| (it.old.site, it.old_wrote, it.is_harmless, self.view.is_of_task(it.old));
        match self.clashes.iter_mut().find(|known| key(known) == key(&clash)) {
            Some(known) => {
                let count = known.count + u64::from(known.new != clash.new);
                let is_wider = clash.old.distance(clash.new) > known.old.distance(known.new);
                *known = Clash { count, ..if is_wider { clash } else { *known } };
            }
            None => self.clashes.push(clash),
        }
    }
}

pub(super) struct Page {
    /// The offset of its first byte, and how many it has.
    start: u64,
    bytes: usize,
    writes: History,
    reads: History,
    /// A bit for each byte that has been written.
    written: [u64; PAGE_BYTES / WORD_BITS],
}

impl Page {
    pub fn new(start: u64, bytes: usize) -> Page {
        let (writes, reads, written) = Default::default();
        Page { start, bytes, writes, reads, written }
    }

    /// Tests and records the part of a run that is at some `bytes` of the page.
    #[inline(always)]
    pub fn touch(&mut self, bytes: Range<usize>, run: &Run, touch: &mut Touch<'_>) {
        let (view, writes) = (touch.view, touch.effect != Effect::Load);
        let is_settled = |history: &History| {
            history
                .0
                .iter()
                .all(|plane| plane.over(&bytes).iter().all(|&old| view.surely_follows(old)))
        };
        let mut repeats = 0;
        if !is_settled(&self.writes) {
            repeats = self.find_clashes(true, &bytes, run, touch, 0);
        }
        if writes && !is_settled(&self.reads) {
            self.find_clashes(false, &bytes, run, touch, repeats);
        }
        let new = |offset: usize| {
            let lane = run.lane_at(self.start + offset as u64);
            let stamp = touch.stamp_of(lane);
            (lane, if repeats >> lane & 1 != 0 { stamp.repeating() } else { stamp })
        };
        let alignment = bytes.start | bytes.end | 1 << run.lane_bits;
        let history = if writes { &mut self.writes } else { &mut self.reads };
        history.record(bytes, alignment, self.bytes, view, new);
    }

    /// Compares with the earlier writes, or reads. `repeats` and the result are the lanes that
    /// store what an unordered store has left there.
    fn find_clashes(
        &self,
        old_wrote: bool,
        bytes: &Range<usize>,
        run: &Run,
        touch: &mut Touch<'_>,
        mut repeats: u32,
    ) -> u32 {
        let view = touch.view;
        for plane in if old_wrote { &self.writes.0 } else { &self.reads.0 } {
            if plane.over(bytes).iter().all(|&old| view.surely_follows(old)) {
                continue;
            }
            let step = 1 << plane.grain_bits.min(run.lane_bits);
            let mut offset = bytes.start;
            while offset < bytes.end {
                let (old, at) = (plane.at(offset), offset);
                offset = (offset | (step - 1)) + 1;
                let lane = run.lane_at(self.start + at as u64);
                let new = touch.stamp_of(lane);
                if view.are_morally_strong(old, new)
                    || if old_wrote {
                        view.follows(old, lane)
                    } else {
                        view.follows_read(old, lane)
                    }
                    || old == new
                {
                    continue;
                }
                if old_wrote
                    && touch.effect == Effect::Store
                    && old.is_weak()
                    && !(touch.changes)(lane)
                {
                    repeats |= 1 << lane;
                }
                let is_harmless = match touch.effect {
                    Effect::Load => self.has_stored_alike(at, view, lane),
                    _ => repeats >> lane & 1 != 0,
                };
                let offset = self.start + at as u64;
                touch.note(Clash {
                    old,
                    old_wrote,
                    new,
                    new_wrote: touch.effect != Effect::Load,
                    offset,
                    is_harmless,
                    count: 1,
                });
            }
        }
        repeats
    }

    /// Whether the stores of a byte are all of one value, and a reader's own warp has made one.
    fn has_stored_alike(&self, offset: usize, view: &View<'_>, lane: usize) -> bool {
        let stores = self.writes.0.each_ref().map(|plane: &Plane| plane.at(offset));
        let is_own =
            |&old: &Stamp| view.is_of_warp(old) || (old.repeats() && view.follows(old, lane));
        stores.iter().any(|old| old.repeats()) && stores.iter().any(is_own)
    }

    /// Drops the stamps, as a write of all its bytes has made them moot.
    pub fn restart(&mut self, touch: &mut Touch<'_>) {
        (self.writes, self.reads) = Default::default();
        self.writes.record(0..self.bytes, PAGE_BYTES, self.bytes, touch.view, |_| (0, touch.stamp));
    }

    /// Finds the clashes of a write of some bytes, and does not record it.
    pub fn probe(&self, bytes: Range<usize>, run: &Run, touch: &mut Touch<'_>) {
        for old_wrote in [true, false] {
            self.find_clashes(old_wrote, &bytes, run, touch, 0);
        }
    }

    #[inline(always)]
    pub fn set_written(&mut self, bytes: Range<usize>, is_written: bool) {
        for (word, mask) in masks(bytes) {
            self.written[word] = self.written[word] & !mask | if is_written { mask } else { 0 };
        }
    }

    /// Whether all of some bytes have been written, or all have not.
    #[inline(always)]
    pub fn is_wholly(&self, bytes: Range<usize>, is_written: bool) -> bool {
        masks(bytes)
            .all(|(word, mask)| self.written[word] & mask == if is_written { mask } else { 0 })
    }
}

/// The words of a bitmap that a range of bits is in, each with the bits that are in the range.
#[inline(always)]
fn masks(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (bits.start / WORD_BITS..bits.end.div_ceil(WORD_BITS)).map(move |word| {
        let low = bits.start.saturating_sub(word * WORD_BITS);
        let high = ((word + 1) * WORD_BITS).saturating_sub(bits.end);
        (word, u64::MAX << low & u64::MAX >> high)
    })
}
