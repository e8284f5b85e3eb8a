//! The fast mode: the model sees a part of a launch, and the rest only runs and is counted.
//!
//! A grid of many waves loses runs of whole blocks. One of few waves keeps all its blocks, which
//! lose runs of trips of their outermost loops. Either way the model goes on unawares, with a
//! shorter launch of the same kind. What is left out takes a `bypass`, and is charged at the
//! `costs` that its code had while the GPU was in a steady state. A launch like an earlier one may
//! be left out altogether, and follow that `precedent`.

mod bypass;
mod costs;
mod precedent;

use std::ops::Range;

use warplift_ir::BlockId;

use crate::program::{Program, Role, Skippable};
use crate::tally::{Tally, Visits};
pub(crate) use bypass::{Bypass, Unseen};
pub(crate) use costs::Costs;
use costs::Reading;
pub(crate) use precedent::{Precedent, Precedents};

/// With fewer waves than this, trips are left out if they can be.
const MANY_WAVES: u64 = 8;

/// After the first wave, one block in so many is simulated, and no fewer than so many half waves.
const BLOCK_RATIO: u64 = 25;
const LEAST_HALF_WAVES: u64 = 5;

/// Those are in so many runs, spread over the grid.
const RUNS: u64 = 4;

/// One run of trips in so many is simulated, once so many operations have been issued.
const TRIP_RATIO: u32 = 8;
const OPENING_OPERATIONS: u64 = 1_000_000;

/// How much is spent on keeping L2 as it would be, for each of its lines: enough to replace them
/// all at first, and then some for the wave before each run.
const FIRST_WARMTH: u64 = 4;
const LATER_WARMTH: u64 = 1;

enum Plan {
    /// The clusters that are yet to be left out, last first.
    Blocks(Vec<Range<u64>>),
    Trips,
}

pub(crate) struct Sampler {
    plan: Plan,
    /// The clusters that the GPU holds at once.
    wave: u64,
    /// Those that have been left out, and have yet to run.
    pending: Range<u64>,
    /// For each block of the listing, its visits that the model has not seen, and the sum of those.
    skipped: Vec<Visits>,
    pub effort: u64,
    l2_lines: u64,
    /// What may still be spent on putting their accesses through L2.
    warmth: u64,
    /// The ends of the steady state.
    opening: Option<Reading>,
    closing: Option<Reading>,
    effort_at_closing: u64,
}

/// A warp's place in an outermost loop.
#[derive(Clone, Copy, Default)]
pub(crate) struct Trip {
    head: Option<BlockId>,
    number: u32,
    is_left_out: bool,
}

impl Trip {
    /// Follows the warp to a block. Warps count alike, so that they leave out the same barriers.
    #[inline]
    pub fn enter(&mut self, block: BlockId, role: Role, sampler: &Sampler) -> bool {
        match role {
            Role::Outside => (self.head, self.is_left_out) = (None, false),
            Role::Head { run_bits } => {
                let goes_on = self.head.replace(block) == Some(block);
                self.number = if goes_on { self.number.wrapping_add(1) } else { 0 };
                self.is_left_out = sampler.opening.is_some()
                    && !(self.number >> run_bits).is_multiple_of(TRIP_RATIO);
            }
            Role::Inside => {}
        }
        self.is_left_out
    }
}

impl Sampler {
    fn with(plan: Plan, program: &Program, wave: u64, l2_lines: u64) -> Sampler {
        Sampler {
            plan,
            wave,
            pending: 0..0,
            skipped: vec![Visits::default(); program.blocks.len()],
            effort: 0,
            l2_lines,
            warmth: FIRST_WARMTH * l2_lines,
            opening: None,
            closing: None,
            effort_at_closing: 0,
        }
    }

    /// `None` if all of the launch is to be simulated.
    pub fn new(program: &Program, clusters: u64, wave: u64, l2_lines: u64) -> Option<Sampler> {
        let plan = match program.skippable {
            Skippable::Nothing => return None,
            Skippable::BlocksOrTrips if clusters / MANY_WAVES < wave => Plan::Trips,
            _ => Plan::Blocks(gaps(clusters, wave)?),
        };
        Some(Sampler::with(plan, program, wave, l2_lines))
    }

