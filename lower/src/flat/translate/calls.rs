//! Calls, the passing of arguments and results, and the stack.

use warplift_ir::{
    Call, Callee, Diagnostic, DiagnosticKind, FunctionId, Instruction, Reg, Relation, Slot,
    StackOp, Symbol, Type, Variable, VariableId,
};

use super::{CallSite, Translator};
use crate::flat::layout::Home;
use crate::flat::params::{Words, passed_bytes};
use crate::flat::{Action, End, Source, Width};
use crate::{FaultKind, SystemCall};

impl Translator<'_> {
    pub(super) fn words_of(&mut self, variable: VariableId) -> Words {
        let bytes = passed_bytes(&self.body.variables[variable.index()]);
        self.words.entry(variable).or_insert_with(|| Words::new(bytes, self.b.registers)).clone()
    }

    fn slot_regs(&mut self, slots: &[Slot]) -> Vec<Reg> {
        let regs = |&slot| match slot {
            Slot::Reg(reg) => vec![self.reg(reg)],
            Slot::Variable(variable) => self.words_of(variable).regs,
        };
        slots.iter().flat_map(regs).collect()
    }

    /// The words of those slots that live in local memory, each with its base address and offset.
    fn words_in_memory(&mut self, slots: &[Slot]) -> Vec<(Reg, Source, i64)> {
        let mut found = Vec::new();
        for &slot in slots {
            if let Slot::Variable(variable) = slot
                && !matches!(self.layout.homes[variable.index()], Home::Registers | Home::Passed)
            {
                let base = self.address_of(Symbol::Variable(variable), 0, Type::U32);
                found.extend(self.words_of(variable).offsets().map(|(reg, at)| (reg, base, at)));
            }
        }
        found
    }

    /// The registers in which `slots` arrive, having moved any that live in memory there.
    fn receive(&mut self, slots: &[Slot]) -> Vec<Reg> {
        for (reg, base, offset) in self.words_in_memory(slots) {
            self.b.spill(reg, base, offset);
        }
        self.slot_regs(slots)
    }

    /// The registers in which `slots` leave, having fetched any that live in memory.
    fn send(&mut self, slots: &[Slot]) -> Vec<Reg> {
        for (reg, base, offset) in self.words_in_memory(slots) {
            self.b.reload(reg, base, offset);
        }
        self.slot_regs(slots)
    }

    pub(super) fn receive_params(&mut self) -> Vec<Reg> {
        self.receive(&self.body.params)
    }

    pub(super) fn collect_results(&mut self) -> Vec<Reg> {
        self.send(&self.body.results)
    }

    pub(super) fn call(&mut self, call: &Call, inst: &Instruction) -> Result<(), Diagnostic> {
        let (args, results) = (self.send(&call.args), self.slot_regs(&call.results));
        let targets = self.graph.targets(&*self.image.program, self.body, call);
        match call.callee {
            Callee::Direct(id) if targets.is_empty() => self.system_call(id, &args, &results)?,
            Callee::Direct(id) => self.call_function(id, &args, &results)?,
            Callee::Indirect => {
                let pointer = self.exact(inst.sources[0], Type::U64);
                let after = self.b.new_block();
                for id in targets {
                    let address = self.address_of(Symbol::Function(id), 0, Type::U64);
                    let differs = self.b.compare(Relation::Ne, Type::U64, pointer, address);
                    let next_test = self.b.new_block();
                    self.b.branch_off(differs, next_test);
                    self.call_function(id, &args, &results)?;
                    self.b.end(End::Jump(after));
                    self.b.current = next_test;
                }
                self.b.end(End::Fault(FaultKind::InvalidPc, inst.location));
                self.b.current = after;
            }
        }
        self.receive(&call.results);
        Ok(())
    }

    fn call_function(
        &mut self,
        id: FunctionId,
        args: &[Reg],
        results: &[Reg],
    ) -> Result<(), Diagnostic> {
        let function = &self.image.program.module().functions[id.index()];
        let fit = |regs: &[Reg], declared: &[Variable]| {
            self.widths(regs).eq(declared.iter().map(passed_bytes).flat_map(Words::widths))
        };
        if !fit(args, &function.params) || !fit(results, &function.results) {
            let message = format!("the call does not match the signature of `{}`", function.name);
            return Err(self.error(DiagnosticKind::Unsupported, message));
        }
        let (block, next) = (self.b.current, self.b.new_block());
        self.b.end(End::Jump(next));
        self.b.current = next;
        let (callee, location) = (self.graph.position(id), self.b.location);
        let (args, results) = (args.to_vec(), results.to_vec());
        self.calls.push(CallSite { block, next, callee, args, results, location });
        Ok(())
    }

    fn system_call(
        &mut self,
        id: FunctionId,
        args: &[Reg],
        results: &[Reg],
    ) -> Result<(), Diagnostic> {
        let name = &self.image.program.module().functions[id.index()].name;
        let fits = |call: &SystemCall| call.arguments() == args.len() && results.len() <= 1;
        let Some(call) = SystemCall::named(name).filter(fits) else {
            let message = format!(
                "nothing that is linked defines `{name}`, and warplift does not supply it with \
                 these parameters; docs/ptx.md lists the functions that it does"
            );
            return Err(self.error(DiagnosticKind::Unsupported, message));
        };
        let args: Vec<Source> = args.iter().map(|&arg| arg.into()).collect();
        self.b.push(Action::System(call), results, &args);
        Ok(())
    }

    pub(super) fn use_stack(&mut self, op: StackOp, ty: Type, inst: &Instruction) {
        let address = match op {
            StackOp::Allocate { align } => {
                let bytes = self.exact(inst.sources[0], Type::U64);
                self.stack.allocate(&mut self.b, bytes, align.into())
            }
            StackOp::Save => self.stack.top.into(),
            StackOp::Restore => {
                let top = self.exact(inst.sources[0], Type::U32);
                return self.b.copy(self.stack.top, top);
            }
        };
        let address = self.b.resize(address, Type::U32, ty);
        self.assign(inst.dests[0], address, ty);
    }

    fn widths(&self, regs: &[Reg]) -> impl Iterator<Item = Width> {
        regs.iter().map(|&reg| self.b.registers.width(reg.into()))
    }
}
