//! Gives addresses to a kernel's shared, local and parameter variables.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use warplift_events::check;
use warplift_ir::{
    Body, Diagnostic, DiagnosticKind, GlobalId, Linkage, MatrixOp, Op, Operand, Slot, Space,
    StackOp, Symbol, Variable, VariableId,
};

use super::reach::{CallGraph, instructions, symbols};
use crate::{Image, Watch};

/// Shared memory below the first variable, which cooperative groups use as scratch.
pub(crate) const RESERVED_SHARED_BYTES: u32 = 1024;

/// How much larger a frame may be here, where a call saves every live register of the PTX, than on
/// a GPU, whose compiler recomputes some of them.
const STACK_FACTOR: u64 = 4;

/// Every stack has this much more, since a GPU's is at times larger than its limit says.
const SPARE_STACK_BYTES: u64 = 16 << 10;

/// The most that a local variable's generic address is aligned to, as a block's memory is.
const MAX_LOCAL_ALIGN: u64 = 1024;

/// The most local memory that a GPU gives a thread.
const MAX_LOCAL_BYTES: u64 = 512 << 10;

/// More shared memory than any GPU has; the device applies its own limit at launch.
const MAX_SHARED_BYTES: u64 = 16 << 20;

/// The least alignment of frames and threads in local memory, which suits the widest access.
const FRAME_ALIGN: u64 = 16;

/// What a checked kernel has around each variable, for stray accesses to land in.
const SHARED_GAP: u64 = 16 << 10;
const LOCAL_GAP: u64 = 1 << 10;

/// The same in a kernel with `wgmma`, whose descriptors reach only the first 256 KiB.
const NARROW_SHARED_GAP: u64 = 1 << 10;

/// The sizes of a kernel's state spaces, and where its variables are.
pub(crate) struct MemoryLayout {
    pub static_shared_bytes: u32,
    pub dynamic_shared_start: u32,
    /// Local memory of fixed addresses. The stack follows it.
    pub local_bytes: u32,
    /// All of a thread's local memory.
    pub thread_bytes: u32,
    /// What the top of the stack is always a multiple of.
    pub(super) stack_align: u64,
    /// The alignment of a thread's local memory.
    thread_align: u64,
    pub param_bytes: u32,
    pub constant_bytes: u32,
    pub gaps: Gaps,
    pub(super) globals: FxHashMap<GlobalId, u64>,
    /// For each node of the call graph.
    pub(super) functions: Vec<FunctionLayout>,
}

/// What lies between the variables of a checked kernel. It is empty for any other.
pub(crate) struct Gaps {
    /// That which follows dynamic shared memory.
    pub after_shared: u64,
    /// All those in shared memory.
    pub all_shared: u64,
    pub shared: Vec<check::Variable>,
    pub local: Vec<check::Variable>,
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
    /// A variadic parameter: in the caller's local memory, at the address that it passes.
    Passed,
    /// An argument or result whose address is never taken.
    Registers,
}

#[derive(Default)]
struct Allocator {
    end: u64,
    align: u64,
    gap: u64,
    /// Those that have a gap before them.
    placed: Vec<check::Variable>,
}

impl Allocator {
    /// The size of its gaps, with one more at the end.
    fn gaps(&self) -> u64 {
        self.gap * (self.placed.len() as u64 + 1)
    }

    fn place(&mut self, variable: &Variable) -> u64 {
        let address = (self.end + self.gap).next_multiple_of(variable.align.into());
        self.end = address + variable.size;
        if self.gap != 0 {
            self.placed
                .push(check::Variable { name: variable.name.clone(), range: address..self.end });
        }
        self.align = self.align.max(variable.align.into());
        address
    }
}

