//! The flat form in the IR's own terms, for a consumer of events.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplift_events::Listing;
use warplift_ir::{
    self as ir, Body, Compute, Guard, Instruction, Location, MbarrierOp, Op, Operand, Program, Reg,
    Terminator, Type,
};

use super::{Action, Block, End, Flat, Inst, Preset, Source};

/// Stands for a window's base or size. A GPU has those as constants, and they are well aligned.
const WINDOW: Operand = Operand::Immediate(1 << 24);

impl Flat {
    /// Blocks and instructions keep their positions.
    pub fn export(&self, program: &dyn Program) -> Listing {
        let operand = |&(reg, preset): &(Reg, Preset)| match preset {
            Preset::Special(special) => (reg, Operand::Special(special)),
            _ => (reg, WINDOW),
        };
        let presets = self.presets.iter().map(operand).collect();
        let written = |block| originals(block, program).flat_map(|(body, at)| written(&body, at));
        Listing {
            blocks: self.blocks.iter().map(|it| block(it, program, &presets)).collect(),
            ptx_instructions: self.blocks.iter().map(|it| written(it).collect()).collect(),
            live_at_end: self.block_ids().map(|id| self.liveness.at_end(id).to_vec()).collect(),
            registers: self.widths.iter().map(|width| width.ty()).collect(),
        }
    }
}

/// The blocks of the PTX that start in a flat one.
fn originals(block: &Block, program: &dyn Program) -> impl Iterator<Item = (Arc<Body>, usize)> {
    block.insts.iter().filter_map(|inst| match inst.action {
        Action::Tally { function, block } => {
            Some((program.body(function).expect("it has been flattened"), block.index()))
        }
        _ => None,
    })
}

/// One instruction of the text may be several of the IR, which all have its location.
fn written(body: &Body, index: usize) -> Vec<Location> {
    let block = &body.blocks[index];
    let mut locations: Vec<Location> = block.instructions.iter().map(|it| it.location).collect();
    // A guarded `ret` has been counted as the branch to a block of its own.
    if index.checked_sub(1).is_none_or(|earlier| body.blocks[earlier].location != block.location) {
        locations.push(block.location);
    }
    locations.dedup();
    locations
}

fn block(block: &Block, program: &dyn Program, presets: &FxHashMap<Reg, Operand>) -> ir::Block {
    let terminator = match block.end {
        End::Jump(next) => Terminator::Jump(next),
        End::Branch { predicate, taken, otherwise } => {
            Terminator::Branch { guard: Guard { predicate, negated: false }, taken, otherwise }
        }
        End::Exit | End::Fault(..) => Terminator::Exit,
    };
    ir::Block {
        instructions: block.insts.iter().map(|inst| instruction(inst, presets)).collect(),
        terminator,
        forbids_unrolling: originals(block, program)
            .any(|(body, at)| body.blocks[at].forbids_unrolling),
        location: block.insts.last().map(|inst| inst.location).unwrap_or_default(),
    }
}

fn instruction(inst: &Inst, presets: &FxHashMap<Reg, Operand>) -> Instruction {
    let operand = |source: &Source| match *source {
        Source::Constant(bits, _) => Operand::Immediate(bits),
        Source::Reg(reg) => presets.get(&reg).copied().unwrap_or(Operand::Reg(reg)),
    };
    let mut sources: smallvec::SmallVec<_> = inst.sources.iter().map(operand).collect();
    let op = match inst.action {
        Action::Compute(op) => Op::Compute(op),
        Action::Load(access) => Op::Load(access),
        Action::Store(access) => Op::Store(access),
        Action::Atomic(op, access) => Op::Atomic(op, access),
        Action::Copy(op) => Op::Copy(op),
        Action::Group(op) => Op::Group(op),
        Action::Mbarrier(op) => Op::Mbarrier(op),
        Action::Await(name) => Op::Mbarrier(MbarrierOp::Test(name)),
        Action::Fence(scope) => Op::Fence(scope),
        Action::Barrier(barrier) => Op::Barrier(barrier),
        Action::Collective(op) => Op::Collective(op),
        Action::Matrix(op) => Op::Matrix(op),
        Action::Texture(op) => Op::Texture(op),
        Action::ActiveMask => Op::ActiveMask,
        Action::Timer(timer) => {
            sources.push(Operand::Special(timer));
            Op::Compute(Compute::Move(Type::B64))
        }
        Action::Sleep if !sources.is_empty() => Op::Sleep,
        Action::Sleep
        | Action::System(_)
        | Action::Tally { .. }
        | Action::Probe(_)
        | Action::Check(_) => Op::Hint,
    };
    Instruction { guard: None, op, dests: inst.dests.clone(), sources, location: inst.location }
}
