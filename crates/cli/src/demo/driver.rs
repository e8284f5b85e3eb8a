//! The little of CUDA's driver API that the demo needs, called in the shim as any program would.

use std::ffi::{CStr, CString, c_char, c_uint};
use std::marker::PhantomData;
use std::path::Path;
use std::ptr;
use std::time::{Duration, Instant};

use anyhow::Result;
use libloading::Library;

use crate::driver::{self, Handle, call};

/// A type for which any four bytes are a value.
pub(super) trait Word: Copy + Default {}
impl Word for u32 {}
impl Word for f32 {}

/// An array in device memory, which lasts as long as the process.
pub(super) struct Buffer<T> {
    address: u64,
    length: usize,
    element: PhantomData<T>,
}

/// A kernel's argument, in the low bytes of a word.
pub(super) struct Argument(u64);

impl From<u32> for Argument {
    fn from(value: u32) -> Self {
        Self(value.into())
    }
}

impl From<f32> for Argument {
    fn from(value: f32) -> Self {
        value.to_bits().into()
    }
}

impl<T> From<&Buffer<T>> for Argument {
    fn from(buffer: &Buffer<T>) -> Self {
        Self(buffer.address)
    }
}

/// The first device, with one module loaded.
pub(super) struct Gpu {
    library: &'static Library,
    module: Handle,
}

impl Gpu {
    pub(super) fn open(driver: &Path, ptx: &str) -> Result<Self> {
        let ptx = CString::new(ptx)?;
        let mut module = ptr::null_mut();
        // SAFETY: the library is our shim, and the types are those of `cuda.h`. It is never
        // unloaded, because it starts threads.
        unsafe {
            let library = Box::leak(Box::new(Library::new(driver)?));
            driver::start(library)?;
            call!(library, cuModuleLoadData(&mut module => *mut Handle, ptx.as_ptr() => *const c_char));
            Ok(Self { library, module })
        }
    }

    pub(super) fn name(&self) -> Result<String> {
        driver::device_name(self.library)
    }

    pub(super) fn start_profiling(&self) -> Result<()> {
        // SAFETY: it has no parameters.
        unsafe { call!(self.library, cuProfilerStart()) };
        Ok(())
    }

    pub(super) fn upload<T: Word>(&self, values: &[T]) -> Result<Buffer<T>> {
        let (mut address, from, bytes) = (0, values.as_ptr(), size_of_val(values));
        // SAFETY: the types are those of `cuda.h`, and both sides have `bytes` bytes.
        unsafe {
            call!(self.library, cuMemAlloc_v2(&mut address => *mut u64, bytes => usize));
            call!(self.library, cuMemcpyHtoD_v2(address => u64, from => *const T, bytes => usize));
        }
        Ok(Buffer { address, length: values.len(), element: PhantomData })
    }

    pub(super) fn download<T: Word>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let mut values = vec![T::default(); buffer.length];
        let (bytes, to, from) = (size_of_val(&*values), values.as_mut_ptr(), buffer.address);
        // SAFETY: as for `upload`, and any bytes make a `Word`.
        unsafe { call!(self.library, cuMemcpyDtoH_v2(to => *mut T, from => u64, bytes => usize)) };
        Ok(values)
    }

    /// Runs a kernel to its end, and returns how long that took, its compilation included.
    pub(super) fn run(
        &self,
        kernel: &CStr,
        grid: [u32; 2],
        block: [u32; 2],
        arguments: &[Argument],
    ) -> Result<Duration> {
        let pointers: Vec<_> = arguments.iter().map(|argument| &raw const argument.0).collect();
        let mut function = ptr::null_mut();
        let start = Instant::now();
        // SAFETY: the types are those of `cuda.h`, and the demo gives each parameter an `Argument`.
        unsafe {
            call!(self.library, cuModuleGetFunction(
                &mut function => *mut Handle, self.module => Handle, kernel.as_ptr() => *const c_char
            ));
            call!(self.library, cuLaunchKernel(
                function => Handle,
                grid[0] => c_uint, grid[1] => c_uint, 1 => c_uint,
                block[0] => c_uint, block[1] => c_uint, 1 => c_uint,
                0 => c_uint, ptr::null_mut() => Handle,
                pointers.as_ptr() => *const *const u64, ptr::null_mut() => *mut Handle
            ));
            call!(self.library, cuCtxSynchronize());
        }
        Ok(start.elapsed())
    }
}
