//! Rewrites moves of constant bit fields as shifts and masks.
//!
//! Those are inline, and keep an affine value affine: Triton derives every index with `bfe`.

use warplift_ir::{Compute, IntOp, Type};

use super::builder::{Builder, Registers, narrow};
use super::{Action, Block, Inst, Source};

pub(super) fn run(blocks: &mut [Block], registers: &mut Registers) {
    let mut b = Builder::new(registers);
    for block in blocks {
        for inst in std::mem::take(&mut block.insts) {
            b.location = inst.location;
            match rewrite(&mut b, &inst) {
                Some(result) => b.copy(inst.dests[0], result),
                None => b.blocks[0].insts.push(inst),
            }
        }
        block.insts = std::mem::take(&mut b.blocks[0].insts);
    }
}

fn rewrite(b: &mut Builder<'_>, inst: &Inst) -> Option<Source> {
    let Action::Compute(Compute::Int(op, ty @ (Type::B32 | Type::U32 | Type::S32))) = inst.action
    else {
        return None;
    };
    match (op, &inst.sources[..]) {
        (IntOp::Extract, &[word, start, length]) => {
            let (start, length) = field(start, length)?;
            Some(if ty.is_signed() {
                let raised = b.int(IntOp::Shl, Type::B32, &[word, narrow(32 - start - length)]);
                b.int(IntOp::Shr, ty, &[raised, narrow(32 - length)])
            } else {
                moved(b, word, -start.cast_signed(), (1 << length) - 1)
            })
        }
        (IntOp::Insert, &[value, word, start, length]) => {
            let (start, length) = field(start, length)?;
            let mask = ((1 << length) - 1) << start;
            let parts = [moved(b, value, start.cast_signed(), mask), moved(b, word, 0, !mask)];
            Some(b.int(IntOp::Or, Type::B32, &parts))
        }
        (IntOp::Permute(None), &[low, high, Source::Constant(selector, _)]) => {
            permute(b, [low, high], selector)
        }
        _ => None,
    }
}

/// The start and the length of a field, if it has some bits and all are within a word.
fn field(start: Source, length: Source) -> Option<(u64, u64)> {
    let (Source::Constant(start, _), Source::Constant(length, _)) = (start, length) else {
        return None;
    };
    (length > 0 && start + length <= 32).then_some((start, length))
}

/// The bits of `mask`, once `word` has moved up by `distance`.
fn moved(b: &mut Builder<'_>, word: Source, distance: i64, mask: u64) -> Source {
    let shift = if distance < 0 { IntOp::Shr } else { IntOp::Shl };
    let shifted = match distance {
        0 => word,
        _ => b.int(shift, Type::U32, &[word, narrow(distance.unsigned_abs())]),
    };
    b.int(IntOp::And, Type::B32, &[shifted, narrow(mask)])
}

/// Bytes that come from one word and move equally far move together.
fn permute(b: &mut Builder<'_>, words: [Source; 2], selector: u64) -> Option<Source> {
    const REPLICATES_SIGNS: u64 = 0x8888;
    if selector & REPLICATES_SIGNS != 0 {
        return None;
    }
    let mut moves: Vec<((usize, i64), u64)> = Vec::new();
    for to in 0..4 {
        let from = (selector >> (4 * to) & 7).cast_signed();
        let (route, mask) = ((from as usize / 4, 8 * (to - from % 4)), 0xff << (8 * to));
        match moves.iter_mut().find(|(known, _)| *known == route) {
            Some((_, bytes)) => *bytes |= mask,
            None => moves.push((route, mask)),
        }
    }
    moves.into_iter().fold(None, |earlier, ((word, distance), mask)| {
        let part = moved(b, words[word], distance, mask);
        Some(earlier.map_or(part, |earlier| b.int(IntOp::Or, Type::B32, &[earlier, part])))
    })
}
