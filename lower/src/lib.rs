//! Compiles the IR to a native function per warp.
