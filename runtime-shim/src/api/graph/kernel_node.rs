//! Kernel nodes, and their attributes.

use warplift_device::{KernelLaunch, Node, Shape, Work};

use super::*;
use crate::api::function::{self, FunctionHandle};
use crate::api::launch::{Arguments, AttributeValue, Dim3, attribute, kernel_work};
use crate::api::registration;
use crate::contexts;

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

impl KernelParams {
    fn work(self, call: Call) -> Result<Work> {
        let shape = Shape::new(self.grid.0, self.block.0, self.shared_bytes.into());
        kernel_work(call, self.function, shape, self.arguments)
    }
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DriverKernelParams {
    common: KernelParams,
    /// Used if the function is null.
    kernel: FunctionHandle,
    context: Address,
}

#[work(
    add(cudaGraphAddKernelNode, cuGraphAddKernelNode),
    set(cudaGraphKernelNodeSetParams, cuGraphKernelNodeSetParams),
    set_in(cudaGraphExecKernelNodeSetParams, cuGraphExecKernelNodeSetParams)
)]
fn kernel(call: Call, params: In<KernelParams>) -> Result<Work> {
    params.get()?.work(call)
}

/// The driver's later forms can name a library's kernel in place of a function.
#[work(
    add(cuGraphAddKernelNode_v2),
    set(cuGraphKernelNodeSetParams_v2),
    set_in(cuGraphExecKernelNodeSetParams_v2)
)]
pub(super) fn kernel_of_any_kind(call: Call, params: In<DriverKernelParams>) -> Result<Work> {
    let mut common = params.cast::<KernelParams>().get()?;
    if common.function == Handle::NULL && call.api == Api::Driver {
        common.function = params.get()?.kernel;
    }
    common.work(call)
}

#[entry(cudaGraphKernelNodeGetParams, cuGraphKernelNodeGetParams)]
fn get(call: Call, handle: NodeHandle, out: Out<KernelParams<[Address; 2]>>) -> Result {
    let launch = launch_of(handle)?;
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

#[entry(cuGraphKernelNodeGetParams_v2)]
fn get_with_context(
    call: Call,
    handle: NodeHandle,
    out: Out<KernelParams<[Address; 2]>>,
) -> Result {
    get(call, handle, out)?;
    let context = contexts::handle_of(launch_of(handle)?.function().context());
    out.at(1).cast().set([0, context.bits()])
}

fn launch_of(handle: NodeHandle) -> Result<KernelLaunch> {
    let Node::Work(Work::Kernel(launch)) = node(handle)? else { return Err(wrong_type()) };
    Ok(launch)
}

/// The attributes that have been set and affect no result, by node.
static HINTS: Mutex<BTreeMap<Id, BTreeMap<u32, AttributeValue>>> = Mutex::new(BTreeMap::new());

const NODE_ATTRIBUTES: [u32; 9] = [
    attribute::ACCESS_POLICY_WINDOW,
    attribute::COOPERATIVE,
    attribute::CLUSTER_SIZE,
    attribute::CLUSTER_POLICY,
    attribute::PRIORITY,
    attribute::MEMORY_DOMAIN_MAP,
    attribute::MEMORY_DOMAIN,
    attribute::PREFERRED_CLUSTER_SIZE,
    attribute::SHARED_CARVEOUT,
];

pub(super) fn forget_hints(node: Id) {
    HINTS.lock().remove(&node);
}

fn read_attribute(node: NodeHandle, which: u32) -> Result<AttributeValue> {
    let shape = launch_of(node)?.shape();
    ensure(NODE_ATTRIBUTES.contains(&which), "a node has no such attribute")?;
    let mut value = AttributeValue::of(0);
    match which {
        attribute::COOPERATIVE => value.words[0] = shape.is_cooperative.into(),
        attribute::CLUSTER_SIZE => {
            value.words[..3].copy_from_slice(&shape.cluster.unwrap_or_default())
        }
        _ => {
            value = HINTS
                .lock()
                .get(&node.id())
                .and_then(|set| set.get(&which).copied())
                .unwrap_or(value)
        }
    }
    Ok(value)
}

fn write_attribute(node: NodeHandle, which: u32, value: AttributeValue) -> Result {
    if which == attribute::DEVICE_UPDATABLE {
        return Err(unsupported("kernel nodes that the device updates"));
    }
    ensure(NODE_ATTRIBUTES.contains(&which), "a node has no such attribute")?;
    Ok(NODES.get(node)?.0.reshape(node.id(), |shape| {
        if !value.reshape(which, shape) {
            HINTS.lock().entry(node.id()).or_default().insert(which, value);
        }
    })?)
}

#[entry(cudaGraphKernelNodeGetAttribute, cuGraphKernelNodeGetAttribute)]
fn get_attribute(_: Call, node: NodeHandle, which: u32, out: Out<AttributeValue>) -> Result {
    out.set(read_attribute(node, which)?)
}

#[entry(cudaGraphKernelNodeSetAttribute, cuGraphKernelNodeSetAttribute)]
fn set_attribute(_: Call, node: NodeHandle, which: u32, value: In<AttributeValue>) -> Result {
    write_attribute(node, which, value.get()?)
}

#[entry(cudaGraphKernelNodeCopyAttributes, cuGraphKernelNodeCopyAttributes)]
fn copy_attributes(_: Call, to: NodeHandle, from: NodeHandle) -> Result {
    let copy = |which| write_attribute(to, which, read_attribute(from, which)?);
    NODE_ATTRIBUTES.into_iter().try_for_each(copy)
}
