//! `run --capture` and `warplift replay`.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use lz4_flex::frame::{FrameDecoder, FrameEncoder};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    FAILED, Finish, Outcome, WARPLIFT, build, command, fixture, preloaded, scratch, tests_folder,
    toolkit, warplift,
};
use crate::timed::column;

const BAD_INPUT: i32 = 2;

/// What a replay of `captured.cu all` ends with.
const ALL_IDENTICAL: &str = "17 launches: 17 identical\n";

/// The launch of `walk`, which adds to the variable `total`.
const WALK: &str = "process-0/000001.launch";

fn program() -> PathBuf {
    build("captured.cu", "-arch=sm_90")
}

struct Capture(TempDir);

impl Capture {
    fn empty() -> Capture {
        Capture(scratch())
    }

    /// Of `captured.cu` in one of its modes.
    fn of(mode: &str, options: &[&str]) -> Capture {
        let capture = Capture::empty();
        capture.run(mode, options).succeeds_with("");
        capture
    }

    /// A copy of the one that was made of `captured.cu all` when the format was new.
    fn of_version_1() -> Capture {
        let capture = Capture::empty();
        command("cp")
            .arg("-r")
            .arg(fixture("capture-v1"))
            .arg(capture.root())
            .finish()
            .has_status(0);
        capture
    }

    fn root(&self) -> PathBuf {
        self.beside("capture")
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn warplift(&self, words: &[&str]) -> Command {
        let mut command = warplift([]);
        command.current_dir(&self.0).args(words);
        command
    }

    fn run(&self, mode: &str, options: &[&str]) -> Outcome {
        let mut command = self.warplift(&["run", "--capture=capture"]);
        command.args(options).arg("--").arg(program()).arg(mode).finish()
    }

    fn replay(&self, options: &[&str]) -> Outcome {
        self.warplift(&["replay", "capture"]).args(options).finish()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.beside(name)).unwrap()).unwrap()
    }

    /// Changes a launch as docs/capture.md says that a tool may.
    fn edit(&self, launch: &str, change: impl FnOnce(&mut Value)) {
        let (path, mut text) = (self.root().join(launch), Vec::new());
        FrameDecoder::new(fs::File::open(&path).unwrap()).read_to_end(&mut text).unwrap();
        let mut launch = serde_json::from_slice(&text).unwrap();
        change(&mut launch);
        let mut encoder = FrameEncoder::new(fs::File::create(&path).unwrap());
        encoder.write_all(launch.to_string().as_bytes()).unwrap();
        encoder.finish().unwrap();
    }

    /// One file of each kind, by its path in the capture.
    fn samples(&self) -> [PathBuf; 4] {
        let pages = self.root().join("pages").read_dir().unwrap();
        let page = Path::new("pages").join(pages.map(|it| it.unwrap().file_name()).min().unwrap());
        ["warplift-capture.json".into(), "process-0/journal.jsonl".into(), WALK.into(), page]
    }
}

fn buffer_named<'a>(launch: &'a mut Value, name: &str) -> &'a mut Value {
    let mut buffers = launch["buffers"].as_array_mut().unwrap().iter_mut();
    buffers.find(|buffer| buffer["name"] == name).unwrap()
}

fn cycles(stats: &Value) -> Vec<u64> {
    stats["launches"].as_array().unwrap().iter().map(|it| it["cycles"].as_u64().unwrap()).collect()
}

#[test]
fn pointers_variables_and_every_kind_of_launch_and_memory_repeat() {
    let capture = Capture::of("all", &["--threads=1"]);
    capture.replay(&[]).succeeds_with(ALL_IDENTICAL);
    // Alone, a launch has nothing from those before it.
    for number in [1, 3, 12, 15, 16] {
        let file = format!("capture/process-0/{number:06}.launch");
        capture.warplift(&["replay", &file]).finish().succeeds_with("1 launch: 1 identical\n");
    }
}

