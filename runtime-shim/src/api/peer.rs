//! Peer access, as a machine with one GPU answers it.

use super::prelude::*;
use crate::contexts::{ContextHandle, SLOTS};

fn own_peer() -> Error {
    Error::new(Status::PEER_ACCESS_UNSUPPORTED, "a device is not its own peer")
}

fn not_enabled() -> Error {
    Error::new(Status::PEER_ACCESS_NOT_ENABLED, "peer access was not enabled")
}

#[entry(cudaDeviceCanAccessPeer, cuDeviceCanAccessPeer)]
fn can_access(call: Call, out: Out<i32>, device: Ordinal, peer: Ordinal) -> Result {
    call.device_at(device).and(call.device_at(peer))?;
    out.set(0)
}

#[entry(cudaDeviceEnablePeerAccess)]
fn enable_device(call: Call, peer: Ordinal, flags: u32) -> Result {
    call.device_at(peer)?;
    known_flags(flags, 0).and(Err(own_peer()))
}

#[entry(cuCtxEnablePeerAccess)]
fn enable_context(call: Call, peer: ContextHandle, flags: u32) -> Result {
    call.context().and(SLOTS.get(peer))?;
    known_flags(flags, 0).and(Err(own_peer()))
}

#[entry(cudaDeviceDisablePeerAccess)]
fn disable_device(call: Call, peer: Ordinal) -> Result {
    call.device_at(peer).and(Err(not_enabled()))
}

#[entry(cuCtxDisablePeerAccess)]
fn disable_context(call: Call, peer: ContextHandle) -> Result {
    call.context().and(SLOTS.get(peer)).and(Err(not_enabled()))
}

#[entry(cudaDeviceGetP2PAttribute, cuDeviceGetP2PAttribute)]
fn link_attribute(call: Call, _out: Out<i32>, _which: u32, _from: Ordinal, _to: Ordinal) -> Result {
    call.device()?;
    Err(Error::new(Status::INVALID_DEVICE, "a link needs two devices"))
}
