//! Parsing and compiling the ten kernels of the throughput yardstick.

use std::sync::Arc;

use criterion::{Criterion, Throughput};
use warplift_ir::Program;
use warplift_lower::{Image, Kernel};
use warplift_ptx_grammar::Ptx;

const TEXT: &[u8] = include_bytes!("../throughput/kernels.ptx");

fn outline() -> Ptx {
    Ptx::parse("kernels.ptx", TEXT).expect("the yardstick is valid")
}

/// In bytes of PTX.
pub fn parse(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("parse");
    group.throughput(Throughput::Bytes(TEXT.len() as u64));
    group.bench_function("declarations", |bencher| bencher.iter(outline));
    group.bench_function("everything", |bencher| bencher.iter(|| outline().validate()));
}

/// In PTX instructions.
pub fn compile(criterion: &mut Criterion) {
    let program = Arc::new(outline());
    let entries: Vec<_> = program.module().kernels().map(|(entry, _)| entry).collect();
    let bodies =
        entries.iter().map(|&entry| program.body(entry).expect("the yardstick is supported"));
    let instructions: usize = bodies
        .map(|body| body.blocks.iter().map(|block| block.instructions.len() + 1).sum::<usize>())
        .sum();
    let image = Arc::new(Image { program, addresses: Vec::new(), constant_bank: 0..0 });
    let kernels =
        || entries.iter().map(|&entry| Kernel::new(image.clone(), entry).expect("as above"));

    let mut group = criterion.benchmark_group("compile");
    group.throughput(Throughput::Elements(instructions as u64));
    group.bench_function("flatten", |bencher| bencher.iter(|| kernels().collect::<Vec<_>>()));
    group.bench_function("both versions", |bencher| {
        bencher.iter(|| kernels().try_for_each(|kernel| kernel.compile([256, 1, 1])));
    });
}
