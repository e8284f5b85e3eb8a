//! `warplift check`: runs a program with the checker on, and reports what its processes found.

mod choice;
mod lines;
mod text;

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use warplift_check::{Finding, Place, Severity};
use warplift_options::{FINDINGS_FILE, Given, TimingOptions};

use self::choice::Choice;
use self::lines::Lines;
use crate::files;
use crate::run::{self, Ending};

/// What takes the place of status 0 if there are findings.
const FOUND_STATUS: u8 = 1;

const REPORT_VERSION: u32 = 1;

#[derive(clap::Args, Default)]
pub struct Options {
    /// Also write the report to this file, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    choice: choice::Options,
    /// Print the notes too: races that store one value, and memory that a library keeps
    #[arg(long)]
    notes: bool,
}

#[derive(Serialize)]
struct Report {
    version: u32,
    findings: Vec<Finding>,
    notes: Vec<Finding>,
    /// How many more a suppressions file matched.
    suppressed: usize,
}

pub fn run(options: &Options, words: &[OsString], given: Given) -> Result<ExitCode> {
    if let Some(setting) = TimingOptions::asked_for_by(&given)? {
        bail!(given.refuse(setting, "it asks for timing, and a checked run cannot be timed"));
    }
    let choice = Choice::new(&options.choice)?;
    let mut inputs = run::inputs(&words[0], &warplift_options::Options::read(&given)?);
    inputs.extend(options.choice.suppressions.clone());
    options.json.iter().try_for_each(|json| files::check_output(json, &inputs))?;
    let found = tempfile::Builder::new().prefix("warplift-check-").tempfile();
    let found = found.context("cannot create a temporary file; TMPDIR moves it")?;

    let variable = (FINDINGS_FILE, path::absolute(found.path())?.into());
    let ending = run::execute(words, given, Some(variable))?;
    if let Ending::NotStarted(status) = ending {
        return Ok(status.into());
    }
    let report = Report::new(&io::read_to_string(found)?, &choice)?;
    // Each form is written even if the other cannot be.
    let told = io::stderr().write_all(text::of(&report, options.notes).as_bytes());
    if let Some(json) = &options.json {
        let text = serde_json::to_string_pretty(&report)?;
        files::write_result(Some(json), &inputs, |out| writeln!(out, "{text}"))?;
    }
    told?;
    Ok(match ending.pass_on() {
        0 if !report.findings.is_empty() => FOUND_STATUS.into(),
        status => status.into(),
    })
}

impl Report {
    /// From the processes' lines of JSON. Those about the same source lines become one.
    fn new(records: &str, choice: &Choice) -> Result<Report> {
        let (mut lines, mut folded) = (Lines::default(), BTreeMap::new());
        for (position, record) in records.lines().enumerate() {
            let mut finding: Finding =
                serde_json::from_str(record).context("a finding is garbled")?;
            lines.fill_in(&mut finding);
            match folded.entry((finding.kind, finding.severity, identity(&finding))) {
                Entry::Vacant(entry) => _ = entry.insert((position, finding)),
                Entry::Occupied(mut entry) => {
                    let known = &mut entry.get_mut().1;
                    let count = known.count + finding.count;
                    if finding.reach > known.reach {
                        *known = finding;
                    }
                    known.count = count;
                }
            }
        }
        let mut all: Vec<_> = folded.into_values().filter(|(_, it)| choice.includes(it)).collect();
        all.sort_by_key(|(position, finding)| (finding.kind, *position));
        let suppressed = all.extract_if(.., |(_, finding)| choice.suppresses(finding)).count();
        let all = all.into_iter().map(|(_, finding)| Finding { reach: 0, ..finding });
        let (findings, notes) = all.partition(|finding| finding.severity == Severity::Error);
        Ok(Report { version: REPORT_VERSION, findings, notes, suppressed })
    }
}

/// What the repeats of a finding have in common.
///
/// An unrolled loop has many lines of PTX for one of the source. Without line information, those
/// count as one that do the same to the same memory.
fn identity(finding: &Finding) -> Vec<String> {
    let of_place = |place: &Place| {
        let Place { kernel, file, line, text, .. } = place;
        format!("{kernel:?} {file} {line} {text:?}")
    };
    let of_site = |place: &Place| match (&finding.memory, &place.text) {
        (Some(memory), Some(text)) if place.is_ptx => {
            let opcode = text.split(' ').find(|word| !word.starts_with('@'));
            let origin = memory.sites.first().map(of_place);
            format!("{:?} {opcode:?} {} {origin:?}", place.kernel, memory.object)
        }
        _ => of_place(place),
    };
    let mut sites: Vec<String> = finding.sites.iter().map(of_site).collect();
    sites.sort_unstable();
    sites
}
