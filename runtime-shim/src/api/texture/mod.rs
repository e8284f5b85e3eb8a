//! Arrays, and the texture and surface objects that read them.
//!
//! An array is plain device memory in pitched rows, so a copy to one is an ordinary copy.

mod array;
mod copy;
mod format;
mod object;
mod reference;
mod resource;
mod sampler;
mod shape;

use warplift_device::Id;

pub(super) use self::array::{ARRAYS, ArrayHandle};

pub(super) fn forget_context(context: Id) {
    ARRAYS.remove_where(|array| array.context == context);
    array::MIPMAPS.remove_where(|mipmap| mipmap.context == context);
    object::forget_context(context);
    reference::forget_context(context);
}
