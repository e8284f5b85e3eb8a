//! Vector and `.b128` registers as arguments and results. Each passes through a `.param` variable.

use smallvec::{SmallVec, smallvec};
use warplift_ir::{
    Access, Guard, Instruction, Location, Op, Operand, Ordering, Reg, Space, Symbol, Type,
    VariableId,
};

/// A vector's consecutive registers, and the variable that stands for them.
#[derive(Clone, Copy)]
pub(crate) struct Staged {
    pub first: Reg,
    pub ty: Type,
    pub lanes: u32,
    pub variable: VariableId,
}

impl Staged {
    /// Copies the variable to the registers.
    pub fn load(self, guard: Option<Guard>, location: Location) -> Instruction {
        let (dests, sources) = (self.registers().collect(), smallvec![self.address()]);
        Instruction { guard, op: Op::Load(self.access()), dests, sources, location }
    }

    /// Copies the registers to the variable.
    pub fn store(self, guard: Option<Guard>, location: Location) -> Instruction {
        let values = self.registers().map(Operand::Reg);
        let (dests, sources) =
            (SmallVec::new(), [self.address()].into_iter().chain(values).collect());
        Instruction { guard, op: Op::Store(self.access()), dests, sources, location }
    }

    fn registers(self) -> impl Iterator<Item = Reg> {
        (self.first.0..self.first.0 + self.lanes).map(Reg)
    }

    fn address(self) -> Operand {
        Operand::Address(Symbol::Variable(self.variable), 0)
    }

    fn access(self) -> Access {
        let (ty, count) = (self.ty, self.lanes as u8);
        Access { space: Space::Param, ty, count, offset: 0, ordering: Ordering::Weak }
    }
}
