//! The heads of functions, and aliases.

use std::ops::Range;

use warplift_ir::{Function, FunctionId, FunctionKind, LaunchBounds, Linkage, Space, Symbol};

use super::{Head, Item, Outline, declared_twice};
use crate::error::Result;
use crate::source::Source;
use crate::syntax::declaration::{self, Parameter, Signature, Storage};
use crate::syntax::{Node, Rule, constant};

impl Outline {
    pub(super) fn add_function(
        &mut self,
        source: &Source,
        node: &Node,
        body: Option<Range<usize>>,
    ) -> Result<()> {
        let name = node.child(Rule::name).span();
        let signature = Signature::read(node)?;
        let kind = node.find(Rule::entry).map_or(FunctionKind::Device, |_| FunctionKind::Kernel);
        let linkage = declaration::linkage(node);
        let in_register = |param: &Parameter| param.shape.storage == Storage::Register;
        if kind == FunctionKind::Kernel
            && (!signature.results.is_empty() || signature.params.iter().any(in_register))
        {
            return Err(name.invalid("a kernel has no results, and only `.param` parameters"));
        }
        if linkage == Linkage::External && body.is_some() {
            return Err(name.invalid(format!("{name} is `.extern`, so it cannot have a body")));
        }
        let variables = |list: &[Parameter]| {
            list.iter().map(|param| param.shape.variable(&param.name, Space::Param)).collect()
        };
        let bounds = tuning(node)?;
        let function = Function {
            name: name.text.to_owned(),
            kind,
            linkage,
            params: variables(&signature.params),
            results: variables(&signature.results),
            bounds,
            is_defined: body.is_some(),
            location: source.locate(name.offset),
        };
        let head = Head { offset: name.offset, signature, body };

        let earlier = match self.item(name.text) {
            Some(Item::Function(earlier)) => earlier.index(),
            Some(_) => return Err(declared_twice(name)),
            None => {
                let id = FunctionId::new(self.heads.len());
                self.names.insert(function.name.clone(), Item::Function(id));
                self.module.functions.push(function);
                self.heads.push(head);
                return Ok(());
            }
        };
        let (old_function, old_head) =
            (&mut self.module.functions[earlier], &mut self.heads[earlier]);
        if old_function.kind != kind || !old_head.signature.matches(&head.signature) {
            return Err(name.invalid(format!("{name} does not match its earlier declaration")));
        }
        if function.is_defined {
            if old_function.is_defined {
                return Err(name.invalid(format!("{name} is already defined")));
            }
            (*old_function, *old_head) = (function, head);
        }
        Ok(())
    }

    /// Makes every use of the alias in this module a use of its target, so that addresses agree.
    pub(super) fn add_alias(&mut self, node: &Node) -> Result<()> {
        let name = node.nth(0).span();
        let (alias, target) = (self.function(name)?, self.function(node.nth(1).span())?);
        let (alias_head, target_head) = (&self.heads[alias.index()], &self.heads[target.index()]);
        if alias_head.body.is_some() || !alias_head.signature.matches(&target_head.signature) {
            return Err(name.invalid("an alias has no body, and the signature of its target"));
        }
        self.names.insert(name.text.to_owned(), Item::Function(target));
        self.module.aliases.push((alias, target));
        Ok(())
    }

    /// Points the initial values that came before an `.alias` at its target.
    pub(super) fn relocate_aliases(&mut self) {
        let globals = self.module.globals.iter_mut();
        for relocation in globals.flat_map(|global| &mut global.initializer.relocations) {
            if let Symbol::Function(id) = &mut relocation.symbol
                && let Some(Item::Function(target)) =
                    self.names.get(&self.module.functions[id.index()].name)
            {
                *id = *target;
            }
        }
    }
}

/// The launch bounds among a function's directives.
fn tuning(function: &Node) -> Result<LaunchBounds> {
    let mut bounds = LaunchBounds::default();
    for directive in function.all(Rule::tuning) {
        let name = directive.nth(0).span();
        let numbers = directive.all(Rule::integer).map(|number| constant::integer(number.span()));
        let numbers = numbers.collect::<Result<Vec<u32>>>()?;
        let shape = Some([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1)));
        match (name.text, numbers.as_slice()) {
            (".maxntid", [_, ..]) => bounds.max_threads = shape,
            (".reqntid", [_, ..]) => bounds.required_threads = shape,
            (".maxnreg", &[count]) => bounds.max_registers = Some(count),
            (".reqnctapercluster", [_, ..]) => bounds.required_cluster = shape,
            (".maxclusterrank", &[count]) => bounds.max_cluster_blocks = Some(count),
            (".explicitcluster", []) => bounds.needs_cluster = true,
            (".blocksareclusters", []) => bounds.grid_counts_clusters = true,
            (".minnctapersm" | ".maxnctapersm", [_])
            | (".abi_preserve" | ".abi_preserve_control", [_])
            | (".noreturn", []) => {}
            _ => return Err(name.invalid(format!("{name} has the wrong number of values"))),
        }
    }
    Ok(bounds)
}
