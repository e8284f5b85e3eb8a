//! Finds the stores that only mark what a thread has found unmarked, as a graph search does:
//! `if (level[w] < 0) level[w] = next`, where `next` is the same in every thread.
//!
//! Such a store races with other threads' reads, but a thread that misses it only repeats it.

use rustc_hash::FxHashSet;
use warplift_ir::{Access, Compute, Location, Reg, Space};

use crate::flat::{Action, Block, End, Inst, Source, predecessors};

pub(super) fn find(blocks: &[Block], registers: usize) -> Vec<Location> {
    let (uniform, uses) = (uniform_registers(blocks), use_counts(blocks, registers));
    let is_uniform = |source: &Source| source.reg().is_none_or(|reg| uniform.contains(&reg));
    let has_no_other_effect = |block: &Block| {
        let own_uses =
            |reg: Reg| block.insts.iter().flat_map(Inst::uses).filter(|&it| it == reg).count();
        block.insts.iter().all(|inst| match inst.action {
            Action::Store(_) => inst.sources[1..].iter().all(is_uniform),
            Action::Compute(_) | Action::Load(Access { space: Space::Param, .. }) => {
                inst.dests.iter().all(|&dest| own_uses(dest) == uses[dest.index()])
            }
            _ => false,
        })
    };
    let mut marks = Vec::new();
    for (block, before) in blocks.iter().zip(predecessors(blocks)) {
        if let [before] = before[..]
            && let Some(test) = tested_load(&blocks[before.index()], &uses)
            && let (Action::Load(load), End::Jump(_) | End::Exit) = (test.action, block.end)
            && has_no_other_effect(block)
        {
            let is_mark = |inst: &&Inst| {
                inst.action == Action::Store(load) && inst.sources[0] == test.sources[0]
            };
            marks.extend(block.insts.iter().filter(is_mark).map(|inst| inst.location));
        }
    }
    marks
}

/// The load whose value decides a block's branch, and nothing else.
fn tested_load<'a>(block: &'a Block, uses: &[usize]) -> Option<&'a Inst> {
    let only_for = |reg: Reg| {
        let definition = block.insts.iter().rfind(|inst| inst.dests[..] == [reg]);
        definition.filter(|_| uses[reg.index()] == 1)
    };
    let comparison = only_for(block.end.predicate()?)?;
    let is_comparison = matches!(comparison.action, Action::Compute(Compute::Compare(_)));
    let mut operands = comparison.uses().filter(|_| is_comparison).filter_map(only_for);
    operands.find(|inst| matches!(inst.action, Action::Load(load) if load.space != Space::Param))
}

fn use_counts(blocks: &[Block], registers: usize) -> Vec<usize> {
    let mut counts = vec![0; registers];
    for block in blocks {
        let used = block.insts.iter().flat_map(Inst::uses).chain(block.end.predicate());
        used.for_each(|reg| counts[reg.index()] += 1);
    }
    counts
}

/// Those that have one definition, from constants and parameters alone.
fn uniform_registers(blocks: &[Block]) -> FxHashSet<Reg> {
    let insts = || blocks.iter().flat_map(|block| &block.insts);
    let mut defined = FxHashSet::default();
    let redefined: FxHashSet<Reg> =
        insts().flat_map(|it| &it.dests).copied().filter(|&it| !defined.insert(it)).collect();
    let mut uniform = FxHashSet::default();
    for inst in insts() {
        let is_pure = matches!(
            inst.action,
            Action::Compute(_) | Action::Load(Access { space: Space::Param, .. })
        );
        if is_pure && inst.uses().all(|reg| uniform.contains(&reg)) {
            uniform.extend(inst.dests.iter().filter(|dest| !redefined.contains(dest)));
        }
    }
    uniform
}
