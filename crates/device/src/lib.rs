//! A GPU in safe Rust: memory, modules, streams and launches.
