//! Every kernel and copy that has begun, so that a stamp can be traced to its task.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::streams::Tick;
use super::{Clock, Moment, Stamp};
use crate::Launch;
use crate::report::Stack;

/// A kernel or a copy that has begun. They are numbered in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId(usize);

pub(crate) enum Work {
    Kernel(Launch),
    /// A copy, a fill or a free, and the call that queued it.
    Call(&'static str, Stack),
}

pub(crate) struct Task {
    /// The numbers of its blocks, with `x` counting fastest.
    pub blocks: Range<u32>,
    pub work: Work,
    tick: Tick,
}

/// What comes before all of a task.
#[derive(Clone)]
pub(crate) struct Outlook {
    pub task: TaskId,
    pub blocks: Range<u32>,
    /// All the blocks with lower numbers do.
    pub horizon: u32,
    /// So do the tasks in this.
    pub clock: Clock,
}

#[derive(Default)]
pub(crate) struct Tasks {
    all: Vec<Task>,
    /// For each stream: how many of the first tasks are known to come before its next one.
    horizons: FxHashMap<u32, usize>,
    /// The same for every stream.
    settled: usize,
}

impl Tasks {
    pub fn begin(&mut self, moment: &Moment, blocks: u64, work: Work) -> Outlook {
        let first = self.all.last().map_or(1, |task| task.blocks.end);
        let end = u32::try_from(u64::from(first) + blocks);
        let blocks = first..end.expect("the checker follows at most 2^32 blocks in a process");

        let known = self.horizons.entry(moment.tick.stream()).or_default();
        *known = self.settled.max(*known);
        *known += self.all[*known..].iter().take_while(|it| it.tick.is_in(&moment.clock)).count();
        let horizon = self.all.get(*known).map_or(first, |task| task.blocks.start);

        let task = TaskId(self.all.len());
        self.all.push(Task { blocks: blocks.clone(), work, tick: moment.tick });
        Outlook { task, blocks, horizon, clock: moment.clock.clone() }
    }

    /// Puts all that have begun before all that have not, for a signal whose path is unseen.
    pub fn settle(&mut self) {
        self.settled = self.all.len();
    }

    pub fn of_block(&self, block: u32) -> TaskId {
        TaskId(self.all.partition_point(|task| task.blocks.end <= block))
    }

    pub fn get(&self, id: TaskId) -> &Task {
        &self.all[id.0]
    }

    /// Whether an access is a store that only marks, in the same launch as another.
    pub fn only_marks(&self, stamp: Stamp, other: Stamp) -> bool {
        let task = self.get(self.of_block(stamp.block));
        let marks = |launch: &Launch| launch.outline.sites[usize::from(stamp.site.0)].only_marks;
        task.blocks.contains(&other.block)
            && matches!(&task.work, Work::Kernel(launch) if marks(launch))
    }

    pub fn grid(&self, id: TaskId) -> &Launch {
        match &self.get(id).work {
            Work::Kernel(grid) => grid,
            Work::Call(..) => unreachable!("only a kernel has threads"),
        }
    }
}

impl Task {
    pub fn is_in(&self, clock: &Clock) -> bool {
        self.tick.is_in(clock)
    }
}
