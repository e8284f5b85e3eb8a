//! Inline loads and stores, for addresses at known distances from one another.

use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use smallvec::{SmallVec, smallvec};
use warplift_ir::{Access, Type};

use super::block::BlockEmitter;
use super::emit::{Emitter, Lanes, scalar_type, vector_count, vector_type};
use super::function::CHECKED;
use super::plan::Op;
use crate::flat::Width;
use crate::lanes::SLICE;

/// The addresses of a slice's lanes.
#[derive(Clone, Copy)]
pub(super) struct Addresses {
    pub pointer: Value,
    pub offsets: [i32; SLICE],
}

impl BlockEmitter<'_, '_> {
    pub(super) fn uniform_load(&mut self, op: &Op<'_>, access: Access) {
        let pointer = self.pointer(op.sources[0], access.space);
        for (element, &dest) in op.dests.iter().enumerate() {
            let offset = (access.offset - pointer.bias) as i32 + element_offset(access, element);
            let value = load_scalar(&mut self.emitter(false), access.ty, pointer.groups[0], offset);
            self.define_scalars(dest, smallvec![value]);
        }
    }
}

pub(super) fn element_offset(access: Access, element: usize) -> i32 {
    element as i32 * access.ty.bytes() as i32
}

fn are_spaced(offsets: &[i32], stride: u32) -> bool {
    offsets.windows(2).all(|pair| pair[1] - pair[0] == stride.cast_signed())
}

/// Whether each lane moves four words, which are cheaper to transpose than to move singly.
fn is_quad(access: Access) -> bool {
    (access.ty.bytes(), access.count) == (4, 4)
}

/// Four consecutive words for each lane of a slice.
#[derive(Clone, Copy)]
pub(super) enum Quads {
    /// The same four for each half of the slice.
    Alike(Lanes),
    Transposed([[Value; 4]; 2]),
}

impl Quads {
    pub fn load(e: &mut Emitter<'_, '_>, at: &Addresses) -> Quads {
        let mut rows: SmallVec<[Value; SLICE]> = SmallVec::new();
        for (lane, &offset) in at.offsets.iter().enumerate() {
            let repeated = at.offsets[..lane].iter().position(|&earlier| earlier == offset);
            let fresh = || e.b.ins().load(types::I32X4, CHECKED, at.pointer, offset);
            rows.push(repeated.map_or_else(fresh, |earlier| rows[earlier]));
        }
        if at.offsets.chunks(4).all(|half| are_spaced(half, 0)) {
            return Quads::Alike(Lanes::from_fn(2, |half| rows[4 * half]));
        }
        let halves = rows.as_chunks().0;
        let low = transpose(e, halves[0]);
        Quads::Transposed([low, if halves[0] == halves[1] { low } else { transpose(e, halves[1]) }])
    }

    pub fn element(self, e: &mut Emitter<'_, '_>, index: usize) -> Lanes {
        match self {
            Quads::Alike(rows) => e.zip([rows], |b, [row]| {
                Emitter { b, is_vector: true }.pick(row, row, [index as u8; 4])
            }),
            Quads::Transposed(halves) => Lanes::from_fn(2, |half| halves[half][index]),
        }
    }
}

impl Addresses {
    /// Whether each four lanes' words are one vector.
    pub fn are_dense_words(&self) -> bool {
        self.offsets.chunks(4).all(|half| are_spaced(half, 4))
    }
}

fn transpose(e: &mut Emitter<'_, '_>, [a, b, c, d]: [Value; 4]) -> [Value; 4] {
    let (low, high) = ([0, 4, 1, 5], [2, 6, 3, 7]);
    let pairs = [(e.pick(a, b, low), e.pick(c, d, low)), (e.pick(a, b, high), e.pick(c, d, high))];
    [0, 1, 2, 3].map(|row| {
        e.pick(pairs[row / 2].0, pairs[row / 2].1, [[0, 1, 4, 5], [2, 3, 6, 7]][row % 2])
    })
}

pub(super) fn load_scalar(e: &mut Emitter<'_, '_>, ty: Type, pointer: Value, offset: i32) -> Value {
    match ty.bytes() {
        4 if ty.is_float() => e.b.ins().load(types::F32, CHECKED, pointer, offset),
        8 if ty.is_float() => e.b.ins().load(types::F64, CHECKED, pointer, offset),
        1 => e.b.ins().uload8(types::I32, CHECKED, pointer, offset),
        2 => e.b.ins().uload16(types::I32, CHECKED, pointer, offset),
        _ => e.b.ins().load(scalar_type(Width::of(ty)), CHECKED, pointer, offset),
    }
}

