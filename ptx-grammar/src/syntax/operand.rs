//! Instructions as they are written, before any name or opcode has a meaning.

use smallvec::SmallVec;

use super::constant::{self, Constant};
use super::{Node, Rule};
use crate::error::{Result, Span};

/// An opcode with its guard, modifiers and operands.
pub(crate) struct Written<'a> {
    pub guard: Option<Arg<'a>>,
    pub opcode: Span<'a>,
    /// Each with its leading dot.
    pub modifiers: SmallVec<[Span<'a>; 8]>,
    pub args: SmallVec<[Arg<'a>; 4]>,
}

/// One operand.
pub(crate) struct Arg<'a> {
    pub span: Span<'a>,
    pub form: Form<'a>,
}

/// The shapes that an operand can have.
pub(crate) enum Form<'a> {
    /// `_`.
    Sink,
    Constant(Constant),
    Reference(Reference<'a>),
    /// `array[index]`.
    Element(Span<'a>, Box<Arg<'a>>),
    /// `p|q`.
    Pair(Box<[Arg<'a>; 2]>),
    /// `{a, b}`.
    Vector(Vec<Arg<'a>>),
    /// `(a, b)`.
    List(Vec<Arg<'a>>),
    /// `[a]`, or `[texture, {x, y}]`.
    Address(Vec<Arg<'a>>),
}

/// A name, perhaps as in `!p`, `-a.h0`, `v.x` or `table+8`.
#[derive(Clone, Copy)]
pub(crate) struct Reference<'a> {
    pub sign: Option<Sign>,
    pub name: &'a str,
    pub selector: Option<&'a str>,
    pub offset: Option<i64>,
}

/// What is written in front of a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    Not,
    Minus,
}

impl<'a> Written<'a> {
    pub fn read(instruction: &Node<'a>) -> Result<Self> {
        let (mut guard, mut opcode) = (None, instruction.span());
        let (mut modifiers, mut args) = (SmallVec::new(), SmallVec::<[Arg; 4]>::new());
        for node in instruction.children() {
            match node.rule() {
                Rule::guard => guard = Some(Arg::read(&node.nth(0))?),
                Rule::name => opcode = node.span(),
                Rule::modifier => modifiers.push(node.span()),
                Rule::second => {
                    let first = args.pop().expect("`|` follows an operand");
                    let span = instruction.span().part(first.span.offset..node.end());
                    let form = Form::Pair(Box::new([first, Arg::read(&node.nth(0))?]));
                    args.push(Arg { span, form });
                }
                _ => args.push(Arg::read(&node)?),
            }
        }
        Ok(Self { guard, opcode, modifiers, args })
    }
}

impl<'a> Arg<'a> {
    fn read(node: &Node<'a>) -> Result<Self> {
        let parts = || node.children().map(|part| Self::read(&part)).collect::<Result<_>>();
        let form = match node.rule() {
            Rule::reference => reference(node)?,
            Rule::expression => Form::Constant(constant::evaluate(node)?),
            Rule::vector => Form::Vector(parts()?),
            Rule::list => Form::List(parts()?),
            Rule::address => Form::Address(parts()?),
            _ => Form::Sink,
        };
        Ok(Self { span: node.span(), form })
    }

    /// The operand's value, if it is a constant. `(4)` reads as a list, so that counts too.
    pub fn constant(&self) -> Option<Constant> {
        match &self.form {
            Form::Constant(constant) => Some(*constant),
            Form::List(items) if items.len() == 1 => items[0].constant(),
            _ => None,
        }
    }

    /// `a` for `{a}`, which ptxas lets stand for a scalar.
    pub fn unbraced(&self) -> &Self {
        match &self.form {
            Form::Vector(parts) if parts.len() == 1 => &parts[0],
            _ => self,
        }
    }

    /// The operand's name, if it is nothing more than one.
    pub fn name(&self) -> Option<Span<'a>> {
        matches!(self.form, Form::Reference(it) if it.name == self.span.text).then_some(self.span)
    }
}

fn reference<'a>(node: &Node<'a>) -> Result<Form<'a>> {
    let mut reference = Reference { sign: None, name: "", selector: None, offset: None };
    for part in node.children() {
        match part.rule() {
            Rule::name => reference.name = part.text(),
            Rule::sign if part.text() == "!" => reference.sign = Some(Sign::Not),
            Rule::sign => reference.sign = Some(Sign::Minus),
            Rule::selector => reference.selector = Some(part.text()),
            Rule::offset => reference.offset = Some(constant::whole(&part.nth(0))?.cast_signed()),
            _ if reference.sign.is_some() || reference.selector.is_some() => {
                return Err(part.span().invalid("only the name of an array takes an index"));
            }
            _ => return Ok(Form::Element(node.nth(0).span(), Box::new(Arg::read(&part.nth(0))?))),
        }
    }
    Ok(Form::Reference(reference))
}
