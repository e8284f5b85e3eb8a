//! What all multiprocessors add to while a launch runs, and its sums by line of the PTX.

use rustc_hash::FxHashMap;
use warplift_events::Listing;
use warplift_ir::{BlockId, Location};

use crate::counters::{Flops, L1Counters, STALLS, SharedCounters};
use crate::program::{Program, UNITS};

/// One line's part in a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LineCounters {
    /// Where it is.
    pub location: Location,
    /// How often a warp ran it.
    pub executions: u64,
    /// The cycles that warps spent on issuing it, and on waiting to.
    pub warp_cycles: u64,
    /// What its addresses cost.
    pub accesses: AccessCounters,
}

/// What follows from an instruction's addresses alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessCounters {
    /// The passes over shared memory that conflicts add.
    pub bank_conflicts: u64,
    /// The sectors of global memory that it touches.
    pub sectors: u64,
    /// Those that would have done, had its lanes' bytes been side by side.
    pub needed_sectors: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct OpCounters {
    pub issues: u64,
    pub warp_cycles: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Visits {
    pub warps: u64,
    pub lanes: u64,
}

#[derive(Default)]
pub(crate) struct Tally {
    /// For each block of the listing.
    pub visits: Vec<Visits>,
    /// For each instruction of the listing.
    pub accesses: Vec<AccessCounters>,
    /// For each operation.
    pub ops: Vec<OpCounters>,
    pub issued: u64,
    pub warp_cycles: u64,
    /// Besides the intervals of the operations.
    pub unit_cycles: [u64; UNITS],
    pub stalls: [u64; STALLS],
    pub shared: SharedCounters,
    pub l1: L1Counters,
}

impl Tally {
    pub fn new(program: &Program) -> Tally {
        let instructions = program.blocks.iter().map(|block| block.sites.len()).sum();
        Tally {
            visits: vec![Visits::default(); program.blocks.len()],
            accesses: vec![AccessCounters::default(); instructions],
            ops: vec![OpCounters::default(); program.ops.len()],
            ..Tally::default()
        }
    }

    #[inline]
    pub fn visit(&mut self, block: BlockId, lanes: u32) {
        let visits = &mut self.visits[block.index()];
        visits.warps += 1;
        visits.lanes += u64::from(lanes.count_ones());
    }

    /// The instructions of the PTX that were executed.
    pub fn instructions(&self, listing: &Listing) -> Visits {
        let mut sum = Visits::default();
        for (visits, written) in self.visits.iter().zip(&listing.ptx_instructions) {
            sum.warps += visits.warps * written.len() as u64;
            sum.lanes += visits.lanes * written.len() as u64;
        }
        sum
    }

    pub fn flops(&self, program: &Program) -> Flops {
        let mut sum = Flops::default();
        for (visits, block) in self.visits.iter().zip(&program.blocks) {
            sum.fp16 += visits.lanes * block.flops.fp16;
            sum.fp32 += visits.lanes * block.flops.fp32;
            sum.fp64 += visits.lanes * block.flops.fp64;
            sum.tensor += visits.warps * block.flops.tensor;
        }
        sum
    }

    /// For how long each kind of unit was busy, summed over sub-cores.
    pub fn busy_cycles(&self, program: &Program) -> [u64; UNITS] {
        let mut cycles = self.unit_cycles;
        for (op, counters) in program.ops.iter().zip(&self.ops) {
            cycles[op.unit as usize] += counters.issues * u64::from(op.interval);
        }
        cycles
    }

    /// The lines that have anything to their name, in no order.
    pub fn lines(&self, listing: &Listing, program: &Program) -> Vec<LineCounters> {
        let written = listing.ptx_instructions.iter().zip(&self.visits);
        let executions = written.flat_map(|(locations, visits)| {
            locations.iter().map(|&it| LineCounters { executions: visits.warps, ..blank(it) })
        });
        let cycles = (program.locations.iter().zip(&self.ops))
            .map(|(&it, op)| LineCounters { warp_cycles: op.warp_cycles, ..blank(it) });
        let instructions = listing.blocks.iter().flat_map(|block| &block.instructions);
        let accesses = (instructions.zip(&self.accesses))
            .map(|(it, &accesses)| LineCounters { accesses, ..blank(it.location) });

        let mut lines = FxHashMap::default();
        for part in executions.chain(cycles).chain(accesses).filter(|it| *it != blank(it.location))
        {
            let key = (part.location.unit, part.location.line);
            let line = lines.entry(key).or_insert(blank(part.location));
            line.executions += part.executions;
            line.warp_cycles += part.warp_cycles;
            line.accesses.bank_conflicts += part.accesses.bank_conflicts;
            line.accesses.sectors += part.accesses.sectors;
            line.accesses.needed_sectors += part.accesses.needed_sectors;
        }
        lines.into_values().collect()
    }
}

fn blank(location: Location) -> LineCounters {
    LineCounters { location, ..LineCounters::default() }
}
