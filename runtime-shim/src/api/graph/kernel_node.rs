//! Kernel nodes.

use warplift_device::{Node, Shape, Work};

use super::*;
use crate::api::function::{self, FunctionHandle};
use crate::api::launch::{Arguments, Dim3, kernel_work};
use crate::api::registration;

/// `cudaKernelNodeParams`, which the driver's forms begin with too.
#[derive(Clone, Copy)]
#[repr(C)]
struct KernelParams<A = Arguments> {
    function: FunctionHandle,
    grid: Dim3,
    block: Dim3,
    shared_bytes: u32,
    arguments: A,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[derive(Clone, Copy)]
#[repr(C)]
struct DriverKernelParams {
    common: KernelParams,
    /// Used if the function is null.
    kernel: FunctionHandle,
    context: Address,
}

fn kernel_node(call: Call, params: In<KernelParams>) -> Result<Node> {
    let KernelParams { mut function, grid, block, shared_bytes, arguments } = params.get()?;
    if function == Handle::NULL && call.name.ends_with("_v2") {
        function = params.cast::<DriverKernelParams>().get()?.kernel;
    }
    kernel_work(call, function, Shape::new(grid.0, block.0, shared_bytes.into()), arguments)
        .map(Node::Work)
}

#[entry(cudaGraphAddKernelNode, cuGraphAddKernelNode, cuGraphAddKernelNode_v2)]
fn add_kernel(
    call: Call,
    out: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    params: In<KernelParams>,
) -> Result {
    add(out, graph, After(after, count), kernel_node(call, params)?)
}

#[entry(cudaGraphKernelNodeSetParams, cuGraphKernelNodeSetParams, cuGraphKernelNodeSetParams_v2)]
fn set(call: Call, node: NodeHandle, params: In<KernelParams>) -> Result {
    replace(node, kernel_node(call, params)?)
}

#[entry(
    cudaGraphExecKernelNodeSetParams,
    cuGraphExecKernelNodeSetParams,
    cuGraphExecKernelNodeSetParams_v2
)]
fn set_in(
    call: Call,
    executable: ExecutableHandle,
    node: NodeHandle,
    params: In<KernelParams>,
) -> Result {
    replace_in(executable, node, kernel_node(call, params)?)
}

#[entry(cudaGraphKernelNodeGetParams, cuGraphKernelNodeGetParams, cuGraphKernelNodeGetParams_v2)]
fn get(call: Call, handle: NodeHandle, out: Out<KernelParams<[Address; 2]>>) -> Result {
    let Node::Work(Work::Kernel(launch)) = node(handle)? else { return Err(wrong_type()) };
    let stub = registration::stub_of(launch.function()).filter(|_| call.api == Api::Runtime);
    let function = stub.map_or_else(
        || function::handle_of(launch.function().clone()),
        |stub| Handle::from_bits(stub.0),
    );

    let mut values = launch.params().to_vec();
    let start = values.as_mut_ptr() as u64;
    let list: Vec<_> =
        launch.function().declaration().param_ranges().map(|at| start + at.start).collect();
    let arguments = [Address(list.as_ptr() as u64), Address(0)];
    LENT.lock().insert((NODES.get(handle)?.0.id(), handle.id()), Box::new((values, list)));

    let Shape { grid, block, dynamic_shared_bytes, .. } = launch.shape();
    let (grid, block, shared_bytes) = (Dim3(grid), Dim3(block), dynamic_shared_bytes as u32);
    out.set(KernelParams { function, grid, block, shared_bytes, arguments })
}
