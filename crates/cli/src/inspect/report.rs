//! What `warplift inspect` found, for people and for programs.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

/// Rises when a field of the JSON changes its meaning or goes away.
const VERSION: u32 = 1;

#[derive(Serialize)]
pub(super) struct Report {
    version: u32,
    file: String,
    kernels: Vec<KernelReport>,
    /// What is wrong with the file, or with a whole module in it.
    problems: Vec<String>,
}

#[derive(Serialize)]
struct KernelReport {
    name: String,
    demangled: String,
    can_run: bool,
    problem: Option<String>,
}

impl Report {
    pub(super) fn new(file: &str) -> Self {
        Self { version: VERSION, file: file.to_owned(), kernels: Vec::new(), problems: Vec::new() }
    }

    pub(super) fn add_kernel(&mut self, name: &str, problem: Option<String>) {
        let (name, demangled) =
            (name.to_owned(), demangle(name).unwrap_or_else(|| name.to_owned()));
        self.kernels.push(KernelReport { name, demangled, can_run: problem.is_none(), problem });
    }

    pub(super) fn add_problem(&mut self, problem: &dyn Display) {
        self.problems.push(problem.to_string());
    }

    pub(super) fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(|kernel| kernel.name.as_str())
    }

    /// Whether there are kernels, and nothing stands in the way of any.
    pub(super) fn is_clean(&self) -> bool {
        self.problems.is_empty()
            && !self.kernels.is_empty()
            && self.runnable() == self.kernels.len()
    }

    fn runnable(&self) -> usize {
        self.kernels.iter().filter(|kernel| kernel.can_run).count()
    }

    pub(super) fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }

    pub(super) fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        for KernelReport { demangled, problem, .. } in &self.kernels {
            match problem {
                None => writeln!(out, "ok     {demangled}")?,
                Some(problem) => writeln!(out, "fails  {demangled}\n       {}", indent(problem))?,
            }
        }
        for problem in &self.problems {
            writeln!(out, "error  {}", indent(problem))?;
        }
        let (file, runnable) = (&self.file, self.runnable());
        match self.kernels.len() {
            0 => writeln!(out, "{file}: no kernels found"),
            _ if !self.problems.is_empty() => writeln!(out, "{file}: cannot run as it is"),
            1 => writeln!(out, "{file}: {runnable} of 1 kernel can run"),
            all => writeln!(out, "{file}: {runnable} of {all} kernels can run"),
        }
    }
}

fn indent(text: &str) -> String {
    text.replace('\n', "\n       ")
}

fn demangle(name: &str) -> Option<String> {
    // Without the prefix, a C name such as `f` would be read as the type `float`.
    let symbol = Some(name).filter(|name| name.starts_with("_Z"))?;
    cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()
}
