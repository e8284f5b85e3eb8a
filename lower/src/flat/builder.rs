//! Appends flat code, with shorthands for the sequences that the passes make up.

use warplift_ir::{
    Access, BlockId, Clamp, Comparison, Compute, Conversion, IntOp, Location, Ordering, Reg,
    Relation, Rounding, Space, Type,
};

use super::{Action, Block, End, Inst, Preset, Source, Width};

/// The registers of a kernel and all its callees.
#[derive(Default)]
pub(super) struct Registers {
    pub widths: Vec<Width>,
    pub presets: Vec<(Reg, Preset)>,
}

impl Registers {
    pub fn fresh(&mut self, width: Width) -> Reg {
        self.widths.push(width);
        Reg::new(self.widths.len() - 1)
    }

    pub fn preset(&mut self, preset: Preset, width: Width) -> Reg {
        if let Some(&(reg, _)) = self.presets.iter().find(|(_, known)| *known == preset) {
            return reg;
        }
        let reg = self.fresh(width);
        self.presets.push((reg, preset));
        reg
    }

    pub fn width(&self, source: Source) -> Width {
        match source {
            Source::Reg(reg) => self.widths[reg.index()],
            Source::Constant(_, width) => width,
        }
    }
}

pub(super) struct Builder<'a> {
    pub registers: &'a mut Registers,
    pub blocks: Vec<Block>,
    pub current: BlockId,
    pub location: Location,
}

impl<'a> Builder<'a> {
    pub fn new(registers: &'a mut Registers) -> Self {
        let blocks = vec![Block::new(Vec::new(), End::Exit)];
        Builder { registers, blocks, current: BlockId(0), location: Location::default() }
    }

    pub fn new_block(&mut self) -> BlockId {
        self.blocks.push(Block::new(Vec::new(), End::Exit));
        BlockId::new(self.blocks.len() - 1)
    }

    pub fn end(&mut self, end: End) {
        self.blocks[self.current.index()].end = end;
    }

    /// Sends the lanes for which `predicate` holds to `taken`, and goes on with the others.
    pub fn branch_off(&mut self, predicate: Reg, taken: BlockId) {
        let otherwise = self.new_block();
        self.end(End::Branch { predicate, taken, otherwise });
        self.current = otherwise;
    }

    /// Ends the block with a binary search for `targets[index - first]`.
    pub fn switch(&mut self, index: Source, first: usize, targets: &[BlockId]) {
        if let [only] = targets {
            return self.end(End::Jump(*only));
        }
        let (low, high) = targets.split_at(targets.len() / 2);
        let middle = first + low.len();
        let is_high = self.compare(Relation::Ge, Type::U32, index, narrow(middle as u64));
        let high_block = self.new_block();
        self.branch_off(is_high, high_block);
        self.switch(index, first, low);
        self.current = high_block;
        self.switch(index, middle, high);
    }

    pub fn push(&mut self, action: Action, dests: &[Reg], sources: &[Source]) {
        let location = self.location;
        let inst = Inst { action, dests: dests.into(), sources: sources.into(), location };
        self.blocks[self.current.index()].insts.push(inst);
    }

    pub fn copy(&mut self, dest: Reg, source: Source) {
        let ty = self.registers.width(dest.into()).ty();
        self.push(Action::Compute(Compute::Move(ty)), &[dest], &[source]);
    }

    pub fn temporary(&mut self, source: Source) -> Source {
        let dest = self.registers.fresh(self.registers.width(source));
        self.copy(dest, source);
        dest.into()
    }

    pub fn compute(&mut self, op: Compute, width: Width, sources: &[Source]) -> Reg {
        let dest = self.registers.fresh(width);
        self.push(Action::Compute(op), &[dest], sources);
        dest
    }

    pub fn int(&mut self, op: IntOp, ty: Type, sources: &[Source]) -> Source {
        self.compute(Compute::Int(op, ty), Width::of(ty), sources).into()
    }

    pub fn compare(&mut self, relation: Relation, ty: Type, a: Source, b: Source) -> Reg {
        let comparison = Comparison { relation, ty, flushes: false };
        self.compute(Compute::Compare(comparison), Width::Bit, &[a, b])
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, value: Source, from: Type, to: Type) -> Source {
        if let Source::Constant(bits, _) = value {
            return Source::Constant(from.extend(bits) & to.mask(), Width::of(to));
        }
        let widens_for_free =
            !from.is_signed() && from.bits() < to.bits() && Width::of(from) == Width::of(to);
        if from.bits() == to.bits() || widens_for_free {
            return value;
        }
        let conversion = Conversion {
            to,
            from,
            rounding: Rounding::Nearest,
            to_whole: false,
            flushes: false,
            clamp: Clamp::None,
            stays_finite: false,
        };
        self.compute(Compute::Convert(conversion), Width::of(to), &[value]).into()
    }

    /// Stores a whole register in local memory.
    pub fn spill(&mut self, value: Reg, address: Source, offset: i64) {
        let value = match self.registers.width(value.into()) {
            Width::Bit => {
                let sources = [narrow(1), narrow(0), value.into()];
                self.compute(Compute::Select(Type::B32), Width::Narrow, &sources)
            }
            Width::Narrow | Width::Wide => value,
        };
        let access = local_access(self.registers.width(value.into()), offset);
        self.push(Action::Store(access), &[], &[address, value.into()]);
    }

    /// Loads what [`spill`](Self::spill) stored.
    pub fn reload(&mut self, dest: Reg, address: Source, offset: i64) {
        match self.registers.width(dest.into()) {
            Width::Bit => {
                let word = self.registers.fresh(Width::Narrow);
                self.reload(word, address, offset);
                let is_set = self.compare(Relation::Ne, Type::B32, word.into(), narrow(0));
                self.copy(dest, is_set.into());
            }
            width => self.push(Action::Load(local_access(width, offset)), &[dest], &[address]),
        }
    }
}

fn local_access(width: Width, offset: i64) -> Access {
    Access { space: Space::Local, ty: width.ty(), count: 1, offset, ordering: Ordering::Weak }
}

/// A 32-bit constant.
pub(super) fn narrow(bits: u64) -> Source {
    Source::Constant(bits & Type::B32.mask(), Width::Narrow)
}

/// The unsigned integer type of a width in bits.
pub(super) fn unsigned(bits: u32) -> Type {
    match bits {
        8 => Type::U8,
        16 => Type::U16,
        32 => Type::U32,
        _ => Type::U64,
    }
}
