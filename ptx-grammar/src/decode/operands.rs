//! Taking operands from an instruction, and checking them against their types.

use smallvec::{SmallVec, smallvec};
use warplift_ir::{Compute, IntOp, Operand, Reg, Type};

use super::{Decoder, special};
use crate::body::names::Binding;
use crate::error::{Error, Result, Span};
use crate::syntax::operand::{Arg, Form, Reference, Sign};
use crate::types;

pub(super) type Dests = SmallVec<[Reg; 4]>;
pub(super) type Sources = SmallVec<[Operand; 4]>;

/// How wide a register must be for its operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    Exact,
    /// As `ld`, `st` and `cvt` allow (PTX manual, section 9.4.1).
    OrWider,
}

impl<'d, 'a> Decoder<'d, 'a> {
    /// Takes the next operand as it is written.
    pub(super) fn arg(&mut self) -> Result<&'d Arg<'a>> {
        self.args.split_off_first().ok_or_else(|| self.invalid("has too few operands"))
    }

    pub(super) fn dest(&mut self, ty: Type) -> Result<Reg> {
        let arg = self.arg()?;
        self.write(arg, ty, Fit::Exact)
    }

    /// Takes `d` or `d|p`.
    pub(super) fn dest_and_predicate(&mut self, ty: Type) -> Result<(Reg, Option<Reg>)> {
        let arg = self.arg()?;
        let (first, second) = match &arg.form {
            Form::Pair(pair) => (&pair[0], Some(&pair[1])),
            _ => (arg, None),
        };
        let first = self.write_or_discard(first, ty, Fit::Exact)?;
        Ok((first, second.map(|it| self.write_or_discard(it, Type::Pred, Fit::Exact)).transpose()?))
    }

    pub(super) fn source(&mut self, ty: Type) -> Result<Operand> {
        let arg = self.arg()?;
        self.read(arg, ty)
    }

    pub(super) fn sources(&mut self, types: &[Type]) -> Result<Sources> {
        types.iter().map(|&ty| self.source(ty)).collect()
    }

    /// Takes an operand that must be a constant integer.
    pub(super) fn literal(&mut self) -> Result<u64> {
        let arg = self.arg()?;
        let value = arg.constant().and_then(|constant| constant.integer());
        value.ok_or_else(|| expected("a constant integer", arg))
    }

    /// Takes a destination of `count` elements.
    pub(super) fn dest_vector(&mut self, ty: Type, count: u8, fit: Fit) -> Result<Dests> {
        let arg = self.arg()?;
        match &arg.form {
            Form::Vector(parts) if parts.len() == count.into() => parts
                .iter()
                .map(|part| self.write_or_discard(part, element_type(ty), fit))
                .collect(),
            _ if count == 1 => Ok(smallvec![self.write(arg, ty, fit)?]),
            _ => self.vector_register(arg, ty, count, fit),
        }
    }

    /// Takes a source of `count` elements.
    pub(super) fn source_vector(&mut self, ty: Type, count: u8, fit: Fit) -> Result<Sources> {
        let arg = self.arg()?;
        match &arg.form {
            Form::Vector(parts) if parts.len() == count.into() => {
                parts.iter().map(|it| self.read_element(it, ty, fit)).collect()
            }
            _ if count == 1 => Ok(smallvec![self.read_fitting(arg, ty, fit)?]),
            // A constant has 64 bits, and ptxas extends even a negative one with zeros.
            Form::Constant(_) if (ty, count) == (Type::B64, 2) => {
                Ok(smallvec![self.read(arg, ty)?, Operand::Immediate(0)])
            }
            _ => {
                let elements = self.vector_register(arg, ty, count, fit)?;
                Ok(elements.into_iter().map(Operand::Reg).collect())
            }
        }
    }

    pub(super) fn read_element(&mut self, arg: &Arg, ty: Type, fit: Fit) -> Result<Operand> {
        if let Some(constant) = arg.constant() {
            return constant.raw_bits(ty, arg.span).map(Operand::Immediate);
        }
        let ty = element_type(ty);
        match self.special(arg, ty)? {
            Some(special) => Ok(self.in_register(special, ty)),
            None => self.read_fitting(arg, ty, fit),
        }
    }

