//! Finds the tests of an `mbarrier` that a thread cannot get past until they succeed.
//!
//! PTX has no blocking wait, only loops round a test. A loop that may give up, or that does
//! anything another thread could notice, is no evidence of a deadlock, so each is examined.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use warplift_ir::{Compute, IntOp, MbarrierOp, Reg, Relation, Type};

use super::{Action, Block, End, Inst, Source};

/// The most blocks that are followed from one test. A loop with backoff has about a dozen.
const MAX_VISITS: usize = 128;

/// The registers whose values follow from the test's failure.
type Known = BTreeMap<Reg, u64>;

pub(super) fn run(blocks: &mut [Block]) {
    for block in 0..blocks.len() {
        for at in 0..blocks[block].insts.len() {
            if let Action::Mbarrier(MbarrierOp::Test(name)) = blocks[block].insts[at].action
                && let Some(written) = written_until_retry(blocks, block, at)
                && has_steady_sources(&blocks[block].insts[..=at], &written)
            {
                blocks[block].insts[at].action = Action::Await(name);
            }
        }
    }
}

/// If every path from a failed test leads quietly back to it: the registers written on the way.
fn written_until_retry(blocks: &[Block], home: usize, at: usize) -> Option<FxHashSet<Reg>> {
    let result = blocks[home].insts[at].dests[0];
    let (mut written, mut visited) = (FxHashSet::from_iter([result]), FxHashSet::default());
    let mut pending = vec![(home, at + 1, Known::from([(result, 0)]))];
    while let Some((block, first, mut known)) = pending.pop() {
        if !visited.insert((block, first, known.clone())) {
            continue;
        }
        let Block { insts, end, .. } = blocks.get(block).filter(|_| visited.len() <= MAX_VISITS)?;
        let retries = (block, first) == (home, 0);
        for inst in &insts[first..if retries { at } else { insts.len() }] {
            let value = match inst.action {
                Action::Compute(op) => evaluate(op, &inst.sources, &known),
                Action::Timer(_) | Action::Sleep | Action::Fence(_) | Action::Tally { .. } => None,
                _ => return None,
            };
            known.retain(|reg, _| !inst.dests.contains(reg));
            known.extend(inst.dests.first().copied().zip(value));
            written.extend(inst.dests.iter().copied());
        }
        let end = match *end {
            _ if retries => continue,
            End::Branch { predicate, taken, otherwise } if known.contains_key(&predicate) => {
                End::Jump(if known[&predicate] != 0 { taken } else { otherwise })
            }
            End::Jump(_) | End::Branch { .. } => *end,
            _ => return None,
        };
        pending.extend(end.successors().map(|next| (next.index(), 0, known.clone())));
    }
    Some(written)
}

/// Follows a predicate through the forms in which compilers carry it out of inline assembly.
fn evaluate(op: Compute, sources: &[Source], known: &Known) -> Option<u64> {
    let value = |index: usize| match sources[index] {
        Source::Constant(bits, _) => Some(bits),
        Source::Reg(reg) => known.get(&reg).copied(),
    };
    match op {
        Compute::Move(_) => value(0),
        Compute::Select(_) => value(usize::from(value(2)? == 0)),
        Compute::Convert(c) if c.from.is_integer() && c.to.is_integer() => {
            value(0).filter(|&bit| bit <= 1)
        }
        Compute::Int(IntOp::Not, Type::Pred) => Some(value(0)? ^ 1),
        Compute::Int(IntOp::And, _) => Some(value(0)? & value(1)?),
        Compute::Int(IntOp::Xor, _) => Some(value(0)? ^ value(1)?),
        Compute::Compare(c) if c.ty.is_integer() => match c.relation {
            Relation::Eq => Some((value(0)? == value(1)?).into()),
            Relation::Ne => Some((value(0)? != value(1)?).into()),
            _ => None,
        },
        _ => None,
    }
}

/// Whether the last instruction has the same operands each time: none is `written` in the loop,
/// unless the earlier instructions work it out afresh from others that are not.
fn has_steady_sources(insts: &[Inst], written: &FxHashSet<Reg>) -> bool {
    let (test, earlier) = insts.split_last().expect("the test is among them");
    let mut changing = written.clone();
    for inst in earlier {
        let is_steady = matches!(inst.action, Action::Compute(_))
            && inst.uses().all(|reg| !changing.contains(&reg));
        changing.extend(inst.dests.iter().copied());
        changing.retain(|reg| !(is_steady && inst.dests.contains(reg)));
    }
    test.uses().all(|reg| !changing.contains(&reg))
}
