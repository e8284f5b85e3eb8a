//! Copies, fills and frees, which touch memory a range at a time.

use std::ops::Range;

use warplift_events::check::{Effect, Site};

use super::{both, report_race};
use crate::checker::World;
use crate::memory::{Allocation, Touch};
use crate::order::{Actor, Outlook, Stamp, Strength, Tasks, View, Work};
use crate::report::wording::{self, FIX_FREED};
use crate::report::{Act, Log, Story, Tally};
use crate::{Kind, Moment, Severity, Transfer};

impl World {
    fn begin_call(&mut self, name: &'static str, moment: &Moment) -> (Outlook, Stamp) {
        self.stall.note_progress();
        let outlook = self.tasks.begin(moment, 1, Work::Call(name, moment.stack.clone()));
        let (block, actor) = (outlook.blocks.start, Actor::thread(0));
        (outlook, Stamp::new(block, 0, Site::default(), actor, Strength::Weak))
    }

    pub fn transfer(&mut self, moment: &Moment, rows: &mut dyn Iterator<Item = Transfer>) {
        let mut rows = rows.filter(|row| row.bytes > 0).peekable();
        let Some(first) = rows.peek() else { return };
        let name = if first.from.is_some() { "a copy" } else { "a fill" };
        let (outlook, stamp) = self.begin_call(name, moment);
        for Transfer { to, from, bytes } in rows {
            let mut unwritten = Vec::new();
            if let Some(from) = from {
                self.sweep(&outlook, stamp, Effect::Load, from..from + bytes, |source, range| {
                    source.shadow.find_unwritten(range.clone(), &mut unwritten);
                    unwritten
                        .iter_mut()
                        .for_each(|it| *it = it.start - range.start..it.end - range.start);
                });
            }
            self.flags.forget(to..to + bytes);
            // A copy of what nothing wrote is no bug yet, but a read of that copy is.
            self.sweep(&outlook, stamp, Effect::Store, to..to + bytes, |target, range| {
                target.shadow.set_written(range.clone(), true);
                for part in &unwritten {
                    let end = range.end.min(range.start + part.end);
                    target.shadow.set_written(range.start + part.start..end, false);
                }
            });
        }
    }

    /// Judges one end of a row. `follow` gets its offsets, if writes to that memory are tracked.
    fn sweep(
        &mut self,
        outlook: &Outlook,
        stamp: Stamp,
        effect: Effect,
        range: Range<u64>,
        follow: impl FnOnce(&mut Allocation, Range<u64>),
    ) {
        let World { allocations, tasks, log, .. } = self;
        let Some(allocation) = allocations.find_mut(range.start) else { return };
        let (base, what) =
            (allocation.range.start, || wording::stamped(stamp, effect == Effect::Store, tasks));
        if allocation.freed.is_some() {
            return log.error(Kind::UseAfterFree, &[Act::of_stamp(stamp, tasks)], tasks, || {
                Story {
                    summary: "an access to memory that has been freed".to_owned(),
                    whats: vec![what()],
                    memory: Some(wording::global(range.start, Some(allocation), tasks)),
                    fix: FIX_FREED,
                }
            });
        }
        let offsets = range.start - base..range.end.min(allocation.range.end) - base;
        let (view, clashes) = (&View::of_call(outlook, tasks), &mut Vec::new());
        let mut touch = Touch { view, effect, stamp, actor_step: 0, changes: &|_| true, clashes };
        allocation.shadow.sweep(offsets.clone(), &mut touch);
        for clash in clashes {
            let memory = || wording::global(base + clash.offset, Some(allocation), tasks);
            report_race(log, tasks, clash, what(), "global", memory);
        }
        if allocation.tracks_writes {
            follow(allocation, offsets);
        }
    }

    pub fn free_in_stream(&mut self, moment: &Moment, address: u64) {
        let (outlook, stamp) = self.begin_call("a free", moment);
        let World { allocations, tasks, log, flags, .. } = self;
        if let Some(allocation) = allocations.find_mut(address) {
            flags.forget(allocation.range.clone());
            allocation.free_as(&View::of_call(&outlook, tasks), stamp, 0, tasks, log);
        }
    }
}

impl Allocation {
    /// Frees it for a lane, and reports the accesses that might as well have come afterwards.
    pub fn free_as(
        &mut self,
        view: &View<'_>,
        stamp: Stamp,
        lane: usize,
        tasks: &Tasks,
        log: &mut Log,
    ) {
        let (effect, clashes) = (Effect::Store, &mut Vec::new());
        let mut touch = Touch { view, effect, stamp, actor_step: 1, changes: &|_| true, clashes };
        self.shadow.probe(lane, &mut touch);
        for clash in clashes {
            let grade = (Kind::UseAfterFree, Severity::Error);
            log.add(grade, &both(clash, tasks), Tally::of(clash.count), tasks, || Story {
                summary: "an access that is not ordered before the freeing of its memory"
                    .to_owned(),
                whats: vec![
                    wording::stamped(clash.old, clash.old_wrote, tasks),
                    "freed".to_owned(),
                ],
                memory: Some(wording::global(self.range.start + clash.offset, Some(self), tasks)),
                fix: FIX_FREED,
            });
        }
        self.free(Act::of_stamp(stamp.shifted(lane), tasks));
    }
}
