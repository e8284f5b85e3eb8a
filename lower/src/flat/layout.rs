//! Gives addresses to a kernel's shared, local and parameter variables.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use warplift_ir::{
    Body, Diagnostic, DiagnosticKind, GlobalId, Linkage, Op, Operand, Slot, Space, Symbol,
    Variable, VariableId,
};

use super::reach::{CallGraph, instructions, symbols};
use crate::Image;

/// Shared memory below the first variable, which cooperative groups use as scratch.
pub(crate) const RESERVED_SHARED_BYTES: u32 = 1024;

/// A thread's stack for recursive calls. The driver's default is 1 KiB, for much smaller frames.
const STACK_BYTES: u64 = 16 << 10;

/// The most local memory that a GPU gives a thread.
const MAX_LOCAL_BYTES: u64 = 512 << 10;

/// More shared memory than any GPU has; the device applies its own limit at launch.
const MAX_SHARED_BYTES: u64 = 16 << 20;

/// The alignment of frames and threads in local memory, which suits the widest access.
pub(super) const FRAME_ALIGN: u64 = 16;

/// The sizes of a kernel's state spaces, and where its variables are.
pub(crate) struct MemoryLayout {
    pub static_shared_bytes: u32,
    pub dynamic_shared_start: u32,
    /// Local memory of fixed addresses. The stack follows it.
    pub local_bytes: u32,
    /// All of a thread's local memory.
    pub thread_bytes: u32,
    pub param_bytes: u32,
    pub constant_bytes: u32,
    pub(super) globals: FxHashMap<GlobalId, u64>,
    /// For each node of the call graph.
    pub(super) functions: Vec<FunctionLayout>,
}

pub(super) struct FunctionLayout {
    pub homes: Vec<Home>,
    /// What a recursive function's variables take on the stack.
    pub frame_bytes: u64,
}

/// Where a function's variable lives.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    Fixed(Space, u64),
    /// At an offset in a recursive function's frame.
    Stack(u64),
    /// An argument or result whose address is never taken.
    Registers,
}

#[derive(Default)]
struct Allocator(u64);

impl Allocator {
    fn place(&mut self, variable: &Variable) -> u64 {
        let address = self.0.next_multiple_of(variable.align.into());
        self.0 = address + variable.size;
        address
    }
}

pub(super) fn run(image: &Image, graph: &CallGraph) -> Result<MemoryLayout, Diagnostic> {
    let module = image.program.module();
    let kernel = &module.functions[graph.nodes[0].id.index()];
    let (mut shared, mut local) = (Allocator(RESERVED_SHARED_BYTES.into()), Allocator::default());

    let mut functions = Vec::new();
    for (position, node) in graph.nodes.iter().enumerate() {
        let addressed = addressed_variables(&node.body);
        let mut frame = Allocator::default();
        let variables = node.body.variables.iter().enumerate();
        let mut homes: Vec<Home> = variables
            .map(|(index, variable)| match variable.space {
                Space::Shared => Home::Fixed(Space::Shared, shared.place(variable)),
                Space::Param if position == 0 || !addressed.contains(&VariableId::new(index)) => {
                    Home::Registers
                }
                _ if node.cycle.is_some() => Home::Stack(frame.place(variable)),
                _ => Home::Fixed(Space::Local, local.place(variable)),
            })
            .collect();
        if position == 0 {
            for (slot, range) in node.body.params.iter().zip(kernel.param_ranges()) {
                if let Slot::Variable(variable) = slot {
                    homes[variable.index()] = Home::Fixed(Space::Param, range.start);
                }
            }
        }
        functions
            .push(FunctionLayout { homes, frame_bytes: frame.0.next_multiple_of(FRAME_ALIGN) });
    }

    let mut globals = FxHashMap::default();
    let (mut dynamic, mut dynamic_align) = (Vec::new(), 1);
    for id in mentioned_globals(graph) {
        let global = &module.globals[id.index()];
        let address = match global.variable.space {
            Space::Shared if global.linkage == Linkage::External => {
                dynamic_align = dynamic_align.max(global.variable.align.max(16).into());
                dynamic.push(id);
                continue;
            }
            Space::Shared => shared.place(&global.variable),
            Space::Local => local.place(&global.variable),
            _ => image.addresses[id.index()],
        };
        globals.insert(id, address);
    }
    let dynamic_start = shared.0.next_multiple_of(dynamic_align);
    globals.extend(dynamic.into_iter().map(|id| (id, dynamic_start)));

    let within = |bytes: u64, limit: u64, what: &str| {
        let refusal = || {
            let message = format!("the kernel needs {bytes} bytes of {what}; the limit is {limit}");
            image.program.diagnose(DiagnosticKind::Unsupported, kernel.location, message)
        };
        u32::try_from(bytes).ok().filter(|_| bytes <= limit).ok_or_else(refusal)
    };
    let static_local = local.0.next_multiple_of(FRAME_ALIGN);
    let stack = if graph.nodes.iter().any(|node| node.cycle.is_some()) { STACK_BYTES } else { 0 };
    let bank = &image.constant_bank;
    Ok(MemoryLayout {
        dynamic_shared_start: within(dynamic_start, MAX_SHARED_BYTES, "shared memory")?,
        static_shared_bytes: shared.0 as u32 - RESERVED_SHARED_BYTES,
        local_bytes: within(static_local, MAX_LOCAL_BYTES, "local memory")?,
        thread_bytes: (static_local + stack) as u32,
        param_bytes: within(kernel.param_bytes(), u16::MAX.into(), "parameters")?,
        constant_bytes: within(bank.end - bank.start, i32::MAX as u64, "constant memory")?,
        globals,
        functions,
    })
}

/// The variables whose address is used as a value, not just as the base of a load or store.
fn addressed_variables(body: &Body) -> BTreeSet<VariableId> {
    instructions(body)
        .filter(|instruction| !matches!(instruction.op, Op::Load(_) | Op::Store(_)))
        .flat_map(|instruction| &instruction.sources)
        .filter_map(|operand| match operand {
            Operand::Address(Symbol::Variable(variable), _) => Some(*variable),
            _ => None,
        })
        .collect()
}

fn mentioned_globals(graph: &CallGraph) -> BTreeSet<GlobalId> {
    let mentioned = graph.nodes.iter().flat_map(|node| symbols(&node.body));
    mentioned.filter_map(|s| if let Symbol::Global(id) = s { Some(id) } else { None }).collect()
}

impl MemoryLayout {
    /// The size that a state space has in every launch, at the least.
    pub fn assured_bytes(&self, space: Space) -> u64 {
        match space {
            Space::Shared => self.dynamic_shared_start.into(),
            Space::Local => self.thread_bytes.into(),
            Space::Param => self.param_bytes.into(),
            Space::Const => self.constant_bytes.into(),
            Space::Global | Space::Generic | Space::Cluster => 0,
        }
    }

    /// How far apart two neighbouring lanes' copies of a state space are.
    pub fn lane_stride(&self, space: Space) -> u64 {
        // An odd number of cache lines keeps the lanes out of one another's cache sets.
        const LINE: u32 = 64;
        match space {
            Space::Local if self.thread_bytes > LINE => {
                (self.thread_bytes.next_multiple_of(LINE) | LINE).into()
            }
            Space::Local => self.thread_bytes.into(),
            _ => 0,
        }
    }
}
