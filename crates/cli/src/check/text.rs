//! The report, as people read it.

use std::env;
use std::path::Path;

use warplift_check::{Finding, Place, Severity};
use warplift_output::printable;

use super::Report;

pub(super) fn of(report: &Report, with_notes: bool) -> String {
    let notes = if with_notes { &report.notes[..] } else { &[] };
    let shown = || report.findings.iter().chain(notes);
    let mut lines: Vec<String> = shown().flat_map(finding).collect();

    let places = || {
        let of_memory = shown().filter_map(|it| it.memory.as_ref()).flat_map(|it| &it.sites);
        shown().flat_map(|finding| &finding.sites).chain(of_memory)
    };
    if places().any(|place| place.is_ptx) {
        lines.push(
            "warplift: some lines are of PTX; build with -lineinfo to see the source's".into(),
        );
    }
    if places().any(|place| place.kernel.is_none() && place.line == 0) {
        lines.push(
            "warplift: some of the host's calls have no line; build with -g to see it".into(),
        );
    }

    let mut totals = vec![counted(report.findings.len() as u64, "finding")];
    if !report.notes.is_empty() {
        let hint = if with_notes { "" } else { " (--notes shows them)" };
        totals.push(counted(report.notes.len() as u64, "note") + hint);
    }
    totals.extend((report.suppressed > 0).then(|| format!("{} suppressed", report.suppressed)));
    lines.push(format!("warplift: {}", totals.join(", ")));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn counted(count: u64, noun: &str) -> String {
    match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}

fn finding(finding: &Finding) -> Vec<String> {
    let Finding { kind, severity, summary, count, sites, memory, fix, .. } = finding;
    let grade = if *severity == Severity::Note { "note: " } else { "" };
    let times = if *count > 1 { format!(" ({count} times)") } else { String::new() };
    let mut lines = vec![format!("warplift: {grade}{kind}: {summary}{times}")];
    lines.extend(sites.iter().flat_map(|it| place(it, "  ")));
    if let Some(memory) = memory {
        lines.push(format!("  memory: {} {}", memory.position, memory.object));
        lines.extend(memory.sites.iter().flat_map(|it| place(it, "    ")));
    }
    lines.extend([format!("  fix: {fix}"), String::new()]);
    lines
}

fn place(place: &Place, indent: &str) -> Vec<String> {
    let Place { what, kernel, block, thread, file, line, text, is_ptx, .. } = place;
    let here = env::current_dir().unwrap_or_default();
    let file = Path::new(file).strip_prefix(here).unwrap_or(Path::new(file)).display();
    let mut lines = vec![match (line, is_ptx) {
        (0, _) => format!("{indent}{what} in {file}"),
        (_, true) => format!("{indent}{what} at PTX line {line} of {file}"),
        (_, false) => format!("{indent}{what} at {file}:{line}"),
    }];
    lines.extend(text.iter().map(|text| format!("{indent}  | {text}")));
    if let Some((kernel, [bx, by, bz])) = kernel.as_ref().zip(*block) {
        let thread =
            thread.map(|[x, y, z]| format!("thread ({x}, {y}, {z}) of ")).unwrap_or_default();
        lines.push(format!("{indent}  by {thread}block ({bx}, {by}, {bz}) in {kernel}"));
    }
    lines
}
