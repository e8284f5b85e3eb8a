//! `mov`, with its packing, unpacking and vector forms.

use smallvec::smallvec;
use warplift_ir::Type::{self, B32, B64};
use warplift_ir::{Compute, Op, Operand, Reg, Space};

use super::Decoder;
use super::convert::between_integers;
use super::operands::{Fit, Sources};
use super::special::{self, Known};
use crate::error::Result;
use crate::syntax::operand::Form;
use crate::types::{self, SCALARS};

pub(super) fn mov(cx: &mut Decoder) -> Result<()> {
    if cx.take("b128") {
        return wide(cx);
    }
    let lanes = cx.lanes();
    let ty = cx.ty(&[SCALARS, &[Type::Pred]])?;
    if lanes > 1 {
        let dests = cx.dest_vector(ty, lanes, Fit::Exact)?;
        let sources = elements(cx, ty, lanes)?;
        move_all(cx, ty, &dests, sources);
        return Ok(());
    }
    let (dest_part, dest_count) = parts(cx, ty)?;
    let dests = cx.dest_vector(dest_part, dest_count, Fit::Exact)?;
    let (part, count) = parts(cx, ty)?;
    let sources = elements(cx, part, count)?;
    let whole = match (dest_count, count, sources[0]) {
        (1, ..) => {
            let compute = if count == 1 { Compute::Move(ty) } else { Compute::Pack(ty) };
            cx.assign(dests[0], compute, &sources);
            return Ok(());
        }
        (_, 1, source) => cx.in_register(source, ty),
        _ => cx.step(ty, Compute::Pack(ty), &sources),
    };
    cx.emit(Op::Compute(Compute::Unpack(ty)), &dests, &[whole]);
    Ok(())
}

/// The type and number of the parts into which the next operand divides a `whole`.
fn parts(cx: &mut Decoder, whole: Type) -> Result<(Type, u8)> {
    let count = cx.next_length();
    let part = match count {
        1 => Some(whole),
        2 | 4 if types::is_untyped(whole) => types::untyped(whole.bits() / count as u32),
        _ => None,
    };
    let part =
        part.ok_or_else(|| cx.invalid(format_args!("cannot be split into {count} parts")))?;
    Ok((part, count as u8))
}

/// Takes the source of a move. Only a scalar one is left as a special register or an address.
fn elements(cx: &mut Decoder, ty: Type, count: u8) -> Result<Sources> {
    let Some(arg) = cx.args.first() else { return cx.source_vector(ty, count, Fit::Exact) };
    if count == 1 && !matches!(arg.form, Form::Vector(_)) {
        return Ok(smallvec![match cx.special(arg, ty)? {
            Some(special) => cx.arg().map(|_| special)?,
            None => cx.pointer(Space::Generic, ty)?,
        }]);
    }
    let Some(Known::Axes(axes)) =
        cx.find_special(arg).filter(|_| count == 4 && arg.name().is_some())
    else {
        return cx.source_vector(ty, count, Fit::Exact);
    };
    cx.arg()?;
    let element = |lane| {
        let value = cx.special_as(special::element(axes, lane), ty);
        let value = value.ok_or_else(|| cx.invalid(format_args!("cannot read {}", arg.span)))?;
        Ok(cx.in_register(value, ty))
    };
    (0..4).map(element).collect()
}

/// Moves all the elements as if at once: none sees another's result.
fn move_all(cx: &mut Decoder, ty: Type, dests: &[Reg], mut sources: Sources) {
    for (index, source) in sources.iter_mut().enumerate() {
        if source.reg().is_some_and(|reg| dests[..index].contains(&reg)) {
            *source = cx.step(ty, Compute::Move(ty), &[*source]);
        }
    }
    for (&dest, source) in dests.iter().zip(sources) {
        cx.assign(dest, Compute::Move(ty), &[source]);
    }
}

/// `mov.b128`, where each side is two halves or four quarters.
fn wide(cx: &mut Decoder) -> Result<()> {
    let layout = |cx: &mut Decoder| if cx.next_length() == 4 { (B32, 4) } else { (B64, 2) };
    let (dest_part, count) = layout(cx);
    let dests = cx.dest_vector(dest_part, count, Fit::Exact)?;
    let (part, count) = layout(cx);
    let mut halves = cx.source_vector(part, count, Fit::Exact)?;
    if part == B32 {
        halves = halves.chunks(2).map(|pair| cx.step(B64, Compute::Pack(B64), pair)).collect();
    }
    if dest_part == B64 {
        move_all(cx, B64, &dests, halves);
    } else {
        for (pair, half) in dests.chunks(2).zip(halves) {
            cx.emit(Op::Compute(Compute::Unpack(B64)), pair, &[half]);
        }
    }
    Ok(())
}

impl Decoder<'_, '_> {
    /// Moves a special register or an address, which few instructions can read, to a new register.
    pub(super) fn in_register(&mut self, value: Operand, ty: Type) -> Operand {
        match value {
            Operand::Special(_) | Operand::Address(..) => {
                self.step(ty, Compute::Move(ty), &[value])
            }
            _ => value,
        }
    }

    /// A new register with the low bits of a special register or an address, whose type is `own`.
    pub(super) fn narrowed(&mut self, value: Operand, own: Type, ty: Type) -> Operand {
        let whole = self.step(own, Compute::Move(own), &[value]);
        if ty.bits() == own.bits() {
            return whole;
        }
        self.step(ty, between_integers(types::unsigned(ty), own), &[whole])
    }
}
