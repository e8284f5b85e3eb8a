//! What `warplift inspect` found, for people and for programs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::check::{Product, Verdict};
use super::contents::Listed;

/// Rises when a field of the JSON changes its meaning or goes away.
const VERSION: u32 = 1;

#[derive(Serialize)]
pub(super) struct Report {
    version: u32,
    file: String,
    /// How many kernels the file has, chosen or not.
    kernels_in_file: usize,
    kernels: Vec<KernelReport>,
    /// Why kernels fail, the commonest first.
    causes: Vec<Cause>,
    /// What is wrong with the file, or with a whole module in it.
    problems: Vec<String>,
}

#[derive(Serialize)]
struct KernelReport {
    name: String,
    demangled: String,
    can_run: bool,
    problem: Option<String>,
    #[serde(flatten)]
    product: Option<Product>,
}

#[derive(Serialize)]
struct Cause {
    cause: String,
    kernels: usize,
}

impl Report {
    pub(super) fn new<'a>(
        file: &str,
        kernels_in_file: usize,
        verdicts: impl Iterator<Item = (&'a Listed, Verdict)>,
        problems: Vec<String>,
    ) -> Self {
        let mut counts = BTreeMap::new();
        let report = |(kernel, verdict): (&Listed, Verdict)| {
            let (product, problem) = match verdict {
                Ok(product) => (product, None),
                Err(failure) => {
                    *counts.entry(failure.cause).or_default() += 1;
                    (None, Some(failure.message))
                }
            };
            let (name, demangled) = (kernel.name.clone(), kernel.demangled());
            KernelReport { name, demangled, can_run: problem.is_none(), problem, product }
        };
        let kernels = verdicts.map(report).collect();
        let mut causes: Vec<_> =
            counts.into_iter().map(|(cause, kernels)| Cause { cause, kernels }).collect();
        causes.sort_by_key(|cause| Reverse(cause.kernels));
        Self { version: VERSION, file: file.to_owned(), kernels_in_file, kernels, causes, problems }
    }

    /// Whether there are kernels, and nothing stands in the way of any.
    pub(super) fn is_clean(&self) -> bool {
        self.problems.is_empty() && !self.kernels.is_empty() && self.causes.is_empty()
    }

    pub(super) fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }

    pub(super) fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        for KernelReport { demangled, problem, product, .. } in &self.kernels {
            match problem {
                None => writeln!(out, "ok     {demangled}")?,
                Some(problem) => writeln!(out, "fails  {demangled}\n       {}", indent(problem))?,
            }
            if let Some(Product::Listing { listing }) = product {
                writeln!(out, "{listing}")?;
            }
        }
        for problem in &self.problems {
            writeln!(out, "error  {}", indent(problem))?;
        }
        let failed: usize = self.causes.iter().map(|cause| cause.kernels).sum();
        if failed > 1 {
            writeln!(out, "Failures by cause:")?;
            for Cause { cause, kernels } in &self.causes {
                writeln!(out, "{kernels:>6} {cause}")?;
            }
        }
        writeln!(out, "{}: {}", self.file, self.summary(failed))
    }

    fn summary(&self, failed: usize) -> String {
        let (chosen, all) = (self.kernels.len(), self.kernels_in_file);
        let runnable = chosen - failed;
        match all {
            _ if !self.problems.is_empty() => "cannot run as it is".to_owned(),
            0 => "no kernels found".to_owned(),
            _ if chosen == 0 => "no kernel has such a name".to_owned(),
            _ if chosen < all => {
                format!("{runnable} of {chosen} chosen from {all} kernels can run")
            }
            1 => format!("{runnable} of 1 kernel can run"),
            _ => format!("{runnable} of {all} kernels can run"),
        }
    }
}

fn indent(text: &str) -> String {
    text.replace('\n', "\n       ")
}