#[test]
fn a_capture_of_version_1_still_replays() {
    let capture = Capture::of_version_1();
    capture.replay(&[]).succeeds_with(ALL_IDENTICAL);
    let listing = capture.replay(&["--list", "--kernel=reverse"]);
    listing.has_status(0).prints_part("80000 dynamic shared bytes").prints_part("1: u32 20000\n");
}

#[test]
fn the_small_workloads_repeat() {
    command("python3")
        .arg(tests_folder().join("tools/replays.py"))
        .arg(tests_folder().join("workloads"))
        .args(["--warplift", &shlex::try_quote(WARPLIFT).unwrap()])
        .env("NVCC", toolkit().join("bin/nvcc"))
        .finish()
        .has_status(0)
        .prints_part("; 20 passed, 0 failed\n");
}

#[test]
fn a_timed_replay_has_the_cycles_of_the_original_on_the_same_gpu() {
    let capture = Capture::empty();
    let description = "extends = \"h200\"\nattributes.multiprocessor_count = 8\n";
    fs::write(capture.beside("gpu.toml"), description).unwrap();
    capture.run("all", &["--gpu=gpu.toml", "--cold-caches", "--stats=run.json"]).has_status(0);
    fs::remove_file(capture.beside("gpu.toml")).unwrap();
    let timed = |options: &[&str]| {
        capture
            .replay(&[&["--cold-caches", "--stats=replay.json"], options].concat())
            .has_status(0);
        cycles(&capture.json("replay.json"))
    };
    let original = cycles(&capture.json("run.json"));
    assert_eq!((timed(&[]), original.len()), (original.clone(), 17));
    assert_eq!(timed(&["--launches=8"]), original[8..9]);
    assert_ne!(timed(&["--launches=8", "--set=timing.launch.overhead=1"]), original[8..9]);
}

#[test]
fn a_choice_of_launches_does_not_turn_timing_on() {
    let capture = Capture::of("portable", &["--kernel=^c", "--launches=1"]);
    capture.replay(&["--list"]).prints_part("000002.launch\n  choose\n");
    capture.replay(&["--launches=2"]).succeeds_with("1 launch: 1 identical\n");
    capture.replay(&["--launches=0"]).has_status(BAD_INPUT).says("none of the launches chosen");
}

#[test]
fn other_streams_do_not_change_what_a_launch_is_seen_to_do() {
    let capture = Capture::of("streams", &["--threads=4"]);
    capture.replay(&[]).succeeds_with("8 launches: 8 identical\n");
}

#[test]
fn a_kernel_that_waits_for_the_host_ends_and_is_marked() {
    Capture::of("handshake", &[]).replay(&["--list"]).prints_part("the host went on beside it");
}

#[test]
fn what_cannot_be_captured_is_named_by_the_run_and_by_the_replay() {
    let capture = Capture::empty();
    capture.run("conditional", &[]).has_status(0).says("add is not captured: it is in the body");
    capture.replay(&[]).prints("1 launch: 1 identical\n").says("not in the capture: 1 of add");
    capture.replay(&["--stats=s.json"]).says("Launches that were not timed: 1.");
    assert_eq!(capture.json("s.json")["untimed_launches"], 1);
}

#[test]
fn a_launch_that_warplift_could_not_run_is_not_saved_as_the_kernels_fault() {
    let capture = Capture::empty();
    capture.run("unsupported", &[]).has_status(FAILED).says("slant is not captured");
    capture.replay(&[]).has_status(BAD_INPUT).says("not in the capture: 1 of slant");
}

#[test]
fn a_replays_report_has_the_captures_name_and_numbers_and_counts_what_it_lacks() {
    let capture = Capture::of_version_1();
    capture.replay(&["--launches=3,8", "--report=r.csv", "--stats=s.json"]).has_status(0);
    let stats = capture.json("s.json");
    assert_eq!((column(&stats, "/launch"), &stats["untimed_launches"]), (vec![3, 8], &json!(15)));
    let table = fs::read_to_string(capture.beside("r.csv")).unwrap();
    assert_eq!(table.matches("\ncapture,h100,").count(), 2, "{table}");
}

