//! Operands and arithmetic: symbols, special registers and registers wider than their type.

use smallvec::SmallVec;
use warplift_ir::{
    Axis, Compute, Diagnostic, DiagnosticKind, Instruction, IntOp, Operand, ProductPart, Reg,
    Relation, Space, Special, Symbol, Type,
};

use super::Translator;
use crate::flat::builder::{narrow, unsigned};
use crate::flat::layout::Home;
use crate::flat::{Action, Preset, Source, Width};
use crate::{codegen, function_address};

impl Translator<'_> {
    pub(super) fn reg(&self, reg: Reg) -> Reg {
        self.regs[reg.index()]
    }

    pub(super) fn dests(&self, instruction: &Instruction) -> SmallVec<[Reg; 4]> {
        instruction.dests.iter().map(|&dest| self.reg(dest)).collect()
    }

    fn declared(&self, reg: Reg) -> Type {
        unsigned(self.body.registers[reg.index()].ty.bits())
    }

    /// An operand as it stands. One that is not a register is given the type `ty`.
    pub(super) fn source(&mut self, operand: Operand, ty: Type) -> Source {
        match operand {
            Operand::Reg(reg) => self.reg(reg).into(),
            Operand::Not(reg) => self.b.int(IntOp::Not, Type::Pred, &[self.reg(reg).into()]),
            Operand::Immediate(bits) => Source::Constant(bits, Width::of(ty)),
            Operand::Special(special) => self.special(special, unsigned(ty.bits())),
            Operand::Address(symbol, offset) => {
                self.address_of(symbol, offset, unsigned(ty.bits()))
            }
        }
    }

    /// An operand truncated or zero-extended to the width of `ty`.
    pub(super) fn exact(&mut self, operand: Operand, ty: Type) -> Source {
        let source = self.source(operand, ty);
        match operand {
            Operand::Reg(reg) => self.b.resize(source, self.declared(reg), unsigned(ty.bits())),
            _ => source,
        }
    }

    /// Extends a value of type `ty` into a register of the body that may be wider.
    pub(super) fn assign(&mut self, dest: Reg, value: Source, ty: Type) {
        let from = if ty.is_signed() { ty } else { unsigned(ty.bits()) };
        let value = self.b.resize(value, from, self.declared(dest));
        self.b.copy(self.reg(dest), value);
    }

    /// Appends an instruction whose results have type `ty`, and extends them where needed.
    pub(super) fn define(&mut self, action: Action, dests: &[Reg], ty: Type, sources: &[Source]) {
        let fits = |dest: &Reg| {
            let declared = self.declared(*dest);
            declared.bits() == ty.bits() || (!ty.is_signed() && declared.bits() <= 32)
        };
        if dests.iter().all(fits) {
            let dests: SmallVec<[Reg; 4]> = dests.iter().map(|&dest| self.reg(dest)).collect();
            return self.b.push(action, &dests, sources);
        }
        let results: Vec<Reg> =
            dests.iter().map(|_| self.b.registers.fresh(Width::of(ty))).collect();
        self.b.push(action, &results, sources);
        for (&dest, result) in dests.iter().zip(results) {
            self.assign(dest, result.into(), ty);
        }
    }

    fn special(&mut self, special: Special, ty: Type) -> Source {
        match special {
            Special::ClusterId(axis) => {
                let sources = [Special::Ctaid(axis), Special::ClusterNctaid(axis)]
                    .map(|special| self.read_special(special, Type::U32));
                let id = self.b.int(IntOp::Div, Type::U32, &sources);
                self.b.resize(id, Type::U32, ty)
            }
            // Blocks go round the multiprocessors, for programs that share out work by this.
            Special::SmId => {
                let mut number = narrow(0);
                for axis in [Axis::Z, Axis::Y, Axis::X] {
                    let [size, place] = [Special::Nctaid(axis), Special::Ctaid(axis)]
                        .map(|special| self.read_special(special, Type::U32));
                    let mad = IntOp::Mad(ProductPart::Low);
                    number = self.b.int(mad, Type::U32, &[number, size, place]);
                }
                let count = self.read_special(Special::NSmId, Type::U32);
                let id = self.b.int(IntOp::Rem, Type::U32, &[number, count]);
                self.b.resize(id, Type::U32, ty)
            }
            Special::IsExplicitCluster => {
                let flag = self.read_special(special, Type::U32);
                self.b.compare(Relation::Ne, Type::U32, flag, narrow(0)).into()
            }
            // Cooperative groups use this as an address.
            Special::ReservedSmemOffset(_) => {
                let offset = self.read_special(special, ty);
                self.apply_rank(IntOp::Add, offset, ty)
            }
            _ => self.read_special(special, ty),
        }
    }

    fn read_special(&mut self, special: Special, ty: Type) -> Source {
        let is_wide = matches!(special, Special::GridId | Special::Clock64 | Special::GlobalTimer);
        let natural = if is_wide { Type::U64 } else { Type::U32 };
        let reg = if special.is_timer() {
            let reg = self.b.registers.fresh(Width::of(natural));
            self.b.push(Action::Timer(special), &[reg], &[]);
            reg
        } else {
            self.b.registers.preset(Preset::Special(special), Width::of(natural))
        };
        self.b.resize(reg.into(), natural, ty)
    }

    /// The space in which a symbol's address is given.
    pub(super) fn space_of(&self, symbol: Symbol) -> Space {
        match symbol {
            Symbol::Global(id) => self.image.program.module().globals[id.index()].variable.space,
            Symbol::Variable(id) => match self.layout.homes[id.index()] {
                Home::Fixed(space, _) => space,
                Home::Stack(_) | Home::Passed => Space::Local,
                Home::Registers => Space::Param,
            },
            Symbol::Function(_) => Space::Global,
        }
    }

    pub(super) fn address_of(&mut self, symbol: Symbol, offset: i64, ty: Type) -> Source {
        let address = match symbol {
            Symbol::Global(id) => self.memory.globals[&id],
            Symbol::Function(id) => function_address(&self.image.constant_bank, id),
            Symbol::Variable(id) => match self.layout.homes[id.index()] {
                Home::Fixed(_, address) => address,
                Home::Stack(at) => {
                    let sources = [self.frame.into(), narrow(at.wrapping_add_signed(offset))];
                    let address = self.b.int(IntOp::Add, Type::U32, &sources);
                    return self.b.resize(address, Type::U32, ty);
                }
                Home::Passed => {
                    let offset = Source::Constant(offset.cast_unsigned(), Width::Wide);
                    let sources = [self.words_of(id).regs[0].into(), offset];
                    let address = self.b.int(IntOp::Add, Type::U64, &sources);
                    return self.b.resize(address, Type::U64, ty);
                }
                // No access through this is valid.
                Home::Registers => u64::MAX / 2,
            },
        };
        let address =
            Source::Constant(address.wrapping_add_signed(offset) & ty.mask(), Width::of(ty));
        match self.space_of(symbol) {
            Space::Shared => self.apply_rank(IntOp::Add, address, ty),
            _ => address,
        }
    }

    pub(super) fn compute(
        &mut self,
        op: Compute,
        instruction: &Instruction,
    ) -> Result<(), Diagnostic> {
        if !codegen::is_inline(&op) && warplift_math::function(&op).is_none() {
            let message = "this form of the instruction is not supported";
            return Err(self.error(DiagnosticKind::Unsupported, message));
        }
        let operands = instruction.sources.iter().copied();
        if let Compute::Convert(conversion) = op {
            let sources: SmallVec<[Source; 3]> =
                operands.map(|operand| self.exact(operand, conversion.from)).collect();
            self.define(Action::Compute(op), &instruction.dests, conversion.to, &sources);
        } else {
            let count = instruction.sources.len();
            let sources: SmallVec<[Source; 3]> = operands
                .enumerate()
                .map(|(index, operand)| self.source(operand, source_type(op, index, count)))
                .collect();
            self.b.push(Action::Compute(op), &self.dests(instruction), &sources);
        }
        Ok(())
    }
}

/// The type of source `index` of `count`.
fn source_type(op: Compute, index: usize, count: usize) -> Type {
    match (op, index) {
        (Compute::Select(_) | Compute::Int(IntOp::AddWithCarry, _), 2) => Type::Pred,
        (Compute::Int(IntOp::Shl | IntOp::Shr | IntOp::Extract, _), 1..)
        | (Compute::Int(IntOp::Insert, _), 2..) => Type::U32,
        (Compute::Int(IntOp::Mad(ProductPart::Wide), ty), 2) => ty.doubled().unwrap_or(ty),
        (Compute::Pack(ty), _) => unsigned(ty.bits() / count as u32),
        (Compute::Move(ty) | Compute::Unpack(ty) | Compute::Select(ty), _)
        | (Compute::Int(_, ty) | Compute::Classify(_, ty), _) => ty,
        (Compute::Compare(comparison), _) => comparison.ty,
        (Compute::Float(_, mode), _) => mode.ty,
        (Compute::Convert(conversion), _) => conversion.from,
    }
}
