//! A multiprocessor: its resident warps, and the cycle-by-cycle issue of their operations.

mod blocks;
mod effects;
mod fetch;
mod pipeline;
mod policy;
mod rack;
mod sub_core;
mod warp;

use warplift_events::{Execution, Halted, Pause, WARP_SIZE};
use warplift_gpu::Gpu;

use crate::Launch;
use crate::counters::Stall;
use crate::footprint::Footprints;
use crate::memory::Memory;
use crate::pace::{Interval, Pace};
use crate::program::{Effect, Op, Program, UNROLLED_TRIPS, Unit};
use crate::sample::{Bypass, Sampler};
use crate::tally::Tally;
use crate::tape::{Recorder, Tape};
use blocks::Block;
pub(crate) use blocks::{Message, Place, Seat};
use fetch::{ConstantCache, InstructionCache};
use pipeline::MemoryPipeline;
use sub_core::{NEVER, SubCore};
use warp::{Wait, Warp};

/// Local memory is given lines from here on, far from those of global memory.
const FIRST_LOCAL_LINE: u32 = 0xc000_0000;

/// Everything outside a multiprocessor.
pub(crate) struct World<'a> {
    pub gpu: &'a Gpu,
    pub program: &'a Program,
    pub memory: &'a mut Memory,
    pub execution: &'a mut dyn Execution,
    pub seats: &'a mut [Seat],
    pub mail: &'a mut Vec<Message>,
    pub tally: &'a mut Tally,
    pub footprints: &'a mut Footprints,
    /// Only if trips of loops are left out.
    pub sampler: Option<&'a mut Sampler>,
}

pub(crate) struct Multiprocessor {
    index: usize,
    /// Those of each block are together.
    warps: Vec<Warp>,
    blocks: Vec<Block>,
    block_warps: usize,
    sub_cores: Vec<SubCore>,
    pipeline: MemoryPipeline,
    instructions: InstructionCache,
    constants: ConstantCache,
    launcher: Pace,
    barriers: Pace,
    /// Blocks of its own, with their warps that have been released, and when.
    releases: Vec<(usize, u32, u64)>,
    /// The first cycle that it has not run.
    now: u64,
    next: u64,
    last_exit: u64,
    last_write: u64,
    pub active_cycles: u64,
}

impl Multiprocessor {
    /// It will hold `blocks` at once, and is set up for `room`.
    pub fn new(
        gpu: &Gpu,
        launch: &Launch,
        program: &Program,
        index: u32,
        blocks: u32,
        room: u32,
    ) -> Self {
        let block_warps = launch.threads.div_ceil(WARP_SIZE as u32);
        let (frame_lines, most_warps) = (launch.local_bytes.div_ceil(4) as u32, block_warps * room);
        let warp = |number: u32| {
            let earlier = (index * most_warps + number).wrapping_mul(frame_lines);
            let sub_core = blocks::sub_core_of(number, block_warps, gpu.sub_cores());
            Warp::new(program, sub_core, FIRST_LOCAL_LINE.wrapping_add(earlier))
        };
        let sub_core = |_| {
            SubCore::new(
                policy::named(gpu.timing.core.scheduler),
                Interval::of(gpu.timing.core.switch_interval),
            )
        };
        Multiprocessor {
            index: index as usize,
            warps: (0..blocks * block_warps).map(warp).collect(),
            block_warps: block_warps as usize,
            blocks: vec![Block::default(); blocks as usize],
            sub_cores: (0..gpu.sub_cores()).map(sub_core).collect(),
            pipeline: MemoryPipeline::new(gpu, launch, index, room),
            instructions: InstructionCache::new(&gpu.timing.core, program.length),
            constants: ConstantCache::new(&gpu.timing.core),
            launcher: Pace::default(),
            barriers: Pace::default(),
            releases: Vec::new(),
            now: 0,
            next: NEVER,
            last_exit: 0,
            last_write: 0,
            active_cycles: 0,
        }
    }

    /// No warp can issue before this cycle.
    pub fn next_issue(&self) -> u64 {
        self.next
    }

