//! Stand-ins for NVIDIA's libraries, which need the driver's private tables and so cannot run.

pub(crate) mod jit_link;
mod nvml;

use std::fmt::Debug;

use super::prelude::*;
use crate::call::{LAST_ERROR, api_call};
use crate::error::Volume;
use crate::exports::STAND_INS;
use crate::failure;

type Body<'a> = &'a dyn Fn(Call) -> Result;

/// Runs a library's function as the runtime's are run, but leaves the runtime's last error alone.
fn run(name: &'static str, arguments: &[(&str, &dyn Debug)], body: Body) -> Status {
    let before = LAST_ERROR.get();
    let status = api_call(Call::named(name), arguments, body);
    LAST_ERROR.set(before);
    status
}

/// What each export of `#[stand_in]` calls. It returns the library's own kind of status.
fn stand_in(name: &'static str, arguments: &[(&str, &dyn Debug)], body: Body) -> i32 {
    let status = run(name, arguments, body);
    if name.starts_with("nvml") { nvml::code_of(status) } else { cublas_code_of(status) }
}

fn cublas_code_of(status: Status) -> i32 {
    match status {
        Status::SUCCESS => 0,
        Status::NOT_INITIALIZED | Status::INVALID_HANDLE => 1,
        Status::OUT_OF_MEMORY => 3,
        Status::INVALID_VALUE => 7,
        Status::NOT_SUPPORTED => 15,
        _ => 13,
    }
}

/// The stand-in for the function of this name.
pub(crate) fn address_of(name: &str) -> Option<usize> {
    STAND_INS.iter().find(|entry| entry.name == name).map(|entry| entry.function as usize)
}

/// The answer to work that cuBLAS would do and its stand-in cannot. It fails the run.
fn lacking(what: &str) -> Error {
    let reason =
        format!("warplift's cuBLAS does not support {what}; docs/frameworks.md lists what it does");
    Error::new(Status::NOT_SUPPORTED, reason).at(Volume::Failure)
}

/// Answers a call to a function of cuBLAS or cuBLASLt that has no stand-in.
pub(crate) fn refuse_cublas(name: &str) -> i32 {
    let error = lacking(name);
    failure::report(&error.reason);
    cublas_code_of(error.status)
}
