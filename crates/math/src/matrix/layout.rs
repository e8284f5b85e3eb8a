//! Which lane and register hold each element of a matrix.
//!
//! The manual leaves this open, but programs depend on it, so it is the H100's. A fragment is made
//! of blocks of 8 by 8 elements, and lane `i` holds elements `2i` and `2i + 1` of each: in one
//! register for `.f16`, in two for `.f32`. A block of A or B has `k` along its rows.

use std::{array, ops::Range};

use bytemuck::{Pod, bytes_of, must_cast, must_cast_mut, pod_read_unaligned};
use warplift_ir::{MatrixAccess, MatrixRole, MatrixShape, Type};

use super::Register;
use crate::lanes::WARP_SIZE;

/// The rows of a block, and the elements in each.
pub(super) const SIDE: usize = 8;

/// A block's elements, row by row.
pub(super) type Block<T> = [T; SIDE * SIDE];

/// The registers in a fragment of A or B. A small matrix is repeated to fill them.
const FACTOR_REGISTERS: usize = 8;

/// The blocks in an accumulator.
const ACCUMULATOR_BLOCKS: usize = 4;

/// How a shape is cut into blocks.
///
/// Each factor is a list of strips of eight rows (of A) or columns (of B), and a strip is the two
/// registers that hold its low and its high `k`. The accumulator has a block for each pair of
/// strips, and runs through the left factor's first.
pub(super) struct Plan {
    pub left: &'static [[usize; 2]],
    pub right: &'static [[usize; 2]],
    /// Whether B is the left factor and A the right, which transposes the accumulator.
    pub is_transposed: bool,
}

impl Plan {
    const SQUARE: Plan =
        Plan { left: &[[0, 2], [1, 3]], right: &[[0, 1], [2, 3]], is_transposed: false };
    const TALL: Plan =
        Plan { left: &[[0, 2], [1, 3], [4, 6], [5, 7]], right: &[[0, 1]], is_transposed: false };
    const WIDE: Plan = Plan { is_transposed: true, ..Plan::TALL };

    pub fn of(shape: MatrixShape) -> &'static Plan {
        match (shape.m, shape.n, shape.k) {
            (16, 16, 16) => &Plan::SQUARE,
            (32, 8, 16) => &Plan::TALL,
            (8, 32, 16) => &Plan::WIDE,
            (m, n, k) => panic!("wmma has no shape m{m}n{n}k{k} for .f16"),
        }
    }
}

/// The number of lines in a matrix (rows if it is row-major, else columns), and the bytes in each.
pub fn lines(access: &MatrixAccess) -> (usize, usize) {
    let MatrixShape { m, n, k } = access.shape;
    let (rows, columns) = match access.role {
        MatrixRole::A => (m, k),
        MatrixRole::B => (k, n),
        MatrixRole::Accumulator => (m, n),
    };
    let (count, length) = if access.is_row_major { (rows, columns) } else { (columns, rows) };
    (count.into(), usize::from(length) * access.ty.bytes() as usize)
}

/// Reads a fragment from a matrix's [`lines`], which lie back to back in `tile`.
pub fn load(access: &MatrixAccess, tile: &[u8], fragment: &mut [Register]) {
    let plan = Plan::of(access.shape);
    let view = View::new(access, plan);
    if access.role == MatrixRole::Accumulator {
        for index in 0..ACCUMULATOR_BLOCKS {
            let place = accumulator_place(plan, index);
            if access.ty == Type::F16 {
                view.read::<u16>(tile, place, must_cast_mut(&mut fragment[index]));
            } else {
                let mut block = [0; SIDE * SIDE];
                view.read(tile, place, &mut block);
                fragment[2 * index] = array::from_fn(|lane| block[2 * lane]);
                fragment[2 * index + 1] = array::from_fn(|lane| block[2 * lane + 1]);
            }
        }
        return;
    }

    let is_left = (access.role == MatrixRole::A) != plan.is_transposed;
    let strips = if is_left { plan.left } else { plan.right };
    for (row, strip) in strips.iter().enumerate() {
        for (column, &register) in strip.iter().enumerate() {
            view.read::<u16>(tile, [row, column], must_cast_mut(&mut fragment[register]));
        }
    }
    let distinct = 2 * strips.len();
    for register in distinct..FACTOR_REGISTERS {
        fragment[register] = fragment[register - distinct];
    }
}

/// Writes an accumulator to a matrix's [`lines`], which lie back to back in `tile`.
pub fn store(access: &MatrixAccess, fragment: &[Register], tile: &mut [u8]) {
    assert_eq!(access.role, MatrixRole::Accumulator, "wmma stores only accumulators");
    let plan = Plan::of(access.shape);
    let view = View::new(access, plan);
    for index in 0..ACCUMULATOR_BLOCKS {
        let place = accumulator_place(plan, index);
        if access.ty == Type::F16 {
            view.write::<u16>(tile, place, must_cast(fragment[index]));
        } else {
            view.write(tile, place, interleave(&fragment[2 * index], &fragment[2 * index + 1]));
        }
    }
}

/// The block whose elements come from `even` and `odd` in turn.
#[inline(always)]
pub(super) fn interleave<T: Pod>(even: &[T; WARP_SIZE], odd: &[T; WARP_SIZE]) -> Block<T> {
    let mut block = [T::zeroed(); SIDE * SIDE];
    for ((pair, &even), &odd) in block.as_chunks_mut().0.iter_mut().zip(even).zip(odd) {
        *pair = [even, odd];
    }
    block
}

fn transpose<T: Pod>(block: &mut Block<T>) {
    let original = *block;
    for (index, row) in block.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
        *row = array::from_fn(|column| original[column * SIDE + index]);
    }
}

/// A row and a column, counted in blocks.
type Place = [usize; 2];

fn accumulator_place(plan: &Plan, index: usize) -> Place {
    [index % plan.left.len(), index / plan.left.len()]
}

/// How blocks lie in a tile.
struct View {
    line_bytes: usize,
    /// Whether a line of the tile runs down a block's column.
    is_transposed: bool,
}

impl View {
    fn new(access: &MatrixAccess, plan: &Plan) -> View {
        let blocks_are_row_major = match access.role {
            MatrixRole::A => true,
            MatrixRole::B => false,
            MatrixRole::Accumulator => !plan.is_transposed,
        };
        View {
            line_bytes: lines(access).1,
            is_transposed: access.is_row_major != blocks_are_row_major,
        }
    }

    /// The bytes that a block has in one of the eight lines that cross it.
    fn span<T>(&self, [row, column]: Place, line: usize) -> Range<usize> {
        let (down, across) = if self.is_transposed { (column, row) } else { (row, column) };
        let start = (down * SIDE + line) * self.line_bytes + across * size_of::<[T; SIDE]>();
        start..start + size_of::<[T; SIDE]>()
    }

    #[inline]
    fn read<T: Pod>(&self, tile: &[u8], place: Place, block: &mut Block<T>) {
        for (line, part) in block.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
            *part = pod_read_unaligned(&tile[self.span::<T>(place, line)]);
        }
        if self.is_transposed {
            transpose(block);
        }
    }

    fn write<T: Pod>(&self, tile: &mut [u8], place: Place, mut block: Block<T>) {
        if self.is_transposed {
            transpose(&mut block);
        }
        for (line, part) in block.as_chunks::<SIDE>().0.iter().enumerate() {
            tile[self.span::<T>(place, line)].copy_from_slice(bytes_of(part));
        }
    }
}