    fn look_ahead(&mut self) {
        self.next = self.sub_cores.iter().map(|it| it.next).fold(NEVER, u64::min).max(self.now);
    }

    pub fn last_exit(&self) -> u64 {
        self.last_exit
    }

    /// When its last warp has exited and its last write is done.
    pub fn quiet_at(&self) -> u64 {
        self.last_exit.max(self.last_write)
    }

    pub fn take_memory_busy(&mut self) -> u64 {
        self.pipeline.passes.take_busy()
    }

    /// Runs the cycles before `end`.
    #[inline(never)]
    pub fn run(&mut self, world: &mut World<'_>, end: u64) -> Result<(), Halted> {
        self.prefetch(end);
        let (ops, mut now) = (&world.program.ops[..], self.next_issue());
        while now < end {
            let mut next = NEVER;
            for sub_core in 0..self.sub_cores.len() {
                let scheduler = &mut self.sub_cores[sub_core];
                if scheduler.next <= now
                    && let Some(position) = scheduler.pick(now)
                {
                    self.issue(world, ops, sub_core, position, now)?;
                }
                next = next.min(self.sub_cores[sub_core].next);
            }
            (self.now, self.next) = (now + 1, next.max(now + 1));
            if !self.releases.is_empty() {
                self.deliver_releases(world)?;
            }
            now = self.next;
        }
        Ok(())
    }

    /// The others' turns have pushed its warps out of the host's cache. Asking for all at once costs
    /// far less than missing each.
    fn prefetch(&self, end: u64) {
        self.sub_cores.iter().for_each(SubCore::prefetch);
        for fetch in [Warp::prefetch, Warp::prefetch_further] {
            for sub_core in self.sub_cores.iter().filter(|it| it.next < end) {
                let due = sub_core.warps().iter().filter(|it| it.ready < end);
                due.for_each(|it| fetch(&self.warps[it.warp as usize]));
            }
        }
    }

    #[inline(always)]
    fn issue(
        &mut self,
        world: &mut World<'_>,
        ops: &[Op],
        sub_core: usize,
        position: usize,
        now: u64,
    ) -> Result<(), Halted> {
        let scheduler = &mut self.sub_cores[sub_core];
        let index = scheduler.warp_at(position);
        let warp = &mut self.warps[index];
        let (op, tally) = (&ops[warp.next as usize], &mut *world.tally);

        let ready = warp.wait.until.min(now).max(warp.idle_since);
        let unit_ready = scheduler.free_at(op.unit).max(ready);
        let throttle = if op.unit == Unit::Memory { Stall::MemoryQueue } else { Stall::UnitBusy };
        tally.stalls[warp.wait.stall as usize] += ready - warp.idle_since;
        tally.stalls[throttle as usize] += unit_ready - ready;
        tally.op_cycles[warp.next as usize] += now + 1 - warp.idle_since;

        scheduler.set_free(op.unit, now + u64::from(op.interval));
        (warp.next, warp.idle_since) = (warp.next + 1, now + 1);
        warp.wait = Wait { until: now + u64::from(op.stall), stall: Stall::FixedLatency };
        let is_last = warp.next == warp.end;
        if !matches!(op.effect, Effect::None) {
            self.take_effect(world, sub_core, index, op, now)?;
        } else if !is_last {
            // The commonest case, in which nothing need be looked up again.
            let unit = warp.prepare(ops, &mut self.instructions, &world.gpu.timing.core, now);
            scheduler.expect(position, warp.wait.until, unit);
            return Ok(());
        }
        if is_last {
            return self.enter_region(world, sub_core, position, now);
        }
        self.prepare(world, sub_core, position, index, now);
        Ok(())
    }

    /// Tells a scheduler when one of its warps will be ready with its next operation.
    #[inline(always)]
    fn prepare(
        &mut self,
        world: &World<'_>,
        sub_core: usize,
        position: usize,
        index: usize,
        now: u64,
    ) {
        let warp = &mut self.warps[index];
        let unit =
            warp.prepare(&world.program.ops, &mut self.instructions, &world.gpu.timing.core, now);
        self.sub_cores[sub_core].expect(position, warp.wait.until, unit);
    }

