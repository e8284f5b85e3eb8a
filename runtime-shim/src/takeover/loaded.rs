//! The program and the libraries that the dynamic loader has mapped.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::slice;

use goblin::elf::Elf;
use warplift_fatbin::MappedFile;

/// What is loaded at one moment.
#[derive(Default)]
pub(super) struct Snapshot {
    pub(super) objects: Vec<LoadedObject>,
    /// How many objects the process has unloaded so far.
    pub(super) unloads: u64,
}

impl Snapshot {
    pub(super) fn take() -> Self {
        unsafe extern "C" fn add(
            info: *mut libc::dl_phdr_info,
            _: usize,
            snapshot: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader passes a valid description, and the pointer that `take` gave it.
            let (info, snapshot) = unsafe { (&*info, &mut *snapshot.cast::<Snapshot>()) };
            snapshot.unloads = info.dlpi_subs;
            // SAFETY: the object stays loaded during the callback.
            snapshot.objects.push(unsafe { LoadedObject::new(info) });
            0
        }

        let mut snapshot = Self::default();
        // SAFETY: `add` expects a `Snapshot`, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut snapshot).cast()) };
        snapshot
    }
}

pub(super) struct LoadedObject {
    path: PathBuf,
    base: usize,
    segments: Vec<Range<usize>>,
    program_headers: Vec<u8>,
}

impl LoadedObject {
    /// # Safety
    ///
    /// `info` must describe an object that is loaded.
    unsafe fn new(info: &libc::dl_phdr_info) -> Self {
        // SAFETY: a loaded object has a name, and `dlpi_phnum` headers with no padding in them.
        let (name, headers, header_bytes) = unsafe {
            let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let bytes = slice::from_raw_parts(info.dlpi_phdr.cast::<u8>(), size_of_val(headers));
            (CStr::from_ptr(info.dlpi_name), headers, bytes)
        };
        // The loader gives the program itself no name.
        let name = if name.is_empty() { c"/proc/self/exe" } else { name };
        let base = info.dlpi_addr as usize;
        let segments =
            headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
                let start = base.wrapping_add(header.p_vaddr as usize);
                start..start + header.p_memsz as usize
            });
        Self {
            path: OsStr::from_bytes(name.to_bytes()).into(),
            base,
            segments: segments.collect(),
            program_headers: header_bytes.to_vec(),
        }
    }

    /// What the loader added to the addresses in the file.
    pub(super) fn base(&self) -> usize {
        self.base
    }

    pub(super) fn contains(&self, address: usize) -> bool {
        self.segments.iter().any(|segment| segment.contains(&address))
    }

    pub(super) fn stem(&self) -> String {
        stem_of(&self.path)
    }

    /// Whether one of the folders around it has this name.
    pub(super) fn is_under(&self, folder: &str) -> bool {
        self.path.iter().any(|name| name == folder)
    }

    /// The path as a user knows it.
    pub(super) fn display_path(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or_else(|_| self.path.clone())
    }

    /// The object's file, unless it has none or another file has taken its name.
    pub(super) fn open(&self) -> Option<MappedFile> {
        let file = MappedFile::open(&self.path).ok()?;
        let headers = file.get(Elf::parse_header(&file).ok()?.e_phoff as usize..)?;
        headers.starts_with(&self.program_headers).then_some(file)
    }
}

/// A library's name without its version, or the hash that Python's wheels put after a `-`.
pub(super) fn stem_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split(['.', '-']).next().unwrap_or_default().to_owned()
}
