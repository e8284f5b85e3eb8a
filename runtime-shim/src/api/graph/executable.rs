//! Instantiating, updating and launching graphs.

use warplift_device::{self as device, Executable, Id, Mismatch, Relaunch};

use super::{
    EXECUTABLES, ExecutableHandle, GRAPHS, GraphHandle, Instance, NodeHandle, node_handle,
};
use crate::api::prelude::*;
use crate::api::stream::StreamHandle;

const AUTO_FREE: u32 = 1;
const UPLOAD: u32 = 2;
const DEVICE_LAUNCH: u32 = 4;
const NODE_PRIORITIES: u32 = 8;

#[entry(cudaGraphInstantiate, cudaGraphInstantiateWithFlags, cuGraphInstantiateWithFlags)]
fn instantiate(call: Call, out: Out<ExecutableHandle>, graph: GraphHandle, flags: u64) -> Result {
    call.context()?;
    known_flags(flags, AUTO_FREE | UPLOAD | DEVICE_LAUNCH | NODE_PRIORITIES)?;
    if flags & u64::from(DEVICE_LAUNCH) != 0 {
        return Err(unsupported("graphs that kernels launch"));
    }
    let relaunch =
        if flags & u64::from(AUTO_FREE) == 0 { Relaunch::Refuse } else { Relaunch::Free };
    let instance = Instance { executable: Executable::new(&*GRAPHS.get(graph)?, relaunch)?, flags };
    out.set_with(|| Ok(EXECUTABLES.insert(Id::fresh(), instance)))
}

/// `cudaGraphInstantiateParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct InstantiateParams {
    flags: u64,
    upload_stream: StreamHandle,
    failed_node: NodeHandle,
    has_failed: u32,
}

#[entry(cudaGraphInstantiateWithParams, cuGraphInstantiateWithParams, ptsz)]
fn instantiate_with(
    call: Call,
    out: Out<ExecutableHandle>,
    graph: GraphHandle,
    params: Out<InstantiateParams>,
) -> Result {
    let given = params.as_input().get()?;
    let result = instantiate(call, out, graph, given.flags);
    let (failed_node, has_failed) = (Handle::NULL, result.is_err().into());
    params.set(InstantiateParams { failed_node, has_failed, ..given }).and(result)
}

#[entry(cudaGraphExecDestroy, cuGraphExecDestroy)]
fn destroy(_: Call, executable: ExecutableHandle) -> Result {
    EXECUTABLES.remove(executable).map(drop)
}

#[entry(cudaGraphExecGetFlags, cuGraphExecGetFlags)]
fn flags(_: Call, executable: ExecutableHandle, out: Out<u64>) -> Result {
    out.set(EXECUTABLES.get(executable)?.flags & !u64::from(UPLOAD))
}

#[entry(cudaGraphLaunch, cuGraphLaunch, ptsz)]
fn launch(call: Call, executable: ExecutableHandle, stream: StreamHandle) -> Result {
    Ok(EXECUTABLES.get(executable)?.executable.launch(&call.stream(stream)?)?)
}

/// A graph is already where it runs.
#[entry(cudaGraphUpload, cuGraphUpload, ptsz)]
fn upload(call: Call, executable: ExecutableHandle, stream: StreamHandle) -> Result {
    EXECUTABLES.get(executable).and(call.stream(stream)).map(drop)
}

/// `cudaGraphExecUpdateResult`.
#[repr(u32)]
enum UpdateOutcome {
    Success = 0,
    Error = 1,
    TopologyChanged = 2,
    NodeTypeChanged = 3,
}

/// `cudaGraphExecUpdateResultInfo`.
#[repr(C)]
struct UpdateInfo {
    outcome: UpdateOutcome,
    node: NodeHandle,
    from_node: NodeHandle,
}

#[entry(cudaGraphExecUpdate, cuGraphExecUpdate_v2)]
fn update(
    _: Call,
    executable: ExecutableHandle,
    graph: GraphHandle,
    out: Out<UpdateInfo>,
) -> Result {
    let graph = GRAPHS.get(graph)?;
    let result = EXECUTABLES.get(executable)?.executable.update(&graph);
    let (outcome, node) = match result {
        Ok(()) => (UpdateOutcome::Success, None),
        Err(device::Error::Mismatch(Mismatch::Topology)) => (UpdateOutcome::TopologyChanged, None),
        Err(device::Error::Mismatch(Mismatch::NodeType(id))) => {
            (UpdateOutcome::NodeTypeChanged, Some(id))
        }
        Err(_) => (UpdateOutcome::Error, None),
    };
    let node = node
        .filter(|&id| graph.node(id).is_ok())
        .map_or(Handle::NULL, |id| node_handle(&graph, id));
    out.set_if_wanted(UpdateInfo { outcome, node, from_node: Handle::NULL });
    Ok(result?)
}

#[entry(cudaGraphNodeGetEnabled, cuGraphNodeGetEnabled)]
fn is_enabled(_: Call, executable: ExecutableHandle, node: NodeHandle, out: Out<u32>) -> Result {
    out.set(EXECUTABLES.get(executable)?.executable.is_enabled(node.id())?.into())
}

#[entry(cudaGraphNodeSetEnabled, cuGraphNodeSetEnabled)]
fn set_enabled(_: Call, executable: ExecutableHandle, node: NodeHandle, is_enabled: u32) -> Result {
    Ok(EXECUTABLES.get(executable)?.executable.set_enabled(node.id(), is_enabled != 0)?)
}
