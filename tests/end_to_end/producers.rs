//! PTX from other compilers, for other GPUs, and from editors.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{FAILED, Finish, SQUARES, build, preloaded, scratch, tests_folder, warplift};

const KERNELS: [&str; 5] = ["scale_add", "softmax", "histogram", "collatz", "matmul"];

fn produced(name: &str) -> PathBuf {
    tests_folder().join("producers/ptx").join(name)
}

#[track_caller]
fn check(gpu: &str, ptx: &Path, kernel: &str) {
    let mut command = warplift(["run", "--gpu", gpu, "--"]);
    command.arg(build("runs_producer.cu", "-lcuda")).arg(ptx).arg(kernel);
    command.finish().succeeds_with("correct\n");
}

#[test]
fn ptx_from_compilers_of_cuda_gives_the_results_of_the_cpu() {
    for (file, gpu) in [
        ("clang_O0.ptx", "h100"),
        ("clang_O2.ptx", "h100"),
        ("cuda11.ptx", "h100"),
        ("cuda12.ptx", "h100"),
        ("nvrtc13.ptx", "rtx5090"),
    ] {
        KERNELS.iter().for_each(|kernel| check(gpu, &produced(file), kernel));
    }
}

#[test]
fn ptx_from_triton_and_numba_gives_the_results_of_the_cpu() {
    for producer in ["triton", "numba"] {
        for kernel in KERNELS {
            check("h100", &produced(&format!("{producer}/{kernel}.ptx")), kernel);
        }
    }
}

#[test]
fn ptx_written_by_hand_gives_the_results_of_the_cpu() {
    check("h100", &tests_folder().join("producers/by_hand.ptx"), "scale_add");
}

#[test]
fn a_file_as_editors_save_it_runs_like_a_clean_one() {
    let clean = fs::read_to_string(build("squares.cu", "-ptx")).unwrap();
    let commented =
        clean.replace(";\n", "; // größe → 尺寸 { \"\n").replace("{\n", "{ /* é } */\n");
    let saved = commented.trim_end().replace(' ', "\t").replace('\n', "\r\n");
    let folder = scratch();
    let file = folder.path().join("my kernels/für später.ptx");
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, format!("\u{feff}{saved}")).unwrap();

    preloaded(build("loads_module.cu", "-lcuda")).arg(&file).finish().succeeds_with(SQUARES);
    let inspect = || warplift(["inspect", "--compile"]).arg(&file).finish();
    inspect().has_status(0).prints_part("ok     squares(int*)\n");

    let line = clean.lines().position(|line| line.contains("st.global")).unwrap() + 1;
    fs::write(&file, format!("\u{feff}{}", saved.replace("st.global", "sst.global"))).unwrap();
    inspect().has_status(1).prints_part(&format!("für später.ptx:{line}:2: `sst` is not"));
}

#[test]
fn instructions_of_sm_120_run_on_the_rtx5090() {
    let program = build("blackwell.cu", "-arch=sm_120 -lcuda");
    let expected = "NVIDIA GeForce RTX 5090, sm_120\n\
                    wrong: f32x2 0, mixed 0, min and max 0, 256 bits 0, st.bulk 0, \
                    red.async 0, gather 0\n";
    for tier in ["converged", "masked", "stepwise"] {
        let mut command = warplift(["run", "--gpu", "rtx5090", "--"]);
        command.arg(&program).env("WARPLIFT_TIER", tier).finish().succeeds_with(expected);
    }
    preloaded(&program).env("WARPLIFT_GPU", "rtx5090").finish().succeeds_with(expected);
}

#[test]
fn code_for_a_later_gpu_is_refused_with_the_option_that_runs_it() {
    let program = build("squares.cu", "-arch=sm_120");
    warplift(["run", "--"])
        .arg(&program)
        .finish()
        .has_status(FAILED)
        .says("--gpu rtx5090 (unvalidated)");
    warplift(["inspect"]).arg(&program).finish().has_status(1).prints_part("--gpu rtx5090");
    warplift(["inspect", "--gpu", "rtx5090"]).arg(&program).finish().has_status(0);
}

#[test]
fn an_unknown_gpu_is_refused_with_the_known_names() {
    let known = "only h100, ";
    warplift(["run", "--gpu", "a1", "--", "true"]).finish().has_status(2).says(known);
    warplift(["run", "--", "true"]).env("WARPLIFT_GPU", "a1").finish().has_status(2).says(known);
    let mut program = preloaded(build("squares.cu", ""));
    program.env("WARPLIFT_GPU", "a1").finish().has_status(FAILED).says(known);
}
