//! The old ways to launch, which gather the shape and the arguments over several calls.

use std::cell::RefCell;
use std::collections::BTreeMap;

use parking_lot::Mutex;
use warplift_device::{Function, Id, KernelLaunch, Shape, Work, block_threads};

use super::function::FunctionHandle;
use super::launch::{Chevrons, fit, pop_chevrons};
use super::prelude::*;
use super::stream::StreamHandle;

const MAX_PARAM_BYTES: usize = 32764;

/// What the driver keeps in a function between calls.
#[derive(Clone, Default)]
struct Pending {
    block: [u32; 3],
    shared_bytes: u32,
    params: Vec<u8>,
    param_bytes: usize,
}

/// By module and function.
static PENDING: Mutex<BTreeMap<(Id, Id), Pending>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// What `cudaSetupArgument` has gathered for this thread's next `cudaLaunch`.
    static ARGUMENTS: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn forget_module(module: Id) {
    PENDING.lock().retain(|&(owner, _), _| owner != module);
}

fn with_pending<R>(
    call: Call,
    function: FunctionHandle,
    work: impl FnOnce(&mut Pending) -> R,
) -> Result<R> {
    let function = call.function(function)?;
    Ok(work(PENDING.lock().entry((function.module(), function.id())).or_default()))
}

fn place(params: &mut Vec<u8>, offset: usize, value: &[u8]) -> Result {
    let end = offset.saturating_add(value.len());
    ensure(end <= MAX_PARAM_BYTES, "the argument lies past the largest parameter buffer")?;
    params.resize(params.len().max(end), 0);
    params[offset..end].copy_from_slice(value);
    Ok(())
}

fn submit(
    call: Call,
    function: Arc<Function>,
    shape: Shape,
    params: &[u8],
    stream: StreamHandle,
) -> Result {
    let params = fit(&function, params)?;
    call.submit(stream, Work::Kernel(KernelLaunch::new(call.gpu()?, function, shape, params)?))
}

#[entry(cuFuncSetBlockShape)]
fn set_block(call: Call, function: FunctionHandle, x: u32, y: u32, z: u32) -> Result {
    block_threads(call.gpu()?, [x, y, z])?;
    with_pending(call, function, |pending| pending.block = [x, y, z])
}

#[entry(cuFuncSetSharedSize)]
fn set_shared_bytes(call: Call, function: FunctionHandle, bytes: u32) -> Result {
    with_pending(call, function, |pending| pending.shared_bytes = bytes)
}

#[entry(cuParamSetSize)]
fn set_param_bytes(call: Call, function: FunctionHandle, bytes: u32) -> Result {
    ensure(bytes as usize <= MAX_PARAM_BYTES, "that is more than the largest parameter buffer")?;
    with_pending(call, function, |pending| pending.param_bytes = bytes as usize)
}

fn set_param(call: Call, function: FunctionHandle, offset: u32, value: &[u8]) -> Result {
    with_pending(call, function, |pending| place(&mut pending.params, offset as usize, value))?
}

#[entry(cuParamSeti)]
fn set_integer(call: Call, function: FunctionHandle, offset: u32, value: u32) -> Result {
    set_param(call, function, offset, &value.to_le_bytes())
}

#[entry(cuParamSetf)]
fn set_float(call: Call, function: FunctionHandle, offset: u32, value: f32) -> Result {
    set_param(call, function, offset, &value.to_le_bytes())
}

#[entry(cuParamSetv)]
fn set_bytes(
    call: Call,
    function: FunctionHandle,
    offset: u32,
    value: In<u8>,
    bytes: u32,
) -> Result {
    set_param(call, function, offset, value.array(bytes as usize)?)
}

#[entry(cuLaunch)]
fn launch_block(call: Call, function: FunctionHandle) -> Result {
    launch_grid(call, function, 1, 1)
}

#[entry(cuLaunchGrid)]
fn launch_grid(call: Call, function: FunctionHandle, width: u32, height: u32) -> Result {
    launch_grid_in(call, function, width, height, Handle::NULL)
}

#[entry(cuLaunchGridAsync)]
fn launch_grid_in(
    call: Call,
    function: FunctionHandle,
    width: u32,
    height: u32,
    stream: StreamHandle,
) -> Result {
    let mut pending = with_pending(call, function, |pending| pending.clone())?;
    pending.params.resize(pending.param_bytes, 0);
    let shape = Shape::new([width, height, 1], pending.block, pending.shared_bytes.into());
    submit(call, call.function(function)?, shape, &pending.params, stream)
}

#[entry(cudaSetupArgument)]
fn set_up_argument(_: Call, value: In<u8>, bytes: usize, offset: usize) -> Result {
    ARGUMENTS.with_borrow_mut(|params| place(params, offset, value.array(bytes)?))
}

#[entry(cudaLaunch, ptsz)]
fn launch(call: Call, function: FunctionHandle) -> Result {
    let params = ARGUMENTS.take();
    let Chevrons { grid, block, shared_bytes, stream } = pop_chevrons()?;
    submit(
        call,
        call.function(function)?,
        Shape::new(grid.0, block.0, shared_bytes),
        &params,
        stream,
    )
}
