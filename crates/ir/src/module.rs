//! The declarations of a module, and lazy access to its code.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Body, Diagnostic, DiagnosticKind, FunctionId, Location, Op, Space, Symbol, Type};

/// A module whose function bodies are produced on demand.
pub trait Program: Send + Sync {
    /// The declarations.
    fn module(&self) -> &Module;

    /// The code of a function that [`is_defined`](Function::is_defined).
    fn body(&self, function: FunctionId) -> Result<Arc<Body>, Diagnostic>;

    /// The text of a PTX line, for messages.
    fn line_text(&self, location: Location) -> String;

    /// What messages call the PTX that holds `location`.
    fn unit_name(&self, _location: Location) -> &str {
        &self.module().name
    }

    /// The first reason why a function's own code cannot run, if its text gives any.
    fn first_problem(&self, function: FunctionId) -> Option<Diagnostic> {
        let body = match self.body(function) {
            Ok(body) => body,
            Err(diagnostic) => return Some(diagnostic),
        };
        body.blocks.iter().flat_map(|block| &block.instructions).find_map(|instruction| {
            let Op::Refused(reason) = &instruction.op else { return None };
            let message = reason.to_string();
            Some(self.diagnose(DiagnosticKind::Unsupported, instruction.location, message))
        })
    }

    /// An error at `location`, with the text found there.
    fn diagnose(&self, kind: DiagnosticKind, location: Location, message: String) -> Diagnostic {
        let Location { line, column, .. } = location;
        let (file, text) = (self.unit_name(location).to_owned(), self.line_text(location));
        Diagnostic { kind, message, file, line, column, text }
    }
}

/// What a PTX module declares.
#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    /// What messages call it: a file name, or where it was loaded from.
    pub name: String,
    /// The `.version`, as major and minor.
    pub version: (u32, u32),
    /// The `.target`.
    pub target: Target,
    /// Variables at module scope.
    pub globals: Vec<Global>,
    /// Kernels and device functions. A prototype and its definition are one entry.
    pub functions: Vec<Function>,
    /// Each `.alias` and its target. The module's own code names only the target.
    pub aliases: Vec<(FunctionId, FunctionId)>,
    /// The paths given by `.file`, by number.
    pub source_files: BTreeMap<u32, String>,
}

impl Module {
    /// The kernels that the module defines.
    pub fn kernels(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        let functions = self.functions.iter().enumerate();
        functions
            .filter(|(_, function)| function.kind == FunctionKind::Kernel && function.is_defined)
            .map(|(index, function)| (FunctionId::new(index), function))
    }
}

/// The architecture that a module was written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The 90 of `sm_90a`.
    pub architecture: u32,
    /// The `a` of `sm_90a`, or the `f` of `sm_100f`.
    pub suffix: Option<char>,
}

/// Who can refer to a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// This module alone.
    Internal,
    /// `.visible`.
    Visible,
    /// `.weak` or `.common`.
    Weak,
    /// `.extern`: another module defines it, or it is dynamic shared memory.
    External,
}

/// A named piece of memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// Its name in the PTX.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// Its type, or that of its elements.
    pub ty: Type,
    /// Its size in bytes: zero for an array with no stated length.
    pub size: u64,
    /// Its alignment in bytes, a power of two.
    pub align: u32,
}

/// A variable at module scope.
#[derive(Clone, Debug, PartialEq)]
pub struct Global {
    /// Its name, space and size.
    pub variable: Variable,
    /// Who can refer to it.
    pub linkage: Linkage,
    /// Whether it has `.attribute(.managed)`.
    pub is_managed: bool,
    /// Its first contents.
    pub initializer: Initializer,
}

/// The first contents of a variable. Bytes that it leaves out are zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Initializer {
    /// The leading bytes, with zeros where an address goes.
    pub bytes: Vec<u8>,
    /// The addresses to fill in.
    pub relocations: Vec<Relocation>,
}

/// Part of an address, written into an [`Initializer`].
#[derive(Clone, Debug, PartialEq)]
pub struct Relocation {
    /// Where in the variable it goes.
    pub offset: u64,
    /// A global or a function.
    pub symbol: Symbol,
    /// Added to the symbol's address.
    pub addend: i64,
    /// Whether the address is generic, not one in the symbol's own space.
    pub is_generic: bool,
    /// Which little-endian bytes of the address are written: `0..8`, or one for `0xFF00(x)`.
    pub bytes: std::ops::Range<u8>,
}

/// Whether a function is launched or called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// `.entry`.
    Kernel,
    /// `.func`.
    Device,
}

/// The head of a kernel or device function.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Its name in the PTX.
    pub name: String,
    /// Whether it is launched or called.
    pub kind: FunctionKind,
    /// Who can refer to it.
    pub linkage: Linkage,
    /// Its parameters, all in [`Space::Param`] even if they are passed in registers.
    pub params: Vec<Variable>,
    /// Its results, likewise.
    pub results: Vec<Variable>,
    /// The block shapes that a kernel accepts.
    pub bounds: LaunchBounds,
    /// Whether this module has its body.
    pub is_defined: bool,
    /// Where it was declared.
    pub location: Location,
}

impl Function {
    /// The bytes that each parameter of a kernel takes in its parameter buffer.
    pub fn param_ranges(&self) -> impl Iterator<Item = std::ops::Range<u64>> {
        self.params.iter().scan(0u64, |end, param| {
            let start = end.next_multiple_of(param.align.into());
            *end = start + param.size;
            Some(start..*end)
        })
    }

    /// The size of a kernel's parameter buffer.
    pub fn param_bytes(&self) -> u64 {
        self.param_ranges().last().map_or(0, |range| range.end)
    }
}

/// A kernel's performance-tuning directives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchBounds {
    /// `.maxntid`.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`.
    pub required_threads: Option<[u32; 3]>,
    /// `.maxnreg`.
    pub max_registers: Option<u32>,
    /// `.reqnctapercluster`.
    pub required_cluster: Option<[u32; 3]>,
    /// `.maxclusterrank`.
    pub max_cluster_blocks: Option<u32>,
    /// `.explicitcluster`: a launch must have a cluster size.
    pub needs_cluster: bool,
    /// `.blocksareclusters`: a launch's grid counts clusters.
    pub grid_counts_clusters: bool,
}
