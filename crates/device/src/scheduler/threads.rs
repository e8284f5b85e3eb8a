//! The workers, and the thread that runs host functions.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{io, mem, ptr, thread};

use parking_lot::MutexGuard;

use super::queues::HostCall;
use super::{Job, Shared, State};
use crate::exec::{Progress, Worker};
use crate::{FaultKind, KernelFault};

/// How long a thread watches for news before it sleeps: about what waking it would cost.
const SPIN: Duration = Duration::from_micros(40);

/// Workers compile kernels, and compilers recurse.
const STACK_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Crew {
    workers: usize,
    /// Workers that are awake and have no job.
    seekers: usize,
    pub host_calls: VecDeque<HostCall>,
    pub is_exiting: bool,
    pub is_dismissed: bool,
}

/// Whether `condition` came to hold within a few microseconds.
pub(super) fn spin_until(condition: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > SPIN {
            return false;
        }
        // The thread that is awaited may need this core.
        thread::yield_now();
    }
    true
}

impl Shared {
    /// Starts the two threads that no work can do without.
    pub(super) fn start_crew(self: &Arc<Self>) -> io::Result<()> {
        self.state.lock().crew = Crew { workers: 1, seekers: 1, ..Crew::default() };
        self.spawn_worker()?;
        self.spawn("warplift host", Shared::serve_host_calls)
    }

    /// Wakes or starts as many threads as there is work for.
    pub(super) fn call_crew(self: &Arc<Self>, state: &mut State) {
        let State { queues, crew } = state;
        let vacancies = queues.vacancies();
        if vacancies > 0 {
            self.epoch.fetch_add(1, Relaxed);
        }
        while (crew.seekers as u64) < vacancies {
            if !self.job_ready.notify_one() {
                // If the host allows no more threads, those that there are get through the work.
                if crew.workers == self.max_workers || self.spawn_worker().is_err() {
                    break;
                }
                crew.workers += 1;
            }
            crew.seekers += 1;
        }
        if !crew.host_calls.is_empty() {
            self.host_call_ready.notify_one();
        }
    }

    fn spawn_worker(self: &Arc<Self>) -> io::Result<()> {
        self.spawn("warplift worker", Shared::serve_jobs)
    }

    fn spawn(self: &Arc<Self>, name: &str, serve: fn(&Arc<Shared>)) -> io::Result<()> {
        let shared = self.clone();
        let builder = thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES);
        let body = move || {
            leave_signals_to_the_program();
            serve(&shared);
        };
        builder.spawn(body).map(drop)
    }

    fn serve_jobs(self: &Arc<Self>) {
        reset_floating_point_mode();
        let mut worker = Worker::default();
        let mut state = self.state.lock();
        while !state.crew.is_dismissed {
            let Some((lane, job)) = state.queues.join() else {
                self.await_job(&mut state);
                continue;
            };
            state.crew.seekers -= 1;
            let progress = MutexGuard::unlocked(&mut state, || work_on(job, &mut worker));
            state.crew.seekers += 1;
            // Reported under the lock, so that no one can see the error and exit before its message.
            if let Some(fault) = state.queues.leave(&lane, progress) {
                (self.report)(&fault);
            }
            self.advance(&mut state);
        }
    }

    fn await_job(&self, state: &mut MutexGuard<State>) {
        let seen = self.epoch.load(Relaxed);
        let has_news = || self.epoch.load(Relaxed) != seen;
        if state.queues.next_rested().is_none() {
            MutexGuard::unlocked(state, || spin_until(has_news));
        }
        if has_news() || state.crew.is_dismissed {
            return;
        }
        // Whoever wakes a worker counts it as a seeker again, so that two do not wake for one job.
        state.crew.seekers -= 1;
        match state.queues.next_rested() {
            Some(time) => {
                let woke_itself = self.job_ready.wait_until(state, time).timed_out();
                state.crew.seekers += usize::from(woke_itself);
            }
            None => self.job_ready.wait(state),
        }
    }

    fn serve_host_calls(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while !state.crew.is_dismissed {
            let Some((lane, call)) = state.crew.host_calls.pop_front() else {
                self.host_call_ready.wait(&mut state);
                continue;
            };
            if !state.crew.is_exiting {
                MutexGuard::unlocked(&mut state, call);
            }
            state.queues.end_outside_task(&lane);
            self.advance(&mut state);
        }
    }
}

fn work_on(job: Arc<dyn Job>, worker: &mut Worker) -> Progress {
    catch_unwind(AssertUnwindSafe(|| job.work(worker))).unwrap_or_else(|panic| {
        *worker = Worker::default();
        let message = format!("internal error in a kernel's worker: {}", panic_text(&*panic));
        Progress::Finished(Err(KernelFault { kind: FaultKind::Internal, message }))
    })
}

fn panic_text(panic: &dyn Any) -> &str {
    let literal = panic.downcast_ref::<&str>().copied();
    literal.or(panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}

/// A signal for the process must interrupt one of the program's threads, not one of warplift's.
pub fn leave_signals_to_the_program() {
    // SAFETY: the set is a plain value that `sigfillset` initialises.
    unsafe {
        let mut signals = mem::zeroed();
        libc::sigfillset(&mut signals);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGPROF] {
            libc::sigdelset(&mut signals, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, ptr::null_mut());
    }
}

/// A thread inherits rounding and flush-to-zero from its creator, which `-ffast-math` changes.
fn reset_floating_point_mode() {
    const DEFAULT_MXCSR: u32 = 0x1f80;
    // SAFETY: this is the mode that Rust code assumes.
    unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &DEFAULT_MXCSR, options(nostack, readonly)) };
}
