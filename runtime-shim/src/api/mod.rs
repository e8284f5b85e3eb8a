//! The entry points, one file for each kind of object. `docs/api.md` says how to add one.

mod context;
mod copy;
mod copy_boxes;
mod device;
mod errors;
mod event;
mod fill;
mod function;
mod graph;
mod host_function;
mod host_memory;
mod image;
mod ipc;
mod jit;
mod launch;
mod legacy_launch;
pub(crate) mod libraries;
mod library;
mod link;
mod location;
mod lookup;
mod managed;
mod mapping;
mod memory;
mod module;
mod occupancy;
mod peer;
mod pointer;
mod pool;
mod pool_sharing;
mod properties;
mod registration;
mod stream;
mod stream_words;
mod symbol;
mod tensor_map;
mod texture;
mod unsupported;

use warplift_device::Id;

/// What nearly every file here uses.
mod prelude {
    pub(super) use std::sync::Arc;

    pub(super) use warplift_entry::{entry, work};

    pub(super) use crate::arguments::{Address, In, Out, Text, Untyped};
    pub(super) use crate::call::{Api, Call, Ordinal};
    pub(super) use crate::error::{Error, Result, ensure, invalid, known_flags, unsupported};
    pub(super) use crate::handles::{Handle, Table};
    pub(super) use crate::status::Status;
}

/// Makes stale the handles of everything that a context owned.
pub(crate) fn forget_context(context: Id) {
    stream::STREAMS.remove_where(|stream| stream.context().id() == context);
    event::EVENTS.remove_where(|event| event.context().id() == context);
    module::MODULES.remove_where(|module| module.context() == context);
    function::FUNCTIONS.remove_where(|function| function.context() == context);
    pointer::forget_notes_of(context);
    texture::forget_context(context);
}
