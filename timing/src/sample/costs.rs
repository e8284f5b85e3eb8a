//! What a visit to each block adds to a launch's cycles.

use std::ops::Range;

use crate::program::{Program, UNROLLED_TRIPS};
use crate::tally::{Tally, Visits};

/// The tally at one moment.
pub(super) struct Reading {
    cycle: u64,
    entries: Vec<[u64; 2]>,
    op_cycles: Vec<u64>,
}

impl Reading {
    pub fn new(tally: &Tally, cycle: u64) -> Reading {
        Reading { cycle, entries: tally.entries.clone(), op_cycles: tally.op_cycles.clone() }
    }
}

/// For each block of the listing. The first of a region has all of that region's.
pub(crate) struct Costs(Vec<f64>);

impl Costs {
    /// Shares the time between two readings among regions, by the time that warps spent in each.
    /// One that no warp came to is taken to have operations of the mean cost.
    pub(super) fn between(program: &Program, start: &Reading, end: &Reading) -> Option<Costs> {
        let spent = |ops: &Range<u32>| {
            let each = |op: u32| end.op_cycles[op as usize] - start.op_cycles[op as usize];
            ops.clone().map(each).sum::<u64>() as f64
        };
        let trips = |region: usize| {
            let [single, unrolled] =
                [0, 1].map(|it| end.entries[region][it] - start.entries[region][it]);
            (single + unrolled * u64::from(UNROLLED_TRIPS)) as f64
        };
        let regions = || program.regions.iter().enumerate();
        let issued: f64 = regions().map(|(index, it)| trips(index) * it.ops.len() as f64).sum();
        let (cycles, warp_cycles) =
            (end.cycle.saturating_sub(start.cycle) as f64, spent(&(0..program.ops.len() as u32)));
        if issued == 0.0 || warp_cycles == 0.0 {
            return None;
        }
        let mut costs = vec![0.0; program.blocks.len()];
        for (index, region) in regions() {
            let share = match trips(index) {
                0.0 => region.ops.len() as f64 / issued,
                trips => (spent(&region.ops) + spent(&region.unrolled)) / warp_cycles / trips,
            };
            costs[region.first_block.index()] = share * cycles;
        }
        Some(Costs(costs))
    }

    /// The same over all of a launch.
    pub fn of_launch(program: &Program, tally: &Tally, cycles: Range<u64>) -> Costs {
        let start = Reading::new(&Tally::new(program), cycles.start);
        Costs::between(program, &start, &Reading::new(tally, cycles.end))
            .unwrap_or(Costs(Vec::new()))
    }

    pub fn of(&self, visits: &[Visits]) -> f64 {
        self.0.iter().zip(visits).map(|(cost, visits)| cost * visits.warps as f64).sum()
    }
}
