//! Saved launches. `docs/capture.md` describes the files.
//!
//! `format` is what is saved of a [`Launch`], and `store` is the folder, which a [`Writer`] fills
//! and a [`Capture`] reads. [`replay`] runs launches on any [`Target`] and judges their results.

#![forbid(unsafe_code)]

mod format;
mod replay;
mod store;
mod survey;

pub use format::{
    Buffer, BufferKind, Ending, Heap, Launch, Limits, Module, Origin, Parameter, TextureObject,
    Unit,
};
pub use replay::{Fault, Refusal, Relocation, Request, Target, Verdict, replay};
pub use store::{
    BadCapture, Capture, Claim, Digest, Entry, Listed, Pages, Process, Writer, is_capture,
};
pub use survey::{Feature, Survey};
