//! A finding, as it leaves the checked process and as it is written in a JSON report.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The kinds of bug, with those first that are most often the cause of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// An access outside an allocation, a shared array or a local frame.
    OutOfBounds,
    /// An access at an address that is not a multiple of its size.
    Misaligned,
    /// An access to memory that has been freed, or that may have been.
    UseAfterFree,
    /// A block that is split between two barriers, or a mask that omits a lane.
    Barrier,
    /// Threads that wait or poll for ever.
    Deadlock,
    /// Conflicting accesses that nothing orders.
    Race,
    /// A read of memory that nothing wrote.
    Uninitialized,
    /// An allocation that is not freed.
    Leak,
}

impl Kind {
    /// All of them, each with the name that users see.
    pub const NAMED: [(Kind, &'static str); 8] = [
        (Kind::OutOfBounds, "out-of-bounds"),
        (Kind::Misaligned, "misaligned"),
        (Kind::UseAfterFree, "use-after-free"),
        (Kind::Barrier, "barrier"),
        (Kind::Deadlock, "deadlock"),
        (Kind::Race, "race"),
        (Kind::Uninitialized, "uninitialized"),
        (Kind::Leak, "leak"),
    ];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Kind::NAMED[*self as usize].1)
    }
}

/// Whether a finding fails the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// It does.
    Error,
    /// It breaks a rule, and is most likely meant.
    Note,
}

/// One bug.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// Its kind.
    pub kind: Kind,
    /// Whether it fails the run.
    pub severity: Severity,
    /// What happened, in one of the cases.
    pub summary: String,
    /// How many times it happened.
    pub count: u64,
    /// The code at fault.
    pub sites: Vec<Place>,
    /// The memory concerned.
    pub memory: Option<Memory>,
    /// What usually mends it.
    pub fix: String,
    /// How far apart the threads of a race are. Of repeats, the widest shows the fix for all.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reach: u8,
    /// Whether it is in a replayed launch, whose source files are not read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_replayed: bool,
}

fn is_zero(number: &u8) -> bool {
    *number == 0
}

/// The memory that a finding is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    /// Where the access is in relation to it.
    pub position: String,
    /// What it is.
    pub object: String,
    /// Where it was allocated, and where it was freed.
    pub sites: Vec<Place>,
}

/// Something that was done, and where.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    /// What was done.
    pub what: String,
    /// The kernel, demangled, if a kernel did it.
    pub kernel: Option<String>,
    /// The `blockIdx` of the thread that did it.
    pub block: Option<[u32; 3]>,
    /// Its `threadIdx`.
    pub thread: Option<[u32; 3]>,
    /// The source file, or the name of the PTX.
    pub file: String,
    /// The line, from 1, or 0 if it is not known.
    pub line: u32,
    /// The text of that line.
    pub text: Option<String>,
    /// Whether the line is one of PTX, because there is no line information.
    pub is_ptx: bool,
    /// The host's calls from the innermost, while they have yet to be turned into lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<Frame>,
}

/// A call in the host's code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frame {
    /// The program or library.
    pub object: PathBuf,
    /// An address within the call, as the object's own tables give it.
    pub address: u64,
}
