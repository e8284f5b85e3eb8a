//! The JSON file, which is whole after every launch, so that no end of the program can spoil it.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use warplift_gpu::{Attribute, Gpu};
use warplift_options::{Output, TimingOptions};

use crate::{Record, demangle};

const FORMAT_VERSION: u32 = 1;

/// What closes the list and the document. Each record is written over it, and ends with it.
const TAIL: &[u8] = b"\n]}\n";

#[derive(Serialize)]
struct Head<'a> {
    version: u32,
    gpu: GpuFacts<'a>,
    has_cold_caches: bool,
    launches: [(); 0],
}

#[derive(Serialize)]
struct GpuFacts<'a> {
    name: &'a str,
    description: &'a str,
    settings: &'a [String],
    is_validated: bool,
    clock_khz: u32,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    record: &'a Record<'a>,
    demangled: String,
}

/// The statistics of one process.
pub struct StatsFile {
    file: File,
    path: PathBuf,
    /// Where the tail starts. `None` in a pipe, which gets its tail only when it is closed.
    end: Option<u64>,
    is_empty: bool,
}

impl StatsFile {
    /// Claims `output`, and writes a document with no launches.
    pub fn create(output: &Output, gpu: &Gpu, options: &TimingOptions) -> io::Result<StatsFile> {
        let facts = GpuFacts {
            name: &gpu.name,
            description: &gpu.provenance.source,
            settings: &gpu.provenance.settings,
            is_validated: gpu.provenance.is_validated,
            clock_khz: gpu.limit(Attribute::ClockRate),
        };
        let has_cold_caches = options.has_cold_caches;
        let head = Head { version: FORMAT_VERSION, gpu: facts, has_cold_caches, launches: [] };
        let mut text = serde_json::to_vec(&head)?;
        text.truncate(text.len() - b"]}".len());

        let (file, path) = output.claim()?;
        let end = (!output.is_stream()).then_some(0);
        let mut stats = StatsFile { file, path, end, is_empty: true };
        stats.extend(text).map(|()| stats)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds a launch. If that fails, the file is left as it was.
    pub fn add(&mut self, record: &Record) -> io::Result<()> {
        let mut text = Vec::from(if self.is_empty { "\n" } else { ",\n" });
        serde_json::to_writer(&mut text, &Line { record, demangled: demangle(record.kernel) })?;
        self.extend(text).map(|()| self.is_empty = false)
    }

    /// Ends the document, if it is in a pipe.
    pub fn close(mut self) -> io::Result<()> {
        if self.end.is_none() { self.file.write_all(TAIL) } else { Ok(()) }
    }

    fn extend(&mut self, mut text: Vec<u8>) -> io::Result<()> {
        let Some(end) = &mut self.end else { return self.file.write_all(&text) };
        let added = text.len() as u64;
        text.extend(TAIL);
        if let Err(error) = self.file.write_all_at(&text, *end) {
            self.file.set_len(*end)?;
            return self.file.write_all_at(TAIL, *end).and(Err(error));
        }
        *end += added;
        Ok(())
    }
}
