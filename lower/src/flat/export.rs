//! The flat form in the IR's own terms, for a consumer of events.

use rustc_hash::FxHashMap;
use warplift_events::Listing;
use warplift_ir::{
    self as ir, Compute, Guard, Instruction, MbarrierOp, Op, Operand, Reg, Terminator, Type,
};

use super::{Action, Block, End, Flat, Inst, Preset, Source};

/// Stands for a window's base or size. A GPU has those as constants, and they are well aligned.
const WINDOW: Operand = Operand::Immediate(1 << 24);

impl Flat {
    /// Blocks and instructions keep their positions.
    pub fn export(&self) -> Listing {
        let operand = |&(reg, preset): &(Reg, Preset)| match preset {
            Preset::Special(special) => (reg, Operand::Special(special)),
            _ => (reg, WINDOW),
        };
        let presets = self.presets.iter().map(operand).collect();
        let tally = |inst: &Inst| match inst.action {
            Action::Tally { instructions, .. } => instructions,
            _ => 0,
        };
        Listing {
            blocks: self.blocks.iter().map(|it| block(it, &presets)).collect(),
            ptx_instructions: self
                .blocks
                .iter()
                .map(|it| it.insts.iter().map(tally).sum())
                .collect(),
            live_at_end: self.block_ids().map(|id| self.liveness.at_end(id).to_vec()).collect(),
            registers: self.widths.iter().map(|width| width.ty()).collect(),
        }
    }
}

fn block(block: &Block, presets: &FxHashMap<Reg, Operand>) -> ir::Block {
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
        forbids_unrolling: (block.insts.iter())
            .any(|inst| matches!(inst.action, Action::Tally { forbids_unrolling: true, .. })),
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