/// Loads each element of a slice.
pub(super) fn load(
    e: &mut Emitter<'_, '_>,
    access: Access,
    at: &Addresses,
) -> SmallVec<[Lanes; 4]> {
    if is_quad(access) {
        let quads = Quads::load(e, at);
        return (0..4).map(|index| quads.element(e, index)).collect();
    }
    let width = Width::of(access.ty);
    let element = |element| {
        let offsets = at.offsets.map(|offset| offset + element_offset(access, element));
        let parts: SmallVec<[&[i32]; 4]> = offsets.chunks(SLICE / vector_count(width)).collect();
        let mut loaded: SmallVec<[Value; 4]> = SmallVec::new();
        Lanes::from_fn(parts.len(), |part| {
            let repeated = parts[..part].iter().position(|earlier| *earlier == parts[part]);
            let fresh = || load_vector(e, access.ty, at.pointer, parts[part]);
            loaded.push(repeated.map_or_else(fresh, |earlier| loaded[earlier]));
            loaded[part]
        })
    };
    (0..access.count.into()).map(element).collect()
}

pub(super) fn load_vector(
    e: &mut Emitter<'_, '_>,
    ty: Type,
    pointer: Value,
    offsets: &[i32],
) -> Value {
    let vector: ir::Type = vector_type(Width::of(ty));
    if are_spaced(offsets, ty.bytes()) {
        return match ty.bytes() {
            1 => {
                let word = e.b.ins().load(types::I32, CHECKED, pointer, offsets[0]);
                let bytes = e.b.ins().scalar_to_vector(vector, word);
                let bytes = e.cast(bytes, types::I8X16);
                let halves = e.b.ins().uwiden_low(bytes);
                e.b.ins().uwiden_low(halves)
            }
            2 => e.b.ins().uload16x4(CHECKED, pointer, offsets[0]),
            _ => e.b.ins().load(vector, CHECKED, pointer, offsets[0]),
        };
    }
    // As floats, they go straight to vector registers.
    let ty = match ty.bytes() {
        4 => Type::F32,
        8 => Type::F64,
        _ => ty,
    };
    let first = load_scalar(e, ty, pointer, offsets[0]);
    let shape = if ty.bytes() >= 4 { e.float_type(Width::of(ty)) } else { vector };
    let mut lanes = match offsets[1..].contains(&offsets[0]) {
        true => e.b.ins().splat(shape, first),
        false => e.b.ins().scalar_to_vector(shape, first),
    };
    for (lane, &offset) in offsets.iter().enumerate().filter(|(_, offset)| **offset != offsets[0]) {
        let value = load_scalar(e, ty, pointer, offset);
        lanes = e.b.ins().insertlane(lanes, value, lane as u8);
    }
    e.cast(lanes, vector)
}

/// Stores each element of a slice. Where lanes collide, the highest wins.
pub(super) fn store(e: &mut Emitter<'_, '_>, access: Access, at: &Addresses, elements: &[Lanes]) {
    if is_quad(access) && !are_spaced(&at.offsets[..4], 0) {
        for (quad, offsets) in at.offsets.chunks(4).enumerate() {
            let rows = transpose(e, [0, 1, 2, 3].map(|element| elements[element].parts()[quad]));
            for (row, &offset) in rows.into_iter().zip(offsets) {
                e.b.ins().store(CHECKED, row, at.pointer, offset);
            }
        }
        return;
    }
    for (element, &values) in elements.iter().enumerate() {
        let offsets = at.offsets.map(|offset| offset + element_offset(access, element));
        let per_vector = SLICE / values.parts().len();
        for (part, &vector) in values.parts().iter().enumerate() {
            let lanes = part * per_vector..(part + 1) * per_vector;
            if access.ty.bytes() >= 4 && are_spaced(&offsets[lanes.clone()], access.ty.bytes()) {
                e.b.ins().store(CHECKED, vector, at.pointer, offsets[lanes.start]);
                continue;
            }
            for lane in lanes.filter(|&lane| !offsets[lane + 1..].contains(&offsets[lane])) {
                store_scalar(e, access.ty, values, lane, at.pointer, offsets[lane]);
            }
        }
    }
}

/// Stores one lane of a value.
pub(super) fn store_scalar(
    e: &mut Emitter<'_, '_>,
    ty: Type,
    values: Lanes,
    lane: usize,
    pointer: Value,
    offset: i32,
) {
    let value = e.lane(values, lane);
    match ty.bytes() {
        1 => e.b.ins().istore8(CHECKED, value, pointer, offset),
        2 => e.b.ins().istore16(CHECKED, value, pointer, offset),
        _ => e.b.ins().store(CHECKED, value, pointer, offset),
    };
}
