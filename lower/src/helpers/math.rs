//! Arithmetic that the math crate does.

use bytemuck::{must_cast_mut, must_cast_ref};
use smallvec::SmallVec;
use warplift_ir::Compute;
use warplift_math::{LaneFunction, Lanes, LanesMut};

use super::{Callout, Context, Helper, Operands, Refusal};
use crate::flat::Width;
use crate::frame::Held;
use crate::lanes::WARP_SIZE;
use crate::words::Words;

const MAX_SOURCES: usize = 4;

pub(super) fn callout(op: &Compute, operands: Operands) -> Callout {
    let function = warplift_math::function(op).expect("checked when flattening");
    let is_narrow = operands.sources.iter().all(|source| source.width() != Width::Wide);
    match (&operands.dests[..], operands.sources.len()) {
        ([Held::Lanes(_, Width::Narrow)], 1) if is_narrow => {
            Callout::of(OnWords::<1> { function, operands })
        }
        ([Held::Lanes(_, Width::Narrow)], 2) if is_narrow => {
            Callout::of(OnWords::<2> { function, operands })
        }
        ([Held::Lanes(_, Width::Narrow)], 3) if is_narrow => {
            Callout::of(OnWords::<3> { function, operands })
        }
        ([Held::Lanes(..), ..], _) => Callout::of(Varying { function, operands }),
        _ => Callout::of(Uniform { function, operands }),
    }
}

/// The part of a result that a destination gets: a comparison of pairs has a bit for each.
#[inline(always)]
fn share(result: u64, dest: &Held, index: usize) -> u64 {
    if dest.width() == Width::Bit { result >> index & 1 } else { result }
}

struct Uniform {
    function: Box<dyn LaneFunction>,
    operands: Operands,
}

impl Helper for Uniform {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let sources: SmallVec<[u64; MAX_SOURCES]> =
            self.operands.sources.iter().map(|source| cx.registers.lane(source, 0)).collect();
        let result = self.function.one(&sources);
        for (index, dest) in self.operands.dests.iter().enumerate() {
            cx.registers.set(dest, mask, |_| share(result, dest, index));
        }
        Ok(())
    }
}

/// The usual case, in which nothing has 64 bits and the one result is no predicate.
struct OnWords<const SOURCES: usize> {
    function: Box<dyn LaneFunction>,
    operands: Operands,
}

impl<const SOURCES: usize> Helper for OnWords<SOURCES> {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let (mut sources, mut results) = ([Words::splat(0); SOURCES], Words::splat(0));
        for (words, source) in sources.iter_mut().zip(&self.operands.sources[..SOURCES]) {
            *words = cx.registers.words(source);
        }
        let lanes = sources.each_ref().map(|words| Lanes::Narrow(must_cast_ref(words)));
        self.function.warp(&lanes, LanesMut::Narrow(must_cast_mut(&mut results)));
        cx.registers.set_words(&self.operands.dests[0], mask, results);
        Ok(())
    }
}

struct Varying {
    function: Box<dyn LaneFunction>,
    operands: Operands,
}

impl Helper for Varying {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let Operands { dests, sources, .. } = &self.operands;
        let mut narrow = [None; MAX_SOURCES];
        let mut wide = [None; MAX_SOURCES];
        let mut lanes = [Lanes::Narrow(&[0; WARP_SIZE]); MAX_SOURCES];
        let spare = narrow.iter_mut().zip(&mut wide);
        for (index, (source, (narrow, wide))) in sources.iter().zip(spare).enumerate() {
            lanes[index] = match source.width() {
                Width::Wide => Lanes::Wide(wide.insert(cx.registers.wide(source))),
                _ => Lanes::Narrow(narrow.insert(cx.registers.narrow(source))),
            };
        }
        let lanes = &lanes[..sources.len()];
        if dests[0].width() == Width::Wide {
            let mut results = [0; WARP_SIZE];
            self.function.warp(lanes, LanesMut::Wide(&mut results));
            cx.registers.set(&dests[0], mask, |lane| results[lane]);
        } else {
            let mut results = [0; WARP_SIZE];
            self.function.warp(lanes, LanesMut::Narrow(&mut results));
            for (index, dest) in dests.iter().enumerate() {
                cx.registers.set(dest, mask, |lane| share(results[lane].into(), dest, index));
            }
        }
        Ok(())
    }
}
