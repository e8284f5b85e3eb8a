//! Numbers launches, and chooses those that are timed or captured.

use rustc_hash::FxHashMap;
use warplift_options::Choice;
use warplift_stats::name_matches;

#[derive(Default)]
pub(crate) struct Selection {
    pub is_profiling: bool,
    /// The number of the next launch.
    pub launches: u64,
    /// Those that passed every test but the one of their number.
    candidates: u64,
    matches: FxHashMap<String, bool>,
}

impl Selection {
    /// Counts a launch of `kernel`, and gives its number if it is chosen.
    pub fn choose(&mut self, choice: &Choice, kernel: &str) -> Option<u64> {
        let number = self.launches;
        self.launches += 1;
        if choice.follows_profiler_api && !self.is_profiling {
            return None;
        }
        if let Some(pattern) = &choice.kernel {
            let matches = || name_matches(kernel, pattern);
            self.matches.entry(kernel.to_owned()).or_insert_with(matches).then_some(())?;
        }
        let candidate = self.candidates;
        self.candidates += 1;
        choice.launches.as_ref().is_none_or(|it| it.contains(candidate)).then_some(number)
    }
}
