//! The folder of a capture: a marker, a folder for each process, and the pages that they share.

mod files;
mod pages;
mod reader;
mod writer;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use self::pages::PAGE_BYTES;
pub use self::pages::{Digest, Pages};
pub use self::reader::{Capture, Listed, Process};
pub use self::writer::{Claim, Writer};
use crate::Origin;

const FORMAT_VERSION: u32 = 1;

const MARKER: &str = "warplift-capture.json";
const PAGES: &str = "pages";
const PROCESS_PREFIX: &str = "process-";
const JOURNAL: &str = "journal.jsonl";
const LAUNCH_EXTENSION: &str = "launch";

/// The most JSON that a launch, or a journal, may have.
const MAX_JSON_BYTES: u64 = 128 << 20;

/// Why a capture was refused: the file, and the reason.
#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct BadCapture {
    path: PathBuf,
    reason: String,
}

impl BadCapture {
    fn at(path: &Path, reason: impl Display) -> BadCapture {
        BadCapture { path: path.to_owned(), reason: reason.to_string() }
    }

    fn damaged(path: &Path, detail: impl Display) -> BadCapture {
        BadCapture::at(path, format_args!("it is truncated or damaged: {detail}"))
    }
}

#[derive(Serialize, Deserialize)]
struct Marker {
    version: u32,
}

impl Marker {
    /// Fails unless `root` is a capture of a version that we read.
    fn check(root: &Path) -> Result<(), BadCapture> {
        let path = root.join(MARKER);
        let marker = serde_json::from_slice(&files::read(&path, 4096)?);
        match marker.map_err(|error| BadCapture::damaged(&path, error))? {
            Marker { version: FORMAT_VERSION } => Ok(()),
            Marker { version } => Err(BadCapture::at(
                &path,
                format_args!("it has version {version}, and this warplift reads {FORMAT_VERSION}"),
            )),
        }
    }
}

/// One line of a process's journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Start(Origin),
    Launch(Entry),
    /// The process has exited, and every launch that was chosen is above.
    End,
}

/// What became of a launch that was chosen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Its place among all the launches of its process.
    pub number: u64,
    /// The name of the kernel, or of a library's function.
    pub kernel: String,
    /// Why it is not in the capture, if it is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<String>,
}

fn process_folder(root: &Path, process: u32) -> PathBuf {
    root.join(format!("{PROCESS_PREFIX}{process}"))
}

/// The number in the name of a process's folder.
fn process_of(folder: &Path) -> Option<u32> {
    folder.file_name()?.to_str()?.strip_prefix(PROCESS_PREFIX)?.parse().ok()
}

fn launch_file(process_folder: &Path, number: u64) -> PathBuf {
    process_folder.join(format!("{number:06}.{LAUNCH_EXTENSION}"))
}

fn has_marker(folder: &Path) -> bool {
    folder.join(MARKER).symlink_metadata().is_ok()
}

fn is_launch_file(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == LAUNCH_EXTENSION) && !path.is_dir()
}

/// Whether `path` is meant as a capture, or as a process or a launch in one. It may be damaged.
pub fn is_capture(path: &Path) -> bool {
    has_marker(path) || is_launch_file(path) || path.join(JOURNAL).exists()
}
