//! Conditional nodes, and their handles.

use std::sync::Weak;

use warplift_device::{Condition, Control, Node};

use super::*;
use crate::contexts::{self, ContextHandle};

/// By handle. Each lasts as long as its graph.
static CONDITIONS: Mutex<BTreeMap<u64, Weak<Condition>>> = Mutex::new(BTreeMap::new());

#[entry(cudaGraphConditionalHandleCreate)]
fn create(call: Call, out: Out<u64>, graph: GraphHandle, default: u32, flags: u32) -> Result {
    create_in(call, out, graph, Handle::NULL, default, flags)
}

#[entry(cuGraphConditionalHandleCreate)]
fn create_in(
    call: Call,
    out: Out<u64>,
    graph: GraphHandle,
    context: ContextHandle,
    default: u32,
    flags: u32,
) -> Result {
    const ASSIGN_DEFAULT: u32 = 1;
    known_flags(flags, ASSIGN_DEFAULT)?;
    let memory = contexts::named_or_current(call, context)?.device.memory();
    out.set_with(|| {
        let default = (flags == ASSIGN_DEFAULT).then_some(default);
        let condition = GRAPHS.get(graph)?.add_condition(memory, default)?;
        CONDITIONS.lock().insert(condition.handle(), Arc::downgrade(&condition));
        Ok(condition.handle())
    })
}

/// `cudaConditionalNodeParams`, which the driver's form begins with too.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct ConditionalParams {
    handle: u64,
    control: u32,
    count: u32,
    bodies: *const GraphHandle,
}

/// Makes the node, and answers with its bodies, in a list that lasts as long as the first does.
pub(super) fn conditional(params: Out<ConditionalParams>) -> Result<Node> {
    let given = params.as_input().get()?;
    let condition = CONDITIONS.lock().get(&given.handle).and_then(Weak::upgrade);
    let condition = condition.ok_or(invalid("the handle is not a condition's"))?;
    let control = [Control::If, Control::While, Control::Switch].get(given.control as usize);
    let &control = control.ok_or(invalid("there is no such type of conditional node"))?;
    let node = Node::conditional(condition, control, given.count)?;

    let bodies: Vec<_> = node.graphs().iter().map(graph_handle).collect();
    params.set(ConditionalParams { bodies: bodies.as_ptr(), ..given })?;
    LENT.lock().insert((bodies[0].id(), bodies[0].id()), Box::new(bodies));
    Ok(node)
}
