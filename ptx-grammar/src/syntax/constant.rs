//! Literals and constant expressions (PTX manual, section 4.5).

use std::cmp::Ordering;
use std::iter::Peekable;

use warplift_ir::Type;

use super::{Node, Rule};
use crate::error::{Error, Result, Span};
use crate::types;

/// The value of a constant expression.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Constant {
    Signed(i64),
    Unsigned(u64),
    Double(f64),
    /// The exact bits of a `0f` literal, which no operator takes.
    Single(u32),
}

use Constant::{Double, Signed, Single, Unsigned};

impl Constant {
    pub fn integer(self) -> Option<u64> {
        match self {
            Signed(value) => Some(value.cast_unsigned()),
            Unsigned(value) => Some(value),
            Double(_) | Single(_) => None,
        }
    }

    /// The constant's bits as a value of `ty`.
    pub fn bits(self, ty: Type, span: Span) -> Result<u64> {
        match (self, self.integer(), ty) {
            (_, Some(value), Type::Pred) => Ok((value != 0).into()),
            (_, Some(value), _) if !ty.is_float() => Ok(value & ty.mask()),
            // ptxas does not convert a single-precision literal that is used as `.f64`.
            (Single(bits), _, Type::F32 | Type::B32 | Type::F64) => Ok(bits.into()),
            (Double(value), _, Type::F32) => Ok((value as f32).to_bits().into()),
            (Double(value), _, Type::F64 | Type::B64) => Ok(value.to_bits()),
            _ => Err(span.invalid(format!("{span} is not a `.{}` constant", types::name(ty)))),
        }
    }

    /// Like [`bits`](Self::bits), but a floating-point constant also fills any type of its size,
    /// as it may in a vector or an initial value.
    pub fn raw_bits(self, ty: Type, span: Span) -> Result<u64> {
        let ty = match (self.integer(), ty.bits()) {
            (None, 32) => Type::F32,
            (None, 64) => Type::F64,
            (Some(_), bits) if !matches!(ty, Type::F32 | Type::F64) => {
                types::untyped(bits).unwrap_or(ty)
            }
            _ => ty,
        };
        self.bits(ty, span)
    }

    fn truth(value: bool) -> Self {
        Signed(value.into())
    }

    /// `bits`, as signed if `self` is.
    fn with_bits(self, bits: u64) -> Self {
        if matches!(self, Signed(_)) { Signed(bits.cast_signed()) } else { Unsigned(bits) }
    }
}

/// The value of an `integer` or `digits` token.
pub(crate) fn integer<T: TryFrom<u64>>(span: Span) -> Result<T> {
    let text = span.text.trim_end_matches('U');
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    let value = u64::from_str_radix(digits, radix).ok().and_then(|value| value.try_into().ok());
    value.ok_or_else(|| span.invalid(format!("{span} is too large")))
}

/// The value of an `expression` that must be an integer.
pub(crate) fn whole(expression: &Node) -> Result<u64> {
    let span = expression.span();
    evaluate(expression)?.integer().ok_or_else(|| span.invalid(format!("{span} is not an integer")))
}

/// The value of an `expression`.
pub(crate) fn evaluate(expression: &Node) -> Result<Constant> {
    let mut tokens = expression.children().peekable();
    let value = operators(&mut tokens, 0)?;
    let Some(choice) = tokens.next() else { return Ok(value) };
    let (yes, no) = converted(evaluate(&choice.nth(0))?, evaluate(&choice.nth(1))?);
    match value.integer() {
        Some(test) if yes.integer().is_some() == no.integer().is_some() => {
            Ok(if test != 0 { yes } else { no })
        }
        _ => Err(choice.span().invalid("`?:` needs an integer, then two values of one kind")),
    }
}

/// Evaluates terms for as long as the operators between them bind at least as tightly as `floor`.
fn operators<'a>(
    tokens: &mut Peekable<impl Iterator<Item = Node<'a>>>,
    floor: u8,
) -> Result<Constant> {
    let mut left = term(tokens)?;
    let binds = |token: &Node| token.rule() == Rule::infix && precedence(token.text()) >= floor;
    while let Some(operator) = tokens.next_if(binds) {
        let operator = operator.span();
        let right = operators(tokens, precedence(operator.text) + 1)?;
        if matches!(operator.text, "/" | "%")
            && matches!(right, Signed(0) | Unsigned(0) | Double(0.0))
        {
            return Err(operator.invalid("this constant expression divides by zero"));
        }
        left = binary(operator.text, left, right).ok_or_else(|| misapplied(operator))?;
    }
    Ok(left)
}

fn precedence(operator: &str) -> u8 {
    match operator {
        "||" => 0,
        "&&" => 1,
        "|" => 2,
        "^" => 3,
        "&" => 4,
        "==" | "!=" => 5,
        "<" | ">" | "<=" | ">=" => 6,
        "<<" | ">>" => 7,
        "+" | "-" => 8,
        _ => 9,
    }
}

