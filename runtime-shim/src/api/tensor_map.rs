//! Tensor maps, which describe a tensor to the instructions that copy boxes of it.

use bytemuck::Zeroable;
use warplift_gpu::Attribute::{MaxSharedMemoryPerMultiprocessor, TensorMapAccessSupported};
use warplift_ir::{MAX_TENSOR_RANK, TensorElement, TensorMap};

use super::prelude::*;

const MAP_ALIGN: u64 = 64;
const MAX_BOX_SIDE: u32 = 256;
const MAX_PIXELS: u32 = 1024;

/// In the order of `CUtensorMapDataType`, without the packed types that follow.
const ELEMENTS: [TensorElement; 13] = {
    use TensorElement::*;
    [U8, U16, U32, S32, U64, S64, F16, F32, F64, BF16, F32Ftz, TF32, TF32Ftz]
};

/// The arguments that both kinds of map have.
struct Tensor {
    element: u32,
    rank: u32,
    address: Address,
    sizes: In<u64>,
    strides: In<u64>,
    steps: In<u32>,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
}

impl Tensor {
    /// A map that lacks only its box, whose rows have `row` elements.
    fn encode(&self, call: Call, row: u32) -> Result<TensorMap> {
        if call.gpu()?.limit(TensorMapAccessSupported) == 0 {
            return Err(Error::new(Status::NOT_SUPPORTED, "the GPU has no tensor maps"));
        }
        let rank = self.rank as usize;
        let element = *ELEMENTS.get(self.element as usize).ok_or(invalid("the type is unknown"))?;
        ensure((1..=MAX_TENSOR_RANK).contains(&rank), "the rank must be 1 to 5")?;
        ensure(
            self.interleave <= 2 && self.swizzle <= 3 && self.promotion <= 3 && self.fill <= 1,
            "the interleave, swizzle, promotion or fill is unknown",
        )?;
        ensure(self.interleave == 0 || rank >= 3, "an interleaved tensor needs three dimensions")?;
        ensure(self.fill == 0 || element.ty().is_float(), "only floats can be filled with NaN")?;
        let row_bytes = row.saturating_mul(element.ty().bytes());
        ensure(
            (1..=MAX_BOX_SIDE).contains(&row) && row_bytes.is_multiple_of(16),
            "a row of the box must have at most 256 elements, and a multiple of 16 bytes",
        )?;
        ensure(
            self.interleave != 0 || self.swizzle == 0 || row_bytes <= 16 << self.swizzle,
            "a row of the box is wider than the swizzle",
        )?;

        let mut map = TensorMap {
            last_dimension: rank as u8 - 1,
            element: element as u8,
            interleave: self.interleave as u8,
            swizzle: self.swizzle as u8,
            fills_with_nan: self.fill as u8,
            ..TensorMap::zeroed()
        };
        set_address(&mut map, self.address)?;
        for (to, &size) in map.sizes.iter_mut().zip(self.sizes.array(rank)?) {
            ensure((1..=1 << 32).contains(&size), "a dimension is empty or too long")?;
            *to = size as u32;
        }
        let align = alignment(&map);
        for (to, &stride) in map.strides.iter_mut().zip(self.strides.array(rank - 1)?) {
            ensure(
                stride < 1 << 40 && stride.is_multiple_of(align),
                "a stride is misaligned or too long",
            )?;
            *to = stride;
        }
        for (to, &step) in map.steps.iter_mut().zip(self.steps.array(rank)?) {
            ensure((1..=8).contains(&step), "an element stride must be 1 to 8")?;
            *to = step as u8;
        }
        Ok(map)
    }
}

fn alignment(map: &TensorMap) -> u64 {
    if map.interleave == 2 { 32 } else { 16 }
}

fn set_address(map: &mut TensorMap, address: Address) -> Result {
    map.address = address.0;
    ensure(address.0.is_multiple_of(alignment(map)), "the tensor's address is misaligned")
}

fn finish(call: Call, out: Out<TensorMap>, map: TensorMap, box_elements: u64) -> Result {
    let bytes = box_elements * u64::from(TensorElement::ALL[usize::from(map.element)].ty().bytes());
    let room = call.gpu()?.limit(MaxSharedMemoryPerMultiprocessor);
    ensure(bytes <= room.into(), "the box is larger than shared memory")?;
    ensure(out.as_input().address().0.is_multiple_of(MAP_ALIGN), "the map is misaligned")?;
    out.set(map)
}

#[entry(cuTensorMapEncodeTiled)]
fn encode_tiled(
    call: Call,
    out: Out<TensorMap>,
    element: u32,
    rank: u32,
    address: Address,
    sizes: In<u64>,
    strides: In<u64>,
    box_sizes: In<u32>,
    steps: In<u32>,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
) -> Result {
    let tensor = Tensor {
        element,
        rank,
        address,
        sizes,
        strides,
        steps,
        interleave,
        swizzle,
        promotion,
        fill,
    };
    let (mut map, mut elements) = (tensor.encode(call, box_sizes.get()?)?, 1);
    for (dimension, &side) in box_sizes.array(rank as usize)?.iter().enumerate() {
        ensure((1..=MAX_BOX_SIDE).contains(&side), "a side of the box must be 1 to 256")?;
        map.box_sizes[dimension] = side as u16;
        elements *= u64::from(side).div_ceil(map.steps[dimension].into());
    }
    finish(call, out, map, elements)
}

#[entry(cuTensorMapEncodeIm2col)]
fn encode_im2col(
    call: Call,
    out: Out<TensorMap>,
    element: u32,
    rank: u32,
    address: Address,
    sizes: In<u64>,
    strides: In<u64>,
    lower_corner: In<i32>,
    upper_corner: In<i32>,
    channels: u32,
    pixels: u32,
    steps: In<u32>,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
) -> Result {
    let tensor = Tensor {
        element,
        rank,
        address,
        sizes,
        strides,
        steps,
        interleave,
        swizzle,
        promotion,
        fill,
    };
    let mut map = TensorMap { is_im2col: 1, ..tensor.encode(call, channels)? };
    ensure(rank >= 3, "im2col needs three dimensions")?;
    ensure((1..=MAX_PIXELS).contains(&pixels), "a column must have 1 to 1,024 pixels")?;
    map.box_sizes[..2].copy_from_slice(&[channels as u16, pixels as u16]);

    // The spatial dimensions share 16 bits for each corner.
    let spatial = rank as usize - 2;
    let reach = 1 << (16 / spatial - 1);
    let corners = lower_corner.array(spatial)?.iter().zip(upper_corner.array(spatial)?);
    for (axis, (&lower, &upper)) in corners.enumerate() {
        ensure(
            [lower, upper].iter().all(|it| (-reach..reach).contains(it)),
            "a corner is too far",
        )?;
        let length = sizes.array(rank as usize)?[axis + usize::from(interleave == 0)].cast_signed()
            + i64::from(upper - lower);
        ensure(length > 0, "the corners leave nothing between them")?;
        (map.lower_corner[axis], map.upper_corner[axis]) = (lower as i16, upper as i16);
    }
    finish(call, out, map, u64::from(channels * pixels))
}

#[entry(cuTensorMapReplaceAddress)]
fn replace_address(call: Call, out: Out<TensorMap>, address: Address) -> Result {
    call.context()?;
    let mut map = out.as_input().get()?;
    set_address(&mut map, address)?;
    out.set(map)
}
