//! What an operation does besides taking its turn in a pipeline.

use warplift_events::Halted;
use warplift_ir::{BarrierKind, GroupKind, GroupOp, Scope};

use super::pipeline::{Passage, Reach};
use super::{Multiprocessor, World};
use crate::access::Step;
use crate::counters::Stall;
use crate::pace::Interval;
use crate::program::{Effect, Op, Unit};

/// What each further address adds to a constant's latency, besides its turn in the unit.
const REPLAY_LATENCY: u64 = 3;

impl Multiprocessor {
    #[inline(never)]
    pub(super) fn take_effect(
        &mut self,
        world: &mut World<'_>,
        sub_core: usize,
        index: usize,
        op: &Op,
        now: u64,
    ) -> Result<(), Halted> {
        if op.effect.needs_execution() {
            let release = match op.effect {
                Effect::Barrier(kind) => self.arrive(world, index, kind, now),
                _ => now,
            };
            self.pull_until(world, index, now, release, |tape| tape.has_passed(op.origin))?;
        }
        let (timing, warp) = (&world.gpu.timing, &mut self.warps[index]);
        match op.effect {
            Effect::None | Effect::Gate | Effect::Barrier(_) => {}
            Effect::Result { latency } => warp.set(op.sets, now + u64::from(latency), false),
            Effect::Load if matches!(op.unit, Unit::Constant | Unit::Control) => {
                self.load_constants(world, sub_core, index, op, now)
            }
            Effect::Load
            | Effect::Store
            | Effect::Update { .. }
            | Effect::SmallCopy
            | Effect::Mbarrier { .. } => {
                self.access(world, sub_core, index, op, now);
            }
            Effect::BulkCopy => self.copy(world, index, op, now),
            Effect::Exchange { passes, latency } => {
                let start = self.pipeline.pass(now, passes.into());
                warp.set(op.sets, start + u64::from(passes) + u64::from(latency), false);
                self.queue(world, sub_core, start);
            }
            Effect::Product { cycles, passes } => {
                let scheduler = &mut self.sub_cores[sub_core];
                let operands = self.pipeline.pass(now, passes.into());
                let start = scheduler.products.take(operands, Interval::CYCLE.times(cycles.into()));
                let end = start + u64::from(cycles.max(passes));
                scheduler.set_free(Unit::Tensor, start.max(now + 1));
                world.tally.unit_cycles[Unit::Tensor as usize] += u64::from(cycles);
                warp.groups(GroupKind::Product)
                    .add(end + u64::from(timing.tensor.warpgroup_latency));
            }
            Effect::Group(GroupOp::Commit(kind)) => warp.groups(kind).commit(),
            Effect::Group(GroupOp::Wait(kind, pending)) => {
                let done = warp.groups(kind).all_but(pending);
                let stall = if kind == GroupKind::Product {
                    Stall::UnitBusy
                } else {
                    Stall::LongScoreboard
                };
                warp.wait.at_least(done, stall);
            }
            Effect::Group(GroupOp::WaitForReads(pending)) => {
                let done = warp.groups(GroupKind::Bulk).all_but(pending);
                warp.wait.at_least(done.min(self.pipeline.sent_at()), Stall::LongScoreboard);
            }
            Effect::Group(GroupOp::Attach) => warp.attached = warp.groups(GroupKind::Small).done,
            Effect::Fence(Scope::Cta) => {
                let passed = warp.accesses_done.max(now) + u64::from(timing.core.barrier_latency);
                warp.wait.at_least(passed, Stall::Fence);
            }
            Effect::Fence(_) => {
                let latency = u64::from(timing.l2.fence_latency);
                warp.wait.at_least(
                    warp.writes_done.max(warp.loads_done).max(now) + latency,
                    Stall::Fence,
                );
            }
            Effect::Sleep => {
                if let [Step::Sleep { nanoseconds }] = *warp.tape.steps(op.origin) {
                    // The manual limits a sleep to a millisecond.
                    let seconds = f64::from(nanoseconds.min(1_000_000)) / 1e9;
                    warp.wait
                        .at_least(now + (seconds * world.gpu.clock_rate()) as u64, Stall::Sleep);
                }
            }
        }
        Ok(())
    }

    /// Gives the cycle in which warps go on, should this arrival complete its barrier.
    fn arrive(&mut self, world: &World<'_>, index: usize, kind: BarrierKind, now: u64) -> u64 {
        let timing = &world.gpu.timing.core;
        let latency = match kind {
            BarrierKind::Warpgroup => return now,
            BarrierKind::ClusterArrive | BarrierKind::ClusterWait => timing.cluster_barrier_latency,
            _ => timing.barrier_latency,
        };
        self.barriers.take(now, Interval::of(timing.barrier_interval));
        self.barriers.free_at().max(self.warps[index].accesses_done) + u64::from(latency)
    }

