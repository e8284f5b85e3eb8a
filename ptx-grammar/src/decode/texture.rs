//! `tex`, `tld4`, `txq`, `istypep` and `suq` (PTX manual, sections 9.7.10 and 9.7.11.4).

use warplift_ir::Type::{self, B16, B32, F16, F16x2, F32, Pred, S32, U32, U64};
use warplift_ir::{
    Access, Clamp, Comparison, Compute, Conversion, Footprint, Geometry, GlobalId, IntOp, Lookup,
    Op, Operand, Ordering, Reg, Relation, Rounding, Space, Symbol, TextureOp,
};

use super::Decoder;
use super::modifiers::Choices;
use super::operands::{Fit, Sources, expected};
use crate::error::Result;
use crate::outline::global::{SAMPLER_TAG, SURFACE_TAG, TEXTURE_TAG};
use crate::syntax::operand::{Arg, Form};

pub(super) const ZERO: Operand = Operand::Immediate(0);

/// A geometry, and whether it has layers.
pub(super) type Shape = (Geometry, bool);

/// Surfaces have the first five, and `sured` the first three.
pub(super) const SHAPES: &Choices<Shape> = &[
    ("1d", (Geometry::Line, false)),
    ("2d", (Geometry::Plane, false)),
    ("3d", (Geometry::Volume, false)),
    ("a1d", (Geometry::Line, true)),
    ("a2d", (Geometry::Plane, true)),
    ("cube", (Geometry::Cube, false)),
    ("acube", (Geometry::Cube, true)),
];

pub(super) fn tex(cx: &mut Decoder) -> Result<()> {
    use Footprint::{Base, Gradients, Level};
    let footprint = cx.choice(&[("base", Base), ("level", Level), ("grad", Gradients)]);
    let (shape, result) = (cx.one_of(SHAPES)?, cx.ty(&[&[U32, S32, F16, F16x2, F32]])?);
    let coordinates = cx.ty(&[if shape.0 == Geometry::Cube { &[F32] } else { &[S32, F32] }])?;
    if (footprint, coordinates) == (Some(Gradients), S32) {
        return cx.refuse();
    }
    look_up(cx, shape, footprint.unwrap_or(Base), result, coordinates)
}

pub(super) fn tld4(cx: &mut Decoder) -> Result<()> {
    let channel = cx.one_of(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)])?;
    let shape = cx.one_of(&[SHAPES[1], SHAPES[4], SHAPES[5], SHAPES[6]])?;
    let (result, coordinates) = (cx.ty(&[&[U32, S32, F32]])?, cx.ty(&[&[F32]])?);
    look_up(cx, shape, Footprint::Gather(channel), result, coordinates)
}

fn look_up(
    cx: &mut Decoder,
    shape @ (geometry, is_layered): Shape,
    footprint: Footprint,
    result: Type,
    coordinates: Type,
) -> Result<()> {
    let (vector, count) = if result == F16x2 { ("v2", 2) } else { ("v4", 4) };
    cx.require(vector)?;
    let written = cx.arg()?;
    let (values, resident) = match &written.form {
        Form::Pair(pair) => (&pair[0], Some(cx.write(&pair[1], Pred, Fit::Exact)?)),
        _ => (written, None),
    };
    let dests = cx.within(values, |cx| cx.dest_vector(result, count, Fit::Exact))?;
    let mut sources = place(cx, shape, coordinates)?;

    let mut detail = Sources::new();
    match footprint {
        Footprint::Base | Footprint::Gather(_) => {}
        Footprint::Level => detail.push(cx.source(coordinates)?),
        Footprint::Gradients => {
            detail.extend(axes(cx, geometry, F32)?);
            detail.extend(axes(cx, geometry, F32)?);
        }
    }
    let is_offset = |arg: &Arg| matches!(arg.form, Form::Vector(_));
    let has_offsets = cx.args.first().is_some_and(is_offset) || cx.next_length() > 1;
    let has_offsets = has_offsets && geometry != Geometry::Cube;
    sources.extend(if has_offsets { axes(cx, geometry, S32)? } else { [ZERO; 3] });
    sources.extend(detail);
    // Only depth textures are compared with this, and there are none.
    if !cx.args.is_empty() {
        cx.source(F32)?;
    }

    let lookup = Lookup { geometry, is_layered, is_indexed: coordinates == S32, footprint };
    let op = Op::Texture(TextureOp::Lookup(lookup));
    if matches!(result, F16 | F16x2) {
        let singles = [(); 4].map(|()| cx.temporary(F32));
        cx.emit(op, &singles, &sources);
        narrow(cx, singles, &dests);
    } else {
        cx.emit(op, &dests, &sources);
    }
    // There are no sparse arrays, so every texel is resident.
    if let Some(resident) = resident {
        cx.assign(resident, Compute::Move(Pred), &[Operand::Immediate(1)]);
    }
    Ok(())
}

