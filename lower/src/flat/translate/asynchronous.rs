//! Asynchronous copies.

use warplift_ir::{CopyOp, Instruction, Space, Type};

use super::Translator;
use crate::flat::Action;

impl Translator<'_> {
    pub(super) fn copy(&mut self, op: CopyOp, inst: &Instruction) {
        if !matches!(op, CopyOp::Small { .. }) {
            return self.plain(Action::Copy(op), inst);
        }
        let (_, to) = self.address(Space::Shared, inst.sources[0]);
        let (_, from) = self.address(Space::Global, inst.sources[1]);
        let bytes = self.source(inst.sources[2], Type::U32);
        self.b.push(Action::Copy(op), &[], &[to, from, bytes]);
    }
}
