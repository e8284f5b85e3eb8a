//! The shared libraries that this program carries, and their unpacking.

use std::fs::{self, DirBuilder, File};
use std::hash::Hasher;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, path};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use twox_hash::XxHash64;
use warplift_fatbin::MappedFile;

const DRIVER: &str = "libcuda.so.1";
const DRIVER_LINK: &str = "libcuda.so";

/// Where each library goes, and its contents. The empty cudarts lie apart from the folder that
/// goes on `LD_LIBRARY_PATH`, where a linker would take them for NVIDIA's.
static LIBRARIES: [(&str, &[u8]); 3] = [
    (DRIVER, warplift_embed::cdylib_of!(warplift_runtime_shim)),
    ("cudart/libcudart.so.12", include_bytes!(concat!(env!("OUT_DIR"), "/libcudart.so.12"))),
    ("cudart/libcudart.so.13", include_bytes!(concat!(env!("OUT_DIR"), "/libcudart.so.13"))),
];

/// What programs look for themselves.
static OTHER_FILES: [(&str, &[u8]); 2] = [
    ("libnvidia-ml.so.1", include_bytes!(concat!(env!("OUT_DIR"), "/libnvidia-ml.so.1"))),
    ("python/sitecustomize.py", include_bytes!("clients/sitecustomize.py")),
];

fn files() -> impl Iterator<Item = &'static (&'static str, &'static [u8])> {
    LIBRARIES.iter().chain(&OTHER_FILES)
}

/// An intact copy of the libraries, in a folder named for their contents.
pub struct Shim {
    folder: PathBuf,
}

impl Shim {
    /// Finds the copy, and writes whatever part of it is missing or damaged.
    pub fn unpack() -> Result<Self> {
        let name = format!("shim-{:016x}", Self::contents_hash());
        let shim = Self { folder: cache_folder()?.join(name) };
        if !shim.is_intact() {
            shim.repair().with_context(|| {
                format!("cannot write to {}; XDG_CACHE_HOME moves it", shim.folder.display())
            })?;
        }
        Ok(shim)
    }

    /// Tells this build of warplift from any other.
    pub fn contents_hash() -> u64 {
        let mut hasher = XxHash64::default();
        files().for_each(|(_, bytes)| hasher.write(bytes));
        hasher.finish()
    }

    /// The folder in which `libcuda.so` and `libcuda.so.1` are found.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The library that holds all the code.
    pub fn driver(&self) -> PathBuf {
        self.folder.join(DRIVER)
    }

    /// The folder for `PYTHONPATH`.
    pub fn python_folder(&self) -> PathBuf {
        self.folder.join("python")
    }

    /// Whether `path` is that folder of this or any other build of warplift.
    pub fn is_python_folder(path: &Path) -> bool {
        let mut folders = path.iter().rev();
        folders.next().is_some_and(|name| name == "python")
            && folders.next().is_some_and(|name| name.as_bytes().starts_with(b"shim-"))
    }

    /// What to preload, in order.
    pub fn libraries(&self) -> impl Iterator<Item = PathBuf> {
        LIBRARIES.iter().map(|(name, _)| self.folder.join(name))
    }

    /// Whether `path` is a library of this or any other build of warplift.
    pub fn is_library(path: &Path) -> bool {
        let mut folders = path.iter().rev().skip(1).take(2);
        LIBRARIES.iter().any(|(name, _)| path.ends_with(name))
            && folders.any(|folder| folder.as_bytes().starts_with(b"shim-"))
    }

    fn is_intact(&self) -> bool {
        self.has_link() && files().all(|(name, bytes)| self.holds(name, bytes))
    }

    fn holds(&self, name: &str, bytes: &[u8]) -> bool {
        MappedFile::open(&self.folder.join(name)).is_ok_and(|file| *file == *bytes)
    }

    fn has_link(&self) -> bool {
        self.folder.join(DRIVER_LINK).read_link().is_ok_and(|target| target == Path::new(DRIVER))
    }

    /// Each file appears whole, by a rename. The lock keeps a second run from replacing a good
    /// file, which a running program could then load a second time.
    fn repair(&self) -> io::Result<()> {
        fs::create_dir_all(self.folder.join("cudart"))?;
        fs::create_dir_all(self.python_folder())?;
        let lock = File::create(self.folder.join("lock"))?;
        lock.lock()?;
        for (name, bytes) in files().filter(|(name, bytes)| !self.holds(name, bytes)) {
            let mut file = NamedTempFile::new_in(&self.folder)?;
            file.write_all(bytes)?;
            // Programs that drop their privileges must still be able to load it.
            file.as_file().set_permissions(lock.metadata()?.permissions())?;
            file.persist(self.folder.join(name))?;
        }
        if !self.has_link() {
            let link = tempfile::Builder::new().make_in(&self.folder, |at| symlink(DRIVER, at))?;
            link.persist(self.folder.join(DRIVER_LINK))?;
        }
        Ok(())
    }
}

/// The user's cache, or a private temporary folder if the loader could not be told that path.
pub fn cache_folder() -> Result<PathBuf> {
    if let Some(cache) = dirs::cache_dir().filter(|cache| suits_the_loader(cache)) {
        return Ok(cache.join("warplift"));
    }
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let folder = path::absolute(env::temp_dir().join(format!("warplift-{user}")))?;
    let remedy = "set XDG_CACHE_HOME to a folder whose path has no space, ':', ';' or '$'";
    ensure!(suits_the_loader(&folder), "LD_PRELOAD cannot hold {}; {remedy}", folder.display());

    let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    let metadata = created
        .and_then(|()| folder.symlink_metadata())
        .with_context(|| format!("cannot create {}; {remedy}", folder.display()))?;
    let is_private = metadata.is_dir() && metadata.uid() == user && metadata.mode() & 0o022 == 0;
    ensure!(is_private, "other users can change {}; {remedy}", folder.display());
    Ok(folder)
}

/// The loader splits its lists at the first three, expands the last, and has no way to quote.
fn suits_the_loader(path: &Path) -> bool {
    path.is_absolute() && !path.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte))
}
