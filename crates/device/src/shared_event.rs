//! The state of an event that several processes record and wait for.

use std::fs::File;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use memmap2::MmapRaw;

use crate::{Error, Result, SharedFile, shared_file};

/// Recordings may end out of order, so each of this many in a row has a word of its own.
const SLOTS: u64 = 511;
const BYTES: u64 = (1 + SLOTS) * size_of::<u64>() as u64;

/// A count of the recordings made, and for each slot the latest recording that has ended.
pub(crate) struct SharedEvent {
    file: File,
    words: MmapRaw,
}

/// The number of a recording, from 1. Zero stands for none, and has always ended.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(u64);

impl SharedEvent {
    pub fn new() -> Result<SharedEvent> {
        SharedEvent::map(shared_file::create(BYTES)?)
    }

    pub fn open(source: SharedFile) -> Result<SharedEvent> {
        SharedEvent::map(source.open(BYTES)?)
    }

    fn map(file: File) -> Result<SharedEvent> {
        let words = MmapRaw::map_raw(&file).map_err(|_| Error::OutOfMemory(BYTES))?;
        Ok(SharedEvent { file, words })
    }

    pub fn export(&self) -> SharedFile {
        SharedFile::of(&self.file)
    }

    pub fn begin_recording(&self) -> Ticket {
        Ticket(self.word(0).fetch_add(1, SeqCst) + 1)
    }

    pub fn latest_recording(&self) -> Ticket {
        Ticket(self.word(0).load(SeqCst))
    }

    pub fn end(&self, Ticket(number): Ticket) {
        self.word(1 + number % SLOTS).fetch_max(number, SeqCst);
    }

    pub fn has_ended(&self, Ticket(number): Ticket) -> bool {
        self.word(1 + number % SLOTS).load(SeqCst) >= number
    }

    fn word(&self, index: u64) -> &AtomicU64 {
        // SAFETY: the mapping is page-aligned and has `1 + SLOTS` words, which all use atomically.
        unsafe { AtomicU64::from_ptr(self.words.as_mut_ptr().cast::<u64>().add(index as usize)) }
    }
}
