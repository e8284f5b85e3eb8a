//! The things that a stream can be asked to do.

use std::any::Any;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use warplift_check::Checker;

use crate::checking::tell;
use crate::error::ensure;
use crate::exec::{Progress, Worker};
use crate::scheduler::Job;
use crate::{Event, Fill, KernelLaunch, LibraryCall, Memory, Result, Transfer};

/// A function of the program's.
pub trait HostFunction: Any + Send + Sync {
    /// Runs it, with the context's fault if there is one by then.
    fn call(&self, health: Result<()>);
}

/// One operation, with its arguments checked.
#[derive(Clone)]
pub enum Work {
    /// Runs a kernel.
    Kernel(KernelLaunch),
    /// Does what a library's kernels would.
    Library(Arc<dyn LibraryCall>),
    /// Copies memory.
    Copy(Transfer),
    /// Fills memory.
    Fill(Fill),
    /// Calls the program.
    Host(Arc<dyn HostFunction>),
    /// Records an event.
    Record(Arc<Event>),
    /// Waits for an event's latest recording.
    Wait(Arc<Event>),
    /// Stores a value.
    Write(Word, u64),
    /// Waits until a word compares so with a value.
    WaitUntil(Word, Comparison, u64),
}

/// One operation can stand where a list of them is wanted.
impl IntoIterator for Work {
    type Item = Work;
    type IntoIter = iter::Once<Work>;

    fn into_iter(self) -> Self::IntoIter {
        iter::once(self)
    }
}

/// An aligned integer in memory that the device can reach.
#[derive(Clone, Copy, Debug)]
pub struct Word {
    address: u64,
    bits: u32,
}

/// What a stream waits for a word to be, beside a value.
#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    /// Not behind it, in arithmetic that wraps.
    AtLeast,
    /// Equal to it.
    Equal,
    /// Sharing a set bit with it.
    And,
    /// Sharing a clear bit with it.
    Nor,
}

impl Word {
    /// The integer of type `T`, which is 32 or 64 bits wide, at `address`.
    pub fn at<T>(memory: &Memory, address: u64) -> Result<Word> {
        let bytes = const {
            assert!(matches!(size_of::<T>(), 4 | 8));
            size_of::<T>() as u64
        };
        ensure(address.is_multiple_of(bytes), "the address is misaligned")?;
        ensure(memory.classify(address, bytes)?.is_some(), "the device cannot reach the address")?;
        Ok(Word { address, bits: bytes as u32 * 8 })
    }

    fn load(self) -> u64 {
        // SAFETY: `at` checked it, and registered memory is released only after synchronising.
        unsafe {
            match self.bits {
                32 => AtomicU32::from_ptr(self.address as _).load(SeqCst).into(),
                _ => AtomicU64::from_ptr(self.address as _).load(SeqCst),
            }
        }
    }

    fn store(self, value: u64) {
        // SAFETY: as in `load`.
        unsafe {
            match self.bits {
                32 => AtomicU32::from_ptr(self.address as _).store(value as u32, SeqCst),
                _ => AtomicU64::from_ptr(self.address as _).store(value, SeqCst),
            }
        }
    }

    fn compares(self, comparison: Comparison, value: u64) -> bool {
        // Moving both to the top makes one set of rules serve both widths.
        let spare = 64 - self.bits;
        let (word, value) = (self.load() << spare, value << spare);
        match comparison {
            Comparison::AtLeast => word.wrapping_sub(value).cast_signed() >= 0,
            Comparison::Equal => word == value,
            Comparison::And => word & value != 0,
            Comparison::Nor => !(word | value) >> spare != 0,
        }
    }

    pub(crate) fn write_job(self, value: u64) -> Arc<dyn Job> {
        job(move || {
            tell(|checker| checker.assume_written(self.address));
            self.store(value);
        })
    }

    pub(crate) fn wait_job(self, comparison: Comparison, value: u64) -> Arc<dyn Job> {
        polling_job(move || self.compares(comparison, value))
    }
}

/// A job that one worker repeats until it returns true.
struct Until<F>(F);

impl<F: Fn() -> bool + Send + Sync> Job for Until<F> {
    fn work(&self, _: &mut Worker) -> Progress {
        if self.0() { Progress::Finished(Ok(())) } else { Progress::Polling }
    }
}

/// A job that ends when some other work has made `condition` hold.
pub(crate) fn polling_job(condition: impl Fn() -> bool + Send + Sync + 'static) -> Arc<dyn Job> {
    Arc::new(Until(move || condition().then(|| tell(Checker::note_signal)).is_some()))
}

/// A job that one worker runs once.
pub(crate) fn job(run: impl Fn() + Send + Sync + 'static) -> Arc<dyn Job> {
    Arc::new(Until(move || {
        run();
        true
    }))
}
