//! Memory that has no name, which can be mapped twice or by another process.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::process;

use crate::{Error, Result};

/// A zeroed file that costs memory only where it is written, and vanishes with its last user.
pub(crate) fn create(bytes: u64) -> Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"warplift".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: a descriptor that is not negative is new, and no one else's.
    let file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) });
    file.filter(|file| file.set_len(bytes).is_ok()).ok_or(Error::OutOfMemory(bytes))
}

/// Opens again a file of [`create`]'s that the program has a descriptor of, and gives its size.
pub(crate) fn reopen(descriptor: RawFd) -> Result<(File, u64)> {
    let path = format!("/proc/self/fd/{descriptor}");
    let is_ours =
        fs::read_link(&path).is_ok_and(|it| it.as_os_str() == "/memfd:warplift (deleted)");
    let file = is_ours.then(|| File::options().read(true).write(true).open(&path).ok()).flatten();
    let sized = file.and_then(|file| file.metadata().ok().map(|about| (file, about.len())));
    sized.ok_or(Error::InvalidValue("the descriptor is not one that warplift exported"))
}

/// How another process finds such a file. Linux lets only the same user's processes follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct SharedFile {
    process: u32,
    descriptor: i32,
    /// Tells the file from a later one with the same descriptor.
    inode: u64,
}

impl SharedFile {
    pub(crate) fn of(file: &File) -> SharedFile {
        let inode = file.metadata().expect("an open file has metadata").ino();
        SharedFile { process: process::id(), descriptor: file.as_raw_fd(), inode }
    }

    /// Opens it, if it is still there and has at least `bytes`.
    pub(crate) fn open(self, bytes: u64) -> Result<File> {
        if self.process == process::id() {
            return Err(Error::OwnExport);
        }
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        let is_same =
            fs::metadata(&path).is_ok_and(|it| it.ino() == self.inode && it.len() >= bytes);
        let file = is_same.then(|| File::options().read(true).write(true).open(&path).ok());
        file.flatten().ok_or(Error::InvalidValue("the handle is blank, stale or another user's"))
    }
}
