//! Filling a capture, from any number of processes at once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{
    Entry, FORMAT_VERSION, JOURNAL, Line, MARKER, MAX_JSON_BYTES, Marker, PAGES, Pages, files,
    has_marker, launch_file, process_folder, process_of,
};
use crate::{Launch, Origin};

/// Keeps other runs from emptying a capture.
pub struct Claim(File);

impl Claim {
    /// Makes the folder, or removes what an earlier run captured there. If another run is using
    /// it, this one joins that.
    pub fn afresh(root: &Path) -> io::Result<Claim> {
        let marker = open_marker(root)?;
        if marker.try_lock().is_ok() {
            for part in parts_of(root)? {
                fs::remove_dir_all(part)?;
            }
        }
        marker.lock_shared().map(|()| Claim(marker))
    }

    fn join(root: &Path) -> io::Result<Claim> {
        let claim = Claim(open_marker(root)?);
        claim.0.lock_shared().map(|()| claim)
    }
}

fn open_marker(root: &Path) -> io::Result<File> {
    fs::create_dir_all(root)?;
    // In this order, since another process makes the marker before any part.
    let (parts, path) = (parts_of(root)?, root.join(MARKER));
    if !has_marker(root) {
        if let Some(part) = parts.first() {
            let reason = format!("{} is in the way, and is no part of a capture", part.display());
            return Err(io::Error::other(reason));
        }
        files::write(&path, &serde_json::to_vec(&Marker { version: FORMAT_VERSION })?)?;
    }
    Marker::check(root).map_err(io::Error::other)?;
    File::options().read(true).write(true).open(path)
}

/// What a capture would own in `root`, besides its marker.
fn parts_of(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = root.read_dir()?.map(|it| Ok(it?.path())).collect::<io::Result<_>>()?;
    paths.retain(|path| path.ends_with(PAGES) || process_of(path).is_some());
    Ok(paths)
}

/// One process's part of a capture.
pub struct Writer {
    folder: PathBuf,
    journal: File,
    journal_bytes: AtomicU64,
    _claim: Claim,
}

impl Writer {
    /// Takes the first number that no other process has. Also gives the pages, for it to fill.
    pub fn create(root: &Path, origin: Origin) -> io::Result<(Writer, Pages)> {
        let _claim = Claim::join(root)?;
        fs::create_dir_all(root.join(PAGES))?;
        files::check_is_folder(&root.join(PAGES)).map_err(io::Error::other)?;
        let mut number = 0;
        while let Err(error) = fs::create_dir(process_folder(root, number)) {
            if error.kind() != io::ErrorKind::AlreadyExists {
                return Err(error);
            }
            number += 1;
        }
        let folder = process_folder(root, number);
        let journal = File::options().append(true).create_new(true).open(folder.join(JOURNAL))?;
        let writer = Writer { folder, journal, journal_bytes: AtomicU64::new(0), _claim };
        writer.append(&Line::Start(origin)).map(|()| (writer, Pages::of(root)))
    }

    /// Saves a launch whose pages are stored already.
    pub fn save(&self, launch: &Launch) -> io::Result<()> {
        let (number, kernel) = (launch.number, launch.kernel.clone());
        let refuse = |reason| io::Error::other(format!("launch {number}, {kernel}: {reason}"));
        launch.check().map_err(refuse)?;
        let json = serde_json::to_vec(launch)?;
        if json.len() as u64 > MAX_JSON_BYTES {
            return Err(refuse("it has too many allocations"));
        }
        files::write_compressed(&launch_file(&self.folder, number), &json)?;
        self.append(&Line::Launch(Entry { number, kernel, left_out: None }))
    }

    /// Notes why a launch that was chosen is not in the capture.
    pub fn leave_out(&self, number: u64, kernel: &str, reason: &str) -> io::Result<()> {
        let (kernel, left_out) = (kernel.to_owned(), Some(reason.to_owned()));
        self.append(&Line::Launch(Entry { number, kernel, left_out }))
    }

    /// Marks the journal as whole. It allocates nothing, so that `_exit` can call it.
    pub fn end(&self) -> io::Result<()> {
        const END: &[u8] = b"\"end\"\n";
        if !self.reserve(END) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        (&self.journal).write_all(END)
    }

    fn append(&self, line: &Line) -> io::Result<()> {
        let line = serde_json::to_string(line)? + "\n";
        if !self.reserve(line.as_bytes()) {
            let remedy = "choose fewer launches with --kernel or --launches";
            return Err(io::Error::other(format!("its journal is full; {remedy}")));
        }
        (&self.journal).write_all(line.as_bytes())
    }

    /// Counts a line, and says whether a reader would still take the journal.
    fn reserve(&self, line: &[u8]) -> bool {
        let bytes = line.len() as u64;
        self.journal_bytes.fetch_add(bytes, Relaxed) + bytes <= MAX_JSON_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Capture;

    #[test]
    fn a_journal_stops_while_it_can_still_be_read_and_does_not_look_whole() {
        let root = tempfile::tempdir().unwrap();
        let (warplift, gpu, settings) = Default::default();
        let origin = Origin { warplift, gpu, settings, devices: 1, is_sequential: true };
        let (writer, _) = Writer::create(root.path(), origin).unwrap();
        let name = "k".repeat(MAX_JSON_BYTES as usize / 8);
        (0..7).for_each(|number| writer.leave_out(number, &name, "").unwrap());
        let error = writer.leave_out(7, &name, "").unwrap_err();
        assert!(error.to_string().contains("its journal is full"), "{error}");
        assert!(writer.end().is_err());

        let (_, processes) = Capture::open(root.path()).unwrap();
        assert_eq!((processes[0].entries.len(), processes[0].doubt.is_some()), (7, true));
    }
}
