//! Peer access. Every device can reach every other, as over NVLink, once the program enables that.

use super::prelude::*;
use crate::contexts::{ContextHandle, SLOTS};

#[entry(cudaDeviceCanAccessPeer, cuDeviceCanAccessPeer)]
fn can_access(call: Call, out: Out<i32>, device: Ordinal, peer: Ordinal) -> Result {
    call.device_at(device).and(call.device_at(peer))?;
    out.set((device != peer).into())
}

#[entry(cudaDeviceEnablePeerAccess)]
fn enable_device(call: Call, peer: Ordinal, flags: u32) -> Result {
    let peer = call.primary(peer)?;
    peer.hold_for_runtime();
    enable_context(call, peer.handle, flags)
}

#[entry(cuCtxEnablePeerAccess)]
fn enable_context(call: Call, peer: ContextHandle, flags: u32) -> Result {
    let (context, peer) = (call.context()?, SLOTS.get(peer)?.context()?);
    known_flags(flags, 0)?;
    Ok(context.enable_peer(&peer)?)
}

#[entry(cudaDeviceDisablePeerAccess)]
fn disable_device(call: Call, peer: Ordinal) -> Result {
    disable_context(call, call.primary(peer)?.handle)
}

#[entry(cuCtxDisablePeerAccess)]
fn disable_context(call: Call, peer: ContextHandle) -> Result {
    let context = call.context()?;
    let inactive = |_| Error::new(Status::PEER_ACCESS_NOT_ENABLED, "the peer is not in use");
    Ok(context.disable_peer(SLOTS.get(peer)?.context().map_err(inactive)?.id())?)
}

#[entry(cudaDeviceGetP2PAttribute, cuDeviceGetP2PAttribute)]
fn link_attribute(call: Call, out: Out<i32>, which: u32, from: Ordinal, to: Ordinal) -> Result {
    const PERFORMANCE_RANK: u32 = 1;
    const HAS_ACCESS: u32 = 2;
    const HAS_ATOMICS: u32 = 3;
    const HAS_ARRAY_ACCESS: u32 = 4;
    const HAS_ONLY_SOME_ATOMICS: u32 = 5;
    if call.device_at(from)?.id() == call.device_at(to)?.id() {
        return Err(Error::new(Status::INVALID_DEVICE, "a link needs two devices"));
    }
    match which {
        PERFORMANCE_RANK | HAS_ONLY_SOME_ATOMICS => out.set(0),
        HAS_ACCESS | HAS_ATOMICS | HAS_ARRAY_ACCESS => out.set(1),
        _ => Err(invalid("there is no such attribute")),
    }
}
