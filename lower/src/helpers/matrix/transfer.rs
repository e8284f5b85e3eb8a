//! Moving matrices: `wmma.load`, `wmma.store`, `ldmatrix`, `stmatrix` and `movmatrix`.

use bytemuck::must_cast;
use smallvec::SmallVec;
use warplift_ir::MatrixAccess;
use warplift_math::matrix::{self, Register};

use super::{WarpOp, places, read, write};
use crate::Fault;
use crate::helpers::address::{Address, Extent};
use crate::helpers::{Context, Operands};
use crate::lanes::{FULL, WARP_SIZE};

/// The bytes in the largest matrix of `wmma`.
const TILE_BYTES: usize = 1024;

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
        let mut fragment = SmallVec::<[Register; 8]>::new();

        if self.stores {
            read(&cx.registers, &sources[2..], ty, &mut fragment);
            matrix::store(&self.access, &fragment, tile);
        }
        for (number, line) in tile.chunks_exact_mut(bytes).enumerate() {
            let host = self.address.resolve_one(cx, 0, number as u64 * stride, extent)? as *mut u8;
            let (from, to) =
                if self.stores { (line.as_mut_ptr(), host) } else { (host, line.as_mut_ptr()) };
            // SAFETY: `resolve_one` checked the line in device memory, of which `tile` is no part.
            unsafe { from.copy_to_nonoverlapping(to, bytes) };
        }
        if !self.stores {
            fragment.resize(dests.len() * places(ty), Register::default());
            matrix::load(&self.access, tile, &mut fragment);
            write(&mut cx.registers, dests, ty, &fragment);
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
                let rows = addresses.map(|address| unsafe { (address as *const Row).read() });
                let register = orient(must_cast(rows));
                cx.registers.set(held, FULL, |lane| register[lane].into());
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
