//! Calling CUDA's driver API in a library that was opened at run time: the shim, or NVIDIA's.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use anyhow::{Result, bail};
use libloading::Library;

pub type Handle = *mut c_void;

/// Calls a driver function whose parameters have the types given, and checks its status.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let name = stringify!($name);
        let function = $library.get::<unsafe extern "C" fn($($type),*) -> std::ffi::c_int>(name)?;
        $crate::driver::check($library, name, function($($argument),*))?;
    }};
}
pub(crate) use call;

pub fn check(library: &Library, function: &str, status: c_int) -> Result<()> {
    type GetName = unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int;
    if status == 0 {
        return Ok(());
    }
    let mut name = ptr::null();
    // SAFETY: the type is that of `cuda.h`, and the name is null or the driver's own string.
    let name = unsafe {
        library.get::<GetName>("cuGetErrorName")?(status, &mut name);
        if name.is_null() { c"CUDA error" } else { CStr::from_ptr(name) }
    };
    bail!("{function} failed with {} ({status})", name.to_string_lossy())
}

/// Makes the primary context of the first device current.
pub fn start(library: &Library) -> Result<()> {
    let mut context = ptr::null_mut();
    // SAFETY: the types are those of `cuda.h`.
    unsafe {
        call!(library, cuInit(0 => u32));
        call!(library, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, 0 => c_int));
        call!(library, cuCtxSetCurrent(context => Handle));
    }
    Ok(())
}

/// The name of the first device.
pub fn device_name(library: &Library) -> Result<String> {
    let mut name = [0u8; 256];
    let out = name.as_mut_ptr();
    // SAFETY: the types are those of `cuda.h`, and the buffer has the length given.
    unsafe { call!(library, cuDeviceGetName(out => *mut u8, 256 => c_int, 0 => c_int)) };
    Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned())
}
