//! The suites whose results were recorded on an H100. `tests/README.md` describes them.

use crate::support::{Finish, WARPLIFT, command, run, tests_folder, toolkit};

const STATIC_CUDART: &str = "";
const SHARED_CUDART: &str = "-cudart shared";

/// Checks every program in a folder against its transcript, on one thread and on two.
#[track_caller]
fn check_transcripts(folder: &str, nvcc_flags: &str) {
    check_transcripts_with(folder, nvcc_flags, &["--threads=1", "--threads=2"]);
}

#[track_caller]
fn check_transcripts_with(folder: &str, nvcc_flags: &str, options: &[&str]) {
    let folder = tests_folder().join(folder);
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let programs = files.filter(|path| path.extension().is_some_and(|it| it == "cu")).count();
    for option in options {
        let launcher = shlex::try_join([WARPLIFT, "run", option, "--"]).unwrap();
        command("python3")
            .arg(tests_folder().join("tools/transcripts.py"))
            .arg(&folder)
            .args(["--timeout=300", "--with", &launcher, &format!("--nvcc-flags={nvcc_flags}")])
            .env("NVCC", toolkit().join("bin/nvcc"))
            .finish()
            .has_status(0)
            .prints(&format!("{programs} passed, 0 failed\n"));
    }
}

#[track_caller]
fn check_isa(arguments: &[&str], cases: usize) {
    run("python3")
        .arg(tests_folder().join("isa/check.py"))
        .args(arguments)
        .arg("--timeout=300")
        .finish()
        .has_status(0)
        .prints_part(&format!("\n{cases} passed, 0 failed\n"));
}

#[test]
fn workloads_print_their_transcripts_with_a_static_cudart() {
    check_transcripts("workloads", STATIC_CUDART);
}

#[test]
fn timed_workloads_print_their_transcripts_and_are_near_the_h100s_cycles() {
    let launcher = shlex::try_join([WARPLIFT, "run", "--timing", "--cold-caches"]).unwrap();
    command("python3")
        .arg(tests_folder().join("tools/accuracy.py"))
        .arg(tests_folder().join("workloads"))
        .args(["--size=small", "--max-error=12", "--with", &launcher])
        .env("NVCC", toolkit().join("bin/nvcc"))
        .finish()
        .has_status(0)
        .prints_part("35 items from 20 programs, 0 failed\n");
}

#[test]
fn workloads_print_their_transcripts_with_a_shared_cudart() {
    check_transcripts("workloads", SHARED_CUDART);
}

#[test]
fn feature_programs_print_their_transcripts_whether_or_not_they_are_timed() {
    check_transcripts_with("features", STATIC_CUDART, &["--threads=1", "--threads=2", "--timing"]);
}

#[test]
fn api_programs_print_their_transcripts_with_a_static_cudart() {
    check_transcripts("api", STATIC_CUDART);
}

#[test]
fn api_programs_print_their_transcripts_with_a_shared_cudart() {
    check_transcripts("api", SHARED_CUDART);
}

#[test]
fn instruction_forms_match_the_h100() {
    check_isa(&["forms"], 6638);
}

#[test]
fn tensor_core_instructions_match_the_h100() {
    check_isa(&["tensor"], 718);
}

#[test]
fn control_flow_programs_match_the_h100() {
    check_isa(&["programs"], 300);
}
