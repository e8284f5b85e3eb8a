//! A warp: its frame, and the choice of which code runs it.
//!
//! A whole warp starts in the converged version and moves to the masked one at its first split.
//! Whatever those two cannot do, the stepwise scheduler does, and it hands the warp back as soon
//! as its lanes are together and their values fit.

mod convert;
mod presets;
mod stepwise;

use std::sync::Arc;

use warplift_ir::{BarrierKind, BlockId, Location};

pub use presets::Bindings;
use stepwise::Groups;

use crate::analysis::{Point, Shape, Version};
use crate::codegen::{CompileError, Exit, LOOP_BUDGET};
use crate::flat::{Action, End, Inst, Loop, Source};
use crate::frame::{Buffer, Held, Registers};
use crate::helpers::Context;
use crate::lanes::{FULL, WARP_SIZE, first_lane};
use crate::{Code, Fault, FaultKind, Host, Scratch, Thread, Tier};

/// Why [`Warp::run`] returned.
#[derive(Debug)]
pub enum Stop {
    /// All its threads have exited.
    Exited,
    /// All its threads are at a barrier. [`Warp::release`] lets them pass.
    Barrier(Arrival),
    /// It has looped for a while, perhaps waiting for another warp, and can be run again.
    Yielded,
    /// It cannot go on.
    Fault(Box<Fault>),
}

/// A warp's arrival at a barrier.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// The barrier's number.
    pub barrier: u32,
    /// The threads that the barrier waits for, if not all.
    pub expected: Option<u32>,
    /// What the warp does there.
    pub kind: BarrierKind,
    /// The warp's threads that have not exited.
    pub threads: u32,
    /// How many of them gave a true predicate to a reduction.
    pub ayes: u32,
    /// The instruction.
    pub location: Location,
}

#[derive(Clone, Copy)]
enum State {
    Compiled(Version, Point),
    Stepwise,
}

/// One warp of a thread block. It can serve for one block after another.
pub struct Warp {
    frame: Buffer,
    /// The map that the frame's header points into.
    memory: Option<Arc<crate::MemoryMap>>,
    runner: Runner,
}

/// All of a warp but its frame, which generated code and helpers borrow.
struct Runner {
    code: Arc<Code>,
    tier: Tier,
    first_thread: Thread,
    state: State,
    groups: Groups,
}

impl Warp {
    /// The warp with a number in its block. It must be bound and started before it runs.
    pub fn new(code: Arc<Code>, number: u32, tier: Tier) -> Warp {
        let first_thread = Thread { block: [0; 3], index: number * WARP_SIZE as u32 };
        let frame = code.layout.allocate();
        let (state, groups) = (State::Stepwise, Groups::default());
        Warp { frame, memory: None, runner: Runner { code, tier, first_thread, state, groups } }
    }

    /// Puts the warp at the start of the kernel, in a block of the grid.
    ///
    /// It must be new, or have run to its exit.
    #[inline]
    pub fn start(&mut self, block: [u32; 3]) {
        let runner = &mut self.runner;
        let registers = &mut Registers { frame: self.frame.bytes(), scratch: &mut [] };
        runner.first_thread.block = block;
        presets::set_block(&runner.code, registers, block);

        let threads = runner.code.block().iter().product::<u32>() - runner.first_thread.index;
        let lanes = !FULL.unbounded_shl(threads);
        let header = registers.header();
        (header.active, header.alive, header.budget) = (lanes, lanes, LOOP_BUDGET);
        let start = Point::Start(BlockId(0));
        runner.groups.reset();
        match runner.tier {
            Tier::Converged if lanes == FULL => {
                runner.state = State::Compiled(Version::Converged, start)
            }
            Tier::Converged | Tier::Masked => {
                runner.state = State::Compiled(Version::Masked, start)
            }
            Tier::Stepwise => runner.go_stepwise(registers, Version::Masked, start),
        }
    }

    /// Runs the warp until it exits or must wait.
    #[inline]
    pub fn run(&mut self, scratch: &mut Scratch, host: &dyn Host) -> Stop {
        let mut cx = Context {
            registers: Registers { frame: self.frame.bytes(), scratch: scratch.0.bytes() },
            host,
            memory: self.memory.as_deref().expect("a warp is bound before it runs"),
            first_thread: self.runner.first_thread,
            fault: None,
        };
        loop {
            let stop = match self.runner.state {
                State::Compiled(version, point) => {
                    self.runner.run_compiled(&mut cx, version, point)
                }
                State::Stepwise => self.runner.run_stepwise(&mut cx),
            };
            if let Some(stop) = stop {
                return stop;
            }
        }
    }