/// `stack_limit` is what a thread's stack would hold on a GPU.
pub(super) fn run(
    image: &Image,
    graph: &CallGraph,
    stack_limit: u32,
    watch: Option<Watch>,
) -> Result<MemoryLayout, Diagnostic> {
    let module = image.program.module();
    let kernel = &module.functions[graph.nodes[0].id.index()];
    let [mut shared, mut local] =
        gaps(graph, watch).map(|gap| Allocator { gap, ..Allocator::default() });
    shared.end = RESERVED_SHARED_BYTES.into();
    let mut stack_align = FRAME_ALIGN;

    let mut functions = Vec::new();
    for (position, node) in graph.nodes.iter().enumerate() {
        let addressed = addressed_variables(&node.body);
        let is_kernel_param = |id| position == 0 && node.body.params.contains(&Slot::Variable(id));
        let mut frame = Allocator::default();
        let variables = (0..).map(VariableId).zip(&node.body.variables);
        let mut homes: Vec<Home> = variables
            .map(|(id, variable)| match variable.space {
                Space::Shared => Home::Fixed(Space::Shared, shared.place(variable)),
                Space::Param if variable.size == 0 => Home::Passed,
                Space::Param if !addressed.contains(&id) || is_kernel_param(id) => Home::Registers,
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
        stack_align = stack_align.max(frame.align);
        functions.push(FunctionLayout { homes, frame_bytes: frame.end });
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
    let dynamic_start = (shared.end + shared.gap).next_multiple_of(dynamic_align);
    globals.extend(dynamic.into_iter().map(|id| (id, dynamic_start)));

    let within = |bytes: u64, limit: u64, what: &str| {
        let refusal = || {
            let message = format!("the kernel needs {bytes} bytes of {what}; the limit is {limit}");
            image.program.diagnose(DiagnosticKind::Unsupported, kernel.location, message)
        };
        u32::try_from(bytes).ok().filter(|_| bytes <= limit).ok_or_else(refusal)
    };
    let last_gap = if local.placed.is_empty() { 0 } else { local.gap };
    let static_local = (local.end + last_gap).next_multiple_of(stack_align);
    let alloca_align = graph.nodes.iter().filter_map(|node| alloca_align(&node.body)).max();
    let has_stack = alloca_align.is_some() || graph.nodes.iter().any(|node| node.cycle.is_some());
    let wanted = SPARE_STACK_BYTES + STACK_FACTOR * MAX_LOCAL_BYTES.min(stack_limit.into());
    let stack = if has_stack { wanted.next_multiple_of(FRAME_ALIGN) } else { 0 };
    let thread_align = local.align.max(stack_align).max(alloca_align.unwrap_or(1).into());
    let bank = &image.constant_bank;
    Ok(MemoryLayout {
        dynamic_shared_start: within(dynamic_start, MAX_SHARED_BYTES, "shared memory")?,
        static_shared_bytes: shared.end as u32 - RESERVED_SHARED_BYTES,
        local_bytes: within(static_local, MAX_LOCAL_BYTES + local.gaps(), "local memory")?,
        thread_bytes: (static_local + stack) as u32,
        stack_align,
        thread_align: thread_align.min(MAX_LOCAL_ALIGN),
        param_bytes: within(kernel.param_bytes(), u16::MAX.into(), "parameters")?,
        constant_bytes: within(bank.end - bank.start, i32::MAX as u64, "constant memory")?,
        gaps: Gaps {
            after_shared: shared.gap,
            all_shared: shared.gaps() + shared.gap,
            shared: shared.placed,
            local: local.placed,
        },
        globals,
        functions,
    })
}

/// The gap in shared memory, and that in local memory.
fn gaps(graph: &CallGraph, watch: Option<Watch>) -> [u64; 2] {
    let has_wgmma = || {
        let mut all = graph.nodes.iter().flat_map(|node| instructions(&node.body));
        all.any(|inst| matches!(inst.op, Op::Matrix(MatrixOp::MultiplyShared { .. })))
    };
    match watch {
        Some(Watch::Check) if has_wgmma() => [NARROW_SHARED_GAP, LOCAL_GAP],
        Some(Watch::Check) => [SHARED_GAP, LOCAL_GAP],
        _ => [0, 0],
    }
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

/// The largest alignment of a body's `alloca`s, if it has any.
pub(super) fn alloca_align(body: &Body) -> Option<u32> {
    let align = |op: &Op| match *op {
        Op::Stack(StackOp::Allocate { align }, _) => Some(align),
        _ => None,
    };
    instructions(body).filter_map(|instruction| align(&instruction.op)).max()
}

fn mentioned_globals(graph: &CallGraph) -> BTreeSet<GlobalId> {
    let mentioned = graph.nodes.iter().flat_map(|node| symbols(&node.body));
    mentioned.filter_map(|s| if let Symbol::Global(id) = s { Some(id) } else { None }).collect()
}

impl MemoryLayout {
    /// Whether the kernel has recursion or `alloca`.
    pub fn has_stack(&self) -> bool {
        self.thread_bytes > self.local_bytes
    }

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
        const LINE: u64 = 64;
        let (bytes, unit) = (u64::from(self.thread_bytes), LINE.max(self.thread_align));
        match space {
            Space::Local if bytes > LINE => bytes.next_multiple_of(unit) | unit,
            Space::Local => bytes.next_multiple_of(self.thread_align),
            _ => 0,
        }
    }
}
