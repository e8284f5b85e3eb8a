//! Long runs, crowds of threads, interruptions and abuse of the API.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::support::{Finish, build, command, fixture, run, scratch};

fn scene(name: &str) -> Command {
    let mut command = run(build("endurance.cu", "-arch=sm_90 -std=c++17 -lcuda"));
    command.arg(name);
    command
}

#[track_caller]
fn check_stays_flat(name: &str, steps: u32) {
    /// Far less than a leak of even one small allocation in each step of the longest run.
    const SLACK_KIB: i64 = 4096;
    let outcome = scene(name).finish();
    outcome.has_status(0).prints_part(&format!("{steps} "));
    let growth: i64 = outcome.stdout.split_whitespace().last().unwrap().parse().unwrap();
    assert!(growth < SLACK_KIB, "memory grew by {growth} KiB");
}

#[test]
fn memory_stays_flat_over_a_million_launches() {
    check_stays_flat("launches", 1_000_000);
}

#[test]
fn memory_stays_flat_over_ten_thousand_module_loads() {
    check_stays_flat("modules", 10_000);
}

#[test]
fn memory_stays_flat_as_streams_events_graphs_and_allocations_come_and_go() {
    check_stays_flat("objects", 20_000);
}

#[test]
fn many_threads_call_at_once_while_the_process_forks() {
    scene("crowd").finish().has_status(0).prints("sum, refused children: 3200 20\n");
}

#[test]
fn the_most_urgent_of_the_ready_streams_runs_first() {
    let mut scene = scene("priorities");
    scene.env("WARPLIFT_THREADS", "1").finish().succeeds_with("order: cudaSuccess 321\n");
}

#[test]
fn exhaustion_impossible_sizes_and_double_frees_are_errors() {
    let too_much = format!("too much:{}\n", " cudaErrorMemoryAllocation".repeat(5));
    let rest = "until none is left: cudaErrorMemoryAllocation\n\
                then: cudaSuccess\n\
                a fill past the end: cudaErrorInvalidValue\n\
                a copy past the end: cudaErrorInvalidValue\n\
                freed twice: cudaErrorInvalidValue\n";
    scene("exhaustion").finish().succeeds_with(&(too_much.repeat(2) + rest));
}

#[test]
fn no_function_crashes_on_null_arguments() {
    let shim = run("sh").args(["-c", r#"nm -D "${LD_LIBRARY_PATH%%:*}/libcuda.so.1""#]).finish();
    let names = shim.stdout.lines().filter_map(|line| line.split(" T ").nth(1));
    let is_cudas = |name: &&str| {
        name.starts_with("cuda")
            || name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    // That one returns a structure, through a pointer that the compiler adds.
    let is_callable = |name: &&str| !name.contains('@') && *name != "cudaCreateChannelDesc";
    let names: Vec<_> = names.filter(is_cudas).filter(is_callable).collect();
    assert!(names.len() > 1000);
    let outcome = run("python3").arg(fixture("null_arguments.py")).args(&names).finish();
    outcome.prints(&format!("{}\n", names.len()));
}

#[test]
fn a_full_printf_buffer_is_shown_early_and_loses_nothing() {
    let outcome = scene("chatty").finish();
    let lines: Vec<_> = outcome.has_status(0).stdout.lines().collect();
    let shown_early = lines.iter().position(|&line| line == "done:").unwrap();
    assert!((1000 - 4096 / 100..=1000).contains(&shown_early), "{shown_early}");
    assert!(lines.iter().filter_map(|line| line.parse::<u32>().ok()).eq(0..1000));
}

/// Sends a signal once the kernel has been launched, and checks that no file is left.
fn signal_after_launch(mut program: Command, signal: &str) -> ExitStatus {
    let folder = scratch();
    program.env("TMPDIR", folder.path()).stdout(Stdio::piped()).stderr(Stdio::null());
    // A shell starts its background jobs with `SIGINT` ignored, and the tests may be in one.
    // SAFETY: `signal` may be called between a fork and an exec.
    unsafe {
        program.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    let mut launcher = program.spawn().unwrap();
    let first = BufReader::new(launcher.stdout.take().unwrap()).lines().next();
    assert_eq!(first.unwrap().unwrap(), "launched:");
    // By then it should be waiting, which is the harder case.
    thread::sleep(Duration::from_millis(300));
    let kill = format!("kill -s {signal} {}", launcher.id());
    command("sh").args(["-c", &kill]).finish().has_status(0);
    let status = launcher.wait().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    status
}

#[test]
fn ctrl_c_stops_an_endless_kernel() {
    assert_eq!(signal_after_launch(scene("endless"), "INT").signal(), Some(libc::SIGINT));
}

#[test]
fn ctrl_c_stops_an_endless_kernel_under_pythons_handler() {
    let mut python = run("python3");
    python.arg(fixture("endless.py"));
    assert_eq!(signal_after_launch(python, "INT").signal(), Some(libc::SIGINT));
}

#[test]
fn killing_the_launcher_leaves_no_file() {
    assert_eq!(signal_after_launch(scene("endless"), "KILL").signal(), Some(libc::SIGKILL));
}

/// Only root can become another user, so anyone else tests the first half.
#[test]
fn only_the_same_user_opens_an_ipc_handle_and_it_has_no_name() {
    let folder = scratch();
    let outcome = scene("sharing").env("TMPDIR", folder.path()).finish();
    outcome.has_status(0).prints_part("the same user: cudaSuccess 42\n");
    if folder.path().metadata().unwrap().uid() == 0 {
        outcome.prints_part("another user: cudaErrorInvalidValue\n");
    }
    let is_ours = |name: &OsStr| name.to_string_lossy().contains("warplift");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    assert!(
        !fs::read_dir("/dev/shm").into_iter().flatten().any(|it| is_ours(&it.unwrap().file_name()))
    );
}
