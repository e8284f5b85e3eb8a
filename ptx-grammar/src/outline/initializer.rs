//! The initial values of variables (PTX manual, section 5.4.4).

use std::ops::Range;

use warplift_ir::{Initializer, Relocation, Space, Symbol, Type};

use super::{Item, Outline};
use crate::error::{Error, Result, Span};
use crate::limits::INITIAL_BYTES;
use crate::syntax::constant::{self, Constant};
use crate::syntax::declaration::{Shape, Storage};
use crate::syntax::{Node, Rule};

/// What follows the `=` of a declarator.
pub(crate) fn find<'a>(declarator: &Node<'a>) -> Option<Node<'a>> {
    declarator
        .children()
        .find(|it| !matches!(it.rule(), Rule::name | Rule::range | Rule::dimension))
}

/// Lays out `value` for an array of `element`s, and fills in a first dimension that was left out.
pub(super) fn read(
    outline: &Outline,
    element: Shape,
    dimensions: &mut [u64],
    value: &Node,
) -> Result<Initializer> {
    let words = if element.is_wide { 2 } else { 1 };
    let mut lengths = dimensions.to_vec();
    lengths.extend((element.lanes > words).then_some(u64::from(element.lanes / words)));
    let is_open = dimensions.first() == Some(&0);
    if is_open {
        lengths[0] = u64::MAX;
    }
    let (ty, size) = (element.ty, (element.ty.bytes() * words) as usize);
    let mut writer = Writer { outline, ty, size, initializer: Initializer::default() };
    let count = writer.write(value, &lengths)?;
    if is_open {
        dimensions[0] = count;
    }
    Ok(writer.initializer)
}

/// Puts scalars one after another. The manual pads a short row with zeros, but ptxas does not.
struct Writer<'a> {
    outline: &'a Outline,
    ty: Type,
    /// The size of a scalar. A `.b128` takes a 64-bit value, and then zeros.
    size: usize,
    initializer: Initializer,
}

impl Writer<'_> {
    /// Writes an array with the given lengths, or a scalar if there are none. Counts its members.
    fn write(&mut self, value: &Node, lengths: &[u64]) -> Result<u64> {
        let (length, inner) = match (lengths.split_first(), value.rule() == Rule::aggregate) {
            (Some((&length, inner)), true) => (length, inner),
            (None, false) => return self.scalar(value).map(|()| 1),
            _ => return Err(misshapen(value.span())),
        };
        let mut count = 0;
        for member in value.children() {
            count += match member.rule() {
                Rule::decimals if inner.is_empty() => self.decimals(member.span())?,
                Rule::decimals => return Err(misshapen(member.span())),
                _ => self.write(&member, inner).map(|_| 1)?,
            };
            if count > length {
                return Err(member.span().invalid(format!("the array has only {length} elements")));
            }
        }
        Ok(count)
    }

    /// Writes a run of plain numbers, and counts them.
    fn decimals(&mut self, run: Span) -> Result<u64> {
        let (mut end, mut count) = (run.offset, 0);
        for piece in run.text.split(',') {
            end += piece.len();
            let number = run.part(end - piece.trim_start().len()..end);
            self.put(
                Constant::Unsigned(constant::integer(number)?).raw_bits(self.ty, number)?,
                number,
            )?;
            (end, count) = (end + ",".len(), count + 1);
        }
        Ok(count)
    }

    fn scalar(&mut self, value: &Node) -> Result<()> {
        let span = value.span();
        let bits = match value.rule() {
            Rule::expression => constant::evaluate(value)?.raw_bits(self.ty, span)?,
            Rule::symbol if self.ty.is_integer() && self.ty.bits() >= 32 => {
                self.relocate(value, 0..self.ty.bytes() as u8)?;
                0
            }
            Rule::masked => {
                let (mask, inner) = (value.nth(0).span(), value.nth(1));
                let bits: u64 = constant::integer(mask)?;
                let byte = (0..8).find(|byte| bits == 0xff << (8 * byte));
                let byte = byte.ok_or_else(|| mask.invalid("a mask must select one whole byte"))?;
                if inner.rule() == Rule::symbol {
                    self.relocate(&inner, byte..byte + 1)?;
                    0
                } else {
                    (constant::whole(&inner)? & bits) >> (8 * byte)
                }
            }
            _ => return Err(span.invalid(format!("{span} does not suit the variable's type"))),
        };
        self.put(bits, span)
    }

    fn relocate(&mut self, node: &Node, bytes: Range<u8>) -> Result<()> {
        let name = node.child(Rule::name).span();
        let symbol = match self.outline.item(name.text) {
            Some(Item::Function(function)) => Symbol::Function(function),
            Some(Item::Global(_, Shape { storage: Storage::Opaque, .. })) => {
                return Err(name.unsupported("a reference as an initial value"));
            }
            Some(Item::Global(global, shape))
                if shape.storage != Storage::Memory(Space::Shared) =>
            {
                Symbol::Global(global)
            }
            Some(Item::Unsupported(kind)) => return Err(name.unsupported(kind)),
            Some(_) => return Err(name.invalid(format!("{name} has no fixed address"))),
            None => return Err(name.invalid(format!("{name} is not declared"))),
        };
        let addend = node.find(Rule::offset).map_or(Ok(0), |it| constant::whole(&it.nth(0)))?;
        let offset = self.initializer.bytes.len() as u64;
        let is_generic = node.find(Rule::generic).is_some();
        let relocation =
            Relocation { offset, symbol, addend: addend.cast_signed(), is_generic, bytes };
        self.initializer.relocations.push(relocation);
        Ok(())
    }

    fn put(&mut self, bits: u64, span: Span) -> Result<()> {
        let bytes = &mut self.initializer.bytes;
        bytes.extend_from_slice(&u128::from(bits).to_le_bytes()[..self.size]);
        INITIAL_BYTES.check(self.outline.initial_bytes + bytes.len() as u64, span)
    }
}

fn misshapen(span: Span) -> Error {
    span.invalid("the braces of an initial value must match the variable's dimensions")
}