    /// One that leaves out every cluster. It keeps so many lines of L2 as they would be.
    pub fn of_nothing(program: &Program, clusters: u64, l2_lines: u64) -> Sampler {
        Sampler {
            pending: 0..clusters,
            ..Sampler::with(Plan::Blocks(Vec::new()), program, 0, l2_lines)
        }
    }

    pub fn leaves_out_trips(&self) -> bool {
        matches!(self.plan, Plan::Trips)
    }

    /// The cluster to simulate next, when `next` is the first that has not been dealt with.
    pub fn choose(&mut self, next: u64) -> u64 {
        let Plan::Blocks(gaps) = &mut self.plan else { return next };
        // A run is longer than half a wave, so this can only be so if all of those ended at once.
        let is_free = self.pending.is_empty();
        match gaps.pop_if(|gap| gap.start <= next && is_free) {
            Some(gap) if gap.end > next => {
                self.pending = next..gap.end;
                gap.end
            }
            _ => next,
        }
    }

    /// A cluster that has been left out, and is to run now.
    pub fn take_pending(&mut self) -> Option<u64> {
        let cluster = self.pending.next()?;
        if self.pending.end - cluster == self.wave {
            self.warmth = self.warmth.max(LATER_WARMTH * self.l2_lines);
        }
        Some(cluster)
    }

    /// Looks for the ends of the steady state, between two windows.
    pub fn observe(&mut self, tally: &Tally, now: u64, seated: u64, finished: u64, has_more: bool) {
        let is_emptying = || seated - finished < self.wave - self.wave / 4;
        let (opens, closes) = match self.plan {
            Plan::Blocks(_) => (seated >= self.wave + self.wave.div_ceil(2), !has_more),
            Plan::Trips => (tally.issued >= OPENING_OPERATIONS, !has_more && is_emptying()),
        };
        if self.opening.is_none() {
            self.opening = opens.then(|| Reading::new(tally, now));
        } else if closes && self.closing.is_none() {
            self.closing = Some(Reading::new(tally, now));
            self.effort_at_closing = self.effort;
        }
    }

    /// The cycles that what was left out would have taken, in a launch that ran for `cycles`.
    pub fn missing_cycles(&self, program: &Program, tally: &Tally, cycles: Range<u64>) -> f64 {
        // If a few long blocks did most of their work after the others, that is the state to go by.
        let closing = self.closing.as_ref().filter(|_| self.effort_at_closing >= self.effort / 4);
        let end = Reading::new(tally, cycles.end);
        let steady = self
            .opening
            .as_ref()
            .and_then(|it| Costs::between(program, it, closing.unwrap_or(&end)));
        steady.unwrap_or_else(|| Costs::of_launch(program, tally, cycles)).of(&self.skipped)
    }

    /// The visits to each block, with those that the model has seen.
    pub fn executed(&self, seen: &[Visits]) -> Vec<Visits> {
        let sum = |(a, b): (&Visits, &Visits)| Visits {
            warps: a.warps + b.warps,
            lanes: a.lanes + b.lanes,
        };
        self.skipped.iter().zip(seen).map(sum).collect()
    }
}

/// The runs of clusters to leave out, last first. The first wave and the last run stay.
fn gaps(clusters: u64, wave: u64) -> Option<Vec<Range<u64>>> {
    // Blocks may run in lockstep, so the steady state must last a whole number of waves.
    let half_waves = (2 * (clusters / BLOCK_RATIO) / wave).max(LEAST_HALF_WAVES) | 1;
    let run = (half_waves * wave).div_ceil(2 * RUNS);
    let period = clusters.checked_sub(wave).filter(|&rest| rest / RUNS > run)? / RUNS;
    let gap = |index| clusters - (index + 1) * period..clusters - index * period - run;
    Some((0..RUNS).map(gap).collect())
}
