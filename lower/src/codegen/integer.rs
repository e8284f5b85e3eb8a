//! Integer and predicate arithmetic.
//!
//! A value narrower than 32 bits is zero-extended between instructions, so it is sign-extended
//! where its sign matters, and a result is truncated.

use cranelift_codegen::ir::condcodes::IntCC;
use warplift_ir::{Clamp, Comparison, Conversion, IntOp, ProductPart, Relation, Rounding, Type};

use super::compute::Arg;
use super::emit::{Direction, Emitter, Lanes};
use super::float;
use crate::flat::Width;

pub(super) fn is_inline(op: IntOp, ty: Type) -> bool {
    use IntOp::*;
    match op {
        _ if !ty.is_integer() && ty != Type::Pred => false,
        Mul(ProductPart::High) | Mad(ProductPart::High) | Div | Rem => ty.bits() < 64,
        Add | Sub | Mul(_) | Mad(_) | Abs | Neg | Min | Max | AddWithCarry => true,
        And | Or | Xor | Not | LogicalNot | Lookup(_) | Shl | Shr | Funnel { .. } => true,
        _ => false,
    }
}

pub(super) fn converts(c: Conversion) -> bool {
    c.from.is_integer() && c.to.is_integer() && c.clamp == Clamp::None
}

pub(super) fn lower(e: &mut dyn Emitter, op: IntOp, ty: Type, args: &[Arg]) -> Lanes {
    let arg = |index: usize| args[index].lanes;
    let mut signed = |index: usize| extend(e, arg(index), ty);
    let result = match op {
        IntOp::And => return e.band(arg(0), arg(1)),
        IntOp::Or => return e.bor(arg(0), arg(1)),
        IntOp::Xor => return e.bxor(arg(0), arg(1)),
        IntOp::Not => e.bnot(arg(0)),
        IntOp::Add => e.iadd(arg(0), arg(1)),
        IntOp::Sub => e.isub(arg(0), arg(1)),
        IntOp::Neg => e.ineg(arg(0)),
        IntOp::Mul(part) | IntOp::Mad(part) => {
            let product = multiply(e, part, ty, args[0], args[1]);
            let sum = args.get(2).map_or(product, |addend| e.iadd(product, addend.lanes));
            if part == ProductPart::Wide {
                return sum;
            }
            sum
        }
        IntOp::Abs => {
            let x = signed(0);
            e.iabs(x)
        }
        IntOp::Min | IntOp::Max | IntOp::Div | IntOp::Rem => {
            let (x, y) = (signed(0), signed(1));
            match (op, ty.is_signed()) {
                (IntOp::Min, true) => e.smin(x, y),
                (IntOp::Min, false) => e.umin(x, y),
                (IntOp::Max, true) => e.smax(x, y),
                (IntOp::Max, false) => e.umax(x, y),
                _ => divide(e, op, ty, x, y),
            }
        }
        IntOp::LogicalNot => {
            let zero = e.like(arg(0), 0);
            let (is_zero, one) = (e.icmp(IntCC::Equal, arg(0), zero), e.like(zero, 1));
            e.select(is_zero, one, zero)
        }
        IntOp::Lookup(table) => lookup(e, table.into(), args),
        IntOp::Shl => shift(e, Direction::Left, arg(0), args[1]),
        IntOp::Shr if ty.is_signed() => {
            let x = signed(0);
            shift(e, Direction::RightSigned, x, args[1])
        }
        IntOp::Shr => shift(e, Direction::Right, arg(0), args[1]),
        IntOp::Funnel { left, clamp } => funnel(e, left, clamp, args),
        _ => unreachable!("{op:?} is not inline"),
    };
    truncate(e, result, ty)
}

/// Fills 32 bits with a narrower value's sign.
pub(super) fn extend(e: &mut dyn Emitter, x: Lanes, ty: Type) -> Lanes {
    let spare = if ty.is_signed() { 32u32.saturating_sub(ty.bits()) } else { 0 };
    let raised = e.shift_by(Direction::Left, x, spare);
    e.shift_by(Direction::RightSigned, raised, spare)
}

fn truncate(e: &mut dyn Emitter, x: Lanes, ty: Type) -> Lanes {
    if matches!(ty.bits(), 8 | 16) { e.and_constant(x, ty.mask()) } else { x }
}

pub(super) fn convert(e: &mut dyn Emitter, from: Type, to: Type, x: Lanes) -> Lanes {
    let x = extend(e, x, from);
    let x = match (Width::of(from), Width::of(to)) {
        (Width::Narrow, Width::Wide) => e.widen(x, from.is_signed()),
        (Width::Wide, Width::Narrow) => e.low(x),
        _ => x,
    };
    truncate(e, x, to)
}

pub(super) fn compare(e: &mut dyn Emitter, c: Comparison, x: Lanes, y: Lanes) -> Lanes {
    let signed = match c.relation {
        Relation::Eq => return e.icmp(IntCC::Equal, x, y),
        Relation::Ne => return e.icmp(IntCC::NotEqual, x, y),
        Relation::Lt => IntCC::SignedLessThan,
        Relation::Le => IntCC::SignedLessThanOrEqual,
        Relation::Gt => IntCC::SignedGreaterThan,
        Relation::Ge => IntCC::SignedGreaterThanOrEqual,
        relation => unreachable!("integers have no {relation:?}"),
    };
    let (x, y) = (extend(e, x, c.ty), extend(e, y, c.ty));
    e.icmp(if c.ty.is_signed() { signed } else { signed.unsigned() }, x, y)
}

