//! Copies between a box of a tensor and shared memory (PTX manual, section 5.5).
//!
//! A box is a list of rows along the first dimension. In an interleaved tensor each row is one slice
//! of channels. Where the manual is silent, this does what an H100 does.

use std::ops::Range;

use warplift_ir::{
    AtomicOp, MAX_TENSOR_RANK, Route, TensorCopy, TensorElement, TensorMap, TensorMode,
};

use super::bulk::{CHUNK, Checked, Lane, Reduction, Request, Span};
use crate::FaultKind;

/// The alignment of a box in shared memory, and the distance over which a swizzle stays the same.
const LINE: u64 = 128;

const MAP_ALIGN: u64 = 64;

/// What a load gives for each 16 bits outside the tensor, if it is to give NaN.
const NAN_FILL: u16 = 0x7ff7;

type Chunk = [u8; CHUNK as usize];

/// The way in which rows follow one another along a dimension.
#[derive(Clone, Copy, Default)]
struct Walk {
    start: i64,
    /// Where the walk starts again when it has reached `end`.
    restart: i64,
    end: i64,
    step: i64,
    /// Added to each position.
    offset: i64,
}

/// One copy, with its map and operands checked.
struct Transfer {
    map: TensorMap,
    element: TensorElement,
    rank: usize,
    walks: [Walk; MAX_TENSOR_RANK],
    rows: u64,
    /// The rows of a gather, which no walk leads to.
    gathered: Option<[i32; 4]>,
    row_bytes: u64,
    /// The bytes that the first coordinate counts.
    unit: i64,
    /// How far apart the rows are in shared memory.
    pitch: u64,
}

fn transfer_of(lane: &Lane<'_, '_>, copy: TensorCopy) -> Checked<Transfer> {
    let bytes = size_of::<TensorMap>() as u64;
    let map = Request { address: lane.source(1), bytes, align: MAP_ALIGN, writes: false };
    let transfer = Transfer::new(lane.global(map)?.read(), copy, |index| lane.source(2 + index));
    transfer.map_err(|reason| lane.fault(FaultKind::IllegalInstruction, reason))
}

/// The size of a valid copy's box in shared memory, and its rows in the tensor.
pub(super) fn footprint(lane: &Lane<'_, '_>, copy: TensorCopy) -> Option<(u64, Vec<Range<u64>>)> {
    let transfer = transfer_of(lane, copy).ok()?;
    let row = |(_, row): (u64, Request)| row.address..row.address.saturating_add(row.bytes);
    Some((transfer.rows * transfer.pitch, transfer.parts(false).flatten().map(row).collect()))
}

pub(super) fn run(lane: &mut Lane<'_, '_>, copy: TensorCopy) -> Checked<()> {
    let transfer = transfer_of(lane, copy)?;
    let illegal = |reason| lane.fault(FaultKind::IllegalInstruction, reason);
    let reduction = copy.reduction.map(|op| {
        reduction(op, transfer.element)
            .ok_or_else(|| illegal("the map's type has no such reduction"))
    });
    let reduction = reduction.transpose()?;

    let is_store = copy.route == Route::ToGlobal;
    let bytes = (transfer.rows * transfer.pitch).next_multiple_of(CHUNK << transfer.map.swizzle);
    let shared = Request { address: lane.source(0), bytes, align: LINE, writes: !is_store };
    if is_store {
        let shared = lane.shared(shared)?;
        return transfer.store(lane, shared, reduction);
    }
    let bytes = transfer.rows * transfer.row_bytes;
    lane.deliver(copy.route, shared, bytes, |lane, shared| transfer.load(lane, shared))
}

fn reduction(op: AtomicOp, element: TensorElement) -> Option<Reduction> {
    use TensorElement::*;
    let applies = match op {
        AtomicOp::Add => !matches!(element, U8 | U16 | S64),
        AtomicOp::Min | AtomicOp::Max => matches!(element, U32 | S32 | U64 | S64 | F16 | BF16),
        AtomicOp::Inc | AtomicOp::Dec => element == U32,
        _ => matches!(element, U32 | S32 | U64),
    };
    Reduction::new(op, element.ty(), matches!(element, F32Ftz | TF32Ftz)).filter(|_| applies)
}

/// The dimension of channels, along which no row follows another.
fn channel_dimension(map: &TensorMap) -> usize {
    if map.interleave == 0 { 0 } else { usize::from(map.last_dimension) - 1 }
}

