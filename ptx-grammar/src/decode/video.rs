//! Video instructions (PTX manual, section 9.7.18), as sequences of ordinary integer operations.
//!
//! The scalar ones follow the manual. Recent GPUs lack them, and the code that ptxas puts in
//! their place departs from it in corner cases of saturation, merging and signedness.

use warplift_ir::Type::{self, B32, B64, Pred, S32, S64, U32, U64};
use warplift_ir::{Comparison, Compute, IntOp, Operand, ProductPart, Reg, Relation};

use super::Decoder;
use super::compare::relations;
use super::convert::between_integers;
use super::modifiers::CLAMPS;
use super::operands::{Fit, expected};
use crate::error::Result;
use crate::syntax::operand::{Arg, Form, Reference, Sign};
use crate::types::WORDS;

/// What an instruction does to each pair of fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Add,
    Sub,
    AbsoluteDifference,
    Average,
    Min,
    Max,
    ShiftLeft,
    ShiftRight,
    Compare,
}

/// A run of bits in a word.
#[derive(Clone, Copy)]
struct Field {
    position: u32,
    width: u32,
}

impl Field {
    const WORD: Field = Field { position: 0, width: 32 };

    fn nth(index: u32, width: u32) -> Field {
        Field { position: index * width, width }
    }
}

/// An operand with its sign and selector taken off.
struct Selected<'a> {
    bare: Arg<'a>,
    is_negated: bool,
    selector: Option<&'a str>,
}

impl Selected<'_> {
    /// The indices that a selector such as `.h32` lists, in the order written.
    fn indices(&self, width: u32) -> Option<Vec<u32>> {
        let digits = self.selector?.strip_prefix(if width == 8 { ".b" } else { ".h" })?;
        digits.chars().map(|digit| digit.to_digit(10)).collect()
    }

    /// The one field that a scalar instruction's operand selects.
    fn field(&self) -> Result<Field> {
        let one = |width| match self.indices(width)?[..] {
            [index] if index < 32 / width => Some(Field::nth(index, width)),
            _ => None,
        };
        let field = if self.selector.is_none() { Some(Field::WORD) } else { one(8).or(one(16)) };
        field.ok_or_else(|| expected("`.b0` to `.b3`, `.h0` or `.h1`", &self.bare))
    }

    /// The indices of a SIMD instruction's operand, highest lane first.
    fn lanes(&self, count: u32, first: u32, is_valid: impl Fn(&[u32]) -> bool) -> Result<Vec<u32>> {
        if self.selector.is_none() {
            return Ok((first..first + count).rev().collect());
        }
        let indices = self.indices(32 / count).filter(|indices| is_valid(indices));
        indices.ok_or_else(|| expected(&format!("a selector for {count} lanes"), &self.bare))
    }
}

fn number(value: i64, ty: Type) -> Operand {
    Operand::Immediate(value.cast_unsigned() & ty.mask())
}

