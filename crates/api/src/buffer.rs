//! Arrays in device memory.

use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use warplift_device::{self as device, Extent, MemoryKind, Pitched, Side, Transfer, Work};

use crate::Error;
use crate::session::Session;

/// An array in device memory, which is freed when this is dropped.
pub struct Buffer<T> {
    session: Arc<Session>,
    address: u64,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn upload(session: &Arc<Session>, values: &[T]) -> device::Result<Self> {
        let bytes = size_of_val(values).max(1) as u64;
        let address = session.context.allocate(bytes, MemoryKind::Device)?;
        let (session, length) = (session.clone(), values.len());
        let buffer = Buffer { session, address, length, element: PhantomData };
        // SAFETY: `values` is as long as the buffer, and is only read.
        unsafe { buffer.copy(address, values.as_ptr() as u64) }.map(|()| buffer)
    }

    /// Copies its present values to the host.
    pub fn download(&self) -> Result<Vec<T>, Error> {
        let mut values = vec![T::zeroed(); self.length];
        // SAFETY: `values` is as long as the buffer, and any bytes make a `Pod`.
        let copied = unsafe { self.copy(values.as_mut_ptr() as u64, self.address) };
        copied.map(|()| values).map_err(Error::of_device)
    }

    /// Its device pointer, for a structure or another buffer to hold.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// # Safety
    ///
    /// The end that is not this buffer must be valid for as many bytes as it has.
    unsafe fn copy(&self, to: u64, from: u64) -> device::Result<()> {
        let [to, from] = [to, from].map(|address| (Pitched::row(address), Side::Any));
        let extent = Extent::row((self.length * size_of::<T>()) as u64);
        // SAFETY: the caller vouches for the host's end, and the copy is over on return.
        let copy =
            unsafe { Transfer::new(self.session.context.device().memory(), to, from, extent) };
        self.session.finish(Work::Copy(copy?))
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // After a fault this is refused, and the memory goes with the session.
        let _ = self.session.context.free(self.address);
    }
}

impl<T> Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Buffer({} values at {:#x})", self.length, self.address)
    }
}
