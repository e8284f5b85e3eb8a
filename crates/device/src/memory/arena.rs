//! The reserved address range that all device memory lies in, and the budget for backing it.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, slice};

use warplift_lower::{MemoryMap, PAGE_BYTES};

use super::host;
use crate::{DeviceId, Error, Result};

/// Above AddressSanitizer's shadow and below its heap. An H100's driver grants it too.
const BASE: u64 = 0x2000_0000_0000;

const READ_WRITE: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;
const PRIVATE: libc::c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// The unit in which the host maps memory, and takes it back.
pub(super) const HOST_PAGE_BYTES: u64 = 4096;

/// What is never handed out, as a driver keeps some of a GPU's memory for itself.
const KEPT_BACK_BYTES: u64 = 256 << 20;

/// Address space that is always readable and writable, and costs memory only where it is touched.
pub(super) struct Arena {
    usable: Range<u64>,
    /// What each device's kernels may touch.
    pub maps: Vec<Arc<MemoryMap>>,
    /// The most that one device holds.
    pub device_capacity: u64,
    capacity: u64,
    used: AtomicU64,
}

impl Arena {
    pub fn reserve(usable_bytes: u64, devices: u8, device_bytes: u64) -> Result<Arena> {
        // Generated code may touch a little either side of a valid page, hence the margins.
        let bytes = usable_bytes + 3 * PAGE_BYTES;
        let hint = (BASE - PAGE_BYTES) as *mut libc::c_void;
        // SAFETY: without MAP_FIXED, a new mapping replaces nothing.
        let start = unsafe { libc::mmap(hint, bytes as usize, READ_WRITE, PRIVATE, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Error::HostRefused(format!(
                "cannot reserve {} GiB of address space for device memory: {}; remove any \
                 `ulimit -v`, and do not set vm.overcommit_memory to 2",
                usable_bytes >> 30,
                io::Error::last_os_error()
            )));
        }
        let mapping = start as u64..start as u64 + bytes;
        advise(&mapping, libc::MADV_HUGEPAGE);
        advise(&mapping, libc::MADV_DONTDUMP);
        let first = mapping.start.next_multiple_of(PAGE_BYTES) + PAGE_BYTES;
        let usable = first..first + usable_bytes;
        let total_bytes = device_bytes.saturating_mul(devices.into()).min(host::bytes_available());
        Ok(Arena {
            maps: (0..devices).map(|_| Arc::new(MemoryMap::new(usable.clone()))).collect(),
            usable,
            device_capacity: device_bytes.saturating_sub(KEPT_BACK_BYTES),
            capacity: total_bytes - KEPT_BACK_BYTES.min(total_bytes / 2),
            used: AtomicU64::new(0),
        })
    }

    pub fn range(&self) -> Range<u64> {
        self.usable.clone()
    }

    pub fn map(&self, device: DeviceId) -> &Arc<MemoryMap> {
        &self.maps[device.index()]
    }

    pub fn free_bytes(&self) -> u64 {
        self.capacity - self.used.load(Ordering::Relaxed)
    }

    /// Counts `bytes` as used. Linux would grant more than it has, and kill the process later.
    pub fn charge(&self, bytes: u64) -> Result<()> {
        let add = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= self.capacity);
        let charged = self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
        charged.map(drop).map_err(|_| Error::OutOfMemory(bytes))
    }

    pub fn refund(&self, bytes: u64) {
        self.used.fetch_sub(bytes, Ordering::Relaxed);
    }

    /// Puts a file from some offset on, or else fresh private memory, behind some pages.
    pub fn back_with(&self, pages: &Range<u64>, file: Option<(&File, u64)>) -> Result<()> {
        assert!(self.range().start <= pages.start && pages.end <= self.range().end);
        let (flags, descriptor, offset) = match file {
            Some((file, offset)) => (libc::MAP_SHARED, file.as_raw_fd(), offset.cast_signed()),
            None => (PRIVATE, -1, 0),
        };
        let (start, bytes) = (pages.start as *mut libc::c_void, pages.end - pages.start);
        // SAFETY: the pages are the arena's, and they stay readable and writable throughout.
        let mapped = unsafe {
            libc::mmap(
                start,
                bytes as usize,
                READ_WRITE,
                flags | libc::MAP_FIXED,
                descriptor,
                offset,
            )
        };
        advise(pages, libc::MADV_HUGEPAGE);
        advise(pages, libc::MADV_DONTDUMP);
        if mapped == start { Ok(()) } else { Err(Error::OutOfMemory(bytes)) }
    }

    /// Puts `file` behind some pages, and keeps their contents.
    pub fn move_to_file(&self, pages: &Range<u64>, file: &File, offset: u64) -> Result<()> {
        let bytes = pages.end - pages.start;
        // SAFETY: the pages are readable, and only the kernel reads through the slice.
        let contents = unsafe { slice::from_raw_parts(pages.start as *const u8, bytes as usize) };
        file.write_all_at(contents, offset).map_err(|_| Error::OutOfMemory(bytes))?;
        self.back_with(pages, Some((file, offset)))
    }

    /// Frees the part of a file that is behind unused `pages`, and makes them private again.
    pub fn detach_from_file(&self, pages: &Range<u64>) {
        advise(pages, libc::MADV_REMOVE);
        // If the host refuses, the pages stay in the file, and are as usable as before.
        let _ = self.back_with(pages, None);
    }

    /// Backs a range with small pages, since it will be touched only here and there.
    pub fn expect_sparse_use(&self, range: &Range<u64>) {
        advise(range, libc::MADV_NOHUGEPAGE);
    }

    /// Gives the memory behind unused `pages` back to the host.
    pub fn discard(&self, pages: &Range<u64>) {
        advise(pages, libc::MADV_DONTNEED);
    }
}

/// Maps zeroed pages of the host at `pages`, unless anything is there already.
pub(super) fn map_outside(pages: &Range<u64>) -> io::Result<()> {
    let (start, bytes) = (pages.start as *mut libc::c_void, (pages.end - pages.start) as usize);
    let flags = PRIVATE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: with this flag, a new mapping replaces nothing.
    let mapped = unsafe { libc::mmap(start, bytes, READ_WRITE, flags, -1, 0) };
    if mapped == start { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Whether the process has all of `range` mapped.
pub(super) fn is_host_memory(range: &Range<u64>) -> bool {
    let start = range.start / HOST_PAGE_BYTES * HOST_PAGE_BYTES;
    // SAFETY: an asynchronous `msync` only checks its arguments.
    unsafe { libc::msync(start as *mut _, (range.end - start) as usize, libc::MS_ASYNC) == 0 }
}

/// Advice that the host is free to ignore.
fn advise(range: &Range<u64>, advice: libc::c_int) {
    // SAFETY: the range is part of the arena, which no Rust reference points into.
    unsafe { libc::madvise(range.start as *mut _, (range.end - range.start) as usize, advice) };
}