impl<'a> Decoder<'_, 'a> {
    /// Takes an operand that may have a selector and, if `may_negate`, a minus sign.
    fn selected(&mut self, may_negate: bool) -> Result<Selected<'a>> {
        let arg = self.arg()?;
        let (form, is_negated, selector) = match (&arg.form, arg.constant()) {
            (&Form::Reference(reference), _) => {
                let is_negated = may_negate && reference.sign == Some(Sign::Minus);
                let sign = reference.sign.filter(|_| !is_negated);
                let bare = Reference { sign, selector: None, ..reference };
                (Form::Reference(bare), is_negated, reference.selector)
            }
            (_, Some(constant)) => (Form::Constant(constant), false, None),
            _ => return Err(expected("a register or a constant", arg)),
        };
        Ok(Selected { bare: Arg { span: arg.span, form }, is_negated, selector })
    }

    fn selected_dest(&mut self) -> Result<(Reg, Selected<'a>)> {
        let selected = self.selected(false)?;
        Ok((self.write(&selected.bare, U32, Fit::Exact)?, selected))
    }

    /// A field of `word`, extended to 32 bits as `ty` says.
    fn extract(&mut self, word: Operand, field: Field, ty: Type) -> Operand {
        if field.width == 32 {
            return word;
        }
        let [position, width] = [field.position, field.width].map(|it| number(it.into(), U32));
        self.int_step(IntOp::Extract, ty, &[word, position, width])
    }

    fn insert(&mut self, value: Operand, word: Operand, field: Field) -> Operand {
        let [position, width] = [field.position, field.width].map(|it| number(it.into(), U32));
        self.int_step(IntOp::Insert, B32, &[value, word, position, width])
    }

    /// The selected field of an operand, extended to 32 bits.
    fn selected_value(&mut self, operand: &Selected, ty: Type) -> Result<Operand> {
        let word = self.read(&operand.bare, ty)?;
        Ok(self.extract(word, operand.field()?, ty))
    }

    fn widen(&mut self, value: Operand, ty: Type) -> Operand {
        self.step(S64, between_integers(S64, ty), &[value])
    }

    fn compare(&mut self, relation: Relation, ty: Type, sources: [Operand; 2]) -> Operand {
        self.step(Pred, Compute::Compare(Comparison { relation, ty, flushes: false }), &sources)
    }

    /// Applies the verb in a signed type `ty` that holds any result, for a field of `width` bits.
    fn apply(&mut self, head: &Head, ty: Type, [a, b]: [Operand; 2], width: u32) -> Operand {
        let op = match head.verb {
            Verb::Add | Verb::Average => IntOp::Add,
            Verb::Sub | Verb::AbsoluteDifference => IntOp::Sub,
            Verb::Min => IntOp::Min,
            Verb::Max => IntOp::Max,
            Verb::ShiftLeft => IntOp::Shl,
            Verb::ShiftRight => IntOp::Shr,
            Verb::Compare => {
                let holds = self.compare(head.relation, ty, [a, b]);
                return self.step(ty, Compute::Select(ty), &[number(1, ty), number(0, ty), holds]);
            }
        };
        let value = self.int_step(op, if op == IntOp::Shl { B64 } else { ty }, &[a, b]);
        let value = match head.verb {
            Verb::AbsoluteDifference => self.int_step(IntOp::Abs, ty, &[value]),
            Verb::Average => {
                // Halves round away from zero, so only a sum that is not negative gains one.
                let sign = self.int_step(IntOp::Shr, ty, &[value, number(31, U32)]);
                let gain = self.int_step(IntOp::Add, ty, &[sign, number(1, ty)]);
                let sum = self.int_step(IntOp::Add, ty, &[value, gain]);
                self.int_step(IntOp::Shr, ty, &[sum, number(1, U32)])
            }
            _ => value,
        };
        if head.saturates { self.saturate(value, ty, width, head.result) } else { value }
    }

    /// Limits a value of type `ty` to the range of a field with the sign of `like`.
    fn saturate(&mut self, value: Operand, ty: Type, width: u32, like: Type) -> Operand {
        let least = if like.is_signed() { -1 << (width - 1) } else { 0 };
        let raised = self.int_step(IntOp::Max, ty, &[value, number(least, ty)]);
        self.int_step(IntOp::Min, ty, &[raised, number(least + (1 << width) - 1, ty)])
    }
}

/// The modifiers that all but `vmad` share.
struct Head {
    verb: Verb,
    /// What `vset` tests. The others ignore it.
    relation: Relation,
    result: Type,
    a: Type,
    b: Type,
    saturates: bool,
}

impl Head {
    fn take(cx: &mut Decoder, verb: Verb) -> Result<Self> {
        let (relation, result, saturates) = match verb {
            Verb::Compare => (cx.one_of(relations(S32))?, U32, false),
            _ => (Relation::Eq, cx.ty(&[WORDS])?, cx.take("sat")),
        };
        let a = cx.ty(&[WORDS])?;
        let b = cx.ty(&[if verb.is_shift() { &[U32] } else { WORDS }])?;
        Ok(Self { verb, relation, result, a, b, saturates })
    }
}

impl Verb {
    fn is_shift(self) -> bool {
        matches!(self, Verb::ShiftLeft | Verb::ShiftRight)
    }
}

/// One operation on 33-bit values, then a second one with `c` or a merge into it.
pub(super) fn scalar(cx: &mut Decoder, verb: Verb) -> Result<()> {
    let head = Head::take(cx, verb)?;
    let secondary = cx.choice(&[("add", IntOp::Add), ("min", IntOp::Min), ("max", IntOp::Max)]);
    let ((dest, d), a, b) = (cx.selected_dest()?, cx.selected(false)?, cx.selected(false)?);
    let (field, a, b) =
        (d.field()?, cx.selected_value(&a, head.a)?, cx.selected_value(&b, head.b)?);
    let a = cx.widen(a, head.a);
    let operands =
        if verb.is_shift() { shift_operands(cx, verb, a, b)? } else { [a, cx.widen(b, head.b)] };
    let mut value = cx.apply(&head, S64, operands, field.width);
    if let Some(op) = secondary {
        let c = cx.source(head.result)?;
        let c = cx.widen(c, head.result);
        value = cx.int_step(op, S64, &[value, c]);
    }
    value = cx.step(U32, between_integers(U32, S64), &[value]);
    match (d.selector, secondary) {
        (Some(_), Some(_)) => {
            return Err(cx.invalid("cannot both merge and have a second operation"));
        }
        (Some(_), None) => {
            let c = cx.source(U32)?;
            value = cx.insert(value, c, field);
        }
        // Merging into the whole of `c` leaves nothing of it.
        (None, None) if !cx.args.is_empty() => _ = cx.source(U32)?,
        (None, _) => {}
    }
    cx.assign(dest, Compute::Move(B32), &[value]);
    Ok(())
}

