//! Kernels that misuse an `mbarrier`, a cluster or a bulk copy end with a report, not a hang.

use crate::support::{Finish, build, run};

#[test]
fn a_deadlock_says_who_waits_where() {
    let program = build("stalls.cu", "-O2 -std=c++17 -arch=sm_90");
    for (case, reports) in [
        ("missing_bytes", ["warp 0 waits at barrier 0", "lacks 0 arrivals and 48 bytes"]),
        ("library", ["warp 1 waits at the mbarrier", "lacks 3 arrivals"]),
        ("cluster", ["rank 0 waits at the cluster's barrier", "rank 1 waits at the mbarrier"]),
    ] {
        for is_timed in ["", "1"] {
            let outcome = run(&program).arg(case).env("WARPLIFT_TIMING", is_timed).finish();
            outcome.says("deadlock").says(reports[0]).says(reports[1]);
        }
    }
}

#[test]
fn a_bad_count_address_or_map_is_a_cuda_error() {
    let program = build("stalls.cu", "-O2 -std=c++17 -arch=sm_90");
    for (case, error, report) in [
        ("extra_arrival", "cudaErrorLaunchFailure\n", "more arrivals than its phase expects"),
        ("missing_block", "cudaErrorIllegalAddress\n", "4-byte write"),
        ("long_copy", "cudaErrorIllegalAddress\n", "4096-byte write at shared address 0x400"),
        ("garbage_map", "cudaErrorIllegalInstruction\n", "tensor map"),
    ] {
        run(&program).arg(case).finish().prints(error).says(report);
    }
}
