//! Links the empty libraries that bear the names of NVIDIA's shared cudart, and of NVML.
//!
//! Once one is preloaded, the loader looks no further for that name, and binds the program's calls
//! to the shim. Each defines the symbol version that programs ask for, or the loader would warn.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET").expect("Cargo sets TARGET");
    if target != "x86_64-unknown-linux-gnu" {
        println!("cargo::error=warplift needs Linux on x86-64 with glibc, not {target}");
        return;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));

    // Only its name is used, as what the others depend on.
    link_empty_library(&out, "libcuda.so.1", &[]);
    link_empty_library(&out, "libnvidia-ml.so.1", &["-Wl,--no-as-needed", "libcuda.so.1"]);
    for name in ["libcudart.so.12", "libcudart.so.13"] {
        fs::write(out.join("versions"), format!("{name} {{}};\n")).expect("OUT_DIR is writable");
        let flags = ["-Wl,--version-script=versions", "-Wl,--no-as-needed", "libcuda.so.1"];
        link_empty_library(&out, name, &flags);
    }
}

fn link_empty_library(folder: &Path, name: &str, flags: &[&str]) {
    let status = Command::new(env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into()))
        .current_dir(folder)
        .args(["-shared", "-nostdlib", "-o", name, &format!("-Wl,-soname,{name}")])
        .args(flags)
        .args(["-x", "c", "/dev/null"])
        .status()
        .expect("Rust links with a C compiler, so there is one");
    assert!(status.success(), "cannot link {name}");
}