    /// Keeps a sub-core from issuing more memory instructions than its queue holds.
    fn queue(&mut self, world: &World<'_>, sub_core: usize, leaves: u64) {
        let scheduler = &mut self.sub_cores[sub_core];
        scheduler.memory_queue.push_back(leaves);
        if scheduler.memory_queue.len() >= world.gpu.timing.l1.queue_entries as usize {
            let free = scheduler.memory_queue.pop_front().unwrap_or(0);
            scheduler.set_free(Unit::Memory, free.max(scheduler.free_at(Unit::Memory)));
        }
    }

    fn access(&mut self, world: &mut World<'_>, sub_core: usize, index: usize, op: &Op, now: u64) {
        let warp = &mut self.warps[index];
        let steps = warp.tape.steps(op.origin);
        let Some(&first) = steps.first() else {
            // No lane is active, so it ends where it is issued.
            self.sub_cores[sub_core].set_free(Unit::Memory, now + 1);
            return;
        };
        let reach =
            &mut Reach { timing: &world.gpu.timing, memory: world.memory, tally: world.tally };
        let Passage { start, mut loaded, written, is_long } = self.pipeline.run(reach, steps, now);
        (warp.accesses_done, warp.writes_done) = (start, warp.writes_done.max(written));
        self.last_write = self.last_write.max(written);
        match (op.effect, first) {
            (Effect::SmallCopy, _) => warp.groups(GroupKind::Small).add(loaded),
            (Effect::Mbarrier { waits }, Step::Mbarrier { object }) => {
                let settled =
                    world.seats[warp.id.seat as usize].mbarriers.entry(object).or_default();
                match waits {
                    true => loaded = loaded.max(*settled),
                    false => {
                        *settled = (*settled).max(start).max(std::mem::take(&mut warp.attached))
                    }
                }
                warp.set(op.sets, loaded, waits);
            }
            (_, Step::Retried { .. }) => warp.wait.at_least(loaded, Stall::ShortScoreboard),
            (Effect::Load | Effect::Update { has_result: true }, _) => {
                if op.unit == Unit::Texture {
                    loaded += u64::from(world.gpu.timing.units.texture.latency);
                }
                if is_long {
                    loaded = loaded.max(warp.loads_done);
                    warp.loads_done = loaded;
                }
                warp.set(op.sets, loaded, is_long);
            }
            _ => {}
        }
        self.queue(world, sub_core, start);
    }

    /// Each address after the first sends the instruction round again.
    fn load_constants(
        &mut self,
        world: &mut World<'_>,
        sub_core: usize,
        index: usize,
        op: &Op,
        now: u64,
    ) {
        let warp = &mut self.warps[index];
        let [Step::Constants { addresses, first }] = *warp.tape.steps(op.origin) else { return };
        let timing = &world.gpu.timing;
        let (unit, further) = (timing.units.constant, u64::from(addresses - 1));
        let replays = further * u64::from(unit.interval);
        let scheduler = &mut self.sub_cores[sub_core];
        scheduler.set_free(Unit::Constant, scheduler.free_at(Unit::Constant) + replays);
        world.tally.unit_cycles[Unit::Constant as usize] += replays;
        // The uniform datapath reads constants as other instructions read their operands.
        let latency =
            if op.unit == Unit::Control { timing.units.integer.latency } else { unit.latency };
        let start = self.constants.fetch(&timing.core, first, now).max(now);
        warp.set(op.sets, start + u64::from(latency) + replays + REPLAY_LATENCY * further, false);
    }

    fn copy(&mut self, world: &mut World<'_>, index: usize, op: &Op, now: u64) {
        let warp = &mut self.warps[index];
        let reach =
            &mut Reach { timing: &world.gpu.timing, memory: world.memory, tally: world.tally };
        let start = now + u64::from(reach.timing.l1.bulk_latency);
        let steps = warp.tape.steps(op.origin);
        let done = steps
            .iter()
            .map(|&step| self.pipeline.copy_line(reach, step, start))
            .fold(start, u64::max);
        for &step in steps {
            match step {
                Step::Signal { object, lines } => {
                    let settled =
                        world.seats[warp.id.seat as usize].mbarriers.entry(object).or_default();
                    *settled = (*settled).max(done).max(start + u64::from(lines));
                }
                Step::Write { .. } => self.last_write = self.last_write.max(done),
                _ => {}
            }
        }
        warp.groups(GroupKind::Bulk).add(done);
    }
}
