//! The updates that `atom` and `red` make.

use std::cmp::{max_by_key, min_by_key};

use warplift_ir::{AtomicOp, Clamp, Space, Type};

use crate::float::element::{BFloat, Element, Half, Single};
use crate::float::{maximum, minimum};

/// From the old bits, the operand and the second operand of `cas`, to the new bits.
type Update = fn(u64, u64, u64) -> u64;

/// The update that `atom` and `red` make to one element. `None` if PTX has no such instruction.
///
/// It maps the old bits, the operand and the second operand of `cas` to the new bits, all
/// zero-extended. An `.f32` sum flushes subnormals everywhere but in [`Space::Shared`], so for a
/// generic address the caller must pass the space that it points into.
pub fn atomic_update(op: AtomicOp, ty: Type, space: Space) -> Option<Update> {
    Some(match (op, ty) {
        (AtomicOp::Exch, _) => |_, new, _| new,
        (AtomicOp::Cas, _) => |old, expected, new| if old == expected { new } else { old },
        (AtomicOp::Add, Type::F32) if space == Space::Shared => add_single::<false>,
        (AtomicOp::Add, Type::F32) => add_single::<true>,
        (AtomicOp::Add, Type::F64) => {
            |old, b, _| (f64::from_bits(old) + f64::from_bits(b)).to_bits()
        }
        (_, Type::F16) => halves::<Half, 1>(op)?,
        (_, Type::F16x2) => halves::<Half, 2>(op)?,
        (_, Type::BF16) => halves::<BFloat, 1>(op)?,
        (_, Type::BF16x2) => halves::<BFloat, 2>(op)?,
        _ if !ty.is_integer() => return None,

        (AtomicOp::And, _) => |old, b, _| old & b,
        (AtomicOp::Or, _) => |old, b, _| old | b,
        (AtomicOp::Xor, _) => |old, b, _| old ^ b,
        (AtomicOp::Add, Type::U32 | Type::S32) => |old, b, _| (old.wrapping_add(b) as u32).into(),
        (AtomicOp::Add, Type::U64 | Type::S64) => |old, b, _| old.wrapping_add(b),
        (AtomicOp::Inc, Type::U32) => |old, top, _| if old >= top { 0 } else { old + 1 },
        (AtomicOp::Dec, Type::U32) => |old, top, _| old.wrapping_sub(1).min(top),
        (AtomicOp::Min, Type::U32 | Type::U64) => |old, b, _| old.min(b),
        (AtomicOp::Max, Type::U32 | Type::U64) => |old, b, _| old.max(b),
        (AtomicOp::Min, Type::S32) => |old, b, _| min_by_key(old, b, |&bits| bits as i32),
        (AtomicOp::Max, Type::S32) => |old, b, _| max_by_key(old, b, |&bits| bits as i32),
        (AtomicOp::Min, Type::S64) => |old, b, _| min_by_key(old, b, |bits| bits.cast_signed()),
        (AtomicOp::Max, Type::S64) => |old, b, _| max_by_key(old, b, |bits| bits.cast_signed()),
        _ => return None,
    })
}

fn add_single<const FLUSHES: bool>(old: u64, operand: u64, _: u64) -> u64 {
    let sum = Single::read(old as u32, FLUSHES) + Single::read(operand as u32, FLUSHES);
    Single::write(sum, FLUSHES, Clamp::None).into()
}

fn halves<E: Element, const COUNT: u32>(op: AtomicOp) -> Option<Update> {
    Some(match op {
        AtomicOp::Add => |old, b, _| each_half::<E, COUNT>(old, b, |x, y| x + y),
        AtomicOp::Min => |old, b, _| each_half::<E, COUNT>(old, b, minimum),
        AtomicOp::Max => |old, b, _| each_half::<E, COUNT>(old, b, maximum),
        _ => return None,
    })
}

fn each_half<E: Element, const COUNT: u32>(a: u64, b: u64, op: impl Fn(f32, f32) -> f32) -> u64 {
    let element = |shift: u32| {
        let value = op(E::widen((a >> shift) as u32), E::widen((b >> shift) as u32));
        u64::from(E::narrow(value)) << shift
    };
    (0..COUNT).map(|index| element(16 * index)).sum()
}
