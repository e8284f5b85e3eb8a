//! What a timed kernel reports, on PTX that is short enough to count by hand.

use std::fs;

use serde_json::{Value, json};

use crate::support::{build, run, scratch};
use crate::timed::{column, with_stats};

/// Runs one warp of a kernel that stores `%n` for each thread. Gives the statistics and the trace.
fn time(body: &str, sum: u32) -> (Value, Vec<Value>) {
    let folder = scratch();
    let (ptx, trace) = (folder.path().join("kernel.ptx"), folder.path().join("trace"));
    let text = format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry _Z7squaresPi(.param .u64 out) {{
        .reg .b32 %t, %n, %i, %now, %then; .reg .b64 %at; .reg .pred %p;
        mov.u32 %t, %tid.x; mov.u32 %n, 0;
        {body}
        ld.param.u64 %at, [out]; mad.wide.u32 %at, %t, 4, %at;
        st.global.u32 [%at], %n;
        ret; }}"
    );
    fs::write(&ptx, text).unwrap();
    let mut command = run(build("loads_module.cu", "-lcuda"));
    command.arg(&ptx).env("WARPLIFT_TRACE", &trace);
    let (outcome, stats) = with_stats(command);
    outcome.prints(&format!("launch 0 sum {sum}\n"));
    let trace = fs::read_to_string(trace).unwrap();
    (stats, trace.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

#[test]
fn each_instruction_of_the_ptx_counts_once_for_each_time_that_a_warp_runs_it() {
    const AROUND: u64 = 6;
    let cases = [
        ("", 0, 0, 0),
        ("TOP: add.u32 %n, %n, 1; setp.lt.u32 %p, %n, 5; @%p bra TOP;", 5 * 32, 15, 15 * 32),
        ("setp.lt.u32 %p, %t, 8; @%p bra SKIP; add.u32 %n, %n, 1; SKIP:", 24, 3, 2 * 32 + 24),
        ("setp.gt.and.u32 %p, %t, 99, 1; @%p ret; @%p st.global.u32 [0], 0;", 0, 3, 3 * 32),
    ];
    for (body, sum, warp, thread) in cases {
        let (stats, _) = time(body, sum);
        assert_eq!(column(&stats, "/warp_instructions"), [AROUND + warp], "{body}");
        assert_eq!(column(&stats, "/thread_instructions"), [32 * AROUND + thread], "{body}");
    }
}

#[test]
fn the_clock_counts_simulated_cycles() {
    // An H100 at 1,980 MHz sleeps for 19,800 cycles.
    let body = "mov.u32 %then, %clock; nanosleep.u32 10000; mov.u32 %n, %clock;
        sub.u32 %n, %n, %then; div.u32 %n, %n, 200;";
    time(body, 99 * 32);
}

#[test]
fn every_trip_of_a_short_loop_takes_time() {
    let body = "mov.u32 %i, 0; mov.u32 %then, %clock;
        TOP: mov.u32 %now, %clock; setp.gt.u32 %p, %now, %then; @%p add.u32 %n, %n, 1;
        mov.u32 %then, %now; add.u32 %i, %i, 1; setp.lt.u32 %p, %i, 16; @%p bra TOP;";
    time(body, 16 * 32);
}

#[test]
fn stores_to_different_variables_are_different_sectors() {
    let body = ".global .align 32 .u32 a, b; st.global.u32 [a], 1; st.global.u32 [b], 2;";
    assert_eq!(column(&time(body, 0).0, "/l1/store_sectors"), [2 + 4]);
}

#[test]
fn the_trace_has_the_code_and_each_lanes_address() {
    let (_, trace) = time("", 0);
    let [launch, block, access, end] = &trace[..] else { panic!("{trace:#?}") };
    assert_eq!(end, &json!({"event": "end", "has_faulted": false}));
    assert_eq!((&launch["version"], &launch["kernel"]), (&json!(1), &json!("_Z7squaresPi")));
    assert_eq!((&block["index"], &block["lanes"]), (&json!(0), &json!(u32::MAX)));

    let position = access["instruction"].as_u64().unwrap() as usize;
    assert_eq!(launch["code"][0]["instructions"][position]["ptx"], "st.global.u32 [%at], %n;");
    let first = access["addresses"][0].as_u64().unwrap();
    assert_eq!(
        access["addresses"],
        json!((0..32).map(|lane| first + 4 * lane).collect::<Vec<_>>())
    );
}
