//! A matrix product through the tensor cores, beside the cuBLAS stand-in's in `f32`.

use criterion::{Criterion, Throughput};
use warplift_blas::{Element, Matrix, Product, Reach, Scalar, Storage};
use warplift_device::Shape;

use crate::rig::{Rig, by_cpu_time};

const PTX: &str = include_str!("../gemm/kernels.ptx");

/// As in `kernels.cu`.
const SIDE: usize = 512;
const TILES: u32 = 8;
const THREADS: u32 = 128;

/// Fills both factors with pairs of scattered halves, all of them finite.
const FILL: &str = ".reg .b32 %i, %t; .reg .b64 %at; ld.param.u64 %at, [buffer];
    mov.u32 %i, %ctaid.x; mov.u32 %t, %tid.x; mad.lo.u32 %i, %i, 512, %t;
    mad.wide.u32 %at, %i, 4, %at; mul.lo.u32 %t, %i, 2654435761; mul.hi.u32 %i, %t, %t;
    lop3.b32 %t, %i, 0x8fff8fff, 0x30003000, 0xea; st.global.u32 [%at], %t;";

struct Host(Vec<f32>);

// SAFETY: the vector outlives the routine, and nothing else borrows it meanwhile.
unsafe impl Reach for Host {
    fn contains(&self, address: u64, bytes: u64) -> bool {
        let range = self.0.as_ptr_range();
        range.start as u64 <= address && address + bytes <= range.end as u64
    }
}

/// In floating-point operations.
pub fn multiply(criterion: &mut Criterion, rig: &Rig) {
    let mut group = criterion.benchmark_group("gemm");
    group.throughput(Throughput::Elements(2 * SIDE.pow(3) as u64));

    rig.run(&rig.prepare(FILL, SIDE as u32, SIDE as u32), 1);
    for kernel in [c"mma", c"wgmma"] {
        let launch = rig.load(PTX, kernel, Shape::new([TILES, TILES, 1], [THREADS, 1, 1], 0));
        group.bench_function(kernel.to_string_lossy(), by_cpu_time(|| rig.run(&launch, 1)));
    }

    let mut host = Host(vec![0.5; 3 * SIDE * SIDE]);
    let [a, b, c] = [0, 1, 2].map(|index| {
        let address = host.0.as_mut_ptr().wrapping_add(index * SIDE * SIDE) as u64;
        Matrix::new(address, Element::F32, [SIDE; 2], Storage::Strided([1, SIDE as i64]))
    });
    let routine = Product::new(Scalar::ONE, a, b, Scalar::ZERO, c).into_routine();
    let run = || (0..routine.parts()).for_each(|part| routine.run(&host, part).expect("it fits"));
    group.bench_function("cublas", by_cpu_time(run));
}
