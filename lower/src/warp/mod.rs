//! A warp: its frame, and the choice of which code runs it.
//!
//! A whole warp starts in the converged version and moves to the masked one at its first split or
//! failed guard. Whatever those two cannot do, the stepwise scheduler does, and it hands the warp
//! back as soon as its lanes are together and their values fit.

mod convert;
mod places;
mod presets;
mod solo;
mod stepwise;
mod together;
mod wait;

use std::sync::Arc;

use warplift_ir::{BarrierKind, BlockId, Location};

pub use presets::Bindings;
use stepwise::Groups;
pub use together::Warps;
pub use wait::Wait;
pub(crate) use wait::Waits;

use crate::analysis::{Point, Region, Shape, Version};
use crate::codegen::{CompileError, Entry, Exit, LOOP_BUDGET, Resume};
use crate::flat::{Action, End, Inst, Source};
use crate::frame::{Buffer, Header, Held, Place, Registers};
use crate::helpers::Context;
use crate::lanes::{FULL, WARP_SIZE, first_lane};
use crate::{Code, Fault, FaultKind, Host, MemoryMap, Scratch, Thread, Tier};

/// Why [`Warp::run`] returned.
#[derive(Debug)]
pub enum Stop {
    /// All its threads have exited.
    Exited,
    /// All its threads are at a barrier. [`Warp::release`] lets them pass.
    Barrier(Arrival),
    /// It has looped for a while, perhaps waiting for another warp, and can be run again.
    Yielded,
    /// The same, but it has changed memory with an atomic or passed an `mbarrier`, as a loop that
    /// only waits seldom does.
    Busy,
    /// Some of its threads have found an `mbarrier` incomplete. It can be run again.
    Waiting(Wait),
    /// It is timed, and has announced a block that it will run when it is run again.
    Paused {
        /// Whether a test of an `mbarrier` succeeded on the way.
        has_passed_wait: bool,
    },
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
#[repr(u8)]
enum State {
    Compiled(Version, Point),
    Stepwise,
    /// All its lanes are at a `__syncthreads()`, which has not been reported.
    Synced(Version, BlockId),
    /// It has stopped for the reason in [`Runner::held`], which has not been reported.
    Held,
    Exited,
    /// Its state is in its frame, for generated code to change. See [`Warps::run_together`].
    Parked(Version),
}

impl State {
    /// The state of a warp that has parked.
    #[inline(always)]
    fn at_rest(version: Version, header: &Header) -> State {
        header.resume.block().map_or(State::Exited, |block| State::Synced(version, block))
    }
}

/// One warp of a thread block. It can serve for one block after another.
pub struct Warp {
    frame: Buffer,
    /// The map that the frame's header points into.
    memory: Option<Arc<MemoryMap>>,
    runner: Runner,
}

/// All of a warp but its frame, which generated code and helpers borrow.
struct Runner {
    code: Arc<Code>,
    tier: Tier,
    first_thread: Thread,
    /// The lanes that have a thread.
    lanes: u32,
    state: State,
    /// The versions that it has run, which live as long as `code`.
    entries: [Option<Entry>; 2],
    /// Why it stopped, and the state in which it goes on.
    held: Option<(Stop, State)>,
    groups: Groups,
}

impl Warp {
    /// The warp with a number in its block. It must be bound and started before it runs.
    pub fn new(code: Arc<Code>, number: u32, tier: Tier) -> Warp {
        let first_thread = Thread { block: [0; 3], index: number * WARP_SIZE as u32 };
        let lanes = !FULL.unbounded_shl(code.block().iter().product::<u32>() - first_thread.index);
        let (mut frame, groups) = (code.layout.allocate(), Groups::default());
        frame.header().first_thread = first_thread.index;
        let runner = Runner {
            code,
            tier,
            first_thread,
            lanes,
            state: State::Exited,
            entries: [None; 2],
            held: None,
            groups,
        };
        Warp { frame, memory: None, runner }
    }

    /// Puts the warp at the start of the kernel, in a block of the grid.
    ///
    /// It must be new, or have run to its exit.
    pub fn start(&mut self, block: [u32; 3]) {
        self.rewind(self.runner.code.block_index_offsets, block);
        let (runner, start) = (&mut self.runner, Point::Start(BlockId(0)));
        let registers = &mut Registers { frame: self.frame.bytes(), scratch: &mut [] };
        runner.groups.reset();
        match (runner.tier, runner.lanes) {
            (Tier::Converged, FULL) => runner.state = State::Compiled(Version::Converged, start),
            (Tier::Stepwise, _) => runner.go_stepwise(registers, Version::Masked, start),
            _ => runner.state = State::Compiled(Version::Masked, start),
        }
    }

    /// The part of a start that is in the frame, which is all of it for a warp that stays parked.
    #[inline(always)]
    fn rewind(&mut self, block_index_offsets: [u32; 3], block: [u32; 3]) {
        let registers = &mut Registers { frame: self.frame.bytes(), scratch: &mut [] };
        for (offset, value) in block_index_offsets.into_iter().zip(block) {
            *registers.get_mut(Place::Frame(offset)) = value;
        }
        self.runner.first_thread.block = block;
        let header = registers.header();
        (header.active, header.alive) = (self.runner.lanes, self.runner.lanes);
        (header.budget, header.resume) = (LOOP_BUDGET, Resume::at(Point::Start(BlockId(0))));
    }