    /// Lets the warp pass the barrier at which it stopped, with the result of any reduction.
    #[inline]
    pub fn release(&mut self, result: u32) {
        let runner = &mut self.runner;
        let registers = &mut Registers { frame: self.frame.bytes(), scratch: &mut [] };
        let State::Compiled(_, Point::End(block)) = runner.state else {
            return runner.release_stepwise(registers, result);
        };
        if let Some(&dest) = runner.code.flat.block(block).insts[0].dests.first() {
            let flat = &runner.code.flat;
            let held = runner.code.layout.held(flat, dest, &Shape::uniform(flat.width(dest)));
            registers.set(&held, FULL, |_| result.into());
        }
    }
}

impl Runner {
    /// Runs a compiled version, and gives `None` if other code is to take over.
    #[inline(always)]
    fn run_compiled(
        &mut self,
        cx: &mut Context<'_>,
        version: Version,
        point: Point,
    ) -> Option<Stop> {
        let native = match self.code.version(version) {
            Ok(native) => native,
            Err(error) => return Some(not_compiled(error)),
        };
        // SAFETY: the frame was made for this code, and `Warp::run` passes the map it is bound to.
        match unsafe { native.run(cx, point) } {
            Exit::Done => Some(Stop::Exited),
            Exit::Barrier(block) => self.reach_barrier(&mut cx.registers, version, block),
            exit => self.leave_compiled(cx, version, exit),
        }
    }

    #[inline(always)]
    fn reach_barrier(
        &mut self,
        registers: &mut Registers<'_>,
        version: Version,
        block: BlockId,
    ) -> Option<Stop> {
        let (code, header) = (&*self.code, *registers.header());
        if header.active != header.alive {
            self.go_stepwise(registers, version, Point::Start(block));
            return None;
        }
        let shape = |reg| code.analysis(version).shape(&code.flat, Point::Start(block), reg);
        let held = |reg| code.layout.held(&code.flat, reg, shape(reg));
        let arrival = arrival(&code.flat.block(block).insts[0], registers, header.active, held);
        self.state = State::Compiled(version, Point::End(block));
        Some(Stop::Barrier(arrival))
    }

    fn leave_compiled(
        &mut self,
        cx: &mut Context<'_>,
        version: Version,
        exit: Exit,
    ) -> Option<Stop> {
        let registers = &mut cx.registers;
        let header = *registers.header();
        match exit {
            Exit::Done | Exit::Barrier(_) => unreachable!("handled inline"),
            Exit::Split(block) => {
                if convert::to_masked(&self.code, registers, block) {
                    self.state = State::Compiled(Version::Masked, Point::End(block));
                } else {
                    self.go_stepwise(registers, version, Point::End(block));
                }
            }
            Exit::Tired(block) => {
                // The lanes that wait at later blocks may hold what this loop is polling for.
                let polls = self.code.flat.block(block).heads == Some(Loop::Polling);
                if polls && header.active != header.alive {
                    self.go_stepwise(registers, version, Point::Start(block));
                } else {
                    registers.header().budget = LOOP_BUDGET;
                    self.state = State::Compiled(version, Point::Start(block));
                    return Some(Stop::Yielded);
                }
            }
            Exit::Refused(block) => match cx.fault.take() {
                Some(fault) => return Some(Stop::Fault(fault)),
                None => self.go_stepwise(registers, version, Point::Start(block)),
            },
            Exit::Fault(block) => {
                let End::Fault(kind, location) = self.code.flat.block(block).end else {
                    unreachable!("the block ends in a fault")
                };
                return Some(Stop::Fault(Fault::new(kind, first_lane(header.active), location)));
            }
        }
        None
    }
}

#[cold]
fn not_compiled(error: &CompileError) -> Stop {
    let kind = match error {
        CompileError::OldProcessor => FaultKind::Unsupported,
        CompileError::Cranelift(_) => FaultKind::Internal,
    };
    Stop::Fault(Fault::new(kind, 0, Location::default()).explained(error.to_string()))
}

#[inline(always)]
fn held_source(source: Source, held: impl Fn(warplift_ir::Reg) -> Held) -> Held {
    match source {
        Source::Constant(bits, width) => Held::Constant(bits, width),
        Source::Reg(reg) => held(reg),
    }
}

/// Reads the operands of a barrier for the lanes that are at it.
#[inline(always)]
fn arrival(
    inst: &Inst,
    registers: &Registers<'_>,
    lanes: u32,
    held: impl Fn(warplift_ir::Reg) -> Held + Copy,
) -> Arrival {
    let Action::Barrier(barrier) = inst.action else { unreachable!("the block is a barrier") };
    let number = |index: usize| match inst.sources[index] {
        Source::Constant(bits, _) => bits as u32,
        Source::Reg(reg) => registers.lane(&held(reg), first_lane(lanes)) as u32,
    };
    let predicate = inst.sources.get(1 + usize::from(barrier.has_count));
    let ayes = predicate
        .map_or(0, |&source| (registers.mask(&held_source(source, held)) & lanes).count_ones());
    Arrival {
        barrier: number(0),
        expected: barrier.has_count.then(|| number(1)),
        kind: barrier.kind,
        threads: lanes.count_ones(),
        ayes,
        location: inst.location,
    }
}
