#![doc = include_str!("../../../docs/rust.md")]

mod buffer;
mod error;
mod gpu;
mod kernel;
mod session;

pub use buffer::Buffer;
pub use error::Error;
pub use gpu::Gpu;
pub use kernel::{Argument, Kernel, Module};