/// Rounds four results to halves, in four registers or in two.
fn narrow(cx: &mut Decoder, singles: [Reg; 4], dests: &[Reg]) {
    let convert = Compute::Convert(Conversion {
        to: F16,
        from: F32,
        rounding: Rounding::Nearest,
        to_whole: false,
        flushes: false,
        clamp: Clamp::None,
        stays_finite: false,
    });
    let halves = singles.map(|single| cx.step(F16, convert, &[Operand::Reg(single)]));
    let gather = if dests.len() == 4 { Compute::Move(B16) } else { Compute::Pack(B32) };
    for (&dest, halves) in dests.iter().zip(halves.chunks(4 / dests.len())) {
        cx.assign(dest, gather, halves);
    }
}

pub(super) fn istypep(cx: &mut Decoder) -> Result<()> {
    let tags = [("texref", TEXTURE_TAG), ("samplerref", SAMPLER_TAG), ("surfref", SURFACE_TAG)];
    let (tag, dest, value) = (cx.one_of(&tags)?, cx.dest(Pred)?, cx.source(U64)?);
    let tagged = cx.int_step(IntOp::And, U64, &[value, Operand::Immediate(tag)]);
    let differs = Comparison { relation: Relation::Ne, ty: U64, flushes: false };
    cx.assign(dest, Compute::Compare(differs), &[tagged, ZERO]);
    Ok(())
}

pub(super) fn txq(cx: &mut Decoder) -> Result<()> {
    let has_level = cx.take("level");
    size(cx, |cx| if has_level { cx.source(S32) } else { Ok(ZERO) })
}

pub(super) fn suq(cx: &mut Decoder) -> Result<()> {
    size(cx, |_| Ok(ZERO))
}

fn size(cx: &mut Decoder, level: impl FnOnce(&mut Decoder) -> Result<Operand>) -> Result<()> {
    let axis = cx.one_of(&[("width", 0), ("height", 1), ("depth", 2)])?;
    cx.ty(&[&[B32]])?;
    let mut dests = [(); 3].map(|()| cx.temporary(B32));
    dests[axis] = cx.dest(B32)?;
    let arg = cx.arg()?;
    let object = match &arg.form {
        Form::Address(parts) if parts.len() == 1 => cx.read(&parts[0], U64)?,
        _ => return Err(expected("an object in brackets", arg)),
    };
    let level = level(cx)?;
    cx.emit(Op::Texture(TextureOp::Size), &dests, &[object, level]);
    Ok(())
}

/// Takes `[object, {layer, coordinates...}]`, as the object, a layer and three coordinates.
pub(super) fn place(cx: &mut Decoder, (geometry, is_layered): Shape, ty: Type) -> Result<Sources> {
    let arg = cx.arg()?;
    let (object, vector) = match &arg.form {
        Form::Address(parts) if parts.len() == 2 => (&parts[0], &parts[1]),
        Form::Address(parts) if parts.len() == 3 => {
            return Err(parts[1].span.unsupported("a sampler apart from its texture"));
        }
        _ => return Err(expected("an object and coordinates in brackets", arg)),
    };
    let mut sources = Sources::from_slice(&[cx.read(object, U64)?]);
    sources.extend((!is_layered).then_some(ZERO));
    let count = geometry.axes() + usize::from(is_layered);
    sources.extend(cx.within(vector, |cx| leading(cx, count, ty))?);
    sources.resize(5, ZERO);
    Ok(sources)
}

/// Takes a vector with a value for each axis.
fn axes(cx: &mut Decoder, geometry: Geometry, ty: Type) -> Result<[Operand; 3]> {
    let values = leading(cx, geometry.axes(), ty)?;
    Ok([0, 1, 2].map(|axis| values.get(axis).copied().unwrap_or(ZERO)))
}

/// Takes a vector, which may be padded to four elements, and gives its first `count`.
fn leading(cx: &mut Decoder, count: usize, ty: Type) -> Result<Sources> {
    let length = cx.next_length().clamp(count, 4);
    let mut values = cx.source_vector(ty, length as u8, Fit::Exact)?;
    values.truncate(count);
    Ok(values)
}

impl<'d, 'a> Decoder<'d, 'a> {
    /// The value of a texture or surface reference.
    pub(super) fn load_handle(&mut self, variable: GlobalId) -> Operand {
        let (handle, ordering) = (self.temporary(U64), Ordering::ReadOnly);
        let access = Access { space: Space::Global, ty: U64, count: 1, offset: 0, ordering };
        self.emit(Op::Load(access), &[handle], &[Operand::Address(Symbol::Global(variable), 0)]);
        Operand::Reg(handle)
    }

    /// Lets `take` take a part of an operand as if it were the next operand.
    fn within<T>(&mut self, part: &'d Arg<'a>, take: impl FnOnce(&mut Self) -> T) -> T {
        let rest = std::mem::replace(&mut self.args, std::slice::from_ref(part));
        let taken = take(self);
        self.args = rest;
        taken
    }
}
