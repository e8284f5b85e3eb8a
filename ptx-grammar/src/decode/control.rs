//! Branches and calls (PTX manual, section 9.7.12).

use std::sync::Arc;

use warplift_ir::{Call, Callee, Compute, FunctionKind, Op, Operand, Reg, Slot, Symbol, Type};

use super::Decoder;
use super::operands::expected;
use crate::body::flow::Transfer;
use crate::body::names::Binding;
use crate::error::Result;
use crate::syntax::declaration::{Parameter, Signature};
use crate::syntax::operand::{Arg, Form};

/// An address that no local memory reaches.
const NOWHERE: u64 = 1 << 31;

pub(super) fn bra(cx: &mut Decoder) -> Result<()> {
    cx.take("uni");
    let arg = cx.arg()?;
    let label = arg.name().ok_or_else(|| expected("a label", arg))?;
    let mention = cx.body.flow.mention(label.text.into(), label.offset);
    cx.transfer(Transfer::Jump(mention));
    Ok(())
}

pub(super) fn brx(cx: &mut Decoder) -> Result<()> {
    cx.require("idx")?;
    cx.take("uni");
    let (index, list) = (cx.source(Type::U32)?, cx.arg()?);
    let Some(Binding::BranchTargets(mentions)) = binding(cx, list)? else {
        return Err(expected("the label of a `.branchtargets`", list));
    };
    cx.body.flow.count_indirect_targets(mentions.len() as u64, list.span)?;
    cx.transfer(Transfer::Switch(index, mentions));
    Ok(())
}

pub(super) fn ret(cx: &mut Decoder) -> Result<()> {
    cx.take("uni");
    cx.body.store_results(cx.guard, cx.location);
    cx.transfer(Transfer::Return);
    Ok(())
}

pub(super) fn exit(cx: &mut Decoder) -> Result<()> {
    cx.transfer(Transfer::Exit);
    Ok(())
}

/// `trap` and `brkpt`.
pub(super) fn trap(cx: &mut Decoder) -> Result<()> {
    cx.emit(Op::Trap, &[], &[]);
    Ok(())
}

pub(super) fn call(cx: &mut Decoder) -> Result<()> {
    cx.take("uni");
    let (results, target, args) = (list(cx), cx.arg()?, list(cx));
    let (outline, name) = (cx.body.outline, target.span);
    let (callee, pointer, signature) = match binding(cx, target)? {
        Some(Binding::Function(id)) => {
            if outline.module.functions[id.index()].kind == FunctionKind::Kernel {
                return Err(name.invalid(format!("{name} is a kernel, and cannot be called")));
            }
            (Callee::Direct(id), None, outline.heads[id.index()].signature.clone())
        }
        _ => {
            cx.refuse_short_pointer(target)?;
            (Callee::Indirect, Some(cx.read(target, Type::U64)?), indirect_signature(cx)?)
        }
    };
    if let Some(constant) = results.iter().find(|result| result.constant().is_some()) {
        return Err(expected("a register or a `.param` variable", constant));
    }
    let results = slots(cx, results, &signature.results, "results")?;
    let vector_results = cx.body.names.take_staged();
    let args = arguments(cx, args, &signature.params)?;
    for vector in cx.body.names.take_staged() {
        cx.body.flow.push(vector.store(cx.guard, cx.location));
    }
    cx.emit(Op::Call(Box::new(Call { callee, args, results })), &[], pointer.as_slice());
    for vector in vector_results {
        cx.body.flow.push(vector.load(cx.guard, cx.location));
    }
    Ok(())
}

fn binding(cx: &mut Decoder, arg: &Arg) -> Result<Option<Binding>> {
    arg.name().map(|name| cx.resolve(name)).transpose()
}

/// Takes the next operand if it is a list in parentheses.
fn list<'d, 'a>(cx: &mut Decoder<'d, 'a>) -> &'d [Arg<'a>] {
    let [Arg { form: Form::List(items), .. }, rest @ ..] = cx.args else { return &[] };
    cx.args = rest;
    items
}

/// Takes the last operand of an indirect call: a prototype, a list of targets or a table of them.
fn indirect_signature(cx: &mut Decoder) -> Result<Arc<Signature>> {
    let (arg, outline) = (cx.arg()?, cx.body.outline);
    let signature = match binding(cx, arg)? {
        Some(Binding::Prototype(signature)) => Some(signature),
        Some(Binding::Variable(Symbol::Global(table), _)) => {
            let entries = &outline.module.globals[table.index()].initializer.relocations;
            entries.iter().find_map(|entry| match entry.symbol {
                Symbol::Function(id) => Some(outline.heads[id.index()].signature.clone()),
                _ => None,
            })
        }
        _ => None,
    };
    signature.ok_or_else(|| {
        expected("a `.callprototype`, a `.calltargets` or a table of functions", arg)
    })
}

/// A last parameter with no length takes the address of a variable of any size, or of none.
fn arguments(cx: &mut Decoder, actual: &[Arg], formal: &[Parameter]) -> Result<Vec<Slot>> {
    let Some((_, fixed)) = formal.split_last().filter(|(last, _)| last.shape.size == 0) else {
        return slots(cx, actual, formal, "arguments");
    };
    let (actual, address) = match actual.split_last().filter(|_| actual.len() == formal.len()) {
        None => (actual, Operand::Immediate(NOWHERE)),
        Some((rest, before)) => {
            match rest.name().map(|name| cx.body.names.slot(name)).transpose()? {
                Some((Slot::Variable(id), _)) => {
                    (before, Operand::Address(Symbol::Variable(id), 0))
                }
                _ => return Err(expected("a `.param` variable", rest)),
            }
        }
    };
    let (mut slots, pointer) = (slots(cx, actual, fixed, "arguments")?, cx.temporary(Type::U64));
    cx.assign(pointer, Compute::Move(Type::U64), &[address]);
    slots.push(Slot::Reg(pointer));
    Ok(slots)
}

fn slots(cx: &mut Decoder, actual: &[Arg], formal: &[Parameter], what: &str) -> Result<Vec<Slot>> {
    if actual.len() != formal.len() {
        let (has, needs) = (actual.len(), formal.len());
        return Err(cx.invalid(format_args!("has {has} {what}, but the function has {needs}")));
    }
    actual.iter().zip(formal).map(|(actual, formal)| slot(cx, actual, formal)).collect()
}

fn slot(cx: &mut Decoder, arg: &Arg, Parameter { shape, .. }: &Parameter) -> Result<Slot> {
    let (slot, size) = match arg.name() {
        Some(name) => cx.body.names.slot(name)?,
        None => (Slot::Reg(unnamed_register(cx, arg, shape.ty)?), shape.ty.bytes().into()),
    };
    if size != shape.size {
        let (span, needs) = (arg.span, shape.size);
        return Err(
            span.invalid(format!("{span} has {size} bytes, but the function passes {needs}"))
        );
    }
    Ok(slot)
}

/// A register for a sink, a constant or an element of a vector.
fn unnamed_register(cx: &mut Decoder, arg: &Arg, ty: Type) -> Result<Reg> {
    if let Form::Sink = arg.form {
        return Ok(cx.temporary(ty));
    }
    let value = cx.read(arg, ty)?;
    if let Operand::Reg(reg) = value {
        return Ok(reg);
    }
    let reg = cx.temporary(ty);
    cx.assign(reg, Compute::Move(ty), &[value]);
    Ok(reg)
}
