//! A `libcuda.so` to link against, as in NVIDIA's full toolkit.
//!
//! The shim itself would not do: it exports the runtime's names too, so a program linked against
//! it would look for them in the driver, and no longer run on a real GPU.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

const HEADERS: [&str; 4] = ["cuda.h", "cudaProfiler.h", "cudaGL.h", "cudaEGL.h"];

/// The headers paste these on for programs that use a default stream per thread.
const SUFFIXES: [&str; 3] = ["", "_ptds", "_ptsz"];

/// Builds the stub in `folder`, with every function that the headers in `include` name.
pub(super) fn build(include: &Path, folder: &Path) -> Result<()> {
    let headers = HEADERS.iter().map(|header| fs::read_to_string(include.join(header)));
    let headers = headers.collect::<Result<String, _>>()?;
    let words = headers.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names: BTreeSet<String> = words
        .filter(|word| {
            word.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase))
        })
        .flat_map(|word| SUFFIXES.map(|suffix| format!("{word}{suffix}")))
        .collect();

    // 34 is CUDA_ERROR_STUB_LIBRARY.
    let mut source = "static int stub(void) { return 34; }\n".to_owned();
    source.extend(
        names.iter().map(|name| format!("int {name}(void) __attribute__((alias(\"stub\")));\n")),
    );
    fs::create_dir_all(folder)?;
    fs::write(folder.join("libcuda.c"), source)?;

    let status = Command::new("gcc")
        .args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "libcuda.c", "-o", "libcuda.so"])
        .current_dir(folder)
        .status()
        .context("cannot run gcc, which nvcc needs too")?;
    ensure!(status.success(), "gcc could not build the stub for -lcuda");
    Ok(fs::remove_file(folder.join("libcuda.c"))?)
}
