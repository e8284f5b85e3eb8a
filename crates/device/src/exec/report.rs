//! Words a kernel's fault for the person who must mend it.

use std::fmt::Write;

use warplift_ir::Space;
use warplift_lower::{BadAccess, FaultKind};
use warplift_stats::demangle;

use super::Launch;
use super::block::BlockFault;

const VALID_POINTERS: &str = "a function pointer must suit the call's parameters, and come from \
    the caller's own module; `nvcc -rdc=true` makes one module of several files";

/// Why a launch failed.
#[derive(Clone, Debug)]
pub struct KernelFault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The whole story: kernel, block, thread, address and lines.
    pub message: String,
}

/// The place of an item in a block or grid, in which `x` counts fastest.
pub(super) fn coordinates(number: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    let row = number / x;
    [number % x, row % y, row / y].map(|coordinate| coordinate as u32)
}

pub(super) fn of_launch(launch: &Launch, kind: FaultKind) -> KernelFault {
    let name = demangle(&launch.kernel.function().name);
    KernelFault { kind, message: format!("{} in kernel {name}", headline(kind)) }
}

pub(super) fn of_thread(launch: &Launch, fault: &BlockFault, assertions: &[String]) -> KernelFault {
    let BlockFault { block: [bx, by, bz], first_thread, fault } = fault;
    let [x, y, z] = coordinates((first_thread + fault.lane).into(), launch.block);
    let program = &launch.kernel.image().program;
    let (module, location) = (program.module(), fault.location);

    let mut lines = Vec::new();
    lines.extend(fault.access.map(describe_access));
    lines.extend((!fault.detail.is_empty()).then(|| fault.detail.clone()));
    lines.extend((fault.kind == FaultKind::InvalidPc).then(|| VALID_POINTERS.to_owned()));
    if let Some(source) = location.source
        && let Some(file) = module.source_files.get(&source.file)
    {
        lines.push(format!("at {file}:{}", source.line));
    }
    if location.line != 0 {
        let text = program.line_text(location).split_whitespace().collect::<Vec<_>>().join(" ");
        lines.push(format!(
            "at PTX line {} of {}: {text}",
            location.line,
            program.unit_name(location)
        ));
    }
    lines.extend_from_slice(assertions);

    let mut report = of_launch(launch, fault.kind);
    let _ = write!(report.message, ", block ({bx}, {by}, {bz}), thread ({x}, {y}, {z})");
    report.message.extend(lines.iter().flat_map(|line| ["\n    ", line]));
    report
}

fn headline(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::IllegalAddress => "illegal address",
        FaultKind::MisalignedAddress => "misaligned address",
        FaultKind::Trap => "trap",
        FaultKind::Assert => "failed assertion",
        FaultKind::StackOverflow => "stack overflow",
        FaultKind::InvalidPc => "call or jump to an invalid address",
        FaultKind::IllegalInstruction => "illegal instruction",
        FaultKind::Deadlock => "deadlock",
        FaultKind::OutOfMemory => "no host memory for the thread blocks",
        FaultKind::Unsupported => "unsupported request",
        FaultKind::Internal => "internal error of warplift",
        FaultKind::Cancelled => "cancellation",
    }
}

fn describe_access(BadAccess { space, address, bytes, writes }: BadAccess) -> String {
    let space = match space {
        Space::Generic => "generic",
        Space::Global => "global",
        Space::Const => "constant",
        Space::Shared => "shared",
        Space::Cluster => "cluster",
        Space::Local => "local",
        Space::Param => "parameter",
    };
    format!(
        "{bytes}-byte {} at {space} address {address:#x}",
        if writes { "write" } else { "read" }
    )
}
