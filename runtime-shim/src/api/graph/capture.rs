//! Capturing a stream's work as a graph.
//!
//! Edge data only lets a node start early, so a capture makes every edge a plain one.

use warplift_device::{CaptureInfo, CaptureMode, Graph};

use super::{GRAPHS, GraphHandle, LENT, NodeHandle, graph_handle, ids, node_handle};
use crate::api::prelude::*;
use crate::api::stream::StreamHandle;

const MODES: [CaptureMode; 3] =
    [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

fn numbered_mode(number: u32) -> Result<CaptureMode> {
    MODES.get(number as usize).copied().ok_or(invalid("there is no such capture mode"))
}

/// `cudaStreamCaptureStatus`.
#[repr(u32)]
enum State {
    None = 0,
    Active = 1,
    Spoiled = 2,
}

#[entry(cudaThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode)]
fn exchange_mode(_: Call, mode: Out<u32>) -> Result {
    mode.set(numbered_mode(mode.as_input().get()?)?.set_for_this_thread() as u32)
}

#[entry(cudaStreamBeginCapture, cuStreamBeginCapture_v2, ptsz)]
fn begin(call: Call, stream: StreamHandle, mode: u32) -> Result {
    Ok(call.stream(stream)?.begin_capture(Graph::new(), Vec::new(), numbered_mode(mode)?)?)
}

#[entry(cudaStreamBeginCaptureToGraph, cuStreamBeginCaptureToGraph, ptsz)]
fn begin_in_graph(
    call: Call,
    stream: StreamHandle,
    graph: GraphHandle,
    after: In<NodeHandle>,
    _edge_data: Address,
    count: usize,
    mode: u32,
) -> Result {
    Ok(call.stream(stream)?.begin_capture(
        GRAPHS.get(graph)?,
        ids(after, count)?,
        numbered_mode(mode)?,
    )?)
}

#[entry(cudaStreamEndCapture, cuStreamEndCapture, ptsz)]
fn end(call: Call, stream: StreamHandle, out: Out<GraphHandle>) -> Result {
    out.set_if_wanted(Handle::NULL);
    out.set_if_wanted(graph_handle(&call.stream(stream)?.end_capture()?));
    Ok(())
}

#[entry(cudaStreamIsCapturing, cuStreamIsCapturing, ptsz)]
fn is_capturing(call: Call, stream: StreamHandle, state: Out<State>) -> Result {
    id(call, stream, state, Out::NULL)
}

#[entry(cudaStreamGetCaptureInfo_cuda12, cuStreamGetCaptureInfo, ptsz)]
fn id(call: Call, stream: StreamHandle, state: Out<State>, id: Out<u64>) -> Result {
    plain_info(call, stream, state, id, Out::NULL, Out::NULL, Out::NULL)
}

#[entry(cudaStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v2, ptsz)]
fn plain_info(
    call: Call,
    stream: StreamHandle,
    state: Out<State>,
    id: Out<u64>,
    graph: Out<GraphHandle>,
    tips: Out<*const NodeHandle>,
    count: Out<usize>,
) -> Result {
    info(call, stream, state, id, graph, tips, Out::NULL, count)
}

#[entry(
    cudaStreamGetCaptureInfo_cuda13,
    cudaStreamGetCaptureInfo_v3,
    cuStreamGetCaptureInfo_v3,
    ptsz
)]
fn info(
    call: Call,
    stream: StreamHandle,
    state: Out<State>,
    id_out: Out<u64>,
    graph_out: Out<GraphHandle>,
    tips_out: Out<*const NodeHandle>,
    data_out: Out<*const u64>,
    count: Out<usize>,
) -> Result {
    let stream = call.stream(stream)?;
    let Some(CaptureInfo { id, graph, tips, is_spoiled }) = stream.capture() else {
        return state.set(State::None);
    };
    id_out.set_if_wanted(id.0);
    count.set_if_wanted(tips.len());
    if !graph_out.is_null() {
        graph_out.set(graph_handle(&graph))?;
    }
    if !tips_out.is_null() {
        let plain_edges = vec![0; tips.len()];
        let tips: Vec<_> = tips.into_iter().map(|tip| node_handle(&graph, tip)).collect();
        tips_out.set(tips.as_ptr())?;
        data_out.set_if_wanted(plain_edges.as_ptr());
        LENT.lock().insert((graph.id(), stream.id()), Box::new((tips, plain_edges)));
    }
    state.set(if is_spoiled { State::Spoiled } else { State::Active })
}

#[entry(
    cudaStreamUpdateCaptureDependencies_cuda13,
    cudaStreamUpdateCaptureDependencies_v2,
    cuStreamUpdateCaptureDependencies_v2,
    ptsz
)]
fn update_tips(
    call: Call,
    stream: StreamHandle,
    nodes: In<NodeHandle>,
    _edge_data: Address,
    count: usize,
    flags: u32,
) -> Result {
    const REPLACE: u32 = 1;
    known_flags(flags, REPLACE)?;
    let stream = call.stream(stream)?;
    let kept = stream.capture().filter(|_| flags != REPLACE).map(|capture| capture.tips);
    Ok(stream.set_capture_tips(&[kept.unwrap_or_default(), ids(nodes, count)?].concat())?)
}

#[entry(cudaStreamUpdateCaptureDependencies_cuda12, cuStreamUpdateCaptureDependencies, ptsz)]
fn update_plain_tips(
    call: Call,
    stream: StreamHandle,
    nodes: In<NodeHandle>,
    count: usize,
    flags: u32,
) -> Result {
    update_tips(call, stream, nodes, Address(0), count, flags)
}
