//! `wmma.load` and `wmma.store`: fragments from and to a copy of a matrix's bytes.

use std::{array, ops::Range};

use bytemuck::{Pod, bytes_of, must_cast, pod_read_unaligned};
use warplift_ir::{MatrixAccess, MatrixFamily, MatrixRole};

use super::Register;
use super::layout::{self, Block, Plan, SIDE};

/// The number of lines in a matrix (rows if it is row-major, else columns), and the bytes in each.
pub fn lines(access: &MatrixAccess) -> (usize, usize) {
    let (rows, columns) = access.shape.of(access.role);
    let (count, length) = if access.is_row_major { (rows, columns) } else { (columns, rows) };
    (count, length * access.ty.bits() / 8)
}

/// Reads a fragment from a matrix's [`lines`], which lie back to back in `tile`.
pub fn load(access: &MatrixAccess, tile: &[u8], fragment: &mut [Register]) {
    let view = View::new(access);
    if access.role != MatrixRole::Accumulator {
        return load_factor(access, &view, tile, fragment);
    }
    for (index, place) in view.blocks() {
        match access.ty.bits() {
            16 => fragment[index] = must_cast(view.read::<u16, SIDE>(tile, place)),
            32 => {
                let block = must_cast(view.read::<u32, SIDE>(tile, place));
                layout::write_words(fragment, index, &block);
            }
            _ => {
                let block: Block<u64> = must_cast(view.read::<u64, SIDE>(tile, place));
                let [even, odd] = layout::separate(&block);
                layout::write_wide(fragment, 2 * index, even);
                layout::write_wide(fragment, 2 * index + 1, odd);
            }
        }
    }
}

fn load_factor(access: &MatrixAccess, view: &View, tile: &[u8], fragment: &mut [Register]) {
    let plan = &view.plan;
    let is_left = (access.role == MatrixRole::A) != plan.is_transposed;
    let strips = if is_left { plan.left_strips } else { plan.right_strips };
    for strip in 0..strips {
        for step in 0..plan.depth {
            let index = if is_left { plan.left(strip, step) } else { plan.right(strip, step) };
            let place = [strip, step];
            match access.ty.bits() {
                // Smaller elements are never transposed, so they can move as bytes.
                ..=8 => fragment[index] = must_cast(view.read::<u8, 16>(tile, place)),
                16 => fragment[index] = must_cast(view.read::<u16, 8>(tile, place)),
                32 => fragment[index] = must_cast(view.read::<u32, 4>(tile, place)),
                _ => {
                    let lanes = must_cast(view.read::<u64, 4>(tile, place));
                    layout::write_wide(fragment, index, lanes);
                }
            }
        }
    }
    let distinct = tile.len() / size_of::<Register>();
    for index in distinct..fragment.len() {
        fragment[index] = fragment[index - distinct];
    }
}

/// Writes an accumulator to a matrix's [`lines`], which lie back to back in `tile`.
pub fn store(access: &MatrixAccess, fragment: &[Register], tile: &mut [u8]) {
    assert_eq!(access.role, MatrixRole::Accumulator, "wmma stores only accumulators");
    let view = View::new(access);
    for (index, place) in view.blocks() {
        match access.ty.bits() {
            16 => view.write::<u16>(tile, place, &must_cast(fragment[index])),
            32 => view.write(tile, place, &layout::read_words(fragment, index)),
            _ => {
                let [even, odd] = [0, 1].map(|it| layout::read_wide(fragment, 2 * index + it));
                view.write(tile, place, &layout::interleave(&even, &odd));
            }
        }
    }
}

/// A row and a column, counted in pieces: the registers of a factor, or an accumulator's blocks.
type Place = [usize; 2];

/// How pieces of eight rows lie in a tile.
struct View {
    plan: Plan,
    line_bytes: usize,
    /// Whether a line of the tile runs down a piece's column.
    is_transposed: bool,
}

impl View {
    fn new(access: &MatrixAccess) -> View {
        let plan = Plan::new(MatrixFamily::Wmma, access.shape, access.ty);
        let pieces_are_row_major = match access.role {
            MatrixRole::A => true,
            MatrixRole::B => false,
            MatrixRole::Accumulator => !plan.is_transposed,
        };
        let is_transposed = access.is_row_major != pieces_are_row_major;
        View { plan, line_bytes: lines(access).1, is_transposed }
    }

    /// The number and the place of each block of an accumulator.
    fn blocks(&self) -> impl Iterator<Item = (usize, Place)> {
        let Plan { left_strips, right_strips, .. } = self.plan;
        let places = (0..right_strips).flat_map(move |j| (0..left_strips).map(move |i| [i, j]));
        places.map(|[left, right]| (self.plan.block(left, right), [left, right]))
    }

    /// The bytes of a piece that is an `L` wide, in one of the tile's lines.
    #[inline(always)]
    fn span<L>(&self, line: usize, across: usize) -> Range<usize> {
        let start = line * self.line_bytes + across * size_of::<L>();
        start..start + size_of::<L>()
    }

    #[inline(always)]
    fn gather<L: Pod, const LINES: usize>(&self, tile: &[u8], [down, across]: Place) -> [L; LINES] {
        array::from_fn(|line| {
            pod_read_unaligned(&tile[self.span::<L>(down * LINES + line, across)])
        })
    }

    #[inline]
    fn read<T: Pod, const WIDTH: usize>(&self, tile: &[u8], place: Place) -> [[T; WIDTH]; SIDE] {
        match self.is_transposed {
            true => transposed(&self.gather(tile, [place[1], place[0]])),
            false => self.gather(tile, place),
        }
    }

    fn write<T: Pod>(&self, tile: &mut [u8], [row, column]: Place, block: &Block<T>) {
        let rows: [[T; SIDE]; SIDE] = array::from_fn(|row| block.as_chunks().0[row]);
        let (lines, down, across) =
            if self.is_transposed { (transposed(&rows), column, row) } else { (rows, row, column) };
        for (line, part) in lines.iter().enumerate() {
            tile[self.span::<[T; SIDE]>(down * SIDE + line, across)]
                .copy_from_slice(bytes_of(part));
        }
    }
}

#[inline(always)]
fn transposed<T: Pod, const M: usize, const N: usize>(rows: &[[T; N]; M]) -> [[T; M]; N] {
    let mut columns = [[T::zeroed(); M]; N];
    for (index, column) in columns.iter_mut().enumerate() {
        *column = array::from_fn(|row| rows[row][index]);
    }
    columns
}
