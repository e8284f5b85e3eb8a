//! Turns the host's calls into source lines, and adds the text of each line.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use addr2line::gimli::{self, EndianSlice, LittleEndian};
use goblin::elf::Elf;
use memmap2::Mmap;
use warplift_check::{Finding, Frame, Place};
use warplift_ir::is_system_header;

/// How many of the program's own calls are shown, since the innermost is often in a wrapper.
const MAX_CALLS: usize = 3;

/// The most characters of a line that are shown.
const MAX_TEXT: usize = 200;

type DebugInfo = addr2line::Context<EndianSlice<'static, LittleEndian>>;

#[derive(Default)]
pub struct Lines {
    objects: HashMap<PathBuf, Option<DebugInfo>>,
    sources: HashMap<String, String>,
}

impl Lines {
    pub fn fill_in(&mut self, finding: &mut Finding) {
        let of_memory = finding.memory.as_mut().map(|memory| &mut memory.sites);
        for places in [&mut finding.sites].into_iter().chain(of_memory) {
            *places = places.drain(..).flat_map(|place| self.calls(place)).collect();
            let is_readable = |it: &&mut Place| !finding.is_replayed && !it.is_ptx && it.line != 0;
            for place in places.iter_mut().filter(is_readable) {
                place.text = self.text(&place.file, place.line);
            }
        }
    }

    /// One place for each of the innermost calls that the program itself made.
    fn calls(&mut self, mut place: Place) -> Vec<Place> {
        let frames = std::mem::take(&mut place.frames);
        let Some(innermost) = frames.first() else { return vec![place] };
        let lines = frames.iter().flat_map(|frame| self.lines_of(frame).unwrap_or_default());
        let own = lines.filter(|(file, _)| !is_system_header(file)).take(MAX_CALLS);
        let call =
            |(file, line)| Place { what: "called".to_owned(), file, line, ..Place::default() };
        let mut calls: Vec<Place> = own.map(call).collect();
        if calls.is_empty() {
            let text = Some(format!("at address {:#x}", innermost.address));
            calls.push(Place { text, ..call((innermost.object.display().to_string(), 0)) });
        }
        calls[0].what = place.what;
        calls
    }

    /// The line of a call, and then those at which its function was inlined.
    fn lines_of(&mut self, frame: &Frame) -> Option<Vec<(String, u32)>> {
        let known = self.objects.entry(frame.object.clone());
        let info = known.or_insert_with_key(|path| debug_info(path)).as_ref()?;
        let mut frames = info.find_frames(frame.address).skip_all_loads().ok()?;
        let places = std::iter::from_fn(|| frames.next().ok()?).filter_map(|it| it.location);
        Some(places.filter_map(|place| Some((place.file?.to_owned(), place.line?))).collect())
    }

    fn text(&mut self, file: &str, line: u32) -> Option<String> {
        let read = |file: &String| {
            let bytes = Path::new(file).is_file().then(|| fs::read(file).ok()).flatten();
            String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
        };
        let source = self.sources.entry(file.to_owned()).or_insert_with_key(read);
        Some(source.lines().nth(line as usize - 1)?.trim().chars().take(MAX_TEXT).collect())
    }
}

/// The mapping is never undone: it is needed until the command ends.
fn debug_info(path: &Path) -> Option<DebugInfo> {
    // SAFETY: the file is only read. If it is cut short meanwhile, the command dies of SIGBUS.
    let bytes: &[u8] = Box::leak(Box::new(unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?));
    let elf = Elf::parse(bytes).ok()?;
    let section = |id: gimli::SectionId| {
        let mut headers = elf.section_headers.iter();
        let header = headers.find(|it| elf.shdr_strtab.get_at(it.sh_name) == Some(id.name()));
        let contents = header.and_then(|header| bytes.get(header.file_range()?));
        Ok::<_, ()>(EndianSlice::new(contents.unwrap_or_default(), LittleEndian))
    };
    addr2line::Context::from_dwarf(gimli::Dwarf::load(section).ok()?).ok()
}
