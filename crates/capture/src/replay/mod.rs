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
use warplift_options::FAILED_STATUS;
use warplift_output::say;

use self::memory::Likeness;
pub use self::relocation::Relocation;
pub(crate) use self::tolerance::Float;
use crate::{BadCapture, Capture, Ending, Launch, Listed, Pages, Survey};

/// How many launches that differ are described.
const MAX_DESCRIBED: u64 = 10;

/// Why a launch could not be replayed.
pub type Refusal = Box<dyn std::error::Error>;

/// How a kernel has failed.
pub struct Fault {
    /// As in [`Launch::fault_kind`], if the target can tell.
    pub kind: Option<&'static str>,
    /// What the target says of it.
    pub message: String,
}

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

    /// Runs the launch to its end, and gives its fault if it has one.
    fn run(&mut self, launch: &Launch) -> Result<Option<Fault>, Refusal>;
}

/// What to replay.
#[derive(Serialize, Deserialize)]
pub struct Request {
    /// The capture's folder.
    pub root: PathBuf,
    /// What a report calls it.
    pub name: String,
    /// How many of the launches that it lists are not replayed.
    pub omitted: u64,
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

impl Verdict {
    /// The status of `warplift replay`.
    pub fn status(&self) -> u8 {
        match self {
            Verdict { refused: 1.., .. } => FAILED_STATUS,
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
            (_, Some(Fault { message, .. }), None) => Err(format!("it faults: {message}"))?,
            (_, None, None) => (&mut self.uncompared, None),
            (Ending::Fault(saved), Some(Fault { kind, message }), _) => {
                match launch.fault_kind.as_deref().zip(kind) {
                    Some((saved_kind, kind)) if saved_kind != kind => (
                        &mut self.different,
                        Some(format!(
                            "differs: it faults: {message}\n  It had another fault: {saved}"
                        )),
                    ),
                    _ => (&mut self.faulted_again, None),
                }
            }
            (Ending::Fault(fault), None, _) => (
                &mut self.different,
                Some(format!("differs: it finished, and had faulted: {fault}")),
            ),
            (Ending::Finished, Some(Fault { message, .. }), _) => (
                &mut self.different,
                Some(format!("differs: it had finished, and faults: {message}")),
            ),
            (Ending::Finished, None, Some(tolerance)) => {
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
