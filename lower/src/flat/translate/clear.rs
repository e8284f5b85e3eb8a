//! `st.bulk`, as a loop of ordinary stores, each of which checks its address.

use warplift_ir::{Access, Instruction, IntOp, Relation, Type};

use super::Translator;
use crate::flat::builder::{narrow, unsigned};
use crate::flat::{Action, End, Source, Width};

impl Translator<'_> {
    pub(super) fn clear(&mut self, word: Access, inst: &Instruction) {
        let (space, start) = self.address(word.space, inst.sources[0]);
        let size = self.exact(inst.sources[1], Type::U32);
        let width = self.b.registers.width(start);
        let done = self.b.registers.fresh(Width::Narrow);
        self.b.copy(done, narrow(0));

        let (head, after) = (self.b.new_block(), self.b.new_block());
        self.b.end(End::Jump(head));
        self.b.current = head;
        let is_done = self.b.compare(Relation::Ge, Type::U32, done.into(), size);
        self.b.branch_off(is_done, after);

        let address_type = unsigned(width.ty().bits());
        let offset = self.b.resize(done.into(), Type::U32, address_type);
        let address = self.b.int(IntOp::Add, address_type, &[start, offset]);
        let zero = Source::Constant(0, Width::Wide);
        self.b.push(Action::Store(Access { space, ..word }), &[], &[address, zero]);
        let next = self.b.int(IntOp::Add, Type::U32, &[done.into(), narrow(word.bytes().into())]);
        self.b.copy(done, next);
        self.b.end(End::Jump(head));
        self.b.current = after;
    }
}
