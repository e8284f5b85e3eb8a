//! Hands on each finding when it first happens, so that a crash loses none, and counts the repeats.

use rustc_hash::FxHashMap;

use super::act::Anchor;
use super::{Act, Finding, Kind, Memory, Severity};
use crate::order::Tasks;

/// The words of a finding, which are worth making only the first time.
pub(crate) struct Story {
    pub summary: String,
    /// What each of its acts was.
    pub whats: Vec<String>,
    pub memory: Option<Memory>,
    pub fix: &'static str,
}

/// How often something has just happened, and its [`Finding::reach`].
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    pub count: u64,
    pub reach: u8,
}

impl Tally {
    pub fn of(count: u64) -> Tally {
        Tally { count, reach: 0 }
    }
}

pub(crate) struct Log {
    sink: Box<dyn Fn(&Finding) + Send>,
    /// Each with the count that the sink has yet to be told.
    findings: FxHashMap<(Kind, Severity, Vec<Anchor>), Finding>,
}

impl Log {
    pub fn new(sink: Box<dyn Fn(&Finding) + Send>) -> Log {
        Log { sink, findings: FxHashMap::default() }
    }

    pub fn add(
        &mut self,
        (kind, severity): (Kind, Severity),
        acts: &[Act],
        tally: Tally,
        tasks: &Tasks,
        tell: impl FnOnce() -> Story,
    ) {
        let mut anchors: Vec<Anchor> = acts.iter().map(|act| act.anchor(tasks)).collect();
        anchors.sort_unstable();
        let (key, Tally { count, reach }) = ((kind, severity, anchors), tally);
        let untold = match self.findings.get_mut(&key) {
            Some(known) if known.reach >= reach => return known.count += count,
            known => known.map_or(0, |known| known.count),
        };
        let Story { summary, whats, memory, fix } = tell();
        let sites = acts.iter().zip(whats).map(|(act, what)| act.place(what, tasks)).collect();
        let (count, fix) = (untold + count, fix.to_owned());
        let finding = Finding {
            kind,
            severity,
            summary,
            count,
            sites,
            memory,
            fix,
            reach,
            is_replayed: false,
        };
        (self.sink)(&finding);
        self.findings.insert(key, Finding { count: 0, ..finding });
    }

    pub fn error(&mut self, kind: Kind, acts: &[Act], tasks: &Tasks, tell: impl FnOnce() -> Story) {
        self.add((kind, Severity::Error), acts, Tally::of(1), tasks, tell);
    }

    pub fn has(&self, kind: Kind, act: &Act, tasks: &Tasks) -> bool {
        self.findings.contains_key(&(kind, Severity::Error, vec![act.anchor(tasks)]))
    }

    /// Tells the sink of each finding again, with the count of its repeats.
    pub fn flush(&mut self) {
        for finding in self.findings.values_mut().filter(|finding| finding.count > 0) {
            (self.sink)(finding);
            finding.count = 0;
        }
    }
}
