//! A resident thread block: its memory, its warps and its barriers.

use std::sync::Arc;

use warplift_ir::{BarrierKind, Location};
use warplift_lower::{Arrival, Bindings, Code, Fault, FaultKind, Host, Stop, Warp};

use super::{Launch, Machine};
use crate::memory::Scratch;

const WARP_SIZE: u32 = 32;
const BARRIERS: usize = 16;

/// Each warpgroup has a barrier of its own, after those that a kernel can name.
const WARPGROUPS: usize = 8;
const WARPGROUP_WARPS: usize = 4;

/// How many times a block's warps may yield before the block makes way for another.
const PATIENCE: u32 = 4;

/// The alignment of each state space in a block's memory.
const SPACE_ALIGN: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Finished,
    Suspended,
}

/// A fault, with the block and the warp that it happened in.
pub(super) struct BlockFault {
    pub block: [u32; 3],
    pub first_thread: u32,
    pub fault: Fault,
}

/// A set of a block's warps.
type Warps = u32;

#[derive(Clone, Copy, Default)]
struct Barrier {
    /// The threads that it waits for, if not all.
    expected: Option<u32>,
    /// The warps that have arrived, whether or not they wait.
    arrivals: u32,
    waiting: Warps,
    threads: u32,
    ayes: u32,
}

/// It serves for one block of a grid after another, and for later launches of the same code.
pub(super) struct Block(Box<Resident>);

struct Resident {
    code: Arc<Code>,
    /// Shared memory, local memory and the kernel's parameters, in that order.
    memory: Scratch,
    dynamic_shared_bytes: u32,
    launch: Option<u64>,
    index: [u32; 3],
    warps: Vec<Warp>,
    /// What each warp last waited for, and where.
    waits: Vec<(BarrierKind, Location)>,
    alive: Warps,
    runnable: Warps,
    barriers: [Barrier; BARRIERS + WARPGROUPS],
    /// The barriers at which any warp has arrived.
    open_barriers: u32,
}

fn members(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let member = (set != 0).then_some(set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(member)
    })
}

/// The offsets of local memory and of the parameters in a block's memory.
fn layout(code: &Code, launch: &Launch) -> (u64, u64) {
    let local = code.shared_bytes(launch.dynamic_shared_bytes).next_multiple_of(SPACE_ALIGN);
    (local, (local + u64::from(code.warps()) * code.local_bytes()).next_multiple_of(SPACE_ALIGN))
}

impl Block {
    pub fn new(code: &Arc<Code>, launch: &Launch, machine: &Machine) -> Option<Block> {
        let bytes = layout(code, launch).1 + launch.params.len() as u64;
        let warp = |number| Warp::new(code.clone(), number, machine.tier());
        Some(Block(Box::new(Resident {
            code: code.clone(),
            memory: machine.memory().allocate_scratch(bytes)?,
            dynamic_shared_bytes: launch.dynamic_shared_bytes,
            launch: None,
            index: [0; 3],
            warps: (0..code.warps()).map(warp).collect(),
            waits: vec![(BarrierKind::Sync, Location::default()); code.warps() as usize],
            alive: 0,
            runnable: 0,
            barriers: Default::default(),
            open_barriers: 0,
        })))
    }

    pub fn suits(&self, code: &Arc<Code>, launch: &Launch) -> bool {
        Arc::ptr_eq(&self.0.code, code)
            && self.0.dynamic_shared_bytes == launch.dynamic_shared_bytes
    }

    pub fn is_bound_to(&self, launch: &Launch) -> bool {
        self.0.launch == Some(launch.id)
    }

    pub fn bind(&mut self, launch: &Launch, machine: &Machine, grid_workspace: u64) {
        let (block, map) = (&mut *self.0, machine.memory().map());
        let (start, (local, params)) = (block.memory.address(), layout(&block.code, launch));
        let bindings = Bindings {
            grid: launch.grid,
            launch: launch.id,
            multiprocessors: launch.multiprocessors,
            dynamic_shared_bytes: launch.dynamic_shared_bytes,
            shared: start,
            local: start + local,
            params: start + params,
            constants: launch.kernel.image().constant_bank.start,
            grid_workspace,
        };
        if !launch.params.is_empty() {
            map.write(bindings.params, &launch.params).expect("the block's memory is mapped");
        }
        block.warps.iter_mut().for_each(|warp| warp.bind(map, &bindings));
        block.launch = Some(launch.id);
    }

    pub fn start(&mut self, index: [u32; 3]) {
        let block = &mut *self.0;
        block.index = index;
        block.warps.iter_mut().for_each(|warp| warp.start(index));
        block.alive = !Warps::MAX.unbounded_shl(block.warps.len() as u32);
        block.runnable = block.alive;
        for barrier in members(std::mem::take(&mut block.open_barriers)) {
            block.barriers[barrier] = Barrier::default();
        }
    }

