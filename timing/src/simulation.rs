//! One launch: places its blocks, and runs the multiprocessors in turn, a window at a time.

use std::sync::Arc;

use warplift_events::{Execution, Halted, WARP_SIZE, WarpId};
use warplift_gpu::{Attribute, BlockNeeds, Gpu};

use crate::counters::{Counters, Limiter, SharedCounters, Stalls, Utilisation};
use crate::pace::{Interval, Pace};
use crate::program::{Program, Unit};
use crate::sm::{Message, Multiprocessor, Place, Seat, World};
use crate::tally::{LineCounters, Tally};
use crate::{Launch, Model};

/// How long a multiprocessor runs before the next has its turn. Since this is under the
/// latency of L2, none can learn of another's future.
const WINDOW: u64 = 256;

/// A resource that is busier than this is what limits a launch.
const LIMITING_SHARE: f64 = 0.6;

/// A launch in progress.
pub struct Simulation {
    launch: Launch,
    program: Arc<Program>,
    multiprocessors: Vec<Multiprocessor>,
    seats: Vec<Seat>,
    blocks_per_multiprocessor: u32,
    mail: Vec<Message>,
    tally: Tally,
    dispatcher: Pace,
    started: u64,
    finished: u64,
    /// The multiprocessor that has the first turn in a window.
    first: usize,
    began: u64,
}

impl Simulation {
    pub(crate) fn new(model: &Model, launch: Launch, program: Arc<Program>) -> Simulation {
        let gpu = &model.gpu;
        let count = gpu.limit(Attribute::MultiprocessorCount);
        let room = blocks_per_multiprocessor(gpu, &launch, &program);

        // Blocks are dealt round the multiprocessors, and a seat keeps its places for good.
        let size = u64::from(launch.cluster_blocks);
        let seats = (u64::from(count) * u64::from(room) / size).max(1).min(launch.clusters);
        let place = |block: u64| Place {
            multiprocessor: (block % u64::from(count)) as usize,
            block: (block / u64::from(count)) as usize,
        };
        let blocks = (seats * size) as u32;
        let multiprocessor = |index: u32| {
            let resident = (blocks - index).div_ceil(count);
            Multiprocessor::new(gpu, &launch, &program, index, resident, room)
        };
        Simulation {
            multiprocessors: (0..count.min(blocks)).map(multiprocessor).collect(),
            seats: (0..seats)
                .map(|seat| Seat::new((seat * size..(seat + 1) * size).map(place)))
                .collect(),
            blocks_per_multiprocessor: room,
            mail: (0..seats as u32)
                .map(|seat| Message::Vacant { seat, since: model.now })
                .collect(),
            launch,
            tally: Tally::new(&program),
            program,
            dispatcher: Pace::default(),
            started: 0,
            finished: 0,
            first: 0,
            began: model.now,
        }
    }

    /// The share of its blocks that have ended.
    pub fn finished_share(&self) -> f64 {
        self.finished as f64 / self.launch.clusters as f64
    }

    /// Goes on for about so many machine instructions. Gives the counters if the launch has ended.
    pub fn advance(
        &mut self,
        model: &mut Model,
        execution: &mut dyn Execution,
        instructions: u64,
    ) -> Result<Option<Counters>, Halted> {
        let goal = self.tally.issued.saturating_add(instructions);
        self.deliver(model, execution)?;
        while self.finished < self.launch.clusters {
            if self.tally.issued >= goal {
                return Ok(None);
            }
            // With every warp at a barrier, the execution has reported a deadlock by now.
            let next = self.multiprocessors.iter().map(Multiprocessor::next_issue).min();
            model.now = next.filter(|&next| next != u64::MAX).ok_or(Halted)?.max(model.now);
            model.memory.open_window(model.now);
            model.now += WINDOW;
            // No multiprocessor is always first in the queues.
            let count = self.multiprocessors.len();
            self.first = (self.first + 37) % count;
            for index in (self.first..count).chain(0..self.first) {
                if self.multiprocessors[index].next_issue() < model.now {
                    let end = model.now;
                    let (multiprocessors, mut world) = self.world(model, execution);
                    multiprocessors[index].run(&mut world, end)?;
                    self.deliver(model, execution)?;
                }
            }
        }
        Ok(Some(self.counters(model)))
    }

    /// What each line of the PTX has come to so far.
    pub fn lines(&self) -> Vec<LineCounters> {
        self.tally.lines(&self.launch.listing, &self.program)
    }