    /// How many elements the next operand has.
    pub(super) fn next_length(&mut self) -> usize {
        let Some(arg) = self.args.first() else { return 1 };
        if let Form::Vector(parts) = &arg.form {
            return parts.len();
        }
        match arg.name().and_then(|name| self.body.names.find(name.text)) {
            Some(Binding::Vector(_, lanes)) => lanes as usize,
            _ => 1,
        }
    }

    fn vector_register(&mut self, arg: &Arg, ty: Type, count: u8, fit: Fit) -> Result<Dests> {
        match arg.name().map(|name| self.resolve(name)).transpose()? {
            Some(Binding::Vector(first, lanes)) if lanes == count.into() => {
                self.check(first, element_type(ty), fit, arg.span)?;
                Ok((0..lanes).map(|lane| Reg(first.0 + lane)).collect())
            }
            _ => Err(expected(&format!("a vector of {count} elements"), arg)),
        }
    }

    /// A sink gets a register that nothing reads.
    fn write_or_discard(&mut self, arg: &Arg, ty: Type, fit: Fit) -> Result<Reg> {
        match arg.form {
            Form::Sink => Ok(self.temporary(ty)),
            _ => self.write(arg, ty, fit),
        }
    }

    /// The register that `arg` names as a destination.
    pub(super) fn write(&mut self, arg: &Arg, ty: Type, fit: Fit) -> Result<Reg> {
        let arg = arg.unbraced();
        let Form::Reference(reference @ Reference { sign: None, offset: None, .. }) = arg.form
        else {
            return Err(expected("a register", arg));
        };
        let binding = self.resolve(name_of(reference, arg))?;
        let reg = self.register(&binding, reference, arg, ty, fit)?;
        self.half_written.extend(select(&binding, reference).is_none().then_some((reg, ty)));
        Ok(reg)
    }

    /// Extends the values that have gone to the low halves of `.b128` registers.
    pub(super) fn fill_high_halves(&mut self) {
        for (low, ty) in std::mem::take(&mut self.half_written) {
            let beyond = [Operand::Reg(low), Operand::Immediate(64)];
            let shifted = if ty.is_signed() { Type::S64 } else { Type::U64 };
            self.assign(Reg(low.0 + 1), Compute::Int(IntOp::Shr, shifted), &beyond);
        }
    }

    /// Adds the registers that an operand names, at any depth.
    pub(super) fn collect_registers(&mut self, arg: &Arg, found: &mut Vec<Operand>) -> Result<()> {
        let parts = match &arg.form {
            Form::Sink | Form::Constant(_) => &[][..],
            Form::Element(_, index) => std::slice::from_ref(&**index),
            Form::Pair(pair) => &pair[..],
            Form::Vector(parts) | Form::List(parts) | Form::Address(parts) => parts,
            &Form::Reference(reference) => {
                let (first, count) = match self.resolve(name_of(reference, arg))? {
                    Binding::Register(reg) => (reg.0, 1),
                    Binding::Vector(first, lanes) => (first.0, lanes),
                    _ => return Ok(()),
                };
                found.extend((first..first + count).map(Reg).map(Operand::Reg));
                return Ok(());
            }
        };
        parts.iter().try_for_each(|part| self.collect_registers(part, found))
    }

    pub(super) fn read(&mut self, arg: &Arg, ty: Type) -> Result<Operand> {
        self.read_fitting(arg, ty, Fit::Exact)
    }

