//! The checker of the process, if it has one. Like the address space, it is one for all devices.

use std::sync::{Arc, OnceLock};

use warplift_check::{Checker, Moment, Stream, StreamOrdering};

use crate::Ordering;
use crate::exec::{Progress, Worker};
use crate::scheduler::{Job, Lane};

static CHECKER: OnceLock<Checker> = OnceLock::new();

/// Has a checker judge all the work of the devices that are started from now on.
pub fn start_checking(checker: impl FnOnce() -> Checker) {
    CHECKER.get_or_init(checker);
}

/// The checker, if there is one.
#[inline]
pub fn checker() -> Option<&'static Checker> {
    CHECKER.get()
}

/// Tells the checker something, if there is one.
#[inline]
pub(crate) fn tell(news: impl FnOnce(&'static Checker)) {
    if let Some(checker) = checker() {
        news(checker);
    }
}

impl Lane {
    pub(crate) fn checked(&self) -> Stream {
        let ordering = self.branch.map_or(
            match self.ordering {
                Ordering::Legacy => StreamOrdering::Legacy,
                Ordering::Blocking => StreamOrdering::Blocking,
                Ordering::NonBlocking => StreamOrdering::NonBlocking,
                Ordering::Exclusive => StreamOrdering::Exclusive,
            },
            StreamOrdering::Branch,
        );
        Stream { context: self.context.0, id: self.id.0, ordering }
    }
}

struct Judged<F> {
    run: F,
    moment: OnceLock<Moment>,
}

impl<F: Fn(Option<&Moment>) + Send + Sync> Job for Judged<F> {
    fn work(&self, _: &mut Worker) -> Progress {
        (self.run)(self.moment.get());
        Progress::Finished(Ok(()))
    }

    fn follow(&self, moment: &Moment) {
        self.moment.get_or_init(|| moment.clone());
    }
}

/// A job that one worker runs once, and that is given its place among the streams if it is checked.
pub(crate) fn judged_job(run: impl Fn(Option<&Moment>) + Send + Sync + 'static) -> Arc<dyn Job> {
    Arc::new(Judged { run, moment: OnceLock::new() })
}