#[test]
fn a_check_captures_the_launches_that_variables_choose() {
    let capture = Capture::empty();
    let mut check = capture.warplift(&["check", "--capture=capture", "--kinds=deadlock"]);
    check.arg(program()).arg("portable").env("WARPLIFT_KERNEL", "^c").env("WARPLIFT_LAUNCHES", "1");
    check.finish().has_status(0);
    capture.replay(&[]).succeeds_with("1 launch: 1 identical\n");
    capture.replay(&["--list"]).prints_part("000002.launch\n  choose\n");
}

#[test]
fn a_replay_under_check_has_the_tolerance_of_a_checked_one() {
    let capture = Capture::of("series", &["--threads=1"]);
    // The sum is 8.9, so its last term is 2.7e-5 of it.
    capture.edit("process-0/000000.launch", |launch| launch["grid"][0] = json!(4095));
    capture.replay(&[]).has_status(1);
    let outcome = capture.warplift(&["check", "--", WARPLIFT, "replay", "capture"]).finish();
    outcome.has_status(0).prints("1 launch: 1 within tolerance\n");
}

#[test]
fn an_option_that_would_have_no_effect_is_refused_by_name() {
    let capture = Capture::of_version_1();
    capture
        .replay(&["--check", "--cold-caches"])
        .has_status(BAD_INPUT)
        .says("--cold-caches: it asks");
    capture
        .replay(&["--list", "--stats=s"])
        .has_status(BAD_INPUT)
        .says("--stats: it does not apply");
}

#[test]
fn a_workers_own_error_is_not_taken_for_a_difference() {
    Capture::empty().warplift(&["replay-worker", "absent"]).finish().has_status(FAILED);
}

#[test]
fn an_error_cannot_command_the_terminal() {
    let outcome = Capture::empty().warplift(&["replay", "a\u{1b}[2J"]).finish();
    outcome.has_status(BAD_INPUT).says("warplift: a [2J: ");
}

#[test]
fn the_first_launch_and_buffer_that_differ_are_named() {
    let capture = Capture::of_version_1();
    capture.edit(WALK, |launch| buffer_named(launch, "total")["after"] = Value::Null);
    let outcome = capture.replay(&[]);
    outcome.has_status(1).prints("17 launches: 16 identical, 1 different\n");
    outcome.says("launch 1, walk, differs in the variable total").says("replayed: 0x00000054");
    capture.replay(&["--no-compare"]).succeeds_with("17 launches: 17 not compared\n");
}

#[test]
fn atomics_in_another_order_are_within_tolerance_and_not_identical() {
    let (capture, shuffled) = (Capture::of_version_1(), ["--kernel=sum", "--shuffle=1"]);
    capture.replay(&shuffled).succeeds_with("1 launch: 1 within tolerance\n");
    let exact = capture.replay(&[shuffled[0], shuffled[1], "--tolerance=0"]);
    exact.has_status(1).says("0 past where parameter 0 points").says("it has atomics");
}

#[test]
fn a_launch_that_faulted_faults_again() {
    let capture = Capture::empty();
    capture.run("fault", &[]).has_status(0).says("illegal address");
    let outcome = capture.replay(&[]);
    outcome.says("illegal address").prints("2 launches: 1 identical, 1 faulted as when captured\n");
    capture
        .replay(&["--no-compare"])
        .has_status(FAILED)
        .says("launch 1, chain, cannot be replayed");

    let faulty = "process-0/000001.launch";
    capture.edit(faulty, |launch| {
        assert_eq!(launch["fault_kind"], "illegal_address");
        launch["fault_kind"] = json!("trap");
    });
    capture.replay(&[]).has_status(1).says("It had another fault");
    capture.edit(faulty, |launch| _ = launch.as_object_mut().unwrap().remove("fault_kind"));
    capture.replay(&[]).has_status(0);
}

