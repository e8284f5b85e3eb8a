//! Stand-ins for NVIDIA's libraries, which need the driver's private tables and so cannot run.

pub(crate) mod cublas;
pub(crate) mod jit_link;
mod nvml;

use std::fmt::Debug;

use super::prelude::*;
use crate::call::{LAST_ERROR, api_call};
use crate::exports::STAND_INS;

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
    if name.starts_with("nvml") { nvml::code_of(status) } else { cublas::code_of(status) }
}

/// The stand-in for the function of this name.
pub(crate) fn address_of(name: &str) -> Option<usize> {
    STAND_INS.iter().find(|entry| entry.name == name).map(|entry| entry.function as usize)
}
