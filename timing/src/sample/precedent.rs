//! Results of earlier launches, which later ones that look alike can reuse.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Costs;
use crate::Counters;
use crate::program::Program;
use crate::tally::{Tally, Visits};

/// Launches that differ by more, in cycles or in work, are not alike after all.
const TOLERANCE: f64 = 0.03;

/// Beyond this factor in instructions, one launch says little about another.
const MAX_STRETCH: f64 = 1.5;

/// How many launches may follow one that was simulated. It doubles while the simulated ones agree.
const FIRST_ALLOWANCE: u32 = 8;
const MAX_ALLOWANCE: u32 = 256;

/// When there are so many, all are forgotten.
const MAX_PRECEDENTS: usize = 512;

/// A launch that was simulated, wholly or in part.
pub(crate) struct Precedent {
    /// Keeps its address from becoming another's.
    pub program: Arc<Program>,
    pub counters: Counters,
    pub tally: Tally,
    pub costs: Costs,
    /// The cost of all that it executed.
    pub work: f64,
}

impl Precedent {
    /// Whether it can stand for a launch of so many instructions of warps.
    pub fn can_stretch_to(&self, instructions: f64) -> bool {
        let ratio = instructions / self.counters.warp_instructions as f64;
        (1.0 / MAX_STRETCH..=MAX_STRETCH).contains(&ratio)
    }
}

struct Entry {
    precedent: Arc<Precedent>,
    allowance: u32,
    uses: u32,
}

/// By the address of the program, and the likeness of the launch.
#[derive(Default)]
pub(crate) struct Precedents(FxHashMap<(usize, u64), Entry>);

fn key(program: &Arc<Program>, likeness: u64) -> (usize, u64) {
    (Arc::as_ptr(program).addr(), likeness)
}

fn is_near_one(ratio: f64) -> bool {
    (ratio - 1.0).abs() <= TOLERANCE
}

impl Precedents {
    /// The one that a launch is to follow, unless it is time to simulate another.
    pub fn take_turn(&mut self, program: &Arc<Program>, likeness: u64) -> Option<Arc<Precedent>> {
        let entry = self.0.get_mut(&key(program, likeness)).filter(|it| it.uses < it.allowance)?;
        entry.uses += 1;
        Some(entry.precedent.clone())
    }

    /// The work of a launch that followed one, as a multiple of that one's. If they turn out to
    /// differ, the next is simulated.
    pub fn compare(&mut self, precedent: &Precedent, likeness: u64, executed: &[Visits]) -> f64 {
        let ratio =
            if precedent.work > 0.0 { precedent.costs.of(executed) / precedent.work } else { 1.0 };
        if let Some(entry) = self.0.get_mut(&key(&precedent.program, likeness))
            && !is_near_one(ratio)
        {
            entry.allowance = 0;
        }
        ratio
    }

    /// With warm caches, a first launch finds in them what no later one will, and is not followed.
    pub fn add(&mut self, precedent: Precedent, likeness: u64, was_cold: bool) {
        let key = key(&precedent.program, likeness);
        let agrees = |it: &Entry| {
            is_near_one(precedent.counters.cycles as f64 / it.precedent.counters.cycles as f64)
        };
        let allowance = match self.0.get(&key) {
            Some(earlier) if agrees(earlier) => {
                (2 * earlier.allowance).clamp(FIRST_ALLOWANCE, MAX_ALLOWANCE)
            }
            None if was_cold => FIRST_ALLOWANCE,
            _ => 0,
        };
        if self.0.len() == MAX_PRECEDENTS && !self.0.contains_key(&key) {
            self.0.clear();
        }
        self.0.insert(key, Entry { precedent: Arc::new(precedent), allowance, uses: 0 });
    }
}
