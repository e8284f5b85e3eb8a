//! Links the shim so that the loader takes it for the driver.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
    // The address of an entry point must be ours, even if the program exports that name too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    // Worker threads and exit handlers outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // See `changed_in_13` in `src/exports/mod.rs`.
    let versions = concat!(env!("CARGO_MANIFEST_DIR"), "/versions.map");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={versions}");
}
