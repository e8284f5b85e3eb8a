//! The fast mode against the full model.

use std::sync::Arc;

use warplift_gpu::{Draft, Gpu};
use warplift_ir::Space::{Global, Shared};
use warplift_ir::Type::F32;
use warplift_ir::{Op, Ordering, Scope};
use warplift_timing::{Detail, Model};

use crate::script::{Script, Turn, barrier, fma, load, store};

const SAMPLED: Detail = Detail::Sampled { likeness: 0 };

/// A small GPU has many waves in a short run.
fn small_gpu() -> Gpu {
    let mut draft = Draft::open("h100".as_ref()).unwrap();
    draft.set("attributes.multiprocessor_count=8").unwrap();
    draft.finish().unwrap()
}

fn tiles(blocks: u64, trips: u64) -> Script {
    let staging = [load(Global, 1, 0), store(Shared, 1, 0), barrier(), load(Shared, 1, 1)];
    let body = staging.into_iter().chain((0..12).map(|it| fma(F32, 1 + it % 4))).collect();
    let start = Arc::new(move |Turn { warp, count }| 128 * (count * blocks * 8 + warp));
    Script { blocks, warps: 8, start, detail: SAMPLED, ..Script::new(body, trips) }
}

#[test]
fn a_sample_of_blocks_or_of_trips_counts_every_instruction_and_is_near_in_cycles() {
    for script in [tiles(6400, 3), tiles(64, 640)] {
        let [full, sampled] = [Detail::Full, SAMPLED]
            .map(|detail| Script { detail, ..script.clone() }.play(&mut Model::new(&small_gpu())));
        assert_eq!(sampled.counters.warp_instructions, script.blocks * 8 * (2 + script.trips * 17));
        assert_eq!(sampled.counters.flops.fp32, script.blocks * 256 * script.trips * 24);
        assert!(
            full.simulated_share == 1.0 && sampled.simulated_share < 0.35,
            "{}",
            sampled.simulated_share
        );
        let cycles = [&sampled, &full].map(|it| it.counters.cycles as f64);
        assert!((cycles[0] / cycles[1] - 1.0).abs() < 0.03, "{cycles:?}");
    }
}

#[test]
fn a_launch_is_reused_once_two_agree_and_until_its_work_changes() {
    let mut model = Model::new(&small_gpu());
    let script = |trips| Script { detail: SAMPLED, ..Script::new(vec![fma(F32, 0); 64], trips) };
    let runs = [40, 40, 40, 80, 80].map(script);
    let listing = Some(Arc::new(runs[0].listing()));
    let runs = runs.map(|it| Script { listing: listing.clone(), ..it }.play(&mut model));
    assert_eq!(runs.each_ref().map(|it| it.simulated_share), [1.0, 1.0, 0.0, 0.0, 1.0]);
    assert_eq!(runs[2].counters, runs[1].counters);
    let [guessed, simulated] = [3, 4].map(|it| runs[it].counters.cycles as f64);
    assert!((guessed / simulated - 1.0).abs() < 0.03, "{guessed} against {simulated}");
}

#[test]
fn blocks_that_may_wait_for_one_another_are_all_simulated() {
    let mut poll = load(Global, 1, 0);
    if let Op::Load(access) = &mut poll.op {
        access.ordering = Ordering::Acquire(Scope::Gpu);
    }
    let script = Script { blocks: 6400, detail: SAMPLED, ..Script::new(vec![poll], 2) };
    assert_eq!(script.play(&mut Model::new(&small_gpu())).simulated_share, 1.0);
}
