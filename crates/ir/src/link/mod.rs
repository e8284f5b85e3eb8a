//! Several modules as one: names are resolved across them, and bodies renumbered as they are used.

mod resolve;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use self::resolve::Origin;
use crate::{
    Body, Callee, Diagnostic, Function, FunctionId, Global, GlobalId, Linkage, Location, Module,
    Op, Operand, Program, Space, Symbol,
};

/// Why units cannot be linked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    /// There are no units.
    #[error("there is nothing to link")]
    Empty,
    /// Two units have a `.visible` definition of one name.
    #[error("`{name}` is defined both in {} and in {}", .units[0], .units[1])]
    Duplicate {
        /// The name.
        name: String,
        /// The names of the units.
        units: [String; 2],
    },
    /// Two units give one name different parameters, or different state spaces.
    #[error("`{name}` is not declared the same in {} as in {}", .units[0], .units[1])]
    Mismatch {
        /// The name.
        name: String,
        /// The names of the units.
        units: [String; 2],
    },
}

/// One program made of several. A body is still produced only when it is asked for.
pub struct Linked {
    module: Module,
    units: Vec<Unit>,
    bodies: Vec<(Origin, LazyBody)>,
}

type LazyBody = OnceLock<Result<Arc<Body>, Diagnostic>>;

/// One input, and where its ids and numbers went.
struct Unit {
    program: Arc<dyn Program>,
    number: u32,
    globals: Vec<usize>,
    functions: Vec<usize>,
    files_before: u32,
}

impl Linked {
    /// Links programs that are not themselves linked. What none defines stays a declaration.
    pub fn new(name: &str, programs: &[Arc<dyn Program>]) -> Result<Linked, LinkError> {
        let modules: Vec<&Module> = programs.iter().map(|program| program.module()).collect();
        let targets = modules.iter().map(|module| module.target);
        let latest = targets.max_by_key(|target| (target.architecture, target.suffix));
        let mut module = Module {
            name: name.to_owned(),
            target: latest.ok_or(LinkError::Empty)?,
            version: modules.iter().map(|module| module.version).max().unwrap_or_default(),
            globals: Vec::new(),
            functions: Vec::new(),
            aliases: Vec::new(),
            source_files: Default::default(),
        };
        let globals = resolve::run::<Global>(&modules)?;
        let mut functions = resolve::run::<Function>(&modules)?;
        functions.follow_aliases(&modules);

        let (mut units, mut files_before) = (Vec::new(), 0u32);
        let positions = globals.positions.into_iter().zip(functions.positions);
        for ((number, program), (globals, functions)) in (0..).zip(programs).zip(positions) {
            units.push(Unit { program: program.clone(), number, globals, functions, files_before });
            let files = &program.module().source_files;
            let moved =
                |(file, path): (&u32, &String)| (file.wrapping_add(files_before), path.clone());
            module.source_files.extend(files.iter().map(moved));
            let last = files.last_key_value().map_or(0, |(&file, _)| file);
            files_before = files_before.wrapping_add(last).wrapping_add(1);
        }
        for Origin { unit, index } in globals.chosen {
            let global = module.globals.push_mut(modules[unit].globals[index].clone());
            for relocation in &mut global.initializer.relocations {
                units[unit].move_symbol(&mut relocation.symbol);
            }
        }
        for &Origin { unit, index } in &functions.chosen {
            let function = module.functions.push_mut(modules[unit].functions[index].clone());
            units[unit].move_location(&mut function.location);
        }
        let bodies = functions.chosen.into_iter().map(|origin| (origin, OnceLock::new())).collect();
        Ok(Linked { module, units, bodies })
    }
}

impl Unit {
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
        location.unit = self.number;
        if let Some(source) = &mut location.source {
            source.file = source.file.wrapping_add(self.files_before);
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
        let (Origin { unit, index }, body) = &self.bodies[function.index()];
        body.get_or_init(|| self.units[*unit].body(FunctionId::new(*index))).clone()
    }

    fn line_text(&self, location: Location) -> String {
        self.units[location.unit as usize].program.line_text(location)
    }

    fn unit_name(&self, location: Location) -> &str {
        &self.units[location.unit as usize].program.module().name
    }
}

/// The variables that a program declares and the functions that it uses, but does not define.
///
/// Bodies are read only if some function is missing, and those that have errors are passed over.
pub fn undefined_names(program: &dyn Program) -> BTreeSet<&str> {
    let Module { globals, functions, .. } = program.module();
    let external = globals.iter().filter(|global| global.linkage == Linkage::External);
    // External shared memory is the dynamic kind.
    let variables = external.map(|global| &global.variable).filter(|it| it.space != Space::Shared);
    let mut names: BTreeSet<&str> = variables.map(|variable| &*variable.name).collect();
    if functions.iter().all(|function| function.is_defined) {
        return names;
    }

    let mut mention = |symbol| {
        if let Symbol::Function(id) = symbol
            && !functions[id.index()].is_defined
        {
            names.insert(&functions[id.index()].name);
        }
    };
    let relocations = globals.iter().flat_map(|global| &global.initializer.relocations);
    relocations.for_each(|relocation| mention(relocation.symbol));
    let defined = (0..).map(FunctionId).zip(functions).filter(|(_, function)| function.is_defined);
    for body in defined.filter_map(|(id, _)| program.body(id).ok()) {
        for instruction in body.blocks.iter().flat_map(|block| &block.instructions) {
            if let Op::Call(call) = &instruction.op
                && let Callee::Direct(callee) = call.callee
            {
                mention(Symbol::Function(callee));
            }
            for source in &instruction.sources {
                if let Operand::Address(symbol, _) = *source {
                    mention(symbol);
                }
            }
        }
    }
    names
}
