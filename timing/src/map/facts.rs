//! What holds for a register wherever it is written. PTX is close enough to single assignment.

use warplift_events::Listing;
use warplift_ir::{
    Access, Compute, Instruction, IntOp, Op, Operand, ProductPart, Reg, Space, Special, Terminator,
    Type,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Fact {
    /// Its low bits that are always zero.
    pub zeros: u32,
    /// Whether all lanes hold the same value.
    pub is_uniform: bool,
    /// Whether an instruction can have it as an operand, with no register.
    pub is_constant: bool,
    pub bits: Option<u64>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Mentions {
    pub writes: u32,
    pub reads: u32,
    /// The last block that writes it.
    pub home: usize,
}

pub(super) struct Facts<'a> {
    listing: &'a Listing,
    facts: Vec<Fact>,
    mentions: Vec<Mentions>,
}

const UNWRITTEN: Fact = Fact { zeros: 64, is_uniform: true, is_constant: false, bits: None };
const UNKNOWN: Fact = Fact { zeros: 0, is_uniform: false, is_constant: false, bits: None };
const PARAMETER: Fact = Fact { zeros: 0, is_uniform: true, is_constant: true, bits: None };

/// Enough for facts to go round a few nested loops. They only steer heuristics.
const MAX_ROUNDS: usize = 6;

impl<'a> Facts<'a> {
    pub fn new(listing: &'a Listing) -> Facts<'a> {
        let mut mentions = vec![Mentions::default(); listing.registers.len()];
        for (home, block) in listing.blocks.iter().enumerate() {
            for instruction in &block.instructions {
                for dest in &instruction.dests {
                    let mention = &mut mentions[dest.index()];
                    (mention.writes, mention.home) = (mention.writes + 1, home);
                }
                let sources = instruction.sources.iter().filter_map(|source| source.reg());
                sources.for_each(|reg| mentions[reg.index()].reads += 1);
            }
            if let Terminator::Branch { guard, .. } = block.terminator {
                mentions[guard.predicate.index()].reads += 1;
            }
        }
        let mut facts = Facts { listing, facts: vec![UNWRITTEN; mentions.len()], mentions };
        (0..MAX_ROUNDS).any(|_| !facts.improve());
        facts
    }

    fn improve(&mut self) -> bool {
        let mut has_changed = false;
        for instruction in self.listing.blocks.iter().flat_map(|block| &block.instructions) {
            let result = self.result(instruction);
            for dest in &instruction.dests {
                let old = self.facts[dest.index()];
                let new = match self.mentions[dest.index()].writes {
                    1 => result,
                    _ => Fact {
                        zeros: old.zeros.min(result.zeros),
                        is_uniform: old.is_uniform && result.is_uniform,
                        ..UNKNOWN
                    },
                };
                has_changed |= new != old;
                self.facts[dest.index()] = new;
            }
        }
        has_changed
    }

    fn result(&self, instruction: &Instruction) -> Fact {
        let source = |index: usize| self.of(instruction.sources[index]);
        let is_uniform = instruction.sources.iter().all(|&it| self.of(it).is_uniform);
        let zeros = |index| source(index).zeros;
        let zeros = match instruction.op {
            Op::Load(Access { space: Space::Param | Space::Const, .. })
                if source(0).bits.is_some() =>
            {
                return PARAMETER;
            }
            Op::Load(Access { space: Space::Param | Space::Const, .. }) => 0,
            Op::Compute(Compute::Move(_)) => return source(0),
            Op::Compute(Compute::Convert(it)) if it.from.is_integer() && it.to.is_integer() => {
                return source(0);
            }
            Op::Compute(Compute::Int(op, _)) => match op {
                IntOp::Add | IntOp::Sub | IntOp::Or | IntOp::Xor => zeros(0).min(zeros(1)),
                IntOp::And => zeros(0).max(zeros(1)),
                IntOp::Shl => zeros(0) + source(1).bits.map_or(0, |amount| amount.min(64) as u32),
                IntOp::Mul(ProductPart::Low | ProductPart::Wide) => zeros(0) + zeros(1),
                IntOp::Mad(ProductPart::Low | ProductPart::Wide) => {
                    (zeros(0) + zeros(1)).min(zeros(2))
                }
                _ => 0,
            },
            Op::Compute(Compute::Select(_)) => zeros(0).min(zeros(1)),
            Op::Compute(_) => 0,
            _ => return UNKNOWN,
        };
        Fact { zeros: zeros.min(64), is_uniform, ..UNKNOWN }
    }

    pub fn of(&self, operand: Operand) -> Fact {
        match operand {
            Operand::Reg(reg) | Operand::Not(reg) => self.facts[reg.index()],
            Operand::Immediate(bits) => {
                Fact { zeros: bits.trailing_zeros(), bits: Some(bits), ..PARAMETER }
            }
            Operand::Special(Special::Ntid(_) | Special::Nctaid(_)) => PARAMETER,
            Operand::Special(Special::Ctaid(_)) => Fact { is_uniform: true, ..UNKNOWN },
            Operand::Special(_) | Operand::Address(..) => UNKNOWN,
        }
    }

    pub fn mentions(&self, reg: Reg) -> Mentions {
        self.mentions[reg.index()]
    }

    pub fn ty(&self, reg: Reg) -> Type {
        self.listing.registers[reg.index()]
    }

    /// The 32-bit registers that it takes in each thread. Uniform values have a file of their own.
    pub fn words(&self, reg: Reg) -> u32 {
        if self.facts[reg.index()].is_uniform { 0 } else { self.ty(reg).bits() / 32 }
    }
}
