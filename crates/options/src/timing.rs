//! What is timed, and where the results go.

use crate::{BadOption, CAPTURE, Choice, Form, Given, Output, Setting};

pub(crate) const TIMING: Setting = Setting {
    name: "timing",
    form: Form::Switch,
    help: "Predict each kernel's time on the GPU; the six options below imply it",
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

/// The options of a run under the timing model.
#[derive(Default)]
pub struct TimingOptions {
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
}

impl TimingOptions {
    /// `None` if no option asks for timing.
    pub(crate) fn read(given: &Given) -> Result<Option<TimingOptions>, BadOption> {
        let options = TimingOptions {
            has_cold_caches: given.is_on(COLD_CACHES)?,
            choice: Choice::read(given)?,
            stats: given.output(STATS)?,
            omits_source_text: false,
            trace: given.output(TRACE)?,
        };
        if let Some((stats, trace)) = options.stats.as_ref().zip(options.trace.as_ref())
            && stats.path == trace.path
            && !stats.is_stream()
        {
            return Err(given.refuse(TRACE, "the statistics go to the same file"));
        }
        let is_implied = options.has_cold_caches
            || (options.choice.is_made() && !given.has(CAPTURE))
            || [STATS, TRACE].into_iter().any(|setting| given.has(setting));
        Ok((given.is_on(TIMING)? || is_implied).then_some(options))
    }
}
