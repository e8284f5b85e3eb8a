//! Which findings the user wants: by kind, by kernel, and by a file of suppressions.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use regex_lite::Regex;
use warplift_check::{Finding, Kind, Place};

#[derive(clap::Args, Default)]
#[group(id = "choice")]
pub struct Options {
    /// Report only these kinds: out-of-bounds, misaligned, use-after-free, barrier, deadlock,
    /// race, uninitialized, leak
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = kind)]
    kinds: Vec<Kind>,
    /// Report only what involves a kernel whose demangled name matches
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
    /// Leave out what this file lists, as lines of KIND:REGEX
    #[arg(long, value_name = "FILE")]
    pub suppressions: Option<PathBuf>,
}

pub struct Choice<'a> {
    options: &'a Options,
    suppressions: Vec<Suppression>,
}

struct Suppression {
    /// None stands for all.
    kind: Option<Kind>,
    pattern: Regex,
}

fn kind(name: &str) -> Result<Kind> {
    let found = Kind::NAMED.into_iter().find(|&(_, known)| known == name);
    let names = || Kind::NAMED.map(|(_, name)| name).join(", ");
    found.map(|(kind, _)| kind).ok_or_else(|| anyhow!("{name:?} is not one of {}", names()))
}

impl Suppression {
    fn parse(line: &str) -> Result<Suppression> {
        let (name, pattern) = line.split_once(':').context("expected KIND:REGEX")?;
        let kind = Some(name.trim()).filter(|&name| name != "*").map(kind).transpose()?;
        Ok(Suppression { kind, pattern: Regex::new(pattern.trim())? })
    }

    fn read_all(path: &Path) -> Result<Vec<Suppression>> {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
        let lines = (1..).zip(text.lines().map(str::trim));
        let rules = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let parse = |(number, line)| {
            Suppression::parse(line).with_context(|| format!("{}:{number}", path.display()))
        };
        rules.map(parse).collect()
    }

    fn matches(&self, place: &Place) -> bool {
        self.pattern.is_match(&format!("{}:{}", place.file, place.line))
            || place.kernel.as_ref().is_some_and(|kernel| self.pattern.is_match(kernel))
    }
}

impl Choice<'_> {
    pub fn new(options: &Options) -> Result<Choice<'_>> {
        let suppressions =
            options.suppressions.as_deref().map(Suppression::read_all).transpose()?;
        Ok(Choice { options, suppressions: suppressions.unwrap_or_default() })
    }

    pub fn includes(&self, finding: &Finding) -> bool {
        let Options { kinds, kernel, .. } = self.options;
        let mut names = finding.sites.iter().filter_map(|place| place.kernel.as_deref());
        (kinds.is_empty() || kinds.contains(&finding.kind))
            && kernel.as_ref().is_none_or(|kernel| names.any(|name| kernel.is_match(name)))
    }

    pub fn suppresses(&self, finding: &Finding) -> bool {
        self.suppressions.iter().any(|rule| {
            rule.kind.is_none_or(|kind| kind == finding.kind)
                && finding.sites.iter().any(|place| rule.matches(place))
        })
    }
}