pub(super) fn add_with_carry(e: &mut dyn Emitter, x: Lanes, y: Lanes, carry: Lanes) -> [Lanes; 2] {
    let minus_carry = if e.width(x) == Width::Wide { e.widen(carry, true) } else { carry };
    let partial = e.iadd(x, y);
    let sum = e.isub(partial, minus_carry);
    let first = e.icmp(IntCC::UnsignedLessThan, partial, x);
    let second = e.icmp(IntCC::UnsignedLessThan, sum, partial);
    [sum, e.bor(first, second)]
}

fn multiply(e: &mut dyn Emitter, part: ProductPart, ty: Type, x: Arg, y: Arg) -> Lanes {
    let power = y.constant.map(|bits| ty.extend(bits)).filter(|bits| bits.is_power_of_two());
    match (part, ty.bits(), power) {
        (ProductPart::High, 32, _) => return e.high_product(x.lanes, y.lanes, ty.is_signed()),
        (ProductPart::Wide, 32, None) => return e.wide_product(x.lanes, y.lanes, ty.is_signed()),
        _ => {}
    }
    let factor = |e: &mut dyn Emitter, arg: Arg| match (part, ty.doubled()) {
        (ProductPart::High | ProductPart::Wide, Some(wide)) => convert(e, ty, wide, arg.lanes),
        _ => arg.lanes,
    };
    let first = factor(e, x);
    let product = match power {
        Some(power) => e.shift_by(Direction::Left, first, power.ilog2()),
        None => {
            let second = factor(e, y);
            e.imul(first, second)
        }
    };
    match part {
        ProductPart::High => e.shift_by(Direction::Right, product, ty.bits()),
        _ => product,
    }
}

/// Divides through `f64`, which is exact for 32 bits, has a vector form and never traps.
///
/// Division by zero gives all ones, as on hardware.
fn divide(e: &mut dyn Emitter, op: IntOp, ty: Type, x: Lanes, y: Lanes) -> Lanes {
    let [dividend, divisor] = [x, y].map(|value| float::double_from_word(e, value, ty.is_signed()));
    let exact = e.fdiv(dividend, divisor);
    let whole = e.round(Rounding::Zero, exact);
    let mut result = float::word_from_whole_double(e, whole);
    if op == IntOp::Rem {
        let multiple = e.imul(result, y);
        result = e.isub(x, multiple);
    }
    let zero = e.like(y, 0);
    let by_zero = e.icmp(IntCC::Equal, y, zero);
    e.bor(result, by_zero)
}

/// `lop3`: splits the table on its first variable until it is constant.
fn lookup(e: &mut dyn Emitter, table: u32, variables: &[Arg]) -> Lanes {
    let Some((variable, rest)) = variables.split_first() else {
        return e.constant(Width::Narrow, 0u64.wrapping_sub(table.into()));
    };
    let rows = 1 << rest.len();
    let all = (1 << rows) - 1;
    let (when_clear, when_set) = (table & all, table >> rows);
    let flips = match when_clear ^ when_set {
        0 => return lookup(e, when_clear, rest),
        difference if difference == all => variable.lanes,
        difference => {
            let difference = lookup(e, difference, rest);
            e.band(variable.lanes, difference)
        }
    };
    if when_clear == 0 {
        return flips;
    }
    let when_clear = lookup(e, when_clear, rest);
    e.bxor(when_clear, flips)
}

fn shift(e: &mut dyn Emitter, direction: Direction, x: Lanes, amount: Arg) -> Lanes {
    let top_bit = u64::from(e.width(x).ty().bits() - 1);
    match amount.constant {
        Some(amount) if amount <= top_bit || direction == Direction::RightSigned => {
            e.shift_by(direction, x, amount.min(top_bit) as u32)
        }
        Some(_) => e.like(x, 0),
        None => e.shift(direction, x, amount.lanes),
    }
}

fn funnel(e: &mut dyn Emitter, left: bool, clamp: bool, args: &[Arg]) -> Lanes {
    let (low, high, amount) = (args[0].lanes, args[1].lanes, args[2]);
    if let Some(amount) = amount.constant {
        let amount = if clamp { amount.min(32) } else { amount % 32 } as u32;
        return match if left { 32 - amount } else { amount } {
            0 => low,
            32 => high,
            right => {
                let low = e.shift_by(Direction::Right, low, right);
                let high = e.shift_by(Direction::Left, high, 32 - right);
                e.bor(low, high)
            }
        };
    }
    let width = e.like(low, 32);
    let own = if clamp { e.umin(amount.lanes, width) } else { e.and_constant(amount.lanes, 31) };
    let rest = e.isub(width, own);
    let (up, down) = if left { (own, rest) } else { (rest, own) };
    let (high, low) = (e.shift(Direction::Left, high, up), e.shift(Direction::Right, low, down));
    e.bor(high, low)
}