fn term<'a>(tokens: &mut Peekable<impl Iterator<Item = Node<'a>>>) -> Result<Constant> {
    let mut prefixes = Vec::new();
    while let Some(prefix) = tokens.next_if(|token| token.rule() == Rule::prefix) {
        prefixes.push(prefix.span());
    }
    let value = primary(&tokens.next().expect("a term ends with a value"))?;
    prefixes.into_iter().try_rfold(value, |value, prefix| {
        unary(prefix.text, value).ok_or_else(|| misapplied(prefix))
    })
}

fn primary(node: &Node) -> Result<Constant> {
    let text = node.text();
    Ok(match node.rule() {
        Rule::integer => {
            let value: u64 = integer(node.span())?;
            i64::try_from(value)
                .ok()
                .filter(|_| !text.ends_with('U'))
                .map_or(Unsigned(value), Signed)
        }
        Rule::float_bits => {
            let digits = &text[2..];
            let bits = u64::from_str_radix(digits, 16).expect("the grammar checked the digits");
            if digits.len() == 8 { Single(bits as u32) } else { Double(f64::from_bits(bits)) }
        }
        Rule::float => Double(text.parse().expect("the grammar checked the digits")),
        Rule::warp_size => Signed(32),
        _ => evaluate(node)?,
    })
}

fn misapplied(operator: Span) -> Error {
    operator.invalid(format!("{operator} does not apply to constants of this kind"))
}

fn unary(operator: &str, value: Constant) -> Option<Constant> {
    Some(match (operator, value) {
        ("+", _) => value,
        ("-", Double(value)) => Double(-value),
        ("-", _) => value.with_bits(value.integer()?.wrapping_neg()),
        ("!", _) => Constant::truth(value.integer()? == 0),
        ("~", _) => Unsigned(!value.integer()?),
        (cast, _) if cast.contains(".s64") => Signed(value.integer()?.cast_signed()),
        _ => Unsigned(value.integer()?),
    })
}

/// The usual arithmetic conversions: if one integer is unsigned, both are.
fn converted(left: Constant, right: Constant) -> (Constant, Constant) {
    match (left, right) {
        (Signed(value), Unsigned(_)) => (Unsigned(value.cast_unsigned()), right),
        (Unsigned(_), Signed(value)) => (left, Unsigned(value.cast_unsigned())),
        pair => pair,
    }
}

fn binary(operator: &str, left: Constant, right: Constant) -> Option<Constant> {
    let (common, other) = converted(left, right);
    let order = match (common, other) {
        (Signed(a), Signed(b)) => a.partial_cmp(&b),
        (Unsigned(a), Unsigned(b)) => a.partial_cmp(&b),
        (Double(a), Double(b)) => a.partial_cmp(&b),
        _ => return None,
    };
    let holds = |test: fn(Ordering) -> bool| Constant::truth(order.is_some_and(test));
    Some(match (operator, common, other) {
        ("==", ..) => holds(Ordering::is_eq),
        ("!=", ..) => Constant::truth(order != Some(Ordering::Equal)),
        ("<", ..) => holds(Ordering::is_lt),
        ("<=", ..) => holds(Ordering::is_le),
        (">", ..) => holds(Ordering::is_gt),
        (">=", ..) => holds(Ordering::is_ge),
        ("+", Double(a), Double(b)) => Double(a + b),
        ("-", Double(a), Double(b)) => Double(a - b),
        ("*", Double(a), Double(b)) => Double(a * b),
        ("/", Double(a), Double(b)) => Double(a / b),
        ("/", Signed(a), Signed(b)) => Signed(a.wrapping_div(b)),
        _ => {
            let (a, b) = (left.integer()?, right.integer()?);
            match (operator, left) {
                ("+", _) => common.with_bits(a.wrapping_add(b)),
                ("-", _) => common.with_bits(a.wrapping_sub(b)),
                ("*", _) => common.with_bits(a.wrapping_mul(b)),
                ("/", _) => Unsigned(a / b),
                ("%", _) => Unsigned(a % b),
                ("&", _) => common.with_bits(a & b),
                ("|", _) => common.with_bits(a | b),
                ("^", _) => common.with_bits(a ^ b),
                ("&&", _) => Constant::truth(a != 0 && b != 0),
                ("||", _) => Constant::truth(a != 0 || b != 0),
                // ptxas takes the amount of a shift modulo 64.
                ("<<", _) => left.with_bits(a.wrapping_shl(b as u32)),
                (_, Signed(a)) => Signed(a.wrapping_shr(b as u32)),
                _ => Unsigned(a.wrapping_shr(b as u32)),
            }
        }
    })
}
