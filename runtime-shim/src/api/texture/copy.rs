//! Copies that name an array. Those that take a structure are with the other copies of boxes.

use warplift_device::{Extent, Pitched, Side, Work};

use super::array::{ARRAYS, Array, ArrayHandle};
use crate::api::copy::{Direction, transfer};
use crate::api::prelude::*;

impl Array {
    pub fn texel_bytes(&self) -> u64 {
        self.shape.format.bytes().into()
    }

    /// The start of a box that must lie inside. Its `x` and its width count bytes.
    pub fn start(&self, position: [u64; 3], extent: Extent) -> Result<Pitched> {
        let (pitch, [_, rows, slices]) = (self.texels.pitch, self.texels.size.map(u64::from));
        let (wanted, limits) =
            ([extent.width, extent.height, extent.depth], [self.shape.row_bytes(), rows, slices]);
        let fits = |axis: usize| position[axis].saturating_add(wanted[axis]) <= limits[axis];
        ensure(wanted.contains(&0) || (0..3).all(fits), "the copy runs outside the array")?;
        Ok(Pitched { address: self.texels.address, pitch, rows }.offset(position)?)
    }
}

/// One end of a copy.
#[derive(Clone, Copy)]
enum End {
    /// With the byte of a row, and the row, to start at.
    Array(ArrayHandle, u64, u64),
    /// With its pitch.
    Memory(Address, u64),
}

impl End {
    fn start(self, extent: Extent) -> Result<Pitched> {
        match self {
            End::Array(array, x, y) => ARRAYS.get(array)?.start([x, y, 0], extent),
            End::Memory(address, pitch) => {
                if pitch < extent.width && extent.height > 1 {
                    return Err(Error::new(Status::INVALID_PITCH, "a row is wider than the pitch"));
                }
                ensure(pitch == 0 || pitch >= extent.width, "the row is wider than the pitch")?;
                Ok(Pitched::plane(address.0, pitch))
            }
        }
    }

    /// How many bytes are left in its row.
    fn rest_of_row(self) -> Result<u64> {
        let End::Array(array, x, _) = self else { return Ok(u64::MAX) };
        Ok(ARRAYS.get(array)?.shape.row_bytes().saturating_sub(x))
    }

    /// The end that is some bytes further on, and no further than the start of the next row.
    fn after(self, bytes: u64) -> Result<End> {
        Ok(match self {
            End::Array(array, _, y) if bytes == self.rest_of_row()? => End::Array(array, 0, y + 1),
            End::Array(array, x, y) => End::Array(array, x + bytes, y),
            End::Memory(address, pitch) => End::Memory(Address(address.0 + bytes), pitch),
        })
    }
}

fn rectangle(call: Call, to: End, from: End, extent: Extent, direction: Direction) -> Result<Work> {
    let (to_side, from_side) = direction.sides()?;
    let suits = |end: End, side: Side| side == Side::Device || matches!(end, End::Memory(..));
    if direction != Direction::INFERRED && !(suits(to, to_side) && suits(from, from_side)) {
        return Err(Error::new(Status::INVALID_COPY_DIRECTION, "an array is on the device"));
    }
    transfer(call, (to.start(extent)?, to_side), (from.start(extent)?, from_side), extent)
}

/// The pieces of a copy that runs on from the end of one row of an array to the start of the next.
fn run(
    call: Call,
    mut to: End,
    mut from: End,
    mut bytes: u64,
    direction: Direction,
) -> Result<Vec<Work>> {
    let mut pieces = Vec::new();
    while bytes > 0 {
        // A piece that starts past its row's end must still be tried, so that it is refused.
        let piece = bytes.min(to.rest_of_row()?).min(from.rest_of_row()?).max(1);
        pieces.push(rectangle(call, to, from, Extent::row(piece), direction)?);
        (to, from, bytes) = (to.after(piece)?, from.after(piece)?, bytes - piece);
    }
    Ok(pieces)
}

