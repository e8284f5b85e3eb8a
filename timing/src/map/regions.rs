//! Groups blocks into the pieces of straight-line code that the assembler would make of them.

use std::ops::Range;

use warplift_events::Listing;
use warplift_ir::{
    Block, Compute, FloatOp, Instruction, IntOp, Op, Operand, Ordering, ProductPart, Terminator,
};

use super::facts::Facts;

/// The most work that is predicated, in one conditional, and not branched around.
const MAX_PREDICATED: usize = 13;

/// Bounds the scheduler's quadratic cost.
const MAX_REGION_INSTRUCTIONS: usize = 2048;

#[derive(Default)]
pub(super) struct Extent {
    pub blocks: Range<usize>,
    /// The blocks of the innermost loop around it.
    pub enclosing_loop: Option<Range<usize>>,
    /// Whether it is a whole loop whose trips are known when it starts, and free to be unrolled.
    pub is_counted_loop: bool,
    /// Whether lanes that a branch divided come together at its start.
    pub reconverges: bool,
}

pub(super) fn successors(block: &Block) -> impl Iterator<Item = usize> + use<> {
    let pair = match block.terminator {
        Terminator::Jump(next) => [Some(next), None],
        Terminator::Branch { taken, otherwise, .. } => [Some(taken), Some(otherwise)],
        _ => [None, None],
    };
    pair.into_iter().flatten().map(|id| id.index())
}

pub(super) fn only_exits(block: &Block) -> bool {
    block.terminator == Terminator::Exit && block.instructions.iter().all(|it| it.op == Op::Hint)
}

pub(super) fn find(listing: &Listing, facts: &Facts<'_>) -> Vec<Extent> {
    let blocks = &listing.blocks[..];
    // For each block, the first and the last that lead to it.
    let mut entries = vec![(usize::MAX, 0); blocks.len()];
    for (from, block) in blocks.iter().enumerate() {
        successors(block).for_each(|to| entries[to] = (entries[to].0.min(from), from));
    }
    let (mut extents, mut loops) = (Vec::new(), Vec::<Range<usize>>::new());
    let mut joins = vec![false; blocks.len()];
    let mut first = 0;
    while first < blocks.len() {
        let (mut last, mut length) = (first, 0);
        while let Some(join) = extend(blocks, &entries, first, last) {
            length += blocks[last..join].iter().map(|it| it.instructions.len()).sum::<usize>();
            if length > MAX_REGION_INSTRUCTIONS {
                break;
            }
            last = join;
        }
        loops.retain(|it| it.contains(&first));
        loops.extend((entries[first].1 >= first && first > 0).then(|| first..entries[first].1 + 1));
        if let Terminator::Branch { guard, taken, otherwise } = blocks[last].terminator {
            let later = taken.max(otherwise).index();
            let divides = !facts.of(Operand::Reg(guard.predicate)).is_uniform;
            joins[later] |= divides && later > last && !only_exits(&blocks[later]);
        }
        let repeats = successors(&blocks[last]).any(|to| to == first);
        extents.push(Extent {
            blocks: first..last + 1,
            enclosing_loop: loops.last().cloned(),
            is_counted_loop: repeats && is_counted_loop(&blocks[first..=last], facts),
            reconverges: joins[first],
        });
        first = last + 1;
    }
    extents
}

/// The next block through which all lanes pass, if the way there can be straight-line code.
fn extend(
    blocks: &[Block],
    entries: &[(usize, usize)],
    first: usize,
    last: usize,
) -> Option<usize> {
    if blocks[last].instructions.iter().any(|it| matches!(it.op, Op::Barrier(_))) {
        return None;
    }
    let (mut reach, mut work) = (last, 0usize);
    for at in last.. {
        let (earliest, latest) = (successors(&blocks[at]).min()?, successors(&blocks[at]).max()?);
        let (from_first, from_last) = *entries.get(at + 1)?;
        if earliest <= at || from_first < first || from_last > at {
            return None;
        }
        reach = reach.max(latest);
        if reach == at + 1 {
            // Lanes that have nothing left to do leave at once.
            return (at == last || !only_exits(&blocks[reach])).then_some(reach);
        }
        work = blocks[at + 1].instructions.iter().map(weight).fold(work, usize::saturating_add);
        if work > MAX_PREDICATED {
            break;
        }
    }
    None
}

/// Roughly the machine instructions that it makes, or too many if it cannot be predicated.
fn weight(instruction: &Instruction) -> usize {
    match instruction.op {
        Op::Hint => 0,
        Op::Compute(Compute::Move(_) | Compute::Pack(_) | Compute::Unpack(_)) => 0,
        Op::Compute(Compute::Convert(it)) if it.from.is_integer() && it.to.is_integer() => 0,
        Op::Compute(Compute::Int(IntOp::Mul(ProductPart::Wide) | IntOp::Shl, _)) => 0,
        Op::Compute(Compute::Int(IntOp::Div | IntOp::Rem, _))
        | Op::Compute(Compute::Float(FloatOp::Div | FloatOp::Rcp | FloatOp::Sqrt, _))
        | Op::Barrier(_)
        | Op::Collective(_)
        | Op::Matrix(_) => usize::MAX,
        _ => 1,
    }
}

fn is_counted_loop(blocks: &[Block], facts: &Facts<'_>) -> bool {
    let (last, earlier) = blocks.split_last().expect("a region has a block");
    let Terminator::Branch { guard, .. } = last.terminator else { return false };
    let instructions = || blocks.iter().flat_map(|block| &block.instructions);
    let writer = |reg| instructions().rfind(|it| it.dests.contains(&reg));
    // To see how many trips there are, a warp runs them before they issue.
    let is_plain = |instruction: &Instruction| match instruction.op {
        _ if instruction
            .sources
            .iter()
            .any(|it| matches!(it, Operand::Special(it) if it.is_timer())) =>
        {
            false
        }
        Op::Load(access) | Op::Store(access) => !access.ordering.is_strong(),
        Op::Atomic(_, access) => {
            instruction.dests.is_empty() && matches!(access.ordering, Ordering::Relaxed(_))
        }
        Op::Compute(_) | Op::Hint | Op::Texture(_) => weight(instruction) <= 1,
        _ => false,
    };
    let is_counter = |operand: &Operand| {
        operand.reg().and_then(writer).is_some_and(|step| {
            matches!(step.op, Op::Compute(Compute::Int(IntOp::Add | IntOp::Sub, _)))
                && facts.of(step.sources[1]).bits.is_some()
        })
    };
    let is_fixed = |operand: &Operand| operand.reg().and_then(writer).is_none();
    let counts = |test: &Instruction| {
        matches!(test.op, Op::Compute(Compute::Compare(_)))
            && test.sources.iter().any(is_counter)
            && test.sources.iter().any(is_fixed)
    };
    !blocks[0].forbids_unrolling
        && earlier.iter().all(|block| matches!(block.terminator, Terminator::Jump(_)))
        && instructions().all(is_plain)
        && writer(guard.predicate).is_some_and(counts)
}
