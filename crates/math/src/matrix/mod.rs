//! The tensor cores of an H100.
//!
//! A fragment is a slice of registers, in which a 64-bit register takes two places. The functions
//! here expect shapes and types that PTX allows, and panic on others or on too short a slice.

mod double;
mod float;
mod integer;
mod layout;
mod quarters;
mod sparse;
mod sum;
mod tile;
mod transpose;

use warplift_ir::{MatrixElement, MatrixFamily, MatrixProduct, ProductMode};

pub use tile::{lines, load, store};
pub use transpose::transpose;

use crate::lanes::{Function, WARP_SIZE, host_is_supported};
use layout::{Factors, Plan};
use sparse::Expanded;

/// One register of a fragment, in every lane.
pub type Register = [u32; WARP_SIZE];

/// What one warp holds of a product's operands. For `wgmma` that is 16 rows, and all of B.
#[derive(Clone, Copy)]
pub struct Fragments<'a> {
    /// The left factor.
    pub a: &'a [Register],
    /// The right factor. `wgmma` orders it as `mma` would, eight columns after eight.
    pub b: &'a [Register],
    /// The addend.
    pub c: &'a [Register],
    /// Where the elements of a sparse A belong.
    pub metadata: Option<&'a Register>,
}

/// Computes `D = A B + C` for one instruction.
pub struct Multiplier {
    product: MatrixProduct,
    plan: Plan,
    /// The step of an `.f64` product.
    fma: Option<Function>,
}

impl Multiplier {
    /// # Panics
    ///
    /// If the host lacks AVX2, FMA or F16C.
    pub fn new(product: MatrixProduct) -> Multiplier {
        assert!(host_is_supported(), "a matrix product needs a host with AVX2, FMA and F16C");
        let fma = match product.mode {
            ProductMode::Rounded(rounding) => double::fma(rounding),
            _ => None,
        };
        Multiplier { product, plan: Plan::new(product.family, product.shape, product.a), fma }
    }

    /// Fills `d` with the warp's part of the result.
    pub fn run(&self, fragments: Fragments<'_>, d: &mut [Register]) {
        let (product, plan) = (&self.product, &self.plan);
        let Fragments { a, b, c, metadata } = fragments;
        if let MatrixFamily::Quarters { a_is_row_major, b_is_row_major } = product.family {
            return quarters::multiply(product, [a_is_row_major, !b_is_row_major], fragments, d);
        }
        let expanded;
        let factors = match product.selector.zip(metadata) {
            Some((selector, metadata)) => {
                expanded = Expanded::new(product.a, plan, a, metadata, selector.into());
                Factors { left: &expanded.values, right: b, kept: Some(&expanded.kept) }
            }
            None if plan.is_transposed => Factors { left: b, right: a, kept: None },
            None => Factors { left: a, right: b, kept: None },
        };
        match (&self.fma, product.d) {
            (Some(fma), _) => double::multiply(&**fma, plan, factors, c, d),
            // SAFETY: `new` checked the host's features.
            (_, MatrixElement::S32) => unsafe { integer::multiply(product, plan, factors, c, d) },
            // SAFETY: as above.
            _ => unsafe { float::multiply(product, plan, factors, c, d) },
        }
    }
}
