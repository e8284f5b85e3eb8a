//! Nested scopes of registers and variables.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warplift_ir::{
    Block, Body, FunctionId, GlobalId, Reg, Register, Slot, Space, Symbol, Type, Variable,
    VariableId,
};

use super::staging::Staged;
use crate::error::{Result, Span};
use crate::limits::REGISTERS;
use crate::outline::{Item, Outline, declared_twice};
use crate::syntax::declaration::{Parameter, Shape, Signature, Storage};

/// What a name stands for.
#[derive(Clone)]
pub(crate) enum Binding {
    Register(Reg),
    /// A vector or `.b128` register: the first of its consecutive elements, and their number.
    Vector(Reg, u32),
    Variable(Symbol, Shape),
    Function(FunctionId),
    /// A texture or surface reference, whose value is the handle that this variable holds.
    Handle(GlobalId),
    /// A `.callprototype` or `.calltargets`.
    Prototype(Arc<Signature>),
    /// A `.branchtargets`, as mentions of labels.
    BranchTargets(Range<usize>),
    /// A declaration that the IR cannot hold, by the name of its kind.
    Unsupported(&'static str),
}

/// A declaration such as `%r<100>`. Its members cost nothing until they are mentioned.
struct Family {
    shape: Shape,
    count: u32,
    members: FxHashMap<u32, Binding>,
}

enum Single {
    Unmentioned(Shape),
    Bound(Binding),
}

#[derive(Default)]
struct Scope<'a> {
    singles: FxHashMap<&'a str, Single>,
    families: FxHashMap<&'a str, Family>,
}

/// The names in scope, and the registers and variables that they have stood for.
pub(crate) struct Names<'a> {
    outline: &'a Outline,
    scopes: Vec<Scope<'a>>,
    body: Body,
    carry: Option<Reg>,
    refused: FxHashSet<&'a str>,
    staged: Vec<Staged>,
}

impl<'a> Names<'a> {
    pub fn new(outline: &'a Outline) -> Self {
        let (scopes, refused) = (vec![Scope::default()], FxHashSet::default());
        Self { outline, scopes, body: Body::default(), carry: None, refused, staged: Vec::new() }
    }

    pub fn into_body(self, blocks: Vec<Block>) -> Body {
        Body { blocks, ..self.body }
    }

    pub fn open_scope(&mut self) {
        self.scopes.push(Scope::default());
    }

    /// Braces are known to balance, so this never closes the function's own scope.
    pub fn close_scope(&mut self) {
        self.scopes.pop();
    }

