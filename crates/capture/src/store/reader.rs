//! Reading a capture. Every path in it is made from numbers, so none can lead elsewhere.

use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    BadCapture, Entry, JOURNAL, Line, MARKER, MAX_JSON_BYTES, Marker, PAGES, Pages, files,
    has_marker, is_launch_file, launch_file, process_folder, process_of,
};
use crate::{Launch, Origin};

/// A capture that is open for reading.
pub struct Capture {
    root: PathBuf,
    pages: Pages,
}

/// What one process captured.
pub struct Process {
    /// The number in its folder's name.
    pub number: u32,
    /// How it ran.
    pub origin: Origin,
    /// The launches that were chosen, in order.
    pub entries: Vec<Entry>,
    /// Why launches may be missing, unless it is known that none is.
    pub doubt: Option<BadCapture>,
}

/// A launch that a journal lists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    /// The number of its process.
    pub process: u32,
    /// Its line in that process's journal.
    pub entry: Entry,
}

impl Capture {
    /// Opens the capture whose folder is `root`.
    pub fn at(root: &Path) -> Result<Capture, BadCapture> {
        Marker::check(root)?;
        Ok(Capture { root: root.to_owned(), pages: Pages::of(root) })
    }

    /// Opens a capture by its folder, a process's or a launch's file, and lists what that holds.
    pub fn open(path: &Path) -> Result<(Capture, Vec<Process>), BadCapture> {
        path.metadata().map_err(|error| BadCapture::at(path, error))?;
        if has_marker(path) {
            let capture = Capture::at(path)?;
            return capture.processes().map(|processes| (capture, processes));
        }
        let whole = path::absolute(path).map_err(|error| BadCapture::at(path, error))?;
        let (folder, launch) = match is_launch_file(path) {
            true => (whole.parent().unwrap_or(&whole), whole.file_stem()),
            false => (whole.as_path(), None),
        };
        let Some((number, root)) = process_of(folder).zip(folder.parent()) else {
            let reason =
                format!("it is neither a capture, which has a {MARKER}, nor a part of one");
            return Err(BadCapture::at(path, reason));
        };
        let capture = Capture::at(root)?;
        let mut process = capture.process(number)?;
        if let Some(stem) = launch {
            let number = stem.to_str().and_then(|it| it.parse().ok());
            process.entries.retain(|entry| Some(entry.number) == number);
            let doubt = process.doubt.take();
            if process.entries.is_empty() {
                return Err(doubt.unwrap_or(BadCapture::at(path, "its journal does not list it")));
            }
        }
        Ok((capture, vec![process]))
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Its memory and PTX.
    pub fn pages(&self) -> &Pages {
        &self.pages
    }

    /// The file of a launch.
    pub fn path_of(&self, listed: &Listed) -> PathBuf {
        launch_file(&process_folder(&self.root, listed.process), listed.entry.number)
    }

    /// Reads a launch.
    pub fn launch(&self, listed: &Listed) -> Result<Launch, BadCapture> {
        let path = self.path_of(listed);
        let launch = serde_json::from_slice(&files::read_compressed(&path, MAX_JSON_BYTES)?);
        let launch: Launch = launch.map_err(|error| BadCapture::damaged(&path, error))?;
        if (launch.number, &launch.kernel) != (listed.entry.number, &listed.entry.kernel) {
            let journal = path.with_file_name(JOURNAL);
            let detail = format_args!("it is not the launch that {} lists", journal.display());
            return Err(BadCapture::damaged(&path, detail));
        }
        launch.check().map_err(|reason| BadCapture::at(&path, reason)).map(|()| launch)
    }

    /// Reads every file that a launch needs, so that damage is found before anything runs.
    pub fn verify(&mut self, listed: &Listed) -> Result<(), BadCapture> {
        let Launch { module, buffers, .. } = self.launch(listed)?;
        files::check_is_folder(&self.root.join(PAGES))?;
        module.units.iter().try_for_each(|unit| self.pages.verify(unit.text, unit.bytes))?;
        buffers.iter().try_for_each(|buffer| {
            let mut states = [buffer.before].into_iter().chain(buffer.after);
            states.try_for_each(|digest| self.pages.verify(digest, buffer.bytes))
        })
    }

    fn processes(&self) -> Result<Vec<Process>, BadCapture> {
        let names = self.root.read_dir().map_err(|error| BadCapture::at(&self.root, error))?;
        let mut numbers: Vec<u32> = names.filter_map(|it| process_of(&it.ok()?.path())).collect();
        numbers.sort_unstable();
        numbers.into_iter().map(|number| self.process(number)).collect()
    }

    fn process(&self, number: u32) -> Result<Process, BadCapture> {
        let folder = process_folder(&self.root, number);
        files::check_is_folder(&folder)?;
        let path = folder.join(JOURNAL);
        let text = files::read(&path, MAX_JSON_BYTES)?;
        let (mut origin, mut entries, mut is_whole) = (None, Vec::new(), false);
        for (line, position) in text.split_inclusive(|&byte| byte == b'\n').zip(1..) {
            is_whole = false;
            // A full disk may have cut the last line short.
            let Some(line) = line.strip_suffix(b"\n") else { break };
            let refuse = |_| BadCapture::damaged(&path, format_args!("see line {position}"));
            match serde_json::from_slice(line).map_err(refuse)? {
                Line::Start(it) => origin = Some(it),
                Line::Launch(entry) => entries.push(entry),
                Line::End => is_whole = true,
            }
        }
        entries.sort_by_key(|entry| entry.number);
        let origin = origin.ok_or_else(|| BadCapture::damaged(&path, "it has no start"))?;
        let reason = "it is truncated or unfinished: its process was killed, ran out of disk or is \
                      still running. `--launches 0-` takes the launches that it has";
        let doubt = (!is_whole).then(|| BadCapture::at(&path, reason));
        Ok(Process { number, origin, entries, doubt })
    }
}
