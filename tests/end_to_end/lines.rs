//! What the statistics say of each line of PTX and of source.

use std::path::Path;

use warplift_stats::{Counters, KernelLines, Record, Source, Statistics};

use crate::support::{Finish, build, scratch, tests_folder, warplift};
use crate::timed::program;

/// The small transpose has 320 by 448 words, and a warp moves 32 at a time.
const ACCESSES: u64 = 320 * 448 / 32;

fn statistics(program: &Path, argument: &str) -> Statistics {
    let folder = scratch();
    let path = folder.path().join("s.json");
    let mut run = warplift(["run", "--stats"]);
    run.arg(&path).arg("--").arg(program).arg(argument).finish().has_status(0);
    Statistics::read(&path).unwrap()
}

fn counters(record: &Record) -> &Counters {
    let Source::Simulation(launch) = &record.source else { panic!("it is an estimate") };
    &launch.counters
}

/// The conflicts, sectors and needed sectors of the source line that has `text`.
fn costs(kernel: &KernelLines, text: &str) -> [u64; 3] {
    let source = kernel.sources.iter().position(|it| it.text.as_ref().unwrap().contains(text));
    assert!(source.is_some(), "{text} is not in {:?}", kernel.sources);
    kernel.lines.iter().filter(|line| line.source == source).fold([0; 3], |[a, b, c], line| {
        [a + line.bank_conflicts, b + line.sectors, c + line.needed_sectors]
    })
}

#[test]
fn a_transpose_has_its_scattered_stores_and_its_conflicts_on_their_own_lines() {
    let source = tests_folder().join("workloads/transpose.cu");
    let program = build(source.to_str().unwrap(), "-arch=compute_75 -lineinfo");
    let Statistics { kernels, .. } = statistics(&program, "small");
    let [naive, tiled, padded] = &kernels[..] else { panic!("{kernels:?}") };
    // A row of 32 words is four sectors. A column is 32 sectors, or 32 words of one bank.
    for (kernel, text, each) in [
        (naive, "out[x * rows + y + j] = in[", [0, 4 + 32, 4 + 4]),
        (tiled, "tile[ty + j][tx] = in[", [0, 4, 4]),
        (tiled, "= tile[tx][ty + j]", [31, 4, 4]),
        (padded, "= tile[tx][ty + j]", [0, 4, 4]),
    ] {
        assert_eq!(costs(kernel, text), each.map(|it| it * ACCESSES), "{text}");
    }
    let scattered: Vec<_> =
        naive.lines.iter().filter(|it| it.sectors > it.needed_sectors).collect();
    assert_eq!(scattered.len(), 4);
    for line in scattered {
        let source = &naive.sources[line.source.unwrap()];
        assert!(line.text.starts_with("st.global") && source.file.ends_with("transpose.cu"));
        assert_eq!((source.line, line.executions), (8, ACCESSES / 4));
    }
}

#[test]
fn lines_add_up_to_the_launches_of_their_kernel() {
    for scene in ["five", "mixed"] {
        let Statistics { kernels, launches, .. } = statistics(&program(), scene);
        assert_eq!(kernels.iter().map(|it| it.launches).sum::<u64>(), launches.len() as u64);
        for KernelLines { kernel, lines, sources, .. } in kernels {
            let own = || launches.iter().filter(|it| it.kernel == kernel).map(counters);
            let executions: u64 = lines.iter().map(|it| it.executions).sum();
            assert_eq!(executions, own().map(|it| it.warp_instructions).sum::<u64>());
            let cycles: f64 = lines.iter().map(|it| it.cycles).sum();
            assert_eq!(cycles.round() as u64, own().map(|it| it.cycles).sum::<u64>());
            assert!(sources.is_empty() && lines.iter().all(|it| it.text.ends_with(';')));
        }
    }
}

#[test]
fn a_launch_has_its_stream_its_place_in_time_and_its_arithmetic() {
    let Statistics { launches, .. } = statistics(&program(), "streams");
    assert_eq!(launches.iter().map(|it| it.stream).collect::<Vec<_>>(), [1, 2, 2, 1, 2]);
    let times = launches.iter().flat_map(|it| [it.start_seconds, it.end_seconds]);
    assert!(times.is_sorted() && launches.iter().all(|it| it.start_seconds < it.end_seconds));
    // Each of 256 threads in one to five blocks makes one sum or one product.
    let flops: Vec<_> = launches.iter().map(|it| counters(it).flops.fp32).collect();
    assert_eq!(flops, [256, 512, 768, 1024, 1280]);
    assert_eq!(statistics(&program(), "unawaited").launches[0].stream, 0);
}
