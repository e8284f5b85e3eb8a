//! The memory of a module's variables, and its first contents.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplift_gpu::Attribute;
use warplift_ir::{Global, Linkage, Module, Relocation, Space, Symbol};
use warplift_lower::function_address;

use crate::memory::Variable;
use crate::{CodeError, Context, Error, MemoryKind, Result};

/// Managed variables exist once for all contexts, so their library keeps them, by index.
pub(super) type ManagedVariables = Mutex<FxHashMap<usize, Arc<Variable>>>;

pub(super) struct Variables {
    /// For each global: its address, or its offset in the bank if it is a constant.
    pub addresses: Vec<u64>,
    bank: Range<u64>,
    memory: Vec<Arc<Variable>>,
}

impl Variables {
    pub fn at(addresses: Vec<u64>, bank: Range<u64>) -> Variables {
        Variables { addresses, bank, memory: Vec::new() }
    }

    pub fn allocate(
        module: &Module,
        managed: &ManagedVariables,
        context: &Context,
    ) -> Result<Variables> {
        let allocate = |name, bytes, align, kind| {
            context.device().memory().allocate_variable(context.id(), name, bytes, align, kind)
        };
        let mut managed = managed.lock();
        let mut addresses = vec![0; module.globals.len()];
        let (mut bank_bytes, mut bank_align) = (0u64, 1);
        let mut new = Vec::new();
        for (index, global) in module.globals.iter().enumerate() {
            let warplift_ir::Variable { name, space, size, align, .. } = &global.variable;
            match space {
                Space::Global | Space::Const if global.linkage == Linkage::External => {
                    Err(invalid(module, format!("declares `{name}`, which nothing defines")))?;
                }
                Space::Const => {
                    addresses[index] = bank_bytes.next_multiple_of((*align).into());
                    bank_bytes = addresses[index].saturating_add(*size);
                    bank_align = bank_align.max(*align);
                    let limit = context.device().gpu().limit(Attribute::TotalConstantMemory);
                    if bank_bytes > limit.into() {
                        Err(invalid(module, format!("has more than {limit} bytes of constants")))?;
                    }
                }
                Space::Global if managed.contains_key(&index) => {
                    addresses[index] = managed[&index].range().start;
                }
                Space::Global => {
                    let kind =
                        if global.is_managed { MemoryKind::Managed } else { MemoryKind::Device };
                    let variable = Arc::new(allocate(name.as_str(), *size, *align, kind)?);
                    addresses[index] = variable.range().start;
                    new.push((index, variable));
                }
                _ => {}
            }
        }

        let bank = allocate("__constant__", bank_bytes, bank_align, MemoryKind::Device)?;
        let mut variables = Variables::at(addresses, bank.range());
        for (global, &offset) in module.globals.iter().zip(&variables.addresses) {
            if global.variable.space == Space::Const {
                variables.initialize(module, global, &bank, offset)?;
            }
        }
        for (index, variable) in &new {
            variables.initialize(module, &module.globals[*index], variable, 0)?;
        }
        variables.memory.push(Arc::new(bank));
        variables.memory.extend(new.iter().map(|(_, variable)| variable.clone()));
        managed.extend(new.into_iter().filter(|(index, _)| module.globals[*index].is_managed));
        Ok(variables)
    }

    pub fn bank(&self) -> Range<u64> {
        self.bank.clone()
    }

    pub fn find(&self, module: &Module, name: &str) -> Option<Range<u64>> {
        let index = module.globals.iter().position(|global| global.variable.name == name)?;
        let start = self.generic_address(module, index)?;
        Some(start..start + module.globals[index].variable.size)
    }

    fn generic_address(&self, module: &Module, index: usize) -> Option<u64> {
        match module.globals[index].variable.space {
            Space::Global => Some(self.addresses[index]),
            Space::Const => Some(self.bank().start + self.addresses[index]),
            _ => None,
        }
    }

    fn initialize(
        &self,
        module: &Module,
        global: &Global,
        memory: &Variable,
        offset: u64,
    ) -> Result<()> {
        memory.initialize(offset, &global.initializer.bytes);
        for relocation in &global.initializer.relocations {
            let name = &global.variable.name;
            let address = self.resolve(module, relocation).ok_or_else(|| {
                invalid(module, format!("initialises `{name}` with an address that is not fixed"))
            })?;
            let bytes = address.wrapping_add_signed(relocation.addend).to_le_bytes();
            let chosen = relocation.bytes.start.into()..relocation.bytes.end.into();
            memory.initialize(offset + relocation.offset, &bytes[chosen]);
        }
        Ok(())
    }

    fn resolve(&self, module: &Module, relocation: &Relocation) -> Option<u64> {
        match relocation.symbol {
            Symbol::Function(function) => Some(function_address(&self.bank(), function)),
            Symbol::Global(global) => {
                let generic = self.generic_address(module, global.index())?;
                Some(if relocation.is_generic { generic } else { self.addresses[global.index()] })
            }
            Symbol::Variable(_) => None,
        }
    }
}

fn invalid(module: &Module, what: String) -> Error {
    CodeError::InvalidModule(format!("{} {what}", module.name)).into()
}
