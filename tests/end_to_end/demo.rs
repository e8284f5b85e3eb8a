//! `warplift demo`.

use std::fs;
use std::path::Path;

use crate::support::{Finish, command, scratch, toolkit, warplift};

#[test]
fn the_demo_passes_with_no_toolkit_or_compiler() {
    let empty = scratch();
    let mut demo = warplift(["demo"]);
    let outcome = demo.env("PATH", empty.path()).env("XDG_DATA_HOME", empty.path()).finish();
    outcome.has_status(0).prints_part("All results match");
    assert_eq!(outcome.stdout.matches(" ok\n").count(), 4);
    outcome.says("warplift: predicted for NVIDIA H100");
    for kernel in ["mandelbrot", "saxpy", "matmul", "sum", "total"] {
        outcome.says_once(&format!("  {kernel}\n"));
    }
}

#[test]
fn the_embedded_ptx_is_made_from_the_source_beside_it() {
    let (demo, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src/demo"), scratch());
    let mut nvcc = command(toolkit().join("bin/nvcc"));
    nvcc.args(["-arch=compute_90", "-ptx"]).arg(demo.join("kernels.cu")).current_dir(folder.path());
    nvcc.finish().has_status(0);
    let read = |folder: &Path| fs::read_to_string(folder.join("kernels.ptx")).unwrap();
    assert!(read(&demo) == read(folder.path()), "kernels.cu says how to remake kernels.ptx");
}