/// The element type of a map that is fit for a copy.
fn check(map: &TensorMap, copy: TensorCopy) -> Result<TensorElement, &'static str> {
    let (rank, is_im2col) = (usize::from(copy.rank), copy.mode == TensorMode::Im2col);
    if usize::from(map.last_dimension) + 1 != rank || (map.is_im2col != 0) != is_im2col {
        return Err("the tensor map has another rank or mode than the instruction");
    }
    if copy.mode == TensorMode::Gather && map.box_sizes[1] != 1 {
        return Err("the box of a gather must be one row");
    }
    let is_valid = |element: &TensorElement| {
        let row_bytes = u64::from(map.box_sizes[0]) * u64::from(element.ty().bytes());
        let rows_fit = match map.interleave {
            0 => {
                row_bytes.is_multiple_of(CHUNK)
                    && (map.swizzle == 0 || row_bytes <= CHUNK << map.swizzle)
            }
            interleave => interleave <= 2 && rank >= 3 && map.steps[0] != 0,
        };
        let sides = &map.box_sizes[..if is_im2col { 2 } else { rank }];
        rows_fit
            && !map.steps[1..rank].contains(&0)
            && sides.iter().all(|side| (1..=1024).contains(side))
    };
    let element = TensorElement::ALL.get(usize::from(map.element)).copied();
    element.filter(|it| map.swizzle <= 3 && is_valid(it)).ok_or("the tensor map is not valid")
}

impl Walk {
    /// `operand` gives the coordinates, and then the offsets.
    fn new(
        map: &TensorMap,
        copy: TensorCopy,
        dimension: usize,
        operand: impl Fn(usize) -> u64,
    ) -> Result<Walk, &'static str> {
        let (rank, is_store) = (usize::from(copy.rank), copy.route == Route::ToGlobal);
        let (start, step) = (i64::from(operand(dimension) as i32), map.steps[dimension].into());
        let mut walk = Walk { start, restart: start, end: start + 1, step, offset: 0 };
        if dimension == channel_dimension(map) {
            walk.step = 1;
        } else if copy.mode != TensorMode::Im2col {
            walk.end = start + i64::from(map.box_sizes[dimension]);
        } else if dimension == rank - 1 {
            walk.end = i64::MAX;
        } else {
            let axis = dimension - usize::from(map.interleave == 0);
            let (lower, upper) = (map.lower_corner[axis].into(), i64::from(map.upper_corner[axis]));
            (walk.restart, walk.end) = (lower, size(map, dimension) + upper);
            if !(walk.restart..walk.end).contains(&start) {
                return Err("the first pixel is outside the corners of the tensor map");
            }
            if !is_store {
                walk.offset = (operand(rank + axis) as u16).into();
            } else if lower < 0 || upper > 0 {
                return Err("the corners of a store cannot be outside the tensor");
            }
        }
        if is_store && start < 0 {
            return Err("the coordinates of a store cannot be negative");
        }
        Ok(walk)
    }

    fn length(&self) -> u64 {
        (self.end - self.start).cast_unsigned().div_ceil(self.step.cast_unsigned())
    }
}

