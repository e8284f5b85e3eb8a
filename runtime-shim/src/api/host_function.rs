//! The program's own functions, run in stream order.

use warplift_device::{HostFunction, Work};

use super::prelude::*;
use super::stream::StreamHandle;
use crate::call::as_callback;

/// `cudaHostNodeParams`: a function and its argument.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct HostCall {
    pub function: Option<extern "C" fn(Address)>,
    pub data: Address,
}

impl HostCall {
    pub fn work(self) -> Result<Work> {
        ensure(self.function.is_some(), "the function is null")?;
        Ok(Work::Host(Arc::new(self)))
    }
}

impl HostFunction for HostCall {
    fn call(&self, health: warplift_device::Result<()>) {
        if let (Ok(()), Some(function)) = (health, self.function) {
            as_callback(|| function(self.data));
        }
    }
}

type CallbackFn = extern "C" fn(StreamHandle, Status, Address);

/// The older kind, which is called even after a fault, and is told of it.
struct Callback {
    function: CallbackFn,
    stream: StreamHandle,
    data: Address,
}

impl HostFunction for Callback {
    fn call(&self, health: warplift_device::Result<()>) {
        let status = health.map_or_else(|fault| Error::from(fault).status, |()| Status::SUCCESS);
        as_callback(|| (self.function)(self.stream, status, self.data));
    }
}

#[entry(cudaLaunchHostFunc, cuLaunchHostFunc, ptsz)]
fn launch(
    call: Call,
    stream: StreamHandle,
    function: Option<extern "C" fn(Address)>,
    data: Address,
) -> Result {
    call.submit(stream, HostCall { function, data }.work()?)
}

#[entry(cudaStreamAddCallback, cuStreamAddCallback, ptsz)]
fn add_callback(
    call: Call,
    stream: StreamHandle,
    function: Option<CallbackFn>,
    data: Address,
    flags: u32,
) -> Result {
    known_flags(flags, 0)?;
    let function = function.ok_or(invalid("the function is null"))?;
    // No graph can hold one, so it is never captured.
    Ok(call.stream(stream)?.perform(Work::Host(Arc::new(Callback { function, stream, data })))?)
}
