//! The model, driven by events alone. Expected figures are an H100's, from `tests/timing/micro`.

mod descriptions;
mod sampling;
mod script;

use std::sync::{Arc, Mutex};

use script::{Script, Turn, barrier, fma, load, store};
use warplift_gpu::Gpu;
use warplift_ir::Space::{Global, Shared};
use warplift_ir::Type::{F32, F64};
use warplift_timing::{Counters, Limiter, Model};

const MEGABYTE: u64 = 1 << 20;

fn run(script: &Script) -> Counters {
    script.run(&mut Model::new(&Gpu::h100()))
}

/// What each further instruction of the body adds, so that the launch's own costs drop out.
fn cycles_per_instruction(script: Script) -> f64 {
    let longer = Script { trips: 2 * script.trips, ..script.clone() };
    (run(&longer).cycles - run(&script).cycles) as f64
        / (script.trips * script.body.len() as u64) as f64
}

#[track_caller]
fn assert_near(simulated: f64, measured: f64, case: impl std::fmt::Debug) {
    let error = (simulated / measured - 1.0).abs();
    assert!(error < 0.1, "{case:?}: {simulated:.1} against the H100's {measured}");
}

/// Every warp of a full GPU reads or writes 512 bytes at a time, and none is touched twice.
fn stream(instruction: warplift_ir::Instruction, bytes: u64) -> Script {
    const WARPS: u64 = 264 * 32;
    let start = Arc::new(|Turn { warp, count }| 512 * (count * WARPS + warp));
    Script {
        blocks: 264,
        warps: 32,
        start,
        stride: 16,
        ..Script::new(vec![instruction], bytes / 512 / WARPS)
    }
}

#[test]
fn a_dependent_instruction_waits_for_its_pipeline_until_other_warps_fill_it() {
    for (ty, warps, measured) in
        [(F32, 1, 4.1), (F64, 1, 8.0), (F32, 16, 4.12), (F32, 32, 8.31), (F64, 32, 16.05)]
    {
        let script = Script { warps, ..Script::new(vec![fma(ty, 0); 256], 4) };
        assert_near(cycles_per_instruction(script), measured, (ty, warps));
    }
}

#[test]
fn bank_conflicts_lengthen_a_load_of_shared_memory() {
    for (ways, measured) in [(1, 23.1), (2, 25.1), (8, 37.1), (32, 85.1)] {
        let script = Script { stride: 4 * ways, ..Script::new(vec![load(Shared, 1, 0); 32], 8) };
        assert_eq!(run(&script).shared.bank_conflicts, 32 * 8 * (ways - 1));
        assert_near(cycles_per_instruction(script), measured, ways);
    }
}

#[test]
fn shared_memory_serves_one_row_of_banks_in_a_cycle() {
    let cases = [
        (1, 0, 1.0),
        (1, 16, 4.0),
        (1, 132, 1.0),
        (2, 0, 1.0),
        (2, 8, 2.0),
        (4, 0, 2.0),
        (4, 32, 8.0),
    ];
    for (words, stride, measured) in cases {
        let body = (0..16).map(|chain| load(Shared, words, chain % 4)).collect();
        let script = Script { warps: 32, stride, ..Script::new(body, 8) };
        assert_near(cycles_per_instruction(script) / 32.0, measured, (words, stride));
    }
}

#[test]
fn a_barrier_costs_more_for_each_warp() {
    for (warps, measured) in [(1, 14.8), (8, 28.8), (32, 76.8)] {
        let script = Script { warps, ..Script::new(vec![barrier(); 16], 8) };
        assert_near(cycles_per_instruction(script), measured, warps);
    }
}

#[test]
fn a_load_takes_as_long_as_the_level_that_has_its_line() {
    // The H100's figures include an address calculation of eight cycles.
    for (lines, measured) in [(128, 39.9), (4096, 274.9), (u64::MAX, 692.1)] {
        let start = Arc::new(move |turn: Turn| turn.count % lines * 128);
        let script = Script { start, stride: 0, ..Script::new(vec![load(Global, 1, 0); 16], 512) };
        assert_near(cycles_per_instruction(script) + 8.0, measured, lines);
    }
}

#[test]
fn a_long_stream_runs_at_the_bandwidth_of_dram() {
    for (instruction, measured) in [(load(Global, 4, 0), 1573.63), (store(Global, 4, 0), 1677.83)] {
        let script = stream(instruction, 256 * MEGABYTE);
        let (counters, bytes) = (run(&script), script.trips * 512 * 264 * 32);
        assert_eq!(counters.limiter, Limiter::Dram);
        assert_near(bytes as f64 / (counters.cycles - 4337) as f64, measured, &script.body);
    }
}

#[test]
fn l2_keeps_its_lines_between_launches_until_it_is_flushed() {
    let (script, mut model) = (stream(load(Global, 4, 0), 9 * MEGABYTE), Model::new(&Gpu::h100()));
    let bytes = 2 * 512 * 264 * 32;
    assert_eq!(script.run(&mut model).dram.read_bytes, bytes);
    assert_eq!(script.run(&mut model).dram.read_bytes, 0);
    model.flush_caches();
    assert_eq!(script.run(&mut model).dram.read_bytes, bytes);
    model.flush_caches();
    model.note_written(0..bytes);
    assert_eq!(script.run(&mut model).dram.read_bytes, 0);
}

#[test]
fn empty_blocks_cost_what_it_takes_to_start_them() {
    for (blocks, warps, measured) in [(1, 1, 4337.0), (16896, 1, 24652.0), (16896, 32, 27228.0)] {
        let counters = run(&Script { blocks, warps, ..Script::new(Vec::new(), 1) });
        assert_near(counters.cycles as f64, measured, (blocks, warps));
    }
}

#[test]
fn a_young_warp_is_not_starved_by_old_ones_that_fill_a_pipeline() {
    // The old warps' loops are far from done when the youngest must have had its first turns.
    let turns = Arc::new(Mutex::new(Vec::new()));
    let seen = turns.clone();
    let start = Arc::new(move |turn: Turn| {
        seen.lock().unwrap().push((turn.warp, turn.count));
        0
    });
    let body = (0..3).map(|chain| fma(F64, chain)).chain([load(Shared, 1, 4)]).collect();
    run(&Script { warps: 32, start, ..Script::new(body, 20_000) });
    let order = turns.lock().unwrap();
    let position = |turn| order.iter().position(|&it| it == turn).unwrap();
    assert!(position((31, 13)) < position((3, 19_999)));
}

#[test]
fn a_warp_runs_no_further_ahead_in_a_longer_loop() {
    let lead = |trips| {
        Script::new(vec![load(Global, 1, 0)], trips).play(&mut Model::new(&Gpu::h100())).longest_run
    };
    assert_eq!(lead(100), lead(10_000));
}
