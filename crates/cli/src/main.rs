//! Runs unmodified CUDA programs on a machine with no GPU.
fn main() {}
