//! Address operands, and the instructions that convert and test addresses.

use warplift_ir::{Compute, IntOp, Op, Operand, ProductPart, Reg, Space, Symbol, Type};

use super::Decoder;
use super::convert::between_integers;
use super::modifiers::SPACES;
use super::operands::{expected, name_of, select};
use crate::body::names::Binding;
use crate::error::{Result, Span};
use crate::syntax::declaration::{Shape, Storage};
use crate::syntax::operand::{Arg, Form, Reference};
use crate::types;

/// Where an access goes.
pub(super) struct Address {
    /// The instruction's space, or that of the variable that a generic access names.
    pub space: Space,
    pub base: Operand,
    pub offset: i64,
}

impl Decoder<'_, '_> {
    /// Takes `[base+offset]` or `array[index]`, for an instruction on `space`.
    pub(super) fn address(&mut self, space: Space) -> Result<Address> {
        let arg = self.arg()?;
        match &arg.form {
            Form::Element(name, index) => self.element(*name, index, space),
            Form::Address(parts) => match parts.as_slice() {
                [inner] => self.bracketed(inner, space),
                _ => Err(expected("one address", arg)),
            },
            _ => Err(expected("an address in brackets", arg)),
        }
    }

    /// The address that is written as `inner` between brackets.
    pub(super) fn bracketed(&mut self, inner: &Arg, space: Space) -> Result<Address> {
        let Form::Reference(reference @ Reference { sign: None, .. }) = inner.form else {
            return Ok(Address { space, base: self.read(inner, Type::U64)?, offset: 0 });
        };
        let (name, offset) = (name_of(reference, inner), reference.offset.unwrap_or(0));
        match self.resolve(name)? {
            Binding::Variable(symbol, shape) if reference.selector.is_none() => {
                let space = self.space_of(name, shape, space)?;
                Ok(Address { space, base: Operand::Address(symbol, 0), offset })
            }
            binding => {
                let reg =
                    select(&binding, reference).ok_or_else(|| expected("an address", inner))?;
                Ok(Address { space, base: self.address_register(reg, space, name)?, offset })
            }
        }
    }

    /// Takes an address in `space`, and works out the generic address of the same byte.
    pub(super) fn generic_address(&mut self, space: Space) -> Result<Operand> {
        self.address(space).map(|address| self.generic(address))
    }

    pub(super) fn generic(&mut self, Address { space, mut base, offset }: Address) -> Operand {
        if space != Space::Generic {
            let generic = self.temporary(Type::U64);
            self.emit(Op::ToGeneric(space, Type::U64), &[generic], &[base]);
            base = Operand::Reg(generic);
        }
        self.int_step(IntOp::Add, Type::U64, &[base, Operand::Immediate(offset.cast_unsigned())])
    }

    fn address_register(&mut self, reg: Reg, space: Space, name: Span) -> Result<Operand> {
        let ty = self.body.names.ty(reg);
        let width =
            if matches!(space, Space::Generic | Space::Global) { Type::U64 } else { Type::U32 };
        if !ty.is_integer() || (ty.bits(), width) == (32, Type::U64) {
            let ty = types::name(ty);
            return Err(name.invalid(format!("{name} is `.{ty}`, which cannot hold this address")));
        }
        Ok(match ty.bits() {
            32 | 64 => Operand::Reg(reg),
            _ => {
                self.step(width, between_integers(width, types::unsigned(ty)), &[Operand::Reg(reg)])
            }
        })
    }

    /// `call` and `isspacep` may have a 32-bit pointer even in a 64-bit module.
    pub(super) fn refuse_short_pointer(&mut self, arg: &Arg) -> Result<()> {
        match arg.name().and_then(|name| self.body.names.find(name.text)) {
            Some(Binding::Register(reg)) if self.body.names.ty(reg).bits() == 32 => {
                Err(arg.span.unsupported("32-bit generic addresses"))
            }
            _ => Ok(()),
        }
    }

    /// The space of a variable that an instruction on `space` names.
    fn space_of(&self, name: Span, shape: Shape, space: Space) -> Result<Space> {
        match shape.storage {
            Storage::Memory(own) if own == space || space == Space::Generic => Ok(own),
            Storage::Memory(Space::Shared) if space == Space::Cluster => Ok(Space::Shared),
            _ => {
                Err(name.invalid(format!("{name} is not in the state space of {}", self.mnemonic)))
            }
        }
    }

