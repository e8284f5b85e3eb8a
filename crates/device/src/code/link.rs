//! Several modules as one: names are resolved across them, and bodies renumbered as they are used.

use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use warplift_ir::{
    Body, Callee, Diagnostic, FunctionId, GlobalId, Linkage, Location, Module, Op, Operand,
    Program, Space, Symbol,
};

use crate::CodeError;

/// One input of a link.
pub(super) struct Unit {
    pub program: Arc<dyn Program>,
    /// How many lines its text has. The linked program numbers them on from the earlier units'.
    pub lines: u32,
}

/// Where a unit's ids and numbers went.
struct Placement {
    program: Arc<dyn Program>,
    globals: Vec<usize>,
    functions: Vec<usize>,
    lines_before: u32,
    files_before: u32,
}

pub(super) struct Linked {
    module: Module,
    units: Vec<Placement>,
    functions: Vec<(Origin, LazyBody)>,
}

type LazyBody = OnceLock<Result<Arc<Body>, Diagnostic>>;

/// A unit, and a position among its globals or its functions.
#[derive(Clone, Copy)]
struct Origin {
    unit: usize,
    index: usize,
}

/// How strongly a declaration claims its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Reference,
    Weak,
    Strong,
    /// It shares its name with no other unit.
    Private,
}

fn claim(linkage: Linkage, is_defined: bool) -> Claim {
    match linkage {
        _ if !is_defined => Claim::Reference,
        Linkage::Internal => Claim::Private,
        Linkage::External => Claim::Reference,
        Linkage::Weak => Claim::Weak,
        Linkage::Visible => Claim::Strong,
    }
}

/// Chooses the declaration that stands for each name.
#[derive(Default)]
struct Resolver<'a> {
    chosen: Vec<Origin>,
    by_name: FxHashMap<&'a str, (usize, Claim)>,
}

impl<'a> Resolver<'a> {
    /// Returns each declaration's position in the linked module.
    fn add(
        &mut self,
        unit: usize,
        names: impl Iterator<Item = (&'a str, Claim)>,
    ) -> Result<Vec<usize>, CodeError> {
        let mut resolve = |index, name, claim| {
            let (origin, next) = (Origin { unit, index }, self.chosen.len());
            match (self.by_name.entry(name), claim) {
                (_, Claim::Private) => {}
                (Entry::Vacant(entry), _) => _ = entry.insert((next, claim)),
                (Entry::Occupied(entry), _) => {
                    let (position, best) = entry.into_mut();
                    if (*best, claim) == (Claim::Strong, Claim::Strong) {
                        return Err(CodeError::Link(format!("`{name}` is defined more than once")));
                    }
                    if claim > *best {
                        (self.chosen[*position], *best) = (origin, claim);
                    }
                    return Ok(*position);
                }
            }
            self.chosen.push(origin);
            Ok(next)
        };
        names.enumerate().map(|(index, (name, claim))| resolve(index, name, claim)).collect()
    }
}

impl Linked {
    /// Links at least one unit. Names that nothing defines stay as declarations.
    pub fn new(name: &str, inputs: &[Unit]) -> Result<Linked, CodeError> {
        let first = inputs.first().ok_or(CodeError::Link("there is nothing to link".into()))?;
        let mut module = Module { name: name.to_owned(), ..first.program.module().clone() };
        let (mut globals, mut functions) = (Resolver::default(), Resolver::default());
        let (mut units, mut lines_before, mut files_before) = (Vec::new(), 0, 0);
        for (index, Unit { program, lines }) in inputs.iter().enumerate() {
            let own = program.module();
            let global_names =
                own.globals.iter().map(|g| (&*g.variable.name, claim(g.linkage, true)));
            let function_names =
                own.functions.iter().map(|f| (&*f.name, claim(f.linkage, f.is_defined)));
            units.push(Placement {
                program: program.clone(),
                globals: globals.add(index, global_names)?,
                functions: functions.add(index, function_names)?,
                lines_before,
                files_before,
            });
            let files =
                own.source_files.iter().map(|(number, path)| (number + files_before, path.clone()));
            module.source_files.extend(files);
            module.version = module.version.max(own.version);
            module.target.architecture = module.target.architecture.max(own.target.architecture);
            lines_before += lines;
            files_before += own.source_files.last_key_value().map_or(0, |(number, _)| number + 1);
        }

        module.globals = (globals.chosen.iter())
            .map(|&Origin { unit, index }| {
                let mut global = units[unit].program.module().globals[index].clone();
                let relocations = global.initializer.relocations.iter_mut();
                relocations.for_each(|relocation| units[unit].move_symbol(&mut relocation.symbol));
                global
            })
            .collect();
        module.functions = (functions.chosen.iter())
            .map(|&Origin { unit, index }| {
                let mut function = units[unit].program.module().functions[index].clone();
                units[unit].move_location(&mut function.location);
                function
            })
            .collect();
        let functions =
            functions.chosen.into_iter().map(|origin| (origin, OnceLock::new())).collect();
        Ok(Linked { module, units, functions })
    }
}

impl Placement {
    fn move_function(&self, function: &mut FunctionId) {
        *function = FunctionId::new(self.functions[function.index()]);
    }