    fn world<'a>(
        &'a mut self,
        model: &'a mut Model,
        execution: &'a mut dyn Execution,
    ) -> (&'a mut [Multiprocessor], World<'a>) {
        let Simulation { program, multiprocessors, seats, mail, tally, .. } = self;
        let Model { gpu, memory, .. } = model;
        (multiprocessors, World { gpu, program, memory, execution, seats, mail, tally })
    }

    fn deliver(&mut self, model: &mut Model, execution: &mut dyn Execution) -> Result<(), Halted> {
        while !self.mail.is_empty() {
            for message in std::mem::take(&mut self.mail) {
                match message {
                    Message::Vacant { seat, since } => self.fill(model, execution, seat, since)?,
                    Message::Ended { seat, at } => {
                        self.finished += 1;
                        self.fill(model, execution, seat, at)?;
                    }
                    Message::Release { place, warps, at } => {
                        let (multiprocessors, mut world) = self.world(model, execution);
                        multiprocessors[place.multiprocessor].release(
                            &mut world,
                            place.block,
                            warps,
                            at,
                        )?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Starts the next cluster, if there is one, in a seat that has been free since a cycle.
    fn fill(
        &mut self,
        model: &mut Model,
        execution: &mut dyn Execution,
        seat: u32,
        since: u64,
    ) -> Result<(), Halted> {
        if self.started == self.launch.clusters {
            return Ok(());
        }
        execution.start(seat, self.started)?;
        self.started += 1;
        let (timing, blocks) = (&model.gpu.timing.launch, self.launch.cluster_blocks);
        let interval = Interval::of(timing.block_interval).times(blocks);
        let turn = self.dispatcher.take(model.memory.window().max(self.began), interval);
        let start = turn.max(since) + u64::from(timing.block_latency);

        self.seats[seat as usize].occupy();
        let (multiprocessors, mut world) = self.world(model, execution);
        (0..blocks).try_for_each(|rank| {
            let Place { multiprocessor, block } = world.seats[seat as usize].places[rank as usize];
            multiprocessors[multiprocessor].start(
                &mut world,
                block,
                WarpId { seat, rank, warp: 0 },
                start,
            )
        })
    }

    fn counters(&mut self, model: &mut Model) -> Counters {
        let (gpu, tally) = (&model.gpu, &self.tally);
        let end =
            self.multiprocessors.iter().map(Multiprocessor::quiet_at).fold(self.began, u64::max);
        let (elapsed, overhead) =
            ((end - self.began).max(1), u64::from(gpu.timing.launch.overhead));
        model.now = model.now.max(end) + overhead;

        let count = gpu.limit(Attribute::MultiprocessorCount);
        let share = |cycles: u64, copies: u32| {
            (cycles as f64 / (elapsed as f64 * f64::from(copies))).min(1.0)
        };
        let sub_cores = count * gpu.sub_cores();
        let unit_cycles = tally.busy_cycles(&self.program);
        let unit = |unit: Unit| share(unit_cycles[unit as usize], sub_cores);
        let busy = model.memory.take_busy();
        let pipeline = self.multiprocessors.iter_mut().map(Multiprocessor::take_memory_busy).sum();
        let utilisation = Utilisation {
            block_rate: share(self.dispatcher.take_busy(), 1),
            issue: share(tally.issued, sub_cores),
            fp32: unit(Unit::Fp32),
            integer: unit(Unit::Integer).max(unit(Unit::Multiply)),
            fp16: unit(Unit::Fp16),
            fp64: unit(Unit::Fp64),
            special: unit(Unit::Special),
            tensor: unit(Unit::Tensor),
            constant: unit(Unit::Constant),
            texture: unit(Unit::Texture),
            shared_and_l1: share(pipeline, count),
            interconnect: share(busy.interconnect, 1),
            l2: share(busy.l2, 1),
            write_requests: share(busy.writes, 1),
            dram: share(busy.dram, 1),
        };
        let stalls = Stalls::from(tally.stalls);
        let limiter = match utilisation.busiest() {
            _ if overhead > elapsed => Limiter::LaunchOverhead,
            (share, limiter) if share >= LIMITING_SHARE => limiter,
            _ if self.multiprocessors.len() < count as usize => Limiter::SmallGrid,
            _ => commonest_wait(&stalls),
        };
        let active: u64 = self.multiprocessors.iter().map(|it| it.active_cycles).sum();
        let max_warps = gpu.limit(Attribute::MaxThreadsPerMultiprocessor) / WARP_SIZE as u32;
        let instructions = tally.instructions(&self.launch.listing);
        let bank_conflicts = tally.accesses.iter().map(|it| it.bank_conflicts).sum();
        Counters {
            cycles: elapsed + overhead,
            warp_instructions: instructions.warps,
            thread_instructions: instructions.lanes,
            machine_instructions: tally.issued,
            flops: tally.flops(&self.program),
            active_cycles: active / u64::from(count),
            registers: self.program.registers,
            blocks_per_multiprocessor: self.blocks_per_multiprocessor,
            achieved_occupancy: (tally.warp_cycles as f64
                / active.max(1) as f64
                / f64::from(max_warps))
            .min(1.0),
            limiter,
            utilisation,
            stalls,
            shared: SharedCounters { bank_conflicts, ..tally.shared },
            l1: tally.l1.clone(),
            l2: model.memory.l2_counters.clone(),
            dram: model.memory.dram_counters.clone(),
        }
    }
}

fn blocks_per_multiprocessor(gpu: &Gpu, launch: &Launch, program: &Program) -> u32 {
    let Launch { threads, shared_bytes, .. } = *launch;
    let needs = BlockNeeds { threads, registers: program.registers, shared_bytes };
    let blocks = launch.clusters.saturating_mul(launch.cluster_blocks.into());
    // An estimate of registers must not hang a grid whose blocks wait for one another.
    let needed = match program.may_wait_for_blocks && blocks <= launch.promised_blocks.into() {
        true => (blocks as u32).div_ceil(gpu.limit(Attribute::MultiprocessorCount)),
        false => 1,
    };
    gpu.blocks_per_multiprocessor(needs).max(needed)
}

fn commonest_wait(stalls: &Stalls) -> Limiter {
    let waits = [
        (stalls.long_scoreboard + stalls.fence, Limiter::MemoryLatency),
        (stalls.memory_queue, Limiter::SharedAndL1),
        (stalls.barrier, Limiter::Barriers),
        (stalls.fixed_latency + stalls.short_scoreboard + stalls.branch, Limiter::Dependences),
    ];
    waits.into_iter().max_by_key(|&(cycles, _)| cycles).expect("there are some").1
}
