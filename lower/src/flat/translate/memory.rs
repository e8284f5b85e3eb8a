//! Memory instructions, and conversions between state spaces.
//!
//! Every state space is a window of device memory, so a generic address is just a host address.

use warplift_ir::{
    Access, AtomicOp, Compute, Diagnostic, DiagnosticKind, Instruction, IntOp, MatrixOp, Operand,
    Relation, Slot, Space, Symbol, Type,
};

use super::Translator;
use crate::flat::builder::unsigned;
use crate::flat::layout::Home;
use crate::flat::params::Words;
use crate::flat::{Action, Preset, Source, Width};

impl Translator<'_> {
    pub(super) fn load(&mut self, access: Access, inst: &Instruction) -> Result<(), Diagnostic> {
        if let Some((words, offsets)) = self.fields(access, inst.sources[0]) {
            for (&dest, offset) in inst.dests.iter().zip(offsets) {
                let value = words.read(&mut self.b, offset, access.ty);
                self.assign(dest, value.ok_or_else(|| self.bad_field())?, access.ty);
            }
            return Ok(());
        }
        let (space, address) = self.address(access.space, inst.sources[0]);
        let access = Access { space, ..access };
        if access.is_indivisible_pair() {
            let sources =
                [address, Source::Constant(0, Width::Wide), Source::Constant(0, Width::Wide)];
            self.define(Action::Atomic(AtomicOp::Or, access), &inst.dests, access.ty, &sources);
        } else if let Some(whole) = as_one_element(access) {
            let [pair, low, high] =
                [Width::Wide, Width::Narrow, Width::Narrow].map(|it| self.b.registers.fresh(it));
            self.b.push(Action::Load(whole), &[pair], &[address]);
            self.b.push(Action::Compute(Compute::Unpack(Type::B64)), &[low, high], &[pair.into()]);
            self.assign(inst.dests[0], low.into(), access.ty);
            self.assign(inst.dests[1], high.into(), access.ty);
        } else {
            self.define(Action::Load(access), &inst.dests, access.ty, &[address]);
        }
        Ok(())
    }

    pub(super) fn store(
        &mut self,
        mut access: Access,
        inst: &Instruction,
    ) -> Result<(), Diagnostic> {
        let values = inst.sources[1..].iter().map(|&value| self.exact(value, access.ty));
        let mut sources: Vec<Source> = values.collect();
        if let Some((words, offsets)) = self.fields(access, inst.sources[0]) {
            return sources.into_iter().zip(offsets).try_for_each(|(value, offset)| {
                words.write(&mut self.b, offset, access.ty, value).ok_or_else(|| self.bad_field())
            });
        }
        let (space, address) = self.address(access.space, inst.sources[0]);
        if let Some(whole) = as_one_element(access) {
            let pair = self.b.compute(Compute::Pack(Type::B64), Width::Wide, &sources);
            (access, sources) = (whole, vec![pair.into()]);
        }
        sources.insert(0, address);
        let action = match (Access { space, ..access }) {
            access if access.is_indivisible_pair() => Action::Atomic(AtomicOp::Exch, access),
            access => Action::Store(access),
        };
        self.b.push(action, &[], &sources);
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        access: Access,
        inst: &Instruction,
    ) -> Result<(), Diagnostic> {
        if warplift_math::atomic_update(op, access.ty, Space::Global).is_none() {
            let message = "an atomic operation of this type is not supported";
            return Err(self.error(DiagnosticKind::Unsupported, message));
        }
        let (space, address) = self.address(access.space, inst.sources[0]);
        let mut sources = vec![address];
        for &value in &inst.sources[1..] {
            // One element's result may go to the register that holds the next one's operand.
            let value = self.exact(value, access.ty);
            sources.push(if inst.dests.len() > 1 { self.b.temporary(value) } else { value });
        }
        self.b.push(Action::Atomic(op, Access { space, ..access }), &self.dests(inst), &sources);
        Ok(())
    }

    pub(super) fn matrix(&mut self, mut op: MatrixOp, inst: &Instruction) {
        let mut sources = Vec::new();
        if let Some(space) = op.space_mut() {
            let address;
            (*space, address) = self.address(*space, inst.sources[0]);
            sources.push(address);
        }
        let rest = &inst.sources[sources.len()..];
        sources.extend(rest.iter().map(|&operand| self.source(operand, Type::B64)));
        self.b.push(Action::Matrix(op), &self.dests(inst), &sources);
    }

    /// `cvta`: adds or subtracts the generic address of a window.
    pub(super) fn rebase(&mut self, op: IntOp, space: Space, ty: Type, inst: &Instruction) {
        let space = self.actual_space(space, inst.sources[0]);
        if self.has_ranked_addresses && matches!(space, Space::Shared | Space::Cluster) {
            return self.rebase_in_cluster(op, ty, inst);
        }
        let mut address = self.exact(inst.sources[0], Type::U64);
        if !matches!(space, Space::Global | Space::Generic) {
            let base = self.b.registers.preset(Preset::WindowBase(space), Width::Wide);
            address = self.b.int(op, Type::U64, &[address, base.into()]);
        }
        let address = self.b.resize(address, Type::U64, unsigned(ty.bits()));
        self.assign(inst.dests[0], address, ty);
    }

    pub(super) fn is_space(&mut self, space: Space, inst: &Instruction) {
        let address = self.exact(inst.sources[0], Type::U64);
        let answer = if space == Space::Global {
            let [shared, local, constant] = [Space::Cluster, Space::Local, Space::Const]
                .map(|space| self.is_in(space, address));
            let private = self.b.int(IntOp::Or, Type::Pred, &[shared, local]);
            let other = self.b.int(IntOp::Or, Type::Pred, &[private, constant]);
            self.b.int(IntOp::Not, Type::Pred, &[other])
        } else {
            self.is_in(space, address)
        };
        self.b.copy(self.reg(inst.dests[0]), answer);
    }

    fn is_in(&mut self, space: Space, address: Source) -> Source {
        let base = self.b.registers.preset(Preset::WindowBase(space), Width::Wide);
        let size = self.b.registers.preset(Preset::WindowSize(space), Width::Wide);
        let offset = self.b.int(IntOp::Sub, Type::U64, &[address, base.into()]);
        self.b.compare(Relation::Lt, Type::U64, offset, size.into()).into()
    }

    /// The space that an instruction really touches, and its address at that space's width.
    pub(super) fn address(&mut self, space: Space, base: Operand) -> (Space, Source) {
        let space = self.actual_space(space, base);
        let ty =
            if matches!(space, Space::Global | Space::Generic) { Type::U64 } else { Type::U32 };
        let address = self.exact(base, ty);
        match space {
            Space::Shared => (space, self.apply_rank(IntOp::Sub, address, ty)),
            Space::Cluster => (Space::Generic, self.cluster_to_generic(address)),
            _ => (space, address),
        }
    }

    /// A function's parameter moves to local memory when its address is taken.
    fn actual_space(&self, space: Space, base: Operand) -> Space {
        let has_moved = |slot: &Slot| match *slot {
            Slot::Variable(id) => self.space_of(Symbol::Variable(id)) == Space::Local,
            Slot::Reg(_) => false,
        };
        let mut variables = self.body.params.iter().chain(&self.body.results);
        match (space, base) {
            (Space::Param | Space::Generic, Operand::Address(symbol, _)) => self.space_of(symbol),
            (Space::Param, _) if variables.any(has_moved) => Space::Local,
            _ => space,
        }
    }

    /// If an access is to a variable held in registers: those, and the offset of each element.
    fn fields(
        &mut self,
        access: Access,
        base: Operand,
    ) -> Option<(Words, impl Iterator<Item = i64> + use<>)> {
        let Operand::Address(Symbol::Variable(variable), offset) = base else { return None };
        let first = offset.wrapping_add(access.offset);
        let offsets = (0..).map(move |n| first.wrapping_add(n * i64::from(access.ty.bytes())));
        (self.layout.homes[variable.index()] == Home::Registers)
            .then(|| (self.words_of(variable), offsets))
    }

    fn bad_field(&self) -> Diagnostic {
        self.error(DiagnosticKind::Invalid, "the access is misaligned or outside its parameter")
    }
}

/// An ordered access to two words, as one of 64 bits: single-pass scans rely on its being whole.
fn as_one_element(access: Access) -> Option<Access> {
    let is_pair = access.ordering.is_strong() && access.ty.bits() == 32 && access.count == 2;
    is_pair.then_some(Access { ty: Type::B64, count: 1, ..access })
}
