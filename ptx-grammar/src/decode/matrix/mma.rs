//! `mma`, dense and sparse.

use warplift_ir::MatrixElement::{B1, F16, F32, F64};
use warplift_ir::{MatrixFamily, MatrixProduct, MatrixShape};

use super::{Decoder, ELEMENTS, LAYOUTS, Result, require_shape, row_bits};

pub(in crate::decode) fn mma(cx: &mut Decoder) -> Result<()> {
    super::synchronised(cx)?;
    let (is_sparse, shape) = (cx.take_any(&["sp", "sp::ordered_metadata"]), super::shape(cx)?);
    let (a_is_row_major, b_is_row_major) = (cx.one_of(LAYOUTS)?, cx.one_of(LAYOUTS)?);
    let mut element = || cx.one_of(ELEMENTS);
    let types @ [d, a, _, c] = [element()?, element()?, element()?, element()?];

    let is_quartered = (shape, a) == (MatrixShape { m: 8, n: 8, k: 4 }, F16) && !is_sparse;
    let family = match is_quartered {
        true => MatrixFamily::Quarters { a_is_row_major, b_is_row_major },
        false if a_is_row_major && !b_is_row_major => MatrixFamily::Mma,
        false => return Err(cx.invalid("needs `.row.col`")),
    };
    if d != c && !(is_quartered && d == F32) {
        return Err(cx.invalid("needs the same type for D as for C"));
    }
    let product = super::product(cx, family, shape, types)?;
    let product = MatrixProduct { selector: is_sparse.then_some(0), ..product };
    require_shape(cx, is_quartered || has_valid_shape(&product))?;
    super::multiply(cx, product)
}

fn has_valid_shape(product: &MatrixProduct) -> bool {
    let MatrixShape { m, n, k } = product.shape;
    let size = (m, row_bits(product));
    let is_valid = match (product.a, product.selector) {
        (F64 | B1, Some(_)) => false,
        (_, Some(_)) => matches!(size, (16, 256 | 512)),
        (F64, None) => matches!((m, k), (8, 4) | (16, 4 | 8 | 16)),
        (ty, None) => matches!(size, (16, 128 | 256)) || size == (8, 128) && !ty.is_float(),
    };
    is_valid && n == 8
}
