//! Moving matrices: `wmma.load`, `wmma.store`, `ldmatrix`, `stmatrix` and `movmatrix`.

use bytemuck::{must_cast, must_cast_slice};
use smallvec::SmallVec;
use warplift_ir::MatrixAccess;
use warplift_math::matrix::{self, Register};

use super::{WarpOp, blank, places, read, write};
use crate::Fault;
use crate::helpers::address::{Address, Extent};
use crate::helpers::{Context, Operands};
use crate::lanes::{FULL, WARP_SIZE};
use crate::words::Words;

/// The bytes in the largest matrix of `wmma`.
const TILE_BYTES: usize = 1024;

/// Sixteen halves, which are copied without a call.
const USUAL_LINE_BYTES: usize = 32;

/// `wmma.load` or `wmma.store`.
pub(super) struct Tile {
    pub access: MatrixAccess,
    pub stores: bool,
    pub address: Address,
}

impl WarpOp for Tile {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, operands: &Operands) -> Result<(), Box<Fault>> {
        let (Operands { dests, sources, .. }, ty) = (operands, self.access.ty);
        let (count, bytes) = matrix::lines(&self.access);
        let stride = u64::from(cx.registers.lane(&sources[1], 0) as u32) * ty.bits() as u64 / 8;
        let extent = Extent { bytes: bytes as u32, align: ty.register_bits() as u32 / 8 };
        let mut tile = [0; TILE_BYTES];
        let tile = &mut tile[..count * bytes];
        let mut fragment = SmallVec::<[Words; 8]>::new();

        if self.stores {
            read(&cx.registers, &sources[2..], ty, &mut fragment);
            matrix::store(&self.access, must_cast_slice(&fragment), tile);
        }
        // Nearly always, all that lies between the lines is legal too.
        let span = u32::try_from((count as u64 - 1) * stride + bytes as u64).ok();
        let whole = span.filter(|_| stride.is_multiple_of(extent.align.into()));
        let first = whole
            .and_then(|bytes| self.address.resolve_one(cx, 0, 0, Extent { bytes, ..extent }).ok());
        for (number, line) in (0..).zip(tile.chunks_exact_mut(bytes)) {
            let host = match first {
                Some(first) => first + number * stride,
                None => self.address.resolve_one(cx, 0, number * stride, extent)?,
            } as *mut u8;
            let (from, to) =
                if self.stores { (line.as_mut_ptr(), host) } else { (host, line.as_mut_ptr()) };
            // SAFETY: the line was checked in device memory, of which `tile` is no part.
            unsafe {
                match bytes {
                    USUAL_LINE_BYTES => from.copy_to_nonoverlapping(to, USUAL_LINE_BYTES),
                    _ => from.copy_to_nonoverlapping(to, bytes),
                }
            }
        }
        if !self.stores {
            let fragment = blank(&mut fragment, dests.len() * places(ty));
            matrix::load(&self.access, tile, fragment);
            write(&mut cx.registers, dests, ty, fragment);
        }
        Ok(())
    }
}

/// What a register holds of one row.
pub(super) type Row = [u8; 16];

/// The rows in a register.
pub const ROWS: usize = 8;

/// `ldmatrix` or `stmatrix`.
pub(super) struct Rows {
    pub transposes: bool,
    pub stores: bool,
    pub address: Address,
}

impl WarpOp for Rows {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, operands: &Operands) -> Result<(), Box<Fault>> {
        let matrices = if self.stores { &operands.sources[1..] } else { &operands.dests[..] };
        let lanes = FULL >> (WARP_SIZE - ROWS * matrices.len());
        let bytes = size_of::<Row>() as u32;
        let addresses = self.address.resolve(cx, lanes, Extent { bytes, align: bytes })?;
        let orient = |it: Register| if self.transposes { matrix::transpose(&it) } else { it };

        for (held, addresses) in matrices.iter().zip(addresses.as_chunks::<ROWS>().0) {
            if self.stores {
                let rows: [Row; ROWS] = must_cast(orient(cx.registers.narrow(held)));
                for (&address, row) in addresses.iter().zip(rows) {
                    // SAFETY: `resolve` checked the row of each lane that has one.
                    unsafe { (address as *mut Row).write(row) };
                }
            } else {
                // SAFETY: as above.
                let rows = Words::from_pieces(|row| unsafe { &*(addresses[row] as *const Row) });
                let rows = if self.transposes { must_cast(orient(rows.to_array())) } else { rows };
                cx.registers.set_words(held, FULL, rows);
            }
        }
        Ok(())
    }
}

/// `movmatrix`.
pub(super) struct Transpose;

impl WarpOp for Transpose {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, operands: &Operands) -> Result<(), Box<Fault>> {
        let register = matrix::transpose(&cx.registers.narrow(&operands.sources[0]));
        cx.registers.set(&operands.dests[0], FULL, |lane| register[lane].into());
        Ok(())
    }
}
