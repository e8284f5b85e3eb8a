//! A warp's accesses to global memory.

use super::Trial;
use super::runs::lanes_within;
use crate::memory::{Allocation, Allocations, Origin};
use crate::report::wording::{self, FIX_FREED, FIX_GLOBAL_BOUNDS, FIX_WILD};
use crate::{Kind, members};

impl Trial<'_> {
    pub(super) fn global(&mut self, allocations: &mut Allocations) {
        let (mut lanes, mut outside) = (self.access.lanes, 0);
        while let Some(first) = members(lanes).next() {
            let (address, alone) = (self.access.addresses[first], 1 << first);
            let Some(allocation) = allocations.find_mut(address) else {
                outside |= if allocations.is_exempt(address) { 0 } else { alone };
                lanes &= !alone;
                continue;
            };
            let within = lanes_within(self.access, lanes, &allocation.range);
            // Neighbouring mappings are one range to the program.
            if allocation.origin != Origin::Borrowed {
                outside |= alone & !within;
            }
            lanes &= !(within | alone);
            self.allocation(allocation, within);
        }
        let Some(first) = members(outside).next() else { return };
        let is_near = allocations.nearest(self.access.addresses[first]).is_some();
        let fix = if is_near { FIX_GLOBAL_BOUNDS } else { FIX_WILD };
        let (tasks, words) = (self.tasks, ("an access outside any allocation", fix));
        let memory = |address| wording::global(address, allocations.nearest(address), tasks);
        self.report(Kind::OutOfBounds, outside, words, memory);
    }

    fn allocation(&mut self, allocation: &mut Allocation, lanes: u32) {
        let (tasks, start) = (self.tasks, allocation.range.start);
        if allocation.freed.is_some() {
            let words = ("an access to memory that has been freed", FIX_FREED);
            let memory = |address| wording::global(address, Some(allocation), tasks);
            return self.report(Kind::UseAfterFree, lanes, words, memory);
        }
        self.touch(&mut allocation.shadow, start, lanes, allocation.tracks_writes);
        let memory = |address| wording::global(address, Some(allocation), tasks);
        self.report_races("global", |offset| memory(start + offset));
    }
}
