//! Tables for a spreadsheet. Each row says which run and GPU it is from, so that tables can be joined.

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::Value;
use warplift_output::csv_row;
use warplift_stats::demangle;

use crate::{Run, fields, marks};

const RUN_COLUMNS: [&str; 6] =
    ["run", "gpu", "is_validated", "has_cold_caches", "untimed_launches", "failed_launches"];
const LAUNCH_COLUMNS: [&str; 7] =
    ["kernel", "demangled", "launch", "device", "stream", "start_seconds", "end_seconds"];
/// These go before the other results, and are there even if no launch has them.
const MAIN_RESULTS: [&str; 4] = ["source", "simulated_share", "seconds", "cycles"];
const LINE_COLUMNS: [&str; 14] = [
    "kernel",
    "demangled",
    "launches",
    "is_sampled",
    "file",
    "source_line",
    "source_text",
    "ptx_line",
    "ptx_text",
    "executions",
    "cycles",
    "bank_conflicts",
    "sectors",
    "needed_sectors",
];

fn run_cells(Run { name, statistics }: &Run) -> [String; RUN_COLUMNS.len()] {
    let count = |count: Option<u64>| count.map(|it| it.to_string()).unwrap_or_default();
    [
        name.clone(),
        marks::of_gpu(&statistics.gpu),
        statistics.gpu.is_validated.to_string(),
        statistics.has_cold_caches.to_string(),
        count(statistics.untimed_launches),
        count(statistics.failed_launches),
    ]
}

/// A counter that a launch lacks is empty, not zero.
pub(crate) fn write_launches(runs: &[Run], out: &mut dyn Write) -> io::Result<()> {
    let names = fields::names(runs.iter().flat_map(|run| &run.statistics.launches));
    let others = names.iter().map(String::as_str).filter(|name| !MAIN_RESULTS.contains(name));
    let names: Vec<_> = MAIN_RESULTS.into_iter().chain(others).collect();
    csv_row(out, [&RUN_COLUMNS[..], &LAUNCH_COLUMNS, &names].concat())?;
    for run in runs {
        for record in &run.statistics.launches {
            let launch = [
                record.kernel.clone(),
                record.demangled.clone(),
                record.launch.to_string(),
                record.device.to_string(),
                record.stream.to_string(),
                Value::from(record.start_seconds).to_string(),
                Value::from(record.end_seconds).to_string(),
            ];
            let mut results = fields::results(record);
            let results = names.iter().map(|&name| match results.remove(name) {
                Some(Value::String(text)) => text,
                value => value.map(|it| it.to_string()).unwrap_or_default(),
            });
            csv_row(out, run_cells(run).into_iter().chain(launch).chain(results))?;
        }
    }
    Ok(())
}

pub(crate) fn write_lines(runs: &[Run], out: &mut dyn Write) -> io::Result<()> {
    csv_row(out, [&RUN_COLUMNS[..], &LINE_COLUMNS].concat())?;
    for run in runs {
        let mut is_sampled = HashMap::<&str, bool>::new();
        for record in &run.statistics.launches {
            *is_sampled.entry(&record.kernel).or_default() |= record.is_sampled();
        }
        for kernel in &run.statistics.kernels {
            let demangled = demangle(&kernel.kernel);
            for line in &kernel.lines {
                let source = line.source.and_then(|index| kernel.sources.get(index));
                let cells: [String; LINE_COLUMNS.len()] = [
                    kernel.kernel.clone(),
                    demangled.clone(),
                    kernel.launches.to_string(),
                    (is_sampled.get(kernel.kernel.as_str()) == Some(&true)).to_string(),
                    source.map(|it| it.file.clone()).unwrap_or_default(),
                    source.map(|it| it.line.to_string()).unwrap_or_default(),
                    source.and_then(|it| it.text.clone()).unwrap_or_default(),
                    line.line.to_string(),
                    line.text.clone(),
                    line.executions.to_string(),
                    line.cycles.to_string(),
                    line.bank_conflicts.to_string(),
                    line.sectors.to_string(),
                    line.needed_sectors.to_string(),
                ];
                csv_row(out, run_cells(run).into_iter().chain(cells))?;
            }
        }
    }
    Ok(())
}
