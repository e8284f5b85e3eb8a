//! Which launches are timed, captured or replayed.

use std::ops::Range;
use std::str::FromStr;

use regex_lite::Regex;

use crate::{BadOption, Form, Given, Setting};

pub(crate) const KERNEL: Setting = Setting {
    name: "kernel",
    form: Form::Text("REGEX"),
    help: "Time or capture only kernels whose name, mangled or not, has a match",
};

pub(crate) const LAUNCHES: Setting = Setting {
    name: "launches",
    form: Form::Text("RANGE"),
    help: "Time or capture only these launches, counted from 0: 3, 2-5, 2- or 0,4-6",
};

/// The option that lets the program choose what is timed.
pub const PROFILER_API: Setting = Setting {
    name: "profiler-api",
    form: Form::Switch,
    help: "Time or capture only launches between cudaProfilerStart and cudaProfilerStop",
};

/// The tests that a launch must pass.
#[derive(Default)]
pub struct Choice {
    /// What its kernel's name must match.
    pub kernel: Option<Regex>,
    /// Which to take, of the launches that pass the other two tests.
    pub launches: Option<Numbers>,
    /// Whether the program must have asked to have it profiled.
    pub follows_profiler_api: bool,
}

impl Choice {
    pub(crate) fn read(given: &Given) -> Result<Choice, BadOption> {
        Ok(Choice {
            kernel: given.parse(KERNEL, Regex::new)?,
            launches: given.parse(LAUNCHES, str::parse)?,
            follows_profiler_api: given.is_on(PROFILER_API)?,
        })
    }

    /// Reads it for a command that chooses for itself, and hides it from the run that follows.
    pub fn take(given: &mut Given) -> Result<Choice, BadOption> {
        let choice = Choice::read(given)?;
        [KERNEL, LAUNCHES, PROFILER_API].into_iter().for_each(|setting| given.withhold(setting));
        Ok(choice)
    }

    /// Whether it has any test at all.
    pub fn is_made(&self) -> bool {
        self.kernel.is_some() || self.launches.is_some() || self.follows_profiler_api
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
