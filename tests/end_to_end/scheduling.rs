//! What must not depend on how warps and blocks are run, and what only warplift promises of that.

use crate::support::{Finish, build, run, tests_folder};

#[test]
fn random_programs_give_the_same_on_any_threads_and_in_any_tier() {
    let digests = |threads, tier| {
        let mut command = run("python3");
        command.arg(tests_folder().join("isa/digests.py")).args(["7", "3"]);
        command.env("WARPLIFT_THREADS", threads).env("WARPLIFT_TIER", tier).finish()
    };
    let first = digests("1", "converged");
    assert_eq!(first.has_status(0).stdout.lines().count(), 36);
    for (threads, tier) in [("2", "converged"), ("2", "masked"), ("1", "stepwise")] {
        digests(threads, tier).succeeds_with(&first.stdout);
    }
}

#[test]
fn a_block_that_takes_tickets_is_not_suspended_for_the_next() {
    let mut command = run(build("two_modules.cu", "-lcuda"));
    command.arg("tickets").env("WARPLIFT_THREADS", "1");
    command.finish().succeeds_with("CUDA_SUCCESS 999 1999 2999 3999\n");
}

#[test]
fn a_function_pointer_works_only_in_its_own_module_and_with_its_own_signature() {
    let program = build("two_modules.cu", "-lcuda");
    run(&program).arg("own").finish().succeeds_with("CUDA_SUCCESS 1 0 0 0\n");
    for case in ["foreign", "mismatched"] {
        run(&program)
            .arg(case)
            .finish()
            .prints("CUDA_ERROR_INVALID_PC 0 0 0 0\n")
            .says("-rdc=true");
    }
}

#[test]
fn a_counted_barrier_does_not_wait_for_warps_that_have_exited() {
    let mut command = run(build("two_modules.cu", "-lcuda"));
    command.arg("deserted").finish().succeeds_with("CUDA_SUCCESS 64 0 0 0\n");
}