    pub(super) fn read_fitting(&mut self, arg: &Arg, ty: Type, fit: Fit) -> Result<Operand> {
        let arg = arg.unbraced();
        if let Some(constant) = arg.constant() {
            return constant.bits(ty, arg.span).map(Operand::Immediate);
        }
        let wrong = || expected("a register or a constant", arg);
        let Form::Reference(reference) = arg.form else { return Err(wrong()) };
        let Reference { sign, selector, offset, .. } = reference;
        let binding = self.resolve(name_of(reference, arg))?;
        // ptxas takes `variable+4` as any operand, though not a bare `variable`.
        if let (&Binding::Variable(symbol, _), None, None, Some(offset)) =
            (&binding, sign, selector, offset)
            && ty.is_integer()
        {
            return Ok(self.narrowed(Operand::Address(symbol, offset), Type::U64, ty));
        }
        if let Binding::Handle(variable) = binding
            && arg.name().is_some()
            && ty.is_integer()
            && ty.bits() == 64
        {
            return Ok(self.load_handle(variable));
        }
        let reg = self.register(&binding, reference, arg, ty, fit)?;
        match (sign, offset) {
            (None, None) => Ok(Operand::Reg(reg)),
            (Some(Sign::Not), None) if ty == Type::Pred => Ok(Operand::Not(reg)),
            (None, Some(offset)) if ty.is_integer() => {
                let held = types::unsigned(self.body.names.ty(reg));
                let offset = Operand::Immediate(offset.cast_unsigned() & held.mask());
                Ok(self.int_step(IntOp::Add, held, &[Operand::Reg(reg), offset]))
            }
            (None, Some(_)) => Err(arg.span.unsupported("an offset on anything but an integer")),
            _ => Err(wrong()),
        }
    }

    fn register(
        &self,
        binding: &Binding,
        reference: Reference,
        arg: &Arg,
        ty: Type,
        fit: Fit,
    ) -> Result<Reg> {
        match (select(binding, reference), binding) {
            (Some(reg), _) => self.check(reg, ty, fit, arg.span),
            (None, &Binding::Vector(first, 2))
                if fit == Fit::OrWider
                    && reference.selector.is_none()
                    && self.body.names.ty(first) == Type::B64 =>
            {
                Ok(first)
            }
            (None, _) => Err(expected("a register", arg)),
        }
    }

    /// What a name stands for, where a special register is not allowed.
    pub(super) fn resolve(&mut self, name: Span) -> Result<Binding> {
        self.body.names.resolve(name).map_err(|error| match special::is_special(name.text) {
            true => {
                name.invalid(format!("only `mov` and `cvt` can use {name}, and only to read it"))
            }
            false => error,
        })
    }

    fn check(&self, reg: Reg, ty: Type, fit: Fit, span: Span) -> Result<Reg> {
        let held = self.body.names.ty(reg);
        let may_be_wider = fit == Fit::OrWider && !(held.is_float() && ty.is_float());
        let fits = held.bits() == ty.bits() || may_be_wider && held.bits() > ty.bits();
        let is_like = held == ty
            || types::is_untyped(held)
            || types::is_untyped(ty)
            || (!held.is_float() || held == Type::F16x2) && !ty.is_float();
        if fits && is_like {
            return Ok(reg);
        }
        let (held, ty) = (types::name(held), types::name(ty));
        Err(span.invalid(format!("{span} is `.{held}`, but {} needs `.{ty}` here", self.mnemonic)))
    }
}

/// The registers in a vector need only have the right width.
fn element_type(ty: Type) -> Type {
    types::untyped(ty.bits()).unwrap_or(ty)
}

pub(super) fn name_of<'a>(reference: Reference<'a>, arg: &Arg) -> Span<'a> {
    Span { offset: arg.span.offset, text: reference.name }
}

/// The scalar register that a reference picks out of what its name stands for.
pub(super) fn select(binding: &Binding, reference: Reference) -> Option<Reg> {
    match (binding, reference.selector) {
        (&Binding::Register(reg), None) => Some(reg),
        (&Binding::Vector(first, lanes), Some(selector)) => {
            lane(selector).filter(|&lane| lane < lanes).map(|lane| Reg(first.0 + lane))
        }
        _ => None,
    }
}

/// The element of a vector that a selector such as `.y` means.
pub(super) fn lane(selector: &str) -> Option<u32> {
    match selector {
        ".x" | ".r" => Some(0),
        ".y" | ".g" => Some(1),
        ".z" | ".b" => Some(2),
        ".w" | ".a" => Some(3),
        _ => None,
    }
}

pub(super) fn expected(what: &str, arg: &Arg) -> Error {
    arg.span.invalid(format!("expected {what}, found {}", arg.span))
}
