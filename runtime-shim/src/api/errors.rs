//! The last error, and the names of errors.

use std::ffi::c_char;

use super::prelude::*;
use crate::call::LAST_ERROR;
use crate::status::Wording;

#[entry(cudaGetLastError)]
extern "C" fn take_last_error() -> Status {
    LAST_ERROR.replace(Status::SUCCESS)
}

#[entry(cudaPeekAtLastError)]
extern "C" fn peek_at_last_error() -> Status {
    LAST_ERROR.get()
}

#[entry(cudaGetErrorName)]
extern "C" fn runtime_name(status: Status) -> *const c_char {
    status.runtime_texts()[0].as_ptr()
}

#[entry(cudaGetErrorString)]
extern "C" fn runtime_description(status: Status) -> *const c_char {
    status.runtime_texts()[1].as_ptr()
}

#[entry(cuGetErrorName)]
fn driver_name(_: Call, status: Status, out: Out<*const c_char>) -> Result {
    out.set(driver_wording(status, out)?.name.as_ptr())
}

#[entry(cuGetErrorString)]
fn driver_description(_: Call, status: Status, out: Out<*const c_char>) -> Result {
    out.set(driver_wording(status, out)?.description.as_ptr())
}

fn driver_wording(status: Status, out: Out<*const c_char>) -> Result<&'static Wording> {
    out.set(std::ptr::null())?;
    status.in_driver().ok_or(invalid("there is no such status"))
}
