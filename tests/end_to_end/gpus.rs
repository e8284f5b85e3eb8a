//! Choosing and changing the GPU.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use warplift_gpu::Draft;

use crate::support::{FAILED, Finish, WARPLIFT, command, preloaded, scratch, warplift};
use crate::timed::{FIVE, column, program, scene, with_stats};

#[test]
fn every_listed_gpu_runs_under_timing_and_is_marked_unless_it_was_validated() {
    let list = warplift(["gpus"]).finish().stdout;
    let rows: Vec<_> = list.lines().skip(1).map(|line| line.split_whitespace()).collect();
    assert_eq!(rows.len(), 6);
    for mut row in rows {
        let (name, verdict) = (row.next().unwrap(), row.last().unwrap());
        let is_validated = ["h100", "h200"].contains(&name);
        assert_eq!(verdict, if is_validated { "validated" } else { "unvalidated" });

        // This toolkit has no target as early as a V100's.
        let target =
            if name == "v100" { "--set attributes.compute_capability_minor=5" } else { "" };
        let (outcome, stats) = with_stats(scene("five", &format!("--gpu {name} {target}")));
        assert_eq!(stats["gpu"]["is_validated"], is_validated);
        assert_eq!(outcome.prints(FIVE).stderr.contains("(unvalidated)"), !is_validated);
    }
}

#[test]
fn a_setting_changes_the_prediction_and_a_shown_file_repeats_it() {
    let slower = "timing.dram.latency_ns=2000";
    let cycles = |options: &str| column(&with_stats(scene("five", options)).1, "/cycles")[0];
    let (usual, changed) =
        (cycles("--cold-caches"), cycles(&format!("--cold-caches --set {slower}")));
    // One load from memory lies on the critical path, and 1.8 microseconds are 3,500 cycles.
    assert!(changed > usual + 3500, "{usual}, {changed}");

    let folder = scratch();
    let file = folder.path().join("slow.toml");
    let shown = warplift(["gpus", "show", "h100", "--set", slower]).finish();
    shown.has_status(0).prints_part("UNVALIDATED").prints_part("clock_rate = 1980000  # kHz");
    fs::write(&file, shown.stdout).unwrap();
    assert_eq!(cycles(&format!("--cold-caches --gpu {}", file.display())), changed);
}

#[test]
fn a_bad_description_is_refused_with_its_file_key_and_reason() {
    let folder = scratch();
    let file = folder.path().join("bad.toml");
    fs::write(&file, "extends = 'h200'\n[timing.l2]\nways = 0").unwrap();
    let message = "bad.toml: timing.l2.ways: must be from 1 to";
    warplift(["gpus", "show"]).arg(&file).finish().has_status(2).prints("").says(message);
    scene("five", "").env("WARPLIFT_GPU", &file).finish().has_status(2).prints("").says(message);
    let mut direct = preloaded(program());
    direct.arg("unawaited").env("WARPLIFT_GPU", &file).finish().has_status(FAILED).says(message);
}

/// The H100's numbers that the model reads, less those that would make the launch itself invalid.
fn keys_of_the_model() -> Vec<String> {
    let listing = Draft::open(Path::new("h100")).unwrap().listing();
    let parts = ["timing.", "costs.", "allocation.", "multiprocessor", "clock", "bus_width", "l2_"];
    let keys = listing.lines().filter_map(|line| Some(line.split_once(" = ")?.0));
    keys.filter(|key| parts.iter().any(|part| key.contains(part))).map(String::from).collect()
}

const VALUES: &[&str] = &[
    "0",
    "0.01",
    "1",
    "2",
    "3",
    "7",
    "13",
    "127",
    "129",
    "1000",
    "1024",
    "1025",
    "8191",
    "10000",
    "32769",
    "60000",
    "65536",
    "1000000",
    "16777216",
    "100000000",
    "1073741824",
    "nan",
    "[]",
    "[0]",
    "fifo",
    "random",
    "round-robin",
    "greedy-then-youngest",
    "first-come",
];

fn is_accepted(settings: &[String]) -> bool {
    let mut draft = Draft::open(Path::new("h100")).unwrap();
    settings.iter().all(|setting| draft.set(setting).is_ok()) && draft.finish().is_ok()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_accepted_description_runs_a_kernel_to_the_same_result(
        changes in prop::collection::vec((select(keys_of_the_model()), select(VALUES)), 0..120),
    ) {
        let mut settings = vec!["name=Any".to_owned()];
        for (key, value) in changes {
            settings.push(format!("{key}={value}"));
            if !is_accepted(&settings) {
                settings.pop();
            }
        }
        let mut run = command("timeout");
        run.args(["60", WARPLIFT, "run", "--timing", "--set", &settings.join(";"), "--"]);
        // Each of 12 * 256 threads adds 2.
        run.arg(program()).arg("mixed").finish().has_status(0).prints("6144\n");
    }
}
