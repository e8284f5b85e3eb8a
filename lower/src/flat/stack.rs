//! A thread's stack, which grows upwards from the end of its fixed local memory.
//!
//! It holds the frames of recursive functions, the registers that their calls save, and what
//! `alloca` gives. A program that spoils it harms only its thread: local accesses are checked.

use warplift_ir::{IntOp, Reg, Relation, Type};

use super::builder::{Builder, Registers, narrow};
use super::{End, MemoryLayout, Source, Width};
use crate::FaultKind;

/// More than any stack holds, and little enough for sums to fit 32 bits.
const TOO_MUCH: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub(super) struct Stack {
    /// The first free address. All functions share this register.
    pub top: Reg,
    end: u64,
    align: u64,
}

impl Stack {
    pub fn new(memory: &MemoryLayout, registers: &mut Registers) -> Stack {
        let top = registers.fresh(Width::Narrow);
        Stack { top, end: memory.thread_bytes.into(), align: memory.stack_align }
    }

    /// What `bytes` take on the stack.
    pub fn padded(self, bytes: u64) -> u64 {
        bytes.min(TOO_MUCH).next_multiple_of(self.align)
    }

    /// Reserves a padded size, or faults, and returns its address.
    pub fn push(self, b: &mut Builder<'_>, bytes: u64) -> Source {
        let base = b.temporary(self.top.into());
        self.grow(b, base, narrow(bytes));
        base
    }

    /// Undoes a [`push`](Self::push), and returns the same address.
    pub fn pop(self, b: &mut Builder<'_>, bytes: u64) -> Source {
        let base = b.int(IntOp::Sub, Type::U32, &[self.top.into(), narrow(bytes)]);
        b.copy(self.top, base);
        base
    }

    /// Reserves a 64-bit number of bytes, or faults, and returns their address.
    pub fn allocate(self, b: &mut Builder<'_>, bytes: Source, align: u64) -> Source {
        let bytes = b.int(IntOp::Min, Type::U64, &[bytes, Source::Constant(TOO_MUCH, Width::Wide)]);
        let bytes = b.resize(bytes, Type::U64, Type::U32);
        let (base, bytes) = (round_up(b, self.top.into(), align), round_up(b, bytes, self.align));
        self.grow(b, base, bytes);
        base
    }

    fn grow(self, b: &mut Builder<'_>, base: Source, bytes: Source) {
        let top = b.int(IntOp::Add, Type::U32, &[base, bytes]);
        b.copy(self.top, top);
        let overflows = b.compare(Relation::Gt, Type::U32, top, narrow(self.end));
        let fault = b.new_block();
        b.blocks[fault.index()].end = End::Fault(FaultKind::StackOverflow, b.location);
        b.branch_off(overflows, fault);
    }
}

fn round_up(b: &mut Builder<'_>, value: Source, align: u64) -> Source {
    let raised = b.int(IntOp::Add, Type::U32, &[value, narrow(align - 1)]);
    b.int(IntOp::And, Type::U32, &[raised, narrow(!(align - 1))])
}
