//! The SVG file: each point's time as a bar.
//!
//! The last dimension that varies runs along the bottom, the one before it gives the colours, and
//! each combination of the rest has a panel.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, Write};

use super::figures::Outcome;
use super::grid::{Axis, Grid};

/// Okabe and Ito's, which stay apart under colour blindness.
const COLOURS: [&str; 8] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555"];

const MAX_PANELS: usize = 48;
const PANELS_IN_A_ROW: usize = 2;

const PANEL: [f64; 2] = [480.0, 270.0];
/// The corner and the size of the area that bars stand in, within their panel.
const ORIGIN: [f64; 2] = [64.0, 220.0];
const AREA: [f64; 2] = [400.0, 170.0];
const LINE_HEIGHT: f64 = 18.0;
const CHARACTER_WIDTH: f64 = 7.0;

struct Plot<'a> {
    grid: &'a Grid,
    outcomes: &'a [Outcome],
    dimensions: Vec<Axis>,
    /// Indices into `dimensions`.
    bottom: usize,
    colour: Option<usize>,
    of_panels: Vec<usize>,
}

pub fn write(out: &mut dyn Write, grid: &Grid, outcomes: &[Outcome]) -> io::Result<()> {
    let dimensions = grid.dimensions();
    let mut varying: Vec<_> =
        (0..dimensions.len()).filter(|&it| dimensions[it].values.len() > 1).collect();
    let bottom = varying.pop().unwrap_or(0);
    // Subjects differ too much in length to share a scale.
    let colour = varying.pop_if(|&mut it| it != 0 && dimensions[it].values.len() <= COLOURS.len());
    Plot { grid, outcomes, dimensions, bottom, colour, of_panels: varying }.write(out)
}