    fn move_symbol(&self, symbol: &mut Symbol) {
        match symbol {
            Symbol::Global(global) => *global = GlobalId::new(self.globals[global.index()]),
            Symbol::Function(function) => self.move_function(function),
            Symbol::Variable(_) => {}
        }
    }

    fn move_location(&self, location: &mut Location) {
        location.line += self.lines_before;
        if let Some(source) = &mut location.source {
            source.file += self.files_before;
        }
    }

    fn body(&self, function: FunctionId) -> Result<Arc<Body>, Diagnostic> {
        let mut body = Arc::unwrap_or_clone(self.program.body(function)?);
        for block in &mut body.blocks {
            self.move_location(&mut block.location);
            for instruction in &mut block.instructions {
                self.move_location(&mut instruction.location);
                if let Op::Call(call) = &mut instruction.op
                    && let Callee::Direct(callee) = &mut call.callee
                {
                    self.move_function(callee);
                }
                for source in &mut instruction.sources {
                    if let Operand::Address(symbol, _) = source {
                        self.move_symbol(symbol);
                    }
                }
            }
        }
        Ok(Arc::new(body))
    }
}

impl Program for Linked {
    fn module(&self) -> &Module {
        &self.module
    }

    fn body(&self, function: FunctionId) -> Result<Arc<Body>, Diagnostic> {
        let (Origin { unit, index }, body) = &self.functions[function.index()];
        body.get_or_init(|| self.units[*unit].body(FunctionId::new(*index))).clone()
    }

    fn line_text(&self, line: u32) -> String {
        let unit = self.units.iter().rfind(|unit| unit.lines_before < line);
        unit.map(|unit| unit.program.line_text(line - unit.lines_before)).unwrap_or_default()
    }
}

/// A name that the program uses, and that neither it nor the device's own runtime defines.
pub(super) fn unresolved(program: &dyn Program) -> Option<&str> {
    let Module { globals, functions, .. } = program.module();
    let is_dynamic_shared = |space| space == Space::Shared;
    let mut variables = globals.iter().filter(|global| global.linkage == Linkage::External);
    if let Some(global) = variables.find(|global| !is_dynamic_shared(global.variable.space)) {
        return Some(&global.variable.name);
    }
    let is_missing = |id: &FunctionId| {
        let function = &functions[id.index()];
        !function.is_defined && !is_supplied_by_the_driver(&function.name)
    };
    let ids = (0..functions.len()).map(FunctionId::new);
    ids.clone().find(is_missing)?;
    let defined = ids.filter(|id| functions[id.index()].is_defined);
    let called = defined.filter_map(|id| program.body(id).ok()).find_map(|body| {
        let instructions = body.blocks.iter().flat_map(|block| &block.instructions);
        let callee = |op: &Op| match op {
            Op::Call(call) if let Callee::Direct(callee) = call.callee => Some(callee),
            _ => None,
        };
        instructions.filter_map(|instruction| callee(&instruction.op)).find(is_missing)
    });
    called.map(|id| &*functions[id.index()].name)
}

/// If warplift lacks one of these, only the kernels that call it fail.
fn is_supplied_by_the_driver(name: &str) -> bool {
    matches!(name, "vprintf" | "malloc" | "free")
        || name.starts_with("__")
        || name.starts_with("cuda")
}
