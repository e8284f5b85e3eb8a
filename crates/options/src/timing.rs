//! What is timed, and where the results go.

use std::ops::Range;
use std::str::FromStr;

use regex_lite::Regex;

use crate::{BadOption, Form, Given, Output, Setting};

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

pub(crate) const KERNEL: Setting = Setting {
    name: "kernel",
    form: Form::Text("REGEX"),
    help: "Time only kernels whose name, mangled or not, has a match",
};

pub(crate) const LAUNCHES: Setting = Setting {
    name: "launches",
    form: Form::Text("RANGE"),
    help: "Time only these launches, counted from 0: 3, 2-5, 2- or 0,4-6",
};

/// The option that lets the program choose what is timed.
pub const PROFILER_API: Setting = Setting {
    name: "profiler-api",
    form: Form::Switch,
    help: "Time only launches between cudaProfilerStart and cudaProfilerStop",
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
    /// What a timed kernel's name must match.
    pub kernel: Option<Regex>,
    /// Which to time, of the launches that pass the other two tests.
    pub launches: Option<Numbers>,
    /// Whether only launches that the program asks to have profiled are timed.
    pub follows_profiler_api: bool,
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
            kernel: given.parse(KERNEL, Regex::new)?,
            launches: given.parse(LAUNCHES, str::parse)?,
            follows_profiler_api: given.is_on(PROFILER_API)?,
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
            || options.follows_profiler_api
            || [KERNEL, LAUNCHES, STATS, TRACE].into_iter().any(|setting| given.has(setting));
        Ok((given.is_on(TIMING)? || is_implied).then_some(options))
    }
}

/// Whole numbers, written as ranges with commas between.
#[derive(Debug)]
pub struct Numbers(Vec<Range<u64>>);

impl Numbers {
    /// Whether `number` is among them.
    pub fn contains(&self, number: u64) -> bool {
        self.0.iter().any(|range| range.contains(&number))
    }
}

impl FromStr for Numbers {
    type Err = String;

    fn from_str(text: &str) -> Result<Numbers, String> {
        let read = |part: &str| match range(part.trim()) {
            Some(range) if range.is_empty() => Err(format!("{part:?} holds no launch")),
            Some(range) => Ok(range),
            None => Err(format!("expected a range such as 3, 2-5, 2- or 2..6, not {part:?}")),
        };
        text.split(',').map(read).collect::<Result<_, _>>().map(Numbers)
    }
}

fn range(text: &str) -> Option<Range<u64>> {
    let (start, end, is_inclusive) = match (text.split_once(".."), text.split_once('-')) {
        (Some(("", end)), _) => ("0", end, false),
        (Some((start, end)), _) => (start, end, false),
        (None, Some((start, end))) => (start, end, true),
        (None, None) => (text, text, true),
    };
    let end = match end {
        "" => u64::MAX,
        end => end.parse::<u64>().ok()?.saturating_add(is_inclusive.into()),
    };
    Some(start.parse().ok()?..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dash_includes_its_end_and_two_dots_do_not() {
        for (text, expected) in [
            ("3", &[3][..]),
            ("2-4", &[2, 3, 4]),
            ("2..4", &[2, 3]),
            ("..2", &[0, 1]),
            ("5-", &[5, 6]),
            ("0, 5..", &[0, 5, 6]),
        ] {
            let numbers: Numbers = text.parse().unwrap();
            assert_eq!((0..7).filter(|&n| numbers.contains(n)).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn an_empty_or_malformed_range_is_refused() {
        for text in ["", "-1", "4-2", "2..2", "1,", "a", "1-2-3", "1.5", "99999999999999999999"] {
            assert!(text.parse::<Numbers>().is_err(), "{text:?} was accepted");
        }
    }
}
