//! Every tier of compiled code against a per-thread reference, on random index arithmetic.
//!
//! The programs lean on what the shape analysis reasons about: thread indices, wrapping, known
//! bits, widening, comparisons, divergent branches and loops, and loads at computed addresses.

mod harness;
mod patterns;
mod program;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use warplift_lower::{FaultKind, Tier};

use harness::{Gpu, TABLE_WORDS};
use program::Program;

const TIERS: [Tier; 3] = [Tier::Stepwise, Tier::Masked, Tier::Converged];

const BLOCKS: [[u32; 3]; 10] = [
    [64, 1, 1],
    [96, 1, 1],
    [45, 1, 1],
    [32, 2, 1],
    [16, 4, 1],
    [16, 3, 1],
    [8, 8, 1],
    [4, 4, 4],
    [48, 2, 1],
    [5, 7, 1],
];

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn all_tiers_match_the_reference(
        program in program::any_program(),
        block in prop::sample::select(&BLOCKS[..]),
        uniforms in [program::any_word(), program::any_word()],
    ) {
        let table: Vec<u32> = (0..TABLE_WORDS).map(|at| at.wrapping_mul(0x9e37_79b9) >> 7).collect();
        let threads = 0..block.iter().product();
        let results = |thread| program.evaluate(thread, block, uniforms, &table);
        let expected: Vec<u32> = threads.flat_map(results).collect();

        let gpu = Gpu::new(&program.ptx());
        for tier in TIERS {
            let got = gpu.run(tier, block, uniforms, &table, expected.len());
            prop_assert_eq!(got.as_ref(), Ok(&expected), "{:?} on\n{}", tier, program.ptx());
        }
    }

    #[test]
    fn every_pattern_of_addresses_is_loaded_and_stored(copies in patterns::any_copies()) {
        let table: Vec<u32> = (0..TABLE_WORDS).map(|at| at.wrapping_mul(0x9e37_79b9)).collect();
        let (gpu, expected) = (Gpu::new(&copies.ptx()), copies.evaluate(&table));
        for tier in TIERS {
            let got = gpu.run(tier, [32, 1, 1], [0, 0], &table, expected.len());
            prop_assert!(got.as_ref() == Ok(&expected), "{:?} on\n{}", tier, copies.ptx());
        }
    }
}

/// Runs one warp of `body`, which has the thread in `%r0` and the table's address in `%table`.
#[track_caller]
fn check(body: &str, expected: Result<Vec<u32>, (FaultKind, u32)>) {
    let table: Vec<u32> = (0..TABLE_WORDS).collect();
    let gpu = Gpu::new(&Program::around(body));
    for tier in TIERS {
        let got = gpu.run(tier, [32, 1, 1], [0, 0], &table, 32 * program::RESULTS);
        let first_results = got.map(|all| all.into_iter().step_by(program::RESULTS).collect());
        assert_eq!(first_results, expected, "{tier:?}");
    }
}

#[test]
fn lanes_load_before_any_of_them_stores() {
    let reverse = "
        mad.wide.s32 %d0, %r0, -4, %table;
        ld.global.u32 %r1, [%d0+124];
        mad.wide.u32 %d1, %r0, 4, %table;
        add.u32 %r1, %r1, 1; sub.u32 %r1, %r1, 1; not.b32 %r1, %r1; not.b32 %r1, %r1;
        st.global.u32 [%d1], %r1;
        ld.global.u32 %r0, [%d1];";
    check(reverse, Ok((0..32).rev().collect()));
}

#[test]
fn which_of_two_nans_comes_out_does_not_depend_on_the_tier() {
    for operation in
        ["add.f32 %r0, %r2, %r1", "mul.f32 %r0, %r2, %r1", "fma.rn.f32 %r0, %r2, %r1, %r0"]
    {
        let body = format!(
            "mad.wide.u32 %d0, %r0, 4, %table; ld.global.u32 %r1, [%d0]; add.f32 %r1, %r1, 1.0;
            ld.global.u32 %r2, [%d0+128]; {operation};"
        );
        let (gpu, nans) =
            (Gpu::new(&Program::around(&body)), [[0x7fff_ffff; 32], [0xffc0_0000; 32]]);
        let run =
            |tier| gpu.run(tier, [32, 1, 1], [0, 0], nans.as_flattened(), 32 * program::RESULTS);
        let [stepwise, masked, converged] = TIERS.map(|tier| run(tier).unwrap()[0]);
        assert!(f32::from_bits(stepwise).is_nan());
        assert_eq!([masked, converged], [stepwise; 2], "{operation}");
    }
}

