//! Whatever description is accepted, the model ends, and gives the same counters again.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use warplift_gpu::{Draft, Gpu};
use warplift_ir::Space::{Global, Local, Shared};
use warplift_ir::Type::F32;
use warplift_timing::Model;

use crate::script::{Script, Turn, barrier, fma, load, store};

const VALUES: [&str; 9] = ["0", "1", "2", "3", "7", "128", "1000", "60000", "0.013"];
const POLICIES: [(&str, &str); 6] = [
    ("timing.core.scheduler", "greedy-then-youngest"),
    ("timing.core.scheduler", "round-robin"),
    ("timing.l1.replacement", "fifo"),
    ("timing.l2.replacement", "random"),
    ("timing.dram.scheduler", "first-come"),
    ("timing.l1.shared_sizes_kib", "[256]"),
];

fn keys() -> Vec<String> {
    let listing = Draft::open("h100".as_ref()).unwrap().listing();
    let table: toml::Table = listing.parse().unwrap();
    let mut pending = vec![("timing".to_owned(), &table["timing"])];
    let attributes = [
        "multiprocessor_count",
        "max_blocks_per_multiprocessor",
        "l2_cache_size",
        "clock_rate",
        "memory_clock_rate",
        "global_memory_bus_width",
    ];
    let mut keys: Vec<String> = attributes.map(|name| format!("attributes.{name}")).into();
    keys.push("allocation.sub_cores".to_owned());
    while let Some((key, value)) = pending.pop() {
        match value.as_table() {
            Some(table) => {
                pending.extend(table.iter().map(|(name, it)| (format!("{key}.{name}"), it)))
            }
            None => keys.push(key),
        }
    }
    keys
}

fn with(settings: &[String]) -> Option<Gpu> {
    let mut draft = Draft::open("h100".as_ref()).unwrap();
    settings.iter().try_for_each(|setting| draft.set(setting)).ok()?;
    draft.finish().ok()
}

fn mixed_kernel() -> Script {
    let body = vec![
        load(Global, 1, 0),
        fma(F32, 0),
        store(Shared, 1, 0),
        barrier(),
        load(Local, 1, 1),
        store(Global, 1, 1),
    ];
    let start = Arc::new(|Turn { warp, count }| (warp * 977 + count * 131) % 4096 * 128);
    Script { blocks: 9, warps: 5, start, stride: 36, ..Script::new(body, 3) }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_accepted_description_ends_and_repeats(
        numbers in prop::collection::vec((select(keys()), select(&VALUES[..])), 1..16),
        policy in select(&POLICIES[..]),
    ) {
        let mut settings = vec![format!("{}={}", policy.0, policy.1)];
        for (key, value) in numbers {
            settings.push(format!("{key}={value}"));
            if with(&settings).is_none() {
                settings.pop();
            }
        }
        let gpu = with(&settings).unwrap();
        let [first, second] = [(); 2].map(|()| mixed_kernel().run(&mut Model::new(&gpu)));
        // An entry and an exit, and three trips of six instructions and a branch.
        prop_assert_eq!(first.warp_instructions, 9 * 5 * (2 + 3 * 7));
        prop_assert_eq!(first, second);
    }
}
