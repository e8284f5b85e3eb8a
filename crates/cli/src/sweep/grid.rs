//! The points of a sweep: every subject, on every GPU, with every combination of values.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::Path;

use clap::ValueHint;
use serde::{Deserialize, Serialize};
use warplift_capture::is_capture;
use warplift_gpu::{DEFAULT_GPU, DescriptionError, Draft};
use warplift_options::{BadOption, GPU, Given, SET, split_settings};

const MAX_POINTS: usize = 10_000;

#[derive(clap::Args)]
#[group(id = "grid")]
pub struct Options {
    /// The GPUs: names from `warplift gpus`, or files; may be repeated
    #[arg(long, value_name = "NAME|FILE,...", value_hint = ValueHint::FilePath)]
    gpu: Vec<String>,
    /// The values to try for one key of the GPU's description; may be repeated
    #[arg(long, value_name = "KEY=VALUE,...")]
    set: Vec<String>,
    /// What `run --capture` has saved
    #[arg(value_name = "CAPTURE", required_unless_present = "command", value_hint = ValueHint::AnyPath)]
    captures: Vec<String>,
    /// A program and its arguments
    #[arg(last = true, value_name = "PROGRAM", conflicts_with = "captures")]
    command: Vec<String>,
}

/// Points are numbered as nested loops would reach them, with the last axis innermost.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub subjects: Vec<Subject>,
    /// If there is none, each subject has the GPU that it would have alone.
    pub gpus: Vec<String>,
    pub axes: Vec<Axis>,
}

/// What is timed.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Capture(String),
    Command(Vec<String>),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub key: String,
    pub values: Vec<String>,
}

pub struct Point<'a> {
    pub subject: &'a Subject,
    pub gpu: Option<&'a str>,
    /// Each key, with its value here.
    pub values: Vec<(&'a str, &'a str)>,
    /// Where it lies along each of [`Grid::dimensions`].
    pub places: Vec<usize>,
}

impl Grid {
    /// Refuses a grid that has a point which could not start.
    pub fn new(options: Options, given: &Given) -> Result<Grid, BadOption> {
        let Options { gpu, set, captures, command } = options;
        let gpu = if gpu.is_empty() { given.texts(GPU)? } else { gpu };
        let set = if set.is_empty() { given.texts(SET)? } else { set };
        if let Some(path) = captures.iter().find(|path| !is_capture(Path::new(path))) {
            return Err(BadOption(format!("{path:?} is not a capture; a program goes after `--`")));
        }
        let commands = (!command.is_empty()).then_some(Subject::Command(command));
        let subjects = captures.into_iter().map(Subject::Capture).chain(commands).collect();
        let gpus = gpu.iter().flat_map(|list| match Path::new(list).is_file() {
            true => vec![list.clone()],
            false => list.split(',').map(str::to_owned).collect(),
        });
        let grid = Grid { subjects, gpus: gpus.collect(), axes: axes(&set)? };
        grid.check_size()?;
        grid.dimensions().iter().try_for_each(Axis::check)?;
        grid.check_descriptions().map(|()| grid)
    }

    pub fn len(&self) -> usize {
        self.sides().fold(1, usize::saturating_mul)
    }

    pub fn point(&self, number: usize) -> Point<'_> {
        let mut stride = self.len();
        let place = |side| {
            stride /= side;
            number / stride % side
        };
        let places: Vec<usize> = self.sides().map(place).collect();
        let values = self.axes.iter().zip(&places[2..]);
        Point {
            subject: &self.subjects[places[0]],
            gpu: self.gpus.get(places[1]).map(String::as_str),
            values: values.map(|(axis, &place)| (&*axis.key, &*axis.values[place])).collect(),
            places,
        }
    }

    /// The subjects and the GPUs as axes of their own, and then the others.
    pub fn dimensions(&self) -> Vec<Axis> {
        let subjects = self.subjects.iter().map(Subject::to_string).collect();
        let named = [("subject", subjects), ("gpu", self.gpus.clone())];
        let named = named.map(|(key, values)| Axis { key: key.to_owned(), values });
        named.into_iter().chain(self.axes.iter().cloned()).collect()
    }

    fn sides(&self) -> impl Iterator<Item = usize> {
        let of_axes = self.axes.iter().map(|axis| axis.values.len());
        [self.subjects.len(), self.gpus.len().max(1)].into_iter().chain(of_axes)
    }

    fn check_size(&self) -> Result<(), BadOption> {
        match self.len() {
            ..=MAX_POINTS => Ok(()),
            _ => Err(BadOption(format!("the grid has more than {MAX_POINTS} points; split it"))),
        }
    }

    fn check_descriptions(&self) -> Result<(), BadOption> {
        (0..self.len() / self.subjects.len()).try_for_each(|number| {
            let point = self.point(number);
            let refuse = |error| BadOption(format!("point {number} ({point}): {error}"));
            point.check_description().map_err(refuse)
        })
    }
}

/// A key that is given twice has the values of both.
fn axes(settings: &[String]) -> Result<Vec<Axis>, BadOption> {
    let mut axes = Vec::<Axis>::new();
    for setting in settings {
        let refuse = || BadOption(format!("--set: expected KEY=VALUE,..., not {setting:?}"));
        let (key, list) = setting.split_once('=').ok_or_else(refuse)?;
        let (key, values) = (key.trim().to_owned(), toml_values(list));
        match axes.iter_mut().find(|axis| axis.key == key) {
            Some(axis) => axis.values.extend(values),
            None => axes.push(Axis { key, values }),
        }
    }
    Ok(axes)
}

/// Splits at each comma that is not inside an array, a table or double quotes.
fn toml_values(list: &str) -> Vec<String> {
    let (mut depth, mut is_quoted, mut is_escaped) = (0u32, false, false);
    let is_separator = |character| {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' if is_quoted => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            '[' | '{' if !is_quoted => depth += 1,
            ']' | '}' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0 && !is_quoted
    };
    list.split(is_separator).map(|value| value.trim().to_owned()).collect()
}

impl Axis {
    fn check(&self) -> Result<(), BadOption> {
        let (key, mut seen) = (&self.key, BTreeSet::new());
        match self.values.iter().find(|value| value.is_empty() || !seen.insert(*value)) {
            Some(value) if value.is_empty() => Err(BadOption(format!("{key}: a value is empty"))),
            Some(value) => Err(BadOption(format!("{key}: {value:?} is given twice"))),
            None => Ok(()),
        }
    }
}

impl Point<'_> {
    /// What `run` would be given with `--set`.
    pub fn settings(&self) -> Vec<String> {
        self.values
            .iter()
            .flat_map(|(key, value)| split_settings(&format!("{key}={value}")))
            .collect()
    }

    fn check_description(&self) -> Result<(), DescriptionError> {
        let mut draft = Draft::open(Path::new(self.gpu.unwrap_or(DEFAULT_GPU)))?;
        self.settings().iter().try_for_each(|setting| draft.set(setting))?;
        draft.finish().map(drop)
    }
}

impl Display for Point<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let named = [self.subject.to_string()].into_iter().chain(self.gpu.map(str::to_owned));
        f.write_str(&named.chain(self.settings()).collect::<Vec<_>>().join(", "))
    }
}

impl Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Subject::Capture(path) => f.write_str(path),
            Subject::Command(words) => f.write_str(&words.join(" ")),
        }
    }
}
