//! The description of a texel's format, which headers build even in programs that use no texture.

use super::prelude::*;

/// `cudaChannelFormatDesc`.
#[repr(C)]
struct ChannelFormat {
    bits: [i32; 4],
    kind: i32,
}

#[entry(cudaCreateChannelDesc)]
extern "C" fn create(x: i32, y: i32, z: i32, w: i32, kind: i32) -> ChannelFormat {
    ChannelFormat { bits: [x, y, z, w], kind }
}