    /// `array[index]`, where the index counts elements.
    fn element(&mut self, name: Span, index: &Arg, space: Space) -> Result<Address> {
        let Binding::Variable(symbol, shape) = self.resolve(name)? else {
            return Err(name.invalid(format!("{name} is not an array")));
        };
        let (space, stride) = (self.space_of(name, shape, space)?, u64::from(shape.stride()));
        let bytes = |index: u64| index.wrapping_mul(stride).cast_signed();
        let start = Operand::Address(symbol, 0);
        let Form::Reference(reference @ Reference { sign: None, .. }) = index.form else {
            let constant = index.constant().and_then(|constant| constant.integer());
            let index = constant.ok_or_else(|| expected("an index", index))?;
            return Ok(Address { space, base: start, offset: bytes(index) });
        };
        let reg = select(&self.resolve(name_of(reference, index))?, reference);
        let reg = reg.filter(|&reg| self.body.names.ty(reg).is_integer());
        let reg = reg.ok_or_else(|| expected("an index", index))?;
        let ty = self.body.names.ty(reg);
        let widen =
            between_integers(Type::U64, if ty.is_signed() { ty } else { types::unsigned(ty) });
        let index = self.step(Type::U64, widen, &[Operand::Reg(reg)]);
        let start = self.step(Type::U64, Compute::Move(Type::U64), &[start]);
        let scale = IntOp::Mad(ProductPart::Low);
        let base = self.int_step(scale, Type::U64, &[index, Operand::Immediate(stride), start]);
        Ok(Address { space, base, offset: bytes(reference.offset.unwrap_or(0).cast_unsigned()) })
    }

    /// The address that `arg` stands for as a value, if it names a variable or a function.
    pub(super) fn symbol(&mut self, arg: &Arg, space: Space) -> Result<Option<Operand>> {
        let reference = match &arg.form {
            Form::Reference(it @ Reference { sign: None, selector: None, .. }) => *it,
            Form::Element(name, index) => {
                let Address { base, offset, .. } = self.element(*name, index, space)?;
                return Ok(Some(match base {
                    Operand::Address(symbol, _) => Operand::Address(symbol, offset),
                    _ => self.int_step(
                        IntOp::Add,
                        Type::U64,
                        &[base, Operand::Immediate(offset.cast_unsigned())],
                    ),
                }));
            }
            _ => return Ok(None),
        };
        let name = name_of(reference, arg);
        let symbol = match self.resolve(name)? {
            Binding::Variable(symbol, shape) => {
                self.space_of(name, shape, space).map(|_| symbol)?
            }
            Binding::Function(function) => Symbol::Function(function),
            _ => return Ok(None),
        };
        Ok(Some(Operand::Address(symbol, reference.offset.unwrap_or(0))))
    }

    /// Takes the value of an address in `space`: a register, a constant or a symbol.
    pub(super) fn pointer(&mut self, space: Space, ty: Type) -> Result<Operand> {
        let arg = self.arg()?;
        match self.symbol(arg, space)? {
            None => self.read(arg, ty),
            Some(_) if !ty.is_integer() => {
                Err(expected(&format!("a `.{}` value", types::name(ty)), arg))
            }
            Some(address) if ty.bits() == 64 => Ok(address),
            Some(address @ Operand::Address(..)) if ty.bits() == 32 => Ok(address),
            Some(address) => Ok(self.narrowed(address, Type::U64, ty)),
        }
    }
}

pub(super) fn cvta(cx: &mut Decoder) -> Result<()> {
    let is_to_space = cx.take("to");
    let space = cx.one_of(SPACES)?;
    let ty = cx.ty(&[&[Type::U32, Type::U64]])?;
    let (op, from) = match is_to_space {
        true => (Op::FromGeneric(space, ty), Space::Generic),
        false => (Op::ToGeneric(space, ty), space),
    };
    let (dest, source) = (cx.dest(ty)?, cx.pointer(from, ty)?);
    cx.emit(op, &[dest], &[source]);
    Ok(())
}

pub(super) fn isspacep(cx: &mut Decoder) -> Result<()> {
    let (space, dest, pointer) = (cx.one_of(SPACES)?, cx.dest(Type::Pred)?, cx.arg()?);
    cx.refuse_short_pointer(pointer)?;
    let source = cx.read(pointer, Type::U64)?;
    cx.emit(Op::IsSpace(space), &[dest], &[source]);
    Ok(())
}