#[work(now(cudaMemcpy2DToArray), queued(cudaMemcpy2DToArrayAsync))]
fn rectangle_in(
    call: Call,
    to: ArrayHandle,
    x: u64,
    y: u64,
    from: Address,
    pitch: u64,
    width: u64,
    height: u64,
    direction: Direction,
) -> Result<Work> {
    let (to, from) = (End::Array(to, x, y), End::Memory(from, pitch));
    rectangle(call, to, from, Extent::plane(width, height), direction)
}

#[work(now(cudaMemcpy2DFromArray), queued(cudaMemcpy2DFromArrayAsync))]
fn rectangle_out(
    call: Call,
    to: Address,
    pitch: u64,
    from: ArrayHandle,
    x: u64,
    y: u64,
    width: u64,
    height: u64,
    direction: Direction,
) -> Result<Work> {
    let (to, from) = (End::Memory(to, pitch), End::Array(from, x, y));
    rectangle(call, to, from, Extent::plane(width, height), direction)
}

#[work(now(cudaMemcpy2DArrayToArray))]
fn rectangle_across(
    call: Call,
    to: ArrayHandle,
    to_x: u64,
    to_y: u64,
    from: ArrayHandle,
    from_x: u64,
    from_y: u64,
    width: u64,
    height: u64,
    direction: Direction,
) -> Result<Work> {
    let (to, from) = (End::Array(to, to_x, to_y), End::Array(from, from_x, from_y));
    rectangle(call, to, from, Extent::plane(width, height), direction)
}

#[work(now(cudaMemcpyToArray), queued(cudaMemcpyToArrayAsync))]
fn run_in(
    call: Call,
    to: ArrayHandle,
    x: u64,
    y: u64,
    from: Address,
    bytes: u64,
    direction: Direction,
) -> Result<Vec<Work>> {
    let (to, from) = (End::Array(to, x, y), End::Memory(from, 0));
    run(call, to, from, bytes, direction)
}

#[work(now(cudaMemcpyFromArray), queued(cudaMemcpyFromArrayAsync))]
fn run_out(
    call: Call,
    to: Address,
    from: ArrayHandle,
    x: u64,
    y: u64,
    bytes: u64,
    direction: Direction,
) -> Result<Vec<Work>> {
    let (to, from) = (End::Memory(to, 0), End::Array(from, x, y));
    run(call, to, from, bytes, direction)
}

#[work(now(cudaMemcpyArrayToArray))]
fn run_across(
    call: Call,
    to: ArrayHandle,
    to_x: u64,
    to_y: u64,
    from: ArrayHandle,
    from_x: u64,
    from_y: u64,
    bytes: u64,
    direction: Direction,
) -> Result<Vec<Work>> {
    let (to, from) = (End::Array(to, to_x, to_y), End::Array(from, from_x, from_y));
    run(call, to, from, bytes, direction)
}

#[work(now(cuMemcpyHtoA_v2, cuMemcpyDtoA_v2), queued(cuMemcpyHtoAAsync_v2))]
fn row_in(call: Call, to: ArrayHandle, x: u64, from: Address, bytes: u64) -> Result<Work> {
    let (to, from) = (End::Array(to, x, 0), End::Memory(from, 0));
    rectangle(call, to, from, Extent::row(bytes), Direction::INFERRED)
}

#[work(now(cuMemcpyAtoH_v2, cuMemcpyAtoD_v2), queued(cuMemcpyAtoHAsync_v2))]
fn row_out(call: Call, to: Address, from: ArrayHandle, x: u64, bytes: u64) -> Result<Work> {
    let (to, from) = (End::Memory(to, 0), End::Array(from, x, 0));
    rectangle(call, to, from, Extent::row(bytes), Direction::INFERRED)
}

#[work(now(cuMemcpyAtoA_v2))]
fn row_across(
    call: Call,
    to: ArrayHandle,
    to_x: u64,
    from: ArrayHandle,
    from_x: u64,
    bytes: u64,
) -> Result<Work> {
    let (to, from) = (End::Array(to, to_x, 0), End::Array(from, from_x, 0));
    rectangle(call, to, from, Extent::row(bytes), Direction::ON_DEVICE)
}
