//! Follows a loaded value that may be dropped unused, as the prefetch at the end of a merge is.
//!
//! Each register that such a value can reach has a doubt beside it: zero, or the ticket of the
//! load that found its bytes unwritten. Doubts pass through moves, choices and conditions, and any
//! other instruction is a use, at which the load is reported.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warplift_ir::{Compute, IntOp, Reg, Space, Type};

use crate::flat::builder::{Builder, Registers, narrow};
use crate::flat::{Action, Block, Inst, Source, Width};

pub(super) struct Doubts(FxHashMap<Reg, Reg>);

fn passes_doubt(inst: &Inst) -> bool {
    use IntOp::{And, Not, Or};
    match inst.action {
        Action::Compute(Compute::Convert(it)) => it.from.is_integer() && it.to.is_integer(),
        Action::Compute(Compute::Move(_) | Compute::Select(_) | Compute::Compare(_)) => true,
        action => matches!(action, Action::Compute(Compute::Int(And | Or | Not, Type::Pred))),
    }
}

/// Whether an instruction loads one value, and the rest of its block does not use that outright.
pub(super) fn may_be_dropped(inst: &Inst, rest: &[Inst]) -> bool {
    let (Action::Load(access), &[dest]) = (inst.action, &inst.dests[..]) else { return false };
    let uses_it = |later: &Inst| !passes_doubt(later) && later.uses().any(|reg| reg == dest);
    matches!(access.space, Space::Global | Space::Shared | Space::Generic)
        && !rest.iter().any(uses_it)
}

impl Doubts {
    pub fn new(blocks: &[Block], registers: &mut Registers) -> Doubts {
        let (mut onward, mut pending) = (FxHashMap::<Reg, Vec<Reg>>::default(), Vec::new());
        for Block { insts, .. } in blocks {
            for (at, inst) in insts.iter().enumerate() {
                if passes_doubt(inst) {
                    inst.uses().for_each(|reg| onward.entry(reg).or_default().extend(&inst.dests));
                } else if may_be_dropped(inst, &insts[at + 1..]) {
                    pending.push(inst.dests[0]);
                }
            }
        }
        let mut doubts = FxHashMap::default();
        while let Some(reg) = pending.pop() {
            doubts.entry(reg).or_insert_with(|| registers.fresh(Width::Narrow));
            pending.extend(onward.remove(&reg).unwrap_or_default());
        }
        Doubts(doubts)
    }

    pub fn of(&self, reg: Reg) -> Option<Reg> {
        self.0.get(&reg).copied()
    }

    /// The doubts of the values that an instruction uses outright.
    pub fn used_by(&self, inst: &Inst) -> SmallVec<[Source; 3]> {
        inst.uses()
            .filter(|_| !passes_doubt(inst))
            .filter_map(|reg| self.of(reg))
            .map(Source::Reg)
            .collect()
    }

    /// The code that gives an instruction's results their doubts, to run before it.
    pub fn code_for(&self, inst: &Inst, registers: &mut Registers) -> Vec<Inst> {
        if inst.dests.iter().all(|&dest| self.of(dest).is_none()) {
            return Vec::new();
        }
        let b = &mut Builder::new(registers);
        b.location = inst.location;
        let doubt = if passes_doubt(inst) { self.passed_on(inst, b) } else { None };
        for dest in inst.dests.iter().filter_map(|&dest| self.of(dest)) {
            b.copy(dest, doubt.unwrap_or(narrow(0)));
        }
        std::mem::take(&mut b.blocks[0].insts)
    }

    fn passed_on(&self, inst: &Inst, b: &mut Builder<'_>) -> Option<Source> {
        let values = &inst.sources;
        let doubt = |at: usize| self.of(values[at].reg()?).map(Source::Reg);
        let choose = |b: &mut Builder<'_>, choices: [Option<Source>; 2], condition: Source| {
            let [yes, no] = choices.map(|doubt| doubt.unwrap_or(narrow(0)));
            let is_needed = choices != [None; 2];
            is_needed.then(|| {
                b.compute(Compute::Select(Type::B32), Width::Narrow, &[yes, no, condition]).into()
            })
        };
        let parts = match inst.action {
            Action::Compute(Compute::Select(_)) => {
                vec![choose(b, [doubt(0), doubt(1)], values[2]), doubt(2)]
            }
            // One side settles the result, if it is sure and has the value that does so.
            Action::Compute(Compute::Int(op @ (IntOp::And | IntOp::Or), _)) => {
                let unsettled =
                    |at| if op == IntOp::And { [doubt(at), None] } else { [None, doubt(at)] };
                let both =
                    doubt(0).zip(doubt(1)).map(|(x, y)| b.int(IntOp::Min, Type::U32, &[x, y]));
                vec![choose(b, unsettled(0), values[1]), choose(b, unsettled(1), values[0]), both]
            }
            _ => (0..values.len()).map(doubt).collect(),
        };
        parts.into_iter().flatten().reduce(|x, y| b.int(IntOp::Max, Type::U32, &[x, y]))
    }
}
