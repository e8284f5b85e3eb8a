//! Finds the shape of every live register at the ends of every block.
//!
//! A register's shape belongs to a place, not to the register: a loop counter is uniform inside a
//! divergent loop and varying after it, and is spread over lanes only as they leave.

mod assumed;
mod bits;
mod cost;
mod frontier;
mod region;
mod shape;
mod transfer;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use smallvec::SmallVec;
use warplift_ir::{BlockId, Reg};

pub(crate) use bits::Bits;
use frontier::Frontiers;
pub(crate) use region::Region;
pub(crate) use shape::{Affine, Pattern, Shape};
pub(crate) use transfer::{fits_inline, result_shape, widened_sources};

use crate::flat::{Flat, Inst, Source, Width, predecessors};

/// What a compiled version of a kernel assumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    /// All 32 lanes are active, and agree on every branch.
    Converged,
    /// Any lanes are active, and the others wait at later blocks.
    Masked,
}

/// A place at which a warp can enter or leave a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Point {
    Start(BlockId),
    /// After a block's instructions and before its branch.
    End(BlockId),
}

pub(crate) struct Analysis {
    /// Parallel to the liveness lists. A block that has not been reached yet has `None`.
    starts: Vec<Option<Vec<Shape>>>,
    ends: Vec<Option<Vec<Shape>>>,
    may_split: Vec<bool>,
    costs: Vec<cost::Cost>,
    frontiers: Frontiers,
}

impl Analysis {
    pub fn new(flat: &Flat, presets: &[(Reg, Shape)], version: Version) -> Analysis {
        let count = flat.blocks.len();
        let may_split = vec![false; count];
        let frontiers = Frontiers::new(flat, &may_split);
        let mut analysis = Analysis {
            starts: vec![None; count],
            ends: vec![None; count],
            may_split,
            costs: vec![Default::default(); count],
            frontiers,
        };
        let mut solver = Solver::new(flat, presets, version);
        loop {
            solver.solve(&mut analysis);
            if version == Version::Converged || !analysis.find_splits(flat) {
                return analysis;
            }
            analysis.frontiers = Frontiers::new(flat, &analysis.may_split);
            solver.protect_waiting_lanes(&analysis.frontiers);
        }
    }

    /// Marks the branches on varying predicates, and tells whether any is new.
    fn find_splits(&mut self, flat: &Flat) -> bool {
        let mut found = false;
        for id in flat.block_ids() {
            if let Some(predicate) = flat.block(id).end.predicate()
                && *self.shape(flat, Point::End(id), predicate) == Shape::Varying
            {
                found |= !std::mem::replace(&mut self.may_split[id.index()], true);
            }
        }
        found
    }

    /// The live registers at a point, in order, with their shapes.
    pub fn live<'a>(&'a self, flat: &'a Flat, point: Point) -> (&'a [Reg], &'a [Shape]) {
        let (regs, shapes) = match point {
            Point::Start(id) => (flat.liveness.at_start(id), &self.starts[id.index()]),
            Point::End(id) => (flat.liveness.at_end(id), &self.ends[id.index()]),
        };
        (regs, shapes.as_deref().unwrap_or_default())
    }

    pub fn shape<'a>(&'a self, flat: &'a Flat, point: Point, reg: Reg) -> &'a Shape {
        let (regs, shapes) = self.live(flat, point);
        regs.binary_search(&reg).ok().and_then(|at| shapes.get(at)).unwrap_or(&Shape::Undefined)
    }

    pub fn may_split(&self, block: BlockId) -> bool {
        self.may_split[block.index()]
    }

    /// The blocks at which other lanes may be waiting while `block` runs.
    pub fn frontier(&self, block: BlockId) -> &BTreeSet<BlockId> {
        self.frontiers.of(block)
    }
}

/// The width by which an instruction's results are described.
pub(crate) fn result_width(flat: &Flat, inst: &Inst) -> Width {
    inst.dests.first().map_or(Width::Narrow, |&dest| flat.width(dest))
}

/// A block to visit. A loop's head waits for the end of the loop, to take in all its back edges at
/// once: a function that many places call would otherwise be visited again for each.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    after: BlockId,
    block: Reverse<BlockId>,
}

impl Turn {
    fn of(block: BlockId) -> Turn {
        Turn { after: block, block: Reverse(block) }
    }
}