impl Transfer {
    fn new(
        map: TensorMap,
        copy: TensorCopy,
        operand: impl Fn(usize) -> u64,
    ) -> Result<Transfer, &'static str> {
        let (element, rank) = (check(&map, copy)?, usize::from(copy.rank));
        let mut walks = [Walk::default(); MAX_TENSOR_RANK];
        for (dimension, walk) in walks[..rank].iter_mut().enumerate() {
            *walk = Walk::new(&map, copy, dimension, &operand)?;
        }
        let (rows, gathered) = match copy.mode {
            TensorMode::Tile => (walks[..rank].iter().map(Walk::length).product(), None),
            TensorMode::Im2col => (map.box_sizes[1].into(), None),
            TensorMode::Gather => (4, Some([1, 2, 3, 4].map(|index| operand(index) as i32))),
        };
        let (unit, row_bytes, pitch) = if map.interleave == 0 {
            let unit = u64::from(element.ty().bytes());
            let row_bytes = unit * u64::from(map.box_sizes[0]);
            (unit, row_bytes, if map.swizzle == 0 { row_bytes } else { CHUNK << map.swizzle })
        } else {
            let slice = CHUNK * u64::from(map.interleave);
            (slice, slice, slice)
        };
        let unit = unit.cast_signed();
        if walks[0].start * unit % CHUNK.cast_signed() != 0 {
            return Err("the first coordinate must be a multiple of 16 bytes");
        }
        Ok(Transfer { map, element, rank, walks, rows, gathered, row_bytes, unit, pitch })
    }

    /// For each row, its part that is inside the tensor: where that starts in the row, and its memory.
    fn parts(&self, writes: bool) -> impl Iterator<Item = Option<(u64, Request)>> {
        let mut line_bytes = size(&self.map, 0) * self.unit;
        if writes {
            // A line of the tensor that ends within a chunk is given all of that chunk.
            line_bytes = line_bytes.cast_unsigned().next_multiple_of(CHUNK).cast_signed();
        }
        let mut at = self.walks.map(|walk| walk.start);
        (0..self.rows).map(move |row| {
            at[1] = self.gathered.map_or(at[1], |rows| rows[row as usize].into());
            let index = |dimension: usize| at[dimension] + self.walks[dimension].offset;
            let line = (1..self.rank).try_fold(self.map.address, |address, dimension| {
                let stride = self.map.strides[dimension - 1];
                let is_inside = (0..size(&self.map, dimension)).contains(&index(dimension));
                is_inside.then(|| {
                    address.wrapping_add(index(dimension).cast_unsigned().wrapping_mul(stride))
                })
            });
            let start = index(0) * self.unit;
            let (first, end) = (start.max(0), line_bytes.min(start + self.row_bytes.cast_signed()));
            for (position, walk) in at.iter_mut().zip(&self.walks[..self.rank]) {
                *position += walk.step;
                if *position < walk.end {
                    break;
                }
                *position = walk.restart;
            }
            let address = line.filter(|_| first < end)?.wrapping_add_signed(first);
            let request =
                Request { address, bytes: (end - first).cast_unsigned(), align: CHUNK, writes };
            Some(((first - start).cast_unsigned(), request))
        })
    }

    /// The chunk at an offset in a row. The swizzle goes by the address, not by the row.
    #[inline(always)]
    fn chunk(&self, shared: Span, row: u64, offset: u64) -> Span {
        let offset = row * self.pitch + offset;
        let twist = ((shared.address() + offset) / LINE) & ((1 << self.map.swizzle) - 1);
        shared.part(offset ^ (twist * CHUNK), CHUNK)
    }

    fn load(&self, lane: &Lane<'_, '_>, shared: Span) -> Checked<()> {
        let fill = if self.map.fills_with_nan != 0 { NAN_FILL } else { 0 };
        let fill: Chunk = bytemuck::cast([fill; 8]);
        let rounds = matches!(self.element, TensorElement::TF32 | TensorElement::TF32Ftz);
        for (row, part) in (0..).zip(self.parts(false)) {
            let mut inside = 0..0;
            if let Some((first, request)) = part {
                let (source, whole) = (lane.global(request)?, request.bytes / CHUNK * CHUNK);
                let put = |offset: u64, chunk: Chunk, bytes: u64| {
                    let chunk = if rounds { round_to_tf32(chunk, bytes) } else { chunk };
                    self.chunk(shared, row, first + offset).write(chunk);
                };
                for offset in (0..whole).step_by(CHUNK as usize) {
                    put(offset, source.part(offset, CHUNK).read(), CHUNK);
                }
                if whole < request.bytes {
                    let mut chunk = fill;
                    for (byte, offset) in chunk.iter_mut().zip(whole..request.bytes) {
                        *byte = source.part(offset, 1).read();
                    }
                    put(whole, chunk, request.bytes - whole);
                }
                inside = first..first + request.bytes;
            }
            let (before, after) =
                (0..inside.start, inside.end.next_multiple_of(CHUNK)..self.row_bytes);
            for offset in before.step_by(CHUNK as usize).chain(after.step_by(CHUNK as usize)) {
                self.chunk(shared, row, offset).write(fill);
            }
        }
        Ok(())
    }

    fn store(
        &self,
        lane: &Lane<'_, '_>,
        shared: Span,
        reduction: Option<Reduction>,
    ) -> Checked<()> {
        for (row, part) in (0..).zip(self.parts(true)) {
            let Some((first, request)) = part else { continue };
            let destination = lane.global(request)?;
            for offset in (0..request.bytes).step_by(CHUNK as usize) {
                let chunk = self.chunk(shared, row, first + offset);
                destination.part(offset, CHUNK).receive(chunk, reduction);
            }
        }
        Ok(())
    }
}

fn size(map: &TensorMap, dimension: usize) -> i64 {
    i64::from(map.sizes[dimension].wrapping_sub(1)) + 1
}

/// Rounds the numbers in the first `bytes` to the nearest even, keeping subnormals.
fn round_to_tf32(chunk: Chunk, bytes: u64) -> Chunk {
    const DROPPED: u32 = (1 << 13) - 1;
    let mut words: [u32; 4] = bytemuck::cast(chunk);
    for word in &mut words[..bytes as usize / 4] {
        let nearest = || *word + (DROPPED >> 1) + (*word >> 13 & 1);
        *word = !DROPPED & if f32::from_bits(*word).is_nan() { u32::MAX >> 1 } else { nearest() };
    }
    bytemuck::cast(words)
}
