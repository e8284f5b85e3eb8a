//! The JSON file, which is whole after every launch, so that no end of the program can spoil it.
//!
//! The list of launches grows, and the kernels' lines after it change with every launch. To write
//! those seldom, a gap of spaces is left before them, into which further launches go.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use warplift_gpu::Gpu;
use warplift_options::{Output, TimingOptions};

use crate::lines::LineSums;
use crate::{Attribution, Omissions, Record, Source, Statistics};

/// What comes between the launches and the kernels, and after those.
const MIDDLE: &[u8] = b"\n],\"kernels\":[";
const END: &[u8] = b"\n]}\n";

/// The statistics of one process.
pub struct StatsFile {
    file: File,
    path: PathBuf,
    /// `None` in a pipe, which gets its tail only when it is closed.
    layout: Option<Layout>,
    sums: LineSums,
    is_empty: bool,
}

/// The sizes of the file's parts, in bytes.
#[derive(Default)]
struct Layout {
    launches: usize,
    gap: usize,
    tail: usize,
    /// Those simulated since the tail was written. Each costs far more than a byte of that.
    instructions: u64,
}

impl StatsFile {
    /// Claims `output`, and writes a document with no launches.
    pub fn create(output: &Output, gpu: &Gpu, options: &TimingOptions) -> io::Result<StatsFile> {
        let mut head = serde_json::to_vec(&Statistics::empty(gpu, options))?;
        head.truncate(head.len() - br#"],"kernels":[]}"#.len());

        let (file, path) = output.claim()?;
        let layout = (!output.is_stream()).then(Layout::default);
        let sums = LineSums::new(!options.omits_source_text);
        let mut stats = StatsFile { file, path, layout, sums, is_empty: true };
        stats.extend(head, 0).map(|()| stats)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds a launch. If that fails, the file keeps the earlier ones.
    pub fn add(&mut self, record: &Record, lines: Option<&Attribution>) -> io::Result<()> {
        lines.into_iter().for_each(|lines| self.sums.add(record, lines));
        let mut text = Vec::from(if self.is_empty { "\n" } else { ",\n" });
        serde_json::to_writer(&mut text, record)?;
        let instructions = match &record.source {
            Source::Simulation(launch) => launch.counters.warp_instructions,
            Source::Estimate { .. } => 0,
        };
        self.extend(text, instructions).map(|()| self.is_empty = false)
    }

    /// Brings the kernels' lines up to date, and ends the document.
    pub fn close(mut self, omissions: Omissions) -> io::Result<()> {
        let (untimed, failed) = (omissions.untimed(), omissions.failed);
        let middle = format!(
            "\n],\"untimed_launches\":{untimed},\"failed_launches\":{failed},\"kernels\":["
        );
        let tail = tail(middle.as_bytes(), &mut self.sums)?;
        match &self.layout {
            Some(layout) => layout.replace_end(&self.file, tail),
            None => self.file.write_all(&tail),
        }
    }

    fn extend(&mut self, mut text: Vec<u8>, instructions: u64) -> io::Result<()> {
        let Some(layout) = &mut self.layout else { return self.file.write_all(&text) };
        let launches = layout.launches + text.len();
        layout.instructions += instructions;
        if text.len() <= layout.gap && layout.instructions < layout.tail as u64 {
            self.file.write_all_at(&text, layout.launches as u64)?;
            (layout.launches, layout.gap) = (launches, layout.gap - text.len());
            return Ok(());
        }
        let tail = tail(MIDDLE, &mut self.sums)?;
        let gap = tail.len() / 2;
        text.resize(text.len() + gap, b' ');
        text.extend(&tail);
        layout.replace_end(&self.file, text)?;
        *layout = Layout { launches, gap, tail: tail.len(), instructions: 0 };
        Ok(())
    }
}

impl Layout {
    /// Writes over the gap and the tail. On a full disk, a tail with no kernels still has room.
    fn replace_end(&self, file: &File, mut text: Vec<u8>) -> io::Result<()> {
        let (start, length) = (self.launches as u64, text.len());
        text.resize(length.max(self.gap + self.tail), b' ');
        if let Err(error) = file.write_all_at(&text, start) {
            file.set_len(start)?;
            return file.write_all_at(&[MIDDLE, END].concat(), start).and(Err(error));
        }
        file.set_len(start + length as u64)
    }
}

fn tail(middle: &[u8], sums: &mut LineSums) -> io::Result<Vec<u8>> {
    let mut text = Vec::from(middle);
    for (index, kernel) in sums.kernels().enumerate() {
        text.extend(if index == 0 { "\n" } else { ",\n" }.bytes());
        serde_json::to_writer(&mut text, &kernel)?;
    }
    text.extend(END);
    Ok(text)
}
