//! The timing model alone, on scripted events with no kernel running.

use std::sync::Arc;

use criterion::{BenchmarkId, Criterion, Throughput};
use warplift_gpu::Gpu;
use warplift_ir::Space::{Global, Shared};
use warplift_ir::Type::F32;
use warplift_timing::{Detail, Model};

use crate::script::{Script, Turn, barrier, fma, load, store};

/// In instructions of the PTX, on a GPU that is full of warps.
pub fn model(criterion: &mut Criterion) {
    let arithmetic = || (0..8).map(|chain| fma(F32, chain % 4));
    let kernels = [
        ("arithmetic", vec![], 4),
        ("shared memory", vec![store(Shared, 1, 0), barrier(), load(Shared, 1, 1)], 4),
        ("streams", vec![load(Global, 1, 0), store(Global, 1, 1)], 4),
        ("gathers", vec![load(Global, 1, 0)], 132),
    ];
    let (mut model, mut group) = (Model::new(&Gpu::h100()), criterion.benchmark_group("timing"));
    for (name, accesses, stride) in kernels {
        let body = accesses.into_iter().chain(arithmetic()).collect();
        let start = Arc::new(move |Turn { warp, count }| 32 * stride * (8448 * count + warp));
        let full = Script { blocks: 1056, warps: 8, start, stride, ..Script::new(body, 4) };
        // Each run makes a new listing, so that none reuses another's results.
        let fast =
            Script { blocks: 32 * 1056, detail: Detail::Sampled { likeness: 0 }, ..full.clone() };
        for (mode, script) in [("full", full), ("fast", fast)] {
            let counters = script.run(&mut model);
            group.throughput(Throughput::Elements(counters.warp_instructions));
            let id = BenchmarkId::new(name, mode);
            group
                .sample_size(10)
                .bench_function(id, |bencher| bencher.iter(|| script.run(&mut model)));
        }
    }
}