    /// Runs the warps in turn, until all have exited or some seem to be waiting for another block.
    pub fn run(
        &mut self,
        scratch: &mut warplift_lower::Scratch,
        host: &dyn Host,
    ) -> Result<Outcome, Box<BlockFault>> {
        let block = &mut *self.0;
        let mut patience = PATIENCE;
        while block.runnable != 0 {
            if block.open_barriers == 0 && Warp::run_together(&mut block.warps, scratch, host) {
                return Ok(Outcome::Finished);
            }
            let mut has_yielded = false;
            for warp in members(block.runnable) {
                match block.warps[warp].run(scratch, host) {
                    Stop::Exited => block.exit(warp),
                    Stop::Barrier(arrival) => block.arrive(warp, &arrival)?,
                    Stop::Yielded => has_yielded = true,
                    Stop::Fault(fault) => return Err(block.fault(warp, *fault)),
                }
            }
            patience -= u32::from(has_yielded);
            if patience == 0 {
                return Ok(Outcome::Suspended);
            }
        }
        if block.alive == 0 { Ok(Outcome::Finished) } else { Err(block.deadlock()) }
    }
}

impl Resident {
    fn exit(&mut self, warp: usize) {
        self.alive &= !(1 << warp);
        self.runnable &= !(1 << warp);
        members(self.open_barriers).for_each(|number| self.release_if_complete(number));
    }

    #[inline]
    fn arrive(&mut self, warp: usize, arrival: &Arrival) -> Result<(), Box<BlockFault>> {
        let number = arrival.barrier as usize;
        if number >= BARRIERS || arrival.expected.is_some_and(|count| count % WARP_SIZE != 0) {
            let detail = "a barrier's number must be below 16, and its count a multiple of 32";
            let fault =
                Fault::at(FaultKind::IllegalInstruction, arrival.location, detail.to_owned());
            return Err(self.fault(warp, fault));
        }
        let (number, expected) = match arrival.kind {
            BarrierKind::Warpgroup => {
                (BARRIERS + warp / WARPGROUP_WARPS, Some(WARPGROUP_WARPS as u32 * WARP_SIZE))
            }
            _ => (number, arrival.expected.filter(|&count| count != 0)),
        };
        let barrier = &mut self.barriers[number];
        barrier.expected = expected;
        barrier.arrivals += 1;
        barrier.threads += arrival.threads;
        barrier.ayes += arrival.ayes;
        self.open_barriers |= 1 << number;
        if arrival.kind == BarrierKind::Arrive {
            self.warps[warp].release(0);
        } else {
            barrier.waiting |= 1 << warp;
            self.runnable &= !(1 << warp);
            self.waits[warp] = (arrival.kind, arrival.location);
        }
        self.release_if_complete(number);
        Ok(())
    }

    /// A barrier counts whole warps, however many of their threads have exited.
    #[inline]
    fn release_if_complete(&mut self, number: usize) {
        let Barrier { expected, arrivals, waiting, threads, ayes } = self.barriers[number];
        if expected.map_or(waiting != self.alive, |count| arrivals * WARP_SIZE < count) {
            return;
        }
        for warp in members(waiting) {
            self.warps[warp].release(match self.waits[warp].0 {
                BarrierKind::All => u32::from(ayes == threads),
                BarrierKind::Any => u32::from(ayes != 0),
                _ => ayes,
            });
        }
        self.runnable |= waiting;
        self.barriers[number] = Barrier::default();
        self.open_barriers &= !(1 << number);
    }

    #[cold]
    fn fault(&self, warp: usize, fault: Fault) -> Box<BlockFault> {
        Box::new(BlockFault { block: self.index, first_thread: warp as u32 * WARP_SIZE, fault })
    }

    #[cold]
    fn deadlock(&self) -> Box<BlockFault> {
        let describe = |number: usize| {
            members(self.barriers[number].waiting).map(move |warp| {
                let (kind, Location { line, .. }) = self.waits[warp];
                match kind {
                    BarrierKind::Warpgroup => {
                        format!("warp {warp} waits for its warpgroup on PTX line {line}")
                    }
                    _ => format!("warp {warp} waits at barrier {number} on PTX line {line}"),
                }
            })
        };
        let waits: Vec<String> = members(self.open_barriers).flat_map(describe).collect();
        let first = self.alive.trailing_zeros() as usize;
        self.fault(first, Fault::at(FaultKind::Deadlock, self.waits[first].1, waits.join("; ")))
    }
}
