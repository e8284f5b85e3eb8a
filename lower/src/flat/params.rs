//! Keeps the arguments and results of calls in registers.
//!
//! A `.param` variable becomes a row of words that depends only on its size, so a caller and a
//! callee agree on it however each of them reads or writes the bytes.

use warplift_ir::{Compute, IntOp, Reg, Type, Variable};

use super::builder::{Builder, Registers, narrow, unsigned};
use super::{Action, Source, Width};

/// The size of what a call passes for a parameter. A variadic one has no size, and gets an address.
pub(super) fn passed_bytes(param: &Variable) -> u64 {
    if param.size == 0 { 8 } else { param.size }
}

#[derive(Clone)]
pub(super) struct Words {
    pub regs: Vec<Reg>,
    ty: Type,
}

impl Words {
    pub fn widths(bytes: u64) -> impl Iterator<Item = Width> {
        // A pointer stays whole, so that it can stay affine.
        let (width, count) =
            if bytes == 8 { (Width::Wide, 1) } else { (Width::Narrow, bytes.div_ceil(4)) };
        (0..count).map(move |_| width)
    }

    pub fn new(bytes: u64, registers: &mut Registers) -> Words {
        let regs = Words::widths(bytes).map(|width| registers.fresh(width)).collect();
        Words { regs, ty: if bytes == 8 { Type::U64 } else { Type::U32 } }
    }

    /// Each word with its byte offset.
    pub fn offsets(&self) -> impl Iterator<Item = (Reg, i64)> {
        self.regs.iter().copied().zip((0..).step_by(self.ty.bytes() as usize))
    }

    /// The words that hold a field and its bit position in the first, if it is aligned and inside.
    fn locate(&self, offset: i64, ty: Type) -> Option<(&[Reg], u64)> {
        let offset = usize::try_from(offset).ok().filter(|at| at % ty.bytes() as usize == 0)?;
        let (word, bytes) = (self.ty.bytes() as usize, ty.bytes() as usize);
        let words = self.regs.get(offset / word..(offset + bytes).div_ceil(word))?;
        Some((words, (offset % word * 8) as u64))
    }

    pub fn read(&self, b: &mut Builder<'_>, offset: i64, ty: Type) -> Option<Source> {
        Some(match self.locate(offset, ty)? {
            (&[low, high], _) => {
                b.compute(Compute::Pack(Type::B64), Width::Wide, &[low.into(), high.into()]).into()
            }
            (words, 0) => b.resize(words[0].into(), self.ty, unsigned(ty.bits())),
            (words, shift) => {
                let shifted = b.int(IntOp::Shr, self.ty, &[words[0].into(), narrow(shift)]);
                b.resize(shifted, self.ty, unsigned(ty.bits()))
            }
        })
    }

    pub fn write(&self, b: &mut Builder<'_>, offset: i64, ty: Type, value: Source) -> Option<()> {
        match self.locate(offset, ty)? {
            (words @ [_, _], _) => {
                b.push(Action::Compute(Compute::Unpack(Type::B64)), words, &[value]);
            }
            (words, _) if ty.bits() == self.ty.bits() => b.copy(words[0], value),
            (words, shift) => {
                let others = !(ty.mask() << shift) & self.ty.mask();
                let others = Source::Constant(others, Width::of(self.ty));
                let kept = b.int(IntOp::And, self.ty, &[words[0].into(), others]);
                let value = b.resize(value, unsigned(ty.bits()), self.ty);
                let field = b.int(IntOp::Shl, self.ty, &[value, narrow(shift)]);
                let word = b.int(IntOp::Or, self.ty, &[kept, field]);
                b.copy(words[0], word);
            }
        }
        Some(())
    }
}
