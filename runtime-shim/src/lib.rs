//! The C ABI of the CUDA runtime and driver.
//!
//! The two APIs share their handles, their status codes and most of their functions, so one body
//! in `api` usually serves both. Its [`Call`](call::Call) says which face the program called.
//!
//! The library is preloaded into programs that never use CUDA, and does nothing until one does.

mod api;
mod arguments;
mod call;
mod checking;
mod console;
mod contexts;
mod error;
mod exports;
mod failure;
mod handles;
mod interrupt;
mod machine;
mod process;
mod replay;
mod status;
mod takeover;
mod tools;
mod variables;
