//! A warp's accesses to shared and local memory, whose variables have gaps between them.

use std::ops::Range;

use warplift_events::check::{Effect, Site, Variable, Warp};

use super::Trial;
use super::runs::lanes_within;
use crate::checker::World;
use crate::memory::{Shadow, Touch};
use crate::order::View;
use crate::report::wording::{self, FIX_EXITED_BLOCK, FIX_LOCAL_BOUNDS, FIX_SHARED_BOUNDS};
use crate::report::{Act, Memory, Story};
use crate::turn::Resident;
use crate::{Kind, Launch, members};

impl Launch {
    /// The end of the shared memory that a block may touch.
    pub(crate) fn shared_bytes(&self) -> u64 {
        self.dynamic_shared().end
    }

    fn dynamic_shared(&self) -> Range<u64> {
        let start = self.outline.dynamic_shared_start;
        start..start + u64::from(self.dynamic_shared_bytes)
    }

    pub(crate) fn describe_shared(&self, offset: u64) -> Memory {
        let named = |it: &Variable| {
            (it.range.clone(), format!("the shared array {}", wording::variable(&it.name)))
        };
        let dynamic = (self.dynamic_shared(), "dynamic shared memory".to_owned());
        let reserved =
            (0..self.outline.reserved_shared_bytes, "the system's shared memory".to_owned());
        let reserved = Some(reserved).filter(|(range, _)| range.contains(&offset));
        describe(offset, self.outline.shared.iter().map(named).chain([dynamic]).chain(reserved))
    }

    fn describe_local(&self, offset: u64) -> Memory {
        let frame = |it: &Variable| (it.range.clone(), "the thread's local frame".to_owned());
        describe(offset, self.outline.local.iter().map(frame))
    }
}

/// An offset in relation to the nearest of some things.
fn describe(offset: u64, things: impl Iterator<Item = (Range<u64>, String)>) -> Memory {
    let distance = |(range, _): &(Range<u64>, String)| {
        let (offset, range) =
            (offset.cast_signed(), range.start.cast_signed()..range.end.cast_signed());
        offset.abs_diff(offset.clamp(range.start, range.end))
    };
    let position = |(range, name): (Range<u64>, String)| wording::relative(offset, &range, &name);
    let nearest = things.min_by_key(distance).map(position);
    nearest.unwrap_or_else(|| wording::within(offset, "local memory".to_owned()))
}

fn holding(variables: &[Variable], offset: u64) -> Option<Range<u64>> {
    let index = variables.partition_point(|variable| variable.range.end <= offset);
    variables.get(index).map(|variable| variable.range.clone())
}

impl World {
    /// Reports the other blocks' accesses to a block's memory that nothing orders before its exit.
    pub fn give_up_shared(&mut self, resident: &mut Resident, rank: u32, shadow: &Shadow) {
        // It exits only once all its threads have, so it is after what any of them knew.
        resident.order.release(rank, 0, 0, 0);
        let (order, warp, tasks) =
            (&resident.order, Warp { rank, number: 0, alive: 1 }, &self.tasks);
        let (view, clashes) = (&View::of_warp(order, warp, tasks), &mut Vec::new());
        let stamp = order.plain_stamp(warp, Site::default());
        shadow.probe(
            0,
            &mut Touch {
                view,
                effect: Effect::Update,
                stamp,
                actor_step: 0,
                changes: &|_| true,
                clashes,
            },
        );
        for clash in clashes.iter().filter(|clash| clash.old.block != stamp.block) {
            self.log.error(Kind::UseAfterFree, &[Act::of_stamp(clash.old, tasks)], tasks, || {
                Story {
                    summary: "an access to the shared memory of a block that may have exited"
                        .to_owned(),
                    whats: vec![wording::stamped(clash.old, clash.old_wrote, tasks)],
                    memory: Some(tasks.grid(order.outlook.task).describe_shared(clash.offset)),
                    fix: FIX_EXITED_BLOCK,
                }
            });
        }
    }
}

impl Trial<'_> {
    /// The lanes that are in no range. `find` gives the only one that an offset could be in.
    #[inline(always)]
    fn outside(&self, find: impl Fn(u64) -> Option<Range<u64>>) -> u32 {
        let (mut lanes, mut outside) = (self.access.lanes, 0);
        while let Some(first) = members(lanes).next() {
            let range = find(self.access.addresses[first]).unwrap_or_default();
            let within = lanes_within(self.access, lanes, &range);
            outside |= 1 << first & !within;
            lanes &= !(within | 1 << first);
        }
        outside
    }

    /// There is no shadow once the block has exited.
    pub(super) fn shared(&mut self, grid: &Launch, shadow: Option<&mut Shadow>) {
        let reserved = 0..grid.outline.reserved_shared_bytes;
        let outside = self.outside(|offset| match reserved.contains(&offset) {
            true => Some(reserved.clone()),
            false => holding(&grid.outline.shared, offset).or(Some(grid.dynamic_shared())),
        });
        let (lanes, memory) = (self.access.lanes & !outside, |offset| grid.describe_shared(offset));
        let words = ("an access outside any shared array", FIX_SHARED_BOUNDS);
        self.report(Kind::OutOfBounds, outside, words, memory);
        let Some(shadow) = shadow else {
            let words =
                ("an access to the shared memory of a block that has exited", FIX_EXITED_BLOCK);
            return self.report(Kind::UseAfterFree, lanes, words, memory);
        };
        self.touch(shadow, 0, lanes, true);
        if self.unwritten != 0 {
            self.unwritten &= !lanes_within(self.access, lanes, &reserved);
        }
        self.report_races("shared", memory);
    }

    pub(super) fn local(&mut self, grid: &Launch) {
        let outside = self.outside(|offset| holding(&grid.outline.local, offset));
        let words = ("an access outside the thread's local variables", FIX_LOCAL_BOUNDS);
        self.report(Kind::OutOfBounds, outside, words, |offset| grid.describe_local(offset));
    }
}