#[test]
fn an_idle_lane_may_point_anywhere() {
    let body = "
        setp.ge.u32 %p, %r0, 8;
        mad.wide.u32 %d0, %r0, 4, %table;
        @%p ld.global.u32 %r0, [%d0+-32];";
    check(body, Ok((0..8).chain(0..24).collect()));
}

#[test]
fn a_fault_names_the_lowest_lane_at_fault() {
    let before_memory = "mad.wide.s32 %d0, %r0, -4, %table; ld.global.u32 %r0, [%d0+80];";
    check(before_memory, Err((FaultKind::IllegalAddress, 21)));
    let misaligned = "mad.wide.u32 %d0, %r0, 6, %table; ld.global.u32 %r0, [%d0];";
    check(misaligned, Err((FaultKind::MisalignedAddress, 1)));
    let past_shared = ".shared .u32 s[32]; mov.u32 %r1, s; mad.lo.u32 %r1, %r0, 8, %r1;
        st.shared.u32 [%r1], %r0;";
    check(past_shared, Err((FaultKind::IllegalAddress, 16)));
    let past_local = ".local .u32 l[4]; mov.u32 %r1, l; mad.lo.u32 %r1, %r0, 4, %r1;
        st.local.u32 [%r1], %r0;";
    check(past_local, Err((FaultKind::IllegalAddress, 4)));
}

#[test]
fn lanes_that_wait_for_one_another_in_different_places_are_a_deadlock() {
    let body = "setp.lt.u32 %p, %r0, 5; @%p bar.warp.sync -1; @!%p barrier.sync 0;";
    let gpu = Gpu::new(&Program::around(body));
    for tier in TIERS {
        let kind = gpu.run(tier, [32, 1, 1], [0, 0], &[], 0).map_err(|(kind, _)| kind);
        assert_eq!(kind, Err(FaultKind::Deadlock), "{tier:?}");
    }
}

#[test]
fn a_few_lanes_in_a_loop_of_gathers_stay_in_lockstep() {
    let count_together = "
        setp.ge.u32 %p, %r0, 4; mul.lo.u32 %r1, %r0, %r0; xor.b32 %r1, %r1, %r0; mov.u32 %r2, 0;
        @%p bra AFTER;
        AGAIN: mad.wide.u32 %d0, %r1, 4, %table; ld.global.u32 %r1, [%d0+64];
        ld.global.u32 %t, [%table]; add.u32 %t, %t, 1; st.global.u32 [%table], %t;
        add.u32 %r2, %r2, 1; setp.lt.u32 %p, %r2, 10; @%p bra AGAIN;
        AFTER: bar.warp.sync -1; ld.global.u32 %r0, [%table];";
    check(count_together, Ok(vec![10; 32]));
}

#[test]
fn a_spinning_lane_makes_way_even_if_it_tires_in_an_inner_loop() {
    let back_off = "
        mov.u32 %r2, 0; DELAY: add.u32 %r2, %r2, 1; setp.lt.u32 %p, %r2, 100; @%p bra DELAY;
        setp.eq.u32 %p, %r0, 0; @%p bra SET;
        POLL: ld.volatile.global.u32 %r0, [%table]; mov.u32 %r2, 0;
        WAIT: add.u32 %r2, %r2, 1; setp.lt.u32 %p, %r2, 16384; @%p bra WAIT;
        setp.eq.u32 %p, %r0, 0; @%p bra POLL;
        SET: mov.u32 %r0, 1; st.volatile.global.u32 [%table], %r0;";
    check(back_off, Ok(vec![1; 32]));
}

#[test]
fn a_vector_atomic_reads_all_its_operands_before_writing_a_result() {
    let swapped = "
        .reg .f32 %a, %b; mov.f32 %a, 3.0; mov.f32 %b, 5.0; mad.wide.u32 %d0, %r0, 8, %table;
        st.global.u64 [%d0], 0; bar.warp.sync -1;
        atom.global.add.v2.f32 {%a, %b}, [%d0], {%b, %a};
        ld.global.f32 %r0, [%d0+4]; bar.warp.sync -1; add.f32 %r0, %r0, %a;";
    check(swapped, Ok(vec![3f32.to_bits(); 32]));
}

