//! `setp` on halves, and `testp`.

use warplift_ir::{Comparison, FloatClass, Relation, Type};

use crate::float::element::{BFloat, Element, Half};
use crate::lanes::{Function, lanewise};
use crate::soft::Format;

pub(crate) fn comparison(comparison: Comparison) -> Option<Function> {
    match comparison.ty {
        Type::F16 => halves::<Half, 1>(comparison),
        Type::F16x2 => halves::<Half, 2>(comparison),
        Type::BF16 => halves::<BFloat, 1>(comparison),
        Type::BF16x2 => halves::<BFloat, 2>(comparison),
        _ => None,
    }
}

/// Bit `i` of the result is the answer for element `i`.
fn halves<E: Element, const COUNT: u32>(comparison: Comparison) -> Option<Function> {
    use Relation::*;
    let Comparison { relation, flushes, .. } = comparison;
    let if_less = matches!(relation, Ne | Lt | Le | Neu | Ltu | Leu | Num);
    let if_equal = matches!(relation, Eq | Le | Ge | Equ | Leu | Geu | Num);
    let if_greater = matches!(relation, Ne | Gt | Ge | Neu | Gtu | Geu | Num);
    let if_unordered = matches!(relation, Equ | Neu | Ltu | Leu | Gtu | Geu | Nan);
    lanewise(move |[a, b]: [u32; 2]| {
        let mut answers = 0;
        for index in 0..COUNT {
            let (a, b) = (E::read(a >> (16 * index), flushes), E::read(b >> (16 * index), flushes));
            let holds = if_less & (a < b)
                | if_equal & (a == b)
                | if_greater & (a > b)
                | if_unordered & (a.is_nan() | b.is_nan());
            answers |= u32::from(holds) << index;
        }
        answers
    })
}

/// Each class is a range of magnitudes, except that PTX counts zero as normal.
pub(crate) fn classification(class: FloatClass, ty: Type) -> Option<Function> {
    let format = match ty {
        Type::F32 => Format::F32,
        Type::F64 => Format::F64,
        _ => return None,
    };
    let (normal, infinity, sign) = (format.min_normal(), format.max_finite() + 1, format.sign());
    let (magnitudes, with_zero) = match class {
        FloatClass::Finite => (0..infinity, false),
        FloatClass::Infinite => (infinity..infinity + 1, false),
        FloatClass::Number => (0..infinity + 1, false),
        FloatClass::NotANumber => (infinity + 1..sign, false),
        FloatClass::Normal => (normal..infinity, true),
        FloatClass::Subnormal => (1..normal, false),
    };
    lanewise(move |[bits]: [u64; 1]| {
        let magnitude = bits & (sign - 1);
        u32::from(magnitudes.contains(&magnitude) | with_zero & (magnitude == 0))
    })
}
