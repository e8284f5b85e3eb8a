//! Each kernel's lines of PTX and of source, summed over its launches.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use warplift_ir::Program;
use warplift_timing::LineCounters;

use crate::Record;

/// A larger file is not quoted, and a longer line is cut.
const MAX_SOURCE_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARS: usize = 400;

/// The lines of all kernels with one name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelLines {
    /// The name in the PTX.
    pub kernel: String,
    /// How many launches are summed here. A crash may have left the last few out.
    pub launches: u64,
    /// In order of file and line. Code that was built without `-lineinfo` has none.
    pub sources: Vec<SourceLine>,
    /// Those that ran, in the order of the PTX.
    pub lines: Vec<PtxLine>,
}

/// A line that PTX was compiled from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    /// The path that the compiler was given.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// What the file had there during the run, if it could be read.
    pub text: Option<String>,
}

/// An instruction of the PTX.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PtxLine {
    /// From 1.
    pub line: u32,
    /// With single spaces.
    pub text: String,
    /// An index into [`KernelLines::sources`].
    pub source: Option<usize>,
    /// How often a warp ran it.
    pub executions: u64,
    /// Its share of the launches' cycles, by the time that warps spent issuing it or waiting to.
    pub cycles: f64,
    /// The passes over shared memory that its conflicts add.
    pub bank_conflicts: u64,
    /// The sectors of global memory that it touches.
    pub sectors: u64,
    /// Those that would have done, had its lanes' bytes been side by side.
    pub needed_sectors: u64,
}

/// The lines of one launch.
#[derive(Clone)]
pub struct Attribution {
    /// What their locations refer to.
    pub program: Arc<dyn Program>,
    /// In any order.
    pub lines: Vec<LineCounters>,
}

/// The sums so far.
pub(crate) struct LineSums {
    kernels: BTreeMap<String, Kernel>,
    /// The lines of each source file, unless none is to be read.
    files: Option<FxHashMap<String, Vec<String>>>,
}

#[derive(Default)]
struct Kernel {
    launches: u64,
    /// The text tells apart kernels of one name in different modules.
    lines: BTreeMap<(u32, u32, String), (PtxLine, Option<Place>)>,
}

type Place = (String, u32);

impl LineSums {
    pub fn new(quotes_sources: bool) -> LineSums {
        LineSums { kernels: BTreeMap::new(), files: quotes_sources.then(FxHashMap::default) }
    }

    pub fn add(&mut self, record: &Record, Attribution { program, lines }: &Attribution) {
        let kernel = self.kernels.entry(record.kernel.clone()).or_default();
        kernel.launches += 1;
        let warp_cycles: u64 = lines.iter().map(|line| line.warp_cycles).sum();
        let scale = record.cycles() as f64 / warp_cycles.max(1) as f64;
        for &LineCounters { location, executions, warp_cycles, accesses } in lines {
            let key = (location.unit, location.line, program.line_text(location));
            let (sum, _) = kernel.lines.entry(key).or_insert_with_key(|(_, line, text)| {
                let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
                let files = &program.module().source_files;
                let source = location.source.filter(|source| source.line != 0);
                let place = source.and_then(|it| Some((files.get(&it.file)?.clone(), it.line)));
                (PtxLine { line: *line, text, ..PtxLine::default() }, place)
            });
            sum.executions += executions;
            sum.cycles += warp_cycles as f64 * scale;
            sum.bank_conflicts += accesses.bank_conflicts;
            sum.sectors += accesses.sectors;
            sum.needed_sectors += accesses.needed_sectors;
        }
    }

    pub fn kernels(&mut self) -> impl Iterator<Item = KernelLines> {
        self.kernels.iter().map(|(name, kernel)| {
            let mut places: Vec<&Place> = kernel.lines.values().flat_map(|it| &it.1).collect();
            places.sort_unstable();
            places.dedup();
            let line = |(line, place): &(PtxLine, Option<Place>)| PtxLine {
                source: place.as_ref().and_then(|place| places.binary_search(&place).ok()),
                ..line.clone()
            };
            let source = |&&(ref file, line): &&Place| {
                let files = self.files.as_mut();
                let lines = files.map(|it| it.entry(file.clone()).or_insert_with(|| read(file)));
                let text = lines.and_then(|lines| lines.get(line as usize - 1).cloned());
                SourceLine { file: file.clone(), line, text }
            };
            KernelLines {
                kernel: name.clone(),
                launches: kernel.launches,
                sources: places.iter().map(source).collect(),
                lines: kernel.lines.values().map(line).collect(),
            }
        })
    }
}

/// The PTX may name anything, and reading a pipe or a device might never end.
fn read(path: &str) -> Vec<String> {
    let is_plain = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= MAX_SOURCE_BYTES);
    let bytes = is_plain.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
    let abridge = |line: &str| line.trim_end().chars().take(MAX_LINE_CHARS).collect();
    String::from_utf8_lossy(&bytes).lines().map(abridge).collect()
}