/// Clamps or wraps the amount, and keeps a left shift within 64 bits.
fn shift_operands(
    cx: &mut Decoder,
    verb: Verb,
    value: Operand,
    amount: Operand,
) -> Result<[Operand; 2]> {
    if !cx.one_of(CLAMPS)? {
        return Ok([value, cx.int_step(IntOp::And, B32, &[amount, number(31, B32)])]);
    }
    let amount = cx.int_step(IntOp::Min, U32, &[amount, number(32, U32)]);
    if verb == Verb::ShiftRight {
        return Ok([value, amount]);
    }
    // After a shift by 32, all positive values have the same low word and lie above any limit.
    let is_full = cx.compare(Relation::Eq, U32, [amount, number(32, U32)]);
    let small = cx.int_step(IntOp::Min, S64, &[value, number(1, S64)]);
    Ok([cx.step(S64, Compute::Select(S64), &[small, value, is_full]), amount])
}

pub(super) fn vmad(cx: &mut Decoder) -> Result<()> {
    let (_, a_type, b_type) = (cx.ty(&[WORDS])?, cx.ty(&[WORDS])?, cx.ty(&[WORDS])?);
    let (plus_one, saturates) = (cx.take("po"), cx.take("sat"));
    let dest = cx.dest(U32)?;
    let (a, b, c) = (cx.selected(true)?, cx.selected(true)?, cx.selected(true)?);
    let (negates_product, negates_addend) = (a.is_negated != b.is_negated, c.is_negated);
    if [plus_one, negates_product, negates_addend].iter().filter(|&&it| it).count() > 1 {
        return Err(cx.invalid("takes only one of `.po`, a negated product and a negated addend"));
    }
    if c.selector.is_some() {
        return Err(expected("a whole register", &c.bare));
    }
    let is_product_signed = a_type.is_signed() || b_type.is_signed();
    let is_signed = is_product_signed || negates_product || negates_addend;
    let (word, ty) = if is_signed { (S32, S64) } else { (U32, U64) };

    let mut wide = |operand, ty| cx.selected_value(operand, ty).map(|value| cx.widen(value, ty));
    let (a, b, c) = (wide(&a, a_type)?, wide(&b, b_type)?, wide(&c, word)?);
    let mut product = cx.int_step(IntOp::Mul(ProductPart::Low), ty, &[a, b]);
    if saturates && is_signed && !is_product_signed {
        // An unsigned product can overflow a signed sum, but anything this large saturates.
        product = cx.int_step(IntOp::Min, U64, &[product, number(1 << 62, U64)]);
    }
    let mut value = match (negates_product, negates_addend) {
        (true, _) => cx.int_step(IntOp::Sub, ty, &[c, product]),
        (_, true) => cx.int_step(IntOp::Sub, ty, &[product, c]),
        _ => cx.int_step(IntOp::Add, ty, &[product, c]),
    };
    if plus_one {
        value = cx.int_step(IntOp::Add, ty, &[value, number(1, ty)]);
    }
    if let Some(amount) = cx.choice(&[("shr7", 7), ("shr15", 15)]) {
        value = cx.int_step(IntOp::Shr, ty, &[value, number(amount, U32)]);
    }
    if saturates {
        value = cx.saturate(value, ty, 32, word);
    }
    cx.assign(dest, between_integers(U32, ty), &[value]);
    Ok(())
}

/// One operation on each of `count` lanes, whose results are added to `c` or merged into it.
pub(super) fn simd(cx: &mut Decoder, verb: Verb, count: u32) -> Result<()> {
    let head = Head::take(cx, verb)?;
    let accumulates = !head.saturates && cx.take("add");
    let ((dest, d), a, b) = (cx.selected_dest()?, cx.selected(false)?, cx.selected(false)?);
    let words = [cx.read(&a.bare, U32)?, cx.read(&b.bare, U32)?];
    let is_mask = |lanes: &[u32]| {
        lanes.first().is_some_and(|&top| top < count) && lanes.is_sorted_by(|a, b| a > b)
    };
    let is_pick =
        |picks: &[u32]| picks.len() == count as usize && picks.iter().all(|&it| it < 2 * count);
    let picks = [(a.lanes(count, 0, is_pick)?, head.a), (b.lanes(count, count, is_pick)?, head.b)];
    let (width, mut result) = (32 / count, cx.source(U32)?);
    for lane in d.lanes(count, 0, is_mask)? {
        // Either operand can pick from the lanes of both.
        let operands = picks.each_ref().map(|(picks, ty)| {
            let pick = picks[(count - 1 - lane) as usize];
            cx.extract(words[(pick / count) as usize], Field::nth(pick % count, width), *ty)
        });
        let value = cx.apply(&head, S32, operands, width);
        result = match accumulates {
            true => cx.int_step(IntOp::Add, S32, &[result, value]),
            false => cx.insert(value, result, Field::nth(lane, width)),
        };
    }
    cx.assign(dest, Compute::Move(B32), &[result]);
    Ok(())
}
