//! Tells threads that poll for ever from threads that poll for a long time.
//!
//! They do so for ever if every thread is at a barrier or in a loop that only a change of memory
//! can end, no memory changes, and the host is waiting for them. Another host thread or process
//! might still step in unseen, so that must also last for some time.

use std::time::{Duration, Instant};

/// How long it must last, and how long if the memory is some that the host can write.
const PATIENCE: Duration = Duration::from_secs(2);
const PATIENCE_WITH_HOST: Duration = Duration::from_secs(15);

/// After so many idle turns, a cluster has seen the last change that any other made.
const CONCLUSIVE_TURNS: u32 = 2;

#[derive(Default)]
pub(crate) struct Stall {
    /// When the first idle turn since any progress ended.
    since: Option<Instant>,
    polls_host: bool,
    waiting_host_threads: usize,
    running_host_functions: usize,
}

/// A cluster's turns in which all its threads only waited.
#[derive(Default)]
pub(crate) struct Idleness {
    since: Option<Instant>,
    turns: u32,
}

impl Stall {
    pub fn is_suspected(&self) -> bool {
        self.since.is_some()
    }

    pub fn note_progress(&mut self) {
        (self.since, self.polls_host) = (None, false);
    }

    pub fn note_poll_of_host(&mut self) {
        self.polls_host = true;
    }

    pub fn count_waiting_host_threads(&mut self, change: isize) {
        self.waiting_host_threads = self.waiting_host_threads.strict_add_signed(change);
        self.note_progress();
    }

    pub fn count_running_host_functions(&mut self, change: isize) {
        self.running_host_functions = self.running_host_functions.strict_add_signed(change);
        self.note_progress();
    }

    pub fn note_idle_turn(&mut self, idleness: &mut Idleness) {
        let since = Some(*self.since.get_or_insert_with(Instant::now));
        let turns = if idleness.since == since { idleness.turns } else { 0 };
        *idleness = Idleness { since, turns: turns.saturating_add(1) };
    }

    pub fn is_final<'a>(&self, mut clusters: impl Iterator<Item = &'a Idleness>) -> bool {
        let patience = if self.polls_host { PATIENCE_WITH_HOST } else { PATIENCE };
        self.waiting_host_threads > 0
            && self.running_host_functions == 0
            && self.since.is_some_and(|since| since.elapsed() > patience)
            && clusters.all(|it| it.since == self.since && it.turns >= CONCLUSIVE_TURNS)
    }
}
