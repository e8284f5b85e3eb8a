//! What a reader must know before trusting a run's figures.

use serde::Serialize;
use warplift_stats::{GpuFacts, Record, Source, Statistics};

/// One reservation about a whole run.
#[derive(Serialize)]
pub(crate) struct Mark {
    pub label: &'static str,
    pub text: String,
}

pub(crate) fn of_run(statistics: &Statistics) -> Vec<Mark> {
    let launches = &statistics.launches;
    let count = |label| launches.iter().filter(|it| of_launch(it) == Some(label)).count();
    let (estimates, sampled, all) = (count(ESTIMATE), count(SAMPLED), launches.len());
    let untimed = statistics.untimed_launches.unwrap_or(0);
    let failed = statistics.failed_launches.unwrap_or(0);
    let marks = [
        (
            !statistics.gpu.is_validated,
            "unvalidated",
            "This GPU was never compared with hardware: its error is unknown.".to_owned(),
        ),
        (
            estimates > 0,
            ESTIMATE,
            format!(
                "Library calls with a time from a formula, marked ~: {estimates} of {all} launches."
            ),
        ),
        (
            sampled > 0,
            SAMPLED,
            format!(
                "Extrapolated from a part of their work, and marked ~: {sampled} of {all} launches."
            ),
        ),
        (
            untimed > 0,
            "partial",
            format!("Launches that were not timed, and are left out: {untimed}."),
        ),
        (
            failed > 0,
            "failed",
            format!("Of those, launches that faulted or were cancelled: {failed}."),
        ),
        (
            statistics.untimed_launches.is_none() && all > 0,
            "cut short",
            "These statistics stop before the program's end.".to_owned(),
        ),
    ];
    let held = marks.into_iter().filter(|(holds, ..)| *holds);
    held.map(|(_, label, text)| Mark { label, text }).collect()
}

const ESTIMATE: &str = "estimate";
const SAMPLED: &str = "sampled";

/// `None` for a launch that was simulated in full.
pub(crate) fn of_launch(record: &Record) -> Option<&'static str> {
    match &record.source {
        Source::Estimate { .. } => Some(ESTIMATE),
        Source::Simulation(_) => record.is_sampled().then_some(SAMPLED),
    }
}

/// A GPU's description, with the settings that changed it.
pub(crate) fn of_gpu(gpu: &GpuFacts) -> String {
    gpu.settings.iter().fold(gpu.description.clone(), |text, it| text + " " + it)
}
