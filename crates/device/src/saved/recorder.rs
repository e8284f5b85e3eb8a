//! Chooses the launches to save, and keeps the process's journal.
//!
//! What a launch changed can be told only if nothing else changes memory meanwhile. So a chosen
//! launch waits for all earlier work, and the host waits for it. Work that may be waiting for the
//! host is given only a little time, so that no program hangs that would not otherwise.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, process};

use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};
use rustc_hash::FxHashMap;
use warplift_capture::{Origin, Pages, Unit, Writer};
use warplift_options::{CaptureOptions, Options};

use super::take::Take;
use crate::checking::checker;
use crate::scheduler::Job;
use crate::selection::Selection;
use crate::{Context, Id, KernelLaunch, Voice};

/// How long the host is held up for work that polls.
const PATIENCE: Duration = Duration::from_secs(2);

static RECORDER: OnceLock<Recorder> = OnceLock::new();

/// The recorder of the process, if it has one. Like the address space, it is one for all devices.
#[inline]
pub fn recorder() -> Option<&'static Recorder> {
    RECORDER.get()
}

/// Saves the launches of one process.
pub struct Recorder {
    options: CaptureOptions,
    origin: Origin,
    voice: Voice,
    process: u32,
    /// Held by a thread that queues work, and by one that waits for a chosen launch.
    gate: ReentrantMutex<()>,
    selection: Mutex<Selection>,
    /// Made for the first launch that is chosen, so that other processes leave nothing.
    store: OnceLock<Option<Store>>,
    /// How many chosen launches the journal lacks. One that could not be written counts for good.
    owed: AtomicU64,
    has_failed: AtomicBool,
    is_exiting: AtomicBool,
}

pub(super) struct Store {
    pub writer: Writer,
    pub pages: Mutex<Pages>,
    /// The PTX that has been stored for each function.
    pub units: Mutex<FxHashMap<Id, Vec<Unit>>>,
}

/// A launch's right to be queued. Dropping it waits for a launch that was chosen.
pub(crate) struct Admission {
    /// With whether all earlier work has ended.
    chosen: Option<(Arc<Take>, bool)>,
    _gate: ReentrantMutexGuard<'static, ()>,
}

impl Recorder {
    /// Saves launches from now on, if the options ask for that.
    pub fn start(options: &mut Options, voice: Voice) {
        let Some(capture) = options.capture.take() else { return };
        let (gpu, settings) = capture.gpu.clone();
        let origin = Origin {
            warplift: env!("CARGO_PKG_VERSION").to_owned(),
            gpu,
            settings,
            devices: options.devices.get(),
            is_sequential: options.is_sequential() && checker().is_none(),
        };
        let (gate, selection, store, owed, has_failed, is_exiting) = Default::default();
        RECORDER.get_or_init(|| Recorder {
            options: capture,
            origin,
            voice,
            process: process::id(),
            gate,
            selection,
            store,
            owed,
            has_failed,
            is_exiting,
        });
    }

    /// Notes whether the program wants the launches from now on to be profiled.
    pub fn set_profiling(&self, is_on: bool) {
        self.selection.lock().is_profiling = is_on;
    }

    /// Marks the capture as whole, if it is.
    pub fn finish(&self) {
        self.is_exiting.store(true, SeqCst);
        self.end_journal().unwrap_or_else(|error| self.give_up(&error));
    }

    /// The same for `_exit`, which a forked child or a signal's handler may call.
    pub fn finish_in_haste(&self) {
        if process::id() == self.process {
            // A replay will say that the journal is unfinished.
            let _ = self.end_journal();
        }
    }

    pub(crate) fn gate(&self) -> ReentrantMutexGuard<'_, ()> {
        self.gate.lock()
    }

    pub(crate) fn admit(&'static self, launch: &KernelLaunch, context: &Arc<Context>) -> Admission {
        let _gate = self.gate();
        let Some(number) = self.choose(&launch.function().declaration().name) else {
            return Admission { chosen: None, _gate };
        };
        let is_quiet = context.device().scheduler.wait_for_quiet(PATIENCE);
        let take = Take::new(self, number, launch.clone(), context.clone());
        Admission { chosen: Some((Arc::new(take), is_quiet)), _gate }
    }

    /// Counts a launch that cannot be saved, and names it if it is chosen.
    pub(crate) fn pass_over(&self, name: &str, reason: &str) {
        if let Some(number) = self.choose(name) {
            self.leave_out(number, name, reason);
        }
    }

    /// Counts a launch. If it is chosen, the journal is owed a line for it.
    fn choose(&self, name: &str) -> Option<u64> {
        let number = self.selection.lock().choose(&self.options.choice, name)?;
        self.owed.fetch_add(1, SeqCst);
        self.store().map(|_| number)
    }

    pub(super) fn leave_out(&self, number: u64, name: &str, reason: &str) {
        let name_to_say = warplift_stats::demangle(name);
        (self.voice.warn)(&format_args!("{name_to_say} is not captured: {reason}"));
        self.settle(|store| store.writer.leave_out(number, name, reason));
    }

    /// Lets `write` give the journal a line that it is owed.
    pub(super) fn settle(&self, write: impl FnOnce(&Store) -> io::Result<()>) {
        self.attempt(|store| {
            write(store)?;
            self.owed.fetch_sub(1, SeqCst);
            // A destructor of the program's may launch after our own handler has run.
            if self.is_exiting.load(SeqCst) { self.end_journal() } else { Ok(()) }
        });
    }

    /// Writes something. The first failure ends the capture, and fails the run.
    pub(super) fn attempt<T>(&self, write: impl FnOnce(&Store) -> io::Result<T>) -> Option<T> {
        write(self.store()?).inspect_err(|error| self.give_up(error)).ok()
    }

    fn store(&self) -> Option<&Store> {
        let store = self.store.get_or_init(|| {
            let created = Writer::create(&self.options.folder, self.origin.clone());
            let (writer, pages) = created.inspect_err(|error| self.give_up(error)).ok()?;
            Some(Store { writer, pages: Mutex::new(pages), units: Mutex::default() })
        });
        store.as_ref().filter(|_| !self.has_failed.load(SeqCst))
    }

    fn end_journal(&self) -> io::Result<()> {
        match self.store.get() {
            Some(Some(store)) if self.owed.load(SeqCst) == 0 => store.writer.end(),
            _ => Ok(()),
        }
    }

    fn give_up(&self, error: &io::Error) {
        self.has_failed.store(true, SeqCst);
        let folder = self.options.folder.display();
        (self.voice.fail)(&format_args!("cannot write the capture to {folder}: {error}"));
    }
}

impl Admission {
    /// The job to queue in the place of the launch's own.
    pub fn record(&self, job: Arc<dyn Job>) -> Arc<dyn Job> {
        match &self.chosen {
            Some((take, _)) => take.around(job),
            None => job,
        }
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        if let Some((take, is_quiet)) = &self.chosen {
            if *is_quiet {
                take.scheduler().wait_for_quiet(PATIENCE);
            }
            take.note_host_going_on();
        }
    }
}
