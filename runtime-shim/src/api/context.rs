//! Contexts, which the runtime calls "the device": their lives, flags and limits.

use warplift_device::{Context, Limit};

use super::prelude::*;
use crate::contexts::{self, ContextHandle, SLOTS, Slot, State};

const SCHEDULING_FLAGS: u32 = 0x7;
const MAP_HOST_FLAG: u32 = 0x8;
const ALL_FLAGS: u32 = 0xff;

/// The version in which contexts last changed.
const API_VERSION: u32 = 3020;

fn check_flags(flags: u32) -> Result<u32> {
    known_flags(flags, ALL_FLAGS)?;
    ensure(
        (flags & SCHEDULING_FLAGS).count_ones() <= 1,
        "the scheduling flags exclude each other",
    )?;
    Ok(flags)
}

impl Call {
    pub(super) fn primary(self, device: Ordinal) -> Result<&'static Arc<Slot>> {
        self.device_at(device).map(contexts::primary)
    }
}

#[entry(cuDevicePrimaryCtxRetain)]
fn retain_primary(call: Call, out: Out<ContextHandle>, device: Ordinal) -> Result {
    let primary = call.primary(device)?;
    out.set(primary.handle)?;
    primary.activate().retains += 1;
    Ok(())
}

#[entry(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2)]
fn release_primary(call: Call, device: Ordinal) -> Result {
    let primary = call.primary(device)?;
    let mut state = primary.state();
    let not_retained = Error::new(Status::INVALID_CONTEXT, "the primary context is not retained");
    state.retains = state.retains.checked_sub(1).ok_or(not_retained)?;
    if state.retains == 0 && !state.is_held_by_runtime {
        drop(state);
        primary.close();
    }
    Ok(())
}

#[entry(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2)]
fn reset_primary(call: Call, device: Ordinal) -> Result {
    call.primary(device)?.close();
    Ok(())
}

#[entry(cudaDeviceReset, cudaThreadExit)]
fn reset(call: Call) -> Result {
    reset_primary(call, call.device()?.id().into())
}

#[entry(cuDevicePrimaryCtxGetState)]
fn primary_state(call: Call, device: Ordinal, flags: Out<u32>, active: Out<i32>) -> Result {
    let state = call.primary(device)?.state();
    flags.set(state.flags)?;
    active.set(state.context.is_some().into())
}

#[entry(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2)]
fn set_primary_flags(call: Call, device: Ordinal, flags: u32) -> Result {
    let primary = call.primary(device)?;
    primary.state().flags = check_flags(flags)?;
    Ok(())
}

#[entry(cudaInitDevice)]
fn init_primary(call: Call, device: Ordinal, device_flags: u32, flags: u32) -> Result {
    const DEVICE_FLAGS_ARE_VALID: u32 = 1;
    let primary = call.primary(device)?;
    known_flags(flags, DEVICE_FLAGS_ARE_VALID)?;
    if flags == DEVICE_FLAGS_ARE_VALID {
        set_primary_flags(call, device, device_flags)?;
    }
    primary.hold_for_runtime();
    Ok(())
}

#[entry(cuCtxCreate, cuCtxCreate_v2)]
fn create(call: Call, out: Out<ContextHandle>, flags: u32, device: Ordinal) -> Result {
    let (device, flags) = (call.device_at(device)?, check_flags(flags)?);
    out.set_with(|| {
        let slot = Slot::create(
            device,
            State { context: Some(Context::new(device)), flags, ..State::default() },
        );
        contexts::with_stack(|stack| stack.push(slot.handle));
        Ok(slot.handle)
    })
}

#[entry(cuCtxCreate_v3)]
fn create_with_affinity(
    call: Call,
    out: Out<ContextHandle>,
    affinities: Address,
    count: i32,
    flags: u32,
    device: Ordinal,
) -> Result {
    if affinities.0 != 0 && count != 0 {
        return Err(unsupported("contexts with execution affinity"));
    }
    create(call, out, flags, device)
}

/// `CUctxCreateParams`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct CreateParams {
    affinities: Address,
    affinity_count: i32,
    graphics: Address,
}

#[entry(cuCtxCreate_v4)]
fn create_with_params(
    call: Call,
    out: Out<ContextHandle>,
    params: In<CreateParams>,
    flags: u32,
    device: Ordinal,
) -> Result {
    let params = params.get().unwrap_or_default();
    if params.graphics.0 != 0 {
        return Err(unsupported("contexts that are shared with graphics"));
    }
    create_with_affinity(call, out, params.affinities, params.affinity_count, flags, device)
}

#[entry(cuCtxDestroy, cuCtxDestroy_v2)]
fn destroy(call: Call, context: ContextHandle) -> Result {
    call.device()?;
    ensure(context != Handle::NULL, "the context is null")?;
    if SLOTS.get(context)?.is_primary() {
        return Err(Error::new(Status::INVALID_CONTEXT, "the primary context can only be reset"));
    }
    SLOTS.remove(context)?.close();
    if contexts::current_handle() == Some(context) {
        contexts::set_current(Handle::NULL);
    }
    Ok(())
}

#[entry(cuCtxGetCurrent)]
fn get_current(call: Call, out: Out<ContextHandle>) -> Result {
    call.device()?;
    out.set(contexts::current_handle().unwrap_or(Handle::NULL))
}

