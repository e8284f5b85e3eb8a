//! Recognises an address that is one pointer plus a multiple of a 32-bit index.
//!
//! Nearly every gather has such an address. Its helper takes the pointer and the index, which
//! spares the 64-bit vector arithmetic and halves what it must check.

use warplift_ir::{Clamp, Compute, IntOp, ProductPart, Type};

use super::plan::{Planned, ValueId};

/// A 64-bit value that is `base + scale * index`.
#[derive(Clone, Copy)]
pub(super) struct Indexed {
    /// A uniform value, or `None` for zero.
    pub base: Option<ValueId>,
    pub index: ValueId,
    pub is_signed: bool,
    pub scale: u16,
}

impl Indexed {
    /// The form of an instruction's result, if it has this one.
    pub fn of_result(op: Compute, sources: &[ValueId], values: &[Planned]) -> Option<Indexed> {
        let form = |source: usize| values[sources[source]].indexed;
        let constant = |source: usize| values[sources[source]].shape.as_constant();
        let widened = |ty: Type| {
            let (index, is_signed) = (sources[0], ty.is_signed());
            let is_word = ty.is_integer() && ty.bits() == 32;
            is_word.then_some(Indexed { base: None, index, is_signed, scale: 1 })
        };
        let added = |form: Indexed, source: usize| {
            let fits = form.base.is_none() && values[sources[source]].shape.is_uniform();
            fits.then_some(Indexed { base: Some(sources[source]), ..form })
        };
        match op {
            Compute::Move(_) => form(0),
            Compute::Convert(c) if c.to.is_integer() && c.to.bits() == 64 => {
                widened(c.from).filter(|_| c.clamp == Clamp::None)
            }
            Compute::Int(IntOp::Mul(ProductPart::Wide), ty) => widened(ty)?.times(constant(1)?),
            Compute::Int(IntOp::Mad(ProductPart::Wide), ty) => {
                added(widened(ty)?.times(constant(1)?)?, 2)
            }
            Compute::Int(IntOp::Mul(ProductPart::Low), _) => form(0)?.times(constant(1)?),
            Compute::Int(IntOp::Shl, _) => form(0)?.times(1u64.unbounded_shl(constant(1)? as u32)),
            Compute::Int(IntOp::Add, _) => (0..2).find_map(|side| added(form(side)?, 1 - side)),
            _ => None,
        }
    }

    fn times(self, factor: u64) -> Option<Indexed> {
        let scale = self.scale.checked_mul(factor.try_into().ok()?)?;
        (self.base.is_none() && scale != 0).then_some(Indexed { scale, ..self })
    }
}
