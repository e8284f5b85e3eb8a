//! Several GPUs. The expected answers are those of NVIDIA's programming guide and API reference.

use crate::support::{Finish, Outcome, build, warplift};

#[track_caller]
fn check(scene: &str, lines: &[&str]) -> Outcome {
    let program = build("devices.cu", "-arch=sm_90 -lcuda");
    let outcome = warplift(["run", "--devices", "3", "--"]).arg(program).arg(scene).finish();
    outcome.has_status(0).prints(&(lines.join("\n") + "\n"));
    outcome
}

#[test]
fn each_device_has_its_own_identity_memory_and_variables() {
    let lines = [
        "count: cudaSuccess 3",
        "one too far: cudaErrorInvalidDevice",
        "same name, same UUID: yes no",
        "by bus id: cudaSuccess 1",
        "current: cudaSuccess 1",
        "pointer: cudaSuccess 1 no",
        "variables: cudaSuccess 2 3",
    ];
    check("identities", &lines);
}

#[test]
fn cuda_visible_devices_chooses_and_orders_them() {
    // "warplift-gpu-002" in hexadecimal.
    const THIRD: &str = "GPU-77617270-6c69-6674-2d67-70752d303032";
    for (list, expected) in [
        ("0,1,2", "cudaSuccess 10/0 11/1 12/2"),
        ("2, 0", "cudaSuccess 12/2 10/0"),
        ("0,2,-1,1", "cudaSuccess 10/0 12/2"),
        ("1,3,0", "cudaSuccess 11/1"),
        (THIRD, "cudaSuccess 12/2"),
        (&THIRD[..12], "cudaErrorNoDevice none"),
        ("", "cudaErrorNoDevice none"),
        ("-1", "cudaErrorNoDevice none"),
        ("1,1", "cudaErrorInvalidDevice"),
    ] {
        let mut command = warplift(["run", "--devices=3", "--set=attributes.pci_bus_id=10", "--"]);
        command.arg(build("devices.cu", "-arch=sm_90 -lcuda")).arg("visible");
        let outcome = command.env("CUDA_VISIBLE_DEVICES", list).finish();
        outcome.has_status(0).prints(&format!("{expected}\n"));
        assert_eq!(outcome.stderr.contains("CUDA_VISIBLE_DEVICES"), expected.contains("Error"));
    }
}

#[test]
fn a_kernel_reaches_a_peer_only_while_that_direction_is_enabled() {
    let lines = [
        "can: cudaSuccess 1",
        "enable: cudaSuccess",
        "again: cudaErrorPeerAccessAlreadyEnabled",
        "peer copy: cudaSuccess 42",
        "the other way: cudaErrorIllegalAddress",
        "the first is sound: cudaSuccess",
        "disable: cudaSuccess",
        "again: cudaErrorPeerAccessNotEnabled",
        "once disabled: cudaErrorIllegalAddress",
    ];
    check("peers", &lines).says("illegal address in kernel add");
}

#[test]
fn streams_belong_to_a_device_and_events_and_graphs_join_them() {
    let lines = [
        "launch in the other's stream: cudaErrorInvalidResourceHandle",
        "record in the other's stream: cudaErrorInvalidResourceHandle",
        "waiting: cudaErrorNotReady",
        "copied: cudaSuccess 5",
        "time between devices: cudaErrorInvalidResourceHandle",
        "graph on both: cudaSuccess 15 25",
        "reset one: cudaSuccess",
        "the other's stream: cudaSuccess 15",
    ];
    check("streams", &lines);
}

#[test]
fn pools_and_mappings_give_each_device_its_own_rights() {
    let lines = [
        "pool at first: cudaSuccess 0",
        "pool opened: cudaSuccess 8",
        "read-only, read: cudaSuccess 9",
        "read-only, written: cudaErrorIllegalAddress",
    ];
    check("rights", &lines).says("4-byte write");
}

#[test]
fn a_bad_count_of_devices_is_refused_before_the_program_starts() {
    for count in ["0", "17", "two"] {
        warplift(["run", "--devices", count, "--", "true"]).finish().has_status(2).says("1 to 16");
        let mut with_variable = warplift(["run", "--", "true"]);
        with_variable.env("WARPLIFT_DEVICES", count).finish().has_status(2).says("1 to 16");
    }
}
