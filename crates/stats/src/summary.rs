//! The table that a timed run ends with.

use std::cmp::Reverse;
use std::fmt::Write;

use rustc_hash::FxHashMap;
use warplift_gpu::Gpu;
use warplift_timing::Limiter;

use crate::record::short_name;
use crate::{Omissions, Record, Source};

/// Kernels past this many share one row.
const MAX_ROWS: usize = 20;

const MAX_NAME_CHARS: usize = 100;

/// The launches so far, summed by kernel.
#[derive(Default)]
pub struct Summary {
    kernels: FxHashMap<String, Row>,
    /// Of the launches under the model, and those of them that it saw.
    instructions: f64,
    simulated_instructions: f64,
}

#[derive(Default)]
struct Row {
    launches: u64,
    cycles: u64,
    seconds: f64,
    /// Occupancy, summed over the cycles.
    occupied_cycles: f64,
    cycles_by_limiter: Vec<(Limiter, u64)>,
    has_estimate: bool,
}

impl Summary {
    /// Counts a timed launch or an estimate.
    pub fn add(&mut self, record: &Record) {
        let row = self.kernels.entry(record.kernel.clone()).or_default();
        row.launches += 1;
        row.seconds += record.seconds;
        match &record.source {
            Source::Estimate { cycles } => {
                row.cycles += cycles;
                row.has_estimate = true;
            }
            Source::Simulation(launch) => {
                let instructions = launch.counters.warp_instructions as f64;
                self.instructions += instructions;
                self.simulated_instructions += launch.simulated_share * instructions;
                let (limiter, cycles) = (launch.counters.limiter, launch.counters.cycles);
                row.cycles += cycles;
                row.occupied_cycles += launch.counters.achieved_occupancy * cycles as f64;
                match row.cycles_by_limiter.iter_mut().find(|(known, _)| *known == limiter) {
                    Some((_, sum)) => *sum += cycles,
                    None => row.cycles_by_limiter.push((limiter, cycles)),
                }
            }
        }
    }

    /// The table, longest kernel first, or `None` if nothing was launched.
    pub fn table(&self, gpu: &Gpu, omissions: Omissions) -> Option<String> {
        let Omissions { unchosen, failed } = omissions;
        if self.kernels.is_empty() {
            let reason = match (unchosen, failed) {
                (0, 0) => return None,
                (_, 0) => format!("the options chose none of {unchosen} launches"),
                _ => "each launch that was chosen faulted or was cancelled".to_owned(),
            };
            return Some(format!("nothing was timed: {reason}"));
        }
        let mut rows: Vec<_> = self.kernels.iter().collect();
        rows.sort_by_key(|&(name, row)| (Reverse(row.cycles), name));
        let (shown, rest) = rows.split_at(rows.len().min(MAX_ROWS));

        let mut lines = vec![HEADINGS.map(String::from)];
        lines.extend(shown.iter().map(|(name, row)| row.cells(short_name(name, MAX_NAME_CHARS))));
        if !rest.is_empty() {
            lines.push(Row::sum(rest).cells(format!("{} more kernels", rest.len())));
        }
        let total = Row::sum(&rows);
        lines.extend((rows.len() > 1).then(|| total.cells("total".to_owned())));

        let mut table = format!("predicted for {}, {}{}", gpu.name, gpu.label(), align(&lines));
        if total.has_estimate {
            table.push_str("\n  ~ marks an estimate for a library's call, or a sum that has one.");
        }
        if self.simulated_instructions < self.instructions {
            let percent = (100.0 * self.simulated_instructions / self.instructions).min(99.9);
            let _ = write!(
                table,
                "\n  This is sampled: {percent:.1}% of the instructions were simulated."
            );
        }
        if unchosen > 0 {
            let _ = write!(table, "\n  Launches that were not timed: {unchosen}.");
        }
        if failed > 0 {
            let _ = write!(
                table,
                "\n  Launches that faulted or were cancelled, and are left out: {failed}."
            );
        }
        Some(table)
    }
}

const HEADINGS: [&str; 6] = ["launches", "time", "cycles", "occupancy", "limited by", "kernel"];

impl Row {
    fn sum(rows: &[(&String, &Row)]) -> Row {
        rows.iter().fold(Row::default(), |sum, (_, row)| Row {
            launches: sum.launches + row.launches,
            cycles: sum.cycles + row.cycles,
            seconds: sum.seconds + row.seconds,
            has_estimate: sum.has_estimate || row.has_estimate,
            ..sum
        })
    }

    fn cells(&self, name: String) -> [String; 6] {
        let mark = if self.has_estimate { "~" } else { "" };
        let (occupancy, limiter) = match self.cycles_by_limiter.iter().max_by_key(|(_, it)| it) {
            Some((limiter, _)) => {
                let percent = 100.0 * self.occupied_cycles / self.cycles as f64;
                (format!("{percent:.0}%"), limiter.to_string())
            }
            None if self.has_estimate => (String::new(), "(estimate)".to_owned()),
            None => Default::default(),
        };
        let (time, cycles) = (duration(self.seconds), self.cycles);
        let launches = self.launches.to_string();
        [launches, format!("{mark}{time}"), format!("{mark}{cycles}"), occupancy, limiter, name]
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.2} us", seconds * 1e6),
        ..1.0 => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

fn align(lines: &[[String; 6]]) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(width);
    let mut text = String::new();
    for [launches, time, cycles, occupancy, limiter, name] in lines {
        let _ = write!(
            text,
            "\n  {launches:>a$}  {time:>b$}  {cycles:>c$}  {occupancy:>d$}  {limiter:<e$}  {name}"
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_do_not_fit_stay_in_the_total_and_estimates_are_marked() {
        let mut summary = Summary::default();
        for number in 1..=22 {
            summary.add(&Record {
                kernel: format!("call{number}"),
                demangled: String::new(),
                launch: 0,
                device: 0,
                stream: 0,
                start_seconds: 0.0,
                end_seconds: 0.0,
                seconds: 1e-4,
                source: Source::Estimate { cycles: number },
            });
        }
        let table = summary.table(&Gpu::h100(), Omissions::default()).unwrap();
        let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        let lines: Vec<_> = table.lines().map(words).collect();
        assert_eq!(lines[2], "1 ~100.00 us ~22 (estimate) call22");
        assert_eq!(lines[22], "2 ~200.00 us ~3 (estimate) 2 more kernels");
        assert_eq!(lines[23], "22 ~2.20 ms ~253 (estimate) total");
    }
}
