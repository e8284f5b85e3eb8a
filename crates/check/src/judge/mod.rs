//! Tests each access for bounds, lifetime, initialisation and races.

mod global;
mod host;
mod runs;
mod unwritten;
mod windows;

use warplift_events::check::{Access, Agent, Area, Warp};

use self::runs::runs;
pub(crate) use self::unwritten::Unwritten;
use self::unwritten::needing_unwritten;
use crate::checker::World;
use crate::members;
use crate::memory::{Clash, Shadow, Touch};
use crate::order::{Stamp, Tasks, View};
use crate::report::{Act, Log, Memory, Story, Tally, wording};
use crate::turn::Resident;
use crate::{Kind, Severity};

/// One warp's access, on its way through the checks.
struct Trial<'a> {
    access: &'a Access<'a>,
    touch: Touch<'a>,
    tasks: &'a Tasks,
    log: &'a mut Log,
    /// The lanes that need bytes which nothing has written.
    unwritten: u32,
}

impl World {
    /// Gives the lanes that need bytes which nothing has written.
    pub fn access(&mut self, resident: &mut Resident, warp: Warp, access: &Access<'_>) -> u32 {
        let stamp = resident.order.stamp(warp, access);
        let view = View::of_warp(&resident.order, warp, &self.tasks);
        let actor_step = (!matches!(access.agent, Agent::Mbarrier(_))).into();
        let touch = Touch {
            view: &view,
            effect: access.effect,
            stamp,
            actor_step,
            changes: access.changes,
            clashes: &mut Vec::new(),
        };
        let mut trial =
            Trial { access, touch, tasks: &self.tasks, log: &mut self.log, unwritten: 0 };
        let grid = self.tasks.grid(resident.order.outlook.task);
        match access.area {
            Area::Global => trial.global(&mut self.allocations),
            Area::Shared(rank) => trial.shared(grid, resident.shared[rank as usize].as_mut()),
            Area::Local => trial.local(grid),
        }
        let unwritten = trial.unwritten;
        for lane in members(unwritten) {
            self.read_unwritten(resident, warp, access, lane, stamp.shifted(lane * actor_step));
        }
        if access.ordering.is_strong() && access.area != Area::Local {
            self.communicate(resident, warp, access);
        }
        unwritten
    }

    fn communicate(&mut self, resident: &mut Resident, warp: Warp, access: &Access<'_>) {
        let has_released = resident.order.communicate(warp, access, &mut self.flags);
        let is_host_visible = || {
            let mut found =
                members(access.lanes).map(|it| self.allocations.find(access.addresses[it]));
            found.any(|it| it.is_some_and(|allocation| allocation.origin.is_host_visible()))
        };
        if self.stall.is_suspected() && access.area == Area::Global && is_host_visible() {
            self.stall.note_poll_of_host();
        }
        // The host may be polling this flag, and what it queues next is then after this.
        if has_released && access.ordering.reaches_host() && is_host_visible() {
            self.tasks.settle();
        }
    }
}

impl Trial<'_> {
    fn act(&self, lane: usize) -> Act {
        Act::of_stamp(self.touch.stamp_of(lane), self.tasks)
    }

    fn what(&self) -> String {
        wording::access(self.access.effect, self.access.agent, self.access.bytes.into())
    }

    /// Reports the first of some lanes, and counts all.
    fn report(
        &mut self,
        kind: Kind,
        lanes: u32,
        (summary, fix): (&str, &'static str),
        memory: impl FnOnce(u64) -> Memory,
    ) {
        let Some(lane) = members(lanes).next() else { return };
        let (acts, whats) = ([self.act(lane)], vec![self.what()]);
        let tell = || {
            let memory = Some(memory(self.access.addresses[lane]));
            Story { summary: summary.to_owned(), whats, memory, fix }
        };
        self.log.add(
            (kind, Severity::Error),
            &acts,
            Tally::of(lanes.count_ones().into()),
            self.tasks,
            tell,
        );
    }

    /// Takes lanes over a shadow that starts at `base`.
    #[inline(always)]
    fn touch(&mut self, shadow: &mut Shadow, base: u64, lanes: u32, tracks_writes: bool) {
        let skipped = runs(self.access, base, lanes, |run| {
            if !shadow.touch(run, &mut self.touch) && tracks_writes {
                self.unwritten |= needing_unwritten(self.access, shadow, run);
            }
        });
        if self.unwritten != 0 {
            members(skipped).for_each(|lane| self.unwritten |= self.unwritten << 1 & 1 << lane);
        }
    }

    fn report_races(&mut self, space: &str, memory: impl Fn(u64) -> Memory) {
        for clash in std::mem::take(self.touch.clashes) {
            let what = self.what();
            report_race(self.log, self.tasks, &clash, what, space, || memory(clash.offset));
        }
    }
}

fn both(clash: &Clash, tasks: &Tasks) -> [Act; 2] {
    [clash.old, clash.new].map(|stamp: Stamp| Act::of_stamp(stamp, tasks))
}

fn report_race(
    log: &mut Log,
    tasks: &Tasks,
    clash: &Clash,
    what: String,
    space: &str,
    memory: impl FnOnce() -> Memory,
) {
    let Clash { old, new, .. } = *clash;
    let is_harmless = clash.is_harmless
        || (!clash.old_wrote && tasks.only_marks(new, old))
        || (!clash.new_wrote && tasks.only_marks(old, new));
    let severity = if is_harmless { Severity::Note } else { Severity::Error };
    let tally = Tally { count: clash.count, reach: old.distance(new) };
    log.add((Kind::Race, severity), &both(clash, tasks), tally, tasks, || {
        let (between, fix) = wording::race(clash, tasks);
        let (remark, fix) = match is_harmless {
            true => (", in which all writers store the same value", wording::FIX_SAME_VALUE),
            false => ("", fix),
        };
        Story {
            summary: format!("unordered accesses to {space} memory {between}{remark}"),
            whats: vec![wording::stamped(clash.old, clash.old_wrote, tasks), what],
            memory: Some(memory()),
            fix,
        }
    });
}
