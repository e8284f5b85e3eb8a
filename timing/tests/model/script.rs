//! Kernels that are one loop, and their events, with no compiler and no values.

use std::collections::BTreeSet;
use std::sync::Arc;

use warplift_events::{Cue, Event, Execution, Halted, Listing, Pause, Sink, WARP_SIZE, WarpId};
use warplift_ir::{
    Access, Barrier, BarrierKind, Block, BlockId, Clamp, Compute, FloatMode, FloatOp, Guard,
    Instruction, Location, Op, Operand, Ordering, Reg, Rounding, Space, Special, Terminator, Type,
};
use warplift_timing::{Counters, Detail, Launch, Model};

const REGISTERS: u32 = 8;
const MORE: Reg = Reg(REGISTERS);

fn instruction(op: Op, dests: &[u32], sources: &[Operand]) -> Instruction {
    let dests = dests.iter().copied().map(Reg).collect();
    Instruction { guard: None, op, dests, sources: sources.into(), location: Location::default() }
}

fn access(space: Space, count: u8) -> Access {
    Access { space, ty: Type::B32, count, offset: 0, ordering: Ordering::Weak }
}

/// `chain = chain * chain + chain`.
pub fn fma(ty: Type, chain: u32) -> Instruction {
    let mode = FloatMode { ty, rounding: Rounding::Nearest, flushes: false, clamp: Clamp::None };
    instruction(
        Op::Compute(Compute::Float(FloatOp::Fma, mode)),
        &[chain],
        &[Operand::Reg(Reg(chain)); 3],
    )
}

/// `chain = [chain]`, of so many words.
pub fn load(space: Space, words: u8, chain: u32) -> Instruction {
    instruction(Op::Load(access(space, words)), &[chain], &[Operand::Reg(Reg(chain))])
}

/// `[chain] = chain`, of so many words.
pub fn store(space: Space, words: u8, chain: u32) -> Instruction {
    instruction(Op::Store(access(space, words)), &[], &[Operand::Reg(Reg(chain)); 2])
}

pub fn barrier() -> Instruction {
    let barrier = Barrier { kind: BarrierKind::Sync, has_count: false, is_aligned: true };
    instruction(Op::Barrier(barrier), &[], &[Operand::Immediate(0)])
}

/// Who makes an access: a warp of the grid, and how many it has made before.
#[derive(Clone, Copy)]
pub struct Turn {
    pub warp: u64,
    pub count: u64,
}

#[derive(Clone)]
pub struct Script {
    pub body: Vec<Instruction>,
    pub trips: u64,
    pub blocks: u64,
    pub warps: u32,
    /// The address of lane 0, and the distance between lanes.
    pub start: Arc<dyn Fn(Turn) -> u64>,
    pub stride: u64,
    pub detail: Detail,
    /// That of an earlier script, if this is to be the same kernel.
    pub listing: Option<Arc<Listing>>,
}

pub struct Performance {
    pub counters: Counters,
    pub simulated_share: f64,
    /// The most blocks that any warp was asked to run at once.
    pub longest_run: u64,
}

impl Script {
    /// One warp, whose accesses are all to one row.
    pub fn new(body: Vec<Instruction>, trips: u64) -> Script {
        Script {
            body,
            trips,
            blocks: 1,
            warps: 1,
            start: Arc::new(|_| 0),
            stride: 4,
            detail: Detail::Full,
            listing: None,
        }
    }

    /// An entry, a block for each instruction of the body, a latch and an exit.
    pub fn listing(&self) -> Listing {
        let lane = |reg| {
            instruction(
                Op::Compute(Compute::Move(Type::B32)),
                &[reg],
                &[Operand::Special(Special::LaneId)],
            )
        };
        let pieces = [(0..REGISTERS).map(lane).collect()]
            .into_iter()
            .chain(self.body.iter().map(|it| vec![it.clone()]));
        let block = |instructions, terminator| Block {
            instructions,
            terminator,
            location: Location::default(),
            forbids_unrolling: true,
        };
        let mut blocks: Vec<Block> = pieces
            .zip(1..)
            .map(|(piece, next)| block(piece, Terminator::Jump(BlockId(next))))
            .collect();
        let (guard, otherwise) =
            (Guard { predicate: MORE, negated: false }, BlockId::new(blocks.len() + 1));
        blocks.push(block(Vec::new(), Terminator::Branch { guard, taken: BlockId(1), otherwise }));
        blocks.push(block(Vec::new(), Terminator::Exit));
        let read = self.body.iter().flat_map(|it| &it.sources).filter_map(|it| it.reg());
        let live: BTreeSet<Reg> = read.collect();
        Listing {
            ptx_instructions: vec![vec![Location::default()]; blocks.len()],
            live_at_end: vec![live.into_iter().collect(); blocks.len()],
            registers: [[Type::B32; REGISTERS as usize].as_slice(), &[Type::Pred]].concat(),
            blocks,
        }
    }

