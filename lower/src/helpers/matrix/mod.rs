//! Matrix instructions, which need all the lanes of a warp.

mod descriptor;
mod product;
mod transfer;

use bytemuck::{Zeroable, must_cast, must_cast_slice_mut};
use smallvec::{Array, SmallVec};
use warplift_ir::{Location, MatrixElement, MatrixOp};
use warplift_math::matrix::Register;

use super::address::Address;
use super::{Callout, Context, Helper, Operands, Refusal};
use crate::frame::{Held, Registers};
use crate::lanes::{FULL, WARP_SIZE};
use crate::words::Words;
use crate::{Fault, FaultKind};
pub(super) use descriptor::{Descriptor, ROW_BYTES};
use product::{Multiply, MultiplyShared};
pub(super) use product::{counts, factor_parts};
pub(super) use transfer::ROWS;
use transfer::{Rows, Tile, Transpose};

pub(super) fn callout(op: MatrixOp, operands: Operands, at: Location) -> Callout {
    fn of(op: impl WarpOp, operands: Operands, at: Location) -> Callout {
        Callout::of(WholeWarp { op, operands, at })
    }
    let stores = matches!(op, MatrixOp::Store(_) | MatrixOp::StoreRows(_));
    let address = |space, offset| Address::new(&operands, space, offset, stores, at);
    match op {
        MatrixOp::Load(access) | MatrixOp::Store(access) => {
            of(Tile { access, stores, address: address(access.space, access.offset) }, operands, at)
        }
        MatrixOp::LoadRows(access) | MatrixOp::StoreRows(access) => {
            let address = address(access.space, access.offset);
            of(Rows { transposes: access.transposes, stores, address }, operands, at)
        }
        MatrixOp::Transpose => of(Transpose, operands, at),
        MatrixOp::Multiply(product) => of(Multiply::new(product), operands, at),
        MatrixOp::MultiplyShared { product, a, b } => {
            of(MultiplyShared::new(product, a, b, at), operands, at)
        }
    }
}

/// The work of an instruction, once all 32 lanes are there.
trait WarpOp: Send + Sync + 'static {
    fn run(&self, cx: &mut Context<'_>, operands: &Operands) -> Result<(), Box<Fault>>;
}

struct WholeWarp<O> {
    op: O,
    operands: Operands,
    at: Location,
}

impl<O: WarpOp> Helper for WholeWarp<O> {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        match mask {
            FULL => Ok(self.op.run(cx, &self.operands)?),
            _ if mask != cx.registers.header().alive => Err(Refusal::Incomplete),
            _ => {
                let lane = mask.trailing_zeros() as usize;
                let fault = Fault::new(FaultKind::IllegalInstruction, lane, self.at);
                Err(fault.explained("a matrix instruction needs all 32 threads of a warp").into())
            }
        }
    }
}

/// The places that a register of a matrix takes in a fragment.
#[inline(always)]
fn places(ty: MatrixElement) -> usize {
    ty.register_bits() / 32
}

/// Gives an empty fragment some registers of zeros.
#[inline(always)]
fn blank<A: Array<Item = Words>>(fragment: &mut SmallVec<A>, count: usize) -> &mut [Register] {
    // Unlike `extend`, this is inlined into AVX2 code.
    (0..count).for_each(|_| fragment.push(Words::zeroed()));
    must_cast_slice_mut(fragment)
}

/// Appends to a fragment the registers that hold elements of type `ty`.
#[inline(always)]
fn read<A: Array<Item = Words>>(
    registers: &Registers<'_>,
    sources: &[Held],
    ty: MatrixElement,
    fragment: &mut SmallVec<A>,
) {
    for source in sources {
        match places(ty) {
            1 => fragment.push(registers.words(source)),
            _ => fragment.extend(must_cast::<_, [Words; 2]>(registers.wide(source))),
        }
    }
}

#[inline(always)]
fn write(registers: &mut Registers<'_>, dests: &[Held], ty: MatrixElement, fragment: &[Register]) {
    if places(ty) == 1 {
        for (dest, lanes) in dests.iter().zip(fragment) {
            registers.set_words(dest, FULL, must_cast(*lanes));
        }
    } else {
        for (dest, &pair) in dests.iter().zip(fragment.as_chunks::<2>().0) {
            let lanes: [u64; WARP_SIZE] = must_cast(pair);
            registers.set(dest, FULL, |lane| lanes[lane]);
        }
    }
}
