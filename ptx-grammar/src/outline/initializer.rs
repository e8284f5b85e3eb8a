//! The initial values of variables (PTX manual, section 5.4.4).

use std::ops::Range;

use warplift_ir::{Initializer, Relocation, Space, Symbol, Type};

use super::{Item, Outline};
use crate::error::{Result, Span};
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

/// Lays out `value`, and fills in a first dimension that was left out.
pub(super) fn read(
    outline: &Outline,
    element: Shape,
    dimensions: &mut [u64],
    value: &Node,
) -> Result<Initializer> {
    let mut lengths = dimensions.to_vec();
    lengths.extend((element.lanes > 1).then_some(u64::from(element.lanes)));
    let is_open = dimensions.first() == Some(&0);
    if is_open {
        lengths[0] = u64::MAX;
    }
    let mut writer = Writer { outline, ty: element.ty, initializer: Initializer::default() };
    let count = writer.write(value, &lengths, 0)?;
    if is_open {
        dimensions[0] = count;
    }
    Ok(writer.initializer)
}

struct Writer<'a> {
    outline: &'a Outline,
    ty: Type,
    initializer: Initializer,
}

impl Writer<'_> {
    /// Writes an array with the given lengths, or a scalar if there are none. Counts its members.
    fn write(&mut self, value: &Node, lengths: &[u64], offset: u64) -> Result<u64> {
        let (length, inner) = match (lengths.split_first(), value.rule() == Rule::aggregate) {
            (Some((&length, inner)), true) => (length, inner),
            (None, false) => return self.scalar(value, offset).map(|()| 1),
            _ => return Err(misshapen(value.span())),
        };
        let stride = inner.iter().fold(self.ty.bytes().into(), |size, &n| n.saturating_mul(size));
        let mut count = 0u64;
        let mut place = |span: Span| {
            if count == length {
                return Err(span.invalid(format!("the array has only {length} elements")));
            }
            count += 1;
            Ok(offset.saturating_add(stride.saturating_mul(count - 1)))
        };
        for member in value.children() {
            let mut span = member.span();
            if member.rule() != Rule::decimals {
                self.write(&member, inner, place(span)?)?;
                continue;
            }
            if !inner.is_empty() {
                return Err(misshapen(span));
            }
            for piece in member.text().split(',') {
                let text = piece.trim_start();
                span = Span { offset: span.offset + piece.len() - text.len(), text };
                let bits = Constant::Unsigned(constant::integer(span)?).bits(self.ty, span)?;
                self.put(bits, place(span)?, span)?;
                span.offset += text.len() + ",".len();
            }
        }
        Ok(count)
    }

    fn scalar(&mut self, value: &Node, offset: u64) -> Result<()> {
        let span = value.span();
        let bits = match value.rule() {
            Rule::expression => constant::evaluate(value)?.bits(self.ty, span)?,
            Rule::symbol if self.ty.is_integer() && self.ty.bits() >= 32 => {
                self.relocate(value, offset, 0..self.ty.bytes() as u8)?;
                0
            }
            Rule::masked => {
                let (mask, inner) = (value.nth(0).span(), value.nth(1));
                let bits: u64 = constant::integer(mask)?;
                let byte = (0..8).find(|byte| bits == 0xff << (8 * byte));
                let byte = byte.ok_or_else(|| mask.invalid("a mask must select one whole byte"))?;
                if inner.rule() == Rule::symbol {
                    self.relocate(&inner, offset, byte..byte + 1)?;
                    0
                } else {
                    (constant::whole(&inner)? & bits) >> (8 * byte)
                }
            }
            _ => return Err(span.invalid(format!("{span} does not suit the variable's type"))),
        };
        self.put(bits, offset, span)
    }

    fn relocate(&mut self, node: &Node, offset: u64, bytes: Range<u8>) -> Result<()> {
        let name = node.child(Rule::name).span();
        let symbol = match self.outline.item(name.text) {
            Some(Item::Function(function)) => Symbol::Function(function),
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
        let is_generic = node.find(Rule::generic).is_some();
        let relocation =
            Relocation { offset, symbol, addend: addend.cast_signed(), is_generic, bytes };
        self.initializer.relocations.push(relocation);
        Ok(())
    }

    /// Appends a value. Offsets only grow, so any gap before it is a short row's zeros.
    fn put(&mut self, bits: u64, offset: u64, span: Span) -> Result<()> {
        let size = self.ty.bytes();
        INITIAL_BYTES
            .check(offset.saturating_add(self.outline.initial_bytes + u64::from(size)), span)?;
        self.initializer.bytes.resize(offset as usize, 0);
        self.initializer.bytes.extend_from_slice(&bits.to_le_bytes()[..size as usize]);
        Ok(())
    }
}

fn misshapen(span: Span) -> crate::error::Error {
    span.invalid("the braces of an initial value must match the variable's dimensions")
}
