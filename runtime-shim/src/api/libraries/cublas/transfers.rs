//! Copies of vectors and matrices between the host and the device.

use warplift_device::{Extent, Pitched, Side, Work};

use super::super::super::copy::transfer;
use super::super::super::prelude::*;
use super::super::super::stream::StreamHandle;
use super::operands::{Int, Operand, size};
use super::prelude::stand_in;

/// A copy of columns. Each end is an address and the elements from one column to the next.
fn columns(
    call: Call,
    [rows, columns]: [Int; 2],
    element_bytes: Int,
    [from, to]: [Operand; 2],
) -> Result<Work> {
    let is_positive = element_bytes > 0 && from.1 > 0 && to.1 > 0;
    ensure(is_positive, "an element size or a stride is not positive")?;
    let bytes =
        |elements: Int| Ok::<_, Error>(size(elements.saturating_mul(element_bytes))? as u64);
    let extent = Extent::plane(bytes(rows)?, size(columns)? as u64);
    let end = |(at, stride): Operand| bytes(stride).map(|it| (Pitched::plane(at.0, it), Side::Any));
    transfer(call, end(to)?, end(from)?, extent)
}

#[stand_in("cublas{Set,Get}Vector{,_64}")]
fn vector(call: Call, n: Int, element_bytes: Int, ends: [Operand; 2]) -> Result {
    call.perform(columns(call, [1, n], element_bytes, ends)?)
}

#[stand_in("cublas{Set,Get}VectorAsync{,_64}")]
fn vector_async(call: Call, n: Int, each: Int, ends: [Operand; 2], stream: StreamHandle) -> Result {
    matrix_async(call, [1, n], each, ends, stream)
}

#[stand_in("cublas{Set,Get}Matrix{,_64}")]
fn matrix(call: Call, sizes: [Int; 2], element_bytes: Int, ends: [Operand; 2]) -> Result {
    call.perform(columns(call, sizes, element_bytes, ends)?)
}

#[stand_in("cublas{Set,Get}MatrixAsync{,_64}")]
fn matrix_async(
    call: Call,
    sizes: [Int; 2],
    element_bytes: Int,
    ends: [Operand; 2],
    stream: StreamHandle,
) -> Result {
    call.submit(stream, columns(call, sizes, element_bytes, ends)?)
}
