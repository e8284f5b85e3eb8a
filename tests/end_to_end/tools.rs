//! Compilers and sanitizers under `warplift run`. `tests/build_tools.sh` has CMake and pytest.

use std::fs;

use crate::support::{Finish, SQUARES, build, fixture, run, scratch, toolkit};

#[test]
fn make_builds_for_the_native_gpu_and_the_result_runs() {
    let folder = scratch();
    let rule = "check:\n\t@$(NVCC) -arch=native $(SOURCE) -o squares\n\t@./squares\n";
    fs::write(folder.path().join("Makefile"), rule).unwrap();
    let mut make = run("make");
    make.env("NVCC", toolkit().join("bin/nvcc")).env("SOURCE", fixture("squares.cu"));
    make.arg("--silent").current_dir(folder.path()).finish().succeeds_with(SQUARES);
}

#[test]
fn a_program_built_with_address_sanitizer_runs_and_reports_no_leak() {
    let program = build("squares.cu", "-Xcompiler -fsanitize=address");
    run(&program).finish().succeeds_with(SQUARES);
    // Test runners set the variable anew, since a real GPU needs this option.
    let mut with_options = run("env");
    with_options
        .arg("ASAN_OPTIONS=protect_shadow_gap=0")
        .arg(program)
        .finish()
        .succeeds_with(SQUARES);
}
