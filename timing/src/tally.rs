//! What all multiprocessors add to while a launch runs, and its sums by line of the PTX.

use rustc_hash::FxHashMap;
use warplift_events::Listing;
use warplift_ir::Location;

use crate::counters::{Flops, L1Counters, STALLS, SharedCounters, Stall, Stalls};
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

/// How often warps ran a block, and their active lanes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Visits {
    pub warps: u64,
    pub lanes: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Tally {
    /// For each block of the listing.
    pub visits: Vec<Visits>,
    /// For each instruction of the listing.
    pub accesses: Vec<AccessCounters>,
    /// For each region, how often its operations were issued, and how often its unrolled ones.
    pub entries: Vec<[u64; 2]>,
    /// For each operation, the cycles that warps spent on issuing it, and on waiting to.
    pub op_cycles: Vec<u64>,
    pub issued: u64,
    pub warp_cycles: u64,
    /// Besides the intervals of the operations.
    pub unit_cycles: [u64; UNITS],
    /// Without the waits for a turn, which are what remains.
    pub stalls: [u64; STALLS],
    pub shared: SharedCounters,
    pub l1: L1Counters,
}

impl Visits {
    #[inline(always)]
    pub fn add(&mut self, lanes: u32) {
        self.warps += 1;
        self.lanes += u64::from(lanes.count_ones());
    }

    /// The instructions of the PTX that visits to each block come to.
    pub fn instructions(visits: &[Visits], listing: &Listing) -> Visits {
        let mut sum = Visits::default();
        for (visits, written) in visits.iter().zip(&listing.ptx_instructions) {
            sum.warps += visits.warps * written.len() as u64;
            sum.lanes += visits.lanes * written.len() as u64;
        }
        sum
    }

    pub fn flops(visits: &[Visits], program: &Program) -> Flops {
        let mut sum = Flops::default();
        for (visits, block) in visits.iter().zip(&program.blocks) {
            sum.fp16 += visits.lanes * block.flops.fp16;
            sum.fp32 += visits.lanes * block.flops.fp32;
            sum.fp64 += visits.lanes * block.flops.fp64;
            sum.tensor += visits.warps * block.flops.tensor;
        }
        sum
    }
}

impl Tally {
    pub fn new(program: &Program) -> Tally {
        let instructions = program.blocks.iter().map(|block| block.sites.len()).sum();
        Tally {
            visits: vec![Visits::default(); program.blocks.len()],
            accesses: vec![AccessCounters::default(); instructions],
            entries: vec![[0; 2]; program.regions.len()],
            op_cycles: vec![0; program.ops.len()],
            ..Tally::default()
        }
    }

    pub fn stalls(&self) -> Stalls {
        let mut stalls = self.stalls;
        let accounted = self.issued + stalls.iter().sum::<u64>();
        stalls[Stall::NotSelected as usize] = self.op_cycles.iter().sum::<u64>() - accounted;
        stalls.into()
    }

    /// For how long each kind of unit was busy, summed over sub-cores.
    pub fn busy_cycles(&self, program: &Program) -> [u64; UNITS] {
        let mut cycles = self.unit_cycles;
        for (region, entries) in program.regions.iter().zip(&self.entries) {
            for (ops, entries) in [&region.ops, &region.unrolled].into_iter().zip(entries) {
                for op in &program.ops[ops.start as usize..ops.end as usize] {
                    cycles[op.unit as usize] += entries * u64::from(op.interval);
                }
            }
        }
        cycles
    }

    /// The lines that have anything to their name, in no order. Where a block was `executed` more
    /// often than it was simulated, its costs are in proportion.
    pub fn lines(
        &self,
        listing: &Listing,
        program: &Program,
        executed: &[Visits],
    ) -> Vec<LineCounters> {
        let scaled = |count: u64, block: usize| match self.visits[block].warps {
            0 => count,
            simulated => {
                (u128::from(count) * u128::from(executed[block].warps) / u128::from(simulated))
                    as u64
            }
        };
        let written = listing.ptx_instructions.iter().zip(executed);
        let executions = written.flat_map(|(locations, visits)| {
            locations.iter().map(|&it| LineCounters { executions: visits.warps, ..blank(it) })
        });
        let cycles = program.ops.iter().enumerate().map(|(index, op)| LineCounters {
            warp_cycles: scaled(self.op_cycles[index], op.origin.block as usize),
            ..blank(program.locations[index])
        });
        let instructions = (listing.blocks.iter().enumerate())
            .flat_map(|(index, block)| block.instructions.iter().map(move |it| (index, it)));
        let accesses = instructions.zip(&self.accesses).map(|((block, it), counts)| {
            let [bank_conflicts, sectors, needed_sectors] =
                [counts.bank_conflicts, counts.sectors, counts.needed_sectors]
                    .map(|it| scaled(it, block));
            let accesses = AccessCounters { bank_conflicts, sectors, needed_sectors };
            LineCounters { accesses, ..blank(it.location) }
        });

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