    pub fn run(&self, model: &mut Model) -> Counters {
        self.play(model).counters
    }

    pub fn play(&self, model: &mut Model) -> Performance {
        let listing = self.listing.clone().unwrap_or_else(|| Arc::new(self.listing()));
        let mut simulation = model.begin(Launch {
            listing: listing.clone(),
            clusters: self.blocks,
            cluster_blocks: 1,
            threads: self.warps * WARP_SIZE as u32,
            shared_bytes: 0,
            local_bytes: 0,
            max_registers: None,
            promised_blocks: 1,
            detail: self.detail,
        });
        let mut player = Player { script: self, listing, seats: Vec::new(), longest_run: 0 };
        let counters = simulation.advance(model, &mut player, u64::MAX);
        Performance {
            counters: counters.expect("a script never halts").expect("it has no budget"),
            simulated_share: simulation.simulated_share(),
            longest_run: player.longest_run,
        }
    }
}

#[derive(Clone, Copy)]
struct Cursor {
    block: usize,
    is_announced: bool,
    trips: u64,
    turn: Turn,
}

struct Player<'a> {
    script: &'a Script,
    listing: Arc<Listing>,
    /// Each seat's warps, and how many are at the barrier.
    seats: Vec<(Vec<Cursor>, u32)>,
    longest_run: u64,
}

impl Execution for Player<'_> {
    fn start(&mut self, seat: u32, block: u64) -> Result<(), Halted> {
        let warps = u64::from(self.script.warps);
        let cursor = |warp| Cursor {
            block: 0,
            is_announced: false,
            trips: 0,
            turn: Turn { warp, count: 0 },
        };
        self.seats.resize(self.seats.len().max(seat as usize + 1), Default::default());
        self.seats[seat as usize] = ((block * warps..(block + 1) * warps).map(cursor).collect(), 0);
        Ok(())
    }

    /// With no values, warps need not meet at barriers.
    fn run(&mut self, seat: u32, sink: &mut dyn Sink) -> Result<(), Halted> {
        for warp in 0..self.script.warps {
            while self.resume(WarpId { seat, rank: 0, warp }, 0, sink)? != Pause::Exited {}
        }
        Ok(())
    }

    fn resume(&mut self, warp: WarpId, _: u64, sink: &mut dyn Sink) -> Result<Pause, Halted> {
        let (cursors, arrivals) = &mut self.seats[warp.seat as usize];
        let (cursor, lanes) = (&mut cursors[warp.warp as usize], u32::MAX);
        for run in 1.. {
            self.longest_run = self.longest_run.max(run);
            let block = &self.listing.blocks[cursor.block];
            let op = block.instructions.first().map(|it| &it.op);
            if !std::mem::replace(&mut cursor.is_announced, true) {
                let is_full = sink.enter(BlockId::new(cursor.block), lanes) == Cue::Pause;
                if is_full || matches!(op, Some(Op::Barrier(_))) {
                    break;
                }
            }
            (cursor.block, cursor.is_announced) = (cursor.block + 1, false);
            match (op, &block.terminator) {
                (Some(Op::Load(access) | Op::Store(access)), _) => {
                    let start = (self.script.start)(cursor.turn);
                    let addresses =
                        &std::array::from_fn(|lane| start + lane as u64 * self.script.stride);
                    sink.record(Event::Access {
                        instruction: 0,
                        space: access.space,
                        lanes,
                        addresses,
                    });
                    cursor.turn.count += 1;
                }
                (Some(Op::Barrier(_)), _) => {
                    *arrivals = (*arrivals + 1) % self.script.warps;
                    if *arrivals == 0 {
                        sink.record(Event::Release {
                            rank: 0,
                            warps: u32::MAX >> (32 - self.script.warps),
                        });
                    }
                    return Ok(Pause::Blocked);
                }
                (_, Terminator::Branch { .. }) => {
                    cursor.trips += 1;
                    cursor.block = if cursor.trips < self.script.trips { 1 } else { cursor.block };
                }
                (_, Terminator::Exit) => return Ok(Pause::Exited),
                _ => {}
            }
        }
        Ok(Pause::Before)
    }
}