    /// Takes a warp that has issued all of a region to the next, or parks or retires it.
    #[inline(never)]
    fn enter_region(
        &mut self,
        world: &mut World<'_>,
        sub_core: usize,
        position: usize,
        now: u64,
    ) -> Result<(), Halted> {
        let index = self.sub_cores[sub_core].warp_at(position);
        let timing = &world.gpu.timing.core;
        loop {
            let used = usize::from(self.warps[index].trips);
            self.pull_until(world, index, now, now, |tape| tape.ahead().len() > used)?;
            let warp = &mut self.warps[index];
            let Some(&visit) = warp.tape.ahead().get(used) else { break };
            warp.tape.skip(used);
            if used > 0 && world.program.regions[warp.region as usize].branches {
                let is_taken = visit.region != warp.region + 1;
                let latency =
                    if is_taken { timing.taken_branch_latency } else { timing.branch_latency };
                let switch =
                    if visit.lanes & !warp.lanes == 0 { 0 } else { timing.divergence_latency };
                warp.wait.at_least(now + u64::from(latency + switch), Stall::Branch);
            }
            (warp.region, warp.lanes, warp.trips) = (visit.region, visit.lanes, 1);

            let region = &world.program.regions[visit.region as usize];
            if !region.unrolled.is_empty() {
                let trips = |tape: &Tape| {
                    tape.ahead().iter().take_while(|it| it.region == visit.region).count()
                };
                let is_long = |tape: &Tape| trips(tape) >= UNROLLED_TRIPS.into();
                self.pull_until(world, index, now, now, |tape| {
                    is_long(tape) || trips(tape) < tape.ahead().len()
                })?;
                let warp = &mut self.warps[index];
                warp.trips = if is_long(&warp.tape) { UNROLLED_TRIPS } else { 1 };
            }
            let warp = &mut self.warps[index];
            let ops = if warp.trips == UNROLLED_TRIPS { &region.unrolled } else { &region.ops };
            (warp.next, warp.end) = (ops.start, ops.end);
            if !region.ops.is_empty() {
                world.tally.issued += u64::from(ops.end - ops.start);
                world.tally.entries[visit.region as usize][usize::from(warp.trips > 1)] += 1;
                self.prepare(world, sub_core, position, index, now);
                return Ok(());
            }
        }
        if self.warps[index].tape.pause == Pause::Blocked {
            self.warps[index].is_parked = true;
            self.sub_cores[sub_core].expect(position, NEVER, Unit::Control);
        } else {
            self.sub_cores[sub_core].remove(position);
            self.retire(world, index, now);
        }
        Ok(())
    }

    /// Runs a warp until its tape has what is wanted, or it can run no further. A barrier that it
    /// completes lets warps go at `release`.
    #[inline(always)]
    fn pull_until(
        &mut self,
        world: &mut World<'_>,
        index: usize,
        now: u64,
        release: u64,
        is_enough: impl Fn(&Tape) -> bool,
    ) -> Result<(), Halted> {
        while !is_enough(&self.warps[index].tape) && self.warps[index].tape.can_grow() {
            self.pull(world, index, now, release)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn pull(
        &mut self,
        world: &mut World<'_>,
        index: usize,
        now: u64,
        release: u64,
    ) -> Result<(), Halted> {
        let warp = &mut self.warps[index];
        let World { program, memory, tally, footprints, sampler, .. } = world;
        let bypass = sampler.as_deref_mut().map(|it| Bypass::new(it, memory, self.index));
        let mut recorder =
            Recorder::new(&mut warp.tape, program, tally, footprints, bypass, warp.local_line);
        let pause = world.execution.resume(warp.id, now, &mut recorder)?;
        for &(rank, warps) in &recorder.releases {
            let place = world.seats[warp.id.seat as usize].places[rank as usize];
            match place.multiprocessor == self.index {
                true => self.releases.push((place.block, warps, release)),
                false => world.mail.push(Message::Release { place, warps, at: release }),
            }
        }
        warp.tape.pause = pause;
        Ok(())
    }
}