#[test]
fn the_checker_finds_a_race_in_a_replay_and_nothing_in_sound_launches() {
    Capture::of("race", &["--threads=1"]).replay(&["--check"]).has_status(1).says("race");
    let capture = Capture::of_version_1();
    let check = ["check", "--json=found.json", "--", WARPLIFT, "replay", "--no-compare", "capture"];
    capture.warplift(&check).finish().has_status(0);
    assert_eq!(capture.json("found.json")["findings"], json!([]));
}

#[test]
fn processes_share_a_folder_and_a_new_run_replaces_them() {
    let capture = Capture::empty();
    let script = r#"cd / && { "$0" race & "$0" hasty & "$0" streams; wait; }"#;
    let mut run =
        capture.warplift(&["run", "--threads=1", "--capture=capture", "sh", "-c", script]);
    run.arg(program()).finish().succeeds_with("");
    capture.replay(&[]).succeeds_with("10 launches: 10 identical\n");

    fs::write(capture.root().join("notes"), "mine").unwrap();
    capture.run("hasty", &[]).succeeds_with("");
    let mut bare = preloaded(program());
    bare.arg("hasty").env("WARPLIFT_CAPTURE", capture.root()).finish().succeeds_with("");
    capture.replay(&[]).succeeds_with("2 launches: 2 identical\n");
    assert!(capture.root().join("notes").exists());
}

#[test]
fn a_replay_can_be_captured_elsewhere_but_not_over_itself() {
    let capture = Capture::of_version_1();
    capture.replay(&["--capture=./capture"]).has_status(BAD_INPUT).says("being replayed");
    capture.replay(&["--capture=part", "--launches=1,15"]).has_status(0);
    capture.warplift(&["replay", "part"]).finish().succeeds_with("2 launches: 2 identical\n");
}

#[test]
fn a_folder_that_is_not_ours_is_left_alone() {
    let capture = Capture::empty();
    fs::create_dir_all(capture.root().join("pages/mine")).unwrap();
    capture.run("race", &[]).has_status(BAD_INPUT).says("pages is in the way");
    assert!(capture.root().join("pages/mine").exists());
    capture.replay(&[]).has_status(BAD_INPUT).says("neither a capture");
}

#[test]
fn a_killed_run_leaves_a_capture_that_says_so() {
    let capture = Capture::empty();
    assert!(!capture.run("killed", &[]).status.success());
    capture.replay(&[]).has_status(BAD_INPUT).says("journal.jsonl: it is truncated or unfinished");
    capture.replay(&["--kernel=chain"]).has_status(BAD_INPUT).says("truncated or unfinished");
    let outcome = capture.replay(&["--launches=0-"]);
    outcome.has_status(0).prints("1 launch: 1 identical\n").says("truncated or unfinished");
}

#[test]
fn a_write_that_fails_fails_the_run_and_leaves_nothing_that_looks_whole() {
    let capture = Capture::empty();
    let script = r#"trap "" XFSZ; ulimit -f 2; exec "$0" portable"#;
    let mut run = capture.warplift(&["run", "--capture=capture", "sh", "-c", script]);
    run.arg(program()).finish().has_status(FAILED).prints("").says("cannot write the capture");
    capture.replay(&[]).has_status(BAD_INPUT).says("unfinished");
    capture.replay(&["--launches=0-"]).has_status(BAD_INPUT).says("none of the launches");
}

#[test]
fn a_file_that_is_cut_changed_missing_or_a_link_is_refused_by_name() {
    let capture = Capture::of_version_1();
    for name in capture.samples() {
        let (path, outside) = (capture.root().join(&name), capture.beside("outside"));
        let whole = fs::read(&path).unwrap();
        let mut changed = whole.clone();
        changed[whole.len() / 2..][..4].copy_from_slice(b"\"\xff\n\0");
        let name = name.file_name().unwrap().to_str().unwrap();
        let check_is_refused =
            || _ = capture.replay(&[]).has_status(BAD_INPUT).prints("").says(name);
        for damaged in [&whole[..whole.len() / 2], &whole[..whole.len() - 1], &[], &changed] {
            fs::write(&path, damaged).unwrap();
            check_is_refused();
        }
        fs::remove_file(&path).unwrap();
        check_is_refused();
        fs::write(&outside, whole).unwrap();
        symlink(&outside, &path).unwrap();
        check_is_refused();
        fs::rename(outside, path).unwrap();
    }
    for folder in ["pages", "process-0"].map(|name| capture.root().join(name)) {
        fs::rename(&folder, capture.beside("moved")).unwrap();
        symlink(capture.beside("moved"), &folder).unwrap();
        capture.replay(&[]).has_status(BAD_INPUT).says("it is a link");
        fs::remove_file(&folder).unwrap();
        fs::rename(capture.beside("moved"), folder).unwrap();
    }
}