impl Plot<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut panels = BTreeMap::<Vec<usize>, Vec<usize>>::new();
        for number in 0..self.grid.len() {
            let places = self.grid.point(number).places;
            let panel = self.of_panels.iter().map(|&dimension| places[dimension]).collect();
            panels.entry(panel).or_default().push(number);
        }
        let (notes, shown) = (self.notes(panels.len()), panels.len().min(MAX_PANELS));
        let colours = self.colour.map_or(0, |it| self.dimensions[it].values.len());
        let top = LINE_HEIGHT * (2 + notes.len() + colours) as f64;
        let width = PANEL[0] * shown.min(PANELS_IN_A_ROW) as f64;
        let height = top + PANEL[1] * shown.div_ceil(PANELS_IN_A_ROW) as f64;
        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>"#
        )?;
        self.write_heading(out, width, &notes)?;
        for (index, points) in panels.values().take(shown).enumerate() {
            let x = PANEL[0] * (index % PANELS_IN_A_ROW) as f64;
            let y = top + PANEL[1] * (index / PANELS_IN_A_ROW) as f64;
            writeln!(out, r#"<g transform="translate({x} {y})">"#)?;
            self.write_panel(out, points)?;
            writeln!(out, "</g>")?;
        }
        writeln!(out, "</svg>")
    }

    fn notes(&self, panels: usize) -> Vec<&'static str> {
        let figures = || self.outcomes.iter().flatten();
        let notes = [
            (
                figures().any(|it| !it.is_validated),
                "Not all of these GPUs are validated on hardware.",
            ),
            (figures().any(|it| it.estimated_cycles > 0), "Library calls are estimated."),
            (figures().any(|it| it.is_sampled), "Launches are sampled."),
            (
                figures().any(|it| it.untimed_launches > 0),
                "Launches that were not timed are left out.",
            ),
            (
                figures().any(|it| it.is_cut_short),
                "Some statistics stop before their program's end.",
            ),
            (self.outcomes.iter().any(Result::is_err), "× marks a point that failed."),
            (panels > MAX_PANELS, "Only the first panels are drawn. The table has every point."),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }

    /// The title, the notes and the meaning of the colours.
    fn write_heading(&self, out: &mut dyn Write, width: f64, notes: &[&str]) -> io::Result<()> {
        let fixed = (0..self.dimensions.len()).filter(|&it| self.dimensions[it].values.len() == 1);
        let fixed = self.describe(fixed, 0);
        let title = format!("Predicted time{}{fixed}", if fixed.is_empty() { "" } else { ": " });
        let mut rows = (1..).map(|row| 4.0 + LINE_HEIGHT * f64::from(row));
        for (line, y) in [&*title].iter().chain(notes).zip(&mut rows) {
            let style = if *line == title { r#"font-weight="bold""# } else { r#"fill="dimgray""# };
            writeln!(out, r#"<text x="12" y="{y}" {style}>{}</text>"#, Text::within(line, width))?;
        }
        let Some(dimension) = self.colour else { return Ok(()) };
        for ((place, colour), y) in
            (0..self.dimensions[dimension].values.len()).zip(COLOURS).zip(rows)
        {
            let name = self.name(dimension, place);
            writeln!(out, r#"<path d="M12 {y}v-10h10v10z" fill="{colour}"/>"#)?;
            writeln!(out, r#"<text x="28" y="{y}">{}</text>"#, Text::within(&name, width - 28.0))?;
        }
        Ok(())
    }

    fn write_panel(&self, out: &mut dyn Write, points: &[usize]) -> io::Result<()> {
        let title = self.describe(self.of_panels.iter().copied(), points[0]);
        let title = Text::within(&title, PANEL[0] - 12.0);
        writeln!(out, r#"<text x="12" y="16" font-weight="bold">{title}</text>"#)?;
        let scale = self.scale(points[0]);
        scale.write(out)?;
        self.write_bottom(out)?;

        let group_width = AREA[0] / self.dimensions[self.bottom].values.len() as f64;
        let colours = self.colour.map_or(1, |it| self.dimensions[it].values.len());
        let width = 0.8 * group_width / colours as f64;
        for &number in points {
            let point = self.grid.point(number);
            let colour = self.colour.map_or(0, |it| point.places[it]);
            let group = ORIGIN[0] + group_width * (point.places[self.bottom] as f64 + 0.1);
            let (x, fill) = (group + width * colour as f64, COLOURS[colour]);
            match &self.outcomes[number] {
                Ok(figures) => {
                    let height = scale.height(figures.seconds);
                    let y = ORIGIN[1] - height;
                    let tip = format!("{point}: {} cycles", figures.cycles);
                    writeln!(
                        out,
                        r#"<rect x="{x:.2}" y="{y:.2}" width="{width:.2}" height="{height:.2}" fill="{fill}"><title>{}</title></rect>"#,
                        Text::whole(&tip)
                    )?;
                }
                Err(reason) => {
                    let (x, y, tip) =
                        (x + width / 2.0, ORIGIN[1] - 4.0, format!("{point}: {reason}"));
                    writeln!(
                        out,
                        r#"<text x="{x:.2}" y="{y}" fill="{fill}" font-size="18" text-anchor="middle">×<title>{}</title></text>"#,
                        Text::whole(&tip)
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Labels as many of the groups as there is room for.
    fn write_bottom(&self, out: &mut dyn Write) -> io::Result<()> {
        let Axis { key, values } = &self.dimensions[self.bottom];
        let group_width = AREA[0] / values.len() as f64;
        let longest = values.iter().map(|value| value.chars().count()).max().unwrap_or(0);
        let step = (CHARACTER_WIDTH * (longest.min(10) + 1) as f64 / group_width).ceil();
        let mut label = |x: f64, line: f64, text: Text| {
            let (x, y) = (ORIGIN[0] + x, ORIGIN[1] + LINE_HEIGHT * line);
            writeln!(out, r#"<text x="{x:.2}" y="{y}" text-anchor="middle">{text}</text>"#)
        };
        for (place, value) in values.iter().enumerate().step_by(step as usize) {
            label(
                group_width * (place as f64 + 0.5),
                1.0,
                Text::within(value, group_width * step),
            )?;
        }
        label(AREA[0] / 2.0, 2.0, Text::within(key, AREA[0]))
    }

    /// One for all the panels of a point's subject, so that they can be compared by eye.
    fn scale(&self, point: usize) -> Scale {
        let is_by_subject = self.of_panels.contains(&0);
        let alike = self.grid.len() / if is_by_subject { self.grid.subjects.len() } else { 1 };
        let outcomes = &self.outcomes[point / alike * alike..][..alike];
        Scale::up_to(outcomes.iter().flatten().map(|it| it.seconds).fold(1e-9, f64::max))
    }

    /// Where a point lies along some dimensions.
    fn describe(&self, dimensions: impl Iterator<Item = usize>, point: usize) -> String {
        let places = self.grid.point(point).places;
        dimensions.map(|it| self.name(it, places[it])).collect::<Vec<_>>().join(", ")
    }

    fn name(&self, dimension: usize, place: usize) -> String {
        let Axis { key, values } = &self.dimensions[dimension];
        let is_setting = dimension >= self.dimensions.len() - self.grid.axes.len();
        if is_setting { format!("{key}={}", values[place]) } else { values[place].clone() }
    }
}

/// An axis of time that starts at zero, and has a rule at each of a few round values.
struct Scale {
    unit: (&'static str, f64),
    /// In that unit.
    step: f64,
    steps: u32,
}

impl Scale {
    fn up_to(seconds: f64) -> Scale {
        let units = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)];
        let unit = units.into_iter().find(|&(_, size)| seconds >= size).unwrap_or(("ns", 1e-9));
        let most = seconds / unit.1;
        let decade = 10f64.powf((most / 5.0).log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * decade);
        let step = steps.find(|step| most <= 5.0 * step).unwrap_or(10.0 * decade);
        Scale { unit, step, steps: (most / step).ceil() as u32 }
    }

    fn height(&self, seconds: f64) -> f64 {
        AREA[1] * seconds / (self.unit.1 * self.step * f64::from(self.steps))
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let ((unit, size), decimals) = (self.unit, usize::from(self.step < 1.0));
        for value in (0..=self.steps).map(|rule| self.step * f64::from(rule)) {
            let (x, y, width) = (ORIGIN[0], ORIGIN[1] - self.height(value * size), AREA[0]);
            writeln!(
                out,
                r#"<path d="M{x} {y:.2}h{width}" stroke="gainsboro"/><text x="{x}" y="{y:.2}" dx="-6" dy="4" text-anchor="end">{value:.decimals$} {unit}</text>"#
            )?;
        }
        Ok(())
    }
}

/// The user's text, as the content of an element.
struct Text<'a> {
    text: &'a str,
    max_characters: usize,
}

impl Text<'_> {
    fn whole(text: &str) -> Text<'_> {
        Text { text, max_characters: usize::MAX }
    }

    fn within(text: &str, width: f64) -> Text<'_> {
        Text { text, max_characters: (width / CHARACTER_WIDTH) as usize }
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, character) in self.text.chars().enumerate() {
            match character {
                _ if index == self.max_characters => return f.write_str("…"),
                '<' => f.write_str("&lt;"),
                '>' => f.write_str("&gt;"),
                '&' => f.write_str("&amp;"),
                // XML has no way to write most of these.
                '\0'..' ' | '\u{fffe}' | '\u{ffff}' => f.write_str(" "),
                _ => character.fmt(f),
            }?;
        }
        Ok(())
    }
}
