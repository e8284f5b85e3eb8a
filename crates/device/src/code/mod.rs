//! Device code, from the bytes that a program hands over to a kernel that can be launched.
//!
//! [`Code`] is parsed PTX. A [`Library`] produces it, perhaps on first use, and belongs to no
//! context. A [`Module`] is a library's instance in one context, with its own variables, and a
//! [`Function`] is one of its kernels.

mod function;
mod image;
mod library;
mod linker;
mod module;
mod variables;

pub use function::{Function, Scope, Setting};
pub use image::Code;
pub use library::{Library, LibraryKernel};
pub use linker::Linker;
pub use module::Module;
