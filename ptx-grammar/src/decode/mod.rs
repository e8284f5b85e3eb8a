//! Gives instructions their meaning, with one file for each family of them.
//!
//! A decoding function takes the modifiers and operands that it understands from a [`Decoder`],
//! and emits IR. Whatever it leaves is an error, so nothing can be ignored by accident.

mod address;
mod atomic;
mod bits;
mod carry;
mod cluster;
mod compare;
mod control;
mod convert;
mod copy;
mod fence;
mod float;
mod float_sequences;
mod hint;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod modifiers;
mod moves;
mod opcodes;
mod operands;
mod special;
mod stack;
mod surface;
mod sync;
mod tensor_map;
mod texture;
mod video;

use smallvec::SmallVec;
use warplift_ir::{Compute, Guard, Instruction, IntOp, Location, Op, Operand, Reg, Type};

use crate::body::Builder;
use crate::body::flow::Transfer;
use crate::error::{Error, Result, Span};
use crate::syntax::Node;
use crate::syntax::operand::{Arg, Written};

/// One instruction that is being decoded.
struct Decoder<'d, 'a> {
    body: &'d mut Builder<'a>,
    /// The opcode with all its modifiers.
    mnemonic: Span<'a>,
    /// The modifiers not yet taken.
    modifiers: SmallVec<[Span<'a>; 8]>,
    /// The operands not yet taken.
    args: &'d [Arg<'a>],
    guard: Option<Guard>,
    location: Location,
    /// The low halves of `.b128` registers that it gives a narrower value, of this type.
    half_written: Vec<(Reg, Type)>,
}

pub(crate) fn instruction<'a>(body: &mut Builder<'a>, node: &Node<'a>) -> Result<()> {
    let Written { guard, opcode, modifiers, args } = Written::read(node)?;
    let last = modifiers.last().unwrap_or(&opcode);
    let mnemonic = node.span().part(opcode.offset..last.offset + last.text.len());
    let location = body.locate(opcode.offset);
    let (args, half_written) = (&args[..], Vec::new());
    let mut cx = Decoder { body, mnemonic, modifiers, args, guard: None, location, half_written };
    if let Some(guard) = &guard {
        cx.guard = match cx.read(guard, Type::Pred)? {
            Operand::Reg(predicate) => Some(Guard { predicate, negated: false }),
            Operand::Not(predicate) => Some(Guard { predicate, negated: true }),
            _ => return Err(guard.span.invalid("a guard must be a predicate register")),
        };
    }
    opcodes::decode(&mut cx, opcode)?;
    cx.fill_high_halves();
    cx.no_more_modifiers()?;
    match cx.args.first() {
        Some(extra) => Err(extra.span.invalid(format!("{mnemonic} has too many operands"))),
        None => Ok(()),
    }
}

impl Decoder<'_, '_> {
    /// The instruction is wrong: it has or lacks what `complaint` says.
    fn invalid(&self, complaint: impl std::fmt::Display) -> Error {
        self.mnemonic.invalid(format!("{} {complaint}", self.mnemonic))
    }

    /// Takes what is left of an instruction that cannot run. Only its names are checked.
    fn refuse(&mut self) -> Result<()> {
        let mut registers = Vec::new();
        for arg in std::mem::take(&mut self.args) {
            self.collect_registers(arg, &mut registers)?;
        }
        self.modifiers.clear();
        let refusal = self.mnemonic.unsupported(format_args!("the instruction {}", self.mnemonic));
        self.emit(Op::Refused(refusal.message.into()), &[], &registers);
        Ok(())
    }

    fn emit(&mut self, op: Op, dests: &[Reg], sources: &[Operand]) {
        let (guard, location) = (self.guard, self.location);
        self.body.flow.push(Instruction {
            guard,
            op,
            dests: dests.into(),
            sources: sources.into(),
            location,
        });
    }

    fn transfer(&mut self, transfer: Transfer) {
        self.body.flow.transfer(transfer, self.guard, self.location);
    }

    fn assign(&mut self, dest: Reg, compute: Compute, sources: &[Operand]) {
        self.emit(Op::Compute(compute), &[dest], sources);
    }

    fn temporary(&mut self, ty: Type) -> Reg {
        self.body.names.temporary(ty)
    }

    /// Computes a step of a longer sequence into a new register of type `ty`.
    fn step(&mut self, ty: Type, compute: Compute, sources: &[Operand]) -> Operand {
        let result = self.temporary(ty);
        self.assign(result, compute, sources);
        Operand::Reg(result)
    }

    fn int_step(&mut self, op: IntOp, ty: Type, sources: &[Operand]) -> Operand {
        self.step(ty, Compute::Int(op, ty), sources)
    }

    /// Lets a sequence go on under its guard after it has written `dest`, which may be the guard.
    fn protect_guard(&mut self, dest: Reg) {
        if let Some(guard) = self.guard.take_if(|guard| guard.predicate == dest) {
            let predicate = self.temporary(Type::Pred);
            self.assign(predicate, Compute::Move(Type::Pred), &[Operand::Reg(dest)]);
            self.guard = Some(Guard { predicate, ..guard });
        }
    }

    /// Decodes the usual operands, `d, a, b...`, and emits `compute` on them.
    fn simple(&mut self, compute: Compute, dest: Type, sources: &[Type]) -> Result<()> {
        let dest = self.dest(dest)?;
        let sources = self.sources(sources)?;
        self.assign(dest, compute, &sources);
        Ok(())
    }
}
