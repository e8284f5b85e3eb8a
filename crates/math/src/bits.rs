//! Counting, finding and moving bits.

use warplift_ir::{IntOp, PermuteMode, Type};

use crate::lanes::{Function, lanewise};

pub(crate) fn function(op: IntOp, ty: Type) -> Option<Function> {
    let is_signed = ty.is_signed();
    match ty {
        Type::B32 | Type::U32 | Type::S32 => match op {
            IntOp::FindNth => lanewise(find_nth),
            IntOp::BitMask { clamp } => lanewise(move |[start, count]: [u32; 2]| {
                narrow::low_bits(amount(count, clamp)).unbounded_shl(amount(start, clamp))
            }),
            IntOp::Extend { clamp } => lanewise(move |[a, count]: [u32; 2]| {
                narrow::extract(a, 0, amount(count, clamp), is_signed)
            }),
            IntOp::Permute(None) => lanewise(|[a, b, c]: [u32; 3]| permute(a, b, c)),
            IntOp::Permute(Some(mode)) => {
                let selectors = selectors(mode);
                lanewise(move |[a, b, c]: [u32; 3]| {
                    permute(a, b, (selectors >> (16 * (c & 3))) as u32)
                })
            }
            _ => narrow::function(op, is_signed),
        },
        Type::B64 | Type::U64 | Type::S64 => wide::function(op, is_signed),
        _ => None,
    }
}

/// Defines the instructions that come in both widths.
macro_rules! in_width {
    ($module:ident, $word:ty) => {
        mod $module {
            use super::{Function, IntOp, lanewise};

            const TOP_BIT: u32 = <$word>::BITS - 1;

            pub(super) fn function(op: IntOp, is_signed: bool) -> Option<Function> {
                match op {
                    IntOp::PopCount => lanewise(|[a]: [$word; 1]| a.count_ones()),
                    IntOp::LeadingZeros => lanewise(|[a]: [$word; 1]| a.leading_zeros()),
                    IntOp::Reverse => lanewise(|[a]: [$word; 1]| a.reverse_bits()),
                    IntOp::FindHighest { as_shift } => lanewise(move |[a]: [$word; 1]| {
                        let a = if is_signed && a.cast_signed() < 0 { !a } else { a };
                        match a.leading_zeros() {
                            <$word>::BITS => u32::MAX,
                            zeros if as_shift => zeros,
                            zeros => TOP_BIT - zeros,
                        }
                    }),
                    IntOp::Extract => lanewise(move |[a, start, count]: [$word; 3]| {
                        extract(a, (start as u8).into(), (count as u8).into(), is_signed)
                    }),
                    IntOp::Insert => lanewise(|[field, base, start, count]: [$word; 4]| {
                        let start = (start as u8).into();
                        let mask = low_bits((count as u8).into()).unbounded_shl(start);
                        field.unbounded_shl(start) & mask | base & !mask
                    }),
                    _ => None,
                }
            }

            #[inline(always)]
            pub(super) fn low_bits(count: u32) -> $word {
                !<$word>::MAX.unbounded_shl(count)
            }

            #[inline(always)]
            pub(super) fn extract(a: $word, start: u32, count: u32, is_signed: bool) -> $word {
                let mask = low_bits(count);
                if !is_signed {
                    return a.unbounded_shr(start) & mask;
                }
                let field = (a.cast_signed() >> start.min(TOP_BIT)).cast_unsigned() & mask;
                let sign = mask ^ mask >> 1;
                (field ^ sign).wrapping_sub(sign)
            }
        }
    };
}

in_width!(narrow, u32);
in_width!(wide, u64);

/// A position or a count of bits, under `.clamp` or `.wrap`.
#[inline(always)]
fn amount(value: u32, clamp: bool) -> u32 {
    if clamp { value.min(32) } else { value % 32 }
}

fn find_nth([mask, base, offset]: [u32; 3]) -> u32 {
    let is_set = |&position: &u32| mask.unbounded_shr(position) & 1 == 1;
    let offset = offset.cast_signed();
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        _ if base >= 32 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(u32::MAX)
}

/// Each of the selector's low four nibbles picks a byte of `b:a`, or with bit 3 that byte's sign.
#[inline(always)]
fn permute(a: u32, b: u32, selector: u32) -> u32 {
    let mut result = 0;
    for index in 0..4 {
        let nibble = selector >> (4 * index);
        let source = if nibble & 4 == 0 { a } else { b };
        let on_top = (source << (8 * (!nibble & 3))).cast_signed();
        let byte = on_top >> if nibble & 8 == 0 { 24 } else { 31 };
        result |= (byte.cast_unsigned() & 0xff) << (8 * index);
    }
    result
}

/// The four selectors that a mode chooses from, the first in the low 16 bits.
fn selectors(mode: PermuteMode) -> u64 {
    match mode {
        PermuteMode::F4e => 0x6543_5432_4321_3210,
        PermuteMode::B4e => 0x0123_7012_6701_5670,
        PermuteMode::Rc8 => 0x3333_2222_1111_0000,
        PermuteMode::Ecl => 0x3333_3222_3211_3210,
        PermuteMode::Ecr => 0x3210_2210_1110_0000,
        PermuteMode::Rc16 => 0x3232_1010_3232_1010,
    }
}