struct Solver<'a> {
    flat: &'a Flat,
    presets: &'a [(Reg, Shape)],
    version: Version,
    predecessors: Vec<Vec<BlockId>>,
    /// For each block, registers that may be written while lanes wait there.
    overwritten: Vec<BTreeSet<Reg>>,
    pending: BTreeSet<Turn>,
    /// Each register's shape at the instruction in hand.
    current: Vec<Shape>,
}

impl<'a> Solver<'a> {
    fn new(flat: &'a Flat, presets: &'a [(Reg, Shape)], version: Version) -> Self {
        Solver {
            flat,
            presets,
            version,
            predecessors: predecessors(&flat.blocks),
            overwritten: vec![BTreeSet::new(); flat.blocks.len()],
            pending: BTreeSet::from([Turn::of(BlockId(0))]),
            current: vec![Shape::Undefined; flat.widths.len()],
        }
    }

    fn solve(&mut self, analysis: &mut Analysis) {
        while let Some(Turn { block: Reverse(id), .. }) = self.pending.pop_first() {
            let start = self.merge(analysis, id);
            if analysis.starts[id.index()].as_ref() != Some(&start) {
                let (end, cost) = self.transfer(id, &start);
                (analysis.ends[id.index()], analysis.costs[id.index()]) = (Some(end), cost);
                analysis.starts[id.index()] = Some(start);
                self.pending.extend(self.flat.block(id).end.successors().map(|next| {
                    let after = self.flat.loop_blocks(next).next_back().filter(|_| next <= id);
                    Turn { after: after.unwrap_or(next), block: Reverse(next) }
                }));
            }
        }
    }

    fn merge(&self, analysis: &Analysis, id: BlockId) -> Vec<Shape> {
        let flat = self.flat;
        let merge = |&reg: &Reg| {
            if let Some((_, shape)) = self.presets.iter().find(|(preset, _)| *preset == reg) {
                return shape.clone();
            }
            if self.overwritten[id.index()].contains(&reg) {
                return Shape::Varying;
            }
            // Only a loop's head remembers its earlier answer, which is enough to end the search.
            let earlier = match flat.block(id).heads {
                Some(_) => analysis.shape(flat, Point::Start(id), reg),
                None => &Shape::Undefined,
            };
            let arriving = self.predecessors[id.index()].iter();
            let mut shape = arriving.fold(earlier.clone(), |shape, &from| {
                shape.join(analysis.shape(flat, Point::End(from), reg))
            });
            if let (Shape::Affine(new), Shape::Affine(old)) = (&mut shape, earlier)
                && new.bits != old.bits
            {
                new.bits = new.bits.keep_low(flat.width(reg).ty());
            }
            shape
        };
        flat.liveness.at_start(id).iter().map(merge).collect()
    }

    fn transfer(&mut self, id: BlockId, start: &[Shape]) -> (Vec<Shape>, cost::Cost) {
        let (flat, mut cost) = (self.flat, cost::Cost::default());
        for (reg, shape) in flat.liveness.at_start(id).iter().zip(start) {
            self.current[reg.index()] = shape.clone();
        }
        for inst in &flat.block(id).insts {
            let shape_of = |source: &Source| match *source {
                Source::Reg(reg) => self.current[reg.index()].as_read(),
                Source::Constant(bits, _) => Shape::constant(bits),
            };
            let sources: SmallVec<[Shape; 4]> = inst.sources.iter().map(shape_of).collect();
            let result =
                result_shape(&inst.action, &sources, result_width(flat, inst), self.version);
            cost += cost::of_vector_code(flat, inst, &sources, &result);
            inst.dests.iter().for_each(|dest| self.current[dest.index()] = result.clone());
        }
        let end = flat.liveness.at_end(id).iter().map(|reg| self.current[reg.index()].clone());
        (end.collect(), cost)
    }

    /// Waiting lanes cannot share a scalar with running lanes that change it.
    fn protect_waiting_lanes(&mut self, frontiers: &Frontiers) {
        let liveness = &self.flat.liveness;
        for id in self.flat.block_ids().filter(|&id| !frontiers.of(id).is_empty()) {
            let dests = self.flat.block(id).insts.iter().flat_map(|inst| &inst.dests);
            for reg in dests.filter(|reg| liveness.at_end(id).binary_search(reg).is_ok()) {
                for &waiting in frontiers.of(id) {
                    if liveness.at_start(waiting).binary_search(reg).is_ok()
                        && self.overwritten[waiting.index()].insert(*reg)
                    {
                        self.pending.insert(Turn::of(waiting));
                    }
                }
            }
        }
    }
}
