//! Chooses the declaration that stands for each name.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::LinkError;
use crate::{Function, Global, Initializer, Linkage, Module};

/// A unit, and a position among its globals or its functions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Origin {
    pub unit: usize,
    pub index: usize,
}

/// How strongly a declaration claims its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// Dynamic shared memory is never defined, and needs the largest alignment that anyone asks.
    Reference {
        align: u32,
    },
    /// Of `.common` variables the largest wins, and then one with an initial value.
    Weak {
        bytes: u64,
        is_initialized: bool,
    },
    Strong,
    /// It shares its name with no other unit.
    Private,
}

/// A global or a function, as linking sees it.
pub(super) trait Declaration: Sized {
    fn all_of(module: &Module) -> &[Self];

    fn name(&self) -> &str;

    /// `index` is its position in `module`.
    fn claim(&self, module: &Module, index: usize) -> Claim;

    /// Whether code that was written for either can use the other.
    fn agrees_with(&self, other: &Self) -> bool;
}

impl Declaration for Global {
    fn all_of(module: &Module) -> &[Global] {
        &module.globals
    }

    fn name(&self) -> &str {
        &self.variable.name
    }

    fn claim(&self, _: &Module, _: usize) -> Claim {
        match self.linkage {
            Linkage::External => Claim::Reference { align: self.variable.align },
            Linkage::Weak => Claim::Weak {
                bytes: self.variable.size,
                is_initialized: self.initializer != Initializer::default(),
            },
            Linkage::Visible => Claim::Strong,
            Linkage::Internal => Claim::Private,
        }
    }

    fn agrees_with(&self, other: &Global) -> bool {
        self.variable.space == other.variable.space
    }
}

impl Declaration for Function {
    fn all_of(module: &Module) -> &[Function] {
        &module.functions
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn claim(&self, module: &Module, index: usize) -> Claim {
        let is_alias = || module.aliases.iter().any(|(alias, _)| alias.index() == index);
        match self.linkage {
            _ if !self.is_defined && !is_alias() => Claim::Reference { align: 1 },
            Linkage::Weak => Claim::Weak { bytes: 0, is_initialized: false },
            Linkage::Visible | Linkage::External => Claim::Strong,
            Linkage::Internal => Claim::Private,
        }
    }

    fn agrees_with(&self, other: &Function) -> bool {
        let sizes = |function: &Function| {
            [&function.params, &function.results]
                .map(|list| list.iter().map(|variable| variable.size).collect::<Vec<_>>())
        };
        self.kind == other.kind && sizes(self) == sizes(other)
    }
}

pub(super) struct Resolution {
    /// The declarations of the linked module.
    pub chosen: Vec<Origin>,
    /// For each unit, the position in `chosen` of each of its declarations.
    pub positions: Vec<Vec<usize>>,
}

pub(super) fn run<T: Declaration>(units: &[&Module]) -> Result<Resolution, LinkError> {
    let (mut chosen, mut positions) = (Vec::<Origin>::new(), vec![Vec::new(); units.len()]);
    let mut by_name = FxHashMap::default();
    for (unit, module) in units.iter().enumerate() {
        for (index, declaration) in T::all_of(module).iter().enumerate() {
            let (origin, claim) = (Origin { unit, index }, declaration.claim(module, index));
            let entry = (claim != Claim::Private).then(|| by_name.entry(declaration.name()));
            let Some(Entry::Occupied(entry)) = entry else {
                if let Some(vacant) = entry {
                    vacant.or_insert((chosen.len(), claim));
                }
                positions[unit].push(chosen.len());
                chosen.push(origin);
                continue;
            };
            let (position, best) = entry.into_mut();
            let rival = chosen[*position];
            let parties = || {
                let names = [&units[rival.unit].name, &module.name].map(String::clone);
                (declaration.name().to_owned(), names)
            };
            if (*best, claim) == (Claim::Strong, Claim::Strong) {
                let (name, units) = parties();
                return Err(LinkError::Duplicate { name, units });
            }
            if !declaration.agrees_with(&T::all_of(units[rival.unit])[rival.index]) {
                let (name, units) = parties();
                return Err(LinkError::Mismatch { name, units });
            }
            if claim > *best {
                (chosen[*position], *best) = (origin, claim);
            }
            positions[unit].push(*position);
        }
    }
    Ok(Resolution { chosen, positions })
}

impl Resolution {
    /// Sends every use of a function whose chosen declaration is an alias to its target.
    pub fn follow_aliases(&mut self, units: &[&Module]) {
        let mut targets = FxHashMap::default();
        for (unit, (module, positions)) in units.iter().zip(&self.positions).enumerate() {
            for (alias, target) in &module.aliases {
                let position = positions[alias.index()];
                if self.chosen[position] == (Origin { unit, index: alias.index() }) {
                    targets.insert(position, positions[target.index()]);
                }
            }
        }
        for position in self.positions.iter_mut().flatten() {
            *position = targets.get(position).copied().unwrap_or(*position);
        }
    }
}
