//! `--fast-timing` gives a program the same results, and says that its times are sampled.

use std::fs;

use crate::support::{Finish, build, tests_folder, warplift};
use crate::timed::{FIVE, column, scene, with_stats};

#[test]
fn a_sampled_grid_computes_and_counts_all_that_a_simulated_one_does() {
    let source = tests_folder().join("workloads/transpose.cu");
    let program = build(source.to_str().unwrap(), "-arch=compute_75 -lineinfo");
    let [(plain, full), (sampled, fast)] = ["--timing", "--fast-timing"].map(|mode| {
        // Its 140 blocks are then many waves.
        let mut run = warplift(["run", mode, "--set", "attributes.multiprocessor_count=1", "--"]);
        run.arg(&program).arg("small");
        with_stats(run)
    });
    sampled.prints(&fs::read_to_string(source.with_extension("expected")).unwrap());
    sampled.says("This is sampled");
    assert!(!plain.stderr.contains("sampled"));
    assert_eq!([&full["is_sampled"], &fast["is_sampled"]], [false, true]);
    assert_eq!(column(&fast, "/thread_instructions"), column(&full, "/thread_instructions"));
    let launches = fast["launches"].as_array().unwrap();
    assert!(launches.iter().all(|it| it["simulated_share"].as_f64().unwrap() < 0.5));
}

#[test]
fn a_repeated_launch_runs_and_takes_the_cycles_of_the_first() {
    let (outcome, stats) = with_stats(scene("five", "--fast-timing --cold-caches"));
    assert!(!outcome.prints(FIVE).stderr.contains("far off"));
    let launches = stats["launches"].as_array().unwrap().iter();
    let shares: Vec<_> = launches.map(|it| it["simulated_share"].as_f64().unwrap()).collect();
    assert_eq!(shares, [1.0, 1.0, 0.0, 0.0, 0.0]);
    let cycles = column(&stats, "/cycles");
    assert_eq!(cycles[2..], cycles[..3]);
}

#[test]
fn a_launch_that_follows_one_that_exited_early_is_warned_of() {
    let outcome = scene("gated", "--fast-timing --cold-caches").finish();
    outcome.has_status(0).says("the time of gated(int const*, float*) may be far off");
}

#[test]
fn a_sample_cannot_be_traced() {
    let outcome = scene("five", "--fast-timing --trace /dev/null").finish();
    outcome.has_status(2).prints("").says("--trace: with --fast-timing");
}
