//! Multiplying matrices: `wmma.mma`, `mma` and `wgmma.mma_async`.

use bytemuck::{must_cast, must_cast_slice};
use smallvec::SmallVec;
use warplift_ir::{Location, MatrixMajor, MatrixProduct, MatrixRole, Space};
use warplift_math::matrix::{Fragments, Multiplier};

use super::descriptor::Descriptor;
use super::transfer::ROWS;
use super::{WarpOp, blank, places, read, write};
use crate::Fault;
use crate::frame::window_index;
use crate::helpers::{Context, Operands};
use crate::lanes::WARP_SIZE;
use crate::words::Words;

/// The registers of A, B and C. For a factor in shared memory, those that it would take.
pub fn counts(product: &MatrixProduct) -> [usize; 3] {
    use MatrixRole::*;
    [(A, product.a), (B, product.b), (Accumulator, product.c)]
        .map(|(role, ty)| product.registers(role, ty))
}

/// The strip and the step of each register that a warp of a `wgmma` reads of A, and of B.
#[inline(always)]
pub fn factor_parts(
    product: &MatrixProduct,
    [a_count, b_count, _]: [usize; 3],
    warp: usize,
) -> (impl Iterator<Item = [usize; 2]>, impl Iterator<Item = [usize; 2]>) {
    const WARPS: usize = 4;
    let strips = usize::from(product.shape.n) / ROWS;
    let steps = b_count / strips;
    let a = (0..a_count).map(move |index| [2 * (warp % WARPS) + index % 2, index / 2]);
    (a, (0..strips).flat_map(move |strip| (0..steps).map(move |step| [strip, step])))
}

/// Room for the operands of `wmma.mma` or `mma`, and for those of `wgmma`.
type Small = SmallVec<[Words; 32]>;
type Large = SmallVec<[Words; 128]>;

/// A product whose matrices are all in registers.
pub(super) struct Multiply {
    product: MatrixProduct,
    multiplier: Multiplier,
    counts: [usize; 3],
}

impl Multiply {
    pub fn new(product: MatrixProduct) -> Multiply {
        Multiply { product, multiplier: Multiplier::new(product), counts: counts(&product) }
    }
}

impl WarpOp for Multiply {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, operands: &Operands) -> Result<(), Box<Fault>> {
        // All four matrices have registers of one width.
        let ty = self.product.d;
        let (mut sources, mut d) = (Small::new(), Small::new());
        read(&cx.registers, &operands.sources, ty, &mut sources);
        let (a, rest) = must_cast_slice(&sources).split_at(self.counts[0] * places(ty));
        let (b, rest) = rest.split_at(self.counts[1] * places(ty));
        let (c, metadata) = rest.split_at(self.counts[2] * places(ty));
        let d = blank(&mut d, operands.dests.len() * places(ty));
        self.multiplier.run(Fragments { a, b, c, metadata: metadata.first() }, d);
        write(&mut cx.registers, &operands.dests, ty, d);
        Ok(())
    }
}

/// One warp's sixteen rows of a `wgmma`.
pub(super) struct MultiplyShared {
    inner: Multiply,
    a: Option<MatrixMajor>,
    b: MatrixMajor,
    at: Location,
}

impl MultiplyShared {
    pub fn new(
        product: MatrixProduct,
        a: Option<MatrixMajor>,
        b: MatrixMajor,
        at: Location,
    ) -> Self {
        MultiplyShared { inner: Multiply::new(product), a, b, at }
    }
}

impl WarpOp for MultiplyShared {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, operands: &Operands) -> Result<(), Box<Fault>> {
        let Multiply { product, multiplier, counts: counts @ [a_count, _, c_count] } = &self.inner;
        let warp = cx.first_thread.index as usize / WARP_SIZE;
        let (a_parts, b_parts) = factor_parts(product, *counts, warp);
        let shared = window_index(Space::Shared).expect("shared memory is a window");
        let shared = cx.registers.header().windows[shared];
        let registers = &mut cx.registers;
        let (a_sources, rest) =
            operands.sources.split_at(if self.a.is_some() { 1 } else { *a_count });
        let [b_source, rest @ .., uses_c] = rest else { unreachable!("wgmma has these operands") };
        let (c_sources, metadata) = rest.split_at(*c_count);
        let (mut a, mut b, mut c, mut d) = (Small::new(), Large::new(), Large::new(), Large::new());

        if let Some(major) = self.a {
            let descriptor = Descriptor::new(registers.lane(&a_sources[0], 0), major);
            for part in a_parts {
                a.push(must_cast(descriptor.read(shared, part, self.at)?));
            }
        } else {
            read(registers, a_sources, product.a, &mut a);
        }
        let descriptor = Descriptor::new(registers.lane(b_source, 0), self.b);
        for part in b_parts {
            b.push(must_cast(descriptor.read(shared, part, self.at)?));
        }
        match registers.lane(uses_c, 0) {
            0 => _ = blank(&mut c, *c_count),
            _ => read(registers, c_sources, product.c, &mut c),
        }
        let metadata = metadata.first().map(|held| registers.narrow(held));

        let ([a, b, c], d) = ([&a[..], &b, &c].map(must_cast_slice), blank(&mut d, *c_count));
        multiplier.run(Fragments { a, b, c, metadata: metadata.as_ref() }, d);
        write(registers, &operands.dests, product.d, d);
        Ok(())
    }
}