    /// Runs the warp until it exits or must wait.
    pub fn run(&mut self, scratch: &mut Scratch, host: &dyn Host) -> Stop {
        let (frame, memory, runner) = self.parts();
        let mut cx = context(memory, scratch, host);
        cx.turn_to(frame, runner.first_thread);
        cx.registers.header().next = 0;
        if let State::Compiled(version, point) = runner.state {
            runner.run_compiled(&mut cx, version, point);
        }
        if matches!(runner.state, State::Compiled(..) | State::Stepwise) {
            runner.run_on(&mut cx);
        }
        if let State::Synced(version, block) = runner.state {
            runner.hold_at_barrier(&mut cx.registers, version, block);
        }
        runner.held.take().map_or(Stop::Exited, |(stop, state)| {
            runner.state = state;
            stop
        })
    }

    #[inline(always)]
    fn parts(&mut self) -> (&mut [u8], Option<&MemoryMap>, &mut Runner) {
        (self.frame.bytes(), self.memory.as_deref(), &mut self.runner)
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
    /// Stops the warp, to go on in its present state once the reason has been reported.
    fn hold(&mut self, stop: Stop) {
        self.held = Some((stop, std::mem::replace(&mut self.state, State::Held)));
    }

    /// Runs as far as it can. Its frame must link to no other.
    #[inline(never)]
    fn run_on(&mut self, cx: &mut Context<'_>) {
        loop {
            match self.state {
                State::Compiled(version, point) => self.run_compiled(cx, version, point),
                State::Stepwise => self.run_stepwise(cx),
                State::Synced(..) | State::Parked(_) | State::Held | State::Exited => break,
            }
        }
    }

    #[inline(always)]
    fn run_compiled(&mut self, cx: &mut Context<'_>, version: Version, point: Point) {
        let Some(entry) = self.entries[version as usize] else {
            return self.fetch(version, point);
        };
        // SAFETY: the frame was made for this code, and the context has the map it is bound to.
        match unsafe { entry.run(cx, point) } {
            Exit::Parked => self.state = State::at_rest(version, cx.registers.header()),
            exit => self.leave_compiled(cx, version, exit),
        }
    }

    /// Gets a version ready to run from a point, compiling it if need be.
    #[cold]
    fn fetch(&mut self, version: Version, point: Point) {
        self.state = State::Compiled(version, point);
        match self.code.version(version) {
            Ok(native) => self.entries[version as usize] = Some(native.entry()),
            Err(error) => self.hold(not_compiled(error)),
        }
    }

    fn hold_at_barrier(&mut self, registers: &mut Registers<'_>, version: Version, block: BlockId) {
        let (code, lanes) = (&*self.code, registers.header().active);
        let shape = |reg| code.analysis(version).shape(&code.flat, Point::Start(block), reg);
        let held = |reg| code.layout.held(&code.flat, reg, shape(reg));
        let arrival = arrival(&code.flat.block(block).insts[0], registers, lanes, held);
        self.state = State::Compiled(version, Point::End(block));
        self.hold(Stop::Barrier(arrival));
    }

    /// Goes on in code that assumes less.
    fn generalize(&mut self, registers: &mut Registers<'_>, version: Version, point: Point) {
        if version == Version::Converged && convert::to_masked(&self.code, registers, point) {
            self.state = State::Compiled(Version::Masked, point);
        } else {
            self.go_stepwise(registers, version, point);
        }
    }

    #[inline(never)]
    fn leave_compiled(&mut self, cx: &mut Context<'_>, version: Version, exit: Exit) {
        let registers = &mut cx.registers;
        let Header { active, alive, .. } = *registers.header();
        match exit {
            Exit::Done | Exit::Parked => unreachable!("these need no help"),
            Exit::Barrier(block) => self.hold_at_barrier(registers, version, block),
            Exit::Split(block) => match self.code.solo_region(block) {
                Some(region) => self.run_solo(cx, version, region),
                None => self.generalize(registers, version, Point::End(block)),
            },
            Exit::Sparse(head) => {
                self.run_solo(cx, version, Region::of_loop(&self.code.flat, head))
            }
            // The lanes that wait at later blocks may hold what this loop is polling for.
            Exit::Tired(block) if active != alive && self.code.flat.is_in_polling_loop(block) => {
                self.go_stepwise(registers, version, Point::Start(block));
            }
            Exit::Tired(block) => {
                registers.header().budget = LOOP_BUDGET;
                self.state = State::Compiled(version, Point::Start(block));
                self.hold(cx.waits.stop(alive));
            }
            Exit::Refused(block) => match cx.fault.take() {
                Some(fault) => self.hold(Stop::Fault(fault)),
                None => {
                    registers.header().announce(block);
                    self.generalize(registers, version, Point::Start(block));
                }
            },
            Exit::Paused(block) => {
                self.state = State::Compiled(version, Point::Start(block));
                self.hold(cx.waits.pause());
            }
            Exit::Fault(block) => {
                let End::Fault(kind, location) = self.code.flat.block(block).end else {
                    unreachable!("the block ends in a fault")
                };
                self.hold(Stop::Fault(Fault::new(kind, first_lane(active), location)));
            }
        }
    }
}

/// A context that has no warp yet.
#[inline(always)]
fn context<'a>(
    memory: Option<&'a MemoryMap>,
    scratch: &'a mut Scratch,
    host: &'a dyn Host,
) -> Context<'a> {
    Context {
        registers: Registers { frame: &mut [], scratch: scratch.0.bytes() },
        host,
        memory: memory.expect("a warp is bound before it runs"),
        first_thread: Thread { block: [0; 3], index: 0 },
        waits: Waits::default(),
        is_hushed: false,
        fault: None,
    }
}

#[cold]
fn not_compiled(error: &CompileError) -> Stop {
    Stop::Fault(Fault::at(FaultKind::Internal, Location::default(), error.to_string()).into())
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
