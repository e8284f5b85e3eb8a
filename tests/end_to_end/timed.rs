//! What is timed, in which order, and what CUDA events then read.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Finish, Outcome, build, scratch, tests_folder, warplift};

/// What the scene `five` prints: ((0 * 2 + 1) * 2 + 1) * 2.
pub const FIVE: &str = "6\n";

pub fn program() -> PathBuf {
    build("timed.cu", "-arch=compute_75")
}

/// `warplift run OPTIONS -- timed SCENE`.
pub fn scene(name: &str, options: &str) -> Command {
    let mut command = warplift(["run"]);
    command.args(options.split_whitespace()).arg("--").arg(program()).arg(name);
    command
}

pub fn read_stats(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// One field of every launch.
pub fn column(stats: &Value, pointer: &str) -> Vec<u64> {
    let launches = stats["launches"].as_array().unwrap().iter();
    launches.map(|launch| launch.pointer(pointer).unwrap().as_u64().unwrap()).collect()
}

/// Runs a command that must succeed, and reads its statistics.
#[track_caller]
pub fn with_stats(mut command: Command) -> (Outcome, Value) {
    let folder = scratch();
    let path = folder.path().join("stats.json");
    let outcome = command.env("WARPLIFT_STATS", &path).finish();
    outcome.has_status(0);
    (outcome, read_stats(&path))
}

#[test]
fn options_choose_the_timed_launches_and_the_rest_still_run() {
    for (options, chosen) in [
        ("--timing", &[0, 1, 2, 3, 4][..]),
        ("--kernel ^shift\\(float", &[1, 3]),
        ("--kernel ^_Z5scale", &[0, 2, 4]),
        ("--launches 0,3-", &[0, 3, 4]),
        ("--kernel scale --launches 1", &[2]),
        ("--profiler-api", &[2, 3]),
        ("--profiler-api --launches 1..", &[3]),
    ] {
        let (outcome, stats) = with_stats(scene("five", options));
        outcome.prints(FIVE);
        assert_eq!(column(&stats, "/launch"), chosen, "{options}");
    }
    let (outcome, stats) = with_stats(scene("five", "--kernel absent"));
    outcome.prints(FIVE).says("the options chose none of 5 launches");
    assert_eq!(column(&stats, "/launch"), [0; 0]);
}

#[test]
fn launches_are_timed_in_the_order_of_submission_with_the_same_cycles_every_time() {
    let [one, four] = ["--threads 1", "--threads 4"].map(|it| with_stats(scene("streams", it)).1);
    assert_eq!(column(&one, "/grid/0"), [1, 2, 3, 4, 5]);
    assert_eq!(one, four);
}

#[test]
fn caches_keep_what_fills_and_earlier_launches_left_unless_they_are_cold() {
    let cycles = |options| column(&with_stats(scene("five", options)).1, "/cycles");
    let (warm, cold) = (cycles("--timing"), cycles("--cold-caches"));
    assert!(warm.iter().zip(&cold).all(|(warm, cold)| warm < cold), "{warm:?}, {cold:?}");
}

fn reading(text: &str, label: &str) -> f64 {
    let rest = text.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(' '));
    rest.unwrap().trim_end_matches(" us").parse().unwrap()
}

#[test]
fn events_read_simulated_time_under_timing_and_the_hosts_otherwise() {
    let costs = ["launch_call", "launch_delay", "stream_gap", "event"]
        .map(|cost| format!("--set costs.{cost}_us=0 "));
    let options =
        costs.concat() + "--set attributes.clock_rate=1000 --set timing.launch.overhead=0";
    let (outcome, stats) = with_stats(scene("events", &options));
    outcome.says_once("CUDA events is predicted for h100 with");
    // At 1 MHz, a cycle is a microsecond.
    let cycles = column(&stats, "/cycles");
    assert_eq!(reading(&outcome.stdout, "nothing"), 0.0);
    assert_eq!(reading(&outcome.stdout, "kernel").round(), cycles[0] as f64);
    assert_eq!(reading(&outcome.stdout, "kernels").round(), cycles[1..].iter().sum::<u64>() as f64);

    assert!(reading(&scene("events", "").finish().stdout, "nothing") >= 20_000.0);
}