#[test]
fn a_launch_that_asks_for_the_impossible_is_refused() {
    let edits: [(fn(&mut Value), _); _] = [
        (|it| it["buffers"][0]["before"] = json!("../../outside"), "not hexadecimal"),
        (|it| it["buffers"][0]["bytes"] = json!(u64::MAX), "overlap"),
        (
            |it| {
                it["buffers"] =
                    json!([{"address": 4096, "bytes": 1u64 << 40, "kind": "device", "before": "0"}])
            },
            "256 GiB",
        ),
        (|it| it["module"]["units"][0]["bytes"] = json!(1u64 << 40), "1 GiB of PTX"),
        (|it| it["module"]["constants"] = json!({"start": 4096, "end": 8192}), "not in its memory"),
        (|it| it["module"]["variables"] = json!([]), "not in its memory"),
        (|it| it["heap"] = json!({"room": {"start": 8, "end": 64}, "blocks": []}), "heap"),
        (|it| it["parameter_bytes"] = json!([]), "wrong size"),
        (|it| it["block"] = json!([0, 1, 1]), "a side of the block"),
    ];
    for (edit, reason) in edits {
        let capture = Capture::of_version_1();
        capture.edit(WALK, edit);
        let outcome = capture.replay(&["--launches=1"]);
        assert!(matches!(outcome.status.code(), Some(BAD_INPUT | FAILED)), "{}", outcome.stderr);
        outcome.says(reason).says("000001.launch");
    }
}

#[test]
fn a_capture_cannot_name_a_file_as_its_gpu_or_a_later_version() {
    let capture = Capture::of_version_1();
    fs::write(capture.beside("gpu.toml"), "extends = \"h100\"").unwrap();
    let journal = capture.root().join("process-0/journal.jsonl");
    let text = fs::read_to_string(&journal).unwrap();
    fs::write(journal, text.replace("\"h100\"", "\"gpu.toml\"")).unwrap();
    capture.replay(&[]).has_status(BAD_INPUT).says("\"gpu.toml\", is unknown");
    fs::write(capture.root().join("warplift-capture.json"), r#"{"version":2}"#).unwrap();
    capture.replay(&[]).has_status(BAD_INPUT).says("it has version 2");
}

#[test]
fn a_replay_opens_no_source_file_that_its_ptx_names() {
    const LINE: &str = "*out = blockIdx.x;";
    let capture = Capture::empty();
    let mut run = capture.warplift(&["run", "--capture=capture", "--stats=run.json"]);
    run.arg(build("captured.cu", "-arch=sm_90 -lineinfo")).arg("race").finish().has_status(0);
    capture.replay(&["--no-compare", "--stats=replay.json"]).has_status(0);
    let quotes = |file| capture.json(file).to_string().contains(LINE);
    assert_eq!(["run.json", "replay.json"].map(quotes), [true, false]);
    assert!(!capture.replay(&["--check"]).says("captured.cu:").stderr.contains(LINE));
}

#[test]
fn warplift_does_not_pass_for_hardware() {
    let capture = Capture::of_version_1();
    let nested = capture.warplift(&["run", WARPLIFT, "replay", "--hardware", "capture"]).finish();
    nested.has_status(FAILED).says("the driver here is warplift's");
    capture.replay(&["--hardware", "--timing"]).has_status(BAD_INPUT).says("--timing: it does not");
}
