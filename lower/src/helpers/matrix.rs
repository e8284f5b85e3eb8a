//! `wmma`.

use warplift_ir::{Location, MatrixAccess, MatrixOp, MatrixShape, Type};
use warplift_math::matrix;

use super::address::{Address, Extent};
use super::{Callout, Context, Helper, Operands, Refusal};
use crate::frame::{Held, Registers};
use crate::lanes::{FULL, WARP_SIZE};
use crate::{Fault, FaultKind};

/// The registers in the largest fragment.
const FRAGMENT: usize = 8;

/// The bytes in the largest matrix.
const TILE_BYTES: usize = 1024;

type Fragment = [[u32; WARP_SIZE]; FRAGMENT];

pub(super) fn callout(op: MatrixOp, operands: Operands, at: Location) -> Callout {
    match op {
        MatrixOp::Multiply { shape, d, c } => Callout::of(Multiply { shape, d, c, operands, at }),
        MatrixOp::Load(access) | MatrixOp::Store(access) => {
            let stores = matches!(op, MatrixOp::Store(_));
            let address = Address::new(&operands, access.space, access.offset, stores, at);
            Callout::of(Transfer { access, stores, address, operands, at })
        }
    }
}

#[inline(always)]
fn require_whole_warp(cx: &mut Context<'_>, mask: u32, at: Location) -> Result<(), Refusal> {
    match mask {
        FULL => Ok(()),
        _ if mask != cx.registers.header().alive => Err(Refusal::Incomplete),
        _ => {
            let fault =
                Fault::new(FaultKind::IllegalInstruction, mask.trailing_zeros() as usize, at);
            Err(fault.explained("wmma needs all 32 threads of a warp").into())
        }
    }
}

#[inline(always)]
fn read(registers: &Registers<'_>, sources: &[Held]) -> Fragment {
    let mut fragment = Fragment::default();
    for (register, source) in fragment.iter_mut().zip(sources) {
        *register = registers.narrow(source);
    }
    fragment
}

#[inline(always)]
fn write(registers: &mut Registers<'_>, dests: &[Held], fragment: &Fragment) {
    for (dest, register) in dests.iter().zip(fragment) {
        registers.set(dest, FULL, |lane| register[lane].into());
    }
}

struct Multiply {
    shape: MatrixShape,
    d: Type,
    c: Type,
    operands: Operands,
    at: Location,
}

impl Helper for Multiply {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        require_whole_warp(cx, mask, self.at)?;
        let Operands { dests, sources, .. } = &self.operands;
        let (a, b, c) = (&sources[..FRAGMENT], &sources[FRAGMENT..], &sources[2 * FRAGMENT..]);
        let (a, b, addend) =
            (read(&cx.registers, a), read(&cx.registers, b), read(&cx.registers, c));
        let mut d = Fragment::default();
        let (addend, result) = (&addend[..c.len()], &mut d[..dests.len()]);
        matrix::multiply(self.shape, self.d, self.c, &a, &b, addend, result);
        write(&mut cx.registers, dests, &d);
        Ok(())
    }
}

struct Transfer {
    access: MatrixAccess,
    stores: bool,
    address: Address,
    operands: Operands,
    at: Location,
}

impl Helper for Transfer {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        require_whole_warp(cx, mask, self.at)?;
        let Operands { dests, sources, .. } = &self.operands;
        let (count, bytes) = matrix::lines(&self.access);
        let stride = cx.registers.lane(&sources[1], 0) * u64::from(self.access.ty.bytes());
        let extent = Extent { bytes: bytes as u32, align: self.access.ty.bytes().max(4) };
        let mut tile = [0; TILE_BYTES];
        let tile = &mut tile[..count * bytes];

        if self.stores {
            let values = &sources[2..];
            matrix::store(&self.access, &read(&cx.registers, values)[..values.len()], tile);
        }
        for (number, line) in tile.chunks_exact_mut(bytes).enumerate() {
            let host = self.address.resolve_one(cx, 0, number as u64 * stride, extent)? as *mut u8;
            let (from, to) =
                if self.stores { (line.as_mut_ptr(), host) } else { (host, line.as_mut_ptr()) };
            // SAFETY: `resolve_one` checked the line in device memory, of which `tile` is no part.
            unsafe { from.copy_to_nonoverlapping(to, bytes) };
        }
        if !self.stores {
            let mut fragment = Fragment::default();
            matrix::load(&self.access, tile, &mut fragment[..dests.len()]);
            write(&mut cx.registers, dests, &fragment);
        }
        Ok(())
    }
}