#[test]
fn a_quotient_or_a_clamp_may_change_within_a_warp() {
    let table: Vec<u32> = (0..TABLE_WORDS).collect();
    let gpu = Gpu::new(&Program::around(
        "add.s32 %r0, %r0, %r3; div.s32 %r1, %r0, %r4; rem.s32 %r2, %r0, %r4;
         max.s32 %r3, %r0, 0; min.s32 %r3, %r3, %r4;",
    ));
    for (first, limit) in [(0, 32), (1, 32), (90, 100), (-5, 100), (-90, 7), (i32::MAX - 9, 1000)] {
        let uniforms = [first, limit].map(i32::cast_unsigned);
        let got = gpu.run(Tier::Converged, [32, 1, 1], uniforms, &table, 32 * program::RESULTS);
        for (lane, results) in (0..).zip(got.unwrap().chunks(program::RESULTS)) {
            let index = first.wrapping_add(lane);
            let expected = [index / limit, index % limit, index.clamp(0, limit)];
            assert_eq!(results[1..4], expected.map(i32::cast_unsigned), "{index} by {limit}");
        }
    }
}

#[test]
fn an_index_may_be_negative_or_change_before_its_load() {
    let body = "
        ld.global.u32 %r2, [%table]; mul.lo.u32 %r1, %r0, %r0; and.b32 %r1, %r1, 63; neg.s32 %r1, %r1;
        setp.ne.u32 %p, %r2, 0; @%p bra AFTER;
        add.u64 %d1, %table, 256; mad.wide.s32 %d0, %r1, 4, %d1; add.u32 %r1, %r1, 1;
        ld.global.u32 %r0, [%d0];
        AFTER:";
    check(body, Ok((0..32).map(|lane| 64 - lane * lane % 64).collect()));
}

#[test]
fn only_the_active_lanes_of_a_sparse_row_must_be_in_shared_memory() {
    let access = |lanes| {
        format!(
            ".shared .u32 s[256]; mov.u32 %r1, s; mad.lo.u32 %r1, %r0, 256, %r1; setp.lt.u32 %p, %r0, {lanes};
            add.u32 %r2, %r0, 7; @%p st.shared.u32 [%r1], %r2; @%p ld.shared.u32 %r0, [%r1];"
        )
    };
    check(&access(4), Ok((7..11).chain(4..32).collect()));
    check(&access(5), Err((FaultKind::IllegalAddress, 4)));
}

#[test]
fn a_row_that_is_found_at_run_time_spares_its_idle_lanes() {
    let store = |space, base| {
        format!(
            ".shared .u32 s[32]; mov.u64 %d1, {base}; mad.wide.u32 %d0, %r0, 4, %table;
            ld.global.u32 %r1, [%d0]; mad.wide.u32 %d0, %r1, 4, %d1; st.{space}.u32 [%d0], %r0;
            rem.u32 %t, %r1, 3; setp.ne.u32 %p, %t, 0; @%p st.{space}.u32 [%d0], 99;
            bar.warp.sync -1; ld.{space}.u32 %r0, [%d0];"
        )
    };
    let expected = || (0..32).map(|lane| if lane % 3 == 0 { lane } else { 99 }).collect();
    check(&store("global", "%table"), Ok(expected()));
    check(&store("shared", "s"), Ok(expected()));
}

#[test]
fn a_lane_that_runs_solo_still_faults() {
    let chase = |escape| {
        format!(
            "mul.lo.u32 %r1, %r0, %r0; mov.u32 %r2, %r0;
            AGAIN: setp.eq.u32 %p, %r2, 20; selp.u32 %t, {escape}, 0, %p; setp.eq.u32 %p, %r0, 25;
            selp.u32 %t, %t, 0, %p; mad.lo.u32 %t, %r1, 4, %t; cvt.u64.u32 %d0, %t;
            add.u64 %d0, %d0, %table; ld.global.u32 %r1, [%d0]; mad.wide.u32 %d0, %r1, 4, %table;
            ld.global.u32 %r1, [%d0]; mad.wide.u32 %d0, %r1, 4, %table; ld.global.u32 %r1, [%d0];
            sub.s32 %r2, %r2, 1; setp.ge.s32 %p, %r2, 0; @%p bra AGAIN; mov.u32 %r0, %r1;"
        )
    };
    check(&chase(0), Ok((0..32).map(|lane| lane * lane).collect()));
    check(&chase(2), Err((FaultKind::MisalignedAddress, 25)));
    check(&chase(1 << 21), Err((FaultKind::IllegalAddress, 25)));
}