    /// Declares the parameters and then the results, and gives the vectors among each.
    pub fn declare_signature(&mut self, signature: &'a Signature) -> Result<[Vec<Staged>; 2]> {
        let name = |it: &'a Parameter| Span { offset: it.offset, text: &it.name };
        let mut slots = |list: &'a [Parameter]| -> Result<(Vec<Slot>, Vec<Staged>)> {
            list.iter().try_for_each(|it| self.declare(name(it), None, it.shape))?;
            let slots = list.iter().map(|it| Ok(self.slot(name(it))?.0)).collect::<Result<_>>();
            Ok((slots?, self.take_staged()))
        };
        let (params, results) = (slots(&signature.params), slots(&signature.results));
        let ((params, arriving), (results, leaving)) = (params?, results?);
        (self.body.params, self.body.results) = (params, results);
        Ok([arriving, leaving])
    }

    /// Declares `name`, or `count` numbered names that start with it.
    pub fn declare(&mut self, name: Span<'a>, count: Option<u32>, shape: Shape) -> Result<()> {
        let Some(count) = count else {
            let single = match shape.storage {
                Storage::Register => Single::Unmentioned(shape),
                _ => Single::Bound(instantiate(&mut self.body, name.text, shape)),
            };
            return self.insert(name, single);
        };
        let family = Family { shape, count, members: FxHashMap::default() };
        REGISTERS.check(count.into(), name)?;
        self.innermost()
            .families
            .insert(name.text, family)
            .map_or(Ok(()), |_| Err(declared_twice(name)))
    }

    /// Keeps the uses of a refused declaration, single or range, from looking like mistakes.
    pub fn declare_refused(&mut self, name: Span<'a>) {
        self.refused.insert(name.text);
    }

    pub fn bind(&mut self, name: Span<'a>, binding: Binding) -> Result<()> {
        self.insert(name, Single::Bound(binding))
    }

    fn insert(&mut self, name: Span<'a>, single: Single) -> Result<()> {
        let scope = self.innermost();
        let is_member = numbered(name.text).is_some_and(|(prefix, index)| {
            scope.families.get(prefix).is_some_and(|family| index < family.count)
        });
        if is_member || scope.singles.insert(name.text, single).is_some() {
            return Err(declared_twice(name));
        }
        Ok(())
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the function's own scope stays open")
    }

    /// What `name` stands for here, if it is declared.
    pub fn find(&mut self, name: &str) -> Option<Binding> {
        let numbered = numbered(name);
        if self.refused.contains(name)
            || numbered.is_some_and(|(prefix, _)| self.refused.contains(prefix))
        {
            return Some(Binding::Unsupported("this declaration"));
        }
        for scope in self.scopes.iter_mut().rev() {
            if let Some((prefix, index)) = numbered
                && let Some(Family { shape, count, members }) = scope.families.get_mut(prefix)
                && index < *count
            {
                let create = || instantiate(&mut self.body, name, *shape);
                return Some(members.entry(index).or_insert_with(create).clone());
            }
            if let Some(single) = scope.singles.get_mut(name) {
                let binding = match single {
                    Single::Unmentioned(shape) => instantiate(&mut self.body, name, *shape),
                    Single::Bound(binding) => return Some(binding.clone()),
                };
                *single = Single::Bound(binding.clone());
                return Some(binding);
            }
        }
        Some(match self.outline.item(name)? {
            Item::Global(global, Shape { storage: Storage::Opaque, .. }) => Binding::Handle(global),
            Item::Global(global, shape) => Binding::Variable(Symbol::Global(global), shape),
            Item::Function(function) => Binding::Function(function),
            Item::Unsupported(kind) => Binding::Unsupported(kind),
        })
    }

    /// What `name` stands for here. It must be declared, and as something that the IR can hold.
    pub fn resolve(&mut self, name: Span) -> Result<Binding> {
        let binding = self.find(name.text);
        REGISTERS.check(self.body.registers.len() as u64, name)?;
        match binding {
            Some(Binding::Unsupported(kind)) => {
                Err(name.unsupported(format_args!("{kind} ({name})")))
            }
            Some(binding) => Ok(binding),
            None => Err(name.invalid(format!("{name} is not declared"))),
        }
    }

    /// The holder of an argument or a result, and its size.
    pub fn slot(&mut self, name: Span) -> Result<(Slot, u64)> {
        match self.resolve(name)? {
            Binding::Register(reg) => Ok((Slot::Reg(reg), self.ty(reg).bytes().into())),
            Binding::Variable(Symbol::Variable(id), shape)
                if shape.storage == Storage::Memory(Space::Param) =>
            {
                Ok((Slot::Variable(id), shape.size))
            }
            Binding::Vector(first, lanes) => {
                let (ty, variable) = (self.ty(first), VariableId::new(self.body.variables.len()));
                let (name, align) = (name.text.to_owned(), ty.bytes() * lanes);
                let size = align.into();
                self.body.variables.push(Variable { name, space: Space::Param, ty, size, align });
                self.staged.push(Staged { first, ty, lanes, variable });
                Ok((Slot::Variable(variable), size))
            }
            _ => Err(name.invalid(format!("{name} is not a register or a `.param` variable"))),
        }
    }

    /// The vectors that have been given slots since the last call of this.
    pub fn take_staged(&mut self) -> Vec<Staged> {
        std::mem::take(&mut self.staged)
    }

    /// Whether `symbol` is one of the function's own parameters, which are read-only.
    pub fn is_input(&self, symbol: Symbol) -> bool {
        // Parameters are declared first, so their ids are the lowest.
        let last = self.body.params.iter().rev().find_map(|slot| match slot {
            Slot::Variable(id) => Some(*id),
            Slot::Reg(_) => None,
        });
        matches!(symbol, Symbol::Variable(id) if Some(id) <= last)
    }

    pub fn ty(&self, reg: Reg) -> Type {
        self.body.registers[reg.index()].ty
    }

    /// A register that the PTX cannot name.
    pub fn temporary(&mut self, ty: Type) -> Reg {
        add_register(&mut self.body, "(temporary)".to_owned(), ty)
    }

    /// The flag that `add.cc` sets and `addc` reads.
    pub fn carry(&mut self) -> Reg {
        *self
            .carry
            .get_or_insert_with(|| add_register(&mut self.body, "CC.CF".to_owned(), Type::Pred))
    }
}

/// Splits `%r12` into `%r` and 12.
fn numbered(name: &str) -> Option<(&str, u32)> {
    let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((prefix, name[prefix.len()..].parse().ok()?))
}

fn add_register(body: &mut Body, name: String, ty: Type) -> Reg {
    body.registers.push(Register { name, ty });
    Reg::new(body.registers.len() - 1)
}

fn instantiate(body: &mut Body, name: &str, shape: Shape) -> Binding {
    match shape.storage {
        Storage::Register if shape.lanes == 1 => {
            Binding::Register(add_register(body, name.to_owned(), shape.ty))
        }
        Storage::Register => {
            let first = Reg::new(body.registers.len());
            for lane in 0..shape.lanes {
                add_register(body, format!("{name}[{lane}]"), shape.ty);
            }
            Binding::Vector(first, shape.lanes)
        }
        Storage::Memory(space) => {
            body.variables.push(shape.variable(name, space));
            Binding::Variable(Symbol::Variable(VariableId::new(body.variables.len() - 1)), shape)
        }
        Storage::Opaque => {
            Binding::Unsupported("texture, sampler and surface references inside a function")
        }
    }
}
