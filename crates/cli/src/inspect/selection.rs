//! Which of a file's kernels are checked.

use std::num::NonZeroUsize;

use clap::Args;
use regex_lite::Regex;
use twox_hash::XxHash64;
use warplift_stats::name_matches;

use super::contents::Listed;

#[derive(Args)]
pub(super) struct Selection {
    /// Take only the kernels whose name, mangled or not, has a match
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
    /// Take only N of the kernels, chosen at random
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// Decides the sample
    #[arg(long, default_value_t = 0, requires = "sample")]
    seed: u64,
}

impl Selection {
    /// Keeps the chosen kernels, in their order.
    pub fn narrow(&self, kernels: &mut Vec<Listed>) {
        if let Some(regex) = &self.kernel {
            kernels.retain(|it| name_matches(&it.name, regex));
        }
        if let Some(count) = self.sample {
            // A hash, unlike a generator of random numbers, gives every release the same sample.
            let mut positions: Vec<u64> = (0..kernels.len() as u64).collect();
            positions.sort_by_cached_key(|at| XxHash64::oneshot(self.seed, &at.to_le_bytes()));
            let mut is_chosen = vec![false; kernels.len()];
            positions.iter().take(count.get()).for_each(|&at| is_chosen[at as usize] = true);
            let mut is_chosen = is_chosen.into_iter();
            kernels.retain(|_| is_chosen.next() == Some(true));
        }
    }
}
