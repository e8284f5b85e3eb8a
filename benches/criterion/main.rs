//! Benchmarks of each stage that a kernel goes through. `docs/performance.md` has their figures.

mod execution;
mod gemm;
mod rig;
#[expect(dead_code, reason = "the timing model's tests use the rest")]
#[path = "../../timing/tests/model/script.rs"]
mod script;
mod timing;
mod translation;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    translation::parse(&mut criterion);
    translation::compile(&mut criterion);
    let rig = rig::Rig::new();
    execution::launch(&mut criterion, &rig);
    execution::execute(&mut criterion, &rig);
    gemm::multiply(&mut criterion, &rig);
    timing::model(&mut criterion);
    criterion.final_summary();
}
