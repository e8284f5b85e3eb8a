//! The CSV file, with a row for each point.

use std::io::{self, Write};

use warplift_output::csv_row;

use super::figures::{Figures, Outcome};
use super::grid::Grid;

type Column = (&'static str, fn(&Figures) -> String);

/// Scripts read these by name, so none may be renamed or removed.
const FIGURES: [Column; 15] = [
    ("launches", |it| it.launches.to_string()),
    ("cycles", |it| it.cycles.to_string()),
    ("seconds", |it| format!("{:.6e}", it.seconds)),
    ("estimated_cycles", |it| it.estimated_cycles.to_string()),
    ("warp_instructions", |it| it.warp_instructions.to_string()),
    ("achieved_occupancy", |it| share(it.occupied_cycles, it.cycles - it.estimated_cycles)),
    ("limited_by", |it| it.limiter().cloned().unwrap_or_default()),
    ("bank_conflicts", |it| it.bank_conflicts.to_string()),
    ("l1_hit_rate", |it| share(it.l1_load_hit_sectors as f64, it.l1_load_sectors)),
    ("l2_hit_rate", |it| share(it.l2_read_hit_sectors as f64, it.l2_read_sectors)),
    ("dram_read_bytes", |it| it.dram_read_bytes.to_string()),
    ("dram_write_bytes", |it| it.dram_write_bytes.to_string()),
    ("is_validated", |it| it.is_validated.to_string()),
    ("is_sampled", |it| it.is_sampled.to_string()),
    ("untimed_launches", |it| {
        if it.is_cut_short { String::new() } else { it.untimed_launches.to_string() }
    }),
];

fn share(part: f64, whole: u64) -> String {
    if whole == 0 { String::new() } else { format!("{:.4}", part / whole as f64) }
}

pub fn write(out: &mut dyn Write, grid: &Grid, outcomes: &[Outcome]) -> io::Result<()> {
    let mut headings = vec!["point", "subject", "gpu"];
    headings.extend(grid.axes.iter().map(|axis| &*axis.key));
    headings.extend(["status"].into_iter().chain(FIGURES.map(|(name, _)| name)).chain(["error"]));
    csv_row(out, headings)?;

    for (number, outcome) in outcomes.iter().enumerate() {
        let (point, figures) = (grid.point(number), outcome.as_ref().ok());
        let gpu = point.gpu.or(figures.map(|figures| &*figures.gpu)).unwrap_or_default();
        let mut cells = vec![number.to_string(), point.subject.to_string(), gpu.to_owned()];
        cells.extend(point.values.iter().map(|&(_, value)| value.to_owned()));
        cells.push(if outcome.is_ok() { "ok" } else { "failed" }.to_owned());
        cells.extend(FIGURES.map(|(_, cell)| figures.map(cell).unwrap_or_default()));
        cells.push(outcome.as_ref().err().cloned().unwrap_or_default());
        csv_row(out, cells)?;
    }
    Ok(())
}
