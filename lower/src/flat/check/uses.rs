//! What a kernel does with the values that it reads.
//!
//! Compilers widen loads, hoist them above their conditions and copy padding, and programs shuffle
//! from lanes that they then ignore. None of that is a bug, and the code shows which is which.

use rustc_hash::{FxHashMap, FxHashSet};
use warplift_events::check::Need;
use warplift_ir::{Access, AtomicOp, Collective, Compute, Reg, ShuffleMode};

use crate::flat::{Action, Block, Inst, Source};

/// The most that any instruction does with a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    None,
    /// It is one of the two values of a `selp`, and may be the one that is dropped.
    Offered,
    Copied,
    Computed,
}

pub(super) struct Uses {
    of_register: Vec<Use>,
    /// The registers whose only definition is a move, each with what is moved.
    copies: FxHashMap<Reg, Option<Reg>>,
    /// The base and offset of each `atom.cas`.
    swapped: FxHashSet<(Source, i64)>,
}

fn only_moves_bits(op: Compute) -> bool {
    match op {
        Compute::Convert(conversion) => conversion.from.is_integer() && conversion.to.is_integer(),
        _ => matches!(op, Compute::Move(_) | Compute::Pack(_) | Compute::Unpack(_)),
    }
}

impl Uses {
    pub fn new(blocks: &[Block], registers: usize) -> Uses {
        let insts = || blocks.iter().flat_map(|block| &block.insts);
        let (copies, swapped) = Default::default();
        let mut uses = Uses { of_register: vec![Use::None; registers], copies, swapped };
        for predicate in blocks.iter().filter_map(|block| block.end.predicate()) {
            uses.of_register[predicate.index()] = Use::Computed;
        }
        while insts().rev().filter(|inst| uses.raise_sources(inst)).count() > 0 {}

        for inst in insts() {
            let is_move = matches!(inst.action, Action::Compute(Compute::Move(_)));
            for &dest in &inst.dests {
                let moved = inst.uses().next().filter(|_| is_move);
                uses.copies.entry(dest).and_modify(|known| *known = None).or_insert(moved);
            }
        }
        for inst in insts() {
            if let Action::Atomic(AtomicOp::Cas, access) = inst.action {
                uses.swapped.insert((uses.original(inst.sources[0]), access.offset));
            }
        }
        uses
    }

    /// Says whether that has changed anything.
    fn raise_sources(&mut self, inst: &Inst) -> bool {
        let mut has_changed = false;
        for (position, source) in inst.sources.iter().enumerate() {
            let Some(reg) = source.reg() else { continue };
            let here = match inst.action {
                Action::Compute(op) if only_moves_bits(op) => {
                    inst.dests.iter().map(|&dest| self.of(dest)).max().unwrap_or(Use::None)
                }
                Action::Compute(Compute::Select(_)) if position < 2 => Use::Offered,
                Action::Store(_) if position > 0 => Use::Copied,
                _ => Use::Computed,
            };
            has_changed |= here > self.of(reg);
            self.of_register[reg.index()] = here.max(self.of(reg));
        }
        has_changed
    }

    fn of(&self, reg: Reg) -> Use {
        self.of_register[reg.index()]
    }

    fn original(&self, source: Source) -> Source {
        // Also bounds the walk around a cycle of moves.
        const LONGEST_CHAIN: usize = 16;
        let moved = |source: &Source| Some(Source::Reg((*self.copies.get(&source.reg()?)?)?));
        std::iter::successors(Some(source), moved).take(LONGEST_CHAIN).last().unwrap_or(source)
    }

    pub fn seeds_swap(&self, load: Access, base: Source) -> bool {
        !load.ordering.is_strong() && self.swapped.contains(&(self.original(base), load.offset))
    }

    /// What a load's elements are needed for, and which are used at all.
    pub fn of_elements(&self, load: Access, dests: &[Reg]) -> (Need, u8) {
        let those = |wanted: fn(Use) -> bool| {
            (0..).zip(dests).fold(0, |set, (at, &dest)| set | u8::from(wanted(self.of(dest))) << at)
        };
        let need = Need {
            element_bytes: load.ty.bytes() as u8,
            computed: those(|it| it == Use::Computed),
            copied: those(|it| it == Use::Copied),
            is_in_doubt: false,
        };
        (need, those(|it| it != Use::None))
    }

    /// Whether a shuffle's result is used with no test of where it came from. `rest` is what
    /// follows it in its block.
    pub fn trusts_shuffle(&self, shuffle: &Inst, rest: &[Inst]) -> bool {
        let Action::Collective(Collective::Shuffle(mode)) = shuffle.action else { return false };
        let (mut derived, mut is_offered) = (FxHashSet::from_iter([shuffle.dests[0]]), false);
        for inst in rest {
            let is_derived = inst.uses().any(|reg| derived.contains(&reg));
            derived.retain(|reg| !inst.dests.contains(reg));
            match inst.action {
                _ if !is_derived => {}
                Action::Compute(Compute::Select(_)) => is_offered = true,
                Action::Compute(_) => derived.extend(inst.dests.iter().copied()),
                _ => return true,
            }
        }
        let is_fed_back = shuffle.uses().any(|reg| derived.contains(&reg));
        // Some lane always looks past the end in a shift, so a later branch is taken to be a test.
        let is_shift = matches!(mode, ShuffleMode::Up | ShuffleMode::Down);
        is_fed_back || !(is_offered || is_shift || self.of(shuffle.dests[0]) == Use::None)
    }
}
