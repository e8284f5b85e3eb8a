//! What a descriptor asks to be done after a product.

use warplift_blas::{Activation, Epilogue, Storage};

use super::super::operands::spaced;
use super::super::prelude::*;
use super::descriptors::{Attribute, Descriptor, matmul::*};

/// The bits of `cublasLtEpilogue_t`.
const NOTHING: u64 = 1;
const RELU: u64 = 2;
const ADD_BIAS: u64 = 4;
const RELU_GRADIENT: u64 = 8;
const BIAS_GRADIENT: u64 = 16;
const GELU: u64 = 32;
const GELU_GRADIENT: u64 = 64;
const USE_AUXILIARY: u64 = 128;
const BIAS_GRADIENT_OF_A: u64 = 256;
const BIAS_GRADIENT_OF_B: u64 = 512;

/// The epilogue of a product of `a` and `b` into `d`. A bias gradient comes apart from it, as the
/// matrix whose rows are to be summed and the vector for the sums.
pub(super) fn read(
    descriptor: &Descriptor,
    [a, b, c, d]: [Matrix; 4],
) -> Result<(Epilogue, Option<[Matrix; 2]>)> {
    let unsupported = [
        (D_MAXIMUM, "the maximum of a product"),
        (AUXILIARY_MAXIMUM, "the maximum of an auxiliary matrix"),
        (AUXILIARY_SCALE, "a scale for an auxiliary matrix"),
    ];
    let scale_modes = [A_SCALE_MODE, B_SCALE_MODE, C_SCALE_MODE, D_SCALE_MODE];
    let mut unsupported =
        unsupported.into_iter().chain(scale_modes.map(|it| (it, "scales by block")));
    if let Some((_, what)) = unsupported.find(|&(attribute, _)| !descriptor.is_default(attribute)) {
        return Err(lacking(what));
    }

    let flags = descriptor.get(EPILOGUE);
    let has = |flag: u64| flags & flag != 0;
    let is = |needed: u64, allowed: u64| flags & !allowed == needed;
    let activation = match flags {
        NOTHING | ADD_BIAS | BIAS_GRADIENT_OF_A | BIAS_GRADIENT_OF_B => None,
        _ if is(RELU, ADD_BIAS | USE_AUXILIARY) => Some(Activation::Relu),
        _ if is(GELU, ADD_BIAS | USE_AUXILIARY) => Some(Activation::Gelu),
        _ if is(RELU_GRADIENT | USE_AUXILIARY, BIAS_GRADIENT) => Some(Activation::ReluGradient),
        _ if is(GELU_GRADIENT | USE_AUXILIARY, BIAS_GRADIENT) => Some(Activation::GeluGradient),
        _ => return Err(invalid("there is no such epilogue")),
    };
    if flags != NOTHING && d.element.is_complex() {
        return Err(lacking("epilogues of complex products"));
    }

    // With 8-bit operands, the default type of a vector is not always the result's.
    let usual = match (a.element, d.element) {
        (Element::I8, Element::I8) => Element::F32,
        (Element::E4m3 | Element::E5m2, result) if result != Element::F16 => Element::Bf16,
        (_, result) => result,
    };
    let element = |attribute: Attribute| match descriptor.is_default(attribute) {
        true => Ok(usual),
        false => DataType(descriptor.get(attribute) as u32).get(),
    };
    let vector = |length: usize| -> Result<Matrix> {
        let vector = Matrix::vector(descriptor.get(BIAS), element(BIAS_TYPE)?, length, 1);
        Ok(spaced(vector, descriptor.get(BIAS_STRIDE) as i64))
    };
    let auxiliary = || -> Result<Matrix> {
        // ReLU's is of bits, and its sizes count them.
        let (element, each) = if has(RELU | RELU_GRADIENT) {
            (Element::I8, 8)
        } else {
            (element(AUXILIARY_TYPE)?, 1)
        };
        let [leading, stride] =
            [AUXILIARY_LEADING, AUXILIARY_STRIDE].map(|it| descriptor.get(it) as i64);
        let size = [d.rows().div_ceil(each as usize), d.columns()];
        ensure(
            leading / each >= size[0] as i64,
            "the auxiliary matrix's leading dimension is too small",
        )?;
        let storage = Storage::Strided([1, leading / each]);
        Ok(spaced(Matrix::new(descriptor.get(AUXILIARY), element, size, storage), stride / each))
    };
    let scale = |attribute| {
        (!descriptor.is_default(attribute))
            .then(|| Scalar::at(descriptor.get(attribute), Element::F32))
    };
    let is_scaled = |matrix: Matrix| matches!(matrix.element, Element::E4m3 | Element::E5m2);
    for (attribute, matrix) in [(A_SCALE, a), (B_SCALE, b), (C_SCALE, c)] {
        if !descriptor.is_default(attribute) && !is_scaled(matrix) {
            return Err(lacking(&format!("a scale for a matrix of {:?}", matrix.element)));
        }
    }
    let epilogue = Epilogue {
        scales: [
            scale(A_SCALE),
            scale(B_SCALE),
            scale(C_SCALE),
            // PyTorch passes this whatever the result's type, and has it mean nothing for the rest.
            scale(D_SCALE).filter(|_| is_scaled(d)),
        ],
        bias: (has(ADD_BIAS) && !descriptor.is_default(BIAS))
            .then(|| vector(d.rows()))
            .transpose()?,
        activation,
        auxiliary: has(USE_AUXILIARY).then(auxiliary).transpose()?,
    };
    let summed =
        [(BIAS_GRADIENT, d), (BIAS_GRADIENT_OF_A, a), (BIAS_GRADIENT_OF_B, b.transposed())];
    let summed = summed.into_iter().find(|&(flag, _)| has(flag));
    let gradient = summed.map(|(_, matrix)| vector(matrix.rows()).map(|sums| [matrix, sums]));
    Ok((epilogue, gradient.transpose()?))
}
