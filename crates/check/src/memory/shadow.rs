//! The shadow of one allocation, or of one block's shared memory.

use std::ops::Range;

use warplift_events::check::Effect;

use super::page::Page;
use super::{PAGE_BYTES, Run, Touch};

const PAGE: u64 = PAGE_BYTES as u64;

/// It costs memory only where it has been touched.
pub(crate) struct Shadow {
    bytes: u64,
    pages: Vec<Option<Box<Page>>>,
}

/// The pages that a range is in, each with its part of the range.
#[inline(always)]
fn pieces(range: Range<u64>) -> impl Iterator<Item = (usize, Range<usize>)> {
    (range.start / PAGE..range.end.div_ceil(PAGE)).map(move |page| {
        let (start, end) = (range.start.saturating_sub(page * PAGE), range.end - page * PAGE);
        (page as usize, start as usize..end.min(PAGE) as usize)
    })
}

impl Shadow {
    pub fn new(bytes: u64) -> Shadow {
        Shadow { bytes, pages: Vec::new() }
    }

    fn existing(&self, number: usize) -> Option<&Page> {
        self.pages.get(number)?.as_deref()
    }

    #[inline(always)]
    fn page(&mut self, number: usize) -> &mut Page {
        if self.existing(number).is_none() {
            self.add_page(number);
        }
        self.pages[number].as_mut().expect("it has been added")
    }

    #[cold]
    fn add_page(&mut self, number: usize) {
        if self.pages.len() <= number {
            self.pages.resize_with(number + 1, || None);
        }
        let start = number as u64 * PAGE;
        self.pages[number] = Some(Page::new(start, PAGE.min(self.bytes - start) as usize).into());
    }

    /// Tests and records a thread's access. Says whether all that it reads has been written.
    #[inline(always)]
    pub fn touch(&mut self, run: &Run, touch: &mut Touch<'_>) -> bool {
        let mut is_written = true;
        for (number, bytes) in pieces(run.start..run.start + run.bytes) {
            let page = self.page(number);
            match touch.effect {
                Effect::Store => page.set_written(bytes.clone(), true),
                _ => is_written &= page.is_wholly(bytes.clone(), true),
            }
            page.touch(bytes, run, touch);
        }
        is_written
    }

    /// Tests and records a copy's access.
    pub fn sweep(&mut self, range: Range<u64>, touch: &mut Touch<'_>) {
        let run = Run::of_lane(0, range.start, range.end - range.start);
        for (number, bytes) in pieces(range) {
            let page = self.page(number);
            if touch.effect == Effect::Store && bytes.len() == PAGE_BYTES {
                page.probe(bytes, &run, touch);
                page.restart(touch);
            } else {
                page.touch(bytes, &run, touch);
            }
        }
    }

    /// Finds the accesses that a lane's freeing of it all is not ordered after.
    pub fn probe(&self, lane: usize, touch: &mut Touch<'_>) {
        let run = Run::of_lane(lane, 0, self.bytes);
        for (number, bytes) in pieces(0..self.bytes).take(self.pages.len()) {
            if let Some(page) = self.existing(number) {
                page.probe(bytes, &run, touch);
            }
        }
    }

    pub fn set_written(&mut self, range: Range<u64>, is_written: bool) {
        pieces(range).for_each(|(number, bytes)| self.page(number).set_written(bytes, is_written));
    }

    /// Whether all of a range has been written, or all has not.
    pub fn is_wholly(&self, range: Range<u64>, is_written: bool) -> bool {
        pieces(range).all(|(number, bytes)| {
            self.existing(number).map_or(!is_written, |page| page.is_wholly(bytes, is_written))
        })
    }

    /// Appends the parts of a range that have not been written.
    pub fn find_unwritten(&self, range: Range<u64>, parts: &mut Vec<Range<u64>>) {
        if self.is_wholly(range.clone(), false) {
            match parts.last_mut().filter(|last| last.end == range.start) {
                Some(last) => last.end = range.end,
                None => parts.push(range),
            }
        } else if !self.is_wholly(range.clone(), true) {
            let middle = range.start.midpoint(range.end);
            self.find_unwritten(range.start..middle, parts);
            self.find_unwritten(middle..range.end, parts);
        }
    }
}
