//! Which lane and register hold each element of a matrix.
//!
//! The manual leaves this open, but programs depend on it, so it is the H100's. A fragment is made
//! of blocks of 8 by 8 elements, and lane `i` holds elements `2i` and `2i + 1` of each: in one
//! register for `.f16`, in two for `.f32`. A block of A or B has `k` along its rows.

use std::array;

use bytemuck::{Pod, bytes_of, bytes_of_mut, must_cast};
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
                fragment[index] = must_cast(view.read::<u16>(tile, place));
            } else {
                let block = view.read::<u32>(tile, place);
                fragment[2 * index] = array::from_fn(|lane| block[2 * lane]);
                fragment[2 * index + 1] = array::from_fn(|lane| block[2 * lane + 1]);
            }
        }
        return;
    }

    let is_left = (access.role == MatrixRole::A) != plan.is_transposed;
    let strips = if is_left { plan.left } else { plan.right };
    for (row, strip) in strips.iter().enumerate() {
        for (column, &first) in strip.iter().enumerate() {
            let block: Register = must_cast(view.read::<u16>(tile, [row, column]));
            for register in (first..FACTOR_REGISTERS).step_by(2 * strips.len()) {
                fragment[register] = block;
            }
        }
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

/// The block that two registers of 32-bit elements hold.
#[inline(always)]
pub(super) fn interleave(even: &Register, odd: &Register) -> Block<u32> {
    let mut pairs = [[0; 2]; WARP_SIZE];
    for ((pair, &even), &odd) in pairs.iter_mut().zip(even).zip(odd) {
        *pair = [even, odd];
    }
    must_cast(pairs)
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

    /// The offset of the part of one of its eight lines that belongs to a block.
    fn offset<T>(&self, [row, column]: Place, line: usize) -> usize {
        let (down, across) = if self.is_transposed { (column, row) } else { (row, column) };
        (down * SIDE + line) * self.line_bytes + across * size_of::<[T; SIDE]>()
    }

    fn read<T: Pod>(&self, tile: &[u8], place: Place) -> Block<T> {
        let mut block = [T::zeroed(); SIDE * SIDE];
        for (line, part) in block.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
            let source = &tile[self.offset::<T>(place, line)..][..size_of_val(part)];
            bytes_of_mut(part).copy_from_slice(source);
        }
        self.oriented(block)
    }

    fn write<T: Pod>(&self, tile: &mut [u8], place: Place, block: Block<T>) {
        for (line, part) in self.oriented(block).as_chunks::<SIDE>().0.iter().enumerate() {
            tile[self.offset::<T>(place, line)..][..size_of_val(part)]
                .copy_from_slice(bytes_of(part));
        }
    }

    fn oriented<T: Copy>(&self, block: Block<T>) -> Block<T> {
        if self.is_transposed {
            array::from_fn(|index| block[index % SIDE * SIDE + index / SIDE])
        } else {
            block
        }
    }
}