#[entry(cuCtxSetCurrent)]
fn set_current(call: Call, context: ContextHandle) -> Result {
    call.device()?;
    if context != Handle::NULL {
        SLOTS.get(context)?;
    }
    contexts::set_current(context);
    Ok(())
}

#[entry(cuCtxPushCurrent, cuCtxPushCurrent_v2)]
fn push(call: Call, context: ContextHandle) -> Result {
    call.device()?;
    ensure(context != Handle::NULL, "the context is null")?;
    SLOTS.get(context)?;
    contexts::with_stack(|stack| stack.push(context));
    Ok(())
}

#[entry(cuCtxPopCurrent, cuCtxPopCurrent_v2)]
fn pop(call: Call, out: Out<ContextHandle>) -> Result {
    call.device()?;
    let popped = contexts::with_stack(|stack| stack.pop());
    out.set_if_wanted(popped.ok_or(Error::new(Status::INVALID_CONTEXT, "no context is current"))?);
    Ok(())
}

#[entry(cudaDeviceSynchronize, cudaThreadSynchronize, cuCtxSynchronize)]
fn synchronize(call: Call) -> Result {
    synchronize_named(call, Handle::NULL)
}

#[entry(cuCtxSynchronize_v2)]
fn synchronize_named(call: Call, context: ContextHandle) -> Result {
    Ok(contexts::named_or_current(call, context)?.context()?.synchronize()?)
}

#[entry(cuCtxGetDevice)]
fn device(call: Call, out: Out<Ordinal>) -> Result {
    device_of_named(call, out, Handle::NULL)
}

#[entry(cuCtxGetDevice_v2)]
fn device_of_named(call: Call, out: Out<Ordinal>, context: ContextHandle) -> Result {
    out.set(contexts::named_or_current(call, context)?.device.id().into())
}

#[entry(cuCtxGetId)]
fn id(call: Call, context: ContextHandle, out: Out<u64>) -> Result {
    out.set(contexts::named_or_current(call, context)?.context()?.id().0)
}

#[entry(cuCtxGetApiVersion)]
fn api_version(call: Call, context: ContextHandle, out: Out<u32>) -> Result {
    contexts::named_or_current(call, context)?;
    out.set(API_VERSION)
}

#[entry(cudaGetDeviceFlags, cuCtxGetFlags)]
fn flags(call: Call, out: Out<u32>) -> Result {
    let slot = contexts::current(call)?;
    let implied = if slot.is_primary() { MAP_HOST_FLAG } else { 0 };
    out.set(slot.state().flags | implied)
}

#[entry(cudaSetDeviceFlags, cuCtxSetFlags)]
fn set_flags(call: Call, flags: u32) -> Result {
    contexts::current(call)?.state().flags = check_flags(flags)?;
    Ok(())
}

pub(super) fn check_cache_preference(preference: u32) -> Result<u32> {
    ensure(preference <= 3, "there is no such cache preference").map(|()| preference)
}

#[entry(cudaDeviceGetCacheConfig, cudaThreadGetCacheConfig, cuCtxGetCacheConfig)]
fn cache_preference(call: Call, out: Out<u32>) -> Result {
    out.set(contexts::current(call)?.state().cache_preference)
}

#[entry(cudaDeviceSetCacheConfig, cudaThreadSetCacheConfig, cuCtxSetCacheConfig)]
fn set_cache_preference(call: Call, preference: u32) -> Result {
    contexts::current(call)?.state().cache_preference = check_cache_preference(preference)?;
    Ok(())
}

/// Since Maxwell a bank has four bytes, whatever is asked for.
#[entry(cudaDeviceGetSharedMemConfig, cuCtxGetSharedMemConfig)]
fn bank_size(call: Call, out: Out<u32>) -> Result {
    const FOUR_BYTES: u32 = 1;
    call.context()?;
    out.set(FOUR_BYTES)
}

#[entry(cudaDeviceSetSharedMemConfig, cuCtxSetSharedMemConfig)]
pub(super) fn set_bank_size(call: Call, size: u32) -> Result {
    call.context()?;
    ensure(size <= 2, "there is no such bank size")
}

/// Which lines persist in L2 changes no result.
#[entry(cudaCtxResetPersistingL2Cache, cuCtxResetPersistingL2Cache)]
fn reset_persisting_lines(call: Call) -> Result {
    call.context().map(drop)
}

fn numbered_limit(number: u32) -> Result<Limit> {
    Ok(match number {
        0 => Limit::Stack,
        1 => Limit::PrintfBuffer,
        2 => Limit::Heap,
        3 => Err(Error::new(Status::UNSUPPORTED_LIMIT, "kernels can no longer wait for children"))?,
        4 => Limit::PendingLaunches,
        5 => Limit::L2FetchGranularity,
        6 => Limit::PersistingL2,
        _ => Err(invalid("there is no such limit"))?,
    })
}

#[entry(cudaDeviceGetLimit, cudaThreadGetLimit, cuCtxGetLimit)]
fn limit(call: Call, out: Out<u64>, limit: u32) -> Result {
    out.set(call.context()?.limit(numbered_limit(limit)?))
}

#[entry(cudaDeviceSetLimit, cudaThreadSetLimit, cuCtxSetLimit)]
fn set_limit(call: Call, limit: u32, value: u64) -> Result {
    Ok(call.context()?.set_limit(numbered_limit(limit)?, value)?)
}
