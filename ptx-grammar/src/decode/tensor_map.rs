//! `tensormap.replace` and `tensormap.cp_fenceproxy` (PTX manual, sections 9.7.9.28 and 9.7.13.16).

use std::mem::offset_of;

use warplift_ir::Type::{self, B32, B64, U8, U16, U32, U64};
use warplift_ir::{
    Access, Collective, CopyOp, GroupKind, GroupOp, MAX_TENSOR_RANK, Op, Operand, Ordering, Route,
    Space, TensorElement, TensorMap,
};

use super::Decoder;
use super::address::Address;
use super::modifiers::{Choices, SCOPES};
use crate::error::Result;

/// What follows the address in a replacement.
#[derive(Clone, Copy)]
enum Value {
    Any,
    /// The index of one of so many elements, and then any value. Any higher dimension has none.
    Indexed(usize),
    /// A constant, of which so many are supported.
    Code(usize),
}

/// Each field's offset, and the type in which it is held.
const FIELDS: &Choices<(usize, Type, Value)> = &[
    ("global_address", (offset_of!(TensorMap, address), U64, Value::Any)),
    ("rank", (offset_of!(TensorMap, last_dimension), U8, Value::Any)),
    ("box_dim", (offset_of!(TensorMap, box_sizes), U16, Value::Indexed(MAX_TENSOR_RANK))),
    ("global_dim", (offset_of!(TensorMap, sizes), U32, Value::Indexed(MAX_TENSOR_RANK))),
    ("global_stride", (offset_of!(TensorMap, strides), U64, Value::Indexed(MAX_TENSOR_RANK - 1))),
    ("element_stride", (offset_of!(TensorMap, steps), U8, Value::Indexed(MAX_TENSOR_RANK))),
    ("elemtype", (offset_of!(TensorMap, element), U8, Value::Code(TensorElement::ALL.len()))),
    ("interleave_layout", (offset_of!(TensorMap, interleave), U8, Value::Code(3))),
    ("swizzle_mode", (offset_of!(TensorMap, swizzle), U8, Value::Code(4))),
    ("fill_mode", (offset_of!(TensorMap, fills_with_nan), U8, Value::Code(2))),
];

pub(super) fn tensormap(cx: &mut Decoder) -> Result<()> {
    if cx.one_of(&[("replace", true), ("cp_fenceproxy", false)])? {
        replace(cx)
    } else {
        publish(cx)
    }
}

fn replace(cx: &mut Decoder) -> Result<()> {
    cx.require("tile")?;
    cx.require("b1024")?;
    let (mut field, held, value) = cx.one_of(FIELDS)?;
    let ty = cx.ty(&[&[if held == U64 { B64 } else { B32 }]])?;
    let space = cx.space(&[Space::Global, Space::Shared]);
    let Address { space, base, offset } = cx.address(space)?;
    let value = match value {
        Value::Any => cx.source(ty)?,
        Value::Indexed(count) => {
            let index = cx.literal()? as usize;
            if index >= MAX_TENSOR_RANK {
                return Err(cx.invalid(format_args!("needs an index below {MAX_TENSOR_RANK}")));
            }
            if index >= count {
                return cx.source(ty).map(drop);
            }
            field += index * held.bytes() as usize;
            cx.source(ty)?
        }
        Value::Code(count) => match cx.literal()? {
            code if code < count as u64 => Operand::Immediate(code),
            code => {
                return Err(cx.mnemonic.unsupported(format_args!("{} with {code}", cx.mnemonic)));
            }
        },
    };
    let value = match value {
        Operand::Immediate(bits) => Operand::Immediate(bits & held.mask()),
        value => value,
    };
    let offset = offset.wrapping_add(field as i64);
    let access = Access { space, ty: held, count: 1, offset, ordering: Ordering::Weak };
    cx.emit(Op::Store(access), &[], &[base, value]);
    Ok(())
}

/// The warp meets, and then each of its lanes makes the same copy, and waits for it.
fn publish(cx: &mut Decoder) -> Result<()> {
    for word in ["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"] {
        cx.require(word)?;
    }
    let scope = cx.one_of(SCOPES)?;
    let (to, from) = (cx.generic_address(Space::Global)?, cx.generic_address(Space::Shared)?);
    let bytes = size_of::<TensorMap>() as u64;
    if cx.literal()? != bytes {
        return Err(cx.invalid(format_args!("needs a size of {bytes}")));
    }
    let copy = CopyOp::Bulk { route: Route::ToGlobal, reduction: None };
    cx.emit(Op::Collective(Collective::Sync), &[], &[Operand::Immediate(u32::MAX.into())]);
    cx.emit(Op::Copy(copy), &[], &[to, from, Operand::Immediate(bytes)]);
    let kind = GroupKind::Bulk;
    super::copy::group(cx, &[GroupOp::Commit(kind), GroupOp::Wait(kind, 0)])?;
    cx.emit(Op::Collective(Collective::Sync), &[], &[Operand::Immediate(u32::MAX.into())]);
    cx.emit(Op::Fence(scope), &[], &[]);
    Ok(())
}
