//! The timing model alone, on scripted events with no kernel running.

use std::sync::Arc;

use criterion::{Criterion, Throughput};
use warplift_gpu::Gpu;
use warplift_ir::Space::{Global, Shared};
use warplift_ir::Type::F32;
use warplift_timing::Model;

use crate::script::{Script, Turn, barrier, fma, load, store};

/// In machine instructions, on a GPU that is full of warps.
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
        let script = Script { blocks: 1056, warps: 8, start, stride, ..Script::new(body, 4) };
        group.throughput(Throughput::Elements(script.run(&mut model).0.machine_instructions));
        group.bench_function(name, |bencher| bencher.iter(|| script.run(&mut model)));
    }
}
