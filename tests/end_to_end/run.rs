//! `warplift run` stands between the user and the program without being noticed.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Stdio};

use crate::support::{Finish, SQUARES, build, run, scratch, warplift};

#[test]
fn streams_arguments_and_status_pass_through() {
    let folder = scratch();
    let input = folder.path().join("input");
    fs::write(&input, "in\n").unwrap();
    let script = r#"cat; printf '[%s]' "$@"; echo err >&2; exit 42"#;
    let mut command = run("sh");
    command.args(["-c", script, "sh", "--threads", "a b", "$HOME", ""]);
    let outcome = command.stdin(File::open(input).unwrap()).finish();
    outcome.has_status(42).prints("in\n[--threads][a b][$HOME][]");
    assert_eq!(outcome.stderr, "err\n");
}

#[test]
fn the_working_directory_stays_clean() {
    let folder = scratch();
    let mut command = run(build("squares.cu", ""));
    command.current_dir(folder.path()).finish().succeeds_with(SQUARES);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_program_that_dies_of_a_signal_is_seen_to() {
    for signal in [libc::SIGTERM, libc::SIGKILL, libc::SIGPIPE] {
        let outcome = run("sh").args(["-c", &format!("kill -{signal} $$")]).finish();
        assert_eq!(outcome.status.signal(), Some(signal));
    }
}

/// Starts a Python program that ends with the number of the first signal that it gets.
fn await_signal() -> (Child, BufReader<ChildStdout>) {
    let script = "import signal, sys
signals = signal.valid_signals()
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
print('ready', flush=True)
if taken := signal.sigtimedwait(signals, 60):
    sys.exit(taken.si_signo)
print('abandoned')";
    let mut child = run("python3").args(["-c", script]).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    let mut line = String::new();
    stdout.read_line(&mut line).unwrap();
    assert_eq!(line, "ready\n");
    (child, stdout)
}

#[test]
fn signals_reach_the_program() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGUSR1] {
        let (mut child, _stdout) = await_signal();
        // SAFETY: the process is our own child, not yet reaped.
        unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        assert_eq!(child.wait().unwrap().code(), Some(signal));
    }
}

#[test]
fn killing_the_launcher_kills_the_program() {
    let (mut child, mut stdout) = await_signal();
    child.kill().unwrap();
    child.wait().unwrap();
    let mut rest = String::new();
    stdout.read_to_string(&mut rest).unwrap();
    assert_eq!(rest, "");
}

#[test]
fn the_threads_option_overrides_its_variable() {
    warplift(["run", "--threads", "3", "--", "printenv", "WARPLIFT_THREADS"])
        .env("WARPLIFT_THREADS", "nonsense")
        .finish()
        .succeeds_with("3\n");
}

#[test]
fn bad_options_and_variables_are_named() {
    for value in ["0", "two", "1.5"] {
        warplift(["run", "--threads", value, "--", "true"])
            .finish()
            .has_status(2)
            .says("--threads");
        run("true").env("WARPLIFT_THREADS", value).finish().has_status(2).says("WARPLIFT_THREADS");
    }
    warplift(["run", "--fast", "--", "true"]).finish().has_status(2).says("--fast");
    warplift(["run"]).finish().has_status(2).says("PROGRAM");
}

#[test]
fn a_program_that_cannot_start_gets_the_status_that_a_shell_gives() {
    let folder = scratch();
    fs::write(folder.path().join("notes"), "").unwrap();
    for (program, status, message) in [
        ("./absent", 127, "cannot run ./absent: no such program"),
        ("notes", 127, "did you mean ./notes?"),
        ("./notes", 126, "cannot run ./notes: Permission denied"),
    ] {
        let mut command = run(program);
        command.current_dir(folder.path()).env("PATH", "/usr/bin");
        command.finish().has_status(status).says(message);
    }
}
