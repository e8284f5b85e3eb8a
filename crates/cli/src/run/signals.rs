//! Makes the launcher transparent to signals, in both directions.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, sigset_t};

/// Those that are passed on, and the one that says that the program has ended.
const AWAITED: [c_int; 8] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD];

/// Holds signals back, so that they can be taken one at a time with no handler.
pub struct Relay {
    inherited_mask: sigset_t,
}

/// Why a supervised child was ended.
pub enum Stop {
    Deadline(Duration),
    Signal(c_int),
}

impl Relay {
    pub fn start() -> Self {
        let mut inherited_mask = set_of(&[]);
        // SAFETY: both sets are valid, and no handler is installed.
        unsafe {
            libc::sigprocmask(libc::SIG_BLOCK, &set_of(&AWAITED), &mut inherited_mask);
            // Were it ignored, the kernel would discard the program's status.
            libc::signal(SIGCHLD, libc::SIG_DFL);
        }
        Self { inherited_mask }
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mask = self.inherited_mask;
        // SAFETY: both calls are plain system calls, which a forked child may make.
        unsafe {
            command.pre_exec(move || {
                // SIGKILL cannot be relayed, so the kernel is asked to do it.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::sigprocmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
                Ok(())
            })
        }
        .spawn()
    }

    /// Passes signals on to `child` until it ends.
    pub fn wait(&self, mut child: Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // SAFETY: zeros are a valid `siginfo_t`, which the call then fills in.
            let (signal, info) = unsafe {
                let mut info: libc::siginfo_t = mem::zeroed();
                (libc::sigwaitinfo(&set_of(&AWAITED), &mut info), info)
            };
            // The terminal sends these to the whole process group, so the program has its own.
            let is_keystroke =
                matches!(signal, SIGINT | SIGQUIT) && info.si_code == libc::SI_KERNEL;
            if signal > 0 && signal != SIGCHLD && !is_keystroke {
                // SAFETY: the child has not been reaped, so its number is still its own.
                unsafe { libc::kill(child.id() as libc::pid_t, signal) };
            }
        }
    }

    /// Waits for a `child` that leads a process group. A signal or the limit ends the whole group.
    pub fn supervise(
        &self,
        mut child: Child,
        limit: Option<Duration>,
    ) -> io::Result<Result<ExitStatus, Stop>> {
        let (start, limit) = (Instant::now(), limit.unwrap_or(Duration::MAX));
        let pause = libc::timespec { tv_sec: 1, tv_nsec: 0 };
        let stop = loop {
            if let Some(status) = child.try_wait()? {
                return Ok(Ok(status));
            }
            if start.elapsed() >= limit {
                break Stop::Deadline(limit);
            }
            // SAFETY: the set and the time are valid, and no information is asked for.
            match unsafe { libc::sigtimedwait(&set_of(&AWAITED), ptr::null_mut(), &pause) } {
                -1 | SIGCHLD => {}
                signal => break Stop::Signal(signal),
            }
        };
        // SAFETY: the child has not been reaped, so its number is still its group's.
        unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
        child.wait().map(|_| Err(stop))
    }
}

/// Ends this process by `signal`, leaving no core file to overwrite the program's.
pub fn die_of(signal: c_int) -> ! {
    // SAFETY: the set is valid, and no handler is installed.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set_of(&[signal]), ptr::null_mut());
        libc::raise(signal);
    }
    // The first process of a container is immune to its own signals.
    process::exit(128 + signal)
}

fn set_of(signals: &[c_int]) -> sigset_t {
    // SAFETY: `sigemptyset` initialises the set before anything is added.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
