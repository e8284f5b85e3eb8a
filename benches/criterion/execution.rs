//! The cost of a launch, and the rate of each kind of instruction, on one thread.

use criterion::{Criterion, Throughput};

use crate::rig::{Rig, by_cpu_time};

const BLOCKS: u32 = 64;
const THREADS: u32 = 256;
const TRIPS: u32 = 100;

/// Loop bodies. Every warp executes each of their instructions once a trip, so they can be counted.
const BODIES: [(&str, &str); 7] = [
    (
        "arithmetic",
        "fma.rn.f32 %x, %x, 0.5, %y; fma.rn.f32 %y, %y, 0.25, 1.0; add.f32 %x, %x, %y;
         mad.lo.u32 %a, %a, 747796405, %trip; shr.u32 %b, %a, 13; xor.b32 %a, %a, %b;",
    ),
    (
        "coalesced memory",
        "ld.global.u32 %a, [%own]; ld.global.u32 %b, [%own+65536]; add.u32 %a, %a, %b;
         st.global.u32 [%own], %a;",
    ),
    (
        "gathers",
        "mad.lo.u32 %a, %a, 747796405, %trip; shr.u32 %b, %a, 18;
         mad.wide.u32 %at, %b, 4, %base; ld.global.u32 %b, [%at]; add.u32 %a, %a, %b;",
    ),
    (
        "barriers",
        "st.shared.u32 [%slot], %a; bar.sync 0; ld.shared.u32 %b, [%slot+128]; bar.sync 0;
         add.u32 %a, %a, %b;",
    ),
    (
        "divergence",
        "@%odd bra OTHER; mad.lo.u32 %a, %a, 3, 1; add.f32 %x, %x, %y; bra JOIN;
         OTHER: shr.u32 %a, %a, 1; sub.f32 %x, %x, %y; JOIN:",
    ),
    (
        "shuffles",
        "shfl.sync.bfly.b32 %b, %a, 16, 31, -1; add.u32 %a, %a, %b;
         shfl.sync.down.b32 %b, %a, 1, 31, -1; add.u32 %a, %a, %b;",
    ),
    (
        "special functions",
        "ex2.approx.ftz.f32 %y, %x; lg2.approx.f32 %x, %y; sin.approx.f32 %x, %x;",
    ),
];

/// The instructions of the loop itself.
const LOOP: &str = "add.u32 %trip, %trip, 1; setp.lt.u32 %more, %trip, %trips; @%more bra TOP;";

fn looping(body: &str) -> String {
    format!(
        ".reg .b32 %a, %b, %slot, %trip, %trips; .reg .f32 %x, %y; .reg .b64 %base, %own, %at;
        .reg .pred %odd, %more; .shared .u32 tile[{THREADS} + 32];
        ld.param.u64 %base, [buffer]; mov.u32 %a, %tid.x; mov.u32 %b, %ctaid.x;
        mov.u32 %slot, tile; mad.lo.u32 %slot, %a, 4, %slot;
        mad.lo.u32 %a, %b, {THREADS}, %a; mad.wide.u32 %own, %a, 4, %base;
        and.b32 %b, %a, 1; setp.ne.u32 %odd, %b, 0;
        cvt.rn.f32.u32 %x, %b; mov.f32 %y, %x; mul.lo.u32 %a, %a, %a;
        mov.u32 %trip, 0; mov.u32 %trips, {TRIPS};
        TOP: {body} {LOOP}
        st.global.u32 [%own+1048576], %a; st.global.f32 [%own+2097152], %x;"
    )
}

/// In launches.
pub fn launch(criterion: &mut Criterion, rig: &Rig) {
    let empty = rig.prepare("ret;", 1, 32);
    let mut group = criterion.benchmark_group("launch");
    for (name, count) in [("synchronised", 1), ("queued", 1000)] {
        group.throughput(Throughput::Elements(count));
        group.bench_function(name, by_cpu_time(|| rig.run(&empty, count)));
    }
}

/// In PTX instructions executed by warps, not counting those outside the loop.
pub fn execute(criterion: &mut Criterion, rig: &Rig) {
    let mut group = criterion.benchmark_group("execute");
    for (name, body) in BODIES {
        let launch = rig.prepare(&looping(body), BLOCKS, THREADS);
        let instructions = (body.matches(';').count() + LOOP.matches(';').count()) as u64;
        group.throughput(Throughput::Elements(
            instructions * u64::from(TRIPS * BLOCKS * THREADS / 32),
        ));
        group.bench_function(name, by_cpu_time(|| rig.run(&launch, 1)));
    }
}
