//! Linking, the stack, and launches from kernels. An H100 gives these statuses and numbers too.

use crate::support::{
    FAILED, Finish, Outcome, build, fixture, run, tests_folder, toolkit, warplift,
};

const RELOCATABLE: &str = "-arch=sm_90 -dc";

/// Links the files, which are in `fixtures/link` unless their paths are absolute, and runs them.
fn link(arguments: &[&str]) -> Outcome {
    run(build("link.cu", "-lcuda")).args(arguments).env("PTX_JIT_PATH", fixture("link")).finish()
}

fn link_children(flags: &str) -> Outcome {
    let (object, runtime) = (build("children.cu", flags), toolkit().join("lib/libcudadevrt.a"));
    link(&[object.to_str().unwrap(), runtime.to_str().unwrap()])
}

#[test]
fn the_example_finds_its_files_through_ptx_jit_path() {
    let folder = tests_folder().join("../examples/jit_link");
    run(build(folder.join("main.cu").to_str().unwrap(), "-lcuda"))
        .args(["square.ptx", "pi.ptx"])
        .env("PTX_JIT_PATH", format!("/nowhere:{}/ptx/", folder.display()))
        .finish()
        .succeeds_with("square.ptx: 0.333333\npi.ptx: 3.141593\n");
}

#[test]
fn hand_written_ptx_links_and_runs() {
    for (arguments, numbers) in [
        (&["caller.ptx", "alias.ptx", "common.ptx"][..], "7 0 0 0\n"),
        (&["variadic.ptx"], "321 5 0 0\n"),
        (&["inner.ptx"], "5 2 4 1\n"),
        (&["stack_reuse.ptx"], "10000 0 0 0\n"),
        (&["deep.ptx", "200000"], "12502500 0 0 0\n"),
    ] {
        link(arguments).succeeds_with(numbers);
    }
}

#[test]
fn a_failed_link_names_the_symbol_and_the_files() {
    for (arguments, parts) in [
        (&["caller.ptx"][..], &["`fill`"][..]),
        (
            &["caller.ptx", "alias.ptx", "null_store.ptx"],
            &["`fill`", "alias.ptx", "null_store.ptx"],
        ),
        (&["caller.ptx", "wrong_params.ptx"], &["`fill`", "caller.ptx", "wrong_params.ptx"]),
    ] {
        let outcome = link(arguments);
        outcome.prints("CUDA_ERROR_INVALID_SOURCE\n");
        parts.iter().for_each(|part| _ = outcome.says(part));
    }
}

#[test]
fn a_fault_names_its_own_unit_and_the_line_in_it() {
    link(&["caller.ptx", "null_store.ptx"])
        .prints("CUDA_ERROR_ILLEGAL_ADDRESS\n")
        .says(&format!("PTX line 9 of {}: st.global", fixture("link/null_store.ptx").display()));
}

#[test]
fn stack_overflow_is_an_illegal_address() {
    link(&["deep.ptx"]).prints("CUDA_ERROR_ILLEGAL_ADDRESS\n").says("stack overflow");
}

#[test]
fn an_object_file_links_with_libcudadevrt_and_launches_kernels() {
    link_children(RELOCATABLE).succeeds_with("5000 5000 0 0\n");
}

#[test]
fn a_child_that_cannot_run_fails_the_run() {
    link_children(&format!("{RELOCATABLE} -DUNRUNNABLE")).has_status(FAILED).says("multimem.st");
}

#[test]
fn inspect_links_units_and_leaves_out_libcudadevrt() {
    let source = tests_folder().join("features/cdp_calls.cu");
    let program = build(source.to_str().unwrap(), "-arch=sm_90 -rdc=true -lcudadevrt");
    let outcome = warplift(["inspect"]).arg(program).finish();
    outcome.has_status(0).prints_part("old_launch");
    assert!(!outcome.stdout.contains("memcpy"), "{}", outcome.stdout);
}
