//! `warplift check`, and `run --shuffle`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{
    Finish, WARPLIFT, build, command, fixture, scratch, tests_folder, toolkit, warplift,
};

const FOUND: i32 = 1;

fn hazards() -> PathBuf {
    build(
        "hazards.cu",
        "-arch=sm_90 -O2 -std=c++17 -lineinfo -g -Xcompiler -fno-optimize-sibling-calls",
    )
}

/// `warplift check OPTIONS -- hazards SCENE...`.
fn check(options: &[&str], scene: &[&str]) -> Command {
    let mut command = warplift(["check"]);
    command.args(options).arg("--").arg(hazards()).args(scene);
    command
}

fn python(script: &str) -> Command {
    let mut command = command("python3");
    command.arg(tests_folder().join("tools").join(script)).env("NVCC", toolkit().join("bin/nvcc"));
    command.args(["--with", &shlex::try_join([WARPLIFT, "check"]).unwrap()]);
    command
}

/// The kind and the line of each site in a JSON report.
fn sites(report: &Path) -> Vec<(String, u64)> {
    let report: Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    let of = |finding: &Value| {
        let kind = finding["kind"].as_str().unwrap().to_owned();
        let sites = finding["sites"].as_array().unwrap().clone();
        sites.into_iter().map(move |site| (kind.clone(), site["line"].as_u64().unwrap()))
    };
    report["findings"].as_array().unwrap().iter().flat_map(of).collect()
}

/// Each marked line of a fixture, with its scene and its kind.
fn scenes(name: &str) -> Vec<(u64, String, String)> {
    let source = fs::read_to_string(fixture(name)).unwrap();
    let marked = (1..).zip(source.lines()).filter_map(|(line, text)| {
        let (scene, kind) = text.split_once("// BUG ")?.1.split_once(": ")?;
        Some((line, scene.to_owned(), kind.to_owned()))
    });
    let scenes: Vec<_> = marked.collect();
    assert!(scenes.len() > 20);
    scenes
}

#[test]
fn each_mistake_is_reported_at_its_line_in_any_order_of_execution() {
    let folder = scratch();
    let report = folder.path().join("report.json");
    for (line, scene, kind) in scenes("hazards.cu") {
        for order in [&[][..], &["--shuffle", "5"]] {
            check(&[&["--json", report.to_str().unwrap()], order].concat(), &[&scene, "bug"])
                .finish();
            let found = sites(&report);
            assert!(found.contains(&(kind.clone(), line)), "{scene} {order:?} gave {found:?}");
        }
    }
}

#[test]
fn correct_programs_have_no_findings_in_any_order_or_tier() {
    for (_, scene, _) in scenes("hazards.cu") {
        for (order, tier) in [(&[][..], ""), (&["--shuffle", "5"], "stepwise")] {
            check(order, &[&scene])
                .env("WARPLIFT_TIER", tier)
                .finish()
                .has_status(0)
                .says("no findings");
        }
    }
}

#[test]
fn common_mistakes_are_reported_and_their_twins_pass() {
    let folder = scratch();
    let report = folder.path().join("report.json");
    let program = build("mistakes.cu", "-arch=sm_90 -O2 -std=c++17 -lineinfo -g");
    for (line, scene, kind) in scenes("mistakes.cu") {
        let mut check = warplift(["check", "--json", report.to_str().unwrap(), "--"]);
        check.arg(&program).arg(&scene).finish().has_status(0).says("no findings");
        check.arg("bug").finish();
        let found = sites(&report);
        assert!(found.contains(&(kind, line)), "{scene} gave {found:?}");
    }
}

#[test]
fn planted_bugs_are_found_and_their_twins_pass() {
    let sample = "barrier_in|bounds_global_n|deadlock_mb|leak_s|misaligned_sh|race_warp";
    python("bugs.py")
        .args(["--only", sample])
        .finish()
        .has_status(0)
        .prints("12 passed, 0 failed\n");
}

