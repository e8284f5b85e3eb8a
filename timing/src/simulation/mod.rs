//! One launch: places its blocks, and runs the multiprocessors in turn, a window at a time.

mod results;

use std::sync::Arc;

use warplift_events::{Execution, Halted, WarpId};
use warplift_gpu::{Attribute, BlockNeeds, Gpu};

use crate::pace::{Interval, Pace};
use crate::program::Program;
use crate::sample::{Bypass, Precedent, Sampler, Unseen};
use crate::sm::{Message, Multiprocessor, Place, Seat, World};
use crate::tally::{Tally, Visits};
use crate::{Counters, Detail, Launch, Model};

/// How long a multiprocessor runs before the next has its turn. Since this is under the
/// latency of L2, none can learn of another's future.
const WINDOW: u64 = 256;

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
    /// Clusters, with those that were left out, and those that have been given a seat.
    started: u64,
    seated: u64,
    finished: u64,
    /// The multiprocessor that has the first turn in a window.
    first: usize,
    began: u64,
    was_cold: bool,
    sampler: Option<Sampler>,
    /// The launch whose results it reuses, if none of it is simulated.
    precedent: Option<Arc<Precedent>>,
    /// The visits to each block of the listing, once it has ended.
    executed: Vec<Visits>,
}

impl Simulation {
    pub(crate) fn new(model: &mut Model, launch: Launch, program: Arc<Program>) -> Simulation {
        let gpu = &model.gpu;
        let count = gpu.limit(Attribute::MultiprocessorCount);
        let room = blocks_per_multiprocessor(gpu, &launch, &program);

        // Blocks are dealt round the multiprocessors, and a seat keeps its places for good.
        let size = u64::from(launch.cluster_blocks);
        let seats = (u64::from(count) * u64::from(room) / size).max(1).min(launch.clusters);
        let (was_cold, l2_lines) = (std::mem::take(&mut model.is_cold), model.memory.lines());
        let precedent = match launch.detail {
            Detail::Full => None,
            Detail::Sampled { likeness } => model.precedents.take_turn(&program, likeness),
        };
        let (sampler, seats) = match launch.detail {
            Detail::Full => (None, seats),
            _ if precedent.is_none() => {
                (Sampler::new(&program, launch.clusters, seats, l2_lines), seats)
            }
            // If this launch found L2 flushed, so will the next.
            _ => (
                Some(Sampler::of_nothing(
                    &program,
                    launch.clusters,
                    if was_cold { 0 } else { l2_lines },
                )),
                0,
            ),
        };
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
            started: if precedent.is_some() { launch.clusters } else { 0 },
            seated: 0,
            launch,
            tally: Tally::new(&program),
            program,
            dispatcher: Pace::default(),
            finished: 0,
            first: 0,
            began: model.now,
            was_cold,
            sampler,
            precedent,
            executed: Vec::new(),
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
        let goal = self.effort().saturating_add(instructions);
        self.deliver(model, execution)?;
        while self.finished < self.launch.clusters {
            if self.effort() >= goal {
                return Ok(None);
            }
            if self.run_unseen_cluster(model, execution)? {
                continue;
            }
            // With every warp at a barrier, the execution has reported a deadlock by now.
            let next = self.multiprocessors.iter().map(Multiprocessor::next_issue).min();
            model.now = next.filter(|&next| next != u64::MAX).ok_or(Halted)?.max(model.now);
            if let Some(sampler) = &mut self.sampler {
                sampler.observe(
                    &self.tally,
                    model.now,
                    self.seated,
                    self.finished,
                    self.started < self.launch.clusters,
                );
            }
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
        Ok(Some(self.conclude(model)))
    }

    /// Operations issued, and visits to blocks that the model has not seen, which cost about as much.
    fn effort(&self) -> u64 {
        self.tally.issued + self.sampler.as_ref().map_or(0, |it| it.effort)
    }

    /// Runs a cluster that has been left out, and tells whether there was one.
    fn run_unseen_cluster(
        &mut self,
        model: &mut Model,
        execution: &mut dyn Execution,
    ) -> Result<bool, Halted> {
        let Some(sampler) = &mut self.sampler else { return Ok(false) };
        let Some(cluster) = sampler.take_pending() else { return Ok(false) };
        let bypass = Bypass::new(sampler, &mut model.memory, cluster as usize);
        let mut sink = Unseen { bypass, program: &self.program, footprints: &mut model.footprints };
        let spare_seat = self.seats.len() as u32;
        execution.start(spare_seat, cluster)?;
        execution.run(spare_seat, &mut sink)?;
        self.finished += 1;
        Ok(true)
    }

    fn world<'a>(
        &'a mut self,
        model: &'a mut Model,
        execution: &'a mut dyn Execution,
    ) -> (&'a mut [Multiprocessor], World<'a>) {
        let Simulation { program, multiprocessors, seats, mail, tally, sampler, .. } = self;
        let Model { gpu, memory, footprints, .. } = model;
        let sampler = sampler.as_mut().filter(|it| it.leaves_out_trips());
        (
            multiprocessors,
            World { gpu, program, memory, execution, seats, mail, tally, footprints, sampler },
        )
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
        let cluster = self.sampler.as_mut().map_or(self.started, |it| it.choose(self.started));
        execution.start(seat, cluster)?;
        (self.started, self.seated) = (cluster + 1, self.seated + 1);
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