#[test]
fn loops_that_launches_and_copies_limit_are_within_a_fifth_of_an_h100() {
    let folder = tests_folder().join("timing/loops");
    let recorded = std::fs::read_to_string(folder.join("h100.csv")).unwrap();
    for name in ["tiny_kernel", "pinned_copies"] {
        let row = recorded.lines().find(|line| line.starts_with(name)).unwrap();
        let measured: f64 = row.split(',').nth(2).unwrap().parse().unwrap();
        let source = folder.join(name).with_extension("cu");
        let program = build(source.to_str().unwrap(), "-O2 -arch=sm_90");
        let outcome = warplift(["run", "--timing", "--"]).arg(program).finish();
        let predicted = reading(&outcome.has_status(0).stderr, "iteration:");
        assert!((predicted / measured - 1.0).abs() < 0.2, "{name}: {predicted}, not {measured}");
    }
}

#[test]
fn events_around_a_launch_that_is_not_timed_are_warned_of() {
    let warning = "leaves out launches that were not timed";
    scene("events", "--kernel scale").finish().has_status(0).says_once(warning);
}

#[test]
fn a_kernel_that_waits_for_a_later_one_is_warned_of_and_can_be_left_out() {
    let mut child = scene("waits-for-later", "--timing").stderr(Stdio::piped()).spawn().unwrap();
    let warning = BufReader::new(child.stderr.take().unwrap()).lines().next();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(warning.unwrap().unwrap().contains("launch 1 is waiting for launch 0"));

    scene("waits-for-later", "--kernel await --threads 1").finish().has_status(0);
    scene("waits-for-copy", "--timing --threads 1").finish().has_status(0);
}

#[test]
fn timing_goes_on_after_a_fault_and_a_reset() {
    let (outcome, stats) = with_stats(scene("fault", "--timing"));
    outcome.says("illegal address in kernel crash");
    assert_eq!(column(&stats, "/grid/0"), [64, 1]);
}

#[test]
fn a_launch_that_faults_and_the_one_that_it_cancels_are_counted() {
    let (outcome, stats) = with_stats(scene("fault-in-stream", "--timing"));
    outcome.says("Launches that faulted or were cancelled, and are left out: 2.");
    assert_eq!([&stats["untimed_launches"], &stats["failed_launches"]], [2, 2]);

    let (outcome, stats) = with_stats(scene("fault-in-stream", "--kernel crash"));
    outcome.says("nothing was timed: each launch that was chosen faulted");
    assert_eq!([&stats["untimed_launches"], &stats["failed_launches"]], [3, 1]);
}

#[test]
fn a_launch_after_the_results_are_written_is_named() {
    let (outcome, stats) = with_stats(scene("late", "--timing"));
    outcome.says("shift(float*) is not timed: it was launched during the program's exit");
    assert_eq!(column(&stats, "/launch"), [0]);
}

#[test]
fn a_launch_that_the_program_never_waits_for_is_still_timed() {
    assert_eq!(column(&with_stats(scene("unawaited", "--timing")).1, "/launch"), [0]);
}

#[test]
fn every_child_launch_is_timed_after_its_parent() {
    let folder = tests_folder().join("features");
    let program = build(folder.join("cdp_nested.cu").to_str().unwrap(), "-arch=sm_90 -rdc=true");
    let [(outcome, one), (_, four)] = ["1", "4"].map(|threads| {
        let mut command = warplift(["run", "--threads", threads, "--"]);
        command.arg(&program);
        with_stats(command)
    });
    outcome.prints(&std::fs::read_to_string(folder.join("cdp_nested.expected")).unwrap());
    assert_eq!(one, four);
    let launches = one["launches"].as_array().unwrap();
    let is_child: Vec<_> = launches.iter().map(|launch| launch["is_child"] == true).collect();
    // Each of the first kernel's 24 threads launches one child.
    assert_eq!(is_child[..26], [&[false][..], &[true; 24], &[false]].concat());
}
