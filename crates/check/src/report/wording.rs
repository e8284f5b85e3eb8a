//! The sentences of findings.

use std::ops::Range;

use warplift_events::check::{Agent, Effect};
use warplift_ir::GroupKind;

use super::Memory;
use crate::memory::{Allocation, Clash, Origin};
use crate::order::{Stamp, Tasks, Work};

pub const FIX_GLOBAL_BOUNDS: &str = "Compare the index with the length first, with `<` and not \
    `<=`. Check that the size given to the allocation counts bytes, and not elements.";
pub const FIX_SHARED_BOUNDS: &str = "Compare the index with the length first, or make the array \
    larger. The third argument of a launch counts bytes, and not elements.";
pub const FIX_LOCAL_BOUNDS: &str = "Make the thread's array larger, or bound its index.";
pub const FIX_MISALIGNED: &str = "Cast a pointer to a wider type only at a multiple of that \
    type's size: pad rows, and round offsets up.";
pub const FIX_FREED: &str = "Free memory only after its last use. Where another thread or stream \
    uses it, wait for that first.";
pub const FIX_DOUBLE_FREE: &str = "Free each allocation once, with the pointer that it returned.";
pub const FIX_EXITED_BLOCK: &str = "End the kernel with a `cluster.sync()`, so that no block \
    exits while others use its shared memory.";
pub const FIX_UNWRITTEN_GLOBAL: &str = "New device memory is not zero. Fill it with \
    `cudaMemset`, a copy or a kernel before it is read.";
pub const FIX_UNWRITTEN_SHARED: &str = "Shared memory is not zero when a block starts. Write \
    every element that will be read, and then call `__syncthreads()`.";
pub const FIX_SPLIT_BARRIER: &str = "Move `__syncthreads()` out of any branch or loop whose \
    condition differs between the threads of a block.";
pub const FIX_MASK: &str = "A mask must name every lane that calls with it, and every lane that \
    is read. Take it from `__ballot_sync` before the branch.";
pub const FIX_POLLING: &str = "Check that every path releases its lock or sets its flag, that an \
    `mbarrier` expects what arrives, and that all the blocks which wait for one another fit on \
    the GPU at once.";
pub const FIX_STUCK: &str = "Check that each barrier's count and each mask name just the threads \
    that get there, and that all of them take their barriers in the same order.";
pub const FIX_SAME_VALUE: &str = "None is needed if the result does not depend on who is first. \
    Relaxed atomic loads and stores say so.";
pub const FIX_WILD: &str = "Check that the pointer is one to device memory, and that its \
    allocation succeeded. A kernel cannot use the host's ordinary memory.";
pub const FIX_WIDE_MASK: &str = "A mask must name only lanes that will make the call too. Take it \
    from `__ballot_sync` before the branch.";
pub const FIX_LEAK: &str = "Free it when it is no longer needed.";

pub fn demangled(name: &str) -> String {
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}

pub fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

pub fn access(effect: Effect, agent: Agent, size: u64) -> String {
    let verb = match effect {
        Effect::Load => "read",
        Effect::Store => "write",
        Effect::Update => "atomic update",
    };
    let manner = match agent {
        Agent::Thread => "",
        Agent::Group(GroupKind::Product) => "`wgmma`'s ",
        Agent::Group(_) | Agent::Mbarrier(_) => "asynchronous ",
    };
    format!("{manner}{verb} of {}", bytes(size))
}

/// An access of which only the stamp is left.
pub fn stamped(stamp: Stamp, wrote: bool, tasks: &Tasks) -> String {
    let verb = if wrote { "write" } else { "read" };
    match tasks.get(tasks.of_block(stamp.block)).work {
        Work::Call(name, _) => format!("{verb} by {name}"),
        Work::Kernel(_) if !stamp.actor().is_thread() => format!("asynchronous {verb}"),
        Work::Kernel(_) if !stamp.is_weak() => format!("atomic or volatile {verb}"),
        Work::Kernel(_) => verb.to_owned(),
    }
}

/// An address in relation to something that has a range of them.
pub fn relative(address: u64, range: &Range<u64>, thing: &str) -> Memory {
    let offset = address.wrapping_sub(range.start).cast_signed();
    let position = match offset {
        ..0 => format!("{} before", bytes(offset.unsigned_abs())),
        _ if address < range.end => format!("at offset {offset} in"),
        _ if address == range.end => "just past the end of".to_owned(),
        _ => format!("{} past the end of", bytes(address - range.end)),
    };
    let object = format!("{thing} of {}", bytes(range.end - range.start));
    Memory { position, object, sites: Vec::new() }
}

/// A C++ variable's own name, without its function or namespace.
pub fn variable(name: &str) -> String {
    format!("`{}`", demangled(name).rsplit("::").next().unwrap_or(name))
}

pub fn origin(origin: &Origin) -> String {
    match origin {
        Origin::Device => "a device allocation".to_owned(),
        Origin::Pinned => "a pinned allocation".to_owned(),
        Origin::Managed => "a managed allocation".to_owned(),
        Origin::Heap => "an allocation on the device heap".to_owned(),
        Origin::Variable(name) => format!("the variable {}", variable(name)),
        Origin::Borrowed => "a mapped or registered range".to_owned(),
    }
}

pub fn global(address: u64, allocation: Option<&Allocation>, tasks: &Tasks) -> Memory {
    let Some(allocation) = allocation else {
        return within(address, "the address space, near no allocation".to_owned());
    };
    let is_variable = matches!(allocation.origin, Origin::Variable(_));
    let made = (!is_variable).then(|| allocation.made.place("allocated", tasks));
    let freed = allocation.freed.as_ref().map(|act| act.place("freed", tasks));
    Memory {
        sites: made.into_iter().chain(freed).collect(),
        ..relative(address, &allocation.range, &origin(&allocation.origin))
    }
}

pub fn within(address: u64, object: String) -> Memory {
    Memory { position: format!("at {address:#x} in"), object, sites: Vec::new() }
}

/// Between whom a race is, and what usually mends such a one.
pub fn race(clash: &Clash, tasks: &Tasks) -> (&'static str, &'static str) {
    let Clash { old, new, .. } = *clash;
    match old.distance(new) {
        _ if tasks.of_block(old.block) != tasks.of_block(new.block) => (
            "between streams or branches of a graph",
            "Put both in one stream, or make one wait for the other with an event or an edge.",
        ),
        _ if !old.actor().is_thread() => (
            "with an asynchronous operation",
            "Wait for the operation's group or `mbarrier` first. If other threads wait for it, \
             put a barrier after their wait.",
        ),
        _ if !old.is_weak() && !new.is_weak() => (
            "between atomics whose scope does not include both threads",
            "Widen the scope: for instance, use `atomicAdd` in place of `atomicAdd_block`.",
        ),
        0 => (
            "between lanes of one warp",
            "Lanes need not run in step. Put `__syncwarp()` between the two, or use an atomic if \
             they update one value.",
        ),
        _ if old.block == new.block => (
            "between warps of one block",
            "Put `__syncthreads()` between the two, or use an atomic if they update one value.",
        ),
        _ => (
            "between blocks",
            "Use an atomic if they update one value, or else a second launch or a barrier that \
             spans the blocks. A flag or a lock needs `__threadfence()` both before it is set \
             and after it is seen.",
        ),
    }
}
