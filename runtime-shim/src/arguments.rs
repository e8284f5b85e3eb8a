//! The pointers that a program passes, as types that check for null.
//!
//! Only a C caller can make one of these, and it promises what CUDA's manual asks: that the pointer
//! is null or valid during the call. That promise is what lets their methods be safe.

use std::ffi::{CStr, c_char, c_void};
use std::{fmt, slice};

use crate::error::{Result, ensure, invalid};

const ADDRESS_SPACE_BYTES: usize = 1 << 47;

/// A pointer to one or more values that the call reads.
#[repr(transparent)]
pub(crate) struct In<T>(*const T);

/// A pointer to one or more values that the call writes, and may read.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

/// A NUL-terminated string.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Text(*const c_char);

/// An address in the one space that the host and the device share.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Address(pub u64);

/// A pointer to a value whose type another argument gives.
pub(crate) type Untyped = c_void;

impl<T> In<T> {
    pub const NULL: Self = In(std::ptr::null());

    pub fn address(self) -> Address {
        Address(self.0 as u64)
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    pub fn get(self) -> Result<T>
    where
        T: Copy,
    {
        ensure(!self.is_null(), "an argument is null")?;
        // SAFETY: it is not null, so the caller promises that it is readable.
        Ok(unsafe { self.0.read_unaligned() })
    }

    /// The array that starts here, whose length the program gave. An empty one may be null.
    pub fn array<'call>(self, length: usize) -> Result<&'call [T]> {
        if length == 0 {
            return Ok(&[]);
        }
        ensure(!self.is_null() && self.0.is_aligned(), "an array is null or misaligned")?;
        let is_possible = length.saturating_mul(size_of::<T>()) < ADDRESS_SPACE_BYTES;
        ensure(is_possible, "an array is longer than memory")?;
        // SAFETY: the caller promises that many readable values.
        Ok(unsafe { slice::from_raw_parts(self.0, length) })
    }

    /// The values from here on, for an array that marks its own end.
    pub fn values(self) -> impl Iterator<Item = Result<T>>
    where
        T: Copy,
    {
        (0..).map(move |index| In(self.0.wrapping_add(index)).get())
    }
}

impl<T> Out<T> {
    pub const NULL: Self = Out(std::ptr::null_mut());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }

    pub fn as_input(self) -> In<T> {
        In(self.0)
    }

    /// The element `index` places further on.
    pub fn at(self, index: usize) -> Out<T> {
        if self.is_null() { self } else { Out(self.0.wrapping_add(index)) }
    }

    pub fn set(self, value: T) -> Result {
        self.set_with(|| Ok(value))
    }

    /// Writes what `make` returns. If this is null, nothing is made.
    pub fn set_with(self, make: impl FnOnce() -> Result<T>) -> Result {
        ensure(!self.is_null(), "the place for a result is null")?;
        self.set_if_wanted(make()?);
        Ok(())
    }

    /// Writes a result that the program may decline by passing null.
    pub fn set_if_wanted(self, value: T) {
        if !self.is_null() {
            // SAFETY: it is not null, so the caller promises that it is writable.
            unsafe { self.0.write_unaligned(value) };
        }
    }

    pub fn set_all(self, values: impl IntoIterator<Item = T>) -> Result {
        values.into_iter().enumerate().try_for_each(|(index, value)| self.at(index).set(value))
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits in `capacity` bytes, with a NUL. Returns how much did.
    pub fn set_text(self, text: &str, capacity: usize) -> Result<usize> {
        let room = capacity.checked_sub(1).ok_or(invalid("the buffer has no room"))?;
        self.set_all(text.bytes().take(room).chain([0]))?;
        Ok(text.len().min(room))
    }
}

impl Text {
    pub fn get<'call>(self) -> Result<&'call CStr> {
        ensure(!self.0.is_null(), "a string is null")?;
        // SAFETY: it is not null, so the caller promises a terminated string.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }

    /// The same pointer, for data that turns out not to be text.
    pub fn as_input<T>(self) -> In<T> {
        In(self.0.cast())
    }
}

macro_rules! pointer_traits {
    ($($name:ident)*) => {$(
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}
pointer_traits!(In Out);

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_BYTES: usize = 80;
        let Ok(text) = self.get().map(CStr::to_bytes) else { return f.write_str("null") };
        write!(f, "\"{}\"", text[..text.len().min(SHOWN_BYTES)].escape_ascii())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// Something of the program's that is kept beyond the call, and used on whichever thread needs it,
/// as CUDA's manual says it may be.
#[derive(Clone, Copy)]
pub(crate) struct Kept<T>(T);

// SAFETY: CUDA's contract lets the driver use such pointers from any thread.
unsafe impl<T: Copy> Send for Kept<T> {}
// SAFETY: as above.
unsafe impl<T: Copy> Sync for Kept<T> {}

impl<T: Copy> Kept<T> {
    /// # Safety
    ///
    /// CUDA's manual must oblige the program to keep `value` valid for as long as this is used.
    pub unsafe fn new(value: T) -> Kept<T> {
        Kept(value)
    }

    pub fn get(&self) -> T {
        self.0
    }
}
