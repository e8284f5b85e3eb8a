//! What is timed, and where the results go.

use crate::choice::{KERNEL, LAUNCHES, PROFILER_API};
use crate::{BadOption, CAPTURE, Choice, Form, Given, Output, Setting};

pub(crate) const TIMING: Setting = Setting {
    name: "timing",
    form: Form::Switch,
    help: "Predict each kernel's time on the GPU; the options below imply it",
};

pub(crate) const FAST_TIMING: Setting = Setting {
    name: "fast-timing",
    form: Form::Switch,
    help: "Simulate a sample of each large launch, and reuse results for repeated ones",
};

pub(crate) const COLD_CACHES: Setting = Setting {
    name: "cold-caches",
    form: Form::Switch,
    help: "Empty the caches before each launch, as Nsight Compute does",
};

pub(crate) const STATS: Setting = Setting {
    name: "stats",
    form: Form::Output,
    help: "Write every counter of each timed launch as JSON",
};

pub(crate) const TRACE: Setting = Setting {
    name: "trace",
    form: Form::Output,
    help: "Write the instruction events of each timed launch",
};

pub(crate) const REPORT: Setting = Setting {
    name: "report",
    form: Form::Output,
    help: "Write an HTML page on the timed launches; a table if FILE is a .csv, a Perfetto trace if .json",
};

pub(crate) const GPGPUSIM_STATS: Setting = Setting {
    name: "gpgpusim-stats",
    form: Form::Switch,
    help: "After each timed launch, print its counters on stdout under GPGPU-Sim's names",
};

/// The options of a run under the timing model.
#[derive(Default)]
pub struct TimingOptions {
    /// Whether the model may extrapolate from a part of the work.
    pub is_sampled: bool,
    /// Whether each launch starts with empty caches.
    pub has_cold_caches: bool,
    /// Which launches are timed.
    pub choice: Choice,
    /// Where statistics go.
    pub stats: Option<Output>,
    /// Whether they leave out the text of source lines, because the PTX may not name files to read.
    pub omits_source_text: bool,
    /// Where instruction events go.
    pub trace: Option<Output>,
    /// Where the report goes.
    pub report: Option<Output>,
    /// Whether counters are printed as GPGPU-Sim prints them.
    pub prints_gpgpusim_stats: bool,
}

impl TimingOptions {
    /// `None` if no option asks for timing.
    pub(crate) fn read(given: &Given) -> Result<Option<TimingOptions>, BadOption> {
        let options = TimingOptions {
            is_sampled: given.is_on(FAST_TIMING)?,
            has_cold_caches: given.is_on(COLD_CACHES)?,
            choice: Choice::read(given)?,
            stats: given.output(STATS)?,
            omits_source_text: false,
            trace: given.output(TRACE)?,
            report: given.output(REPORT)?,
            prints_gpgpusim_stats: given.is_on(GPGPUSIM_STATS)?,
        };
        for (setting, output, other, clash) in [
            (TRACE, &options.trace, &options.stats, "the statistics go to the same file"),
            (REPORT, &options.report, &options.stats, "the statistics go to the same file"),
            (REPORT, &options.report, &options.trace, "the trace goes to the same file"),
        ] {
            if let Some((output, other)) = output.as_ref().zip(other.as_ref())
                && output.path == other.path
                && !output.is_stream()
            {
                return Err(given.refuse(setting, clash));
            }
        }
        if options.is_sampled && options.trace.is_some() {
            let reason = "with --fast-timing it would lack most events; choose launches instead";
            return Err(given.refuse(TRACE, reason));
        }
        Ok(TimingOptions::asked_for_by(given)?.map(|_| options))
    }

    /// The first option that turns timing on, if any does.
    pub fn asked_for_by(given: &Given) -> Result<Option<Setting>, BadOption> {
        let own = [TIMING, FAST_TIMING, COLD_CACHES, STATS, TRACE, REPORT, GPGPUSIM_STATS];
        let choice = [KERNEL, LAUNCHES, PROFILER_API].into_iter().filter(|_| !given.has(CAPTURE));
        for setting in own.into_iter().chain(choice) {
            if given.has(setting) && (setting.form != Form::Switch || given.is_on(setting)?) {
                return Ok(Some(setting));
            }
        }
        Ok(None)
    }
}
