//! The list of every entry point, which the linker gathers from where each is defined.

use linkme::distributed_slice;

/// One exported symbol.
pub(crate) struct EntryPoint {
    pub name: &'static str,
    function: *const (),
}

// SAFETY: the pointer is only ever handed out as a number.
unsafe impl Sync for EntryPoint {}

impl EntryPoint {
    pub const fn new(name: &'static str, function: *const ()) -> EntryPoint {
        EntryPoint { name, function }
    }
}

/// The entry points that do their work.
#[distributed_slice]
pub(crate) static IMPLEMENTED: [EntryPoint];

/// The entry points that only say that they are not supported.
#[distributed_slice]
pub(crate) static UNSUPPORTED: [EntryPoint];

/// Adds an exported function to one of the two lists.
macro_rules! list {
    ($function:ident, $list:ident) => {
        const _: () = {
            #[linkme::distributed_slice($crate::exports::$list)]
            static ENTRY: $crate::exports::EntryPoint =
                $crate::exports::EntryPoint::new(stringify!($function), $function as *const ());
        };
    };
}
pub(crate) use list;

/// The address of the entry point of this name.
pub(crate) fn address_of(name: &str) -> Option<usize> {
    let entry = IMPLEMENTED.iter().chain(UNSUPPORTED.iter()).find(|entry| entry.name == name)?;
    Some(entry.function as usize)
}
