//! Runs saved launches, each from its own saved memory, and judges what they leave.

mod memory;
mod relocation;
mod tolerance;
mod wording;

use std::fmt;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use warplift_ir::Program;

use self::memory::Likeness;
pub use self::relocation::Relocation;
pub(crate) use self::tolerance::Float;
use crate::{BadCapture, Capture, Ending, Launch, Listed, Pages, Survey};

/// How many launches that differ are described.
const MAX_DESCRIBED: u64 = 10;

/// Why a launch could not be replayed.
pub type Refusal = Box<dyn std::error::Error>;

/// Something that runs launches: warplift, or a GPU.
pub trait Target {
    /// Loads a launch's code, and makes its buffers usable at their addresses, with any contents.
    fn prepare(&mut self, launch: &Launch, pages: &Pages) -> Result<(), Refusal>;

    /// The code that was prepared last.
    fn program(&self) -> &dyn Program;

    /// What is not at its saved address for this launch, if anything.
    fn relocation(&self) -> Option<&Relocation> {
        None
    }

    /// Reads part of a buffer.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Refusal>;

    /// Writes part of a buffer.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Refusal>;

    /// Runs the launch to its end.
    fn run(&mut self, launch: &Launch) -> Result<Ending, Refusal>;
}

/// What to replay.
#[derive(Serialize, Deserialize)]
pub struct Request {
    /// The capture's folder.
    pub root: PathBuf,
    /// Its launches that are wanted, in order, each with what messages call its kernel.
    pub launches: Vec<(Listed, String)>,
    /// The relative error that an `f32` may have, or `None` to compare nothing.
    pub tolerance: Option<f64>,
}

/// What became of the launches.
#[derive(Default)]
pub struct Verdict {
    identical: u64,
    within_tolerance: u64,
    faulted_again: u64,
    uncompared: u64,
    different: u64,
    refused: u64,
}

/// Replays launches, says on stderr which differ or cannot run, and ends with a count on stdout.
pub fn replay(request: &Request, target: &mut dyn Target) -> Result<Verdict, BadCapture> {
    let (capture, mut verdict) = (Capture::at(&request.root)?, Verdict::default());
    for (listed, kernel) in &request.launches {
        let launch = capture.launch(listed)?;
        let say = |news: &dyn fmt::Display| {
            let path = capture.path_of(listed);
            say(&format!("launch {}, {kernel}, {news}\n  in {}", launch.number, path.display()));
        };
        for caveat in &launch.caveats {
            say(&format_args!("may not repeat: {caveat}"));
        }
        match verdict.add(&launch, capture.pages(), target, request.tolerance) {
            Ok(Some(difference)) if verdict.different <= MAX_DESCRIBED => say(&difference),
            Ok(_) => {}
            Err(refusal) => {
                verdict.refused += 1;
                say(&format_args!("cannot be replayed: {refusal}"));
            }
        }
    }
    // The status says the same, if no one is reading.
    let _ = writeln!(io::stdout(), "{verdict}");
    Ok(verdict)
}

/// Text from a capture must not steer the terminal.
fn say(text: &str) {
    let text = text.replace(|it: char| it.is_control() && it != '\n', " ");
    let _ = writeln!(io::stderr(), "warplift: {text}");
}

impl Verdict {
    /// The status of `warplift replay`.
    pub fn status(&self) -> u8 {
        match self {
            Verdict { refused: 1.., .. } => 125,
            Verdict { different: 1.., .. } => 1,
            _ => 0,
        }
    }

    /// Replays one launch and counts it. Says how it differs, if it does.
    fn add(
        &mut self,
        launch: &Launch,
        pages: &Pages,
        target: &mut dyn Target,
        tolerance: Option<f64>,
    ) -> Result<Option<String>, Refusal> {
        target.prepare(launch, pages)?;
        memory::restore(launch, pages, target)?;
        let (count, difference) = match (&launch.ending, target.run(launch)?, tolerance) {
            (_, Ending::Fault(fault), None) => Err(format!("it faults: {fault}"))?,
            (_, Ending::Finished, None) => (&mut self.uncompared, None),
            (Ending::Fault(_), Ending::Fault(_), _) => (&mut self.faulted_again, None),
            (Ending::Fault(fault), Ending::Finished, _) => (
                &mut self.different,
                Some(format!("differs: it finished, and had faulted: {fault}")),
            ),
            (Ending::Finished, Ending::Fault(fault), _) => (
                &mut self.different,
                Some(format!("differs: it had finished, and faults: {fault}")),
            ),
            (Ending::Finished, Ending::Finished, Some(tolerance)) => {
                match memory::compare(launch, pages, target, tolerance)? {
                    Likeness::Identical => (&mut self.identical, None),
                    Likeness::WithinTolerance => (&mut self.within_tolerance, None),
                    Likeness::Different(it) => {
                        (&mut self.different, Some(wording::difference(launch, &it)))
                    }
                }
            }
        };
        *count += 1;
        let survey = || Survey::of_kernel(target.program(), &launch.kernel);
        Ok(difference.map(|text| text + &wording::likely_causes(&survey())))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let counts = [
            (self.identical, "identical"),
            (self.within_tolerance, "within tolerance"),
            (self.faulted_again, "faulted as when captured"),
            (self.uncompared, "not compared"),
            (self.different, "different"),
            (self.refused, "not replayed"),
        ];
        let total: u64 = counts.iter().map(|(count, _)| count).sum();
        let parts =
            counts.iter().filter(|it| it.0 > 0).map(|(count, how)| format!("{count} {how}"));
        let noun = if total == 1 { "launch" } else { "launches" };
        write!(out, "{total} {noun}: {}", parts.collect::<Vec<_>>().join(", "))
    }
}