#[test]
fn real_programs_have_only_their_known_findings() {
    python("findings.py")
        .args(["--only", "^(?!lib_|core_math|hopper_wgmma|texture_)"])
        .finish()
        .has_status(0);
}

#[test]
fn a_report_has_both_lines_the_threads_the_allocation_and_a_fix() {
    let outcome = check(&[], &["event", "bug"]).finish();
    for part in [
        "race: unordered accesses to global memory between streams",
        "| __global__ void fill(int* out)",
        "| __global__ void read_after_event(",
        "by thread (0, 0, 0) of block (0, 0, 0) in fill(int*)",
        "at offset 0 in a device allocation of 1024 bytes",
        "cudaMalloc(p, BYTES)",
        "wait for the other with an event",
        "(64 times)",
        "warplift: 1 finding\n",
    ] {
        outcome.has_status(FOUND).says(part);
    }
}

#[test]
fn without_line_information_a_report_gives_ptx_and_says_so() {
    let outcome = warplift(["check", "--"])
        .arg(build("hazards.cu", "-arch=sm_90"))
        .args(["event", "bug"])
        .finish();
    outcome
        .has_status(FOUND)
        .says("| st.global.u32")
        .says("build with -lineinfo")
        .says("build with -g");
}

#[test]
fn stores_of_one_value_are_a_note_that_does_not_fail_the_run() {
    check(&[], &["agree"]).finish().has_status(0).says("no findings, 1 note (--notes shows them)");
    check(&["--notes"], &["agree"]).finish().has_status(0).says("all writers store the same value");
}

#[test]
fn a_loop_that_gives_up_by_itself_is_no_deadlock() {
    check(&[], &["give_up"]).finish().has_status(0).says("no findings");
}

#[test]
fn findings_outlive_a_crash() {
    let outcome = check(&[], &["crash"]).finish();
    assert_eq!(outcome.says("1 finding").status.code(), None);
}

#[test]
fn findings_can_be_chosen_by_kind_and_by_kernel() {
    for (options, status) in [
        (["--kinds", "leak,race"], FOUND),
        (["--kinds", "leak"], 0),
        (["--kernel", r"^fill\("], FOUND),
        (["--kernel", "agree"], 0),
    ] {
        check(&options, &["event", "bug"]).finish().has_status(status);
    }
    check(&["--kinds", "races"], &["event"]).finish().has_status(2).says("is not one of");
}

#[test]
fn suppressions_match_a_kind_and_a_kernel_or_a_line() {
    let folder = scratch();
    let file = folder.path().join("suppressions");
    for (rules, status, words) in [
        ("# known\n\nrace: read_after_event\n", 0, "no findings, 1 suppressed"),
        (r"*:hazards\.cu:\d+$", 0, "1 suppressed"),
        ("leak:read_after_event\nrace:other", FOUND, "1 finding"),
        ("race:x\nrace (", 1, "suppressions:2: expected KIND:REGEX"),
    ] {
        fs::write(&file, rules).unwrap();
        check(&["--suppressions", file.to_str().unwrap()], &["event", "bug"])
            .finish()
            .has_status(status)
            .says(words);
    }
}

#[test]
fn a_seed_always_gives_the_same_order_of_blocks_and_warps() {
    let order = |seed| {
        let outcome =
            warplift(["run", "--shuffle", seed, "--"]).arg(hazards()).arg("print_order").finish();
        outcome.has_status(0).stdout.lines().map(|warp| warp.parse().unwrap()).collect::<Vec<u32>>()
    };
    let mut first = order("1");
    assert_eq!(first, order("1"));
    assert_ne!(first, order("2"));
    assert!(!first.iter().map(|warp| warp / 4).is_sorted(), "the blocks are shuffled");
    assert!(!first.chunks(4).all(<[u32]>::is_sorted), "the warps are shuffled");
    first.sort_unstable();
    assert!(first.into_iter().eq(0..32));
}
